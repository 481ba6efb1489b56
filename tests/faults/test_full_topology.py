"""`prefect server`, `dask scheduler`, two workers, an S3 store and `spectile serve`, and faults."""

import os
import resource
import signal
import uuid
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from spectile.api import VERBS
from tests.faults.conftest import needs, tables
from tests.faults.rig import Rig, until

pytestmark = [pytest.mark.slow, needs("weed")]


@pytest.fixture(scope="module")
def cluster(server, tmp_path_factory):
    pytest.importorskip("s3fs")
    with Rig(tmp_path_factory.mktemp("cluster")) as rig:
        rig.start_s3()
        rig.start_dask()
        rig.api = rig.start_prefect()
        rig.serve = rig.spectile("serve", "--limit", 2, "--scheduler", rig.address)
        rig.serve.await_output("Serving")
        yield rig


def ensemble(simulated, folder):
    pytest.importorskip("torch")
    from spectile.models.ms2deepscore import model_bytes
    from tests.support.siamese_examples import random_model

    (model := folder / "model.pt").write_bytes(model_bytes(random_model()))
    return ["uncertainty", simulated, "--model", model, "--members", 3, "--block-size", 256]


def tuning(simulated, folder):
    header, *rows = simulated.read_text().splitlines(keepends=True)
    (queries := folder / "queries.tsv").write_text("".join([header, *rows[0::3]]))
    (library := folder / "library.tsv").write_text("".join([header, *rows[2::3]]))
    search = ["--similarity", "cosine", "--open", "--evolve", "mz_power=0:3", "--generations", 2]
    return ["tune", queries, library, *search]


@pytest.fixture(scope="module", params=["benchmark", "tune", "ensemble"])
def on_a_laptop(request, cli, benchmark, simulated, tmp_path_factory):
    """A command, and the tables that it writes undisturbed."""
    folder = tmp_path_factory.mktemp(request.param)
    command = benchmark
    if make := {"tune": tuning, "ensemble": ensemble}.get(request.param):
        command = make(simulated, folder)
    done = cli(*command, "--out", folder / "out")
    assert done.returncode == 0, done.stderr
    return command, tables(folder / "out")


@dataclass
class Trial:
    """One job on the cluster, with a store of its own."""

    rig: Rig
    command: list
    expected: dict
    folder: Path
    store: str

    def start(self, *before, out="out"):
        places = ["--out", out, "--store", self.store, "--scheduler", self.rig.address]
        return self.rig.spectile(*before, *self.command, *places, cwd=self.folder)

    def start_and_hold(self, *before):
        """Gives the driver, and a worker that is inside a job, once others are stored."""
        self.rig.gate.hold_after(2)
        driver = self.start(*before)
        worker = self.rig.await_held(driver)
        self.finished = self.rig.gate.marks("stored")
        return driver, worker

    def resume(self, driver):
        self.rig.gate.release()
        resumed = self.rig.spectile("resume", driver.run_id).end()
        assert self.rig.api.task_states(resumed.run_id).count("Cached") >= len(self.finished)
        assert self.rig.api.run(driver.run_id)["state_name"] in ("Crashed", "Cancelled")
        assert "Running" not in self.rig.api.task_states(driver.run_id)
        self.check(driver, resumed)
        return resumed

    def check(self, *drivers):
        assert tables(self.folder / "out") == self.expected
        assert {self.rig.gate.marks("computed")[key] for key in self.finished} == {1}
        assert not [process for driver in drivers for process in driver.family()]


@pytest.fixture
def trial(cluster, on_a_laptop, tmp_path):
    cluster.workers = [w if w.poll() is None else cluster.start_worker() for w in cluster.workers]
    cluster.await_workers()
    cluster.gate.clear()
    yield Trial(cluster, *on_a_laptop, tmp_path, f"s3://spectile/{uuid.uuid4().hex}")
    cluster.gate.release()


def test_every_flow_is_served_with_typed_and_described_parameters(cluster):
    flows = {flow["id"]: flow["name"] for flow in cluster.api.ask("POST", "/flows/filter")}
    deployments = cluster.api.ask("POST", "/deployments/filter")
    assert {flows[deployment["flow_id"]] for deployment in deployments} == set(VERBS)
    for deployment in deployments:
        for name, field in deployment["parameter_openapi_schema"]["properties"].items():
            assert field.get("description"), (deployment["entrypoint"], name)
            assert field.keys() & {"type", "anyOf", "$ref"}, (deployment["entrypoint"], name)


def test_a_value_out_of_range_in_the_form_fails_the_run(cluster, simulated, tmp_path):
    deployment = cluster.api.ask("GET", "/deployments/name/network/spectile")["id"]
    given = {"spectra": [str(simulated)], "block_size": -1, "working_folder": str(tmp_path)}
    run = cluster.api.ask("POST", f"/deployments/{deployment}/create_flow_run", parameters=given)
    assert "block_size must be" in cluster.spectile("runs", run["id"]).end(1).output


def test_submitted(trial):
    submitted, _ = trial.start_and_hold("submit", "--watch")
    trial.rig.gate.release()
    assert "Queued" in submitted.end().output
    trial.check(submitted)
    api, run = trial.rig.api, submitted.run_id
    kept = [api.run(run), api.of_run("logs", run), (trial.folder / "out/settings.json").read_text()]
    for secret in (trial.rig.env["AWS_SECRET_ACCESS_KEY"], api.secret):
        assert secret not in f"{kept} {submitted.output} {trial.rig.serve.output}"
    plots = [artifact for artifact in api.of_run("artifacts", run) if artifact["type"] == "image"]
    assert bool(plots) == any((trial.folder / "out").rglob("*.png"))


def test_a_worker_killed(trial):
    driver, worker = trial.start_and_hold()
    os.kill(worker, signal.SIGKILL)
    trial.rig.gate.release()
    trial.check(driver.end())


def test_the_driver_killed(trial):
    driver, _ = trial.start_and_hold()
    driver.kill()
    driver.wait()
    trial.resume(driver)


def test_ctrl_c(trial):
    driver, _ = trial.start_and_hold()
    driver.send_signal(signal.SIGINT)
    trial.resume(driver.end(1))


def test_the_scheduler_restarted(trial):
    driver, _ = trial.start_and_hold()
    for program in (trial.rig.scheduler, *trial.rig.workers):  # workers end with their scheduler
        program.stop()
    trial.rig.gate.release()
    trial.rig.start_scheduler()
    trial.rig.workers = [trial.rig.start_worker(), trial.rig.start_worker()]
    trial.check(driver.end())


def test_the_store_failing_for_a_while(trial):
    driver, _ = trial.start_and_hold()
    trial.rig.s3.stop()
    trial.rig.gate.release()
    driver.await_output("Trying again")
    trial.rig.start_s3()
    trial.check(driver.end())


def test_no_room_for_a_while(trial):
    """The workers may write no byte to a file, which fails as a full disk does."""
    trial.store = str(trial.folder / "store")
    driver, _ = trial.start_and_hold()
    workers = [psutil.Process(worker.pid) for worker in trial.rig.workers]
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    for worker in workers:
        worker.rlimit(resource.RLIMIT_FSIZE, (0, usual[1]))
    trial.rig.gate.release()
    driver.await_output("Trying again")
    for worker in workers:
        worker.rlimit(resource.RLIMIT_FSIZE, usual)
    trial.check(driver.end())
    assert not list(trial.folder.rglob("*.partial"))


def test_two_identical_runs_at_once(trial):
    trial.rig.gate.hold_after(0)
    drivers = [trial.start(), trial.start()]
    until(
        lambda: len(trial.rig.gate.marks("held")) == 2 and all("Run " in d.output for d in drivers)
    )
    trial.rig.gate.release()
    for driver in drivers:
        driver.end()
    assert tables(trial.folder / "out") == trial.expected


@pytest.mark.parametrize("on_a_laptop", ["benchmark"], indirect=True)
def test_cancelled_from_the_ui(trial):
    submitted, _ = trial.start_and_hold("submit", "--watch")
    state = {"type": "CANCELLING", "name": "Cancelling"}
    trial.rig.api.ask("POST", f"/flow_runs/{submitted.run_id}/set_state", state=state)
    assert "ended as Cancelled" in submitted.end(1).output
    trial.resume(submitted)


@pytest.mark.parametrize("on_a_laptop", ["benchmark"], indirect=True)
def test_an_s3_store_is_shown_and_pruned(trial):
    trial.start().end()
    spectile = trial.rig.spectile
    assert "neighbours" in spectile("store", "info", trial.store).end().output
    assert "Removed 0" in spectile("store", "prune", trial.store).end().output
    spectile("store", "prune", trial.store, "--older-than", 0).end()
    assert "holds no results" in spectile("store", "info", trial.store).end().output
    refused = spectile("store", "info", trial.store, AWS_SECRET_ACCESS_KEY="dummy-wrong").end(1)
    assert f"The store {trial.store} failed" in refused.output
