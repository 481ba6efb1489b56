"""The best k of a stream, by falling score and then rising row.

A ranking is `rows` and `scores`, best first, so its last score is the one to beat. An unfilled
place holds row -1 and score -inf.
"""

from typing import NamedTuple

import numpy as np

from spectile.arrays import Floats, Ints, Mask
from spectile.kernels.compiler import inlined, lean_kernel, subroutine
from spectile.kernels.instructions import choose

# A longer ranking takes its entries in sorted batches, not one by one.
SHORT_RANKING = 32


class Batch(NamedTuple):
    """Entries that wait to be sorted, and the room for it."""

    rows: Ints
    scores: Floats


def new_batch(size: int) -> Batch:
    return Batch(np.empty(4 * size, np.int64), np.empty(4 * size))


@inlined
def outranks(score: float, row: int, other_score: float, other_row: int) -> bool:
    # Not `or` and `and`, whose branches a sort would mispredict half of the time.
    return (score > other_score) | ((score == other_score) & (row < other_row))


@inlined
def clear(rows: Ints, scores: Floats) -> None:
    for place in range(len(rows)):
        rows[place], scores[place] = -1, -np.inf


@inlined
def insert(rows: Ints, scores: Floats, last: int, row: int, score: float) -> None:
    """Put an entry in its place, in place of the one at `last`."""
    place, one = np.uint64(last), np.uint64(1)
    while place and outranks(score, row, scores[place - one], rows[place - one]):
        rows[place], scores[place] = rows[place - one], scores[place - one]
        place -= one
    rows[place], scores[place] = row, score


@inlined
def _merge_halves(rows: Ints, scores: Floats, start: int, half: int, target: int) -> None:
    """From both ends at once, so that neither half can run out."""
    one, front, back = np.uint64(1), np.uint64(target), np.uint64(target + 2 * half - 1)
    left, right = np.uint64(start), np.uint64(start + half)
    left_end, right_end = right - one, np.uint64(start + 2 * half - 1)
    for _ in range(half):
        swap = np.uint64(outranks(scores[right], rows[right], scores[left], rows[left]))
        best = choose(swap, right, left)
        rows[front], scores[front] = rows[best], scores[best]
        left, right, front = left + one - swap, right + swap, front + one
        swap = np.uint64(
            outranks(scores[right_end], rows[right_end], scores[left_end], rows[left_end])
        )
        worst = choose(swap, left_end, right_end)
        rows[back], scores[back] = rows[worst], scores[worst]
        left_end, right_end = left_end - swap, right_end + swap - one
        back -= one


@subroutine
def sort_batch(batch: Batch, size: int) -> None:
    """Rank the first `size` entries."""
    rows, scores = batch
    padded = 1
    while padded < size:
        padded *= 2
    clear(rows[size:padded], scores[size:padded])
    source, half = 0, 1
    while half < padded:
        target = padded - source
        for start in range(0, padded, 2 * half):
            _merge_halves(rows, scores, source + start, half, target + start)
        source, half = target, 2 * half
    for place in range(size if source else 0):
        rows[place], scores[place] = rows[source + place], scores[source + place]


@subroutine
def settle(rows: Ints, scores: Floats, batch: Batch, waiting: int) -> None:
    """Merge the entries that wait into the ranking, from the worst up."""
    sort_batch(batch, waiting)
    kept = len(rows)
    while waiting:
        row, score = batch.rows[waiting - 1], batch.scores[waiting - 1]
        place = kept + waiting - 1
        if kept and outranks(score, row, scores[kept - 1], rows[kept - 1]):
            kept -= 1
            row, score = rows[kept], scores[kept]
        else:
            waiting -= 1
        if place < len(rows):
            rows[place], scores[place] = row, score


@inlined
def offer(rows: Ints, scores: Floats, batch: Batch, waiting: int, row: int, score: float) -> int:
    """Keep an entry if it is among the best so far. Gives how many now wait for `settle`."""
    if not outranks(score, row, scores[-1], rows[-1]):
        return waiting
    if len(rows) <= SHORT_RANKING:
        insert(rows, scores, len(rows) - 1, row, score)
        return 0
    batch.rows[waiting], batch.scores[waiting] = row, score
    if waiting + 1 < len(rows):
        return waiting + 1
    settle(rows, scores, batch, len(rows))
    return 0


@lean_kernel
def mark_highest(values: Floats, offsets: Ints, limit: int, batch: Batch, keep: Mask) -> None:
    """Clear `keep` for all but the `limit` highest of each row. `batch` has room for any row."""
    for row in range(len(offsets) - 1):
        start, size = offsets[row], offsets[row + 1] - offsets[row]
        if size > limit:
            for place in range(size):
                batch.rows[place], batch.scores[place] = start + place, values[start + place]
            sort_batch(batch, size)
            for place in batch.rows[limit:size]:
                keep[place] = False
