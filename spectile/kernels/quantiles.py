"""Median and interquartile range of many samples at once, and exact sums of their errors.

A selection network makes the same comparisons whatever the values are, so each step handles
a whole row of lanes (one lane a pair of spectra) with vector minima and maxima.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from spectile.arrays import Floats, Ints, Singles
from spectile.kernels.compiler import inlined, kernel, lean_kernel

Network = NDArray[np.uint32]

# Sums count units of 2**-22. Integers add up alike in any order, and hold 5e11 pairs or more.
UNIT = 2.0**-22

TANIMOTO_BINS = 10
CELLS = 250  # histogram cells to a unit of similarity

# An IQR's level is its float32 form rounded up to 8 bits of mantissa, so the levels' upper
# edges are exact numbers at most 0.4 % apart. Level 0 is an IQR of 0; level 1 ends at 2**-20.
_DROPPED_BITS = 15
_LEVEL_ZERO = ((127 - 20) << 8) - 1
LEVELS = 21 * 256 + 2


def level_edges() -> Floats:
    """The largest IQR of each level, from 0 to 2."""
    codes = (np.arange(LEVELS, dtype=np.int32) + _LEVEL_ZERO) << _DROPPED_BITS
    edges = codes.view(np.float32).astype(np.float64)
    edges[0] = 0
    return edges


@lru_cache(maxsize=4)
def quartile_network(size: int) -> Network:
    """Comparisons (low place, high place) that put the quartiles of `size` values in place."""
    return _prune(_merge_exchange(size), size)


@kernel
def _merge_exchange(size: int) -> Network:
    # Batcher's sorting network for any size (Knuth, volume 3, algorithm 5.2.2 M).
    depth = 1
    while 1 << depth < size:
        depth += 1
    network = np.empty((size * depth * (depth + 1) // 4 + 1, 2), np.uint32)
    count = 0
    for level in range(depth - 1, -1, -1):
        bit = 1 << level
        reach, wanted, distance = 1 << (depth - 1), 0, bit
        while distance:
            for low in range(size - distance):
                if low & bit == wanted:
                    network[count, 0], network[count, 1] = low, low + distance
                    count += 1
            reach, wanted, distance = reach >> 1, bit, reach - bit
    return network[:count]


@kernel
def _prune(network: Network, size: int) -> Network:
    needed = np.zeros(size, np.bool_)
    for quarter in range(1, 4):
        below = quarter * (size - 1) // 4
        needed[below] = needed[below + 1] = True
    kept = np.empty_like(network)
    first = len(network)
    for step in range(len(network) - 1, -1, -1):
        low, high = network[step, 0], network[step, 1]
        if needed[low] or needed[high]:
            needed[low] = needed[high] = True
            first -= 1
            kept[first, 0], kept[first, 1] = low, high
    return kept[first:]


@inlined
def _quartile(values: Singles, lane: int, quarter: int) -> float:
    place = quarter * (len(values) - 1)
    below, above = np.float64(values[place // 4, lane]), np.float64(values[place // 4 + 1, lane])
    # Rounding can take a cosine just past 1.
    return float(min(max(below + (above - below) * (place % 4 / 4), -1.0), 1.0))


@lean_kernel
def select_quartiles(cosines: Singles, network: Network, median: Singles, iqr: Singles) -> None:
    """Fill `median` and `iqr` (rows, lanes) from `cosines` (rows, values, lanes), shuffling it.

    Quartiles interpolate linearly, as `numpy.percentile` does.
    """
    lanes = cosines.shape[2]
    for row in range(len(cosines)):
        values = cosines[row]
        for step in range(len(network)):
            low, high = values[network[step, 0]], values[network[step, 1]]
            for lane in range(lanes):
                first, second = low[lane], high[lane]
                low[lane] = first if first < second else second
                high[lane] = second if second > first else first
        for lane in range(lanes):
            median[row, lane] = _quartile(values, lane, 2)
            iqr[row, lane] = _quartile(values, lane, 3) - _quartile(values, lane, 1)


@inlined
def _units(value: float) -> np.int64:
    return np.int64(np.rint(value / UNIT))


@lean_kernel
def add_errors(
    median: Singles, iqr: Singles, tanimoto: Floats, errors: Ints, moments: Ints, joint: Ints
) -> None:
    """Add a tile's pairs to the arrays of `ErrorSums`.

    A NaN median marks a place that is no pair, and a NaN Tanimoto a pair without a label.
    """
    codes = iqr.view(np.int32)
    for row in range(median.shape[0]):
        for column in range(median.shape[1]):
            predicted, true = np.float64(median[row, column]), tanimoto[row, column]
            if np.isnan(predicted):
                continue
            code = codes[row, column]
            rounded_up = (code + (1 << _DROPPED_BITS) - 1) >> _DROPPED_BITS
            level = max(rounded_up - _LEVEL_ZERO, 1) if code > 0 else 0
            cell = min(int(np.floor(predicted * CELLS)) + CELLS, 2 * CELLS - 1)
            if np.isnan(true):
                errors[level, TANIMOTO_BINS, 0] += 1
                joint[cell, CELLS] += 1
                continue
            # Bins are closed on the right; the margin keeps 3/10 in the third.
            bin_ = int(true * TANIMOTO_BINS - 1e-9)
            error = predicted - true
            errors[level, bin_, 0] += 1
            errors[level, bin_, 1] += _units(abs(error))
            errors[level, bin_, 2] += _units(error * error)
            moments[bin_, 0] += _units(predicted)
            moments[bin_, 1] += _units(predicted * predicted)
            moments[bin_, 2] += _units(true)
            moments[bin_, 3] += _units(true * true)
            joint[cell, min(int(true * CELLS), CELLS - 1)] += 1
