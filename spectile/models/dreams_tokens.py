"""DreaMS's input: a precursor token, the most intense peaks, and padding."""

from dataclasses import dataclass

import numpy as np

from spectile.arrays import Ints, Singles, offsets_of, reduce_rows, row_of_each
from spectile.spectra import Spectra

PRECURSOR_INTENSITY = 1.1


@dataclass(frozen=True, eq=False)
class Tokens:
    """Ragged tokens. A spectrum's padding is one last token (0, 0) that stands for them all."""

    mz: Singles
    intensity: Singles
    copies: Singles  # each spectrum's add up to the peak count plus 1
    offsets: Ints


def tokenise(spectra: Spectra, peaks: int) -> Tokens:
    """Tokens of spectra that have a precursor and some intensity.

    Among equally intense peaks at the cut, those of higher m/z stay.
    """
    rows = row_of_each(spectra.offsets)
    rising = np.lexsort((spectra.intensity, rows))
    keep = np.empty(len(rows), np.bool_)
    keep[rising] = spectra.offsets[rows + 1] - np.arange(len(rows)) <= peaks
    spectra, rows = spectra.keep_peaks(keep), rows[keep]

    padding = peaks - spectra.sizes
    offsets = offsets_of(1 + spectra.sizes + (padding > 0))
    mz, intensity = np.zeros((2, offsets[-1]), np.float32)
    mz[offsets[:-1]], intensity[offsets[:-1]] = spectra.precursor_mz, PRECURSOR_INTENSITY
    places = np.arange(len(rows)) + (offsets + 1 - spectra.offsets)[rows]
    highest = reduce_rows(np.maximum, spectra.intensity, spectra.offsets)
    mz[places], intensity[places] = spectra.mz, spectra.intensity / highest[rows]
    copies = np.ones(offsets[-1], np.float32)
    copies[offsets[1:] - 1] = np.maximum(padding, 1)
    return Tokens(mz, intensity, copies, offsets)
