"""Runs with no options: their sockets, their faults, and resuming them."""

import random
import re
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path

import httpx
import psutil
import pytest
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from tests.faults.conftest import needs, tables
from tests.faults.rig import free_port, until

slow = pytest.mark.slow


def own_server(rig):
    """Commands then start a server of their own. Gives its folder."""
    rig.env["SPECTILE_HOME"] = str(rig.folder / "home")
    return rig.folder / "home/prefect" / socket.gethostname()


def test_a_killed_run_is_closed_and_resumes_from_another_folder(rig, api, benchmark, reference):
    shutil.copy(benchmark[1], rig.folder)
    rig.gate.hold_after(3)
    driver = rig.spectile("benchmark", benchmark[1].name, *benchmark[2:], gated=True)
    rig.await_held(driver)
    until(lambda: "Running" in api.task_states(driver.run_id))

    listeners = [c.laddr for c in psutil.Process(driver.pid).net_connections() if not c.raddr]
    assert {address.ip for address in listeners} == {"127.0.0.1"}
    for address in listeners:  # Dask's ports speak TLS, or have no pages
        with socket.create_connection(address, 30) as stranger, suppress(ConnectionError):
            stranger.sendall(b"GET /health HTTP/1.0\r\n\r\n")
            assert b" 200 " not in stranger.recv(100)

    driver.kill()
    driver.wait()
    finished = rig.gate.marks("stored")
    rig.gate.release()
    resumed = rig.spectile("resume", driver.run_id[:8], gated=True, cwd="/").end()
    assert tables(rig.folder / "results") == tables(reference)
    assert all(rig.gate.marks("computed")[key] == 1 for key in finished)
    assert api.task_states(resumed.run_id).count("Cached") >= len(finished) >= 3
    assert api.run(driver.run_id)["state_name"] == "Crashed"
    assert "Running" not in api.task_states(driver.run_id)

    assert api.run(resumed.run_id)["name"] == "benchmark simulated.tsv to results"
    shown = api.of_run("artifacts", resumed.run_id)
    assert {artifact["type"] for artifact in shown} == {"progress", "table", "image"}
    titles = [artifact["description"] for artifact in shown if artifact["type"] == "table"]
    assert "Table 1: Jaccard index of the fingerprints" in titles
    assert [artifact["data"] for artifact in shown if artifact["type"] == "progress"] == [100]
    assert not driver.family()


def test_only_damaged_results_are_redone_by_a_submitted_run(rig, benchmark, reference):
    shutil.copytree(reference / "store.zarr", store := rig.folder / "out/store.zarr")
    min(store.glob("tokens/*/tokens/c/0")).unlink()
    chunk = min(store.glob("neighbours/*/scores/c/0/0"))
    chunk.write_bytes(chunk.read_bytes()[:-1] + bytes([chunk.read_bytes()[-1] ^ 1]))
    submitted = rig.spectile("submit", *benchmark, "--out", "out", "--watch").end()
    assert "in the background" in submitted.output
    assert "Tasks: 2 computed" in submitted.output
    assert "Jaccard index" in submitted.output
    assert tables(rig.folder / "out") == tables(reference)
    until(lambda: not submitted.family(), 30)


def test_our_server_refuses_a_client_without_the_secret(server, api):
    assert api.ask("POST", "/flows/count") >= 0
    assert server.state.auth_file.stat().st_mode & 0o077 == 0
    with httpx.Client(base_url=server.address, trust_env=False) as stranger:
        assert stranger.post("/api/flows/count").status_code == 401
        assert stranger.post("/api/flows/count", auth=("spectile", "guess")).status_code == 401
        answer = stranger.get("/api/health", headers={"Origin": "http://page.invalid"})
        assert "access-control-allow-origin" not in answer.headers
    events = server.address.replace("http", "ws") + "/api/events/out"
    with pytest.raises(WebSocketException), connect(events, proxy=None) as stream:
        stream.recv(30)


def test_our_server_waits_for_another_writer(server, api):
    flow = api.ask("POST", "/flows/", name="another")["id"]
    run = api.ask("POST", "/flow_runs/", flow_id=flow)["id"]
    url, auth = f"{api.address}/api/flow_runs/{run}/labels", tuple(api.secret.split(":"))
    with closing(sqlite3.connect(server.state.database, 60, check_same_thread=False)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        (release := threading.Timer(1, writer.rollback)).start()
        answer = httpx.patch(url, json={"a": "b"}, auth=auth, timeout=60, trust_env=False)
        release.join()
    assert answer.status_code == 204
    assert api.run(run)["labels"]["a"] == "b"


def test_a_password_in_an_address_is_never_shown(rig, benchmark):
    absent = f"http://me:hunter2@127.0.0.1:{free_port()}/api"
    failed = rig.spectile(*benchmark, PREFECT_API_URL=absent).end(1)
    assert "Check PREFECT_API_URL" in failed.output
    refused = rig.spectile(*benchmark, "--store", "file://id:hunter2@bucket").end(1)
    assert "credential" in refused.output
    assert "flow-run" not in refused.output
    assert "hunter2" not in failed.output + refused.output


@slow
def test_more_arguments_than_prefect_keeps_are_refused_with_a_remedy(rig):
    (rig.folder / (name := "x" * 100)).touch()
    refused = rig.spectile("benchmark", *[name] * 6000).end(1)
    assert "Name the folder" in refused.output


@slow
@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 1), (signal.SIGTERM, 143)])
def test_a_signal_stops_the_run_inside_a_job(rig, api, benchmark, reference, stop, status):
    rig.gate.hold_after(2)
    driver = rig.spectile(*benchmark, gated=True)
    rig.await_held(driver)
    driver.send_signal(stop)
    assert f"spectile resume {driver.run_id[:8]}" in driver.end(status).output
    assert api.run(driver.run_id)["state_name"] == "Crashed"
    assert "Running" not in api.task_states(driver.run_id)
    resumed = rig.spectile("resume", driver.run_id).end()
    assert api.task_states(resumed.run_id).count("Cached") >= 2
    assert tables(rig.folder / "results") == tables(reference)


@slow
def test_kill_9_at_any_moment_from_the_first_migration_on(rig, benchmark, reference):
    home = own_server(rig)
    driver = rig.spectile(*benchmark)
    until(lambda: sum(path.stat().st_size for path in home.glob("*.db*")) > 50_000)
    driver.stop()
    assert not list(home.glob("*.ready"))
    for seconds in random.Random(0).sample(range(2, 24), 6):
        driver = rig.spectile(*benchmark)
        with suppress(subprocess.TimeoutExpired):
            assert driver.wait(seconds / 2) == 0, driver.output
        driver.kill()
        until(lambda: not driver.family(), 30)  # noqa: B023
    last = rig.spectile(*benchmark).end()
    assert not last.family()
    assert tables(rig.folder / "results") == tables(reference)
    listed = rig.spectile("runs").end().output
    assert "Completed" in listed
    assert "Running" not in listed
    assert "Pending" not in listed


@slow
def test_a_run_outlives_its_prefect_server(rig, benchmark, reference):
    own_server(rig)
    rig.gate.hold_after(2)
    driver = rig.spectile(*benchmark, gated=True)
    rig.await_held(driver)
    (server,) = [p for p in driver.family() if "spectile.runtime.server.process" in p.cmdline()]
    server.kill()
    rig.gate.release()
    assert "went away" in driver.end().output
    assert tables(rig.folder / "results") == tables(reference)


@slow
@needs("strace")
def test_a_default_run_opens_no_socket_beyond_loopback(rig, simulated):
    own_server(rig)
    trace = rig.folder / "trace"
    calls = ["-f", "--seccomp-bpf", "-e", "trace=bind,connect,sendto,sendmsg", "-s", 0, "-o", trace]
    rig.start("strace", *calls, sys.executable, "-m", "spectile", "benchmark", simulated).end()
    found = re.findall(r'inet_addr\("(.*?)"\)|AF_INET6, "(.*?)"', trace.read_text())
    assert {four or six for four, six in found} - {"::1"} == {"127.0.0.1"}


@slow
@needs("unshare")
def test_a_full_disk_is_waited_out(rig, benchmark, reference):
    """The disk is a small one in memory, which only this run sees."""
    (rig.folder / "disk").mkdir()
    mount = "mount -t tmpfs -o size=8m small disk"
    if rig.start("unshare", "-rm", "sh", "-c", mount).wait():
        pytest.skip("this system does not let a user mount")
    rig.gate.hold_after(2)
    command = [sys.executable, "-m", "tests.faults.gate", *benchmark, "--store", "disk/store"]
    driver = rig.start("unshare", "-rm", "sh", "-c", f'{mount} && exec "$@"', "sh", *command)
    rig.await_held(driver)
    filler = Path(f"/proc/{driver.pid}/cwd/disk/filler")
    with pytest.raises(OSError, match="No space"):
        filler.write_bytes(bytes(9_000_000))
    rig.gate.release()
    driver.await_output("No space left on device. Trying again")
    filler.unlink()
    driver.end()
    assert tables(rig.folder / "results") == tables(reference)
    assert set(rig.gate.marks("computed").values()) == {1}


@slow
def test_pruning_beside_a_run_takes_nothing_that_it_needs(rig, benchmark, reference):
    shutil.copytree(reference / "store.zarr", rig.folder / "results/store.zarr")
    shutil.rmtree(rig.folder / "results/store.zarr/grids")
    rig.gate.hold_after(0)
    driver = rig.spectile(*benchmark, gated=True)
    rig.await_held(driver)
    pruned = rig.spectile("store", "prune", "results", "--older-than", 0).end().output
    assert "Removed 1 result" in pruned  # the ranking, which the run has not come to yet
    rig.gate.release()
    driver.end()
    assert tables(rig.folder / "results") == tables(reference)


@slow
def test_serving_on_our_own_server(rig, benchmark, reference):
    own_server(rig)
    (elsewhere := rig.folder / "elsewhere").mkdir()
    serve = rig.spectile("serve", "--store", "common", cwd=elsewhere)
    serve.await_output("Serving")
    submitted = rig.spectile("submit", "benchmark", benchmark[1].name, *benchmark[2:], "--watch")
    assert "does not exist" in submitted.end(1).output
    shutil.copy(benchmark[1], rig.folder)
    submitted = rig.spectile("submit", "benchmark", benchmark[1].name, *benchmark[2:]).end()
    assert "Queued" in submitted.output
    assert "Jaccard index" in rig.spectile("runs", submitted.run_id).end().output
    assert tables(rig.folder / "results") == tables(reference)
    assert (elsewhere / "common/neighbours").is_dir()
    serve.send_signal(signal.SIGINT)
    serve.end()
    until(lambda: not serve.family(), 30)
