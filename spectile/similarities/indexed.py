"""Similarities that compare peaks, and are searched through an index of the library's."""

from abc import abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from threading import Lock, local
from typing import Any, ClassVar

import numpy as np

from spectile.arrays import Floats, Ints, read_only
from spectile.kernels import search
from spectile.kernels.sieve import density_for
from spectile.kernels.top_k import new_batch
from spectile.neighbours import Neighbours
from spectile.parameters import Tolerance
from spectile.similarities.peak_index import Grid, PeakIndex
from spectile.similarities.similarity import Similarity

# Scoring a pool of this size pair by pair costs about as much as a look at the index.
SMALL_POOL = 200
_UNBOUNDED = np.full(4096, np.inf)


@dataclass
class IndexedLibrary:
    """A prepared block. Its index is built when the first search needs it."""

    peaks: Any
    index: PeakIndex | None = None
    lock: Lock = field(default_factory=Lock)


class _LastProbes(local):
    """The probes that this thread made last, since the next block mostly has the same grid."""

    queries: Any = None
    grid: Grid | None = None
    probes: search.Probes
    longest: int


_LAST = _LastProbes()


@dataclass(frozen=True, kw_only=True)
class IndexedSimilarity(Similarity):
    matches_peaks = True
    # Building the index costs about as much as scoring each slot this many times.
    index_cost: ClassVar[int] = 6

    @property
    @abstractmethod
    def window(self) -> Tolerance:
        """How far apart two prepared peaks may be."""

    @cached_property
    def _density(self) -> float:
        return density_for(self.window.at(200))

    @abstractmethod
    def scorer(self, queries: Any, library: Any) -> Any:
        """The named tuple through which the kernels score prepared peaks. One thread owns it."""

    @abstractmethod
    def build_index(self, library: Any) -> PeakIndex: ...

    @abstractmethod
    def probes(self, queries: Any, library: Any, index: PeakIndex) -> search.Probes:
        """They must serve for any index of the same grid."""

    def update_best(
        self, queries: Any, library: IndexedLibrary, pool: search.Pool, best: Neighbours
    ) -> None:
        sizes = pool.stops - pool.starts
        small, large = sizes.nonzero()[0], (sizes > SMALL_POOL).nonzero()[0]
        if not len(small):
            return
        if library.index is None and sizes[large].sum() <= self.index_cost * len(pool.ranks):
            large = large[:0]
        scorer, k = self.scorer(queries, library.peaks), best.rows.shape[1]
        if len(large) < len(small):
            room = int(sizes.max())
            if len(large):
                small, room = small[sizes[small] <= SMALL_POOL], SMALL_POOL
            bounds = _UNBOUNDED if room <= len(_UNBOUNDED) else np.full(room, np.inf)
            scratch = np.empty(room, np.int64), bounds, new_batch(k)
            search.search_pools(scorer, pool, *scratch, small, best.rows, best.scores)
        if len(large):
            index = self.indexed(library)
            if _LAST.queries is not queries or _LAST.grid != index.grid:
                probes = self.probes(queries, library.peaks, index)
                _LAST.longest = int((probes.offsets[1:] - probes.offsets[:-1]).max())
                _LAST.queries, _LAST.grid, _LAST.probes = queries, index.grid, probes
            space = index.workspace(len(_LAST.probes.factors), _LAST.longest, k)
            search.search_index(
                scorer, index.postings, _LAST.probes, pool, space, large, best.rows, best.scores
            )

    def indexed(self, library: IndexedLibrary) -> PeakIndex:
        """A prepared block's index, built now if it has none."""
        if library.index is None:
            with library.lock:
                library.index = library.index or self.build_index(library.peaks)
        return library.index

    def score_prepared(
        self, queries: Any, library: IndexedLibrary, query_rows: Ints, library_rows: Ints
    ) -> tuple[Floats, Ints]:
        return _score_pairs(self.scorer(queries, library.peaks), query_rows, library_rows)

    def score_first_pair(self, scorer: Any) -> tuple[float, int]:
        """It leaves the matched peaks in the scorer's scratch arrays."""
        scores, matches = _score_pairs(scorer, np.zeros(1, np.int64), np.zeros(1, np.int64))
        return float(scores[0]), int(matches[0])


def _score_pairs(scorer: Any, query_rows: Ints, library_rows: Ints) -> tuple[Floats, Ints]:
    scores, matches = np.empty(len(query_rows)), np.empty(len(query_rows), np.int64)
    search.score_pairs(scorer, read_only(query_rows), read_only(library_rows), scores, matches)
    return scores, matches


def check_ragged(offsets: Ints, rows: int, values: int, longest: int) -> None:
    """ValueError unless stored offsets cut so many values into rows of at most `longest`."""
    sizes = np.diff(offsets)
    is_whole = len(sizes) == rows and offsets[0] == 0 and offsets[-1] == values
    if not (is_whole and 0 <= sizes.min() <= sizes.max() <= longest):
        raise ValueError("its offsets do not fit its peaks")
