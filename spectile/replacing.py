"""Writing a file or a folder whole or not at all."""

import os
import shutil
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout

from spectile.errors import FileInUseError

# Windows denies access to a file that is open or being replaced, be it only by a virus scanner.
LOCKS_OPEN_FILES = sys.platform == "win32"
WAITS = (0.01, 0.03, 0.1, 0.3, 1.0)  # seconds

Result = TypeVar("Result")

_PREFIX = ".spectile-"
_REPLACED = ".replaced"  # where a folder waits while its successor moves in


@contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """An empty hidden folder in `parent`, removed afterwards.

    Its writer holds a lock, which dies with the process, so that the next writer can clear the
    drafts of one that was killed.
    """
    if any(part.startswith(_PREFIX) for part in parent.parts):  # cleared with the outer draft
        folder = parent / f"{_PREFIX}{uuid.uuid4().hex[:12]}"
        folder.mkdir()
        try:
            yield folder
        finally:
            _clear(folder)
        return
    _clear_abandoned(parent)
    folder = parent / f"{_PREFIX}{uuid.uuid4().hex[:12]}"
    try:
        with FileLock(_lock_of(folder)):
            folder.mkdir()
            try:
                yield folder
            finally:
                _clear(folder)
    finally:
        _lock_of(folder).unlink(missing_ok=True)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path with the same name, moved to `path` if the block succeeds."""
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with draft_folder(target.parent) as folder:
        draft = folder / target.name
        yield draft
        if target.exists() and target.is_dir() == draft.is_dir():
            shutil.copymode(target, draft)
            if target.is_dir():  # a folder cannot be renamed over another
                (folder / _REPLACED).mkdir()
                move(target, folder / _REPLACED / target.name)
        try:
            move(draft, target)
        except PermissionError:
            refuse_if_open(target)
            raise


def when_free(act: Callable[[], Result]) -> Result:
    """Do something to a file, waiting a moment for another program to let go of it."""
    for wait in WAITS if LOCKS_OPEN_FILES else ():
        with suppress(PermissionError):
            return act()
        time.sleep(wait)
    return act()


def move(draft: Path, target: Path) -> None:
    when_free(partial(draft.replace, target))


def refuse_if_open(path: Path) -> None:
    """FileInUseError if another program, such as a spreadsheet, holds the file open."""
    if LOCKS_OPEN_FILES and path.is_file():
        try:
            when_free(partial(path.open, "r+b")).close()
        except PermissionError:
            raise FileInUseError(f"{path} is open in another program, or is read-only.") from None


def _lock_of(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.lock")


def _clear(folder: Path) -> None:
    """Remove a draft, first putting back a folder whose successor never arrived."""
    for replaced in (folder / _REPLACED).glob("*"):
        if not (folder.parent / replaced.name).exists():
            replaced.rename(folder.parent / replaced.name)
    shutil.rmtree(folder, ignore_errors=True)


def _clear_abandoned(parent: Path) -> None:
    for lock in parent.glob(f"{_PREFIX}*.lock"):
        folder = lock.with_suffix("")
        if folder.is_dir():
            with suppress(Timeout, OSError):  # it is in use, or another user's
                with FileLock(lock, timeout=0):
                    _clear(folder)
                lock.unlink(missing_ok=True)
