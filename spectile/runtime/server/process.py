"""The Prefect server that our commands start, as a program: `FOLDER PORT`."""

import gc
import os
import socket
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from spectile.runtime.server.database import prepare
from spectile.runtime.server.state import ServerState

# They poll the database, and serve only schedules, work pools and automations.
_IDLE_SERVICES = (
    "SCHEDULER LATE_RUNS FOREMAN PAUSE_EXPIRATIONS CANCELLATION_CLEANUP REPOSSESSOR "
    "CLEANUP_RECONCILER TRIGGERS"
)


def _settings(state: ServerState, address: str) -> dict[str, str]:
    return {
        "HOME": str(state.folder),
        "SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{state.database}",
        "SERVER_DATABASE_MIGRATE_ON_START": "false",
        "SERVER_API_AUTH_STRING": state.auth_string(),
        "SERVER_API_CORS_ALLOWED_ORIGINS": address,
        "SERVER_UI_API_URL": "/api",
        "SERVER_UI_STATIC_DIRECTORY": str(state.folder / "ui"),
        "API_BLOCKS_REGISTER_ON_START": "false",
        "SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "100",
        "SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",  # below 1, the server spins
        "SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "1",
        **{f"SERVER_SERVICES_{name}_ENABLED": "false" for name in _IDLE_SERVICES.split()},
    }


def _exit_when_unused(state: ServerState) -> None:
    while state.folder.exists():
        with state.gate():
            if not state.is_leased():
                os._exit(0)  # inside the gate, so that no command joins a dying server
            leases = state.leases()
        # Trying the locks is dear. A command that ends removes its lease, unless it is killed.
        for _ in range(20):
            time.sleep(0.05)
            if state.leases() != leases:
                break
    os._exit(0)


def _listen(state: ServerState, port: int) -> socket.socket:
    if not port:
        # The port of last time if it is free, so that the links of earlier runs still work.
        with suppress(OSError, ValueError):
            last = int(state.address_file.read_text().rpartition(":")[2])
            return socket.create_server(("127.0.0.1", last))
    return socket.create_server(("127.0.0.1", port))


def serve(state: ServerState, port: int) -> None:
    gc.disable()  # a third of the time that the imports take
    lock = state.server_lock()
    lock.acquire()
    # Bound at once, so that requests made while the server boots simply wait.
    listener = _listen(state, port)
    address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    state.address_file.write_text(address)
    print(address, flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    threading.Thread(target=_exit_when_unused, args=(state,), daemon=True).start()
    os.environ.update({f"PREFECT_{key}": text for key, text in _settings(state, address).items()})

    import uvicorn

    from spectile.runtime.server.retry import create_app

    prepare(state.folder)
    app = create_app()
    gc.freeze()
    gc.enable()
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])


if __name__ == "__main__":
    serve(ServerState(Path(sys.argv[1])), int(sys.argv[2]))
