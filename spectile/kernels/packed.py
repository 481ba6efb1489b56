"""A formula as one integer, and tables that count such formulas.

Each element has a field of bits with a guard bit above it. Formulas then add and subtract as
integers, and a count that would fall below zero clears its guard.
"""

from typing import NamedTuple

import numpy as np

from spectile.arrays import Ints, Singles
from spectile.kernels.compiler import inlined, kernel

ELEMENTS = ("C", "H", "N", "O", "P", "S", "F", "Cl", "Br", "I", "Na", "K")
C, H, N, O, P, S, F, CL, BR, I, NA, K = range(len(ELEMENTS))  # noqa: E741
_WIDTHS = np.array([7, 8, 5, 6, 3, 3, 6, 4, 3, 3, 1, 1])
SHIFTS = np.cumsum(_WIDTHS + 1) - _WIDTHS - 1
MOST = 2**_WIDTHS - 1  # atoms of each element
UNITS = 2**SHIFTS  # one atom of each element
GUARDS = int((UNITS << _WIDTHS).sum())
NEGATIVE = 2**62  # added to the formula of an anion

_EMPTY = -1
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


class Tally(NamedTuple):
    """A hash table from a formula to log(1 + how often it was seen)."""

    keys: Ints  # a power of two of them, at most a quarter in use
    values: Singles


@inlined
def atoms(formula: int, element: int) -> int:
    return int(formula >> SHIFTS[element] & MOST[element])


@inlined
def contains(whole: int, part: int) -> bool:
    return ((whole | GUARDS) - part) & GUARDS == GUARDS


@inlined
def _place(keys: Ints, formula: int) -> np.uint64:
    """The formula's place, or the empty one that it would take."""
    last = np.uint64(len(keys) - 1)
    mixed = np.uint64(formula) * _GOLDEN_RATIO
    place = (mixed ^ mixed >> np.uint64(32)) * _GOLDEN_RATIO >> np.uint64(32) & last
    while keys[place] != formula and keys[place] != _EMPTY:
        place = place + np.uint64(1) & last
    return place


@inlined
def familiarity(tally: Tally, formula: int) -> float:
    return float(tally.values[_place(tally.keys, formula)])


@kernel
def _fill(tally: Tally, formulas: Ints, values: Singles) -> None:
    for row in range(len(formulas)):
        place = _place(tally.keys, formulas[row])
        tally.keys[place], tally.values[place] = formulas[row], values[row]


def tally_of(formulas: Ints) -> Tally:
    distinct, counts = np.unique(formulas, return_counts=True)
    size = 4 << len(distinct).bit_length()
    tally = Tally(np.full(size, _EMPTY), np.zeros(size, np.float32))
    _fill(tally, distinct, np.log1p(counts).astype(np.float32))
    return tally


def unpack(formulas: Ints) -> Ints:
    """The counts of ELEMENTS, on a further axis."""
    return np.asarray(formulas[..., None] >> SHIFTS & MOST)
