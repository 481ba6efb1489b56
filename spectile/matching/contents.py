"""What a library holds at one moment, in memory or on disk. It never changes.

Searches see the spectra sorted by precursor, so that a window reaches few blocks. A *position* is
a spectrum's place in that order, and a *part* the run of positions that makes a block.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from spectile.arrays import Floats, Ints, Mask, covered, offsets_of
from spectile.formats.reading import Reading
from spectile.remarks import Remarks
from spectile.similarities.similarity import Similarity
from spectile.spectra import Spectra
from spectile.spectra.blocks import Cut, cuts_of
from spectile.spectra.kinds import sort_codes
from spectile.spectra.summary import summarise


class Part(NamedTuple):
    segment: str  # its name; in memory, the size of the blocks
    number: int  # within the segment
    first: int  # the segment's first position
    cut: Cut

    @property
    def name(self) -> tuple[str, int]:
        return self.segment, self.number

    def positions(self) -> Ints:
        return np.arange(self.first + self.cut.start, self.first + self.cut.stop)


class View(NamedTuple):
    """Some spectra in the order of their rows. Stored ones are read only as they are used."""

    spectra: Spectra
    rows: Ints
    positions: Ints
    left_out: Mask | None = None  # MS1 scans, which a stored block holds too


class Contents(ABC):
    paths: tuple[Path | str, ...]

    @property
    @abstractmethod
    def remarks(self) -> Remarks: ...

    @property
    @abstractmethod
    def spectra(self) -> Spectra: ...

    @property
    @abstractmethod
    def summary(self) -> pl.DataFrame: ...

    is_on_disk = False  # so that its stored indices are mapped, and take no memory of their own

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, rows: Ints) -> Spectra: ...

    @abstractmethod
    def column(self, name: str) -> pl.Series: ...

    @abstractmethod
    def source_rows(self, rows: Ints) -> Ints: ...

    @abstractmethod
    def cautions(self, similarity: Similarity) -> list[str]: ...

    @abstractmethod
    def parts(self, size: int | None = None) -> Sequence[Part]:
        """`size` limits a part's rows, unless the parts were cut when they were stored."""

    @abstractmethod
    def within(self, part: Part, low: Floats, high: Floats) -> Ints:
        """The part's positions whose precursor lies in any of some ranges."""

    @abstractmethod
    def sorts_at(self, positions: Ints) -> Ints:
        """The `sort_codes` of the spectra at these positions."""

    @abstractmethod
    def view(self, positions: Ints, similarity: Similarity) -> View: ...

    def loaded(self, view: View, similarity: Similarity) -> Spectra:
        """A view's spectra in memory, with the metadata that the similarity reads."""
        return view.spectra

    def has_index(self, similarity: Similarity) -> bool:
        """Whether an index was stored for it, which may yet prove stale or damaged."""
        return False

    def stored_index(self, part: Part, similarity: Similarity) -> Any | None:
        """The part as the similarity prepared it, if that is stored and sound."""
        return None


class MemoryContents(Contents):
    def __init__(self, source: Reading) -> None:
        self.source, self._reading = source, source.fragment_spectra()
        self.paths = self._reading.paths
        self._parts: dict[int | None, list[Part]] = {}

    @property
    def remarks(self) -> Remarks:
        return self._reading.remarks

    @property
    def spectra(self) -> Spectra:
        return self._reading.spectra

    def __len__(self) -> int:
        return len(self.spectra)

    def __reduce__(self) -> tuple[Any, ...]:
        return MemoryContents, (self.source,)

    @cached_property
    def summary(self) -> pl.DataFrame:
        return summarise(self.spectra)

    def take(self, rows: Ints) -> Spectra:
        return self.spectra[rows]

    def column(self, name: str) -> pl.Series:
        return self.spectra.column(name)

    def source_rows(self, rows: Ints) -> Ints:
        return self._reading.source_rows(rows)

    def cautions(self, similarity: Similarity) -> list[str]:
        return similarity.notes_on(self.spectra, "library spectra")

    @cached_property
    def _sorted(self) -> tuple[Ints, Floats]:
        """The row and the precursor at each position."""
        rows = np.argsort(self.spectra.precursor_mz)
        return rows, self.spectra.precursor_mz[rows]

    def parts(self, size: int | None = None) -> Sequence[Part]:
        if size not in self._parts:
            rows, precursors = self._sorted
            cuts = cuts_of(offsets_of(self.spectra.sizes[rows]), precursors, self._sorts, size)
            self._parts[size] = [Part(str(size), number, 0, cut) for number, cut in enumerate(cuts)]
        return self._parts[size]

    def within(self, part: Part, low: Floats, high: Floats) -> Ints:
        own = self._sorted[1][part.cut.start : part.cut.stop]
        found = covered(own.searchsorted(low), own.searchsorted(high, "right"), len(own))
        return found + part.cut.start

    def sorts_at(self, positions: Ints) -> Ints:
        return self._sorts[positions]

    @cached_property
    def _sorts(self) -> Ints:
        return sort_codes(self.spectra)[self._sorted[0]]

    def view(self, positions: Ints, similarity: Similarity) -> View:
        rows = self._sorted[0][positions]
        order = np.argsort(rows)
        rows = rows[order]
        spectra = self.spectra if len(rows) == len(self) else self.spectra[rows]
        return View(spectra, rows, positions[order])
