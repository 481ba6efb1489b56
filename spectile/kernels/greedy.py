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
from spectile.kernels.instructions import LANES, lanes_from, lowest_bit, popcount, prefetch
from spectile.kernels.lookup import Lookup, fill, nearby
from spectile.kernels.sieve import Sieve
from spectile.kernels.top_k import Batch, insert, sort_batch

# Counting the heavier peaks is quadratic but vectorises, so it beats a sort up to this size.
COUNTING_SORT_PEAKS = 1024
SHIFTED_CLAIM = 2**48
# Peaks above this weight often settle a pair, so they are matched before the rest are sifted.
HEAVY = 0.15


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
    """Order each spectrum by falling weight, then falling m/z, and tag its peaks for the sieve.

    `batch` has room for LANES more than any spectrum.
    """
    order, ranked = batch
    keys = order[len(order) // 2 :].view(np.int32)
    for row in range(len(offsets) - 1):
        start, size = offsets[row], offsets[row + 1] - offsets[row]
        own = weights[start : start + size]
        if size <= COUNTING_SORT_PEAKS:
            for peak in range(size):
                # Positive floats rank as their bits do. The last bits make each key unique.
                keys[peak] = np.float32(own[peak]).view(np.int32) & -COUNTING_SORT_PEAKS | peak
            for peak in range(LANES):
                keys[size + peak] = 0
            for peak in range(size):
                place = 0
                for others in range(0, size, LANES):
                    place += popcount(lanes_from(keys, others, keys[peak] + 1))
                order[place] = -peak
            for place in range(size):
                insert(order, ranked, place, order[place], own[-order[place]])
        else:
            for peak in range(size):
                order[peak], ranked[peak] = -peak, own[peak]
            sort_batch(batch, size)
        for place in range(size):
            peak = start - order[place]
            peaks[start + place, 0], peaks[start + place, 1] = mz[peak], ranked[place]
            tags[start + place] = sieve.tag_of(mz[peak], ranked[place], density)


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


class Progress(NamedTuple):
    missing: float  # from the floor
    matches: int
    # What is left of each spectrum's squared norm bounds what the score can still gain.
    query_left: float
    library_left: float


@inlined
def _propose(
    scorer: GreedyScorer, weights: Floats, peak: int, shift: float, kinds: range, so_far: Progress
) -> Progress:
    """A library peak claims a query peak, and whichever peak it displaces claims again."""
    missing, matches, query_left, library_left = so_far
    library_left -= scorer.peaks[peak, 1] ** 2
    while True:
        partner, product, claim = _best_partner(scorer, weights, peak, shift, kinds)
        if partner < 0:
            return Progress(missing, matches, query_left, library_left)
        held, holder = scorer.products[partner], scorer.holders[partner]
        scorer.products[partner], scorer.holders[partner] = product, claim
        missing -= product - held
        if held == 0:
            scorer.held[matches] = partner
            return Progress(missing, matches + 1, query_left - weights[partner] ** 2, library_left)
        peak = -holder % SHIFTED_CLAIM


@inlined
def _hopeless(so_far: Progress, most: float) -> bool:
    """Whether the floor is out of reach, if the peaks that are left add at most `most`."""
    missing, _, query_left, library_left = so_far
    return (missing > most) | (missing * abs(missing) > query_left * library_left)


@inlined
def _match(scorer: GreedyScorer, query: int, slot: int, floor: float) -> Progress:
    weights = scorer.query_weights[scorer.query_offsets[query] :]
    precursor = scorer.query_precursors[query]
    shift = scorer.precursors[slot] - precursor
    apart = abs(shift) > scorer.absolute + scorer.relative * precursor
    kinds = range(not scorer.direct, 1 + (scorer.shifted and (apart or not scorer.direct)))

    start, stop = scorer.offsets[slot], scorer.offsets[slot + 1]
    so_far = Progress(floor - 1e-9, 0, 1 + 1e-9, 1 + 1e-9)
    while floor > 2 * HEAVY and start < stop and scorer.peaks[start, 1] > HEAVY:
        so_far = _propose(scorer, weights, start, shift, kinds, so_far)
        if _hopeless(so_far, 1.0):
            return so_far
        start += 1

    moved = sieve.position(shift, scorer.sieve.density) if kinds.stop == 2 else 0
    shifts = moved * kinds.start, moved
    most = sieve.sift(scorer.sieve, start, stop, shifts)
    for word, first in enumerate(range(start, stop, sieve.WORD)):
        passed = scorer.sieve.passed[word]
        while passed:
            if _hopeless(so_far, most):
                return so_far
            peak, passed = first + lowest_bit(passed), passed & (passed - 1)
            most -= sieve.most_from(scorer.sieve, peak, shifts)
            so_far = _propose(scorer, weights, peak, shift, kinds, so_far)
    return so_far


@implements(search.score_pair, GreedyScorer)
def _score_pair(scorer: GreedyScorer, query: int, slot: int, floor: float) -> tuple[float, int]:
    missing, matches, _, _ = _match(scorer, query, slot, floor)
    score = 0.0
    for partner in scorer.held[:matches]:
        score += scorer.products[partner]
        scorer.products[partner] = 0
    return (-np.inf if missing > 0 else min(score, 1.0)), matches
