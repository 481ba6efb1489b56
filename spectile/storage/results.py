"""The store of a flow's results, which alone decides what is done.

Each result is a Zarr group, `kind/digest`, that one task owns. The group's `zarr.json` is written
last and lists the digest of every other file, so it is the completion record: a result with a
missing or altered file does not count as stored.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import orjson
import zarr
from zarr.codecs import BloscCodec
from zarr.core.buffer.cpu import Buffer
from zarr.storage import MemoryStore

from spectile.arrays import Array
from spectile.errors import InputError, SpectileError
from spectile.storage.activity import FOLDER, claim
from spectile.storage.files import Files, refuse_credentials
from spectile.storage.keys import Key, key_of_arrays

VERSION = 1
RECORD = "zarr.json"
DEFAULT_NAME = "store.zarr"  # inside a run's output folder
CHUNK_VALUES = 2**22

# For xarray. Any other array gets dimensions of its own.
_DIMENSIONS = {
    **dict.fromkeys(["mz", "intensity"], ("peak",)),
    **dict.fromkeys(["id", "precursor_mz", "polarity", "precursor_formula"], ("spectrum",)),
    **dict.fromkeys(["formula", "structure"], ("spectrum",)),
    **dict.fromkeys(["tokens", "weights"], ("token",)),
    **dict.fromkeys(["rows", "scores"], ("query", "rank")),
    "embeddings": ("spectrum", "feature"),
    "jaccard_sums": ("variant", "rule", "temperature", "k"),
    "offsets": ("boundary",),
}

Arrays = Mapping[str, Array]


class DamagedResultError(SpectileError):
    """A result that was stored is no longer whole."""


def _group_record(attributes: Mapping[str, Any]) -> bytes:
    return orjson.dumps({"zarr_format": 3, "node_type": "group", "attributes": attributes})


def _attributes_in(record: bytes) -> dict[str, Any] | None:
    try:
        return dict(orjson.loads(record).get("attributes", {}))
    except (ValueError, TypeError, AttributeError):
        return None


def _read_if_there(files: Files, path: str) -> bytes:
    try:
        return files.read(path)
    except FileNotFoundError:
        return b""


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True)
class Store:
    """A folder or an fsspec URL. It holds no credentials, so it can be sent to workers."""

    url: str
    run: str | None = field(default=None, compare=False)  # keeps what it uses from pruning

    is_shared: ClassVar[bool] = True  # other processes can read it

    @classmethod
    def open(cls, location: str | os.PathLike[str], create: bool = True) -> Store:
        """Make the store if it is new; refuse another Zarr group or a newer format."""
        refuse_credentials("store", location := os.fspath(location))
        url = (
            location.rstrip("/")
            if "://" in location
            else str(Path(location).expanduser().resolve())
        )
        files = Files(url, delays=())  # a wrong address is told at once
        attributes = _attributes_in(record := _read_if_there(files, RECORD))
        if not (record or create):
            raise InputError(f"{location} is no store of results.")
        # Zarr prefers a record of its version 3, so ours would hide one of version 2.
        if not record and any(_read_if_there(files, name) for name in (".zgroup", ".zarray")):
            attributes = {}
        if attributes is None:
            # Zarr warns of a folder that is neither group nor array, and looks inside no array.
            marks: dict[str, Any] = {}
            _encode(MemoryStore(marks), FOLDER, np.empty(0, np.uint8))
            files.write(f"{FOLDER}/{RECORD}", marks[f"{FOLDER}/{RECORD}"].to_bytes())
            files.write(RECORD, _group_record({"spectile_store": VERSION}))
        elif "spectile_store" not in attributes:
            raise InputError(f"{location} is a Zarr group, but no store of results. Name another.")
        elif attributes["spectile_store"] != VERSION:
            raise InputError(
                f"{location} is a store of format version {attributes['spectile_store']}, and this "
                f"spectile reads version {VERSION}. Upgrade spectile, or name another store."
            )
        return cls(url)

    def __reduce__(self) -> tuple[type[Store], tuple[str, str | None]]:
        return Store, (self.url, self.run)

    @cached_property
    def files(self) -> Files:
        return Files(self.url)

    def attributes(self, group: str) -> dict[str, Any] | None:
        """A group's attributes; None if its record is missing or unreadable."""
        return _attributes_in(_read_if_there(self.files, f"{group}/{RECORD}"))

    def holds(self, key: Key) -> bool:
        return self._verified(key, self.files.read) is not None

    def load(self, key: Key) -> dict[str, Array]:
        if (files := self._verified(key, self.files.read_new)) is None:
            raise DamagedResultError(
                f"{self.url}/{key} was removed or damaged during the run. Run again to redo it."
            )
        memory = MemoryStore({path: Buffer.from_bytes(file) for path, file in files.items()})
        names = [path.removesuffix(f"/{RECORD}") for path in files if path.endswith(RECORD)]
        return {
            name: np.asarray(zarr.open_array(memory, path=name, mode="r", zarr_format=3)[...])
            for name in names
        }

    def save(self, key: Key, arrays: Arrays, title: str) -> None:
        """Store a result. Two runs may do so at once, since both write the same bytes."""
        self._claim(key)
        encoded: dict[str, Any] = {}
        for name, values in arrays.items():
            _encode(MemoryStore(encoded), name, values)
        files = {path: buffer.to_bytes() for path, buffer in encoded.items() if path != RECORD}
        # Only once, since S3 limits how often a name is written, and Windows replaces no open file.
        if self.attributes(kind := key.partition("/")[0]) is None:
            self.files.write(f"{kind}/{RECORD}", _group_record({}))
        for path, content in files.items():
            self.files.write(f"{key}/{path}", content)
        digests = {path: _digest(content) for path, content in sorted(files.items())}
        seal = _digest(orjson.dumps(digests))
        self.files.write(
            f"{key}/{RECORD}", _group_record({"title": title, "sha256": digests, "seal": seal})
        )

    def put(self, kind: str, arrays: Arrays, title: str) -> Key:
        """Store an input under a key made from its content, unless it is there already."""
        key = key_of_arrays(kind, arrays)
        if not self.holds(key):
            self.save(key, arrays, title)
        return key

    def remove(self, key: Key) -> None:
        # File by file, since fsspec would take brackets in the store's name for a pattern.
        for path in self.files.listing(key):
            self.files.remove(path)
        if self.files.is_local:
            shutil.rmtree(Path(self.url, key), ignore_errors=True)

    def keeping(self, keys: Iterable[Key]) -> Store:
        """A store from which these results can be loaded after the run."""
        return Store(self.url)

    def _claim(self, key: Key) -> None:
        if self.run:
            claim(self.files, self.run, key)

    def _verified(self, key: Key, read: Callable[[str], bytes]) -> dict[str, bytes] | None:
        self._claim(key)
        try:
            record = _attributes_in(read(f"{key}/{RECORD}")) or {}
            digests: dict[str, str] = record.get("sha256", {})
            if record.get("seal") != _digest(orjson.dumps(digests)):
                return None
            files = {path: read(f"{key}/{path}") for path in digests}
        except FileNotFoundError:
            return None
        return files if all(_digest(files[path]) == digests[path] for path in files) else None


@dataclass(frozen=True)
class MemoryResults(Store):
    """The results of jobs that run in the caller's process. Nothing is written."""

    url: str = field(default_factory=lambda: f"memory {uuid.uuid4().hex}")
    results: dict[Key, Arrays] = field(default_factory=dict, compare=False, repr=False)

    is_shared = False

    def __reduce__(self) -> Any:
        return MemoryResults, (self.url, None, self.results)

    def holds(self, key: Key) -> bool:
        return key in self.results

    def load(self, key: Key) -> dict[str, Array]:
        # Copies, as from disk, so that a job may change them.
        return {name: np.array(values, order="C") for name, values in self.results[key].items()}

    def save(self, key: Key, arrays: Arrays, title: str) -> None:
        self.results[key] = arrays

    def remove(self, key: Key) -> None:
        self.results.pop(key, None)

    def keeping(self, keys: Iterable[Key]) -> Store:
        return MemoryResults(results={key: self.results[key] for key in keys})


def _encode(memory: MemoryStore, name: str, values: Array) -> None:
    row = [max(size, 1) for size in values.shape[1:]]
    rows = max(min(len(values), CHUNK_VALUES // int(np.prod(row))), 1)
    own = tuple(f"{name}_{axis}" for axis in range(values.ndim))
    named = _DIMENSIONS.get(name, ())
    zarr.create_array(
        memory,
        name=name,
        shape=values.shape,
        dtype=str if values.dtype.kind == "T" else values.dtype,
        chunks=(rows, *row),
        fill_value={"f": np.nan, "i": -1, "T": ""}.get(values.dtype.kind, 0),
        compressors=BloscCodec(cname="lz4", shuffle="noshuffle"),
        dimension_names=named if len(named) == values.ndim else own,
        config={"write_empty_chunks": True},
    )[...] = values
