"""NIST's match factors, as a scorer for the search engine. docs/gcms.md defines them.

A spectrum is a set of nominal masses, kept as bits, with a level from 1 to 999 for each. A peak of
level 1 is *faint*: it counts only where the other spectrum has a peak that is not. The bits alone
give the numbers of shared peaks and of ratios, and with the index's sum, these bound the factor.
"""

from typing import Any, NamedTuple

import numpy as np

from spectile.arrays import Array, Floats, Ints, Singles
from spectile.kernels import search
from spectile.kernels.compiler import implements, inlined, lean_kernel, subroutine
from spectile.kernels.instructions import lowest_bit, popcount, prefetch

WORD = 64
TOP_LEVEL = 999
# NIST takes half a point off, so that rounding gives at most 999.
HALF_POINT = 0.0005
# The columns of `words`.
PRESENT, STRONG = range(2)
# The columns of `by_mass`, for a query level u: w sqrt(u), sqrt(u), its inverse, and w u.
FACTOR, ROOT, INVERSE_ROOT, WEIGHT = range(4)
ONE = np.uint64(1)
# The fields of `counts`. Its lowest bit is the carry from word to word.
SHARED_SHIFT, LINKED_SHIFT = 16, 1


class Levels(NamedTuple):
    """A block of spectra. A peak's weight is w x level, where w is its mass or else 1."""

    masses: Array  # (peaks,) uint16
    levels: Array  # (peaks,) uint16
    offsets: Ints
    starts: Array  # (spectra,) uint16: no comparison with the spectrum starts below this mass
    words: Array  # (words, 2) uint64: a bit for each mass, from 0 to the spectrum's highest
    word_offsets: Ints
    tails: Floats  # (peaks,): the weight of the strong peaks from this one up
    steps: Singles  # (peaks,): the root of its level over the last one's; NaN if that is faint


class NistScorer(NamedTuple):
    queries: Levels
    library: Levels
    identity: bool  # whether masses weigh peaks, and ratios of neighbouring peaks count
    unmatched: float  # the share of their weight that peaks only in the query keep
    roots: Floats  # (levels, 2): the root of each, and its inverse
    inverse_tails: Singles  # (cuts, slots): 1 / `tails`, from each of some masses up
    word_columns: Array  # (first words, 2, slots): the library's `words`, word by word
    cuts: Ints  # (queries,): the first row of `inverse_tails` that is not below the start
    # The loaded query.
    words: Array  # (words of the longest spectrum, 2), zero past its end
    by_mass: Floats  # (masses, 4), valid where it has a peak
    steps: Singles  # (masses,), the same
    query_tails: Floats  # (masses,)
    inverse_query_tails: Singles
    cosines: Singles  # (slots,): bounds on F, once `bounded[0]`
    bounded: Array
    counts: Array  # (slots,) uint64: the shared peaks and the ratios of each, at most
    links: Array  # (words, 2) uint64: a pair's shared peaks, and those that follow another


@lean_kernel
def describe_block(block: Levels, identity: bool) -> None:
    """Fill `words`, which start at zero, `tails` and `steps`."""
    for row in range(len(block.starts)):
        total = 0.0
        for peak in range(block.offsets[row + 1] - 1, block.offsets[row] - 1, -1):
            mass, level = np.int64(block.masses[peak]), np.int64(block.levels[peak])
            word, bit = block.word_offsets[row] + mass // WORD, ONE << np.uint64(mass % WORD)
            block.words[word, PRESENT] |= bit
            if level > 1:
                block.words[word, STRONG] |= bit
                total += level * (mass if identity else 1)
            block.tails[peak] = total
            last = block.levels[peak - 1] if peak > block.offsets[row] else np.uint16(0)
            block.steps[peak] = (
                np.sqrt(np.float32(level) / np.float32(last)) if last > 1 else np.nan
            )


@lean_kernel
def invert_tails(block: Levels, cuts: Ints, inverses: Singles) -> None:
    """Fill `inverses` (spectra, cuts) with 1 / the strong weight from each cut up, at most 1."""
    for row in range(len(block.starts)):
        cut = 0
        for peak in range(block.offsets[row], block.offsets[row + 1]):
            if cut == len(cuts):
                break
            inverse = 1 / max(block.tails[peak], 1.0)
            while cut < len(cuts) and cuts[cut] <= block.masses[peak]:
                inverses[row, cut] = inverse
                cut += 1
        for beyond in range(cut, len(cuts)):
            inverses[row, beyond] = 1


@implements(search.load_query, NistScorer)
def _load_query(scorer: NistScorer, query: int) -> None:
    queries = scorer.queries
    first, stop = queries.word_offsets[query], queries.word_offsets[query + 1]
    for word in range(len(scorer.words)):
        for column in range(2):
            if first + word < stop:
                scorer.words[word, column] = queries.words[first + word, column]
            else:
                scorer.words[word, column] = 0
    filled = 0
    for peak in range(queries.offsets[query], queries.offsets[query + 1]):
        mass, level = int(np.int64(queries.masses[peak])), np.int64(queries.levels[peak])
        w, root = (mass if scorer.identity else 1), scorer.roots[level, 0]
        row = scorer.by_mass[mass]
        row[FACTOR], row[ROOT], row[WEIGHT] = w * root, root, w * level
        row[INVERSE_ROOT] = scorer.roots[level, 1]
        scorer.steps[mass] = queries.steps[peak]
        tail = queries.tails[peak]
        inverse = 1 / max(tail, 1.0)
        for below in range(filled, min(mass + 1, len(scorer.query_tails))):
            scorer.query_tails[below], scorer.inverse_query_tails[below] = tail, inverse
        filled = mass + 1
    for above in range(filled, len(scorer.query_tails)):
        scorer.query_tails[above], scorer.inverse_query_tails[above] = 0, 1
    scorer.bounded[0] = False


@implements(search.fetch_slot, NistScorer)
def _fetch_slot(scorer: NistScorer, slot: int) -> None:
    library = scorer.library
    prefetch(library.words, 2 * library.word_offsets[slot])
    prefetch(library.words, 2 * library.word_offsets[slot] + 7)
    prefetch(library.steps, library.offsets[slot])
    prefetch(library.steps, library.offsets[slot] + 16)
    prefetch(library.steps, library.offsets[slot] + 32)


@inlined
def _shared_and_linked(
    present: Any, strong: Any, other_present: Any, other_strong: Any, carry: Any
) -> tuple[Any, Any, Any]:
    """In one word: the shared peaks, those that follow another, and those that are not shared.

    `carry` is 1 if the last peak that counts in the words before is shared.
    """
    counted = strong | other_strong
    shared = present & other_present & counted
    # The addition carries each shared bit over the masses that do not count, to the next.
    return shared, (((shared << ONE) | carry) + ~counted) & shared, counted ^ shared


@subroutine
def _count_word(present: Any, strong: Any, column: Array, counts: Array) -> None:
    """Add one word of the query against every slot to `counts`. It vectorises."""
    other_present, other_strong = column[PRESENT], column[STRONG]
    for slot in range(len(counts)):
        shared, linked, unshared = _shared_and_linked(
            present, strong, other_present[slot], other_strong[slot], counts[slot] & ONE
        )
        added = popcount(shared) << SHARED_SHIFT | popcount(linked) << LINKED_SHIFT
        # A word in which nothing counts sets the carry, which can only raise the bound.
        counts[slot] = (counts[slot] & ~ONE) + np.uint64(added) + np.uint64(shared >= unshared)


@subroutine
def _bound_identity(scorer: NistScorer, bounds: Singles) -> None:
    """From bounds on F to bounds on the factor, as if every ratio agreed."""
    counts, beyond = scorer.counts, 0
    for slot in range(len(counts)):
        counts[slot] = 0
    for word in range(len(scorer.words)):
        present, strong = scorer.words[word, PRESENT], scorer.words[word, STRONG]
        if word >= len(scorer.word_columns):
            beyond += popcount(present)
        elif present:
            _count_word(present, strong, scorer.word_columns[word], counts)
    for slot in range(len(counts)):
        shared = np.float32(np.int32(counts[slot] >> np.uint64(SHARED_SHIFT)) + np.int32(beyond))
        linked = np.int32(np.uint16(counts[slot]) >> np.uint16(LINKED_SHIFT)) + np.int32(beyond)
        cosine, ratios = bounds[slot], np.float32(linked)
        scorer.cosines[slot] = cosine
        bound = (shared * cosine + ratios) / max(shared + ratios, np.float32(1))
        bounds[slot] = bound * np.float32(1 + 1e-6) if cosine > 0 else cosine
    scorer.bounded[0] = True


@implements(search.sums_to_bounds, NistScorer)
def _sums_to_bounds(scorer: NistScorer, query: int, sums: Singles) -> None:
    """Channel 0 is the sum of w sqrt(u l). In a reverse search, 1 is the shared strong w u."""
    peaks = scorer.queries.offsets[query + 1] - scorer.queries.offsets[query]
    spare = np.float32(1 + 4e-7 * (peaks + 16))  # for float32, in the square and in the divisors
    dots, inverses, starts, one = sums[0], scorer.cosines, scorer.library.starts, np.float32(1)
    inverse_tails = scorer.inverse_tails[scorer.cuts[query]]
    for slot in range(len(inverses)):
        inverses[slot] = scorer.inverse_query_tails[np.uint32(starts[slot])]
    if len(sums) > 1:
        shared, kept = sums[1], np.float32(scorer.unmatched)
        lost = np.float32(1 - scorer.unmatched)
        for slot in range(len(inverses)):
            inverses[slot] = one / max(lost * shared[slot] + kept / inverses[slot], one)
    for slot in range(len(inverses)):
        dot = dots[slot]
        dots[slot] = min(spare * (dot * inverse_tails[slot]) * (dot * inverses[slot]), one)
    if scorer.identity:
        _bound_identity(scorer, dots)


@inlined
def _link(scorer: NistScorer, words: Array) -> tuple[int, int]:
    """Fill `links`, and count the shared peaks and those whose predecessor is shared too."""
    shared_count, linked_count, carry = 0, 0, np.uint64(0)
    for word in range(len(words)):
        present, strong = scorer.words[word, PRESENT], scorer.words[word, STRONG]
        shared, linked, unshared = _shared_and_linked(
            present, strong, words[word, PRESENT], words[word, STRONG], carry
        )
        carry = np.uint64(shared > unshared) | (carry & np.uint64(shared == unshared))
        scorer.links[word, 0], scorer.links[word, 1] = shared, linked
        shared_count += popcount(shared)
        linked_count += popcount(linked)
    return shared_count, linked_count


@inlined
def _most_agreement(scorer: NistScorer, words: Array, first: int) -> float:
    """A bound on R, at a third of its cost. A ratio counts as 1 if a faint peak precedes it."""
    steps, peak, one = scorer.library.steps, np.uint64(first), np.float32(1)
    agreement, linked_mass = 0.0, 0.0
    for word in range(np.uint64(len(words))):
        present, linked = words[word, PRESENT], scorer.links[word, 1]
        while linked:
            rest, mass = (
                linked - ONE,
                np.uint64(word * np.uint64(WORD) + np.uint64(lowest_bit(linked))),
            )
            step = steps[peak + np.uint64(popcount(present & rest & ~linked))]
            up, down = step / scorer.steps[mass], scorer.steps[mass] / step
            ratio = up if up < down else down
            weight = float(np.int32(mass))
            agreement += weight * float(ratio if ratio < one else one)
            linked_mass += weight
            linked &= rest
        peak += np.uint64(popcount(present))
    return agreement * (1 + 1e-6) / max(linked_mass, 1.0)


@inlined
def _peaks_below(words: Array, mass: np.int64) -> int:
    count = 0
    for word in range(mass // WORD):
        count += popcount(words[word, PRESENT])
    return count + popcount(words[mass // WORD, PRESENT] & ((ONE << np.uint64(mass % WORD)) - ONE))


@inlined
def _faint_weight(scorer: NistScorer, words: Array, count: int) -> float:
    """Of one side's faint peaks that are shared, in its first `count` words."""
    total = 0
    for word in range(count):
        faint = scorer.links[word, 0] & ~words[word, STRONG]
        while faint:
            total += word * WORD + lowest_bit(faint) if scorer.identity else 1
            faint &= faint - ONE
    return float(total)


@implements(search.score_pair, NistScorer)
def _score_pair(scorer: NistScorer, query: int, slot: int, floor: float) -> tuple[float, int]:
    library = scorer.library
    words = library.words[library.word_offsets[slot] : library.word_offsets[slot + 1]]
    shared_count, linked_count = _link(scorer, words)
    if shared_count == 0:
        return 0.0, 0
    linked_count *= scorer.identity
    if scorer.bounded[0]:
        most = linked_count * _most_agreement(scorer, words, library.offsets[slot])
        if shared_count * scorer.cosines[slot] + most < floor * (shared_count + linked_count):
            return -np.inf, 0

    dot, shared_weight, agreement, linked_mass = 0.0, 0.0, 0.0, 0.0
    last_ratio, last_inverse, peak = 1.0, 1.0, np.uint64(library.offsets[slot])
    for word in range(len(words)):
        present, shared, linked = words[word, PRESENT], scorer.links[word, 0], scorer.links[word, 1]
        while shared:
            bit = np.uint64(lowest_bit(shared))
            mass = np.uint64(word * WORD) + bit
            level = library.levels[peak + np.uint64(popcount(present & ((ONE << bit) - ONE)))]
            root, inverse_root = scorer.roots[level, 0], scorer.roots[level, 1]
            dot += scorer.by_mass[mass, FACTOR] * root
            shared_weight += scorer.by_mass[mass, WEIGHT]
            ratio = scorer.by_mass[mass, ROOT] * inverse_root
            inverse = scorer.by_mass[mass, INVERSE_ROOT] * root
            weight = float(np.int64(mass * ((linked >> bit) & ONE)))
            agreement += weight * min(ratio * last_inverse, last_ratio * inverse)
            linked_mass += weight
            last_ratio, last_inverse = ratio, inverse
            shared &= shared - ONE
        peak += np.uint64(popcount(present))

    query_weight = scorer.query_tails[library.starts[slot]]
    query_weight += _faint_weight(scorer, scorer.words, len(words))
    query_weight = shared_weight + scorer.unmatched * (query_weight - shared_weight)
    first = library.offsets[slot] + _peaks_below(words, np.int64(scorer.queries.starts[query]))
    library_weight = library.tails[first] + _faint_weight(scorer, words, len(words))
    cosine = dot * dot / (query_weight * library_weight)
    ratios = linked_count * agreement / max(linked_mass, 1.0)
    factor = (shared_count * cosine + ratios) / (shared_count + linked_count)
    return max(min(factor, 1.0) - HALF_POINT, 0.0), shared_count
