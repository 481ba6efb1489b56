"""The files of a store, in a folder or behind an fsspec URL."""

import errno
import logging
import re
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

import fsspec
from fsspec.core import strip_protocol

from spectile.errors import InputError, SpectileError
from spectile.replacing import move, when_free

RETRY_DELAYS = (1, 2, 4, 8, 15)
_LASTING = {errno.EROFS, errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.ENAMETOOLONG}
# A password before the host, or a signature or token among the query's fields.
_CREDENTIAL = re.compile(r"://(\S*:\S*@|[^/\s]*@|\S*[?&][\w-]*(sig|token|key|secret|pass))", re.I)

# Without ListBucket, S3 answers for a missing file as it does for a forbidden one.
_S3_RIGHTS = "s3:GetObject, s3:PutObject, s3:DeleteObject and s3:ListBucket"

Result = TypeVar("Result")


class StoreError(SpectileError):
    """The store cannot be read or written."""


def refuse_credentials(name: str, value: object) -> None:
    """Settings are saved, logged and shown. The message does not repeat the value."""
    if _CREDENTIAL.search(str(value)):
        raise InputError(
            f"The address in `{name}` holds a credential, which would be saved with the run. Take "
            "it out, and give it in the environment, such as AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY."
        )


@dataclass(frozen=True)
class Files:
    """Paths are relative to `url`. A failure that may pass is retried after each of `delays`."""

    url: str
    delays: tuple[float, ...] = RETRY_DELAYS

    @cached_property
    def system(self) -> Any:
        protocol = fsspec.core.split_protocol(self.url)[0] or "file"
        try:
            return fsspec.filesystem(protocol, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            remedy = ' For s3://, install spectile with ".[cluster]".'
            raise InputError(f"Cannot open the store {self.url}: {error}.{remedy}") from error

    @property
    def is_local(self) -> bool:
        return bool(getattr(self.system, "local_file", False))

    def read(self, path: str) -> bytes:
        """Raises FileNotFoundError for a missing file, and StoreError for any other fault."""
        return bytes(self._retrying(when_free, partial(self.system.cat_file, f"{self.url}/{path}")))

    def read_range(self, path: str, start: int, stop: int) -> bytes:
        return bytes(
            self._retrying(
                lambda: self.system.cat_file(f"{self.url}/{path}", start=start, end=stop)
            )
        )

    def has(self, path: str) -> bool:
        return bool(self._retrying(self.system.exists, f"{self.url}/{path}"))

    def read_new(self, path: str) -> bytes:
        """`read`, for a file that another machine may have just written.

        An NFS client remembers for up to a minute that a name was missing, unless it changes the
        name's folder itself.
        """
        try:
            return self.read(path)
        except FileNotFoundError:
            if not self.is_local:
                raise
        for folder in reversed(PurePosixPath(path).parents):
            place = Path(strip_protocol(self.url), folder)
            with suppress(OSError):
                (probe := place / f"zarr.json.{uuid.uuid4().hex}.partial").touch()
                probe.unlink()
        return self.read(path)

    def write(self, path: str, content: bytes) -> None:
        """Write a file so that no reader sees a part of it."""
        write = self._write_locally if self.is_local else self.system.pipe_file
        try:
            self._retrying(write, f"{self.url}/{path}", content)
        except FileNotFoundError as error:
            raise StoreError(f"Cannot write to the store {self.url}: {error}") from error

    def remove(self, path: str) -> None:
        try:
            self._retrying(self.system.rm_file, f"{self.url}/{path}")
        except FileNotFoundError:
            return

    def modified(self, path: str) -> float:
        """In seconds of the store's own clock, which all machines share."""
        return float(self._retrying(self.system.modified, f"{self.url}/{path}").timestamp())

    def listing(self, folder: str = "") -> dict[str, tuple[int, float]]:
        """The size and time of every file below a folder. Links are left out."""
        root = strip_protocol(self.url)
        found = self._retrying(lambda: self.system.find(f"{root}/{folder}", detail=True))
        return {
            path.removeprefix(root).lstrip("/"): (info["size"], self._time_in(info))
            for path, info in found.items()
            if info["type"] == "file" and not info.get("islink")
        }

    def _time_in(self, info: dict[str, Any]) -> float:
        stamp = info.get("mtime") or info.get("LastModified") or self.system.modified(info["name"])
        return float(stamp if isinstance(stamp, int | float) else stamp.timestamp())

    def _write_locally(self, url: str, content: bytes) -> None:
        target = strip_protocol(url)
        draft = f"{target}.{uuid.uuid4().hex}.partial"
        self.system.makedirs(target.rpartition("/")[0], exist_ok=True)
        try:
            self.system.pipe_file(draft, content)
            move(Path(draft), Path(target))
        except BaseException:
            if self.system.exists(draft):
                self.system.rm_file(draft)
            raise

    def _retrying(self, act: Callable[..., Result], *arguments: Any) -> Result:
        delays = iter(self.delays)
        while True:
            try:
                return act(*arguments)
            except FileNotFoundError:
                raise
            except Exception as error:  # each file system has errors of its own
                cause = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
                message = f"The store {self.url} failed: {cause}."
                lasts = isinstance(error, PermissionError) or getattr(error, "errno", 0) in _LASTING
                if lasts or (delay := next(delays, None)) is None:
                    if isinstance(error, PermissionError) and self.url.startswith("s3:"):
                        message += f" It needs {_S3_RIGHTS}."
                    raise StoreError(f"{message} Put that right and run again.") from error
                logging.getLogger("spectile").warning("%s Trying again in %g s.", message, delay)
                time.sleep(delay)
