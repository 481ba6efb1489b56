"""An inverted index of a library block's peaks, and the sums that bound scores.

A peak is posted under a cell of each axis (m/z, neutral loss) and under a tier of weight:

    postings   |  tier 0, heaviest   |       tier 1        | ... |
               | cell 0 | cell 1 |...| cell 0 | cell 1 |...|

so the peaks of one tier within a window of m/z are one run. A cell that many spectra have a peak
in is kept as a dense column instead. A slot is a spectrum's row within the block.
"""

from typing import NamedTuple

import numpy as np

from spectile.arrays import Array, Floats, Ints, Singles
from spectile.kernels.compiler import inlined, lean_kernel, subroutine


class Postings(NamedTuple):
    # (cells + 1, tiers + 1) uint32: where each run starts; last, the dense columns before the cell
    starts: Array
    slots: Array  # (postings,) uint32
    weights: Singles  # (channels, postings); channel 0 decides the tier
    columns: Singles  # (channels, dense cells, slots)
    caps: Singles  # (tiers + 1,): no posting of this tier or a later one weighs more


@inlined
def _position(key: float, cell_width: float) -> int:
    return int(np.floor(min(max(key / cell_width, -1e18), 1e18)))


@inlined
def _fold(position: int, bits: int) -> int:
    # The axis runs to and fro over the cells, so any range of m/z fits and a window stays one run.
    return (position ^ -((position >> bits) & 1)) & ((1 << bits) - 1)


@lean_kernel
def find_cells(keys: Floats, cell_width: float, bits: int, first: int, cells: Array) -> None:
    """The cell of each key, on an axis of 2**bits cells that starts at cell `first`."""
    for peak in range(len(keys)):
        cells[peak] = first + _fold(_position(keys[peak], cell_width), bits)


@lean_kernel
def find_windows(
    keys: Floats, reach: Floats, cell_width: float, bits: int, first: int, windows: Array
) -> None:
    """The run of cells, (start, stop), that holds every key within `reach` of each key."""
    for peak in range(len(keys)):
        low = _position(keys[peak] - reach[peak], cell_width)
        high = _position(keys[peak] + reach[peak], cell_width)
        start = min(_fold(low, bits), _fold(high, bits))
        stop = max(_fold(low, bits), _fold(high, bits)) + 1
        turns = (high >> bits) - (low >> bits)
        if turns > 1 or (turns == 1 and (low >> bits) & 1 == 1):
            start = 0
        if turns > 1 or (turns == 1 and (low >> bits) & 1 == 0):
            stop = 1 << bits
        windows[peak, 0], windows[peak, 1] = first + start, first + stop


@lean_kernel
def keep_heaviest(cells: Array, weights: Singles, offsets: Ints) -> None:
    """Of a row's neighbouring peaks in one cell, keep the heaviest. It shortens all in place."""
    kept, start = np.uint64(0), np.uint64(0)
    for row in range(1, len(offsets)):
        last_cell, heaviest = -1, np.float32(0)
        for peak in range(start, np.uint64(offsets[row])):
            cell, weight = cells[peak], weights[peak]
            fresh = cell != last_cell
            last_cell, heaviest = cell, max(weight, heaviest * np.float32(not fresh))
            kept += np.uint64(fresh)
            cells[kept - np.uint64(1)], weights[kept - np.uint64(1)] = cell, heaviest
        start, offsets[row] = np.uint64(offsets[row]), kept


@lean_kernel
def lay_out(
    cells: Array, weights: Singles, caps: Singles, dense_from: int, tiers: Array, starts: Array
) -> None:
    """Fill each peak's tier, and `starts` shifted down one cell, ready for `post`.

    A cell with at least `dense_from` peaks becomes a dense column.
    """
    depth = len(caps) - 1
    for tier in range(1, depth):
        for peak in range(len(weights)):
            tiers[peak] += np.uint8(weights[peak] <= caps[tier])
    for peak in range(len(weights)):
        starts[cells[peak] + np.uint32(1), tiers[peak]] += 1
    totals = starts[0]
    for cell in range(1, len(starts)):
        counts = starts[cell]
        size = 0
        for tier in range(depth):
            size += counts[tier]
        dense = size >= dense_from
        for tier in range(depth):
            count = 0 if dense else counts[tier]
            counts[tier] = totals[tier]
            totals[tier] += count
        totals[depth] += dense
        counts[depth] = totals[depth]
    before = 0
    for tier in range(depth):
        totals[tier], before = before, before + totals[tier]
    totals[depth] = 0
    for cell in range(1, len(starts)):
        for tier in range(depth):
            starts[cell, tier] += totals[tier]


@lean_kernel
def post(cells: Array, weights: Singles, tiers: Array, offsets: Ints, index: Postings) -> None:
    """Sort the peaks into the index that `lay_out` began.

    `weights` is (channels, peaks). `offsets` has a row for each slot, one axis after another.
    """
    starts, dense = index.starts, len(index.caps) - 1
    slots = index.columns.shape[2]
    for first in range(0, len(offsets) - 1, slots):
        for slot in range(slots):
            for peak in range(
                np.uint64(offsets[first + slot]), np.uint64(offsets[first + slot + 1])
            ):
                cell = cells[peak]
                following = starts[cell + np.uint32(1)]
                column = starts[cell, dense]
                if following[dense] > column:
                    for channel in range(len(weights)):
                        index.columns[channel, column, slot] += weights[channel, peak]
                else:
                    posting = following[tiers[peak]]
                    following[tiers[peak]] += 1
                    index.slots[posting] = slot
                    for channel in range(len(weights)):
                        index.weights[channel, posting] = weights[channel, peak]


@subroutine
def count_work(index: Postings, windows: Array, work: Singles) -> None:
    """For each peak, the postings in its `windows` (axes, peaks, 2) down to each tier."""
    starts, dense = index.starts, len(index.caps) - 1
    column_work = index.columns.shape[2] / 8
    for peak in range(windows.shape[1]):
        total = 0.0
        for tier in range(dense):
            for axis in range(len(windows)):
                start, stop = windows[axis, peak, 0], windows[axis, peak, 1]
                total += starts[stop, tier] - starts[start, tier]
                if tier == 0:
                    total += column_work * (starts[stop, dense] - starts[start, dense])
            work[peak, tier] = total


@inlined
def _scatter(slots: Array, weights: Singles, factor: float, cap: float, sums: Singles) -> None:
    for posting in range(len(slots)):
        sums[slots[posting]] += factor * (weights[posting] - cap)


@inlined
def _add_column(column: Singles, factor: float, sums: Singles) -> None:
    for slot in range(len(column)):
        sums[slot] += factor * column[slot]


@subroutine
def accumulate(
    index: Postings, channel: int, windows: Array, factors: Singles, depths: Array, sums: Singles
) -> None:
    """Add each query peak's factor times the library weights in its windows to their slots.

    A peak visits only its first `depths` tiers, and adds what they weigh above the next cap.
    """
    starts, dense = index.starts, len(index.caps) - 1
    weights = index.weights[channel]
    for axis in range(len(windows)):
        for peak in range(len(factors)):
            depth, factor = depths[peak], factors[peak]
            if depth == 0:
                continue
            start, stop = windows[axis, peak, 0], windows[axis, peak, 1]
            for tier in range(depth):
                run = slice(starts[start, tier], starts[stop, tier])
                _scatter(index.slots[run], weights[run], factor, index.caps[depth], sums)
            for column in range(starts[start, dense], starts[stop, dense]):
                _add_column(index.columns[channel, column], factor, sums)
