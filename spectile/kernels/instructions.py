"""Processor instructions that numba has no words for. Only kernels can call them.

They are written in LLVM's portable terms, so they compile on any processor.
"""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic

LANES = 16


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


def _lanes_from(_: Any, array: Any, start: Any, level: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        vector, word = ir.VectorType(arguments[2].type, LANES), ir.IntType(32)
        address = _address(context, builder, array, *arguments[:2])
        values = builder.load(builder.bitcast(address, vector.as_pointer()), align=4)
        first = builder.insert_element(vector(ir.Undefined), arguments[2], word(0))
        levels = builder.shuffle_vector(first, first, ir.VectorType(word, LANES)(None))
        mask = builder.bitcast(builder.icmp_signed(">=", values, levels), ir.IntType(LANES))
        return builder.zext(mask, ir.IntType(64))

    return numba.int64(array, numba.int64, array.dtype), generate


def _popcount(_: Any, word: Any) -> Any:
    return numba.int64(numba.uint64), lambda _c, builder, _s, words: builder.ctpop(words[0])


def _lowest_bit(_: Any, word: Any) -> Any:
    def generate(_context: Any, builder: Any, _: Any, words: Any) -> Any:
        return builder.cttz(words[0], ir.IntType(1)(0))

    return numba.int64(numba.uint64), generate


# Starts to fetch `array.flat[index]` from memory. An index out of range does no harm.
prefetch: Callable[[Any, int], None] = intrinsic(_prefetch)
# Bit i tells whether the integer `array[start + i] >= level`, for i below LANES.
lanes_from: Callable[[Any, int, int], int] = intrinsic(_lanes_from)
popcount: Callable[[int], int] = intrinsic(_popcount)
lowest_bit: Callable[[int], int] = intrinsic(_lowest_bit)
