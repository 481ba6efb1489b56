"""The Jaccard index of softmax consensus fingerprints, for every temperature and k at once."""

from typing import NamedTuple

import numpy as np

from spectile.arrays import Array, Floats, Ints
from spectile.kernels.compiler import kernel, subroutine

# A bit with exactly half the weight is set, whichever way its sum was rounded.
HALF = 0.5 - 1e-12
# Sums are kept in fixed point, so that the order of the queries and blocks cannot change them.
UNIT = 2**36


class Ballot(NamedTuple):
    """Votes for the few bits that a query's neighbours have. The true bits come first."""

    places: Array  # (bits,) each bit's place in `votes`, or -1
    bits: Array  # (bits,) the bit in each place
    votes: Floats  # (temperatures, bits)
    weights: Floats  # (temperatures,) scratch
    totals: Floats  # (temperatures,) the weight cast so far


@subroutine
def _vote(ballot: Ballot, bits: Array, used: int) -> int:
    """Add `ballot.weights` to each of `bits`. Gives the number of places in use."""
    for bit in bits:
        if ballot.places[bit] < 0:
            ballot.places[bit], ballot.bits[used] = used, bit
            for column in range(len(ballot.weights)):
                ballot.votes[column, used] = 0
            used += 1
    for column in range(len(ballot.weights)):
        votes, weight = ballot.votes[column], ballot.weights[column]
        ballot.totals[column] += weight
        for bit in bits:
            votes[np.uint32(ballot.places[bit])] += weight
    return used


@subroutine
def _count_from(votes: Floats, level: float) -> int:
    count = 0
    for place in range(len(votes)):
        count += votes[place] >= level
    return count


@subroutine
def _cast(
    ballot: Ballot,
    structures: Ints,
    weights: Floats,
    bits: Array,
    offsets: Ints,
    used: int,
) -> int:
    """Vote with some neighbours. Those of one structure, often many, vote together."""
    for first in range(len(structures)):
        structure = structures[first]
        if structure < 0:
            continue
        for column in range(len(ballot.weights)):
            ballot.weights[column] = 0
        for other in range(first, len(structures)):
            if structures[other] == structure:
                structures[other] = -1
                for column in range(len(ballot.weights)):
                    ballot.weights[column] += weights[column, other]
        used = _vote(ballot, bits[offsets[structure] : offsets[structure + 1]], used)
    return used


@kernel
def grid_jaccards(
    structures: Ints,
    weights: Floats,
    truths: Ints,
    bits: Array,
    offsets: Ints,
    width: int,
    ks: Ints,
) -> Ints:
    """Jaccard x UNIT as (queries, rankings, temperatures, ks). It overwrites `structures`.

    `structures` is (queries, rankings, neighbours): each neighbour's fingerprint, as a row of the
    ragged `bits`. `weights` is that shape for each temperature. `truths` are the queries' rows.
    """
    queries, rankings, _ = structures.shape
    columns = len(weights)
    jaccards = np.zeros((queries, rankings, columns, len(ks)), np.int64)
    ballot = Ballot(
        np.full(width, -1, np.int32),
        np.empty(width, np.uint32),
        np.empty((columns, width + 8)),  # not a power of two apart, which would thrash the cache
        np.empty(columns),
        np.empty(columns),
    )
    for query in range(queries):
        truth = bits[offsets[truths[query]] : offsets[truths[query] + 1]]
        for ranking in range(rankings):
            for column in range(columns):
                ballot.weights[column] = ballot.totals[column] = 0
            used, start = _vote(ballot, truth, int(np.int64(0))), 0
            for step in range(len(ks)):
                new = slice(start, ks[step])
                voters, theirs = structures[query, ranking][new], weights[:, query, ranking, new]
                used = _cast(ballot, voters, theirs, bits, offsets, used)
                start = ks[step]
                for column in range(columns):
                    votes, level = ballot.votes[column], HALF * ballot.totals[column]
                    shared = _count_from(votes[: len(truth)], level)
                    either = len(truth) + _count_from(votes[len(truth) : used], level)
                    jaccards[query, ranking, column, step] = shared * UNIT // max(either, 1)
            for bit in ballot.bits[:used]:
                ballot.places[bit] = -1
    return jaccards
