"""Marks in a store, by which runs and pruning keep out of each other's way without locks.

A run marks each result before it reads or writes it, and then waits while the store is being
pruned. Pruning marks the store before it looks at the runs' marks. So one always sees the other.
Only the marks' times matter, and these come from the store's clock.
"""

import logging
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache

from spectile.storage.files import Files, StoreError
from spectile.storage.keys import Key

FOLDER = "activity"
PRUNING = f"{FOLDER}/pruning"
RENEW_SECONDS = 30
STALE_SECONDS = 600  # a mark that was not renewed for this long belongs to a dead process


def use_mark(key: str) -> str:
    return f"{FOLDER}/used/{key.replace('/', '.')}"


@contextmanager
def _renewed(files: Files, mark: str) -> Iterator[None]:
    def renew() -> None:
        while not stop.wait(RENEW_SECONDS):
            with suppress(StoreError):
                without_retries.write(mark, b"")

    without_retries, stop = Files(files.url, delays=()), threading.Event()
    files.write(mark, b"")
    (thread := threading.Thread(target=renew, daemon=True)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
        with suppress(StoreError):
            without_retries.remove(mark)


@contextmanager
def running(files: Files) -> Iterator[str]:
    """Protect from pruning all that is used in this block. Gives a name for the run."""
    run = uuid.uuid4().hex
    with _renewed(files, f"{FOLDER}/runs/{run}.alive"):
        files.write(started := f"{FOLDER}/runs/{run}.started", b"")
        try:
            yield run
        finally:
            with suppress(StoreError):
                Files(files.url, delays=()).remove(started)


@lru_cache(2**16)
def claim(files: Files, run: str, key: Key) -> None:
    """Once this returns, the result is not pruned until the run ends."""
    while True:
        files.write(use_mark(key), b"")  # after a wait too, since the pruning may have taken it
        if not _is_being_pruned(files):
            return
        logging.getLogger("spectile").warning("Waiting for the pruning of %s to end.", files.url)
        while _is_being_pruned(files):
            time.sleep(0.5)


def now(files: Files) -> float:
    files.write(clock := f"{FOLDER}/clock", b"")
    return files.modified(clock)


def _is_being_pruned(files: Files) -> bool:
    try:
        renewed = files.modified(PRUNING)
    except FileNotFoundError:
        return False
    return now(files) - renewed < STALE_SECONDS


@contextmanager
def pruning(files: Files) -> Iterator[float]:
    """Hold runs back from results that they have not used yet. Gives the store's time."""
    if _is_being_pruned(files):
        raise StoreError(
            f"{files.url} is being pruned already. If that process was killed, try again in "
            f"{STALE_SECONDS // 60} minutes."
        )
    with _renewed(files, PRUNING):
        yield files.modified(PRUNING)


def live_runs(files: Files, at: float) -> dict[str, float]:
    """When each run that still renews its mark began."""
    times = {path: when for path, (_, when) in files.listing(f"{FOLDER}/runs").items()}
    return {
        (run := path.removesuffix(".alive")): times.get(f"{run}.started", when)
        for path, when in times.items()
        if path.endswith(".alive") and at - when < STALE_SECONDS
    }
