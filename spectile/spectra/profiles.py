"""Profile spectra as centroids: one peak for each hump."""

from dataclasses import replace

import numpy as np

from spectile.arrays import Ints, Mask, gather, reduce_rows
from spectile.spectra import Spectra

_LONGEST_STEP = 0.3  # in m/z; ion traps and quadrupoles take a point every 0.05 to 0.25
_FEWEST_POINTS = 15  # that an unmarked spectrum needs, to show that it is a profile
_BELL_SHARE = 0.9  # of its squared intensity must lie in peaks with points on both flanks


def centroided(spectra: Spectra, suspects: Mask) -> tuple[Spectra, Ints]:
    """The spectra with each profile centroided and marked so, and the rows of those.

    A profile is a spectrum whose `peak_type` says so, or a suspect without one that plainly has
    the shape. A peak's intensity is its height.
    """
    peak_type = spectra.column("peak_type")
    marked = peak_type.str.to_lowercase().eq_missing("profile").to_numpy()
    suspects = suspects & peak_type.is_null().to_numpy()
    if suspects.any():
        suspects &= _evenly_sampled(spectra)
    rows = np.flatnonzero(marked | suspects)
    if not len(rows):
        return spectra, rows
    from spectile.kernels.profiles import pick_peaks

    points, offsets = gather(spectra.offsets, rows)
    centres, heights, shares = np.zeros(len(points)), np.zeros(len(points)), np.zeros(len(rows))
    sampled = spectra.mz[points], spectra.intensity[points], offsets
    pick_peaks(*sampled, _LONGEST_STEP, centres, heights, shares)
    has_peak = reduce_rows(np.logical_or, heights > 0, offsets)
    chosen = has_peak & (marked[rows] | (shares >= _BELL_SHARE))
    if not chosen.any():
        return spectra, rows[chosen]
    changed = np.repeat(chosen, np.diff(offsets))
    mz, intensity = spectra.mz.copy(), spectra.intensity.copy()
    keep = np.ones(len(mz), bool)
    points = points[changed]
    mz[points], intensity[points] = centres[changed], heights[changed]
    keep[points] = heights[changed] > 0
    metadata = spectra.metadata.with_columns(peak_type.clone().scatter(rows[chosen], "centroid"))
    picked = replace(spectra, mz=mz, intensity=intensity, metadata=metadata)
    return picked.keep_peaks(keep), rows[chosen]


def _evenly_sampled(spectra: Spectra) -> Mask:
    """A quick first test: a third of the points follow two short steps of nearly one length."""
    steps = np.diff(spectra.mz)
    short = np.flatnonzero((steps[1:] < _LONGEST_STEP) & (steps[1:] > 0))
    even = short[np.abs(steps[short] - steps[short + 1]) < 0.2 * steps[short + 1]]
    counts = np.diff(np.searchsorted(even, spectra.offsets))
    return np.asarray((spectra.sizes >= _FEWEST_POINTS) & (3 * counts >= spectra.sizes))
