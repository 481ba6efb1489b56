"""Find the query peaks near an m/z in constant time, through a table made once for each query."""

from typing import NamedTuple

import numpy as np

from spectile.arrays import Array, Floats
from spectile.kernels.compiler import inlined, subroutine

CELLS = 2048


class Lookup(NamedTuple):
    mz: Floats  # the query's peaks, then inf
    tolerances: Floats
    first: Array  # (CELLS,) uint32: the first peak in or above each cell
    frame: Floats  # (2,): cells for each unit of m/z, and the widest tolerance


def new_lookup(peaks: int) -> Lookup:
    """Room for a query of at most this many peaks."""
    return Lookup(np.empty(peaks + 1), np.empty(peaks), np.empty(CELLS, np.uint32), np.empty(2))


@inlined
def _cell(lookup: Lookup, mz: float) -> int:
    return np.uint32(min(max(mz * lookup.frame[0], 0.0), CELLS - 1.0))  # type: ignore[return-value]


@subroutine
def fill(lookup: Lookup, mz: Floats, absolute: float, relative: float) -> None:
    """Load a query. A peak's tolerance is `absolute + relative * mz`."""
    highest = mz[-1] if len(mz) else 0.0
    lookup.frame[0] = (CELLS - 2) / (highest + 1)
    lookup.frame[1] = absolute + relative * highest
    filled = 0
    for peak in range(len(mz) + 1):
        stop = CELLS
        lookup.mz[peak] = np.inf
        if peak < len(mz):
            stop = _cell(lookup, mz[peak]) + 1
            lookup.mz[peak] = mz[peak]
            lookup.tolerances[peak] = absolute + relative * mz[peak]
        cells = lookup.first[filled:stop]
        for cell in range(len(cells)):
            cells[cell] = peak
        filled = stop


@inlined
def nearby(lookup: Lookup, mz: float, shift: float) -> tuple[int, float]:
    """The first peak that, moved by `shift`, could match `mz`; and an m/z above the last."""
    reach = lookup.frame[1] + 1e-14 * (mz + abs(shift) + lookup.frame[1])  # beyond any rounding
    return lookup.first[_cell(lookup, mz - shift - reach)], mz - shift + reach
