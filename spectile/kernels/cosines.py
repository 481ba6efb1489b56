"""All N x N cosines of a dropout ensemble's pairs, reduced to quartiles while in the cache.

BLAS rounds an entry of a product by its place, the shapes and the number of threads. Here a
cosine is one chain of multiply-adds in the order of the dimensions, wherever it stands, so it
cannot depend on how the work is cut.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from spectile.arrays import Singles
from spectile.kernels.compiler import kernel
from spectile.kernels.quantiles import Network, select_quartiles

LANES = 64  # library spectra in a panel
ROWS = 6  # query vectors whose sums stay in registers


def _emit_products(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    query, panel, out = (
        context.make_array(kind)(context, builder, value)
        for kind, value in zip(signature.args, arguments, strict=True)
    )
    # Six rows of sums fill 24 of AVX-512's 32 registers, or 12 of AVX2's 16.
    width = LANES if "+avx512f" in context.codegen().magic_tuple()[2] else 16
    vector = ir.VectorType(ir.FloatType(), width)
    multiply_add = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{width}f32"
    )
    zeros, first_lane = vector(None), ir.VectorType(ir.IntType(32), width)(None)

    def address(array: Any, row: Any, column: Any, kind: Any) -> Any:
        row, column = (cgutils.intp_t(at) if isinstance(at, int) else at for at in (row, column))
        start = builder.mul(row, builder.extract_value(array.strides, 0))
        pointer = builder.gep(cgutils.pointer_add(builder, array.data, start), [column])
        return builder.bitcast(pointer, kind.as_pointer())

    for lane in range(0, LANES, width):
        sums = [cgutils.alloca_once_value(builder, zeros) for _ in range(ROWS)]
        with cgutils.for_range(builder, builder.extract_value(panel.shape, 0)) as loop:
            library = builder.load(address(panel, loop.index, lane, vector), align=4)
            for row, total in enumerate(sums):
                value = builder.load(address(query, row, loop.index, ir.FloatType()))
                single = builder.insert_element(zeros, value, cgutils.int32_t(0))
                factors = builder.shuffle_vector(single, zeros, first_lane), library
                builder.store(builder.call(multiply_add, [*factors, builder.load(total)]), total)
        for row, total in enumerate(sums):
            builder.store(builder.load(total), address(out, row, lane, vector), align=4)


def _type_products(typing_context: Any, query: Any, panel: Any, out: Any) -> Any:
    return types.void(query, panel, out), _emit_products


# out (ROWS, LANES) = query (ROWS, dimensions) @ panel (dimensions, LANES). Rows are contiguous.
_products = intrinsic(_type_products)


@kernel
def strip_quartiles(
    query: Singles, panels: Singles, network: Network, skipped: int, median: Singles, iqr: Singles
) -> None:
    """Fill `median` and `iqr` (panels, queries, LANES), leaving out the first `skipped` panels.

    `query` is (queries, members, dimensions), with a multiple of `ROWS` queries, and `panels`
    is (panels, members, dimensions, LANES). Both hold unit vectors.
    """
    count, members, _ = query.shape
    cosines = np.empty((ROWS, members * members, LANES), np.float32)
    for panel in range(skipped, len(panels)):
        for top in range(0, count, ROWS):
            rows = slice(top, top + ROWS)
            for theirs in range(members):
                for ours in range(members):
                    place = ours * members + theirs
                    _products(query[rows, ours], panels[panel, theirs], cosines[:, place])
            select_quartiles(cosines, network, median[panel, rows], iqr[panel, rows])
