"""Writing a file or a folder whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[Path]:
    """A temporary path with the same name, moved to `path` if the block succeeds."""
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".spectile-", dir=target.parent) as folder:
        draft, old = Path(folder, target.name), Path(folder, f"{target.name}.old")
        yield draft
        try:
            if target.exists() and target.is_dir() == draft.is_dir():
                shutil.copymode(target, draft)
                if target.is_dir():  # a folder cannot be renamed over another
                    target.rename(old)
            draft.replace(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)
