"""MS1 scans, which are left out wherever their file also holds fragment spectra."""

import numpy as np
import polars as pl

from spectile.arrays import Mask
from spectile.remarks import Remarks
from spectile.spectra import Spectra


def ms1_scans(spectra: Spectra) -> Mask:
    if "ms_level" not in spectra.metadata.columns:
        return np.zeros(len(spectra), bool)
    # An EI spectrum is a fragment spectrum at level 1.
    is_ei = spectra.column("ionization").eq_missing("EI")
    return (_levels(spectra).eq_missing(1) & ~is_ei).to_numpy()


def fragment_scans(spectra: Spectra) -> Mask:
    """The spectra of a higher level, and those of no level that have a precursor."""
    return (_levels(spectra) > 1).fill_null(pl.Series(np.isfinite(spectra.precursor_mz))).to_numpy()


def survey_scans(spectra: Spectra, files: pl.Series | None = None) -> Mask:
    """The MS1 scans of files that also hold fragment spectra. By default `file` names them."""
    if not (is_ms1 := ms1_scans(spectra)).any():
        return is_ms1
    files = spectra.column("file").fill_null("") if files is None else files
    with_fragments = files.filter(fragment_scans(spectra)).unique()
    return np.asarray(is_ms1 & files.is_in(with_fragments.implode()).to_numpy())


def profile_count(spectra: Spectra) -> int:
    if "peak_type" not in spectra.metadata.columns:
        return 0
    return int((spectra.column("peak_type") == "profile").sum())


def remarks_on_scans(left_out: int, profiles: int) -> Remarks:
    notes = []
    if left_out:
        notes.append(f"Left out {left_out:,} MS1 {'scan' if left_out == 1 else 'scans'}.")
    if profiles:
        notes.append(
            f"{profiles:,} of the spectra are in profile mode; centroid them for sound scores."
        )
    return Remarks.noting(*notes)


def _levels(spectra: Spectra) -> pl.Series:
    return spectra.column("ms_level").cast(pl.Int64, strict=False)
