"""Writing a file or a folder whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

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
                target.rename(folder / _REPLACED / target.name)
        draft.replace(target)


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
