"""The precursors that records' formulas and adducts imply."""

from functools import lru_cache

import numpy as np

from spectile.arrays import Floats
from spectile.chemistry.adducts import parse_adduct
from spectile.chemistry.formulas import mass_of, parse_formula
from spectile.errors import InputError
from spectile.spectra import Spectra
from spectile.spectra.kinds import UNIT

# Further from the recorded precursor, the formula or the adduct is not that of the ion.
LARGEST_CORRECTION = 0.7


def calculated_precursors(spectra: Spectra) -> Floats:
    """The exact m/z behind each unit-resolution precursor; NaN where the record does not tell."""
    exact = np.full(len(spectra), np.nan)
    rows = spectra.column("precursor_resolution").eq_missing(UNIT).arg_true().to_numpy()
    if len(rows):
        ions = zip(spectra.column("formula")[rows], spectra.column("adduct")[rows], strict=True)
        exact[rows] = [_ion_mz(*ion) for ion in ions]
        exact[np.abs(exact - spectra.precursor_mz) > LARGEST_CORRECTION] = np.nan
    return exact


@lru_cache(maxsize=2**16)
def _ion_mz(formula: str | None, adduct: str | None) -> float:
    if not (formula and adduct and (ion := parse_adduct(adduct))):
        return np.nan
    try:
        return ion.mz(mass_of(parse_formula(formula)))
    except InputError:
        return np.nan
