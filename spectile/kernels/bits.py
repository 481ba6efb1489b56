"""Counting the set bits of packed fingerprints."""

import numpy as np

from spectile.arrays import Array
from spectile.kernels.compiler import kernel
from spectile.kernels.instructions import popcount

# 128 fingerprints of 2048 bits stay in the first-level cache while every left row passes.
ROWS_A_PASS = 128


@kernel
def count_bits(words: Array) -> Array:
    """The number of set bits in each row of a (rows, words) uint64 array."""
    counts = np.zeros(len(words), np.int64)
    for row in range(len(words)):
        for word in range(words.shape[1]):
            counts[row] += popcount(words[row, word])
    return counts


@kernel
def fill_tanimoto(left: Array, right: Array, scores: Array) -> None:
    """Write each pair's shared bits over its bits in all; 0 where neither has a bit."""
    left_counts, right_counts = count_bits(left), count_bits(right)
    for start in range(0, len(right), ROWS_A_PASS):
        for row in range(len(left)):
            for column in range(start, min(start + ROWS_A_PASS, len(right))):
                shared = 0
                for word in range(left.shape[1]):
                    shared += popcount(left[row, word] & right[np.uint64(column), word])
                either = left_counts[row] + right_counts[column] - shared
                scores[row, column] = shared / max(either, 1)
