"""One whole state of a library, which stays readable for as long as it is open."""

from __future__ import annotations

import hashlib
import os
import re
import sys
import weakref
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import polars as pl

from spectile.arrays import Array, Ints, Mask, offsets_of
from spectile.errors import InputError, check_version
from spectile.replacing import when_free
from spectile.storage.library.folder import Folder
from spectile.storage.library.segments import Entry, Segment

if sys.platform != "win32":
    import fcntl

MARK, FORMAT_VERSION = "spectile_library", 2
VERSIONS = "_versions"


@dataclass(frozen=True)
class Manifest:
    segments: tuple[Entry, ...] = ()
    columns: dict[str, str] = field(default_factory=dict)  # each one's key in DTYPES
    derived: tuple[str, ...] = ()  # the columns that no source had, which reading leaves out
    summary: dict[str, list[Any]] = field(default_factory=dict)  # of all spectra, by column
    indices: dict[str, dict[str, Any]] = field(default_factory=dict)  # their similarity, by id
    history: tuple[dict[str, Any], ...] = ()  # each addition's sources, count and time
    retired: tuple[str, ...] = ()  # arrays of format 1, which a killed writer may have left

    @classmethod
    def from_bytes(cls, content: bytes) -> Manifest:
        record = orjson.loads(content)
        record["segments"] = tuple(map(Entry.from_record, record["segments"]))
        if not all(re.fullmatch(r"\w+", name) for name in (*record["indices"], *record["retired"])):
            raise ValueError("it names a file outside the library")
        lists = "derived", "history", "retired"
        return cls(**record | {name: tuple(record[name]) for name in lists})

    def to_bytes(self) -> bytes:
        return orjson.dumps(vars(self) | {"segments": [entry.record() for entry in self.segments]})


def version_id(manifest: bytes) -> str:
    return hashlib.sha256(manifest).hexdigest()[:24]


def root_attributes(folder: Folder) -> dict[str, Any]:
    """InputError unless it is a library of a format that we know."""
    try:
        attributes: dict[str, Any] = orjson.loads(folder.read("zarr.json"))["attributes"]
        found = attributes[MARK]
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder.address} is not a spectile library. Name another.") from error
    check_version(folder.address, found, FORMAT_VERSION)
    return attributes


def open_version(folder: Folder) -> Version | None:
    """The current version, or None for a library of format 1, which has none."""
    tried = ""
    while (attributes := root_attributes(folder))[MARK] > 1:
        current = str(attributes.get("version"))
        if current == tried or not re.fullmatch("[0-9a-f]{24}", current):
            raise folder.damaged("its manifest is missing")
        with suppress(FileNotFoundError):  # a writer has just put a newer one in its place
            return Version.open(folder, current)
        tried = current
    return None


class Version:
    """Rows and positions count across its segments. Several threads may read it at once."""

    def __init__(self, folder: Folder, manifest: Manifest, id: str = "") -> None:
        self.folder, self.manifest, self.id = folder, manifest, id
        self.bounds = offsets_of([entry.spectra for entry in manifest.segments]).astype(np.int64)
        pairs = zip(manifest.segments, self.bounds.tolist(), strict=False)
        self.segments = [Segment(folder, entry, first_row) for entry, first_row in pairs]

    @classmethod
    def open(cls, folder: Folder, id: str) -> Version:
        """On disk, it holds its manifest open, which tells writers to leave its segments alone."""
        name, lease = f"{VERSIONS}/{id}.json", None
        if folder.path:
            lease = _lease(folder.path / name)
        try:
            content = folder.read(name)
            if version_id(content) != id:
                raise ValueError("its checksum does not match")
            version = cls(folder, Manifest.from_bytes(content), id)
        except BaseException as error:
            if lease is not None:
                os.close(lease)
            if isinstance(error, ValueError | KeyError | TypeError):
                raise folder.damaged(f"in its manifest, {error}") from None
            raise
        if lease is not None:
            weakref.finalize(version, os.close, lease)
        return version

    def __len__(self) -> int:
        return int(self.bounds[-1])

    def split(self, numbers: Ints) -> list[tuple[Segment, Ints, Ints | slice]]:
        """Rows or positions by segment: counted from its start, and their places in `numbers`."""
        if not len(numbers):
            return []
        first, last = self.bounds.searchsorted([numbers.min(), numbers.max()], "right") - 1
        if first == last:
            return [(self.segments[first], numbers - self.bounds[first], slice(None))]
        owners = self.bounds.searchsorted(numbers, "right") - 1
        order = np.argsort(owners, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(owners[order])) + 1)
        segments = [self.segments[owners[places[0]]] for places in groups]
        return [(s, numbers[p] - s.first_row, p) for s, p in zip(segments, groups, strict=True)]

    def positions_of(self, rows: Ints) -> Ints:
        return self._through("position", rows)

    def rows_at(self, positions: Ints) -> Ints:
        return self._through("row", positions)

    def values_at(self, array: str, positions: Ints) -> Ints:
        found = np.empty(len(positions), np.int64)
        for segment, own, places in self.split(positions):
            found[places] = segment.array(array).take(own)
        return found

    def _through(self, array: str, numbers: Ints) -> Ints:
        starts = self.bounds[self.bounds.searchsorted(numbers, "right") - 1]
        return np.asarray(self.values_at(array, numbers) + starts)

    def holds(self, digests: Array) -> Mask:
        """Which of these `spectrum_digests` one of its spectra has."""
        held = np.zeros(len(digests), bool)
        for segment in self.segments if len(digests) else ():
            held |= segment.holds(digests)
        return held

    @cached_property
    def survey_rows(self) -> Ints:
        """The rows, rising, of MS1 scans whose file also holds fragment spectra."""
        rows, files = [np.empty(0, np.int64)], []
        for segment in self.segments:
            if segment.entry.ms1_scans:
                own = segment.array("ms1_row").read().astype(np.int64)
                files.append(segment.column("file", segment.array("position").take(own)))
                rows.append(own + segment.first_row)
        if not files:
            return rows[0]
        lists = (segment.array("file_with_fragments").read() for segment in self.segments)
        with_fragments = pl.Series([file for own in lists for file in own], dtype=pl.String)
        named = pl.concat([own.cast(pl.String) for own in files]).fill_null("")
        is_survey: Mask = named.is_in(with_fragments.implode()).to_numpy()
        return np.concatenate(rows)[is_survey]


def _lease(manifest: Path) -> int:
    """An open file, which Windows cannot remove. Elsewhere a shared lock says the same."""
    lease = when_free(partial(os.open, manifest, os.O_RDONLY))
    if sys.platform != "win32":
        with suppress(OSError):  # some network drives have no locks
            fcntl.flock(lease, fcntl.LOCK_SH)
    return lease


def remove_unless_leased(manifest: Path) -> bool:
    """Remove an old version's manifest, unless a reader has it open. Whether it is gone."""
    try:
        if sys.platform == "win32":
            manifest.unlink()
            return True
        with manifest.open("r+b" if os.access(manifest, os.W_OK) else "rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            manifest.unlink()
    except OSError:
        return False
    return True
