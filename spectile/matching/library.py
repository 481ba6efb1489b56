"""A library of reference spectra, with the blocks that it has prepared for searching."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import polars as pl

from spectile.arrays import Ints
from spectile.formats.reading import Source, read_fragments
from spectile.matching.candidates import Candidates, Pools
from spectile.matching.summary import summarise
from spectile.matching.tiles import LibraryBlock, library_blocks, search_blocks
from spectile.neighbours import Neighbours
from spectile.remarks import Remarks
from spectile.similarities.similarity import Similarity
from spectile.spectra import Spectra

KEPT_METHODS = 4


class Library:
    """Reference spectra to search many times. What one search prepares, the next reuses.

    `source` is one or more paths, `Spectra` or matchms spectra. MS1 scans among fragment spectra
    are left out. Several threads may search a library at once.
    """

    def __init__(self, source: Source, *, reuse: bool = True) -> None:
        self._reading = read_fragments(source)
        self._reuse = reuse
        self._prepared: dict[Any, list[LibraryBlock]] = {}
        self._lock = Lock()

    @classmethod
    def of(cls, source: Source | Library) -> Library:
        """The library itself, or else one for a single use, which keeps no prepared block."""
        return source if isinstance(source, Library) else cls(source, reuse=False)

    def __len__(self) -> int:
        return len(self._reading.spectra)

    def __repr__(self) -> str:
        return f"<Library: {len(self):,} spectra>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Library, (self._reading,)

    @property
    def paths(self) -> tuple[Path, ...]:
        """The files and folders that it was read from."""
        return self._reading.paths

    @property
    def remarks(self) -> Remarks:
        """What was left out in reading it."""
        return self._reading.remarks

    @property
    def spectra(self) -> Spectra:
        """All its spectra, in memory."""
        return self._reading.spectra

    @cached_property
    def summary(self) -> pl.DataFrame:
        """How many spectra it has of each sort."""
        return summarise(self.spectra)

    def take(self, rows: Ints) -> Spectra:
        """The spectra of some rows."""
        return self.spectra[rows]

    def column(self, name: str) -> pl.Series:
        """One metadata column; all null if the library does not have it."""
        return self.spectra.column(name)

    def source_rows(self, rows: Ints) -> Ints:
        """The same rows counted as in the source, which may also hold MS1 scans. -1 stays."""
        return self._reading.source_rows(rows)

    def cautions(self, similarity: Similarity) -> list[str]:
        """Sentences on the spectra that a similarity cannot score, or not well."""
        return similarity.notes_on(self.spectra, "library spectra")

    def pool_sizes(self, queries: Spectra, similarity: Similarity, candidates: Candidates) -> Ints:
        """How many candidates each query has."""
        return Pools.of(self.spectra, similarity, candidates).sizes(queries)

    def nearest(
        self,
        queries: Spectra,
        similarity: Similarity,
        candidates: Candidates,
        k: int,
        workers: int = 1,
        block_size: int | None = None,
    ) -> Neighbours:
        """Each query's best k. Neither `workers` nor `block_size` changes the result."""
        how = similarity, candidates, block_size
        if self._reuse:
            return search_blocks(queries, self._kept_blocks(*how), k, workers, block_size)
        if candidates != Candidates():
            # A few queries with a window reach little of a library, and the rest needs no work.
            rows = Pools.of(self.spectra, similarity, candidates).reached(queries)
            if 2 * len(rows) < len(self):
                best = search_blocks(
                    queries, _blocks(self.take(rows), *how), k, workers, block_size
                )
                return Neighbours(np.append(rows, -1)[best.rows], best.scores)
        return search_blocks(queries, _blocks(self.spectra, *how), k, workers, block_size)

    def _kept_blocks(
        self, similarity: Similarity, candidates: Candidates, size: int | None
    ) -> list[LibraryBlock]:
        key = type(similarity), similarity.identity(), candidates, size
        with self._lock:
            blocks = self._prepared.pop(key, None)
            if blocks is None:
                blocks = list(_blocks(self.spectra, similarity, candidates, size))
            self._prepared[key] = blocks
            if len(self._prepared) > KEPT_METHODS:
                del self._prepared[next(iter(self._prepared))]
        return blocks


def _blocks(
    spectra: Spectra, similarity: Similarity, candidates: Candidates, size: int | None
) -> Iterator[LibraryBlock]:
    for cut in library_blocks(spectra, size):
        yield LibraryBlock.prepare(spectra[cut], cut.start, similarity, candidates)
