"""Find or start the Prefect server of a run."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from spectile.errors import SpectileError
from spectile.runtime.detached import DETACHED
from spectile.runtime.server.state import ServerState


@dataclass(frozen=True)
class LocalServer:
    address: str
    auth_string: str
    state: ServerState


@contextmanager
def local_server(port: int = 0) -> Iterator[LocalServer]:
    """This user's server on loopback, started if none runs. It may still be booting."""
    state = ServerState.of_this_user()
    lease, process = state.new_lease(), None
    try:
        with state.gate():
            lease.acquire()
            auth_string = state.auth_string()
            if not state.is_serving():
                process = _start(state, port)
            address = state.address_file.read_text()
        yield LocalServer(address, auth_string, state)
    finally:
        lease.release()
        if _wait_until_stopped(state) and process:
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)


def _start(state: ServerState, port: int) -> subprocess.Popen[bytes]:
    # The user's own Prefect settings are for another server, and must not loosen this one.
    environment = {key: text for key, text in os.environ.items() if not key.startswith("PREFECT_")}
    with state.log.open("wb") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "spectile.runtime.server.process", state.folder, str(port)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            cwd=state.folder,
            env=environment | {"OMP_NUM_THREADS": "1"},
            **DETACHED,  # Ctrl-C must leave it to record how the run ended
        )
    assert process.stdout
    with process.stdout:
        if process.stdout.readline():
            return process
    process.wait()
    raise SpectileError(f"The Prefect server did not start: {_last_line(state.log)}")


def _last_line(log: Path) -> str:
    return log.read_text(errors="replace").strip().rpartition("\n")[2]


def _wait_until_stopped(state: ServerState) -> bool:
    """False if another command still uses the server."""
    for _ in range(500):
        with state.gate():
            if not state.is_serving():
                return True
            if state.is_leased():
                return False
        time.sleep(0.02)
    return False
