"""The SQLite files of our Prefect server: one for each version of Prefect.

A newer Prefect migrates a database beyond what an older one can read, and one user may have both.
So each version starts from a copy of the newest older one's file, and then keeps its own.
"""

import asyncio
import re
import sqlite3
import sys
from contextlib import closing
from importlib.metadata import version
from pathlib import Path


def database_in(folder: Path) -> Path:
    return folder / f"prefect-{version('prefect')}.db"


def prepare(folder: Path) -> None:
    """Make this version's database if it is missing, damaged, or was left half migrated."""
    database = database_in(folder)
    ready = database.with_suffix(".ready")
    if ready.exists():
        if _is_readable(database):
            return
        ready.unlink()
        if database.exists():
            database.replace(damaged := database.with_suffix(".damaged"))
            print(f"The history of runs was damaged. It is now {damaged}.", file=sys.stderr)
    for suffix in ("", "-wal", "-shm"):
        Path(f"{database}{suffix}").unlink(missing_ok=True)
    if older := _newest_older(folder):
        with closing(sqlite3.connect(older)) as old, closing(sqlite3.connect(database)) as new:
            old.backup(new)
    from prefect.server.database import provide_database_interface

    asyncio.run(provide_database_interface().create_db())
    ready.touch()


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)[:3]))


def _newest_older(folder: Path) -> Path | None:
    found = {}
    if (stamp := folder / "migrated-for").exists():  # as spectile 0.1.0 left it
        found[_numbers(stamp.read_text())] = folder / "prefect.db"
    found |= {_numbers(path.stem): path.with_suffix(".db") for path in folder.glob("*.ready")}
    usable = (own for own in sorted(found, reverse=True) if own <= _numbers(version("prefect")))
    return next((found[own] for own in usable if _is_readable(found[own])), None)


def _is_readable(database: Path) -> bool:
    """SQLite notices a cut file at its first read."""
    if not database.exists():
        return False
    try:
        with closing(sqlite3.connect(database)) as connection:
            connection.execute("SELECT count(*) FROM flow_run").fetchone()
    except sqlite3.DatabaseError:
        return False
    return True
