"""Step M and the measures that follow it, as a scorer for the search engine."""

from typing import NamedTuple

import numpy as np

from spectile.arrays import Floats, Ints, Singles
from spectile.kernels import search
from spectile.kernels.compiler import implements, inlined, subroutine
from spectile.kernels.instructions import prefetch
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
from spectile.kernels.steps import Steps, apply_steps

# The rows of `limits`: the least and the most that a slot's totals can be, beside any query.
LEAST_POWERS, MOST_POWERS, FEWEST, MOST = range(4)
SPARE = 1 + 1e-6


class Side(NamedTuple):
    """A block as it enters step M, and its terms and totals if M merges none of its peaks."""

    mz: Floats
    values: Floats
    offsets: Ints
    terms: Floats  # (peaks, 3)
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
    partners: Ints  # (peaks,) for each row of the library's column, the query's peak or -1
    column: Side  # room for that column


@implements(search.load_query, AlignedScorer)
def _load_query(scorer: AlignedScorer, query: int) -> None:
    offsets = scorer.queries.offsets
    mz = scorer.queries.mz[offsets[query] : offsets[query + 1]]
    fill(scorer.lookup, mz, scorer.absolute, scorer.relative)


@implements(search.fetch_slot, AlignedScorer)
def _fetch_slot(scorer: AlignedScorer, slot: int) -> None:
    start = scorer.library.offsets[slot]
    prefetch(scorer.library.mz, start)
    prefetch(scorer.library.mz, start + 8)
    prefetch(scorer.library.terms, 3 * start)
    prefetch(scorer.library.totals, 3 * slot)


@inlined
def _match(lookup: Lookup, mz: Floats, one_to_one: bool, partners: Ints) -> tuple[bool, bool]:
    """Give each peak to the lowest query peak in reach. Whether any was, and any two to one."""
    last, merged = -1, False
    for peak in range(len(mz)):
        first, limit = nearby(lookup, mz[peak], 0.0)
        other = max(int(first), last + one_to_one)
        partners[peak] = -1
        while lookup.mz[other] <= limit:
            if abs(lookup.mz[other] - mz[peak]) <= lookup.tolerances[other]:
                merged |= other == last
                partners[peak] = last = other
                break
            other += 1
    return last >= 0, merged


@subroutine
def _build_column(scorer: AlignedScorer, mz: Floats, values: Floats) -> int:
    """The library's column of the aligned table, through the later steps. Gives its length."""
    column, partners, rows = scorer.column, scorer.partners, 0
    for peak in range(len(mz)):
        partner = partners[peak]
        if rows and partner >= 0 and partner == partners[rows - 1]:
            column.values[rows - 1] += values[peak]
        else:
            column.mz[rows] = scorer.lookup.mz[partner] if partner >= 0 else mz[peak]
            column.values[rows], partners[rows] = values[peak], partner
            rows += 1
    apply_steps(scorer.later_steps, column.mz[:rows], column.values[:rows])
    describe(scorer.mix, column.values[:rows], column.terms, column.totals[0])
    return rows


@implements(search.score_pair, AlignedScorer)
def _score_pair(scorer: AlignedScorer, query: int, slot: int, floor: float) -> tuple[float, int]:
    queries, library = scorer.queries, scorer.library
    span = slice(library.offsets[slot], library.offsets[slot + 1])
    matched, merged = _match(scorer.lookup, library.mz[span], scorer.one_to_one, scorer.partners)
    terms, totals, rows = library.terms[span], library.totals[slot], span.stop - span.start
    if merged or (matched and scorer.reads_mz):
        rows = _build_column(scorer, library.mz[span], library.values[span])
        terms, totals = scorer.column.terms, scorer.column.totals[0]
    ours = queries.terms[queries.offsets[query] :]
    return measure(scorer.mix, ours, queries.totals[query], terms, totals, scorer.partners[:rows])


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
