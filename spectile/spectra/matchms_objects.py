"""matchms's `Spectrum` objects, in and out."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from spectile.metadata import harmonise, text_table
from spectile.spectra import Spectra

_KEYS = {"id": "spectrum_id", "name": "compound_name", "polarity": "ionmode"}


def from_matchms(spectra: Iterable[Any]) -> Spectra:
    """Pack matchms spectra. None, which its filters return, keeps its row without peaks."""
    spectra = list(spectra)
    fields = text_table({} if spectrum is None else spectrum.metadata for spectrum in spectra)
    table = harmonise(fields, pl.int_range(1, len(spectra) + 1, eager=True))
    peaks = [() if spectrum is None else spectrum.peaks.to_numpy for spectrum in spectra]
    return Spectra.from_peaks(peaks, table.precursor_mz, table.metadata)


def to_matchms(spectra: Spectra) -> list[Any]:
    """A matchms spectrum for each row, with matchms's names for the fields."""
    from matchms import Spectrum

    converted = []
    for row, fields in enumerate(spectra.metadata.iter_rows(named=True)):
        metadata = {
            _KEYS.get(key, key): value for key, value in fields.items() if value is not None
        }
        if np.isfinite(precursor := float(spectra.precursor_mz[row])):
            metadata["precursor_mz"] = precursor
        mz, intensity = spectra.peaks(row).T.copy()
        converted.append(Spectrum(mz, intensity, metadata, metadata_harmonization=False))
    return converted
