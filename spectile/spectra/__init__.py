"""Many spectra packed into flat arrays."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from spectile.arrays import Array, Floats, Ints, Mask, gather, offsets_of, read_only, row_of_each
from spectile.errors import InputError

if TYPE_CHECKING:
    import matchms

EMBEDDING_COLUMN = "embedding"  # of spectra that carry a model's embeddings
_ROW = "__row"
_MOST_KEPT_NULLS = 256


@contextmanager
def _polars_errors_explained() -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:
        raise InputError(str(error).splitlines()[0]) from error


def nulls(name: str, count: int, dtype: Any = pl.String) -> pl.Series:
    """A column without values. polars takes longer to make one than a query takes to search."""
    make = _kept_nulls if count <= _MOST_KEPT_NULLS else _kept_nulls.__wrapped__
    return make(name, count, dtype).clone()


@lru_cache(256)
def _kept_nulls(name: str, count: int, dtype: Any) -> pl.Series:
    return pl.repeat(None, count, dtype=dtype, eager=True).alias(name)


@dataclass(frozen=True, eq=False, repr=False)
class Spectra:
    """Read-only spectra. Row order never changes, because it breaks ties.

    Spectrum i has the peaks `offsets[i]:offsets[i + 1]`, sorted by m/z; it may have none.
    `from_arrays` and `from_peaks` check and sort their input; the constructor trusts it.
    """

    mz: Floats  # (peaks,)
    intensity: Floats  # (peaks,), as measured
    offsets: Ints  # (spectra + 1,)
    precursor_mz: Floats  # (spectra,), NaN when absent
    metadata: pl.DataFrame  # one row a spectrum; always has the text column `id`

    def __post_init__(self) -> None:
        # One dtype and layout for every Spectra, so that each kernel compiles once.
        for name in ("mz", "intensity", "offsets", "precursor_mz"):
            dtype = np.int64 if name == "offsets" else np.float64
            values = np.ascontiguousarray(getattr(self, name), dtype)
            object.__setattr__(self, name, read_only(values))

    @classmethod
    def from_arrays(
        cls,
        mz: ArrayLike,
        intensity: ArrayLike,
        offsets: ArrayLike,
        precursor_mz: ArrayLike | None = None,
        metadata: pl.DataFrame | None = None,
    ) -> Spectra:
        """Check flat arrays and sort each spectrum by m/z. Missing ids count from 1."""
        count = np.size(offsets) - 1
        precursors = np.full(count, np.nan) if precursor_mz is None else precursor_mz
        precursors = np.asarray(precursors, np.float64)
        if metadata is None or "id" not in metadata.columns:
            ids = pl.int_range(1, count + 1, eager=True).cast(pl.String).alias("id")
            metadata = ids.to_frame() if metadata is None else metadata.with_columns(ids)
        spectra = cls(
            np.asarray(mz),
            np.asarray(intensity),
            np.asarray(offsets),
            np.where(np.isfinite(precursors) & (precursors > 0), precursors, np.nan),
            metadata,
        )
        spectra._check()
        return spectra._sorted()

    @classmethod
    def from_peaks(
        cls,
        peaks: Iterable[ArrayLike],
        precursor_mz: ArrayLike | None = None,
        metadata: pl.DataFrame | None = None,
    ) -> Spectra:
        """Pack spectra given as (peaks, 2) arrays of m/z and intensity."""
        tables = [np.asarray(table, np.float64) for table in peaks]
        if any(table.size and table.shape[1:] != (2,) for table in tables):
            raise InputError("Give each spectrum as a list of (m/z, intensity) pairs.")
        flat = np.concatenate([np.empty((0, 2)), *(table for table in tables if table.size)])
        offsets = offsets_of([table.size // 2 for table in tables])
        return cls.from_arrays(flat[:, 0], flat[:, 1], offsets, precursor_mz, metadata)

    @classmethod
    def from_matchms(cls, spectra: Iterable[matchms.Spectrum]) -> Spectra:
        """Pack matchms spectra, with their metadata."""
        from spectile.spectra.matchms_objects import from_matchms

        return from_matchms(spectra)

    def to_matchms(self) -> list[matchms.Spectrum]:
        """The same spectra as matchms objects, with their metadata."""
        from spectile.spectra.matchms_objects import to_matchms

        return to_matchms(self)

    @classmethod
    def concatenate(cls, parts: Sequence[Spectra]) -> Spectra:
        """Join one or more parts in order. A column that a part lacks is null there."""
        if len(parts) == 1:
            return parts[0]
        return cls(
            np.concatenate([part.mz for part in parts]),
            np.concatenate([part.intensity for part in parts]),
            offsets_of(np.concatenate([part.sizes for part in parts])),
            np.concatenate([part.precursor_mz for part in parts]),
            pl.concat([part.metadata for part in parts], how="diagonal_relaxed"),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # Through the constructor, which makes the arrays read-only again.
        return Spectra, (self.mz, self.intensity, self.offsets, self.precursor_mz, self.metadata)

    def __len__(self) -> int:
        return len(self.precursor_mz)

    def __repr__(self) -> str:
        return f"<Spectra: {len(self):,} spectra, {len(self.mz):,} peaks>"

    def __getitem__(self, which: int | slice | Sequence[int] | Array) -> Spectra:
        """The spectra picked by a row, a slice, a list of rows or a mask."""
        peaks: slice | Ints
        if isinstance(which, slice) and which.step in (None, 1):
            span = range(len(self))[which]
            bounds = self.offsets[span.start : span.start + len(span) + 1]
            peaks, offsets = slice(bounds[0], bounds[-1]), bounds - bounds[0]
            precursors, metadata = self.precursor_mz[which], self.metadata[which]
        else:
            rows = self._rows(which)
            peaks, offsets = gather(self.offsets, rows)
            precursors, metadata = self.precursor_mz[rows], self.metadata[rows]
        return Spectra(self.mz[peaks], self.intensity[peaks], offsets, precursors, metadata)

    def _rows(self, which: int | slice | Sequence[int] | Array) -> Ints:
        if not isinstance(which, slice):
            rows = np.atleast_1d(np.asarray(which))
            if rows.dtype.kind in "iu" and len(rows) and 0 <= rows.min() <= rows.max() < len(self):
                return rows.astype(np.int64, copy=False)  # with no pass over all the spectra
        return np.atleast_1d(np.arange(len(self))[which])

    @property
    def sizes(self) -> Ints:
        """The number of peaks in each spectrum."""
        return self.offsets[1:] - self.offsets[:-1]

    @cached_property
    def longest(self) -> int:
        """The most peaks that one spectrum has."""
        return len(self.mz) if len(self) == 1 else int(self.sizes.max(initial=0))

    def peaks(self, row: int) -> Floats:
        """One spectrum as a (peaks, 2) array of m/z and intensity."""
        row = range(len(self))[row]
        span = slice(self.offsets[row], self.offsets[row + 1])
        return np.column_stack((self.mz[span], self.intensity[span]))

    def column(self, name: str, dtype: Any = pl.String) -> pl.Series:
        """A metadata column; all null if these spectra do not have it."""
        if name in self.metadata.columns:
            return self.metadata.get_column(name)
        return nulls(name, len(self), dtype)

    def filter(self, *conditions: Any, **values: Any) -> Spectra:
        """The spectra that meet polars expressions, such as `pl.col("precursor_mz") > 300`."""
        numbered = self.table().with_row_index(_ROW)
        with _polars_errors_explained():
            return self[numbered.filter(*conditions, **values)[_ROW].to_numpy()]

    def with_columns(self, *columns: Any, **named: Any) -> Spectra:
        """The same spectra with metadata added or changed, as by polars; `precursor_mz` too."""
        with _polars_errors_explained():
            table = self.table().with_columns(*columns, **named)
            table = table.with_columns(pl.col("id").cast(pl.String))
            precursors = table["precursor_mz"].cast(pl.Float64).to_numpy()
        metadata = table.drop("precursor_mz")
        return Spectra.from_arrays(self.mz, self.intensity, self.offsets, precursors, metadata)

    def clean(self, **settings: Any) -> Spectra:
        """The spectra after the preprocessing steps that `spectile convert` has options for."""
        from spectile.spectra.preprocessing import only_steps_asked_for

        return only_steps_asked_for(settings).preprocess(self)

    def table(self) -> pl.DataFrame:
        """The metadata with `precursor_mz`, a row for each spectrum."""
        precursors = pl.Series("precursor_mz", self.precursor_mz, nan_to_null=True)
        return self.metadata.with_columns(precursors)

    def _repr_html_(self) -> str:
        return f"<p>{len(self):,} spectra, {len(self.mz):,} peaks</p>{self.table()._repr_html_()}"

    def keep_peaks(self, keep: Mask) -> Spectra:
        """The same spectra with only the marked peaks."""
        if np.count_nonzero(keep) == len(keep):
            return self
        kept = np.flatnonzero(keep)
        offsets = np.searchsorted(kept, self.offsets)
        return replace(self, mz=self.mz[kept], intensity=self.intensity[kept], offsets=offsets)

    def _check(self) -> None:
        if not (
            len(self.mz) == len(self.intensity) == self.offsets[-1]
            and len(self.offsets) - 1 == len(self) == self.metadata.height
            and self.offsets[0] == 0
            and (self.sizes >= 0).all()
        ):
            raise InputError("The peaks, offsets, precursors and metadata differ in length.")
        for name, values in (("m/z", self.mz), ("intensity", self.intensity)):
            bad = np.flatnonzero(~(np.isfinite(values) & (values >= 0)))
            if len(bad):
                row = int(np.searchsorted(self.offsets, bad[0], side="right")) - 1
                raise InputError(
                    f"Spectrum {self.metadata['id'][row]!r} has {name} {values[bad[0]]}; "
                    "peaks must be finite and not negative."
                )

    def _sorted(self) -> Spectra:
        falls = np.flatnonzero(self.mz[1:] < self.mz[:-1]) + 1
        rows = np.searchsorted(self.offsets, falls, side="right") - 1
        unsorted = np.unique(rows[self.offsets[rows] != falls])
        if not len(unsorted):
            return self
        peaks, offsets = gather(self.offsets, unsorted)
        order = peaks[np.lexsort((self.mz[peaks], row_of_each(offsets)))]
        mz, intensity = self.mz.copy(), self.intensity.copy()
        mz[peaks], intensity[peaks] = self.mz[order], self.intensity[order]
        return replace(self, mz=mz, intensity=intensity)
