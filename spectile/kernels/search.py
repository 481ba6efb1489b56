"""Exact best k without scoring every pair: bound all the scores, then verify the promising ones.

For one query, the weight products of all candidate peak pairs are summed into a slot for each
library spectrum. The sum bounds the score, so only slots whose bound reaches the k-th best score
are scored exactly. docs/design.md derives the bounds.

A family of similarities takes part through a named tuple, its scorer, for which it `implements`
the four steps below.
"""

from typing import Any, NamedTuple

import numpy as np

from spectile.arrays import Array, Floats, Ints, Singles
from spectile.kernels.compiler import inlined, lean_kernel, subroutine
from spectile.kernels.instructions import LANES, lanes_from, lowest_bit
from spectile.kernels.postings import Postings, accumulate, count_work
from spectile.kernels.top_k import Batch, offer, outranks, settle

# The work of one exact score, and of clearing and scanning one slot, counted in postings.
VERIFY_WORK = 100.0
SLOT_WORK = 0.1
# The work for each slot that the first round will pay to tighten the bounds by 1, up to k = 10.
FIRST_PRICE = 0.8
SMALLEST_SUM = 1e-37
FETCH_AHEAD = 12


def load_query(scorer: Any, query: int) -> None:
    """Get ready to score one query against many slots."""


def fetch_slot(scorer: Any, slot: int) -> None:
    """Start to fetch from memory what `score_pair` will read."""


def score_pair(scorer: Any, query: int, slot: int, floor: float) -> tuple[float, int]:
    """The score and the matched peaks. It may give up with -inf on a score below `floor`."""
    raise NotImplementedError


def sums_to_bounds(scorer: Any, query: int, sums: Singles) -> None:
    """Turn `sums` (channels, slots) into bounds in `sums[0]`. Only a score of 0 has bound 0."""


class Probes(NamedTuple):
    """The queries' peaks, as the index sees them."""

    offsets: Ints
    factors: Singles  # (channels, peaks)
    windows: Array  # (axes, peaks, 2) uint32


class Pool(NamedTuple):
    """Query q may pair with the slots `order[starts[q]:stops[q]]` that share a flag with it."""

    order: Ints
    ranks: Ints  # each slot's place in `order`
    starts: Ints
    stops: Ints
    query_flags: Array  # uint8
    slot_flags: Array
    rows: Ints  # each slot's library row, rising
    min_score: float
    min_matches: int
    ceiling: float  # no score is higher
    # Retention indices may differ by at most the tolerance. NaN pairs with all.
    query_indices: Floats
    slot_indices: Floats
    index_tolerance: float  # inf for no limit, and the indices are then not read


class Workspace(NamedTuple):
    sums: Singles  # (channels, at least slots), a multiple of the groups long
    maxima: Array  # (groups,) int32: the bits of the largest of sums[0, group::groups]
    verified_for: Array  # (slots,) int32: the last turn in which the slot was scored
    turn: Array  # (1,) int32: it counts queries, so that a workspace never needs clearing
    candidates: Ints  # (slots,)
    bounds: Floats  # (slots,) of the candidates
    work: Singles  # (query peaks, tiers)
    depths: Array  # (query peaks,) uint8
    batch: Batch


class Slack(NamedTuple):
    """What the sums leave out."""

    capped: float  # at most this comes from the tiers that were not visited
    skipped: float  # the norm of the query peaks that were not looked up
    rounding: float  # float32 may have lost this share


@inlined
def may_pair(pool: Pool, query: int, slot: int) -> bool:
    start, stop = pool.starts[query], pool.stops[query]
    inside = stop - start == len(pool.ranks) or start <= pool.ranks[slot] < stop
    if pool.index_tolerance < np.inf:
        apart = abs(pool.query_indices[query] - pool.slot_indices[slot])
        inside &= not apart > pool.index_tolerance
    return bool(inside & (pool.query_flags[query] & pool.slot_flags[slot] != 0))


@subroutine
def _verify(
    scorer: Any,
    pool: Pool,
    query: int,
    slots: Ints,
    bounds: Floats,
    rows: Ints,
    scores: Floats,
    batch: Batch,
) -> None:
    waiting = 0
    for slot in slots[:FETCH_AHEAD]:
        fetch_slot(scorer, slot)
    for place in range(len(slots)):
        if place + FETCH_AHEAD < len(slots):
            fetch_slot(scorer, slots[place + FETCH_AHEAD])
        slot, bound = slots[place], min(bounds[place], pool.ceiling)
        # The row is a miss in the cache, so it is read only where it can decide.
        if bound > scores[-1] or (bound == scores[-1] and pool.rows[slot] < rows[-1]):
            floor = max(scores[-1], pool.min_score)
            score, matches = score_pair(scorer, query, slot, floor)
            if score >= floor and matches >= pool.min_matches:
                waiting = offer(rows, scores, batch, waiting, pool.rows[slot], score)
    settle(rows, scores, batch, waiting)


@subroutine
def _plan(index: Postings, factors: Singles, space: Workspace, price: float) -> tuple[Slack, float]:
    """Choose each peak's depth so that work + price x slack is least; gives slack and work."""
    tiers = len(index.caps) - 1
    capped, skipped, total = 0.0, 0.0, 0.0
    for peak in range(len(factors)):
        factor = float(factors[peak])
        depth, least = 0, price * 2 * factor * factor
        for tier in range(tiers):
            cost = space.work[peak, tier] + price * factor * index.caps[tier + 1]
            if cost <= least:
                depth, least = tier + 1, cost
        if price == np.inf:
            depth = tiers
        space.depths[peak] = depth
        if depth == 0:
            skipped += factor * factor
        else:
            capped += factor * index.caps[depth]
            total += space.work[peak, depth - 1]
    spare = 1 + 1e-6
    rounding = 1.2e-7 * (len(factors) + 8)
    return Slack(capped * spare, min(np.sqrt(skipped) * spare, 1.0), rounding), total


@inlined
def _sum_needed(score: float, slack: Slack) -> float:
    """No slot with a smaller sum reaches `score`."""
    score = max(score, 0.0)
    if slack.skipped > 0:
        # Library weight that matches the peaks looked up cannot also match the skipped ones.
        score, kept = min(score, 1.0) - 1e-9, np.sqrt(1 - slack.skipped**2)
        score = kept * (score * kept - np.sqrt(1 - score**2) * slack.skipped)
    return (score - slack.capped) / (1 + slack.rounding)


@inlined
def _best_possible(total: float, slack: Slack) -> float:
    """The inverse of `_sum_needed`."""
    visited = total * (1 + slack.rounding) + slack.capped
    if slack.skipped == 0:
        return visited
    kept = 1 - slack.skipped**2
    if visited >= kept:
        return np.inf
    return float(visited + slack.skipped * np.sqrt(1 - visited**2 / kept) + 1e-9)


@inlined
def _bits(value: float) -> int:
    # Floats that are not negative rank as their bits do, and integer comparisons vectorise.
    return int(np.float32(max(value, SMALLEST_SUM)).view(np.int32)) - 1


@subroutine
def _find_maxima(sums: Array, maxima: Array) -> None:
    groups = len(maxima)
    for group in range(groups):
        maxima[group] = sums[group]
    for start in range(groups, len(sums), groups):
        part = sums[start : start + groups]
        for group in range(groups):
            maxima[group] = max(maxima[group], part[group])


@subroutine
def _count_from(maxima: Array, cut: int) -> int:
    count, level = np.int32(0), np.int32(cut)
    for group in range(len(maxima)):
        count = np.int32(count + (maxima[group] >= level))
    return int(count)


@subroutine
def _cut_for(maxima: Array, low: int, wanted: int) -> int:
    """A cut, no lower than `low`, that `wanted` groups reach and few more."""
    high = _bits(64.0)
    while high - low > 64:
        middle = max((low + high) // 2, high - 2**26)
        count = _count_from(maxima, middle)
        if count < wanted:
            high = middle
        else:
            low = middle
            if count <= wanted + min(wanted // 2, 8 + wanted // 16):
                break
    return low


@subroutine
def _collect(space: Workspace, pool: Pool, query: int, cut: int, slack: Slack) -> int:
    """List the unverified slots whose sums reach `cut`, and give their number."""
    sums, groups = space.sums[0], len(space.maxima)
    bits = sums.view(np.int32)
    found = 0
    for first in range(0, groups, LANES):
        if lanes_from(space.maxima, first, cut):
            for start in range(first, len(sums), groups):
                lanes = lanes_from(bits, start, cut)
                while lanes:
                    space.candidates[found] = start + lowest_bit(lanes)
                    found += 1
                    lanes &= lanes - 1
    count, turn = 0, space.turn[0]
    for slot in space.candidates[:found]:
        fresh = space.verified_for[slot] != turn
        space.verified_for[slot] = turn
        space.candidates[count], space.bounds[count] = slot, _best_possible(sums[slot], slack)
        count += fresh & may_pair(pool, query, slot)
    return count


@subroutine
def _search_query(
    scorer: Any,
    index: Postings,
    probes: Probes,
    pool: Pool,
    space: Workspace,
    query: int,
    rows: Ints,
    scores: Floats,
) -> None:
    """Look up ever more of the postings, until few enough slots are left to verify."""
    peaks = slice(probes.offsets[query], probes.offsets[query + 1])
    windows, factors = probes.windows[:, peaks], probes.factors[0][peaks]
    slots = len(space.verified_for)
    count_work(index, windows, space.work)
    all_work = _plan(index, factors, space, np.inf)[1]
    price = FIRST_PRICE * slots * max(len(rows) / 10, 1) if len(index.caps) > 2 else np.inf
    last_work = -1.0
    while True:
        slack, work = _plan(index, factors, space, price)
        complete = slack.capped == 0 and slack.skipped == 0
        to_beat = max(scores[-1], pool.min_score)
        if not complete:
            if all_work < 2 * work + SLOT_WORK * slots:
                price = np.inf
                continue
            if work < 2 * last_work or (to_beat > 0 and _sum_needed(to_beat, slack) < to_beat / 3):
                price *= 1.5
                continue
        last_work = work + SLOT_WORK * slots / 2

        for channel in range(len(space.sums)):
            sums = space.sums[channel]
            for slot in range(len(sums)):
                sums[slot] = 0
            accumulate(index, channel, windows, probes.factors[channel][peaks], space.depths, sums)
        sums_to_bounds(scorer, query, space.sums)
        _find_maxima(space.sums[0].view(np.int32), space.maxima)

        # Verify in batches of falling sums, since each batch raises the score to beat.
        affordable = min((2 * work + SLOT_WORK * slots) / VERIFY_WORK, len(space.maxima) / 2)
        wanted, done = len(rows) + 4, 0
        while True:
            needed = _sum_needed(max(scores[-1], pool.min_score), slack)
            left = _count_from(space.maxima, _bits(needed))
            decisive = complete or needed > SMALLEST_SUM
            if done > 0 and not (complete or (decisive and left - done <= affordable)):
                break
            cut = _bits(needed)
            if left > wanted + min(wanted, 32 + wanted // 8):
                cut = _cut_for(space.maxima, cut, wanted)
            count = _collect(space, pool, query, cut, slack)
            chosen = space.candidates[:count]
            _verify(scorer, pool, query, chosen, space.bounds, rows, scores, space.batch)
            if cut == _bits(needed) and decisive:
                return
            done, wanted = wanted, 4 * wanted


@subroutine
def _offer_zeros(pool: Pool, space: Workspace, query: int, rows: Ints, scores: Floats) -> None:
    waiting, room = 0, 0
    while room < len(rows) and scores[-1 - room] <= 0:
        room += 1
    for slot in range(len(space.verified_for)):
        if room == 0 or not outranks(0.0, pool.rows[slot], scores[-1], rows[-1]):
            break
        if space.verified_for[slot] != space.turn[0] and may_pair(pool, query, slot):
            waiting = offer(rows, scores, space.batch, waiting, pool.rows[slot], 0.0)
            room -= 1
    settle(rows, scores, space.batch, waiting)


@lean_kernel
def search_index(
    scorer: Any,
    index: Postings,
    probes: Probes,
    pool: Pool,
    space: Workspace,
    queries: Ints,
    rows: Ints,
    scores: Floats,
) -> None:
    """Update the rankings `rows` and `scores` (all queries, k) of `queries` with one block."""
    for query in queries:
        space.turn[0] += 1
        load_query(scorer, query)
        _search_query(scorer, index, probes, pool, space, query, rows[query], scores[query])
        if pool.min_score <= 0 and pool.min_matches == 0:
            _offer_zeros(pool, space, query, rows[query], scores[query])


@lean_kernel
def search_pools(
    scorer: Any,
    pool: Pool,
    candidates: Ints,
    bounds: Floats,
    batch: Batch,
    queries: Ints,
    rows: Ints,
    scores: Floats,
) -> None:
    """As `search_index`, but pair by pair, for small pools. `bounds` is all inf."""
    for query in queries:
        count = 0
        for slot in pool.order[pool.starts[query] : pool.stops[query]]:
            candidates[count] = slot
            count += may_pair(pool, query, slot)
        if count:
            load_query(scorer, query)
            _verify(
                scorer, pool, query, candidates[:count], bounds, rows[query], scores[query], batch
            )


@lean_kernel
def score_pairs(scorer: Any, queries: Ints, slots: Ints, scores: Floats, matches: Ints) -> None:
    """Score listed pairs. It is fastest when a query's pairs lie together."""
    for pair in range(len(queries)):
        if pair == 0 or queries[pair] != queries[pair - 1]:
            load_query(scorer, queries[pair])
        scores[pair], matches[pair] = score_pair(scorer, queries[pair], slots[pair], -np.inf)
