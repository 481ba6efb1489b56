"""The folder through which one user's commands on one machine share a Prefect server.

A command holds a lease, a locked file, for as long as it needs the server, and the server exits
when no lease is held. The system frees the locks of a process that is killed, so none goes stale.
"""

from __future__ import annotations

import os
import secrets
import socket
import sys
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_state_path

from spectile.runtime.server.database import database_in


def _is_held(path: Path) -> bool:
    try:
        with FileLock(path, timeout=0):
            return False
    except Timeout:
        return True


def _machines_folder(parent: Path) -> Path:
    """The nodes of a cluster share a home folder, but cannot share a SQLite file.

    A Mac takes its name from its network, so it goes on with the folder that it used last.
    """
    if sys.platform == "darwin" and (used := list(parent.glob("*/address"))):
        return max(used, key=lambda path: path.stat().st_mtime).parent
    return parent / socket.gethostname()


@dataclass(frozen=True)
class ServerState:
    folder: Path

    @classmethod
    def of_this_user(cls) -> ServerState:
        home = Path(os.environ.get("SPECTILE_HOME") or user_state_path("spectile")).absolute()
        folder = _machines_folder(home / "prefect")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return cls(folder)

    def gate(self) -> FileLock:
        """Hold this to look at the locks, and to start or stop the server."""
        return FileLock(self.folder / "gate.lock", poll_interval=0.005)

    def server_lock(self) -> FileLock:
        return FileLock(self.folder / "server.lock", thread_local=False)

    def new_lease(self) -> FileLock:
        return FileLock(self.folder / f"{secrets.token_hex(8)}.lease", thread_local=False)

    def is_serving(self) -> bool:
        return _is_held(self.folder / "server.lock")

    def leases(self) -> list[Path]:
        return list(self.folder.glob("*.lease"))

    def is_leased(self) -> bool:
        for lease in self.leases():
            if _is_held(lease):
                return True
            lease.unlink(missing_ok=True)
        return False

    def auth_string(self) -> str:
        """`user:password`, made once and readable by its owner alone."""
        path = self.auth_file
        path.touch(mode=0o600)
        if not path.stat().st_size:
            path.write_text(f"spectile:{secrets.token_urlsafe(24)}")
        return path.read_text().strip()

    @property
    def auth_file(self) -> Path:
        return self.folder / "auth-string"

    @property
    def address_file(self) -> Path:
        return self.folder / "address"

    @property
    def database(self) -> Path:
        return database_in(self.folder)

    @property
    def log(self) -> Path:
        return self.folder / "server.log"
