"""The result of a search."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spectile.arrays import Floats, Ints, Mask


@dataclass(frozen=True, eq=False)
class Neighbours:
    """The best library rows for each query, highest score first.

    Equal scores rank by library row. Zero is a real score; an unfilled place holds row -1 and
    score -inf.
    """

    rows: Ints  # (queries, k)
    scores: Floats  # (queries, k)

    @classmethod
    def unfilled(cls, queries: int, k: int) -> Neighbours:
        """A result in which no query has a neighbour yet."""
        rows, scores = np.empty((queries, k), np.int64), np.empty((queries, k))
        rows.fill(-1)
        scores.fill(-np.inf)
        return cls(rows, scores)

    @classmethod
    def concatenate(cls, blocks: Sequence[Neighbours]) -> Neighbours:
        """Join the results of consecutive query blocks."""
        return cls(
            np.concatenate([block.rows for block in blocks]),
            np.concatenate([block.scores for block in blocks]),
        )

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, queries: slice | Ints | Mask) -> Neighbours:
        return Neighbours(self.rows[queries], self.scores[queries])

    def first(self, k: int) -> Neighbours:
        """Each query's best k of these."""
        return Neighbours(self.rows[:, :k], self.scores[:, :k])

    def is_hit(self) -> Mask:
        """Which places hold a neighbour that does not score 0."""
        return np.asarray((self.rows >= 0) & (self.scores != 0))

    def queries_with_a_hit(self) -> int:
        """How many queries have a neighbour that does not score 0."""
        if len(self) == 1 and (self.scores.item(0) > 0 or self.rows.item(0) < 0):
            return int(self.rows.item(0) >= 0)  # the commonest call, spared five of NumPy's
        return int(self.is_hit().any(axis=1).sum())

    def merge(self, other: Neighbours) -> Neighbours:
        """The best of two searches of the same queries in different library rows."""
        if len(self) == 1 and self.rows.shape == other.rows.shape and self.rows.size:
            # Of the passes of a single query, mostly just one finds anything.
            if other.rows.item(0) < 0:
                return self
            if self.rows.item(0) < 0:
                return other
        rows, scores = np.hstack((self.rows, other.rows)), np.hstack((self.scores, other.scores))
        best = np.lexsort((rows, -scores))[:, : self.rows.shape[1]]
        return Neighbours(np.take_along_axis(rows, best, 1), np.take_along_axis(scores, best, 1))
