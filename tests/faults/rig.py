"""Real servers and commands on loopback, each of which is stopped by its id."""

import os
import re
import socket
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from tests.faults.gate import Gate

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Program(subprocess.Popen):
    """Its output goes to a file. All that it starts inherits its mark."""

    def __init__(self, command, log, env, cwd):
        self.log, self.mark = log, uuid.uuid4().hex
        with log.open("w") as output:
            super().__init__(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=env | {"STARTED_BY": self.mark},
                cwd=cwd,
            )

    @property
    def output(self):
        return self.log.read_text()

    @property
    def run_id(self):
        return re.search(r"/flow-run/([0-9a-f-]{36})", self.output)[1]

    def end(self, code=0):
        """Wait for a command, which must give this exit status and no traceback."""
        assert self.wait(600) == code, self.output
        assert "Traceback" not in self.output, self.output
        return self

    def await_output(self, text):
        until(lambda: text in self.output or self.poll() is not None)
        assert text in self.output, self.output

    def family(self):
        """The live processes that this one started, however long ago it ended."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("STARTED_BY") == self.mark:
                    found.append(process)
        return found

    def stop(self):
        while family := self.family():
            for process in family:
                with suppress(psutil.Error):
                    process.kill()
            time.sleep(0.05)
        self.wait()


class Rig:
    def __init__(self, folder):
        self.folder, self.programs = folder, []
        self.gate = Gate(folder / "gate")
        self.gate.folder.mkdir()
        foreign = ("AWS_", "FSSPEC_", "DASK_")
        self.env = {key: text for key, text in os.environ.items() if not key.startswith(foreign)}
        self.env |= {
            "GATE": str(self.gate.folder),
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
            "AWS_EC2_METADATA_DISABLED": "true",
            "PYTHONUNBUFFERED": "1",
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for program in reversed(self.programs):
            program.stop()

    def start(self, *command, cwd=None, **env):
        log = self.folder / f"{len(self.programs)}.log"
        self.programs.append(Program(command, log, self.env | env, cwd or self.folder))
        return self.programs[-1]

    def spectile(self, *arguments, gated=False, **options):
        module = "tests.faults.gate" if gated else "spectile"
        return self.start(sys.executable, "-m", module, *arguments, **options)

    def await_held(self, driver):
        """The id of a process that is inside a job."""
        until(lambda: self.gate.marks("held") or driver.poll() is not None)
        assert driver.poll() is None, driver.output
        return int(min(self.gate.marks("held")))

    def start_dask(self):
        """A scheduler and two workers, with the certificates that deploy/ makes."""
        self.start(ROOT / "deploy/make-secrets.sh", self.folder / "secrets").end()
        self.env["DASK_CONFIG"] = str(self.folder / "secrets/dask.yaml")
        self.dask_port = free_port()
        self.address = f"tls://127.0.0.1:{self.dask_port}"
        self.start_scheduler()
        self.workers = [self.start_worker(), self.start_worker()]

    def start_scheduler(self):
        options = ["--protocol", "tls", "--port", self.dask_port, *ON_LOOPBACK]
        self.scheduler = self.start(BIN / "dask", "scheduler", *options)

    def start_worker(self, *options, **env):
        own = ["--nthreads", 1, "--no-nanny", "--preload", "tests.faults.gate", *options]
        return self.start(BIN / "dask", "worker", self.address, *own, *ON_LOOPBACK, **env)

    def await_workers(self):
        for worker in self.workers:
            worker.await_output("Registered to")

    def start_prefect(self):
        port, secret = free_port(), f"tester:{uuid.uuid4().hex}"
        server = {
            "PREFECT_HOME": str(self.folder / "prefect"),
            "PREFECT_SERVER_API_AUTH_STRING": secret,
            "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(self.folder / "ui"),
        }
        assert self.env["PREFECT_SERVER_ANALYTICS_ENABLED"] == "false"
        command = [BIN / "prefect", "server", "start", "--host", "127.0.0.1", "--port", port]
        self.start(*command, **server)
        self.env["PREFECT_API_URL"] = f"http://127.0.0.1:{port}/api"
        self.env["PREFECT_API_AUTH_STRING"] = secret
        until(lambda: is_listening(port))
        return Api(f"http://127.0.0.1:{port}", secret)

    def start_s3(self):
        """SeaweedFS. Started again, it has the same ports and files."""
        if "FSSPEC_S3_ENDPOINT_URL" not in self.env:
            self.s3_ports = {part: free_port() for part in ("s3", "master", "volume", "filer")}
            self.s3_ports |= {f"{part}.grpc": free_port() for part in self.s3_ports}
            self.env["FSSPEC_S3_ENDPOINT_URL"] = f"http://127.0.0.1:{self.s3_ports['s3']}"
            self.env["AWS_ACCESS_KEY_ID"] = "dummy-id"
            self.env["AWS_SECRET_ACCESS_KEY"] = f"dummy-{uuid.uuid4().hex}"
            (self.folder / "s3").mkdir()
        ports = [
            "-{}.port{}{}={}".format(*name.partition("."), port)
            for name, port in self.s3_ports.items()
        ]
        options = (
            "-ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -s3 -s3.port.iceberg=0 "
            "-master.volumeSizeLimitMB=64 -volume.max=64 -dir=s3"
        )
        self.s3 = self.start("weed", "server", *options.split(), *ports)
        until(lambda: is_listening(self.s3_ports["s3"]))


class Api:
    """What the Prefect server has recorded."""

    def __init__(self, address, secret):
        self.address, self.secret = address, secret

    def ask(self, method, path, **query):
        auth, url = tuple(self.secret.split(":")), f"{self.address}/api{path}"
        # Prefect's own server answers 503 while SQLite is busy, and its client then asks again.
        for _ in range(20):
            answer = httpx.request(method, url, json=query, auth=auth, timeout=240, trust_env=False)
            if answer.status_code != httpx.codes.SERVICE_UNAVAILABLE:
                break
            time.sleep(0.5)
        return answer.raise_for_status().json()

    def run(self, run):
        return self.ask("GET", f"/flow_runs/{run}")

    def of_run(self, kind, run):
        return self.ask("POST", f"/{kind}/filter", **{kind: {"flow_run_id": {"any_": [run]}}})

    def task_states(self, run):
        return [task["state_name"] for task in self.of_run("task_runs", run)]
