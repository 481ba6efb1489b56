"""The ions that a precursor may be, and how far its m/z can be trusted."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from spectile.arrays import Floats, Ints, Mask
from spectile.chemistry.adducts import Adduct, parse_adduct
from spectile.spectra import Spectra

# What is tried for a query that names no adduct.
USUAL_ADDUCTS = (
    *("[M+H]+", "[M+Na]+", "[M+NH4]+", "[M+K]+", "[M+H-H2O]+", "[2M+H]+", "[2M+Na]+"),
    *("[M-H]-", "[M+FA-H]-", "[M+Cl]-", "[M+Hac-H]-", "[2M-H]-"),
)
PPM = 10.0  # how far a precursor may be off, by default
LOWEST_MZ_FOR_PPM = 200.0  # below it, errors no longer shrink with the m/z
UNIT_TOLERANCE = 0.6  # for a precursor that is known to a whole m/z or a tenth
ACCURATE_DECIMALS = 3
MOST_DECIMALS = 6


def adducts_of(spectra: Spectra) -> list[tuple[Adduct, ...]]:
    """For each spectrum its own adduct, or else the usual ones of its polarity and charge."""
    charges = spectra.column("charge", pl.Int64).cast(pl.Int64, strict=False)
    cases = zip(spectra.column("adduct"), spectra.column("polarity"), charges, strict=True)
    return [_adducts(*case) for case in cases]


@lru_cache(maxsize=1024)
def _adducts(name: str | None, polarity: str | None, charge: int | None) -> tuple[Adduct, ...]:
    if name and (adduct := parse_adduct(name, polarity)):
        return (adduct,)
    names: tuple[str, ...] = USUAL_ADDUCTS
    if (size := abs(charge or 1)) > 1:
        names = f"[M+{size}H]{size}+", f"[M-{size}H]{size}-"
    adducts = filter(None, map(parse_adduct, names))
    return tuple(a for a in adducts if polarity != ("positive" if a.charge < 0 else "negative"))


def neutral_mass(adduct: Adduct, mz: float) -> float:
    """The inverse of `Adduct.mz`."""
    return (mz * abs(adduct.charge) - adduct.mass_shift) / adduct.molecules


def decimals(values: Floats) -> Ints:
    """How many decimals each value was written with, up to MOST_DECIMALS."""
    counts = np.full(len(values), MOST_DECIMALS)
    for places in reversed(range(MOST_DECIMALS)):
        counts[np.abs(values - values.round(places)) < 1e-9] = places
    return counts


class Precursors(NamedTuple):
    mz: Floats
    tolerances: Floats  # in m/z
    accurate: Mask  # whether it is precise enough to tell a formula

    @classmethod
    def of(cls, spectra: Spectra, ppm: float = PPM) -> Precursors:
        """A rounded precursor gives way to its own peak in the spectrum, if that is more exact."""
        mz = spectra.precursor_mz.copy()
        places = decimals(mz)
        is_unit = spectra.column("precursor_resolution").eq_missing("unit").to_numpy(writable=True)
        for row in np.flatnonzero(places < ACCURATE_DECIMALS).tolist():
            peaks = spectra.peaks(row)
            near = np.abs(peaks[:, 0] - mz[row]) <= min(0.7 * 10.0 ** -places[row], 0.5)
            if near.any():
                own = peaks[near][peaks[near, 1].argmax(), :1]
                if (digits := decimals(own)[0]) >= ACCURATE_DECIMALS:
                    mz[row], places[row] = own[0], digits
                    is_unit[row] &= spectra.column("fragment_resolution")[int(row)] == "unit"
        accurate = np.isfinite(mz) & ~is_unit & (places >= ACCURATE_DECIMALS - 1)
        tolerances = ppm * 1e-6 * np.maximum(mz, LOWEST_MZ_FOR_PPM) + 0.5 * 10.0**-places
        return cls(mz, np.where(accurate, tolerances, UNIT_TOLERANCE), accurate)


def moved_precursors(spectra: Spectra, seed: int, ppm: float = 2.0) -> Spectra:
    """With a normal error on each exact precursor, since a library's are often computed."""
    mz = spectra.precursor_mz
    errors = np.random.default_rng(seed).normal(0, ppm * 1e-6, len(mz))
    moved = np.where(decimals(mz) >= ACCURATE_DECIMALS, mz * (1 + errors), mz)
    return replace(spectra, precursor_mz=moved)


def as_unknowns(spectra: Spectra, seed: int) -> Spectra:
    """Library spectra as a sample would give them: no formula, no adduct, an imperfect m/z."""
    hidden = spectra.metadata.drop("formula", "precursor_formula", "adduct", strict=False)
    return replace(moved_precursors(spectra, seed), metadata=hidden)
