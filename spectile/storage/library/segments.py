"""A segment: a Zarr group of spectra, sorted by precursor, that never changes."""

import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import orjson
import polars as pl
from google_crc32c import value as crc32c

from spectile.arrays import Array, Floats, Ints, Mask, covered, offsets_of, read_only
from spectile.errors import InputError
from spectile.kernels.runs import copy_runs
from spectile.spectra import Spectra, nulls
from spectile.spectra.blocks import Cut, cuts_of
from spectile.spectra.digests import spectrum_digests
from spectile.spectra.kinds import sort_codes
from spectile.spectra.levels import fragment_scans, ms1_scans, profile_count
from spectile.storage.library.folder import Folder, FolderWriter
from spectile.storage.library.shards import Layout, StoredArray, write_array

SEGMENTS = "_segments"
# The values in a chunk, which is the least that can be read.
CHUNKS = {"peak": 8192, "spectrum": 1024}
TEXT_CHUNK = 256
DTYPES = {"integer": pl.Int64, "real": pl.Float64, "boolean": pl.Boolean, "text": pl.String}

# A column's array may not pass for another array, a dimension or a device of Windows.
_SAFE_NAME = re.compile(
    r"(?!field_\d|(peak|spectrum|chunk|ms1|con|prn|aux|nul|com\d|lpt\d)$)"
    r"[a-z][a-z0-9_]{0,60}(?<!_values)(?<!_value)"
)


@dataclass(frozen=True)
class Entry:
    """What a manifest says of a segment."""

    name: str
    checksum: int  # of its zarr.json
    spectra: int
    peaks: int
    ms1_scans: int
    profiles: int  # among the other spectra
    cuts: tuple[Cut, ...]

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Entry":
        if not re.fullmatch("[0-9a-f]{16}", record["name"]):
            raise ValueError("a segment has a wrong name")
        record["cuts"] = tuple(Cut(*cut) for cut in record["cuts"])
        return cls(**record)

    def record(self) -> dict[str, Any]:
        return vars(self) | {"cuts": [list(cut) for cut in self.cuts]}


def kind_of(column: pl.Series) -> str:
    """Its key in DTYPES."""
    if column.dtype.is_nested() or column.dtype == pl.Object:
        raise InputError(f"A library cannot hold the column {column.name!r} of {column.dtype}.")
    if column.dtype == pl.Boolean:
        return "boolean"
    return "integer" if column.dtype.is_integer() else "real" if column.dtype.is_float() else "text"


def write_segment(writer: FolderWriter, parts: Sequence[Spectra]) -> Entry:
    """Write some spectra as one segment. At most one array of peaks is copied at a time."""
    name = uuid.uuid4().hex[:16]
    folder, layouts = writer.root / SEGMENTS / name, {}

    def put(array: str, values: Array, dimension: str) -> None:
        chunk = TEXT_CHUNK if values.dtype == object else CHUNKS.get(dimension, CHUNKS["spectrum"])
        layouts[array] = list(write_array(writer, folder / array, values, dimension, chunk))

    precursors = np.concatenate([part.precursor_mz for part in parts])
    rows = np.argsort(precursors, kind="stable")
    positions, precursors = np.empty(len(rows), np.int32), precursors[rows]
    positions[rows] = np.arange(len(rows))
    sizes = np.concatenate([part.sizes for part in parts])[rows]
    offsets = offsets_of(sizes)
    for array in ("mz", "intensity"):
        put(array, _moved_peaks(parts, array, offsets, positions), "peak")
    put("peak_start", offsets[:-1], "spectrum")
    put("peak_count", sizes, "spectrum")
    put("precursor_mz", precursors, "spectrum")
    put("row", rows.astype(np.int32), "spectrum")
    put("position", positions, "spectrum")
    sorts = np.concatenate([sort_codes(part) for part in parts])[rows]
    put("sort_code", sorts.astype(np.int8), "spectrum")
    put("chunk_precursor_mz", precursors[:: CHUNKS["spectrum"]].copy(), "chunk")
    digests = np.sort(np.concatenate([spectrum_digests(part) for part in parts]))
    put("sorted_digest", digests, "spectrum")
    put("chunk_digest", digests[:: CHUNKS["spectrum"]].copy(), "chunk")
    is_ms1 = np.concatenate([ms1_scans(part) for part in parts])
    put("ms1_row", is_ms1.nonzero()[0].astype(np.int32), "ms1")
    files = pl.concat([part.column("file").filter(fragment_scans(part)).unique() for part in parts])
    texts = files.cast(pl.String).fill_null("").unique().sort().to_numpy()
    put("file_with_fragments", texts.astype(object), "file_with_fragments_value")

    columns = {}
    metadata = pl.concat([part.metadata for part in parts], how="diagonal_relaxed", rechunk=False)
    for number, column in enumerate(metadata):
        is_safe = _SAFE_NAME.fullmatch(column.name) and column.name not in layouts
        array, kind = column.name if is_safe else f"field_{number}", kind_of(column)
        columns[column.name] = array, kind
        if kind == "text":
            column = column.cast(pl.String).gather(rows)
            distinct, codes = _coded(column)
            put(array, codes, "spectrum")
            put(f"{array}_values", distinct.to_numpy().astype(object), f"{array}_value")
        else:
            put(array, column.cast(pl.Float64).to_numpy()[rows], "spectrum")

    attributes = {"arrays": layouts, "columns": columns}
    record = orjson.dumps({"zarr_format": 3, "node_type": "group", "attributes": attributes})
    writer.write(folder / "zarr.json", [record])
    profiles = sum(profile_count(part[~ms1_scans(part)]) for part in parts if profile_count(part))
    cuts = cuts_of(offsets, precursors, sorts)
    counts = len(rows), int(offsets[-1]), int(is_ms1.sum()), profiles
    return Entry(name, crc32c(record), *counts, cuts)


def _coded(texts: pl.Series) -> tuple[pl.Series, Array]:
    """The distinct texts as they first appear, and each text's place among them, or -1."""
    if not texts.has_nulls() and (texts == texts[0]).all():
        return texts[:1], np.zeros(len(texts), np.int32)
    distinct = texts.drop_nulls().unique(maintain_order=True)
    if len(distinct) == len(texts):
        return distinct, np.arange(len(texts), dtype=np.int32)
    codes = texts.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).fill_null(-1)
    return distinct, codes.to_numpy()


def _moved_peaks(parts: Sequence[Spectra], array: str, offsets: Ints, positions: Array) -> Floats:
    moved, first = np.empty(offsets[-1]), 0
    for part in parts:
        places = offsets[positions[first : first + len(part)]]
        copy_runs(getattr(part, array), part.offsets[:-1].copy(), part.sizes, moved, places)
        first += len(part)
    return moved


class Segment:
    """Reads a segment. Positions and rows count from its own start."""

    def __init__(self, folder: Folder, entry: Entry, first_row: int) -> None:
        self.folder, self.entry, self.first_row = folder, entry, first_row
        self._arrays: dict[str, StoredArray] = {}

    @cached_property
    def _attributes(self) -> Any:
        name = f"{SEGMENTS}/{self.entry.name}/zarr.json"
        try:
            record = self.folder.read(name)
        except FileNotFoundError:
            raise self.folder.damaged(f"{name} is missing") from None
        if crc32c(record) != self.entry.checksum:
            raise self.folder.damaged(f"the checksum of {name} does not match")
        return orjson.loads(record)["attributes"]

    def array(self, name: str) -> StoredArray:
        if name not in self._arrays:
            layout = Layout(*self._attributes["arrays"][name])
            path = f"{SEGMENTS}/{self.entry.name}/{name}"
            self._arrays[name] = StoredArray(self.folder, path, layout)
        return self._arrays[name]

    def copy_peaks(
        self, array: str, positions: Ints, sizes: Ints, target: Floats, places: Ints
    ) -> None:
        """Put the `mz` or `intensity` of some spectra at their `places` in the target."""
        starts = self.array("peak_start").take(positions)
        values, starts = self.array(array).around(starts, starts + sizes)
        copy_runs(read_only(values), starts, sizes, target, places)

    def column(self, name: str, positions: Ints) -> pl.Series:
        """All null if the segment does not have it."""
        if name not in self._attributes["columns"]:
            return nulls(name, len(positions))
        array, kind = self._attributes["columns"][name]
        stored = self.array(array).take(positions)
        if kind != "text":
            return pl.Series(name, stored, nan_to_null=True).cast(DTYPES[kind])
        values = self.array(f"{array}_values")
        if len(stored) < len(values):
            used, stored = np.unique(stored, return_inverse=True)
            texts = [None] * int((used < 0).sum()) + values.take(used[used >= 0]).tolist()
        else:
            texts = [*values.read().tolist(), None]  # the code -1 picks the last
        return pl.Series(name, texts, pl.String).gather(stored)

    def within(self, low: Floats, high: Floats) -> Ints:
        """The positions, rising, whose precursor lies in any of some ranges."""
        precursors, firsts = self.array("precursor_mz"), self._first_precursors
        chunk = precursors.layout.chunk
        first = (firsts.searchsorted(low) - 1).clip(0)
        numbers = covered(first, np.maximum(firsts.searchsorted(high, "right"), first), len(firsts))
        values = precursors.chunks(numbers)
        places = covered(values.searchsorted(low), values.searchsorted(high, "right"), len(values))
        return np.asarray(numbers[places // chunk] * chunk + places % chunk)

    @cached_property
    def _first_precursors(self) -> Floats:
        return self.array("chunk_precursor_mz").read()

    def holds(self, digests: Array) -> Mask:
        """Which of these `spectrum_digests` one of its spectra has."""
        stored = self.array("sorted_digest")
        numbers = self.array("chunk_digest").read().searchsorted(digests, "right") - 1
        numbers = np.unique(numbers.clip(0))
        padding = (numbers[-1] + 1) * stored.layout.chunk - len(stored)
        values = stored.chunks(numbers)[: -padding if padding > 0 else None]
        return np.asarray(values[values.searchsorted(digests).clip(max=len(values) - 1)] == digests)
