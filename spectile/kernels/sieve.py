"""Sift out the library peaks that match no query peak, at a cycle or two each and with no branch.

A library peak's tag holds its weight, rounded up, and its cell of m/z. Cells wrap around. For each
cell, a table holds the weight of the heaviest query peak in reach.
"""

from typing import NamedTuple

import numpy as np

from spectile.arrays import Array, Floats
from spectile.kernels.compiler import inlined, subroutine

CELLS = 2**15
UNIT = 2**16 - 2  # a weight of 1


class Sieve(NamedTuple):
    tags: Array  # (library peaks,) uint32
    density: float  # cells for each unit of m/z
    magnitude: float  # the library's largest m/z or precursor
    table: Array  # (CELLS,) uint16
    passed: Array  # (peaks of a library spectrum + 1,) uint64: its peak, and the most that it adds


@inlined
def rounded_up(weight: float) -> int:
    return int(weight * UNIT) + 1


@inlined
def position(mz: float, density: float) -> int:
    return int(np.floor(min(max(mz * density, -1e18), 1e18)))


@inlined
def tag_of(mz: float, weight: float, density: float) -> int:
    return (position(mz, density) % CELLS) << 16 | rounded_up(weight)


@subroutine
def load(sieve: Sieve, mz: Floats, weights: Floats, tolerances: Floats, precursor: float) -> None:
    table = sieve.table
    for cell in range(CELLS):
        table[cell] = 0
    largest = sieve.magnitude + (precursor if precursor > 0 else 0.0)
    for peak in range(len(mz)):
        reach = tolerances[peak] + 1e-12 * (largest + mz[peak] + tolerances[peak])
        first = position(mz[peak] - reach, sieve.density)
        # One more, since a shift is rounded down to whole cells.
        cells = position(mz[peak] + reach, sieve.density) + 2 - first
        if reach * sieve.density > CELLS / 4:
            cells = CELLS
        for cell in range(first, first + cells):
            table[cell % CELLS] = max(table[cell % CELLS], rounded_up(weights[peak]))


@inlined
def _sift(sieve: Sieve, tags: Array, one: int, other: int) -> tuple[int, int]:
    count, total, mask = np.uint64(0), np.uint64(0), np.uint64(CELLS - 1)
    for peak in range(np.uint64(len(tags))):
        tag = np.uint64(tags[peak])
        cell = tag >> np.uint64(16)
        top = max(sieve.table[(cell - one) & mask], sieve.table[(cell - other) & mask])
        most = np.uint64(top) * (tag & np.uint64(0xFFFF))
        sieve.passed[count] = peak << np.uint64(32) | most
        count += np.uint64(top > 0)
        total += most
    return np.int64(count), np.int64(total)


@inlined
def sift(sieve: Sieve, start: int, stop: int, shift: float, kinds: range) -> tuple[int, int]:
    tags, moved = sieve.tags[start:stop], np.uint64(position(shift, sieve.density))
    if len(kinds) == 2:
        return _sift(sieve, tags, np.uint64(0), moved)
    moved *= np.uint64(kinds.start)
    return _sift(sieve, tags, moved, moved)
