"""Greedy peak matching, with the pairs that matchms would choose.

matchms sorts all candidate pairs by weight product and takes them in turn. Here the library's
peaks, heaviest first, each claim the best query peak that no better pair holds, and a peak that
loses its partner claims again. That gives the same pairs with no list and no sort.
"""

from typing import NamedTuple

import numpy as np

from spectile.arrays import Array, Floats, Ints, Singles
from spectile.kernels import search, sieve
from spectile.kernels.compiler import implements, inlined, lean_kernel
from spectile.kernels.instructions import LANES, lanes_from, popcount, prefetch
from spectile.kernels.lookup import Lookup, fill, nearby
from spectile.kernels.sieve import Sieve
from spectile.kernels.top_k import Batch, sort_batch

# Counting the heavier peaks is quadratic but vectorises, so it beats a sort up to this size.
COUNTING_SORT_PEAKS = 1000
SHIFTED_CLAIM = 2**48


class GreedyScorer(NamedTuple):
    query_mz: Floats
    query_weights: Floats  # of norm 1 in each spectrum, like the library's
    query_offsets: Ints
    query_precursors: Floats
    peaks: Floats  # (library peaks, 2): m/z and weight, as `sort_by_weight` leaves them
    offsets: Ints
    precursors: Floats
    direct: bool  # whether peaks match at the same m/z
    shifted: bool  # whether they match at the same neutral loss
    absolute: float  # the tolerance is absolute + relative * the query's m/z
    relative: float
    lookup: Lookup
    sieve: Sieve
    products: Floats  # (query peaks,) of the pair that holds each; 0 if none does
    holders: Ints  # (query peaks,) that pair's `_claim`
    held: Array  # (query peaks,) uint32: a list of the peaks that are held


@lean_kernel
def scale_to_unit(weights: Floats, offsets: Ints, unit: Floats) -> None:
    """Scale each spectrum to norm 1, or leave it at 0."""
    for row in range(len(offsets) - 1):
        span = slice(offsets[row], offsets[row + 1])
        raw, scaled = weights[span], unit[span]
        largest, squares = 5e-324, 0.0
        for peak in range(len(raw)):
            largest = max(largest, raw[peak])
        for peak in range(len(raw)):
            scaled[peak] = raw[peak] / largest  # first, so that no square overflows
        for peak in range(len(raw)):
            squares += scaled[peak] * scaled[peak]
        norm = max(np.sqrt(squares), 1.0)
        for peak in range(len(raw)):
            scaled[peak] /= norm


@lean_kernel
def sort_by_weight(
    mz: Floats,
    weights: Floats,
    offsets: Ints,
    density: float,
    batch: Batch,
    peaks: Floats,
    tags: Array,
) -> None:
    """Order each spectrum by falling rounded weight, then falling m/z, and tag its peaks.

    `batch` has room for LANES more than any spectrum.
    """
    order, keys = batch.rows, batch.scores.view(np.int32)
    for row in range(len(offsets) - 1):
        start, size = offsets[row], offsets[row + 1] - offsets[row]
        own = weights[start : start + size]
        if size <= COUNTING_SORT_PEAKS:
            for peak in range(size):
                keys[peak] = sieve.rounded_up(own[peak]) << 12 | peak
            for peak in range(LANES):
                keys[size + peak] = 0
            for peak in range(size):
                place = 0
                for others in range(0, size, LANES):
                    place += popcount(lanes_from(keys, others, keys[peak] + 1))
                order[place] = -peak
        else:
            for peak in range(size):
                order[peak], batch.scores[peak] = -peak, sieve.rounded_up(own[peak])
            sort_batch(batch, size)
        for place in range(size):
            peak = start - order[place]
            peaks[start + place, 0], peaks[start + place, 1] = mz[peak], weights[peak]
            tags[start + place] = sieve.tag_of(mz[peak], weights[peak], density)


@implements(search.load_query, GreedyScorer)
def _load_query(scorer: GreedyScorer, query: int) -> None:
    span = slice(scorer.query_offsets[query], scorer.query_offsets[query + 1])
    mz, weights = scorer.query_mz[span], scorer.query_weights[span]
    fill(scorer.lookup, mz, scorer.absolute, scorer.relative)
    sieve.load(scorer.sieve, mz, weights, scorer.lookup.tolerances, scorer.query_precursors[query])


@implements(search.fetch_slot, GreedyScorer)
def _fetch_slot(scorer: GreedyScorer, slot: int) -> None:
    start = scorer.offsets[slot]
    prefetch(scorer.sieve.tags, start)
    prefetch(scorer.sieve.tags, start + 16)
    prefetch(scorer.peaks, 2 * start)
    prefetch(scorer.peaks, 2 * start + 8)
    prefetch(scorer.precursors, slot)


@implements(search.sums_to_bounds, GreedyScorer)
def _sums_to_bounds(scorer: GreedyScorer, query: int, sums: Singles) -> None:
    """Greedy matching takes some of the candidate pairs, so their sum is a bound already."""


@inlined
def _claim(shifted: int, peak: int) -> int:
    # Among equal products matchms takes the pair that it listed last: a shifted one before a
    # direct one, then the one with the higher library m/z, which here is the earlier peak.
    return shifted * SHIFTED_CLAIM - peak


@inlined
def _best_partner(
    scorer: GreedyScorer, weights: Floats, peak: int, shift: float, kinds: range
) -> tuple[int, float, int]:
    """The best query peak that a library peak can win, or -1; with its product and claim."""
    lookup, mz, weight = scorer.lookup, scorer.peaks[peak, 0], scorer.peaks[peak, 1]
    partner, best, best_claim = -1, 5e-324, 0
    for shifted in kinds:
        moved = shift if shifted else 0.0
        other, limit = nearby(lookup, mz, moved)
        while lookup.mz[other] <= limit:
            tolerance = lookup.tolerances[other]
            if mz - tolerance <= lookup.mz[other] + moved <= mz + tolerance:
                product, claim = weight * weights[other], _claim(shifted, peak)
                held = scorer.products[other]
                wins = product > held or (product == held and claim > scorer.holders[other])
                if wins and product >= best:
                    partner, best, best_claim = int(other), product, claim
            other = np.uint32(other + 1)  # type: ignore[assignment]
    return partner, best, best_claim


@implements(search.score_pair, GreedyScorer)
def _score_pair(scorer: GreedyScorer, query: int, slot: int, floor: float) -> tuple[float, int]:
    weights = scorer.query_weights[scorer.query_offsets[query] :]
    precursor = scorer.query_precursors[query]
    shift = scorer.precursors[slot] - precursor
    apart = abs(shift) > scorer.absolute + scorer.relative * precursor
    kinds = range(not scorer.direct, 1 + (scorer.shifted and (apart or not scorer.direct)))

    start = scorer.offsets[slot]
    count, left = sieve.sift(scorer.sieve, start, scorer.offsets[slot + 1], shift, kinds)
    missing, matches = floor - 1e-9, 0
    for passed in scorer.sieve.passed[:count]:
        if missing * sieve.UNIT**2 > left:
            break
        peak = start + np.int64(passed >> np.uint64(32))
        left -= np.int64(np.uint32(passed))
        while True:
            partner, product, claim = _best_partner(scorer, weights, peak, shift, kinds)
            if partner < 0:
                break
            held, holder = scorer.products[partner], scorer.holders[partner]
            scorer.products[partner], scorer.holders[partner] = product, claim
            missing -= product - held
            if held == 0:
                scorer.held[matches] = partner
                matches += 1
                break
            peak = -holder % SHIFTED_CLAIM

    score = 0.0
    for partner in scorer.held[:matches]:
        score += scorer.products[partner]
        scorer.products[partner] = 0
    return (-np.inf if missing > 0 else min(score, 1.0)), matches
