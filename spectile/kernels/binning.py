"""Peaks to the sparse input of a network."""

import numpy as np

from spectile.arrays import Array, Floats, Ints, Singles
from spectile.kernels.compiler import kernel


@kernel
def scale_peaks(intensity: Floats, offsets: Ints, floor: float, most: int) -> Floats:
    """Intensities as shares of the base peak; 0 below `floor` or outside the `most` highest.

    Among equal peaks at the limit, those of lower m/z stay.
    """
    scaled = np.zeros(len(intensity))
    for row in range(len(offsets) - 1):
        start, stop = offsets[row], offsets[row + 1]
        base = 0.0
        for peak in range(start, stop):
            base = max(base, intensity[peak])
        kept = 0
        for peak in range(start, stop):
            if intensity[peak] > 0 and intensity[peak] / base >= floor:
                scaled[peak] = intensity[peak] / base
                kept += 1
        if kept > most:
            for peak in np.argsort(-scaled[start:stop], kind="mergesort")[most:]:
                scaled[start + peak] = 0
    return scaled


@kernel
def bin_peaks(
    mz: Floats,
    height: Floats,
    offsets: Ints,
    precursor_mz: Floats,
    grids: Floats,
    first_bins: Ints,
    input_of_bin: Array,
) -> tuple[Ints, Ints, Singles]:
    """Each spectrum's filled inputs and the greatest height in each, as a ragged array.

    A row of `grids` is (low, high, width, 1 for neutral losses or else 0), and owns the bins
    `first_bins[grid]:first_bins[grid + 1]`. A bin whose input is -1 is left out. A spectrum
    that fills no fragment bin gets no inputs: losses alone do not bring it into range.
    """
    inputs = np.empty(len(mz) * len(grids), np.int64)
    values = np.empty(len(inputs), np.float32)
    bounds = np.zeros(len(offsets), np.int64)
    filled = 0
    for row in range(len(offsets) - 1):
        has_fragment = False
        for grid in range(len(grids)):
            low, high, width = grids[grid, 0], grids[grid, 1], grids[grid, 2]
            previous = -1
            for peak in range(offsets[row], offsets[row + 1]):
                mass = precursor_mz[row] - mz[peak] if grids[grid, 3] else mz[peak]
                if not (height[peak] > 0 and low <= mass < high):
                    continue
                place = first_bins[grid] + int((mass - low) / width)
                if place >= first_bins[grid + 1] or input_of_bin[place] < 0:
                    continue
                # Peaks are sorted, so those that share a bin are adjacent.
                if place == previous:
                    values[filled - 1] = max(values[filled - 1], height[peak])
                else:
                    inputs[filled], values[filled] = input_of_bin[place], height[peak]
                    filled += 1
                previous = place
                has_fragment |= not grids[grid, 3]
        if not has_fragment:
            filled = bounds[row]
        bounds[row + 1] = filled
    return bounds, inputs[:filled], values[:filled]
