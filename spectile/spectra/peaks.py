"""Ways to choose and weigh the peaks of every spectrum in a block."""

from dataclasses import replace

import numpy as np

from spectile.arrays import Floats, Ints, read_only, reduce_rows, row_of_each
from spectile.errors import InputError
from spectile.kernels.greedy import scale_to_unit
from spectile.kernels.top_k import mark_highest, new_batch
from spectile.spectra import Spectra


def each_peak(values: Floats, spectra: Spectra) -> Floats:
    """A value of each spectrum, repeated for each of its peaks."""
    return np.repeat(values, spectra.sizes)


def keep_highest(spectra: Spectra, limit: int | None) -> Spectra:
    """At most `limit` peaks of each spectrum. Equal intensities keep the lower m/z."""
    if limit is None or spectra.sizes.max(initial=0) <= limit:
        return spectra
    keep = np.ones(len(spectra.mz), bool)
    mark_highest(spectra.intensity, spectra.offsets, limit, new_batch(spectra.sizes.max()), keep)
    return spectra.keep_peaks(keep)


def scale_base_peak(spectra: Spectra, height: float) -> Spectra:
    """Scale each spectrum so that its highest peak has this height. Zeros stay zeros."""
    highest = reduce_rows(np.maximum, spectra.intensity, spectra.offsets)
    highest[highest == 0] = 1
    return replace(spectra, intensity=spectra.intensity / each_peak(highest, spectra) * height)


def unit_weights(weights: Floats, offsets: Ints) -> Floats:
    """Each row of a ragged array scaled to norm 1. Zeros stay zeros."""
    unit = np.empty(len(weights))
    scale_to_unit(read_only(weights), read_only(offsets), unit)
    return unit


def weigh(spectra: Spectra, mz_power: float, intensity_power: float) -> Spectra:
    """Replace intensity by m/z ** mz_power * intensity ** intensity_power."""
    if (mz_power, intensity_power) == (0, 1):
        return spectra
    with np.errstate(all="ignore"):
        weights = spectra.intensity**intensity_power
        if mz_power:
            weights *= spectra.mz**mz_power
    if not np.isfinite(weights).all():
        peak = np.flatnonzero(~np.isfinite(weights))[0]
        raise InputError(
            f"Spectrum {spectra.metadata['id'][int(row_of_each(spectra.offsets)[peak])]!r}: with "
            f"mz_power={mz_power:g} and intensity_power={intensity_power:g}, the peak at m/z "
            f"{spectra.mz[peak]:g} has no finite weight. Choose powers nearer to 1."
        )
    return replace(spectra, intensity=weights)


def sum_into_bins(spectra: Spectra, bins: Floats) -> Spectra:
    """One peak for each bin, at the bin's number. `bins` rise within a spectrum, as m/z does."""
    first = np.ones(len(bins) + 1, bool)
    first[1:-1] = bins[1:] != bins[:-1]
    first[spectra.offsets] = True
    starts = np.flatnonzero(first)
    return replace(
        spectra,
        mz=bins[starts[:-1]],
        intensity=reduce_rows(np.add, spectra.intensity, starts),
        offsets=np.searchsorted(starts, spectra.offsets),
    )
