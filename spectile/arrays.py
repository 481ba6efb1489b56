"""Names for array types, and index arithmetic on ragged arrays.

A ragged array is a flat array of values with `offsets`: row i is
`values[offsets[i]:offsets[i + 1]]`.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]


def read_only(values: Array) -> Array:
    """A read-only view. numba would compile a kernel anew for each mix with writable arrays."""
    view = values.view()
    view.flags.writeable = False
    return view


def offsets_of(sizes: ArrayLike) -> Ints:
    """Offsets of rows with these numbers of values."""
    return np.concatenate(([0], np.cumsum(sizes, dtype=np.int64)))


def row_of_each(offsets: Ints) -> Ints:
    """The row that each value belongs to."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def gather(offsets: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """Positions of the values of `rows`, and the offsets of the array that they form."""
    starts = offsets[rows]
    sizes = offsets[rows + 1] - starts
    gathered = offsets_of(sizes)
    return np.repeat(starts - gathered[:-1], sizes) + np.arange(gathered[-1]), gathered


def reduce_rows(operation: np.ufunc, values: Array, offsets: Ints) -> Array:
    """Reduce each row with a ufunc such as `np.add`; an empty row gives 0."""
    filled = offsets[1:] > offsets[:-1]
    reduced = np.zeros(len(filled), values.dtype)
    reduced[filled] = operation.reduceat(values, offsets[:-1][filled])
    return reduced


def cut_rows(offsets: Ints, most_rows: int, most_values: int) -> list[slice]:
    """Consecutive runs of rows within both limits. A run has at least one row, however long."""
    cuts, start, rows = [], 0, len(offsets) - 1
    while start < rows:
        fitting = int(offsets.searchsorted(offsets[start] + most_values, "right")) - 1
        stop = max(min(fitting, start + most_rows), start + 1)
        cuts.append(slice(start, stop))
        start = stop
    return cuts


def covered(starts: Ints, stops: Ints, count: int) -> Ints:
    """The numbers below `count` that lie in any of some ranges, rising."""
    changes = np.bincount(starts, minlength=count + 1) - np.bincount(stops, minlength=count + 1)
    return (changes.cumsum() > 0).nonzero()[0]
