"""Cosines of embeddings: float32 products shortlist, and one float64 sum decides."""

import numpy as np

from spectile.arrays import Floats, Ints, Singles
from spectile.kernels.compiler import inlined, lean_kernel
from spectile.kernels.search import Pool, may_pair
from spectile.kernels.top_k import Batch, offer, settle


@inlined
def _cosine(first: Singles, second: Singles) -> float:
    """Summed in the order of the dimensions, so equal vectors give exactly 1. NaN for a zero."""
    product = first_square = second_square = 0.0
    for place in range(len(first)):
        a, b = np.float64(first[place]), np.float64(second[place])
        product += a * b
        first_square += a * a
        second_square += b * b
    cosine = product / np.sqrt(first_square * second_square)
    return float(np.sign(cosine) if abs(cosine) > 1 else cosine)


@lean_kernel
def fill_cosines(
    queries: Singles, library: Singles, query_rows: Ints, library_rows: Ints, cosines: Floats
) -> None:
    for pair in range(len(cosines)):
        cosines[pair] = _cosine(queries[query_rows[pair]], library[library_rows[pair]])


@lean_kernel
def offer_pools(
    queries: Singles,
    library: Singles,
    pool: Pool,
    chosen: Ints,
    estimates: Singles,
    batch: Batch,
    rows: Ints,
    scores: Floats,
) -> None:
    """Merge the pools of the `chosen` queries into their rankings.

    `estimates` (chosen, slots) are float32 products of unit vectors. If it has no rows, every
    pair is scored.
    """
    # Twice the most that rounding can lose, in any order of summation.
    slack = 1.2e-7 * (queries.shape[1] + 8)
    for index, query in enumerate(chosen):
        best_rows, best_scores = rows[query], scores[query]
        waiting = 0
        needed = max(best_scores[-1], pool.min_score) - slack
        for slot in pool.order[pool.starts[query] : pool.stops[query]]:
            if len(estimates) and estimates[index, slot] < needed:
                continue
            if may_pair(pool, query, slot):
                score = _cosine(queries[query], library[slot])
                if score >= pool.min_score:
                    row = pool.rows[slot]
                    waiting = offer(best_rows, best_scores, batch, waiting, row, score)
                    needed = max(best_scores[-1], pool.min_score) - slack
        settle(best_rows, best_scores, batch, waiting)
