"""A matrix product in which each result depends on its own row and column alone.

BLAS changes the order of a sum with the number of threads and with a row's place in the
batch. Here every sum runs from the first term to the last.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from spectile.arrays import Singles
from spectile.kernels.compiler import lean_kernel

# A patch of results this size stays in vector registers.
PATCH_ROWS = 4
PATCH_COLUMNS = 32


def pack_columns(matrix: Singles) -> Singles:
    """Cut (inputs, outputs) weights into (panels, inputs, PATCH_COLUMNS), padded with zeros."""
    padded = np.pad(matrix, ((0, 0), (0, -matrix.shape[1] % PATCH_COLUMNS)))
    return np.ascontiguousarray(padded.reshape(len(matrix), -1, PATCH_COLUMNS).swapaxes(0, 1))


@intrinsic  # type: ignore[untyped-decorator]
def _fill_patch(_context: Any, rows: Any, panel: Any, out: Any, column: Any) -> Any:
    """`out[:PATCH_ROWS, column:][:, :PATCH_COLUMNS] = rows[:PATCH_ROWS] @ panel`.

    Written with explicit vectors, because numba would keep the sums in memory.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        rows, panel, out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:3], arguments[:3], strict=True)
        )
        vector = ir.VectorType(ir.FloatType(), PATCH_COLUMNS)
        multiply_add = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(vector, [vector] * 3),
            f"llvm.fmuladd.v{PATCH_COLUMNS}f32",
        )
        zeros = ir.Constant(vector, None)
        first_lane = ir.Constant(ir.VectorType(ir.IntType(32), PATCH_COLUMNS), None)

        def address(array: Any, row: Any, column: Any, kind: Any = vector) -> Any:
            start = builder.mul(row, builder.extract_value(array.shape, 1))
            place = builder.gep(array.data, [builder.add(start, column)])
            return builder.bitcast(place, kind.as_pointer())

        index = cgutils.intp_t
        totals = [cgutils.alloca_once_value(builder, zeros) for _ in range(PATCH_ROWS)]
        with cgutils.for_range(builder, builder.extract_value(rows.shape, 1)) as term:
            weights = builder.load(address(panel, term.index, index(0)), align=4)
            for row, total in enumerate(totals):
                value = builder.load(address(rows, index(row), term.index, ir.FloatType()))
                lanes = builder.insert_element(zeros, value, index(0))
                lanes = builder.shuffle_vector(lanes, zeros, first_lane)
                added = builder.call(multiply_add, [lanes, weights, builder.load(total)])
                builder.store(added, total)
        for row, total in enumerate(totals):
            builder.store(builder.load(total), address(out, index(row), arguments[3]), align=4)

    return types.void(rows, panel, out, types.intp), generate


@lean_kernel
def fill_product(rows: Singles, panels: Singles, out: Singles) -> None:
    """Multiply by packed weights. All are C-ordered, and the rows fill whole patches."""
    for panel in range(len(panels)):
        for row in range(0, len(rows), PATCH_ROWS):
            _fill_patch(rows[row:], panels[panel], out[row:], panel * PATCH_COLUMNS)
