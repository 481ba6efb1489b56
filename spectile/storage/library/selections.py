"""Some spectra of a stored library, each part of which is read when it is first used."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from spectile.arrays import Array, Floats, Ints, offsets_of, read_only
from spectile.spectra import Spectra, nulls
from spectile.storage.library.segments import DTYPES
from spectile.storage.library.versions import Version


class Selection(Spectra):
    """The spectra of some rows. Choosing candidates so reads a column or two, and no peak.

    Only `load` gives spectra that can be changed into others.
    """

    version: Version
    _columns: dict[str, pl.Series]

    _rows_asked: Ints

    def __init__(self, version: Version, rows: Ints, positions: Ints | None = None) -> None:
        """Give the rows' `positions` if they are known, which saves reading them."""
        vars(self).update(version=version, _rows_asked=rows, _columns={})
        if positions is not None:
            vars(self).update(positions=positions)

    def __len__(self) -> int:
        return len(self._rows_asked)

    @cached_property
    def positions(self) -> Ints:
        return self.version.positions_of(self._rows_asked)

    def load(self, columns: Iterable[str] | None = None) -> Spectra:
        """The spectra in memory, with `id` and these columns; by default all."""
        present = self.version.manifest.columns
        names = present if columns is None else {"id", *columns}
        metadata = pl.DataFrame([self.column(name) for name in present if name in names])
        return Spectra(self.mz, self.intensity, self.offsets, self.precursor_mz, metadata)

    def column(self, name: str, dtype: Any = pl.String) -> pl.Series:
        if name not in self.version.manifest.columns:
            return nulls(name, len(self), dtype)
        if name not in self._columns:
            kind = DTYPES[self.version.manifest.columns[name]]
            parts = [segment.column(name, own).cast(kind) for segment, own, _ in self._split]
            column = pl.concat(parts) if parts else pl.Series(name, dtype=kind)
            self._columns[name] = column if len(parts) < 2 else column.gather(self._places)
        return self._columns[name]

    @cached_property
    def metadata(self) -> pl.DataFrame:
        return pl.DataFrame([self.column(name) for name in self.version.manifest.columns])

    @cached_property
    def precursor_mz(self) -> Floats:
        return self._of_each("precursor_mz", np.float64)

    @cached_property
    def stored_sorts(self) -> Ints:
        """What `sort_codes` would find, without reading the three columns that it goes by."""
        return self._of_each("sort_code", np.int64)

    @cached_property
    def offsets(self) -> Ints:
        return read_only(offsets_of(self._of_each("peak_count", np.int64)))

    @cached_property
    def mz(self) -> Floats:
        return self._peaks("mz")

    @cached_property
    def intensity(self) -> Floats:
        return self._peaks("intensity")

    @cached_property
    def _split(self) -> list[tuple[Any, Ints, Any]]:
        return self.version.split(self.positions)

    @cached_property
    def _places(self) -> Ints:
        """Where each spectrum lies once the segments' parts are joined."""
        places = np.empty(len(self), np.int64)
        places[np.concatenate([own for _, _, own in self._split])] = np.arange(len(self))
        return places

    def _of_each(self, array: str, dtype: type) -> Array:
        values: Array = np.empty(len(self), dtype)
        for segment, positions, places in self._split:
            values[places] = segment.array(array).take(positions)
        return read_only(values)

    def _peaks(self, array: str) -> Floats:
        sizes, values = self.sizes, np.empty(self.offsets[-1])
        for segment, positions, places in self._split:
            starts = self.offsets[:-1][places].copy()
            segment.copy_peaks(array, positions, sizes[places], values, starts)
        return read_only(values)
