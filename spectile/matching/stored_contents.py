"""The contents of a `.zarr` library, which are read as they are needed."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from spectile.arrays import Floats, Ints
from spectile.code_digests import is_ours
from spectile.errors import InputError
from spectile.matching.contents import Contents, Part, View
from spectile.matching.index_keys import code_digest, index_id
from spectile.matching.tiles import blocks
from spectile.remarks import Remarks
from spectile.similarities.similarity import Similarity
from spectile.spectra import Spectra
from spectile.spectra.blocks import LIBRARY_BLOCK_ROWS
from spectile.spectra.kinds import KIND_COLUMNS
from spectile.spectra.levels import remarks_on_scans
from spectile.spectra.summary import stacked, summarise
from spectile.storage.library.folder import Folder
from spectile.storage.library.indices import index_name, read_index
from spectile.storage.library.selections import Selection
from spectile.storage.library.versions import Version

ROWS_AT_A_TIME = 2**20


class StoredContents(Contents):
    """Its rows leave out MS1 scans, which the version's rows count."""

    def __init__(self, version: Version, given: Path | str | None = None) -> None:
        self.version = version
        self.paths = (given or version.folder.path or version.folder.address,)
        self.is_on_disk = version.folder.path is not None
        self._surveys = version.survey_rows
        self._length = len(version) - len(self._surveys)
        self._segments = {segment.entry.name: segment for segment in version.segments}
        self._parts = [
            Part(segment.entry.name, number, segment.first_row, cut)
            for segment in version.segments
            for number, cut in enumerate(segment.entry.cuts)
        ]
        self._damaged: set[str] = set()

    @classmethod
    def at(cls, address: str, id: str, given: Path | str | None = None) -> StoredContents:
        """A version that someone else holds open."""
        try:
            return cls(Version.open(Folder(address), id), given)
        except FileNotFoundError:
            raise InputError(
                f"The library {address} has changed or cannot be reached from this machine. Put "
                "it where all workers find it under the same name, such as on S3, and run again."
            ) from None

    def __len__(self) -> int:
        return self._length

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredContents.at, (self.version.folder.address, self.version.id, self.paths[0])

    @cached_property
    def remarks(self) -> Remarks:
        profiles = sum(entry.profiles for entry in self.version.manifest.segments)
        return remarks_on_scans(len(self._surveys), profiles)

    @cached_property
    def summary(self) -> pl.DataFrame:
        parts = [pl.DataFrame(self.version.manifest.summary)]
        if len(self._surveys):
            left_out = summarise(Selection(self.version, self._surveys))
            parts.append(left_out.with_columns(-pl.col("count").cast(pl.Int64)))
        return stacked(parts)

    @cached_property
    def spectra(self) -> Spectra:
        return self.take(np.arange(len(self)))

    def take(self, rows: Ints) -> Spectra:
        rows = np.atleast_1d(np.asarray(rows, np.int64))
        if len(rows) and not -len(self) <= rows.min() <= rows.max() < len(self):
            raise IndexError(f"The library has only {len(self):,} rows.")
        return self._selection(np.where(rows < 0, rows + len(self), rows)).load()

    def column(self, name: str) -> pl.Series:
        cuts = blocks(len(self), ROWS_AT_A_TIME) or [slice(0, 0)]
        parts = (self._selection(np.arange(cut.start, cut.stop)) for cut in cuts)
        return pl.concat([part.column(name) for part in parts])

    def source_rows(self, rows: Ints) -> Ints:
        if not len(self._surveys):
            return rows
        kept_before = self._surveys - np.arange(len(self._surveys))
        return rows + kept_before.searchsorted(rows, "right")

    def cautions(self, similarity: Similarity) -> list[str]:
        notes, is_lazy = [], _reads_little(similarity)
        for cut in blocks(len(self), ROWS_AT_A_TIME if is_lazy else LIBRARY_BLOCK_ROWS):
            spectra = self._selection(np.arange(cut.start, cut.stop))
            notes += similarity.notes_on(spectra if is_lazy else spectra.load(), "library spectra")
        if self._is_stale(similarity):
            notes.append(
                f"The stored index of {self.paths[0]} is incomplete or from another release, "
                "which slows searches. `spectile index` renews it."
            )
        return list(dict.fromkeys(notes))

    def parts(self, size: int | None = None) -> Sequence[Part]:
        return self._parts

    def within(self, part: Part, low: Floats, high: Floats) -> Ints:
        cut = part.cut
        reach = (high >= cut.low) & (low <= cut.high)
        if not reach.any():
            return np.empty(0, np.int64)
        ranges = np.maximum(low[reach], cut.low), np.minimum(high[reach], cut.high)
        found = self._segments[part.segment].within(*ranges)
        return found[(found >= cut.start) & (found < cut.stop)] + part.first

    def sorts_at(self, positions: Ints) -> Ints:
        return self.version.values_at("sort_code", positions)

    def view(self, positions: Ints, similarity: Similarity) -> View:
        rows = self.version.rows_at(positions)
        order = np.argsort(rows)
        rows, positions = rows[order], positions[order]
        selection = Selection(self.version, rows, positions)
        spectra = selection if _reads_little(similarity) else selection.load()
        if not len(self._surveys):
            return View(spectra, rows, positions)
        before = self._surveys.searchsorted(rows)
        left_out = self._surveys.take(before, mode="clip") == rows
        return View(spectra, rows - before, positions, left_out)

    def loaded(self, view: View, similarity: Similarity) -> Spectra:
        if isinstance(view.spectra, Selection):
            return view.spectra.load([*KIND_COLUMNS, *similarity.columns(view.spectra)])
        return view.spectra

    def has_index(self, similarity: Similarity) -> bool:
        indices = self.version.manifest.indices
        return bool(indices) and index_id(similarity) in indices

    def index_file(self, part: Part, similarity: Similarity) -> str:
        return index_name(index_id(similarity), *part.name, code_digest(similarity.embeds))

    def stored_index(self, part: Part, similarity: Similarity, warns: bool = True) -> Any | None:
        if not self.has_index(similarity):
            return None
        name = self.index_file(part, similarity)
        try:
            arrays = read_index(self.version.folder, name)
            if arrays is None:
                return None
            return similarity.from_index_arrays(arrays, part.cut.stop - part.cut.start)
        except (ValueError, LookupError, TypeError) as error:
            if warns and name not in self._damaged:
                self._damaged.add(name)
                logging.getLogger("spectile").warning(
                    "%s/%s is damaged (%s), and is not used. `spectile index` renews it.",
                    *(self.paths[0], name, error),
                )
            return None

    def _is_stale(self, similarity: Similarity) -> bool:
        if not (self._parts and self.has_index(similarity)):
            return False
        ends = self._parts[0], self._parts[-1]
        return not all(self.version.folder.has(self.index_file(end, similarity)) for end in ends)

    def _selection(self, rows: Ints) -> Selection:
        return Selection(self.version, self.source_rows(rows))


def _reads_little(similarity: Similarity) -> bool:
    """Whether it can be handed spectra that are not loaded. Models and users' code cannot."""
    return is_ours(type(similarity)) and not similarity.embeds
