"""Similarities that compare peaks, and are searched through an index of the library's."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, ClassVar

import numpy as np

from spectile.arrays import Array, Floats, Ints, Singles, offsets_of, read_only
from spectile.kernels import postings, search
from spectile.kernels.instructions import LANES
from spectile.kernels.sieve import density_for
from spectile.kernels.top_k import new_batch
from spectile.neighbours import Neighbours
from spectile.parameters import Tolerance
from spectile.similarities.similarity import Similarity

# The heaviest weight in each tier, for spectra of norm 1.
TIER_CAPS = (2.0, 0.62, 0.36, 0.2, 0.1, 0.045, 0.015)
# No product of two weights underflows in float32, so a sum of 0 means no shared peak.
LIGHTEST_WEIGHT = 1e-15
SLOTS_IN_A_GROUP = 32
# Scoring a pool of this size pair by pair costs about as much as a look at the index.
SMALL_POOL = 200


@dataclass(frozen=True)
class Postable:
    """A block's peaks, ready to be indexed or looked up."""

    offsets: Ints
    keys: Sequence[Floats]  # one array for each axis, such as m/z and neutral loss
    weights: Sequence[Floats]  # one array for each channel, that is, for each sum

    def single_weights(self) -> Singles:
        weights = np.array(self.weights, np.float32)
        return np.maximum(weights, LIGHTEST_WEIGHT, out=weights)


def _cache_aligned(shape: tuple[int, ...], dtype: type) -> Array:
    """Room for 32-bit values, in which no vector straddles two cache lines."""
    size = int(np.prod(shape))
    room: Array = np.empty(size + LANES, dtype)
    return room[-room.ctypes.data // 4 % LANES :][:size].reshape(shape)


@dataclass(frozen=True)
class PeakIndex:
    postings: postings.Postings
    cell_width: float
    bits: int  # an axis has 2**bits cells
    slots: int

    @classmethod
    def build(cls, peaks: Postable, cell_width: float, tiered: bool) -> "PeakIndex":
        """`tiered` needs spectra of norm 1, whose peaks pair one to one."""
        caps = np.array([*TIER_CAPS[: None if tiered else 1], 0], np.float32)
        axes, slots, size = len(peaks.keys), len(peaks.offsets) - 1, int(peaks.offsets[-1])
        # As many cells as span 1,000 Da, unless the table would dwarf the postings.
        bits = int(np.log2(np.clip(min(1000 / cell_width, 4 * size / len(caps)), 1024, 2**20)))
        cells, weights = np.empty(axes * size, np.uint32), np.tile(peaks.single_weights(), axes)
        for axis, keys in enumerate(peaks.keys):
            postings.find_cells(
                read_only(keys), cell_width, bits, axis << bits, cells[axis * size :]
            )
        offsets = offsets_of(np.tile(np.diff(peaks.offsets), axes))
        if tiered:
            postings.keep_heaviest(cells, weights[0], offsets)
        count = offsets[-1]
        tiers = np.zeros(count, np.uint8)
        starts = np.zeros(((axes << bits) + 1, len(caps)), np.uint32)
        dense_from = max(slots // (4 if tiered else 10), 16)
        postings.lay_out(cells, weights[0, :count], caps, dense_from, tiers, starts)
        index = postings.Postings(
            starts,
            np.empty(count, np.uint32),
            np.empty((len(weights), count), np.float32),
            np.zeros((len(weights), starts[-1, -1], slots), np.float32),
            caps,
        )
        postings.post(cells, weights, tiers, offsets, index)
        return cls(index, cell_width, bits, slots)

    def probes(self, peaks: Postable, reach: Floats) -> search.Probes:
        windows = np.empty((len(peaks.keys), len(reach), 2), np.uint32)
        for axis, keys in enumerate(peaks.keys):
            postings.find_windows(
                read_only(keys), reach, self.cell_width, self.bits, axis << self.bits, windows[axis]
            )
        return search.Probes(read_only(peaks.offsets), peaks.single_weights(), windows)

    def workspace(self, probes: search.Probes, k: int) -> search.Workspace:
        groups = max(self.slots // SLOTS_IN_A_GROUP, min(self.slots, 256 + 8 * k))
        groups = -(-groups // LANES) * LANES
        longest = np.diff(probes.offsets).max()
        return search.Workspace(
            sums=_cache_aligned(
                (len(probes.factors), -(-self.slots // groups) * groups), np.float32
            ),
            maxima=_cache_aligned((groups,), np.int32),
            verified_for=np.full(self.slots, -1, np.int32),
            candidates=np.empty(self.slots, np.int64),
            bounds=np.empty(self.slots),
            work=np.empty((longest, len(self.postings.caps) - 1), np.float32),
            depths=np.empty(longest, np.uint8),
            batch=new_batch(k),
        )


@dataclass
class IndexedLibrary:
    """A prepared block. Its index is built when the first search needs it."""

    peaks: Any
    index: PeakIndex | None = None
    lock: Lock = field(default_factory=Lock)


@dataclass(frozen=True, kw_only=True)
class IndexedSimilarity(Similarity):
    matches_peaks = True
    # Building the index costs about as much as scoring each slot this many times.
    index_cost: ClassVar[int] = 6

    @property
    @abstractmethod
    def window(self) -> Tolerance:
        """How far apart two prepared peaks may be."""

    @property
    def _density(self) -> float:
        return density_for(self.window.at(200))

    @abstractmethod
    def scorer(self, queries: Any, library: Any) -> Any:
        """The named tuple through which the kernels score prepared peaks. One thread owns it."""

    @abstractmethod
    def build_index(self, library: Any) -> PeakIndex: ...

    @abstractmethod
    def probes(self, queries: Any, library: Any, index: PeakIndex) -> search.Probes: ...

    def update_best(
        self, queries: Any, library: IndexedLibrary, pool: search.Pool, best: Neighbours
    ) -> None:
        slots, sizes, k = len(pool.ranks), pool.stops - pool.starts, best.rows.shape[1]
        large = sizes > SMALL_POOL
        if library.index is None and sizes[large].sum() <= self.index_cost * slots:
            large[:] = False
        scorer = self.scorer(queries, library.peaks)
        if len(small := np.flatnonzero(~large & (sizes > 0))):
            room = sizes[small].max()
            scratch = np.empty(room, np.int64), np.full(room, np.inf), new_batch(k)
            search.search_pools(scorer, pool, *scratch, small, best.rows, best.scores)
        if large.any():
            with library.lock:
                index = library.index = library.index or self.build_index(library.peaks)
            probes = self.probes(queries, library.peaks, index)
            space = index.workspace(probes, k)
            which = np.flatnonzero(large)
            search.search_index(
                scorer, index.postings, probes, pool, space, which, best.rows, best.scores
            )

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
