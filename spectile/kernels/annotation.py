"""Mass decomposition: the sub-formula of the precursor ion that best explains each peak."""

import numpy as np

from spectile.arrays import Array, Floats, Ints
from spectile.kernels.compiler import inlined, kernel

CARBON, HYDROGEN = 0, 1  # the first two columns of a table of element counts
ELECTRON_MASS = 0.00054857990946
ABSOLUTE_TOLERANCE = 0.01
RELATIVE_TOLERANCE = 20e-6


@kernel
def heteroatom_parts(
    counts: Ints, masses: Floats, valences: Ints, codes: Array
) -> tuple[Floats, Ints, Array]:
    """Mass, valence and code of every choice of the atoms other than carbon and hydrogen."""
    total = 1
    for element in range(2, len(counts)):
        total *= counts[element] + 1
    mass, valence, code = np.zeros(total), np.zeros(total, np.int64), np.zeros(total, np.uint64)
    size = 1
    for element in range(2, len(counts)):
        for part in range(size * counts[element]):
            mass[size + part] = mass[part] + masses[element]
            valence[size + part] = valence[part] + valences[element]
            code[size + part] = code[part] + codes[element]
        size *= counts[element] + 1
    return mass, valence, code


@inlined
def _decompose(
    target: float, ion: Ints, masses: Floats, part_mass: Floats, part_valence: Ints
) -> tuple[int, int, int]:
    """The best heteroatom part (-1 if none fits), with its carbons and hydrogens."""
    carbon, hydrogen = masses[CARBON], masses[HYDROGEN]
    best, best_carbons, best_hydrogens, best_heavy = -1, 0, 0, np.inf
    least_error = max(ABSOLUTE_TOLERANCE, RELATIVE_TOLERANCE * target)
    all_hydrogen = (ion[HYDROGEN] + 0.5) * hydrogen
    per_carbon, per_hydrogen = 1 / carbon, 1 / hydrogen
    for part in range(len(part_mass)):
        rest = target - part_mass[part]
        fewest = max(np.ceil((rest - all_hydrogen) * per_carbon), 0.0)
        most = min(np.floor((rest + 0.5) * per_carbon), ion[CARBON])
        while fewest <= most:
            carbons, fewest = fewest, fewest + 1
            heavy = part_mass[part] + carbons * carbon
            hydrogens = np.rint((target - heavy) * per_hydrogen)
            error = abs(heavy + hydrogens * hydrogen - target)
            if error > least_error or (error == least_error and heavy >= best_heavy):
                continue
            valence = 2 * carbons + part_valence[part] + 2 - hydrogens
            if 0 <= hydrogens <= ion[HYDROGEN] and valence >= -1:
                best, best_carbons, best_hydrogens = part, int(carbons), int(hydrogens)
                least_error, best_heavy = error, heavy
    return best, best_carbons, best_hydrogens


@kernel
def annotate(
    mz: Floats,
    offsets: Ints,
    signs: Floats,
    ion_of: Ints,
    order: Ints,
    ions: Ints,
    masses: Floats,
    valences: Ints,
    codes: Array,
) -> tuple[Array, Array]:
    """Each peak's sub-formula as the sum of its atoms' `codes`, and whether it has one.

    Spectrum i has charge sign `signs[i]` and the element counts `ions[ion_of[i]]`. `order` lists
    the spectra ion by ion. `valences` is what an atom adds to the valence check.
    """
    found, formulas = np.zeros(len(mz), np.bool_), np.zeros(len(mz), np.uint64)
    loaded = 0
    part_mass, part_valence, part_code = heteroatom_parts(ions[0], masses, valences, codes)
    for row in order:
        if ion_of[row] != loaded:
            loaded = ion_of[row]
            part_mass, part_valence, part_code = heteroatom_parts(
                ions[loaded], masses, valences, codes
            )
        ion = ions[loaded]
        for peak in range(offsets[row], offsets[row + 1]):
            target = mz[peak] + signs[row] * ELECTRON_MASS
            part, carbons, hydrogens = _decompose(target, ion, masses, part_mass, part_valence)
            if part >= 0:
                found[peak] = True
                formulas[peak] = (
                    part_code[part]
                    + np.uint64(carbons) * codes[CARBON]
                    + np.uint64(hydrogens) * codes[HYDROGEN]
                )
    return formulas, found


@kernel
def drop_repeats(formulas: Array, intensity: Floats, offsets: Ints, keep: Array) -> None:
    """Of a spectrum's peaks with one formula, keep only the highest."""
    for row in range(len(offsets) - 1):
        for peak in range(offsets[row], offsets[row + 1]):
            for earlier in range(offsets[row], peak):
                if formulas[earlier] == formulas[peak] and keep[earlier] and keep[peak]:
                    keep[earlier if intensity[earlier] < intensity[peak] else peak] = False
