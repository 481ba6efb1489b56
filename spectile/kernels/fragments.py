"""How well the sub-formulas of candidate ions explain a spectrum. Formulas are packed."""

from typing import NamedTuple

import numpy as np

from spectile.arrays import Array, Floats, Ints, Singles
from spectile.kernels.annotation import ELECTRON_MASS, heteroatom_parts
from spectile.kernels.compiler import inlined, kernel, subroutine
from spectile.kernels.formulas import free_valences, hydrocarbon
from spectile.kernels.packed import (
    BR,
    CL,
    NA,
    NEGATIVE,
    UNITS,
    C,
    F,
    H,
    I,
    K,
    N,
    O,
    P,
    S,
    Tally,
    atoms,
    contains,
    familiarity,
)

# A peak's error is counted in units of this many Da, plus this share of its m/z.
ERROR_FLOOR, ERROR_SHARE = 0.0008, 4e-6
MOST_ERROR = 5.0  # units

# What `explain` gives for each ion. All but the last five are sums over the explained peaks, each
# with its weight. Those up to MERIT are also worth comparing with the best candidate's.
(
    EXPLAINED, COUNTED, INTENSITY, WITHIN_HALF, WITHIN_ONE, WITHIN_TWO, RECALIBRATED,
    KNOWN_FRAGMENT, KNOWN_LOSS, KNOWN_EITHER, KNOWN_STEP, CLOSE_AND_KNOWN, EVEN, MERIT,
    ODD_LOSS, IN_CORE, WITH_METAL, WITH_N, WITH_P, WITH_S, WITH_HALOGEN, KNOWN_WITH_N,
    CORE_PEAK, OFFSET, SPARE_N, SPARE_O, CHOICES, FRAGMENT_FEATURES,
) = range(28)  # fmt: skip


class Peaks(NamedTuple):
    """One spectrum's fragments, by rising m/z."""

    mz: Floats
    weights: Floats  # they add up to 1


class Known(NamedTuple):
    fragments: Tally  # an anion's formula has NEGATIVE added
    losses: Tally


@inlined
def _loss_familiarity(known: Known, ion: int, core: int, fragment: int) -> float:
    """Of the loss from the ion, or from the plain ion that an adduct first falls apart to."""
    seen = familiarity(known.losses, ion - fragment)
    if core != ion and contains(core, fragment):
        seen = max(seen, familiarity(known.losses, core - fragment))
    return seen


@inlined
def _valences(fragment: int) -> int:
    return free_valences(fragment) - atoms(fragment, NA) - atoms(fragment, K)


@subroutine
def _best_fragment(
    mass: float,
    ion: int,
    core: int,
    polarity: int,
    part_masses: Floats,
    parts: Array,
    misses: Floats,
    known: Known,
) -> tuple[int, float, float]:
    """The sub-formula of most merit (0 if none fits), its error in units, and its merit."""
    unit = ERROR_FLOOR + ERROR_SHARE * mass
    for part in range(len(parts)):
        misses[part] = abs(hydrocarbon(mass - part_masses[part])[2])
    best, best_error, best_merit = 0, 0.0, -np.inf
    for part in range(len(parts)):
        if misses[part] > MOST_ERROR * unit:
            continue
        carbons, hydrogens, error = hydrocarbon(mass - part_masses[part])
        if not (0 <= carbons <= atoms(ion, C) and 0 <= hydrogens <= atoms(ion, H)):
            continue
        fragment = int(np.int64(parts[part])) + int(carbons) * UNITS[C] + int(hydrogens) * UNITS[H]
        valences = _valences(fragment)
        if valences < -1 - 2 * atoms(fragment, P):
            continue
        error /= unit
        merit = 3 - 1.5 * np.log1p(error * error) - (valences % 2 == 0)
        merit += 0.6 * familiarity(known.fragments, fragment + polarity)
        merit += 0.4 * _loss_familiarity(known, ion, core, fragment)
        if merit > best_merit:
            best, best_error, best_merit = fragment, error, merit
    return best, best_error, best_merit


@subroutine
def _summarise(
    peaks: Peaks,
    fragments: Ints,
    errors: Floats,
    merits: Floats,
    ion: int,
    core: int,
    polarity: int,
    known: Known,
    out: Singles,
) -> None:
    offset, total, squares = 0.0, 1e-3, 1e-9
    for peak in range(len(fragments)):
        squares += peaks.weights[peak] ** 2
        if fragments[peak]:
            trust = peaks.weights[peak] * max(merits[peak], 0.1)
            offset, total = offset + trust * errors[peak], total + trust
    offset /= total
    most_nitrogens = most_oxygens = 0
    for peak in range(len(fragments)):
        fragment, weight, square = fragments[peak], peaks.weights[peak], errors[peak] ** 2
        if not fragment:
            continue
        as_fragment = familiarity(known.fragments, fragment + polarity)
        as_loss = as_step = _loss_familiarity(known, ion, core, fragment)
        for heavier in fragments[peak + 1 :]:
            if heavier != fragment and contains(heavier, fragment):
                as_step = max(as_step, familiarity(known.losses, heavier - fragment))
        halogens = atoms(fragment, F) + atoms(fragment, CL) + atoms(fragment, BR)
        out[EXPLAINED] += weight
        out[COUNTED] += 1 / len(fragments)
        out[INTENSITY] += weight * weight / squares
        out[WITHIN_HALF] += weight / (1 + 8 * square)
        out[WITHIN_ONE] += weight / (1 + square * square)
        out[WITHIN_TWO] += weight / (1 + square * square / 16)
        out[RECALIBRATED] += weight / (1 + 8 * (errors[peak] - offset) ** 2)
        out[KNOWN_FRAGMENT] += weight * as_fragment / 4
        out[KNOWN_LOSS] += weight * as_loss / 4
        out[KNOWN_EITHER] += weight * min(max(as_fragment, as_loss), 3) / 3
        out[KNOWN_STEP] += weight * as_step / 6
        out[CLOSE_AND_KNOWN] += weight * (as_fragment + as_loss) / 6 / (1 + square)
        out[EVEN] += weight * (_valences(fragment) % 2)
        out[MERIT] += weight * max(merits[peak], 0) / 6
        out[ODD_LOSS] += weight * (_valences(ion - fragment) < 0)
        out[IN_CORE] += weight * contains(core, fragment)
        out[WITH_METAL] += weight * (fragment >= UNITS[NA])
        out[WITH_N] += weight * (atoms(fragment, N) > 0)
        out[WITH_P] += weight * (atoms(fragment, P) > 0)
        out[WITH_S] += weight * (atoms(fragment, S) > 0)
        out[WITH_HALOGEN] += weight * (halogens + atoms(fragment, I) > 0)
        out[KNOWN_WITH_N] += weight * (atoms(fragment, N) > 0) * min(as_fragment, 3) / 3
        if fragment == core:
            out[CORE_PEAK] = 0.5 + weight
        if as_fragment > 1:
            most_nitrogens = max(most_nitrogens, atoms(fragment, N))
            most_oxygens = max(most_oxygens, atoms(fragment, O))
    out[OFFSET] = abs(offset)
    out[SPARE_N] = np.log1p(max(atoms(core, N) - most_nitrogens, 0))
    out[SPARE_O] = np.log1p(max(atoms(core, O) - most_oxygens, 0))


@kernel
def explain(
    peaks: Peaks, ions: Ints, cores: Ints, signs: Ints, masses: Floats, known: Known
) -> Singles:
    """(ions, FRAGMENT_FEATURES). A core is the ion's plain form, [M+H]+ or [M-H]-.

    `signs` are those of the ions' charges, and `masses` those of the elements.
    """
    out = np.zeros((len(ions), FRAGMENT_FEATURES), np.float32)
    size, counts = len(peaks.mz), np.empty(len(masses), np.int64)
    fragments, errors, merits = np.empty(size, np.int64), np.empty(size), np.empty(size)
    codes = UNITS.astype(np.uint64)
    for row in range(len(ions)):
        ion, core, polarity = ions[row], cores[row], NEGATIVE * (signs[row] < 0)
        for element in range(len(counts)):
            counts[element] = atoms(ion, element)
        part_masses, _, parts = heteroatom_parts(counts, masses, counts, codes)
        misses = np.empty(len(parts))
        for peak in range(size):
            mass = peaks.mz[peak] + signs[row] * ELECTRON_MASS
            fragments[peak], errors[peak], merits[peak] = _best_fragment(
                mass, ion, core, polarity, part_masses, parts, misses, known
            )
        _summarise(peaks, fragments, errors, merits, ion, core, polarity, known, out[row])
        out[row, CHOICES] = np.log(len(parts))
    return out
