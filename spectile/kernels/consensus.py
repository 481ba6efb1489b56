"""The Jaccard index of softmax consensus fingerprints, for every temperature and k at once."""

from typing import NamedTuple

import numpy as np

from spectile.arrays import Array, Floats, Ints
from spectile.kernels.compiler import inlined, kernel, subroutine
from spectile.kernels.instructions import ROW, add_row, choose, row_reaches

# A bit with exactly half the weight is set, whichever way its sum was rounded.
HALF = 0.5 - 1e-12
# Sums are kept in fixed point, so that the order of the queries and blocks cannot change them.
UNIT = 2**36


class Ballot(NamedTuple):
    """Votes for the few bits that a query's neighbours have. The true bits come first."""

    places: Array  # (bits,) each bit's place in `votes`, or -1
    bits: Array  # (bits + 1,) the bit in each place
    votes: Floats  # (bits, temperatures), all 0 beyond the places in use
    weights: Floats  # (temperatures,) scratch
    totals: Floats  # (temperatures,) the weight cast so far
    carried: Array  # (bits,) uint32: for each place, a flag for each temperature


@subroutine
def _vote(ballot: Ballot, bits: Array, used: int) -> int:
    """Add `ballot.weights` to each of `bits`. Gives the number of places in use."""
    add_row(ballot.totals, 0, ballot.weights, 0)
    for bit in bits:
        new = ballot.places[bit] < 0
        place = ballot.places[bit] = choose(np.int64(new), used, np.int64(ballot.places[bit]))
        ballot.bits[np.uint64(used)] = bit
        used += new
        add_row(ballot.votes, place, ballot.weights, 0)
    return used


@subroutine
def _cast(
    ballot: Ballot, structures: Ints, weights: Floats, bits: Array, offsets: Ints, used: int
) -> int:
    """Vote with some neighbours. Those of one structure, often many, vote together."""
    for first in range(len(structures)):
        structure = structures[first]
        if structure < 0:
            continue
        for column in range(ROW):
            ballot.weights[column] = 0
        for other in range(first, len(structures)):
            if structures[other] == structure:
                structures[other] = -1
                add_row(ballot.weights, 0, weights, other)
        used = _vote(ballot, bits[offsets[structure] : offsets[structure + 1]], used)
    return used


@inlined
def _count_flag(flags: Array, column: int) -> int:
    count = np.uint32(0)
    for place in range(len(flags)):
        count = np.uint32(count + (flags[place] >> np.uint32(column) & np.uint32(1)))
    return int(count)


@subroutine
def _count(ballot: Ballot, true_bits: int, used: int, jaccards: Ints) -> None:
    """The Jaccard index of the votes so far, at each temperature."""
    levels, carried = ballot.weights, ballot.carried
    for column in range(ROW):
        levels[column] = HALF * ballot.totals[column]
    for place in range(used):
        carried[place] = row_reaches(ballot.votes, place, levels)
    for column in range(ROW):
        either = true_bits + _count_flag(carried[true_bits:used], column)
        jaccards[column] = _count_flag(carried[:true_bits], column) * UNIT // max(either, 1)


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
    ragged `bits`. `weights` adds an axis of ROW temperatures. `truths` are the queries' rows.
    """
    queries, rankings, _ = structures.shape
    jaccards = np.zeros((queries, rankings, ROW, len(ks)), np.int64)
    ballot = Ballot(
        np.full(width, -1, np.int32),
        np.empty(width + 1, np.uint32),
        np.zeros((width, ROW)),
        np.empty(ROW),
        np.empty(ROW),
        np.empty(width, np.uint32),
    )
    for query in range(queries):
        truth = bits[offsets[truths[query]] : offsets[truths[query] + 1]]
        for ranking in range(rankings):
            for column in range(ROW):
                ballot.weights[column] = ballot.totals[column] = 0
            used, start = _vote(ballot, truth, int(np.int64(0))), 0
            voters, theirs = structures[query, ranking], weights[query, ranking]
            for step in range(len(ks)):
                new = slice(start, ks[step])
                used, start = _cast(ballot, voters[new], theirs[new], bits, offsets, used), ks[step]
                _count(ballot, len(truth), used, jaccards[query, ranking, :, step])
            for bit in ballot.bits[:used]:
                ballot.places[bit] = -1
            for place in range(used * ROW):
                ballot.votes.flat[place] = 0
    return jaccards
