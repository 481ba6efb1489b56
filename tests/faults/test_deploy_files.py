"""deploy/, checked with each file's own tool, and run where that needs no Docker or cluster."""

import json
import random
import shutil
import signal
import sys

import jsonschema
import pytest
import yaml

from spectile.api import VERBS
from tests.faults.conftest import needs, tables
from tests.faults.rig import ROOT, is_listening, until

DEPLOY = ROOT / "deploy"
OPERATOR = ROOT / "build/operator/dask_kubernetes/operator"  # `make test-cluster` fetches it

pytestmark = pytest.mark.slow


@pytest.fixture
def secrets(rig):
    rig.start(DEPLOY / "make-secrets.sh", rig.folder / "secrets").end()
    return rig.folder / "secrets"


def test_secrets_are_private_random_and_kept(rig, secrets):
    first = (secrets / "env").read_text()
    rig.start(DEPLOY / "make-secrets.sh", secrets).end()
    rig.start(DEPLOY / "make-secrets.sh", rig.folder / "others").end()
    assert (secrets / "env").read_text() == first != (rig.folder / "others/env").read_text()
    assert all(path.stat().st_mode & 0o077 == 0 for path in secrets.iterdir())


@needs("docker-compose")
def test_compose_is_valid_and_has_no_default_password(rig, secrets):
    compose = ["docker-compose", "-f", DEPLOY / "compose.yaml"]
    assert "required variable" in rig.start(*compose, "config", DATA="/data").end(1).output
    options = ["--env-file", secrets / "env", "config", "--format", "json"]
    services = json.loads(rig.start(*compose, *options, DATA="/data").end().output)["services"]
    published = [port for service in services.values() for port in service.get("ports", [])]
    assert [port["host_ip"] for port in published] == ["127.0.0.1"]
    password = services["prefect"]["environment"]["PREFECT_SERVER_API_AUTH_STRING"]
    assert f"PREFECT_API_AUTH_STRING={password}\n" in (secrets / "env").read_text()


@pytest.mark.skipif(not OPERATOR.exists(), reason="the operator's schema was not fetched")
def test_the_kubernetes_cluster_fits_the_operators_schema():
    definition = yaml.safe_load(next(OPERATOR.rglob("crds/daskcluster.yaml")).read_text())
    schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    jsonschema.validate(yaml.safe_load((DEPLOY / "kubernetes.yaml").read_text()), schema)


def test_the_slurm_job_script_runs_a_benchmark(rig, secrets, benchmark, reference):
    """In place of SLURM, `sbatch` starts the job script here, on loopback."""
    pytest.importorskip("dask_jobqueue")
    stand_ins = {
        "sbatch": 'sed "s/ --nanny/ --no-nanny --host 127.0.0.1/" "$1" >"job-$$"\n'
        'bash "job-$$" >/dev/null 2>&1 &\necho "Submitted batch job $!"',
        "scancel": 'echo "$1" >>cancelled',
    }
    for name, script in stand_ins.items():
        (rig.folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (rig.folder / name).chmod(0o755)
    options = ["--secrets", secrets, "--host", "127.0.0.1", "--jobs", 1, "--cores", 2]
    command = [sys.executable, DEPLOY / "slurm.py", *options, "--queue", "short", "--", *benchmark]
    rig.start(*command, PATH=f"{rig.folder}:{rig.env['PATH']}").end()
    script = next(rig.folder.glob("job-*")).read_text()
    assert "#SBATCH -p short" in script
    assert " tls://127.0.0.1:" in script
    assert (rig.folder / "cancelled").exists()
    assert tables(rig.folder / "results") == tables(reference)


def test_the_slurm_job_script_keeps_the_sites_settings_and_asks_for_a_gpu(rig, secrets):
    pytest.importorskip("dask_jobqueue")
    site = {
        "DASK_JOBQUEUE__SLURM__JOB_SCRIPT_PROLOGUE": "['module load python']",
        "DASK_JOBQUEUE__SLURM__WORKER_EXTRA_ARGS": "['--lifetime', '55m']",
    }
    options = ["--secrets", secrets, "--host", "127.0.0.1", "--gpus", 1, "--print-script"]
    script = rig.start(sys.executable, DEPLOY / "slurm.py", *options, **site).end().output
    for line in ("module load python", "--lifetime 55m", "--gres=gpu:1", "export DASK_CONFIG"):
        assert line in script


def test_the_local_script_starts_the_whole_topology(rig, benchmark, reference):
    first = until(lambda: free_run_of_ports(6))
    s3 = "yes" if shutil.which("weed") else ""
    topology = rig.start(DEPLOY / "local.sh", "local", 2, first, S3=s3)
    topology.await_output("Ready.")
    assert "is in use" in rig.start(DEPLOY / "local.sh", "second", 2, first).end(1).output
    sockets = [c for process in topology.family() for c in process.net_connections()]
    assert {c.laddr.ip for c in sockets if c.status == "LISTEN"} == {"127.0.0.1"}

    def in_shell(*command, **options):
        script = f'. {rig.folder}/local/env && exec "$@"'
        return rig.start("sh", "-c", script, "sh", *command, **options)

    spectile = [sys.executable, "-m", "spectile"]
    assert "Queued" in in_shell(*spectile, "submit", "--watch", *benchmark).end().output
    assert tables(rig.folder / "results") == tables(reference)

    # prefect.yaml, on the same server.
    in_shell("prefect", "work-pool", "create", "spectile", "--type", "process").end()
    deploy = ["prefect", "--no-prompt", "deploy", "--all", "--prefect-file"]
    deployed = in_shell(*deploy, DEPLOY / "prefect.yaml", COLUMNS="200").end().output
    assert all(f"'{name}/spectile' successfully created" in deployed for name in VERBS), deployed
    in_shell("prefect", "worker", "start", "--pool", "spectile")
    in_shell(*spectile, "submit", "--watch", *benchmark, "--out", "pooled").end()
    assert tables(rig.folder / "pooled") == tables(reference)

    topology.send_signal(signal.SIGTERM)
    topology.end()
    until(lambda: not topology.family(), 30)


def free_run_of_ports(count):
    """SeaweedFS also takes each port plus 10,000."""
    first = random.randrange(12_000, 20_000)
    ports = [first + step + shift for step in range(count) for shift in (0, 10_000)]
    return None if any(map(is_listening, ports)) else first
