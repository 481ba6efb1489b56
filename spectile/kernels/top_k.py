"""The best k of a stream, by falling score and then rising row.

`rows` and `scores` form a heap with the worst entry first, so `scores[0]` is the score to beat.
An unfilled place holds row -1 and score -inf.
"""

import numpy as np

from spectile.arrays import Floats, Ints
from spectile.kernels.compiler import inlined, subroutine


@inlined
def outranks(score: float, row: int, other_score: float, other_row: int) -> bool:
    # Not `or` and `and`, whose branches a heap would mispredict half of the time.
    return (score > other_score) | ((score == other_score) & (row < other_row))


@subroutine
def _replace_worst(rows: Ints, scores: Floats, size: int, row: int, score: float) -> None:
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size:
            child += outranks(scores[child], rows[child], scores[child + 1], rows[child + 1])
        if not outranks(score, row, scores[child], rows[child]):
            break
        rows[place], scores[place] = rows[child], scores[child]
        place = child
    rows[place], scores[place] = row, score


@inlined
def offer(rows: Ints, scores: Floats, row: int, score: float) -> None:
    """Keep an entry if it is among the best so far."""
    if outranks(score, row, scores[0], rows[0]):
        _replace_worst(rows, scores, len(rows), row, score)


@inlined
def clear(rows: Ints, scores: Floats) -> None:
    for place in range(len(rows)):
        rows[place], scores[place] = -1, -np.inf


@inlined
def ranking_to_heap(rows: Ints, scores: Floats) -> None:
    """A ranking read backwards is a heap."""
    for first in range(len(rows) // 2):
        last = len(rows) - 1 - first
        rows[first], rows[last] = rows[last], rows[first]
        scores[first], scores[last] = scores[last], scores[first]


@subroutine
def heap_to_ranking(rows: Ints, scores: Floats) -> None:
    for size in range(len(rows) - 1, 0, -1):
        row, score = rows[size], scores[size]
        rows[size], scores[size] = rows[0], scores[0]
        _replace_worst(rows, scores, size, row, score)
