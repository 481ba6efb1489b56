"""Which Prefect server and database a run uses, and whose runs it touches."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import httpx
import pytest

from spectile.runtime.server.state import ServerState


def runs(home, **variables):
    environment = os.environ | {"SPECTILE_HOME": str(home), **variables}
    command = [sys.executable, "-m", "spectile", "runs"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
def test_a_newer_prefects_database_is_left_alone_and_a_cut_one_is_set_aside(tmp_path, monkeypatch):
    monkeypatch.setenv("SPECTILE_HOME", str(tmp_path))
    state = ServerState.of_this_user()
    with closing(sqlite3.connect(newer := state.folder / "prefect.db")) as database:
        database.executescript(
            "CREATE TABLE flow_run (id); CREATE TABLE alembic_version (version_num);"
            "INSERT INTO alembic_version VALUES ('from the future');"
        )
    (state.folder / "migrated-for").write_text("99.0.0")
    before = newer.read_bytes()
    runs(tmp_path)
    assert newer.read_bytes() == before
    with closing(sqlite3.connect(state.database)) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    os.truncate(state.database, state.database.stat().st_size // 2)
    runs(tmp_path)
    assert state.database.with_suffix(".damaged").exists()


def test_a_mac_keeps_its_runs_when_its_name_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("SPECTILE_HOME", str(tmp_path))
    folders = {}
    for system in ("darwin", "linux"):
        monkeypatch.setattr("sys.platform", system)
        for name in ("at-home", "at-work"):
            monkeypatch.setattr("socket.gethostname", lambda name=name: name)
            (state := ServerState.of_this_user()).address_file.touch()
            folders.setdefault(system, set()).add(state.folder)
    assert {system: len(used) for system, used in folders.items()} == {"darwin": 1, "linux": 2}


def test_a_profiles_server_is_used_and_anothers_flow_on_it_is_left_alone(server, tmp_path):
    user, _, password = server.auth_string.partition(":")
    with httpx.Client(base_url=f"{server.address}/api", auth=(user, password), timeout=300) as api:
        flow = api.post("/flows/", json={"name": "train"}).json()
        run = {"flow_id": flow["id"], "name": "not-ours", "state": {"type": "FAILED"}}
        run = api.post("/flow_runs/", json=run).json()
        task = {"flow_run_id": run["id"], "task_key": "a", "dynamic_key": "0"}
        task = api.post("/task_runs/", json=task | {"state": {"type": "RUNNING"}}).json()
        (tmp_path / "profiles.toml").write_text(
            f'active = "team"\n[profiles.team]\nPREFECT_API_URL = "{server.address}/api"\n'
            f'PREFECT_API_AUTH_STRING = "{server.auth_string}"\n'
        )
        assert "not-ours" not in runs(tmp_path / "home", PREFECT_HOME=str(tmp_path))
        assert not (tmp_path / "home").exists()  # no server of our own was started
        assert api.get(f"/task_runs/{task['id']}").json()["state_type"] == "RUNNING"
