"""What a spectrum's own numbers say about the instrument that measured it."""

from typing import NamedTuple

from spectile.arrays import Floats, Ints
from spectile.kernels.compiler import inlined, lean_kernel

# Files hold m/z in single precision, or were converted from it.
SINGLE_PRECISION = 1.2e-7
# Weaker peaks than this share of the highest are often noise, at any m/z.
STRONG = 0.03
# Above this m/z nearly every mass defect is possible, and ions are often multiply charged.
TELLING_MZ = 400.0
# An isolation window, with the isotopes and water adducts that it lets through, ends below this.
FAR_ABOVE = 20.0
# Unit resolution cannot separate two peaks that lie within these distances.
DOUBLET_LEAST, DOUBLET_MOST = 0.01, 0.15


class Evidence(NamedTuple):
    """An array with a value for each spectrum. All start at 0."""

    on_whole: Floats  # the share of peaks at whole m/z
    on_twentieth: Floats  # at a multiple of 0.05, the finest step of a quadrupole
    on_hundredth: Floats
    telling: Floats  # the number of strong peaks below TELLING_MZ
    impossible: Floats  # the share of those, by root intensity, whose defect no formula has
    between: Floats  # the share of those that lie far from any whole mass, as noise does
    doublets: Floats  # the number of close pairs of strong peaks
    adjacent: Floats  # the share of peaks that lie 1 above the one before, as is typical of EI
    precursor_gap: Floats  # from the precursor to the nearest strong peak; inf without one
    above: Floats  # the highest peak far above the precursor, as a share of the highest
    precursor_decimals: Floats  # 1 for at most one, 2, or 3 for more; 0 without a precursor
    precursor_impossible: Floats  # 1 if no formula has the precursor's mass defect


@inlined
def _on_grid(mz: float, steps: int) -> bool:
    return abs(mz * steps - round(mz * steps)) <= mz * steps * SINGLE_PRECISION


@inlined
def _is_impossible(mz: float) -> bool:
    """Whether the mass defect is above that of an alkane, or below that of a halide."""
    defect = mz - round(mz * 0.9997)
    return mz < TELLING_MZ and not -0.04 - 0.0007 * mz <= defect <= 0.02 + 0.00115 * mz


@lean_kernel
def gather_evidence(
    mz: Floats, intensity: Floats, offsets: Ints, precursors: Floats, charges: Floats, out: Evidence
) -> None:
    """Fill `out`. `charges` are at least 1, and a missing precursor is NaN."""
    for row in range(len(precursors)):
        start, stop, precursor = offsets[row], offsets[row + 1], precursors[row]
        highest, weights, gap, previous = 5e-324, 5e-324, float("inf"), -1.0
        for peak in range(start, stop):
            highest = max(highest, intensity[peak])
        for peak in range(start, stop):
            at, height = mz[peak], intensity[peak] / highest
            out.on_whole[row] += _on_grid(at, 1)
            out.on_twentieth[row] += _on_grid(at, 20)
            out.on_hundredth[row] += _on_grid(at, 100)
            out.adjacent[row] += peak > start and abs(at - mz[peak - 1] - 1) < 0.25
            if height < STRONG:
                continue
            out.doublets[row] += DOUBLET_LEAST < at - previous < DOUBLET_MOST
            previous = at
            if abs(at - precursor) < gap:
                gap = abs(at - precursor)
            if at > charges[row] * precursor + FAR_ABOVE:
                out.above[row] = max(out.above[row], height)
            if at < TELLING_MZ and charges[row] == 1:
                weight = height**0.5
                weights += weight
                out.telling[row] += 1
                out.impossible[row] += weight * _is_impossible(at)
                out.between[row] += weight * (abs(at * 0.9995 - round(at * 0.9995)) > 0.35)
        peaks = max(stop - start, 1)
        out.on_whole[row] /= peaks
        out.on_twentieth[row] /= peaks
        out.on_hundredth[row] /= peaks
        out.adjacent[row] /= peaks
        out.impossible[row] /= weights
        out.between[row] /= weights
        out.precursor_gap[row] = gap
        if precursor > 0:
            out.precursor_decimals[row] = 3 - _on_grid(precursor, 10) - _on_grid(precursor, 100)
            out.precursor_impossible[row] = charges[row] == 1 and _is_impossible(precursor)
