"""What a predictor makes of some queries, in a form in which several opinions can be mixed."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from spectile.arrays import Array, Floats, Ints, Singles
from spectile.prediction.compounds import highest_shares
from spectile.prediction.fingerprints import Prediction

LIKELY_BITS = 256  # all others have probability 0
LISTED_NEIGHBOURS = 10


def best_cut(probabilities: Array, unlisted: float | Floats) -> tuple[Ints, Floats]:
    """How many of the falling `probabilities` give the best expected Jaccard index, and that.

    The true fingerprint is taken to have `unlisted` times more bits than they add up to.
    """
    shared = np.cumsum(probabilities, axis=1, dtype=float)
    sizes = np.arange(1, shared.shape[1] + 1)
    expected = shared / (sizes + (1 + unlisted) * shared[:, -1:] - shared)
    return sizes[expected.argmax(axis=1)], expected.max(axis=1)


class Opinion(NamedTuple):
    """One row a query."""

    probabilities: Singles  # (queries, bits)
    votes: Singles  # (queries, compounds); a query's add up to 1
    weights: Singles  # (queries, compounds): those of the regression
    context: Singles  # (queries, features)
    unlisted: Floats  # true bits outside the likely ones, for each one inside
    best_rows: Ints  # (queries, compounds): each compound's best spectrum

    def mixed_with(self, other: Opinion, owners: Ints, shares: Floats) -> Opinion:
        """Row i of `other` gets the share `shares[i]` of query `owners[i]`, and this the rest.

        A query's rows of `other` lie together, the likeliest first.
        """
        count = len(self.votes)
        mix = csr_array((shares, (owners, np.arange(len(owners)))), (count, len(owners)))
        mix, rest = mix.astype(np.float32), 1 - np.bincount(owners, shares, count)

        def mixed(own: Array, others: Array) -> Array:
            return np.asarray((own.T * rest.astype(own.dtype)).T + mix @ others)

        queries, firsts = np.unique(owners, return_index=True)
        best_rows = self.best_rows.copy()
        best_rows[queries] = other.best_rows[firsts]
        pairs: Iterable[tuple[Any, Any]] = zip(self[:-1], other[:-1], strict=True)
        return Opinion._make([*(mixed(*pair) for pair in pairs), best_rows])

    def prediction(self) -> Prediction:
        bits = highest_shares(self.probabilities, LIKELY_BITS)
        listed = highest_shares(self.votes, LISTED_NEIGHBOURS)
        probabilities = np.take_along_axis(self.probabilities, bits, 1)
        return Prediction(
            bits.astype(np.uint16),
            probabilities,
            *best_cut(probabilities, self.unlisted[:, None]),
            np.take_along_axis(self.best_rows, listed, 1),
            np.take_along_axis(self.votes, listed, 1).astype(float),
        )
