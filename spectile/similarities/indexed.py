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
SMALL_SINGLE_POOL = 512  # one query alone also pays for its probes
_NO_QUERY, _FIRST_QUERY = np.zeros(0, np.int64), np.zeros(1, np.int64)
_UNBOUNDED = np.full(4096, np.inf)


@dataclass
class IndexedLibrary:
    """A prepared block. Its index is built once searches would have gained from it."""

    peaks: Any
    index: PeakIndex | None = None
    lock: Lock = field(default_factory=Lock)
    pairs_scored: int = 0  # for want of the index, in all searches so far


class _LastTile(local):
    """What this thread made for its last tile, since the next mostly has the same queries."""

    similarity: Any = None
    queries: Any = None
    scorer: Any = None
    grid: Grid | None = None
    probes: search.Probes
    longest: int


_LAST = _LastTile()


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
        small, large, room = self._by_size(pool, library)
        if not (len(small) or len(large)):
            return
        last, k = _LAST, best.rows.shape[1]
        if last.queries is queries and last.similarity is self:
            scorer = self.rebound(last.scorer, queries, library.peaks)
        else:
            scorer, last.grid = self.scorer(queries, library.peaks), None
        last.similarity, last.queries, last.scorer = self, queries, scorer
        if len(small):
            bounds = _UNBOUNDED if room <= len(_UNBOUNDED) else np.full(room, np.inf)
            scratch = np.empty(room, np.int64), bounds, new_batch(k)
            search.search_pools(scorer, pool, *scratch, small, best.rows, best.scores)
        if len(large):
            index = self.indexed(library)
            if last.grid != index.grid:
                last.grid, last.probes = index.grid, self.probes(queries, library.peaks, index)
                offsets = last.probes.offsets
                last.longest = int((offsets[1:] - offsets[:-1]).max())
            space = index.workspace(len(last.probes.factors), last.longest, k)
            search.search_index(
                scorer, index.postings, last.probes, pool, space, large, best.rows, best.scores
            )

    def rebound(self, scorer: Any, queries: Any, library: Any) -> Any:
        """A scorer of the same queries for another block. It may take over the old one's room."""
        return self.scorer(queries, library)

    def end_search(self) -> None:
        _LAST.__dict__.clear()

    def _by_size(self, pool: search.Pool, library: IndexedLibrary) -> tuple[Ints, Ints, int]:
        """The queries to score pair by pair, those to look up, and the former's largest pool."""
        if len(pool.starts) == 1:  # the commonest call, spared a dozen of NumPy's
            size = pool.stops.item(0) - pool.starts.item(0)
            if library.index is not None and size > SMALL_SINGLE_POOL:
                return _NO_QUERY, _FIRST_QUERY, 0
            if library.index is not None or size <= SMALL_POOL:
                return _FIRST_QUERY if size else _NO_QUERY, _NO_QUERY, size
        sizes = pool.stops - pool.starts
        is_large = sizes > SMALL_POOL
        if library.index is None:
            library.pairs_scored += int(sizes[is_large].sum())
            if library.pairs_scored <= self.index_cost * len(pool.ranks):
                is_large[:] = False
        small = (~is_large & (sizes > 0)).nonzero()[0]
        return small, is_large.nonzero()[0], int(sizes[small].max(initial=0))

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
