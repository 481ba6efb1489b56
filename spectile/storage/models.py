"""Model files in the store, so that workers never need the driver's."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from spectile.storage.keys import Key
from spectile.storage.results import Store


class StoredModel(NamedTuple):
    key: Key  # holds the start of the file's SHA-256
    suffix: str  # tells ONNX from torch

    @property
    def checksum(self) -> str:
        return self.key.partition("/")[2]

    def copy_out(self, store: Store, folder: str) -> Path:
        path = Path(folder, f"model{self.suffix}")
        store.load(self.key)["file"].tofile(path)
        return path


def put_model(store: Store, path: Path, sha256: str) -> StoredModel:
    key = Key(f"models/{sha256[:32]}")
    if not store.holds(key):
        store.save(key, {"file": np.fromfile(path, np.uint8)}, path.name)
    return StoredModel(key, ".onnx" if path.suffix.lower() == ".onnx" else ".pt")
