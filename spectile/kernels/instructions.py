"""Processor instructions that numba has no words for. Only kernels can call them.

They are written in LLVM's portable terms, so they compile on any processor.
"""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic

LANES = 16
ROW = 6


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        byte_pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        address = builder.bitcast(_address(context, builder, array, *arguments), byte_pointer)
        kind = ir.FunctionType(ir.VoidType(), [byte_pointer, word, word, word])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [byte_pointer], kind)
        builder.call(hint, [address, word(0), word(3), word(1)])  # read, keep, data

    return numba.void(array, numba.int64), generate


def load_lanes(context: Any, builder: Any, array_type: Any, array: Any, start: Any) -> Any:
    """LANES integers of 32 bits."""
    address = _address(context, builder, array_type, array, start)
    vector = ir.VectorType(ir.IntType(32), LANES)
    return builder.load(builder.bitcast(address, vector.as_pointer()), align=4)


def spread(builder: Any, value: Any) -> Any:
    """The low 32 bits of an integer, in every lane."""
    word = ir.IntType(32)
    vector = ir.VectorType(word, LANES)
    first = builder.insert_element(vector(ir.Undefined), builder.trunc(value, word), word(0))
    return builder.shuffle_vector(first, first, vector(None))


def lane_bits(builder: Any, conditions: Any) -> Any:
    return builder.zext(
        builder.bitcast(conditions, ir.IntType(conditions.type.count)), ir.IntType(64)
    )


def _lanes_from(_: Any, array: Any, start: Any, level: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        levels = spread(builder, arguments[2])
        values = load_lanes(context, builder, array, *arguments[:2])
        return lane_bits(builder, builder.icmp_signed(">=", values, levels))

    return numba.int64(array, numba.int64, numba.int64), generate


def _choose(_: Any, condition: Any, first: Any, second: Any) -> Any:
    def generate(_context: Any, builder: Any, _: Any, words: Any) -> Any:
        chosen = builder.select(builder.trunc(words[0], ir.IntType(1)), words[1], words[2])
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return first(condition, first, first), generate


def _row(context: Any, builder: Any, table: Any, array: Any, row: Any) -> Any:
    address = _address(context, builder, table, array, builder.mul(row, row.type(ROW)))
    return builder.bitcast(address, ir.VectorType(ir.DoubleType(), ROW).as_pointer())


def _add_row(_: Any, target: Any, row: Any, source: Any, source_row: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        ours = _row(context, builder, target, *arguments[:2])
        theirs = builder.load(_row(context, builder, source, *arguments[2:]), align=8)
        builder.store(builder.fadd(builder.load(ours, align=8), theirs), ours, align=8)

    return numba.void(target, numba.int64, source, numba.int64), generate


def _row_reaches(_: Any, table: Any, row: Any, levels: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        ours = _row(context, builder, table, *arguments[:2])
        theirs = _row(context, builder, levels, arguments[2], arguments[1].type(0))
        values = (builder.load(side, align=8) for side in (ours, theirs))
        return lane_bits(builder, builder.fcmp_ordered(">=", *values))

    return numba.int64(table, numba.int64, levels), generate


def _popcount(_: Any, word: Any) -> Any:
    return numba.int64(numba.uint64), lambda _c, builder, _s, words: builder.ctpop(words[0])


def _lowest_bit(_: Any, word: Any) -> Any:
    def generate(_context: Any, builder: Any, _: Any, words: Any) -> Any:
        return builder.cttz(words[0], ir.IntType(1)(0))

    return numba.int64(numba.uint64), generate


# Starts to fetch `array.flat[index]` from memory. An index out of range does no harm.
prefetch: Callable[[Any, int], None] = intrinsic(_prefetch)
# Bit i tells whether the int32 `array[start + i] >= level`, for i below LANES.
lanes_from: Callable[[Any, int, int], int] = intrinsic(_lanes_from)
popcount: Callable[[int], int] = intrinsic(_popcount)
lowest_bit: Callable[[int], int] = intrinsic(_lowest_bit)
# `first if condition else second` for a condition of 0 or 1, and never as a branch.
choose: Callable[[Any, Any, Any], Any] = intrinsic(_choose)
# For contiguous tables of ROW float64 columns: `target[row] += source[source_row]`, and a bit for
# each column in which `table[row] >= levels`.
add_row: Callable[[Any, int, Any, int], None] = intrinsic(_add_row)
row_reaches: Callable[[Any, int, Any], int] = intrinsic(_row_reaches)
