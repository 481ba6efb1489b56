"""A number for each spectrum that tells exact copies."""

import numpy as np

from spectile.arrays import Array, Floats, cut_rows, reduce_rows
from spectile.spectra import Spectra

PEAKS_AT_A_TIME = 2**16  # they stay in the core's cache


def spectrum_digests(spectra: Spectra) -> Array:
    """uint64, equal for spectra with the same precursor and the same peaks.

    Libraries store them, so they must be the same in every release and on every machine.
    """
    sums = np.empty(len(spectra), np.uint64)
    for rows in cut_rows(spectra.offsets, len(spectra), PEAKS_AT_A_TIME):
        offsets = spectra.offsets[rows.start : rows.stop + 1]
        peaks = slice(offsets[0], offsets[-1])
        mixed = _mixed(_mixed(_bits(spectra.mz[peaks])) + _bits(spectra.intensity[peaks]))
        sums[rows] = reduce_rows(np.add, mixed, offsets - offsets[0])
    return _mixed(sums + _mixed(_bits(np.nan_to_num(spectra.precursor_mz))))


def _bits(values: Floats) -> Array:
    return (values + 0.0).view(np.uint64)  # the addition turns -0.0 into 0.0


def _mixed(numbers: Array) -> Array:
    """The step of the SplitMix64 generator, in which each bit changes half of the others."""
    numbers = numbers + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        numbers ^= numbers >> np.uint64(shift)
        numbers *= np.uint64(factor)
    numbers ^= numbers >> np.uint64(31)
    return numbers
