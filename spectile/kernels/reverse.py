"""Reverse scores of the greedy and the aligned measures, as scorers for the search engine.

Each wraps the forward scorer, and then scales the weights of the query's unmatched peaks.

Both have one bound. Let the weights have norm 1, D be the sum of the matched products, and M and L
the squared norms of the query's and the library's matched peaks. If an unmatched squared weight is
multiplied by c, the cosine is D / sqrt(M + c (1 - M)). Since D^2 <= M L, it is at most

    D / sqrt(c + (1 - c) D^2 / L),

which rises with D and with L. Two channels of the index sum an upper end of each. Shannon's measure
is at most the cosine of the roots.
"""

from typing import NamedTuple

import numpy as np

from spectile.arrays import Floats, Ints, Singles
from spectile.kernels import search, sieve
from spectile.kernels.aligned import AlignedScorer, library_column
from spectile.kernels.compiler import implements, inlined, subroutine
from spectile.kernels.greedy import GreedyScorer
from spectile.kernels.instructions import lowest_bit
from spectile.kernels.lookup import nearby
from spectile.kernels.measures import ENTROPY, POWER, POWERS, PRESENT, SQUARES, VALUE, measure

UNBOUNDED = 1e30


class ReverseGreedyScorer(NamedTuple):
    forward: GreedyScorer
    unmatched: float  # the factor on an unmatched query peak's weight


class ReverseAlignedScorer(NamedTuple):
    forward: AlignedScorer
    unmatched: float  # the factor on an unmatched query peak's value
    unmatched_count: float  # what such a peak counts in a binary measure
    squared_share: float  # c of the bound; NaN for a measure that has no bound
    terms: Floats  # (query peaks, 3): those of the matched peaks, normalised anew
    totals: Floats  # (3,)
    holders: Ints  # (query peaks,) the library peak that holds each, or -1
    held: Ints  # (query peaks,) a list of the peaks that are held


@subroutine
def _bound(squared_share: float, query_peaks: int, sums: Singles) -> None:
    """From D in `sums[0]` and L in `sums[1]`."""
    dots, norms = sums[0], sums[1]
    if np.isnan(squared_share):
        for slot in range(len(dots)):
            dots[slot] = UNBOUNDED if dots[slot] > 0 else 0
        return
    c, spare = min(squared_share, 1.0), 1 + 2e-7 * (query_peaks + 16)
    for slot in range(len(dots)):
        dot, norm = np.float64(dots[slot]), min(np.float64(norms[slot]), 1.0)
        bound = spare * dot / np.sqrt(c + (1 - c) * dot * dot / norm)
        dots[slot] = bound if dot > 0 else 0


@implements(search.load_query, ReverseGreedyScorer)
def _load_greedy(scorer: ReverseGreedyScorer, query: int) -> None:
    search.load_query(scorer.forward, query)


@implements(search.fetch_slot, ReverseGreedyScorer)
def _fetch_greedy(scorer: ReverseGreedyScorer, slot: int) -> None:
    search.fetch_slot(scorer.forward, slot)


@implements(search.sums_to_bounds, ReverseGreedyScorer)
def _bound_greedy(scorer: ReverseGreedyScorer, query: int, sums: Singles) -> None:
    offsets = scorer.forward.query_offsets
    _bound(scorer.unmatched**2, offsets[query + 1] - offsets[query], sums)


@implements(search.score_pair, ReverseGreedyScorer)
def _score_greedy(
    scorer: ReverseGreedyScorer, query: int, slot: int, floor: float
) -> tuple[float, int]:
    forward = scorer.forward
    # The query's norm cannot fall below the factor, so a low forward score settles the pair.
    lowest = floor * min(scorer.unmatched, 1.0) - 1e-9 if floor > 0 else -np.inf
    dot, matches = search.score_pair(forward, query, slot, lowest)
    if dot <= 0:
        return dot, matches
    weights, matched = forward.query_weights[forward.query_offsets[query] :], 0.0
    for peak in forward.held[:matches]:
        matched += weights[peak] ** 2
    norm = np.sqrt(matched + scorer.unmatched**2 * max(1 - matched, 0.0))
    return min(dot / norm, 1.0), matches


@implements(search.load_query, ReverseAlignedScorer)
def _load_aligned(scorer: ReverseAlignedScorer, query: int) -> None:
    search.load_query(scorer.forward, query)


@implements(search.fetch_slot, ReverseAlignedScorer)
def _fetch_aligned(scorer: ReverseAlignedScorer, slot: int) -> None:
    search.fetch_slot(scorer.forward, slot)


@implements(search.sums_to_bounds, ReverseAlignedScorer)
def _bound_aligned(scorer: ReverseAlignedScorer, query: int, sums: Singles) -> None:
    offsets = scorer.forward.queries.offsets
    _bound(scorer.squared_share, offsets[query + 1] - offsets[query], sums)


@inlined
def _heaviest_to_win(
    scorer: ReverseAlignedScorer, query_terms: Floats, mz: Floats, terms: Floats, peak: int
) -> int:
    """The heaviest query peak in reach that no heavier library peak holds, or -1.

    Among equal values, the lower m/z comes first on either side.
    """
    lookup, value = scorer.forward.lookup, terms[peak, VALUE]
    first, limit = nearby(lookup, mz[peak], 0.0)
    other, partner, heaviest = int(np.int64(first)), -1, -0.5
    while lookup.mz[other] <= limit:
        in_reach = abs(lookup.mz[other] - mz[peak]) <= lookup.tolerances[other]
        if in_reach and query_terms[other, VALUE] > heaviest:
            holder = scorer.holders[other]
            rival = terms[holder, VALUE] if holder >= 0 else -0.5
            if value > rival or (value == rival and peak < holder):
                partner, heaviest = other, query_terms[other, VALUE]
        other += 1
    return partner


@subroutine
def _match_greedily(scorer: ReverseAlignedScorer, query_terms: Floats, slot: int) -> int:
    """Fill `pairs` as taking the largest sum of two values first would, and give their number."""
    forward = scorer.forward
    start, stop = forward.library.offsets[slot], forward.library.offsets[slot + 1]
    mz, terms, count = forward.library.mz[start:stop], forward.library.terms[start:stop], 0
    sieve.sift(forward.sieve, start, stop, (0, 0))
    for word, first in enumerate(range(0, stop - start, sieve.WORD)):
        passed = forward.sieve.passed[word]
        while passed:
            peak, passed = first + lowest_bit(passed), passed & (passed - 1)
            while peak >= 0:
                partner = _heaviest_to_win(scorer, query_terms, mz, terms, peak)
                if partner < 0:
                    break
                peak, scorer.holders[partner] = scorer.holders[partner], peak
                if peak < 0:
                    scorer.held[count] = partner
                    count += 1
    for pair in range(count):
        partner = scorer.held[pair]
        forward.pairs[pair, 0], forward.pairs[pair, 1] = scorer.holders[partner], partner
        scorer.holders[partner] = -1
    forward.pairs[count, 0] = -1
    return count


@subroutine
def _normalise_anew(
    scorer: ReverseAlignedScorer, query: int, library_terms: Floats, pairs: Ints
) -> bool:
    """Fill `terms` and `totals` with the unmatched peaks scaled. False if nothing is matched."""
    queries, order = scorer.forward.queries, scorer.forward.mix.order
    terms, totals = queries.terms[queries.offsets[query] :], queries.totals[query]
    values, squares, powers, shared = 0.0, 0.0, 0.0, 0
    for pair in range(len(pairs)):
        row, partner = pairs[pair, 0], pairs[pair, 1]
        if terms[partner, VALUE] >= 0 and library_terms[row, VALUE] >= 0:
            values += terms[partner, VALUE]
            squares += terms[partner, VALUE] ** 2
            powers += terms[partner, POWER]
            shared += 1
    if values == 0:
        return False
    # With every peak matched, the rounding of the differences must not count as a peak.
    factor = scorer.unmatched if shared < totals[PRESENT] else 0.0
    total = values + factor * max(1 - values, 0.0)
    logarithm, power = np.log(total), total**order
    scorer.totals[SQUARES] = (squares + factor**2 * max(totals[SQUARES] - squares, 0.0)) / total**2
    scorer.totals[POWERS] = (powers + factor**order * max(totals[POWERS] - powers, 0.0)) / power
    scorer.totals[PRESENT] = shared + scorer.unmatched_count * (totals[PRESENT] - shared)
    for pair in range(len(pairs)):
        partner = pairs[pair, 1]
        value = terms[partner, VALUE]
        scorer.terms[partner, VALUE] = value / total
        scorer.terms[partner, ENTROPY] = (terms[partner, ENTROPY] - value * logarithm) / total
        scorer.terms[partner, POWER] = terms[partner, POWER] / power
    return True


@implements(search.score_pair, ReverseAlignedScorer)
def _score_aligned(
    scorer: ReverseAlignedScorer, query: int, slot: int, floor: float
) -> tuple[float, int]:
    forward = scorer.forward
    if forward.one_to_one:
        count = _match_greedily(
            scorer, forward.queries.terms[forward.queries.offsets[query] :], slot
        )
        terms = forward.library.terms[forward.library.offsets[slot] :]
        totals = forward.library.totals[slot]
    else:
        count, terms, totals = library_column(forward, slot)
    pairs = forward.pairs[:count]
    if not _normalise_anew(scorer, query, terms, pairs):
        return 0.0, 0
    return measure(forward.mix, scorer.terms, scorer.totals, terms, totals, pairs)
