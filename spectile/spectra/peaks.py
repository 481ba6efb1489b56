"""Ways to choose and weigh the peaks of every spectrum in a block."""

from dataclasses import replace

import numpy as np
import polars as pl

from spectile.arrays import Floats, Ints, read_only, reduce_rows, row_of_each
from spectile.errors import InputError
from spectile.kernels.greedy import scale_to_unit
from spectile.kernels.top_k import mark_highest, new_batch
from spectile.spectra import Spectra
from spectile.spectra.kinds import EI

PROTON = 1.00727646688


def each_peak(values: Floats, spectra: Spectra) -> Floats:
    """A value of each spectrum, repeated for each of its peaks."""
    return np.repeat(values, spectra.sizes)


def selected_precursors(spectra: Spectra) -> Floats:
    """The m/z that were selected for fragmentation. NaN for EI, whatever its record gives."""
    is_ei = spectra.column("spectrum_kind").eq_missing(EI).to_numpy()
    return np.where(is_ei, np.nan, spectra.precursor_mz)


def singly_charged_precursors(spectra: Spectra) -> Floats:
    """Each precursor's m/z if it had one charge, by losing or gaining protons."""
    charges = spectra.column("charge").cast(pl.Float64, strict=False).fill_null(0).to_numpy()
    is_negative = spectra.column("polarity").eq_missing("negative").to_numpy() | (charges < 0)
    sizes = np.abs(charges).clip(1)
    return np.asarray(
        spectra.precursor_mz * sizes - (sizes - 1) * np.where(is_negative, -PROTON, PROTON)
    )


def without_precursor(spectra: Spectra, window: float) -> Spectra:
    """Drop the peaks that lie less than `window` Da from the selected precursor."""
    if not window:
        return spectra
    distances = np.abs(spectra.mz - each_peak(selected_precursors(spectra), spectra))
    return spectra.keep_peaks(~(distances < window))


def nominal_masses(mz: Floats) -> Floats:
    """Whole masses. Hydrogen puts heavy ions well above theirs, so those round up later.

    The turning point rises from a fraction of 0.5 at m/z 250 to 0.65 at m/z 500.
    """
    return np.floor(mz + np.clip(0.65 - 0.0006 * mz, 0.35, 0.5))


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
