"""Finding partners for a compound in each Tanimoto bin."""

import numpy as np

from spectile.arrays import Array, Ints
from spectile.kernels.compiler import lean_kernel


@lean_kernel
def fill_partners(
    bins: Array, compounds: Ints, candidates: Ints, starts: Ints, partners: Array, counts: Ints
) -> None:
    """Fill `partners[compound, bin]` with candidates until it is full, and count them.

    `bins` is (compounds, candidates). Each compound goes round the candidates from its own
    start, and passes over itself.
    """
    for row in range(len(compounds)):
        compound, column = compounds[row], starts[row]
        for _ in range(len(candidates)):
            column = column + 1 if column + 1 < len(candidates) else 0
            place = np.int64(bins[row, column])
            if counts[compound, place] < partners.shape[2] and candidates[column] != compound:
                partners[compound, place, counts[compound, place]] = candidates[column]
                counts[compound, place] += 1
