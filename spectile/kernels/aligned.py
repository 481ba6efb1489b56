"""Step M and the measures that follow it, as a scorer for the search engine."""

from typing import NamedTuple

import numpy as np

from spectile.arrays import Floats, Ints, Singles
from spectile.kernels import search, sieve
from spectile.kernels.compiler import implements, inlined, subroutine
from spectile.kernels.instructions import lowest_bit, prefetch
from spectile.kernels.lookup import Lookup, fill, nearby
from spectile.kernels.measures import (
    POWERS,
    PRESENT,
    Mix,
    binary_sum,
    describe,
    measure,
    renyi_scale,
)
from spectile.kernels.sieve import Sieve
from spectile.kernels.steps import Steps, apply_steps

# The rows of `limits`: the least and the most that a slot's totals can be, beside any query.
LEAST_POWERS, MOST_POWERS, FEWEST, MOST = range(4)
SPARE = 1 + 1e-6


class Side(NamedTuple):
    """A block as it enters step M, and its terms and totals if M merges none of its peaks."""

    mz: Floats
    values: Floats
    offsets: Ints
    terms: Floats  # (peaks, 3), or only the first column in a stored index
    totals: Floats  # (spectra, 3)


class AlignedScorer(NamedTuple):
    queries: Side
    library: Side
    limits: Floats  # (4, slots)
    mix: Mix
    later_steps: Steps  # those after M, for the library's column
    reads_mz: bool  # whether they read m/z, which M changes to the query's
    one_to_one: bool  # a query peak takes only the lowest free library peak, as in Li's entropy
    absolute: float
    relative: float
    lookup: Lookup
    sieve: Sieve
    ones: Floats  # a weight for each query peak, since the sieve bounds no score here
    pairs: Ints  # (peaks + 1, 2): a row of the library's column and its query peak; then -1
    column: Side  # room for that column


@implements(search.load_query, AlignedScorer)
def _load_query(scorer: AlignedScorer, query: int) -> None:
    offsets = scorer.queries.offsets
    mz = scorer.queries.mz[offsets[query] : offsets[query + 1]]
    fill(scorer.lookup, mz, scorer.absolute, scorer.relative)
    sieve.load(scorer.sieve, mz, scorer.ones, scorer.lookup.tolerances, 0.0)


@implements(search.fetch_slot, AlignedScorer)
def _fetch_slot(scorer: AlignedScorer, slot: int) -> None:
    start = scorer.library.offsets[slot]
    prefetch(scorer.sieve.tags, start)
    prefetch(scorer.sieve.tags, start + 16)
    prefetch(scorer.library.mz, start)
    prefetch(scorer.library.mz, start + 8)
    prefetch(scorer.library.terms, scorer.library.terms.shape[1] * start)
    prefetch(scorer.library.totals, 3 * slot)


@inlined
def _match(scorer: AlignedScorer, start: int, stop: int) -> tuple[int, bool]:
    """Give each peak to the lowest query peak in reach. How many were, and whether two to one."""
    lookup, count, last, merged = scorer.lookup, 0, -1, False
    sieve.sift(scorer.sieve, start, stop, (0, 0))
    for word, first in enumerate(range(start, stop, sieve.WORD)):
        passed = scorer.sieve.passed[word]
        while passed:
            peak, passed = first + lowest_bit(passed), passed & (passed - 1)
            prefetch(scorer.library.terms, scorer.library.terms.shape[1] * peak)
            mz = scorer.library.mz[np.uint64(peak)]
            lowest, limit = nearby(lookup, mz, 0.0)
            other = np.uint64(max(int(lowest), last + scorer.one_to_one))
            while lookup.mz[other] <= limit:
                if abs(lookup.mz[other] - mz) <= lookup.tolerances[other]:
                    merged |= np.int64(other) == last
                    last = int(np.int64(other))
                    scorer.pairs[count, 0], scorer.pairs[count, 1] = peak - start, last
                    count += 1
                    break
                other += np.uint64(1)
    scorer.pairs[count, 0] = -1
    return count, merged


@subroutine
def _build_column(scorer: AlignedScorer, mz: Floats, values: Floats) -> int:
    """The library's column of the aligned table, through the later steps. Gives its pairs."""
    column, pairs = scorer.column, scorer.pairs
    rows, read, written = 0, 0, 0
    for peak in range(len(mz)):
        moved = mz[peak]
        if pairs[read, 0] == peak:
            partner, read = pairs[read, 1], read + 1
            if written and partner == pairs[written - 1, 1]:
                column.values[rows - 1] += values[peak]
                continue
            pairs[written, 0], pairs[written, 1] = rows, partner
            moved, written = scorer.lookup.mz[partner], written + 1
        column.mz[rows], column.values[rows] = moved, values[peak]
        rows += 1
    pairs[written, 0] = -1
    apply_steps(scorer.later_steps, column.mz[:rows], column.values[:rows])
    describe(scorer.mix, column.values[:rows], column.terms, column.totals[0])
    return written


@inlined
def library_column(scorer: AlignedScorer, slot: int) -> tuple[int, Floats, Floats]:
    """Align a slot to the loaded query: the number of `pairs`, and its terms and totals."""
    library = scorer.library
    span = slice(library.offsets[slot], library.offsets[slot + 1])
    count, merged = _match(scorer, span.start, span.stop)
    terms, totals = library.terms[span], library.totals[slot]
    if merged or (count and scorer.reads_mz):
        count = _build_column(scorer, library.mz[span], library.values[span])
        terms, totals = scorer.column.terms, scorer.column.totals[0]
    return count, terms, totals


@implements(search.score_pair, AlignedScorer)
def _score_pair(scorer: AlignedScorer, query: int, slot: int, floor: float) -> tuple[float, int]:
    queries = scorer.queries
    count, terms, totals = library_column(scorer, slot)
    ours = queries.terms[queries.offsets[query] :]
    return measure(scorer.mix, ours, queries.totals[query], terms, totals, scorer.pairs[:count])


@subroutine
def _bound_powers(mix: Mix, ours: float, least: Floats, most: Floats, sums: Singles) -> None:
    """From sums that bound twice the numerator of Tsallis's measure, to the two measures."""
    tsallis, renyi, order = mix.tsallis, mix.renyi, mix.order
    spread, gain = (1 - order) * np.log(2.0), 2 ** (order - 1) - 1
    if renyi and order > 1:
        for slot in range(len(least)):
            if sums[slot] > 0:
                numerator = np.log1p(gain * min(2 * SPARE * sums[slot] / (ours + least[slot]), 1.0))
                scale = min(
                    renyi_scale(order, ours, least[slot]), renyi_scale(order, ours, most[slot])
                )
                nearest = min(max(ours, least[slot]), most[slot])
                if scale > 1e-8:
                    sums[slot] = min(SPARE * numerator / scale + 1e-30, 1e30)
                else:  # negative, unless the denominator can come near 0
                    sums[slot] = 1e-30 if renyi_scale(order, ours, nearest) < -1e-8 else 1e30
        return
    for slot in range(len(least)):
        nearest = min(max(ours, least[slot]), most[slot])
        unlike = ((ours - nearest) / (ours + nearest)) ** 2 / 2
        # Below q = 1, Renyi's measure is convex in Tsallis's, so it lies under the chord.
        share = tsallis + renyi * abs(spread) / (abs(spread) + unlike)
        sums[slot] = share * SPARE * min(2 * sums[slot] / (ours + least[slot]), 1.0)


@subroutine
def _bound_counts(mix: Mix, ours: float, fewest: Floats, most: Floats, sums: Singles) -> None:
    weights = mix.binary
    for slot in range(len(most)):
        shared = min(np.rint(np.float64(sums[slot])), ours, most[slot])
        theirs = max(fewest[slot], shared, 1.0)
        bound = binary_sum(weights, shared, ours, theirs, max(ours, most[slot]))
        sums[slot] = SPARE * bound if most[slot] > 0 else 0


@subroutine
def _add(source: Singles, target: Singles) -> None:
    for slot in range(len(source)):
        target[slot] += source[slot]


@implements(search.sums_to_bounds, AlignedScorer)
def _sums_to_bounds(scorer: AlignedScorer, query: int, sums: Singles) -> None:
    """The channels are those of `aligned_bounds.channels`, in its order."""
    mix, limits, totals = scorer.mix, scorer.limits, scorer.queries.totals[query]
    if totals[PRESENT] == 0:
        for slot in range(sums.shape[1]):
            sums[0, slot] = 0
        return
    last = len(sums) - 1
    if mix.any_binary:
        _bound_counts(mix, totals[PRESENT], limits[FEWEST], limits[MOST], sums[last])
    if mix.tsallis or mix.renyi:
        if mix.order > 2:
            _add(sums[1], sums[0])
        _bound_powers(mix, totals[POWERS], limits[LEAST_POWERS], limits[MOST_POWERS], sums[0])
    for channel in range(1 + ((mix.tsallis or mix.renyi) > 0 and mix.order > 2), len(sums)):
        _add(sums[channel], sums[0])
