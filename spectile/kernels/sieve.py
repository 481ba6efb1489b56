"""Sift out the library peaks that can match no query peak, many at a time and with no branch.

A library peak's 32-bit tag holds its cell of m/z and its weight, rounded up. Cells wrap around.
For each cell, a table holds the weight of the heaviest query peak in reach.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from spectile.arrays import Array, Floats, Ints
from spectile.kernels.compiler import inlined, lean_kernel, subroutine
from spectile.kernels.instructions import LANES, lane_bits, load_lanes, spread

CELLS = 2**15
WEIGHT_BITS = 16
UNIT = 2**WEIGHT_BITS - 2  # a weight of 1
PRODUCT_UNIT = 1 / (UNIT * UNIT)
WORD = 64


class Sieve(NamedTuple):
    tags: Array  # (library peaks + LANES,) uint32
    density: float  # cells for each unit of m/z
    magnitude: float  # the library's largest m/z or precursor
    table: Array  # (CELLS + 1,) uint16
    passed: Ints  # a bit for each peak that was last sifted


def density_for(tolerance: float) -> float:
    """A few cells to a window, but not so many that the table wraps within 300 Da."""
    return min(3 / max(tolerance, 1e-9), 100.0)


def new_sieve(tags: Array, density: float, magnitude: float, longest: int) -> Sieve:
    """For one thread. No library spectrum has more than `longest` peaks."""
    passed = np.empty(longest // WORD + 1, np.int64)
    return Sieve(tags, density, magnitude, np.zeros(CELLS + 1, np.uint16), passed)


@inlined
def _rounded_up(weight: float) -> int:
    return int(weight * UNIT) + 1


@inlined
def position(mz: float, density: float) -> int:
    """In cells, before they wrap."""
    return int(np.floor(min(max(mz * density, -1e18), 1e18)))


@inlined
def tag_of(mz: float, weight: float, density: float) -> int:
    return (position(mz, density) % CELLS) << WEIGHT_BITS | _rounded_up(weight)


@lean_kernel
def tag_cells(mz: Floats, density: float, tags: Array) -> None:
    """Tags for peaks whose weights do not matter."""
    for peak in range(len(mz)):
        tags[peak] = tag_of(mz[peak], 0.0, density)


@subroutine
def load(sieve: Sieve, mz: Floats, weights: Floats, tolerances: Floats, precursor: float) -> None:
    """Fill the table for a query."""
    table = sieve.table
    for cell in range(CELLS):
        table[cell] = 0
    largest = sieve.magnitude + (precursor if precursor > 0 else 0.0)
    for peak in range(len(mz)):
        reach = tolerances[peak] + 1e-12 * (largest + mz[peak] + tolerances[peak])
        first = position(mz[peak] - reach, sieve.density)
        # One cell more, since a shift is rounded down to whole cells.
        stop = position(mz[peak] + reach, sieve.density) + 2
        if reach * sieve.density > CELLS / 4:
            first, stop = 0, CELLS
        for cell in range(first, stop):
            table[cell % CELLS] = max(table[cell % CELLS], _rounded_up(weights[peak]))


@inlined
def most_from(sieve: Sieve, peak: int, shifts: tuple[int, int]) -> float:
    """The most that a library peak can add to a score, moved by either number of cells."""
    cell, weight = divmod(np.int64(sieve.tags[np.uint64(peak)]), 2**WEIGHT_BITS)
    one, other = sieve.table[(cell - shifts[0]) % CELLS], sieve.table[(cell - shifts[1]) % CELLS]
    return float(max(one, other) * weight * PRODUCT_UNIT)


def _most_from_lanes(_: Any, tags: Any, start: Any, count: Any, table: Any, shifts: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes, long = ir.VectorType(ir.IntType(32), LANES), ir.VectorType(ir.IntType(64), LANES)
        both = load_lanes(context, builder, tags, *arguments[:2])
        inside = builder.icmp_signed("<", lanes([*range(LANES)]), spread(builder, arguments[2]))
        base = context.make_array(table)(context, builder, arguments[3]).data

        def call(name: str, result: Any, *values: Any) -> Any:
            kind = ir.FunctionType(result, [value.type for value in values])
            return builder.call(builder.module.declare_intrinsic(name, (), kind), values)

        def low_bits(values: Any, size: int) -> Any:
            return builder.and_(values, lanes(size - 1))

        def look_up(shift: Any) -> Any:
            cells = builder.sub(builder.lshr(both, lanes(WEIGHT_BITS)), spread(builder, shift))
            places = builder.gep(base, [low_bits(cells, CELLS)], source_etype=ir.IntType(16))
            places.type = ir.VectorType(base.type, LANES)
            aligned = ir.IntType(32)(2)
            pairs = call(
                "llvm.masked.gather.v16i32.v16p0", lanes, places, aligned, inside, lanes(0)
            )
            return low_bits(pairs, 2**WEIGHT_BITS)

        one, other = (look_up(builder.extract_value(arguments[4], side)) for side in (0, 1))
        heaviest = builder.select(builder.icmp_unsigned(">", one, other), one, other)
        most = builder.zext(builder.mul(heaviest, low_bits(both, 2**WEIGHT_BITS)), long)
        passed = lane_bits(builder, builder.icmp_unsigned(">", heaviest, lanes(0)))
        total = call("llvm.vector.reduce.add.v16i64", ir.IntType(64), most)
        return context.make_tuple(builder, signature.return_type, [passed, total])

    word = numba.int64
    return numba.types.UniTuple(word, 2)(tags, word, word, table, shifts), generate


# For the first `count` of LANES peaks: a bit for each that can add anything, and the sum of their
# `most_from`, in PRODUCT_UNIT.
_sift_lanes: Callable[..., tuple[int, int]] = intrinsic(_most_from_lanes)


@inlined
def _sift(sieve: Sieve, start: int, stop: int, shifts: tuple[int, int]) -> float:
    total = 0
    for first in range(start, stop, WORD):
        word = 0
        for peak in range(first, min(first + WORD, stop), LANES):
            passed, most = _sift_lanes(sieve.tags, peak, stop - peak, sieve.table, shifts)
            word |= passed << (peak - first)
            total += most
        sieve.passed[np.uint64((first - start) // WORD)] = word
    return float(total * PRODUCT_UNIT)


@inlined
def sift(sieve: Sieve, start: int, stop: int, shifts: tuple[int, int]) -> float:
    """Mark in `passed` which of these peaks can add to a score, and give the most that they can."""
    if shifts[0] == shifts[1]:  # the compiler then looks each cell up once
        return _sift(sieve, start, stop, (shifts[0], shifts[0]))
    return _sift(sieve, start, stop, shifts)
