"""The index of a library block's peaks, and the room that searching it takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from threading import local
from typing import NamedTuple

import numpy as np

from spectile.arrays import Array, Floats, Ints, Singles, offsets_of, read_only
from spectile.kernels import postings, search
from spectile.kernels.instructions import LANES
from spectile.kernels.top_k import new_batch

# The heaviest weight in each tier, for spectra of norm 1.
TIER_CAPS = (2.0, 0.62, 0.36, 0.2, 0.1, 0.045, 0.015)
# No product of two weights underflows in float32, so a sum of 0 means no shared peak.
LIGHTEST_WEIGHT = 1e-15
SLOTS_IN_A_GROUP = 32
# Any m/z or precursor up to this counts as this large, so that most blocks have one grid.
LEAST_MAGNITUDE = 1e4
KEPT_WORKSPACES = 64
LAST_TURN = 2**30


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


class Grid(NamedTuple):
    """All that queries need to know of an index to be looked up in it."""

    cell_width: float
    bits: int  # an axis has 2**bits cells
    magnitude: float  # no key came from a larger m/z, which bounds its rounding


@dataclass(frozen=True)
class PeakIndex:
    postings: postings.Postings
    grid: Grid
    slots: int

    @classmethod
    def build(
        cls, peaks: Postable, cell_width: float, tiered: bool, magnitude: float = 0.0
    ) -> "PeakIndex":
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
        return cls(index, Grid(cell_width, bits, max(magnitude, LEAST_MAGNITUDE)), slots)

    def arrays(self) -> dict[str, Array]:
        """All of it, to be stored."""
        starts, slots, weights, columns, caps = self.postings
        used = starts[-1, -2]  # the peaks of dense columns left room at the end
        return {
            "starts": starts,
            "slots": slots[:used],
            "weights": weights[:, :used],
            "columns": columns,
            "caps": caps,
            "grid": np.array(self.grid),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], axes: int, slots: int) -> "PeakIndex":
        """Undo `arrays`. ValueError if a kernel would be led outside them."""
        index = postings.Postings(*(arrays[name] for name in postings.Postings._fields))
        cell_width, bits, magnitude = arrays["grid"].tolist()
        runs, channels = index.starts[:, :-1], len(index.weights)
        if not (
            index.starts.shape == ((axes << int(bits)) + 1, len(index.caps))
            and index.weights.shape == (channels, len(index.slots))
            and index.columns.shape == (channels, index.starts[:, -1].max(), slots)
            and runs.max() <= len(index.slots)
            and index.slots.max(initial=0) < slots
        ):
            raise ValueError("its postings do not fit the block")
        return cls(index, Grid(cell_width, int(bits), magnitude), slots)

    def probes(self, peaks: Postable, reach: Floats) -> search.Probes:
        cell_width, bits, _ = self.grid
        windows = np.empty((len(peaks.keys), len(reach), 2), np.uint32)
        for axis, keys in enumerate(peaks.keys):
            first = axis << bits
            postings.find_windows(read_only(keys), reach, cell_width, bits, first, windows[axis])
        return search.Probes(read_only(peaks.offsets), peaks.single_weights(), windows)

    def workspace(self, channels: int, longest: int, k: int) -> search.Workspace:
        """This thread's room to find the best k for queries of up to `longest` peaks."""
        peaks = 1 << max(longest, 255).bit_length()
        return _ROOM.workspace(channels, self.slots, len(self.postings.caps) - 1, peaks, k)


class _Room(local):
    """A thread's workspaces. They share their large arrays, which so stay in the core's cache.

    Fresh memory for each block would cost a single query more than its search.
    """

    def __init__(self) -> None:
        self._allocate(0, 0)

    def _allocate(self, slots: int, sums: int) -> None:
        self.workspaces: dict[tuple[int, ...], search.Workspace] = {}
        self.sums = _cache_aligned((sums,), np.float32)
        self.verified_for, self.turn = np.zeros(slots, np.int32), np.zeros(1, np.int32)
        self.candidates, self.bounds = np.empty(slots, np.int64), np.empty(slots)

    def workspace(
        self, channels: int, slots: int, tiers: int, peaks: int, k: int
    ) -> search.Workspace:
        shape = channels, slots, tiers, peaks, k
        if self.turn[0] > LAST_TURN or len(self.workspaces) > KEPT_WORKSPACES:
            self._allocate(0, 0)
        if shape in self.workspaces:
            return self.workspaces[shape]
        groups = max(slots // SLOTS_IN_A_GROUP, min(slots, 256 + 8 * k))
        groups = -(-groups // LANES) * LANES
        sums = channels * groups * -(-slots // groups)
        if slots > len(self.bounds) or sums > len(self.sums):
            self._allocate(max(slots, len(self.bounds)), max(sums, len(self.sums)))
        space = search.Workspace(
            sums=self.sums[:sums].reshape(channels, -1),
            maxima=_cache_aligned((groups,), np.int32),
            verified_for=self.verified_for[:slots],
            turn=self.turn,
            candidates=self.candidates[:slots],
            bounds=self.bounds[:slots],
            work=np.empty((peaks, tiers), np.float32),
            depths=np.empty(peaks, np.uint8),
            batch=new_batch(k),
        )
        if k * peaks <= 2**20:
            self.workspaces[shape] = space
        return space


_ROOM = _Room()
