"""The formulas that fit a precursor, and how usual each one looks. Formulas are packed."""

from typing import NamedTuple

import numpy as np

from spectile.arrays import Floats, Ints, Mask, Singles
from spectile.kernels.compiler import inlined, kernel
from spectile.kernels.packed import (
    BR,
    CL,
    GUARDS,
    MOST,
    UNITS,
    C,
    F,
    H,
    I,
    N,
    O,
    P,
    S,
    Tally,
    atoms,
    contains,
    familiarity,
)

CARBON_MASS, HYDROGEN_MASS = 12.0, 1.00782503207
HYDROGENS_A_ROUND = 108  # their mass defect is still below 0.9 Da
FEWEST_DA_A_HYDROGEN = 6.5  # as in an alkane
# The columns of `composition_features` that follow its counts and ratios.
KNOWN, KNOWN_PARTS, NEAR_RELATIVES, RELATIVES, KNOWN_RELATIVES, COMPOSITION_FEATURES = range(26, 32)
NEAREST_STEPS = 6  # the first of `steps`, which are counted apart
_LOGS = np.log1p(np.arange(512)).astype(np.float32)


class Parts(NamedTuple):
    """Choices of the atoms other than carbon and hydrogen, the most usual first."""

    masses: Floats
    formulas: Ints


class Targets(NamedTuple):
    """One row for each adduct that a query may have."""

    masses: Floats  # of the neutral molecule
    tolerances: Floats  # in Da
    molecules: Ints
    gains: Ints
    losses: Ints
    is_cation: Mask  # the formula is the ion's own, so its valences need not pair up


@inlined
def hydrocarbon(mass: float) -> tuple[float, float, float]:
    """The carbons and hydrogens that are nearest to a mass, and by how much it exceeds them.

    Only hydrogen has a mass defect, so the defect tells their number, and the whole mass tells it
    modulo 12. That holds for up to HYDROGENS_A_ROUND of them, and an error below 0.04 Da.
    """
    whole = np.floor(mass + 0.1)
    hydrogens = (mass - whole) * (1 / (HYDROGEN_MASS - 1))
    carbons = np.rint((whole - hydrogens) * (1 / CARBON_MASS))
    hydrogens = whole - CARBON_MASS * carbons
    return carbons, hydrogens, mass - CARBON_MASS * carbons - HYDROGEN_MASS * hydrogens


@inlined
def _halogens(formula: int) -> int:
    return atoms(formula, F) + atoms(formula, CL) + atoms(formula, BR) + atoms(formula, I)


@inlined
def free_valences(formula: int) -> int:
    """Twice the rings and double bonds. It is odd for a closed-shell ion."""
    trivalent = atoms(formula, N) + atoms(formula, P)
    return 2 * atoms(formula, C) + 2 + trivalent - atoms(formula, H) - _halogens(formula)


@inlined
def _is_plausible(formula: int, is_cation: bool) -> bool:
    carbons, valences = atoms(formula, C), free_valences(formula)
    if valences < -2 * atoms(formula, P) - is_cation or (valences % 2 == 1 and not is_cation):
        return False
    acid_oxygens = 4 * atoms(formula, P) + 3 * atoms(formula, S)
    return (
        3 * (atoms(formula, H) + _halogens(formula)) >= carbons
        and atoms(formula, O) <= 1.2 * carbons + acid_oxygens + 2
        and atoms(formula, N) <= carbons + 3
        and atoms(formula, P) <= atoms(formula, O) + atoms(formula, S)
    )


@kernel
def list_formulas(
    parts: Parts, targets: Targets, known_parts: Tally, most: int
) -> tuple[Ints, Ints, Floats]:
    """Formulas for each target: their target, themselves, and their error / tolerance.

    After `most` of them, only those follow whose heteroatoms a known compound has.
    """
    size = 2 * most * len(targets.masses)
    owners, formulas, errors = np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size)
    misses = np.empty(len(parts.masses))
    count = 0
    for target in range(len(targets.masses)):
        mass, tolerance = targets.masses[target], targets.tolerances[target]
        # Lipids come first, since few formulas have so many hydrogens.
        rounds = 2 if mass > FEWEST_DA_A_HYDROGEN * HYDROGENS_A_ROUND else 1
        first = count
        for extra in range((rounds - 1) * HYDROGENS_A_ROUND, -1, -HYDROGENS_A_ROUND):
            rest = mass - extra * HYDROGEN_MASS
            enough = first + (most // 4 if extra else most)
            for part in range(len(misses)):
                misses[part] = abs(hydrocarbon(rest - parts.masses[part])[2])
            for part in range(len(misses)):
                if misses[part] > tolerance or count == first + 2 * most:
                    continue
                if count >= enough and not familiarity(known_parts, parts.formulas[part]):
                    continue
                carbons, hydrogens, error = hydrocarbon(rest - parts.masses[part])
                if not (1 <= carbons <= MOST[C] and 0 <= hydrogens < HYDROGENS_A_ROUND):
                    continue
                formula = parts.formulas[part] + int(carbons) * UNITS[C]
                formula += (int(hydrogens) + extra) * UNITS[H]
                gained = formula * targets.molecules[target] + targets.gains[target]
                if (
                    gained & GUARDS == 0
                    and contains(gained, targets.losses[target])
                    and _is_plausible(formula, targets.is_cation[target])
                ):
                    owners[count], formulas[count] = target, formula
                    errors[count] = error / tolerance
                    count += 1
    return owners[:count], formulas[:count], errors[:count]


@kernel
def composition_features(
    formulas: Ints, known: Tally, known_parts: Tally, steps: Ints, out: Singles
) -> None:
    """Fill the first COMPOSITION_FEATURES columns: counts, ratios and likeness to known formulas.

    `steps` are usual differences between related compounds, such as CH2.
    """
    for row in range(len(formulas)):
        formula, features = formulas[row], out[row]
        carbons, hydrogens = atoms(formula, C), atoms(formula, H)
        nitrogens, oxygens = atoms(formula, N), atoms(formula, O)
        for element in range(I + 1):
            features[element] = _LOGS[atoms(formula, element)]
        kinds = 0
        for element in range(P, I + 1):
            kinds += atoms(formula, element) > 0
        unsaturation, halogens = free_valences(formula) / 2, _halogens(formula)
        spare_oxygens = oxygens - 4 * atoms(formula, P)
        features[10] = kinds
        features[11] = min((hydrogens + halogens) / carbons, 4)
        features[12] = min(nitrogens / carbons, 2)
        features[13] = min(oxygens / carbons, 2)
        features[14] = min(halogens / carbons, 3)
        features[15] = unsaturation / 10
        features[16] = min(unsaturation / carbons, 2)
        features[17] = min(unsaturation, 4)
        features[18] = min(unsaturation - nitrogens, 2) / 4
        features[19] = min(spare_oxygens, 0)
        features[20] = nitrogens == 0
        features[21] = nitrogens / 4
        features[22] = oxygens / 8
        features[23] = min(nitrogens, oxygens) / 4
        features[24] = atoms(formula, F) % 3 == 0
        features[25] = unsaturation != np.floor(unsaturation)
        features[KNOWN] = familiarity(known, formula)
        features[KNOWN_PARTS] = familiarity(known_parts, formula - formula % UNITS[N])
        nearest = related = weight = 0.0
        for step in range(len(steps)):
            for other in (formula + steps[step], formula - steps[step]):
                seen = familiarity(known, other)
                nearest += seen > 0 and step < NEAREST_STEPS
                related += seen > 0
                weight += seen
        features[NEAR_RELATIVES] = _LOGS[int(nearest)]
        features[RELATIVES] = _LOGS[int(related)]
        features[KNOWN_RELATIVES] = _LOGS[int(2 * weight)]
