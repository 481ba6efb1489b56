"""One query's candidate formulas, and the features by which they are judged."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from spectile.arrays import Array, Floats, Ints, Singles
from spectile.chemistry.adducts import Adduct
from spectile.chemistry.formulas import parse_formula
from spectile.kernels import fragments
from spectile.kernels.formulas import (
    COMPOSITION_FEATURES,
    Parts,
    Targets,
    composition_features,
    list_formulas,
)
from spectile.kernels.packed import ELEMENTS, UNITS, H
from spectile.prediction.formulas.ions import (
    USUAL_ADDUCTS,
    Precursors,
    adducts_of,
    neutral_mass,
)
from spectile.prediction.formulas.precedents import MASSES, PEAKS, Precedents, pack
from spectile.spectra import Spectra

HIGHEST_MASS = 1500.0
LISTED = 400  # formulas for each adduct, those with the most usual heteroatoms
PRECURSOR_ISOTOPES = 0.5  # Da below the precursor, from which on a peak is no fragment
# For each heteroatom: how unusual it is to have any, how unusual each one is, and the most.
_RARITY = {
    "N": (0.0, 0.35, 20),
    "O": (0.0, 0.08, 40),
    "P": (1.5, 0.8, 4),
    "S": (1.2, 0.8, 5),
    "F": (2.3, 0.12, 35),
    "Cl": (1.4, 0.45, 10),
    "Br": (3.2, 0.5, 6),
    "I": (3.8, 0.5, 6),
}
_MOST_RARITY = 9.0
# Usual differences between related compounds. The kernel counts the first few apart.
_STEPS = "CH2 O H2 H2O CH2O C2H4 C2H2 CO CO2 C2H2O NH C5H8 C6H4 C6H10O5 C6H10O4 C5H8O4 C6H8O6 SO3"


class Query(NamedTuple):
    precursor_mz: float
    tolerance: float
    adducts: tuple[Adduct, ...]
    peaks: fragments.Peaks
    precursor_peak: float  # its m/z in the spectrum; NaN if it is not there


class Formulas(NamedTuple):
    """One row a candidate."""

    adducts: Ints  # places in the query's `adducts`
    formulas: Ints
    ions: Ints
    errors: Floats  # of the precursor m/z, as a share of the tolerance
    features: Singles

    def part(self, rows: Ints) -> Formulas:
        return Formulas._make(values[rows] for values in self)


def queries_of(spectra: Spectra, ppm: float) -> Iterator[tuple[int, Query]]:
    """With its row, each spectrum whose precursor and adduct allow formulas to be listed."""
    precursors = Precursors.of(spectra, ppm)
    for row, adducts in enumerate(adducts_of(spectra)):
        precursor, tolerance = precursors.mz[row], precursors.tolerances[row]
        adducts = tuple(
            adduct
            for adduct in adducts
            if _change(adduct) and 0 < neutral_mass(adduct, precursor) <= HIGHEST_MASS
        )
        if not (precursors.accurate[row] and adducts):
            continue
        mz, intensity = spectra.peaks(row).T
        apart = np.abs(mz - precursor)
        own = mz[apart.argmin()] if (apart < 3 * tolerance).any() else np.nan
        below = mz < precursor * abs(adducts[0].charge) - PRECURSOR_ISOTOPES
        rows = np.flatnonzero(below & (apart > PRECURSOR_ISOTOPES) & (intensity > 0))
        rows = np.sort(rows[np.argsort(-intensity[rows], kind="stable")[:PEAKS]])
        weights = np.sqrt(intensity[rows])
        peaks = fragments.Peaks(mz[rows], weights / weights.sum())
        yield row, Query(precursor, tolerance, adducts, peaks, own)


@cache
def _parts() -> Parts:
    rarities, masses, formulas = np.zeros(1), np.zeros(1), np.zeros(1, np.int64)
    for element, (first, each, most) in reversed(_RARITY.items()):
        counts, place = np.arange(most + 1), ELEMENTS.index(element)
        rarities = np.add.outer(rarities, first * (counts > 0) + each * counts).ravel()
        masses = np.add.outer(masses, MASSES[place] * counts).ravel()
        formulas = np.add.outer(formulas, UNITS[place] * counts).ravel()
        kept = (rarities <= _MOST_RARITY) & (masses < HIGHEST_MASS)
        rarities, masses, formulas = rarities[kept], masses[kept], formulas[kept]
    order = np.argsort(rarities.round(6), kind="stable")
    return Parts(masses[order], formulas[order])


@lru_cache(maxsize=64)
def _parts_below(mass: int) -> Parts:
    parts = _parts()
    light = parts.masses < mass
    return Parts(parts.masses[light], parts.formulas[light])


@cache
def _steps() -> Ints:
    return np.array([pack(parse_formula(step)) for step in _STEPS.split()], np.int64)


@lru_cache(maxsize=1024)
def _change(adduct: Adduct) -> tuple[int, int] | None:
    """The atoms gained and those lost, packed; None if they cannot be."""
    gains = pack({element: n for element, n in adduct.change if n > 0})
    losses = pack({element: -n for element, n in adduct.change if n < 0})
    return None if gains is None or losses is None or adduct.molecules > 2 else (gains, losses)


class _Adducts(NamedTuple):
    molecules: Ints
    gains: Ints
    losses: Ints
    charges: Ints
    kinds: Singles  # (adducts, USUAL_ADDUCTS): which one it is, if any


@lru_cache(maxsize=1024)
def _as_arrays(adducts: tuple[Adduct, ...]) -> _Adducts:
    rows = [(a.molecules, *(_change(a) or ()), a.charge) for a in adducts]
    molecules, gains, losses, charges = np.array(rows, np.int64).T.copy()
    kinds = np.equal.outer([adduct.name for adduct in adducts], USUAL_ADDUCTS)
    return _Adducts(molecules, gains, losses, charges, kinds.astype(np.float32))


def listed_formulas(query: Query, precedents: Precedents) -> Formulas:
    """Those that fit the precursor, with the features that need no fragment."""
    adducts = _as_arrays(query.adducts)
    masses = np.array([neutral_mass(adduct, query.precursor_mz) for adduct in query.adducts])
    targets = Targets(
        masses,
        query.tolerance * np.abs(adducts.charges) / adducts.molecules,
        adducts.molecules,
        adducts.gains,
        adducts.losses,
        (adducts.gains == 0) & (adducts.losses == 0),
    )
    parts = _parts_below(50 * (int(masses.max()) // 50 + 1))
    owners, formulas, errors = list_formulas(parts, targets, precedents.known_formulas[1], LISTED)
    features = np.empty((len(formulas), COMPOSITION_FEATURES + 3 + len(USUAL_ADDUCTS)), np.float32)
    composition_features(formulas, *precedents.known_formulas, _steps(), features)
    features[:, COMPOSITION_FEATURES] = np.abs(errors)
    features[:, COMPOSITION_FEATURES + 1] = errors**2
    features[:, COMPOSITION_FEATURES + 2] = np.log(masses)[owners]
    features[:, COMPOSITION_FEATURES + 3 :] = adducts.kinds[owners]
    ions = formulas * adducts.molecules[owners] + (adducts.gains - adducts.losses)[owners]
    return Formulas(owners, formulas, ions, errors, features)


def with_fragments(query: Query, listed: Formulas, merits: Array, known: Precedents) -> Formulas:
    """The same candidates with further features: their `merits` so far, and what they explain."""
    adducts = _as_arrays(query.adducts)
    signs = np.sign(adducts.charges)[listed.adducts]
    is_cation = listed.ions == listed.formulas
    cores = np.where(is_cation, listed.ions, listed.formulas + signs * UNITS[H])
    explained = fragments.explain(query.peaks, listed.ions, cores, signs, MASSES, known.known_peaks)
    compared = explained[:, : fragments.MERIT + 1]
    best = compared.max(axis=0)
    # A lead counts for more among many peaks, which cannot all fit by chance.
    peaks = 1 / max(np.square(query.peaks.weights).sum(), 1 / PEAKS) * bool(len(query.peaks.mz))
    apart = (query.precursor_peak - query.precursor_mz) / query.tolerance
    overall = [np.log1p(peaks), len(query.adducts) == 1, np.isnan(apart), *best[:: len(best) // 3]]
    columns = [
        listed.features,
        explained,
        compared - best,
        -np.sqrt((best - compared) * peaks),
        np.maximum(merits - merits.max(), -15),
        np.nan_to_num(np.minimum(np.abs(listed.errors + apart), 2), nan=0.3),
        np.broadcast_to(overall, (len(merits), len(overall))),
    ]
    return listed._replace(features=np.column_stack(columns).astype(np.float32))
