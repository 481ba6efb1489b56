"""Model files in the store, so that workers never need the driver's."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from spectile.storage.keys import Key, key_of_text
from spectile.storage.results import Store

PART_BYTES = 2**26  # so that storing a checkpoint of gigabytes takes little memory

# The files that this process stored, by checksum. Its own worker threads need no copy of them.
_ORIGINALS: dict[str, Path] = {}


class StoredModel(NamedTuple):
    checksum: str  # the file's SHA-256
    suffix: str  # tells ONNX from torch
    parts: tuple[Key, ...]

    @contextmanager
    def file(self, store: Store) -> Iterator[Path]:
        """The original if it is here and unchanged, and otherwise a temporary copy."""
        if (original := _ORIGINALS.get(self.checksum)) and _has_checksum(original, self.checksum):
            yield original
            return
        with TemporaryDirectory(prefix="spectile-") as folder:
            with (path := Path(folder, f"model{self.suffix}")).open("wb") as copy:
                for part in self.parts:
                    copy.write(store.load(part)["file"].data)
            yield path


def put_model(store: Store, path: Path, sha256: str) -> StoredModel:
    parts = []
    for start in range(0, path.stat().st_size, PART_BYTES):
        parts.append(key := key_of_text("models", f"{sha256} {start} {PART_BYTES}"))
        if store.is_shared and not store.holds(key):
            content = np.fromfile(path, np.uint8, PART_BYTES, offset=start)
            store.save(key, {"file": content}, f"{path.name} from byte {start:,}")
    _ORIGINALS[sha256] = path
    return StoredModel(sha256, ".onnx" if path.suffix.lower() == ".onnx" else ".pt", tuple(parts))


def _has_checksum(path: Path, checksum: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest() == checksum
