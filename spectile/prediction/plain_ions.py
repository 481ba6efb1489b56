"""Spectra of any adduct, as those of the plain ion that libraries mostly hold."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import polars as pl

from spectile.arrays import Floats
from spectile.chemistry.adducts import ELECTRON_MASS
from spectile.chemistry.formulas import format_formula, mass_of, monoisotopic_mass, parse_formula
from spectile.prediction.tokens import charge_signs, decompose, distinct, element_counts
from spectile.spectra import Spectra

METALS = ("Li", "Na", "K")


@lru_cache(maxsize=2**14)
def _plain_ion(formula: str, ion: str, sign: float) -> tuple[str, float]:
    """The formula and m/z of [M+H]+ or [M-H]-; or the ion itself and NaN, if it is to stay."""
    atoms, own = parse_formula(formula), parse_formula(ion)
    plain = atoms | {"H": atoms.get("H", 0) + int(sign)}
    holds_molecule = all(own.get(element, 0) >= count for element, count in atoms.items())
    if own in (plain, atoms) or plain["H"] < 0 or not holds_molecule:
        return ion, np.nan
    return format_formula(plain), mass_of(plain) - sign * ELECTRON_MASS


def _metal_shifts(spectra: Spectra) -> Floats:
    """For each peak, how much lighter it would be with a proton in place of each metal."""
    formulas, ion_of = distinct(spectra.metadata["precursor_formula"])
    elements, ions = element_counts(formulas)
    shifts = np.zeros(len(spectra.mz))
    for metal in (metal for metal in METALS if metal in elements):
        codes = np.equal(elements, metal).astype(np.uint64)
        carried, found = decompose(spectra, ion_of, elements, ions, codes)
        shifts += found * carried * (monoisotopic_mass(metal) - monoisotopic_mass("H"))
    return shifts


def as_plain_ions(spectra: Spectra) -> Spectra:
    """The same rows, as [M+H]+ or [M-H]-. Each needs a `formula` and a `precursor_formula`.

    An adduct such as [M+NH4]+, [M+FA-H]- or [2M+H]+ first falls apart to the plain ion, so its
    losses count from there. A fragment that kept a metal gets a proton instead.
    """
    formulas = spectra.metadata["formula", "precursor_formula"]
    cases = zip(*formulas, charge_signs(spectra).tolist(), strict=True)
    ions, precursors = zip(*(_plain_ion(*case) for case in cases), strict=True)
    changed, mz = np.isfinite(precursors), spectra.mz.copy()
    if not changed.any():
        return spectra
    has_metal = changed & formulas["precursor_formula"].str.contains("|".join(METALS)).to_numpy()
    if has_metal.any():
        mz[np.repeat(has_metal, spectra.sizes)] -= _metal_shifts(spectra[has_metal])
    metadata = spectra.metadata.with_columns(precursor_formula=pl.Series(ions))
    moved = Spectra.from_arrays(mz, spectra.intensity, spectra.offsets, metadata=metadata)
    return replace(moved, precursor_mz=np.where(changed, precursors, spectra.precursor_mz))
