"""Compare listed pairs of EI spectra over the range of m/z that both were scanned in."""

from typing import NamedTuple

import numpy as np

from spectile.arrays import Floats, Ints
from spectile.kernels.compiler import inlined, lean_kernel

# The columns of what `compare` fills.
COSINE, REVERSE, MATCHED, EXPLAINED, BEYOND = range(5)
MEASURES = 5
# A weaker peak may be noise, and does not show that a molecule is heavier.
SIGNIFICANT = 0.005
ISOTOPE_REACH = 2.5  # Da


class Weighed(NamedTuple):
    """A block of spectra, each with a base peak of 1."""

    mz: Floats
    heights: Floats
    weights: Floats
    tilts: Floats  # a power of m/z: how a squared weight may differ between instruments
    offsets: Ints
    starts: Floats  # (spectra,) the range that was scanned
    ends: Floats


@lean_kernel
def sum_nearby(mz: Floats, heights: Floats, offsets: Ints, reach: float, sums: Floats) -> None:
    """For each peak, the heights around it, under a triangle that falls to 0 at `reach`."""
    for row in range(len(offsets) - 1):
        for peak in range(offsets[row], offsets[row + 1]):
            sums[peak] = heights[peak]
            for lower in range(peak - 1, offsets[row] - 1, -1):
                nearness = 1 - (mz[peak] - mz[lower]) / reach
                if nearness <= 0:
                    break
                sums[peak] += nearness * heights[lower]
                sums[lower] += nearness * heights[peak]


@inlined
def _within(block: Weighed, row: int, start: float, end: float) -> tuple[int, int]:
    first, stop = block.offsets[row], block.offsets[row + 1]
    while first < stop and block.mz[first] < start:
        first += 1
    while stop > first and block.mz[stop - 1] > end:
        stop -= 1
    return first, stop


@inlined
def _norms(block: Weighed, first: int, stop: int) -> tuple[float, float, float]:
    """The squared norm: tilted towards low masses, as it is, and tilted towards high ones."""
    low, level, high = 0.0, 0.0, 0.0
    for peak in range(first, stop):
        square = block.weights[peak] ** 2
        low += square / block.tilts[peak]
        level += square
        high += square * block.tilts[peak]
    return low, level, high


@inlined
def _share_beyond(block: Weighed, first: int, stop: int, limit: float) -> float:
    """Of the significant intensity, weighted by m/z squared, the share above `limit`."""
    total, beyond = 1e-300, 0.0
    for peak in range(first, stop):
        weight = max(block.heights[peak] - SIGNIFICANT, 0.0) * block.mz[peak] ** 2
        total += weight
        beyond += weight * (block.mz[peak] > limit)
    return beyond / total


@inlined
def _highest_mass(block: Weighed, first: int, stop: int) -> float:
    peak = stop - 1
    while peak > first and block.heights[peak] < SIGNIFICANT / 2:
        peak -= 1
    return float(block.mz[peak])


@lean_kernel
def compare(
    queries: Weighed, library: Weighed, rows: Ints, slots: Ints, tolerance: float, measures: Floats
) -> None:
    """Fill `measures` (pairs, MEASURES), which start at 0. Peaks match one to one, upwards."""
    for pair in range(len(rows)):
        row, slot = rows[pair], slots[pair]
        start = max(queries.starts[row], library.starts[slot])
        end = min(queries.ends[row], library.ends[slot])
        first, stop = _within(queries, row, start, end)
        other_first, other_stop = _within(library, slot, start, end)
        dot, matched_squares, matched, explained, total = 0.0, 0.0, 0, 0.0, 0.0
        other = other_first
        for peak in range(first, stop):
            total += queries.heights[peak]
            while other < other_stop and library.mz[other] < queries.mz[peak] - tolerance:
                other += 1
            if other < other_stop and library.mz[other] <= queries.mz[peak] + tolerance:
                dot += queries.weights[peak] * library.weights[other]
                matched_squares += queries.weights[peak] ** 2
                explained += queries.heights[peak]
                matched += 1
                other += 1
        if dot <= 0:
            continue
        low, level, high = _norms(queries, first, stop)
        other_low, other_level, other_high = _norms(library, other_first, other_stop)
        # Tilting one spectrum up and the other down leaves their dot product as it is.
        squares = min(level * other_level, low * other_high, high * other_low)
        found = measures[pair]
        found[COSINE] = min(dot / np.sqrt(squares), 1.0)
        found[REVERSE] = min(dot / np.sqrt(matched_squares * other_level), 1.0)
        found[MATCHED], found[EXPLAINED] = matched, explained / total
        limit = _highest_mass(library, other_first, other_stop) + ISOTOPE_REACH
        found[BEYOND] = _share_beyond(queries, first, stop, limit)
