"""Rank a library by token cosine + alpha x formula similarity, for many (w, alpha) at once.

The library's slots are grouped by formula. The second term is the same within a group, so the
group's best cosine tells whether any member can enter a ranking.
"""

from typing import NamedTuple

import numpy as np

from spectile.arrays import Array, Floats, Ints
from spectile.kernels.compiler import kernel, subroutine
from spectile.kernels.instructions import LANES, lanes_from, lowest_bit
from spectile.kernels.top_k import clear, insert, outranks


class TokenIndex(NamedTuple):
    starts: Ints  # (tokens + 1,) where each token's postings start
    slots: Array  # (postings,) uint32
    weights: Floats  # (postings,)
    groups: Ints  # (formulas + 1,) where each formula's slots start
    row_of: Ints  # (slots,)
    slot_of: Ints  # (rows,)
    group_of: Ints  # (slots,)


@subroutine
def _dot(index: TokenIndex, tokens: Ints, weights: Floats, cosines: Floats) -> None:
    for slot in range(len(cosines)):
        cosines[slot] = 0
    for place in range(len(tokens)):
        run = slice(index.starts[tokens[place]], index.starts[tokens[place] + 1])
        slots, theirs, ours = index.slots[run], index.weights[run], weights[place]
        for posting in range(len(slots)):
            cosines[slots[posting]] += ours * theirs[posting]


@subroutine
def _group_maxima(cosines: Floats, groups: Ints, maxima: Floats) -> None:
    bits, largest = cosines.view(np.int64), maxima.view(np.int64)  # integer maxima vectorise
    for group in range(len(maxima)):
        members, best = bits[groups[group] : groups[group + 1]], 0
        for member in range(len(members)):
            best = max(best, members[member])
        largest[group] = best


@subroutine
def _bray_curtis(
    counts: Floats, library_counts: Floats, heteroatom_weights: Floats, sums: Floats, out: Floats
) -> None:
    """`out[i]`: the similarity to each library formula under the i-th weight. `sums` is scratch."""
    for place in range(sums.size):
        sums.flat[place] = 0
    for element in range(len(counts)):
        ours, theirs = counts[element], library_counts[element]
        apart, together = sums[2 * (element >= 2)], sums[2 * (element >= 2) + 1]
        for group in range(len(theirs)):
            apart[group] += abs(ours - theirs[group])
            together[group] += ours + theirs[group]
    for place in range(len(heteroatom_weights)):
        w, similarity = heteroatom_weights[place], out[place]
        for group in range(len(similarity)):
            distance = sums[0, group] + w * sums[2, group]
            similarity[group] = 1 - distance / (sums[1, group] + w * sums[3, group])


@subroutine
def _rank(
    index: TokenIndex,
    cosines: Floats,
    maxima: Floats,
    alpha: float,
    similarity: Floats,
    seeds: Ints,
    seeded: Array,
    promising: Array,
    rows: Ints,
    scores: Floats,
) -> None:
    """One ranking. `seeds`, the rows of a similar one, set a high score to beat at once."""
    clear(rows, scores)
    for place in range(len(seeds)):
        slot = index.slot_of[seeds[place]]
        seeded[slot] = True
        score = cosines[slot] + alpha * similarity[index.group_of[slot]]
        insert(rows, scores, place, seeds[place], score)
    last = len(rows) - 1
    to_beat = scores[last]
    for group in range(len(maxima)):
        promising[group] = maxima[group] + alpha * similarity[group] >= to_beat
    for first in range(0, len(maxima), LANES):
        lanes = lanes_from(promising, first, 1)
        while lanes:
            group, lanes = first + lowest_bit(lanes), lanes & (lanes - 1)
            bonus = alpha * similarity[group]
            if maxima[group] + bonus < to_beat:
                continue
            for slot in range(np.uint64(index.groups[group]), np.uint64(index.groups[group + 1])):
                score = cosines[slot] + bonus
                if score >= to_beat and not seeded[slot]:
                    row = index.row_of[slot]
                    if outranks(score, row, to_beat, rows[last]):
                        insert(rows, scores, last, row, score)
                        to_beat = scores[last]
    for row in seeds:
        seeded[index.slot_of[row]] = False


@kernel
def rank(
    index: TokenIndex,
    library_counts: Floats,
    tokens: Ints,
    weights: Floats,
    offsets: Ints,
    counts: Floats,
    heteroatom_weights: Floats,
    weight_of: Ints,
    alphas: Floats,
    k: int,
) -> tuple[Ints, Floats]:
    """Rows and scores, (queries, rules, k), where k is at most the library's size.

    Rule r has `alphas[r]` and w = `heteroatom_weights[weight_of[r]]`. `library_counts` is
    (elements, groups) and `counts` (queries, elements), carbon and hydrogen first. It is fastest
    when the queries of one formula lie together.
    """
    groups = len(index.groups) - 1
    rows = np.empty((len(counts), len(alphas), k), np.int64)
    scores = np.empty((len(counts), len(alphas), k))
    cosines, seeded = np.empty(len(index.row_of)), np.zeros(len(index.row_of), np.bool_)
    maxima, sums = np.empty(groups), np.empty((4, groups))
    similarities = np.empty((len(heteroatom_weights), groups))
    seeds, promising = rows[0, 0, :0], np.zeros(groups + LANES, np.int32)
    for query in range(len(counts)):
        changed = query == 0
        for element in range(counts.shape[1]):
            changed |= counts[query, element] != counts[query - 1, element]
        if changed:
            _bray_curtis(counts[query], library_counts, heteroatom_weights, sums, similarities)
        own = slice(offsets[query], offsets[query + 1])
        _dot(index, tokens[own], weights[own], cosines)
        _group_maxima(cosines, index.groups, maxima)
        for rule in range(len(alphas)):
            found, similarity = rows[query, rule], similarities[weight_of[rule]]
            _rank(
                index, cosines, maxima, alphas[rule], similarity, seeds, seeded, promising, found,
                scores[query, rule],
            )  # fmt: skip
            seeds = found
    return rows, scores


@kernel
def group_best(
    index: TokenIndex, tokens: Ints, weights: Floats, offsets: Ints
) -> tuple[Floats, Ints]:
    """Each group's best cosine and the first row that has it, both (queries, groups)."""
    shape = len(offsets) - 1, len(index.groups) - 1
    maxima, rows, cosines = np.empty(shape), np.empty(shape, np.int64), np.empty(len(index.row_of))
    for query in range(shape[0]):
        own = slice(offsets[query], offsets[query + 1])
        _dot(index, tokens[own], weights[own], cosines)
        _group_maxima(cosines, index.groups, maxima[query])
        for group in range(shape[1]):
            slot = index.groups[group]
            while cosines[slot] < maxima[query, group]:
                slot += 1
            rows[query, group] = index.row_of[slot]
    return maxima, rows


@kernel
def slot_cosines(index: TokenIndex, tokens: Ints, weights: Floats, offsets: Ints) -> Floats:
    """Each query's cosine with each slot."""
    cosines = np.empty((len(offsets) - 1, len(index.row_of)))
    for query in range(len(cosines)):
        own = slice(offsets[query], offsets[query + 1])
        _dot(index, tokens[own], weights[own], cosines[query])
    return cosines


@kernel
def formula_similarities(counts: Floats, library_counts: Floats, w: float) -> Floats:
    """The weighted Bray-Curtis similarity, (queries, groups). The counts are as for `rank`."""
    similarities = np.empty((len(counts), library_counts.shape[1]))
    sums, weights = np.empty((4, library_counts.shape[1])), np.full(1, w)
    for query in range(len(counts)):
        _bray_curtis(counts[query], library_counts, weights, sums, similarities[query : query + 1])
    return similarities
