"""The files of a library, on disk or behind a URL."""

import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from spectile.errors import InputError
from spectile.replacing import when_free

if TYPE_CHECKING:
    from spectile.storage.files import Files

SYNCING_THREADS = 16  # the file system commits their requests together

# From a start to a stop, in bytes.
ReadRange = Callable[[int, int], bytes]


def is_url(address: object) -> bool:
    return isinstance(address, str) and "://" in address


@dataclass(frozen=True)
class Folder:
    """Reads. Names are relative to `address`, and a missing file is a FileNotFoundError."""

    address: str  # an absolute path or a URL

    @classmethod
    def at(cls, address: str | os.PathLike[str]) -> "Folder":
        if not is_url(address):
            return cls(str(Path(address).resolve()))
        from spectile.storage.files import refuse_credentials

        refuse_credentials("library", address)
        return cls(str(address).rstrip("/"))

    @cached_property
    def path(self) -> Path | None:
        """None for a URL."""
        return None if is_url(self.address) else Path(self.address)

    @cached_property
    def _remote(self) -> "Files":
        from spectile.storage.files import Files

        return Files(self.address)

    def read(self, name: str) -> bytes:
        return when_free((self.path / name).read_bytes) if self.path else self._remote.read(name)

    def has(self, name: str) -> bool:
        return (self.path / name).exists() if self.path else self._remote.has(name)

    def sizes(self, folder: str) -> dict[str, int]:
        """The bytes in each file of a folder, by its name."""
        if self.path:
            return {file.name: file.stat().st_size for file in (self.path / folder).glob("*")}
        files = self._remote.listing(folder).items()
        return {name.rpartition("/")[2]: size for name, (size, _) in files}

    @contextmanager
    def ranges(self, name: str) -> Iterator[ReadRange]:
        """A way to read parts of one file."""
        if not self.path:
            yield partial(self._remote.read_range, name)
            return
        with open(f"{self.address}/{name}", "rb", buffering=0) as file:  # noqa: PTH123 (speed)

            def read(start: int, stop: int) -> bytes:
                file.seek(start)
                return file.read(stop - start)

            yield read

    def damaged(self, cause: object) -> InputError:
        return InputError(f"{self.address} is damaged ({cause}). Convert its sources again.")


class FolderWriter:
    """Makes files that whoever may change the library's folder may also change.

    So each member of a Unix group can append, whatever the umask of the one who came before.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self._status = root.stat()
        self._unsynced: list[Path] = []

    @property
    def file_mode(self) -> int:
        return self._status.st_mode & 0o666

    def make_folder(self, folder: Path) -> None:
        if not folder.is_dir():
            self.make_folder(folder.parent)
            folder.mkdir()
            self.share(folder, stat.S_IMODE(self._status.st_mode))
            self._unsynced += [folder, folder.parent]

    def write(
        self, path: Path, parts: Iterable[bytes | memoryview], is_cache: bool = False
    ) -> None:
        """`sync` passes over a cache, whose loss would cost only time."""
        self.make_folder(path.parent)
        with path.open("wb") as file:
            file.writelines(parts)
        self.share(path, self.file_mode)
        if not is_cache:
            self._unsynced += [path, path.parent]

    def share(self, path: Path, mode: int) -> None:
        if sys.platform != "win32":
            with suppress(OSError):  # the group is not ours, or the file system has no owners
                os.chown(path, -1, self._status.st_gid)
            with suppress(OSError):
                path.chmod(mode)

    def sync(self, *further: Path) -> None:
        """Put all that was written on the disk, so that a power cut cannot lose it."""
        paths, self._unsynced = dict.fromkeys([*self._unsynced, *further]), []
        with ThreadPoolExecutor(SYNCING_THREADS) as threads:
            list(threads.map(_sync, paths))


def _sync(path: Path) -> None:
    if path.is_dir():
        with suppress(OSError):  # Windows and some network drives cannot sync a folder
            folder = os.open(path, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
    else:
        with when_free(partial(path.open, "r+b")) as file:
            os.fsync(file)
