"""Compare a query's fragments with all of a compound's spectra, in one pass over each pair.

query     |   |  |      |        The query's peaks are looked up by nominal mass. A reference
ref. 1        |  |  |            peak takes the highest one in reach, and of two that want
ref. 2    |   |         |        the same, the higher keeps it. Every score is a sum over
envelope  |   |  |      |        those matches; the envelope joins the compound's spectra.
"""

from typing import NamedTuple

import numpy as np

from spectile.arrays import Array, Floats, Ints, Mask, Singles
from spectile.kernels.compiler import inlined, kernel, subroutine

# Columns of `Fragments.weights`. SHARE and ENTROPY sum to 1 in a spectrum; ROOT, which is the root
# of SHARE, HEAVY, which also rises with m/z, and FLAT, the fourth root, have norm 1.
SHARE, ROOT, HEAVY, FLAT, ENTROPY, ENTROPY_LOG, HEIGHT = range(7)
WEIGHTS = 7
# Columns of `Fragments.totals`.
COUNT, SPECTRAL_ENTROPY, PRECURSOR_SHARE, MEAN_MASS, LOWEST_HEIGHT = range(5)
TOTALS = 5

# What `compare` gives of each pair. It keeps the best and the mean over a compound's spectra.
SCORES = (
    "entropy",
    "cosine",
    "heavy_cosine",
    "tight_cosine",
    "loose_cosine",
    "precursor_cosine",
    "range_cosine",
    "query_explained",
    "reference_explained",
    "matched_weight",
)
# Of the pair with the highest entropy similarity.
DETAILS = (
    "reverse_score",
    "matched_fragments",
    "explained_intensity",
    "matched_cosine",
    "fragment_error",
    "energy_gap",
    "highest_unmatched",
    "highest_missing",
)
# Of all the compound's spectra together.
JOINT = (
    "joint_explained",
    "joint_flat",
    "joint_matched",
    "least_energy_gap",
    "score_at_energy",
    "only_here",
    "only_rivals",
    "score_near_energy",
    "heaviest_match",
)
_SCORES, _DETAILS, _JOINT = len(SCORES), len(DETAILS), len(JOINT)
_ENERGY_GAP = DETAILS.index("energy_gap")

UNIT_TOLERANCE = 0.5
ACCURATE_TOLERANCE, ACCURATE_RELATIVE = 0.01, 20e-6
TIGHT_SHARE = 0.35  # of the tolerance
REVERSE_PENALTY = 0.6  # the share of unmatched query intensity that the reverse score forgives
# Collision energies are compared by the mean m/z of a spectrum over its precursor's. A reference
# that differs by this much counts half in `score_near_energy`.
ENERGY_SCALE = 0.05
CELLS = 2048  # nominal masses in the lookup table; heavier peaks share the last


class Fragments(NamedTuple):
    mz: Floats  # (peaks,)
    offsets: Ints  # (spectra + 1,)
    weights: Singles  # (peaks, WEIGHTS)
    totals: Floats  # (spectra, TOTALS)
    unit: Mask  # (spectra,) of unit resolution


class Comparison(NamedTuple):
    best: Floats  # (candidates, SCORES)
    mean: Floats  # (candidates, SCORES)
    details: Floats  # (candidates, DETAILS)
    joint: Floats  # (candidates, JOINT)
    best_slots: Ints  # (candidates,) the reference with the highest entropy similarity
    envelope: Singles  # for each candidate and fragment of its query: the highest matched HEIGHT


@kernel
def find_fragments(
    mz: Floats, intensity: Floats, offsets: Ints, limits: Floats, noise: float, keep: Mask
) -> Floats:
    """Mark the peaks below each spectrum's limit that reach `noise` of the highest of them.

    It returns the share of intensity within 2.2 Da above the limit, where the precursor lies.
    """
    shares = np.zeros(len(limits))
    for row in range(len(limits)):
        highest = fragments = precursor = 0.0
        for peak in range(offsets[row], offsets[row + 1]):
            if mz[peak] < limits[row]:
                highest = max(highest, intensity[peak])
                fragments += intensity[peak]
            elif mz[peak] < limits[row] + 2.2:
                precursor += intensity[peak]
        for peak in range(offsets[row], offsets[row + 1]):
            keep[peak] = mz[peak] < limits[row] and intensity[peak] > noise * highest
        if precursor > 0:
            shares[row] = precursor / (precursor + fragments)
    return shares


@kernel
def weigh_fragments(
    mz: Floats, intensity: Floats, offsets: Ints, precursors: Floats, precursor_shares: Floats
) -> tuple[Singles, Floats]:
    """`Fragments.weights` and `Fragments.totals`. All intensities are positive."""
    weights = np.empty((len(mz), WEIGHTS), np.float32)
    totals = np.zeros((len(precursors), TOTALS))
    for row in range(len(precursors)):
        peaks = range(offsets[row], offsets[row + 1])
        totals[row, COUNT], totals[row, PRECURSOR_SHARE] = len(peaks), precursor_shares[row]
        totals[row, MEAN_MASS] = precursor_shares[row]
        if not len(peaks):
            continue
        highest, lowest, total = 0.0, np.inf, 0.0
        for peak in peaks:
            highest, lowest = max(highest, intensity[peak]), min(lowest, intensity[peak])
        for peak in peaks:
            total += intensity[peak] / highest
        entropy = heavy = flat = mass = 0.0
        for peak in peaks:
            height = intensity[peak] / highest
            share = height / total
            root, logarithm = np.sqrt(share), np.log(np.float32(share))
            weights[peak, HEIGHT], weights[peak, SHARE], weights[peak, ROOT] = height, share, root
            weights[peak, ENTROPY_LOG] = logarithm
            entropy -= share * logarithm
            heavy += share * mz[peak] ** 3
            flat += root
            mass += share * mz[peak]
        # Li's weighting flattens a spectrum of low entropy.
        power, powers = np.float32(min(0.25 + 0.25 * entropy, 1)), 0.0
        for peak in peaks:
            weights[peak, ENTROPY] = np.exp(power * weights[peak, ENTROPY_LOG])
            powers += weights[peak, ENTROPY]
        log_powers = np.log(powers)
        for peak in peaks:
            weights[peak, HEAVY] = np.sqrt(weights[peak, SHARE] * mz[peak] ** 3 / heavy)
            weights[peak, FLAT] = np.sqrt(weights[peak, ROOT] / flat)
            weights[peak, ENTROPY] /= powers
            weights[peak, ENTROPY_LOG] = power * weights[peak, ENTROPY_LOG] - log_powers
        totals[row, SPECTRAL_ENTROPY] = entropy
        totals[row, MEAN_MASS] += (1 - precursor_shares[row]) * mass / precursors[row]
        totals[row, LOWEST_HEIGHT] = lowest / highest
    return weights, totals


@inlined
def _entropy_term(first: float, first_log: float, second: float, second_log: float) -> float:
    both = first + second
    gain = both * np.log(np.float32(both)) - first * first_log - second * second_log
    return float(gain / np.log(4))


@inlined
def _tolerance(mz: float, unit: bool) -> float:
    return UNIT_TOLERANCE if unit else max(ACCURATE_TOLERANCE, ACCURATE_RELATIVE * mz)


@subroutine
def _index(mz: Floats, cells: Array) -> None:
    """For each whole m/z, the first peak that is not below it."""
    start = 0
    for peak in range(len(mz) + 1):
        stop = int(min(mz[peak], CELLS - 1)) + 1 if peak < len(mz) else CELLS
        for cell in range(start, stop):
            cells[cell] = peak
        start = stop


@subroutine
def _match(
    mz: Floats,
    weights: Singles,
    cells: Array,
    references: Fragments,
    slot: int,
    unit: bool,
    partners: Ints,
    loose: Floats,
) -> float:
    """Give each query peak its reference peak, or -1, and the highest ROOT at its nominal mass.

    It returns the reference's share of intensity within the query's range of m/z.
    """
    for peak in range(len(mz)):
        partners[peak], loose[peak] = -1, 0
    in_range = 0.0
    for other in range(references.offsets[slot], references.offsets[slot + 1]):
        target, root = references.mz[other], references.weights[other, ROOT]
        if target < mz[0] - UNIT_TOLERANCE:
            continue
        in_range += references.weights[other, SHARE]
        tolerance, near, close = _tolerance(target, unit), -1, -1
        peak = cells[min(max(int(target - UNIT_TOLERANCE), 0), CELLS - 1)]
        while peak < len(mz) and mz[peak] <= target + UNIT_TOLERANCE:
            distance = abs(mz[peak] - target)
            if distance <= UNIT_TOLERANCE and (
                near < 0 or weights[peak, ROOT] > weights[near, ROOT]
            ):
                near = peak
            if distance <= tolerance and (close < 0 or weights[peak, ROOT] > weights[close, ROOT]):
                close = peak
            peak += 1
        if near >= 0:
            loose[near] = max(loose[near], root)
        if close >= 0 and (partners[close] < 0 or root > references.weights[partners[close], ROOT]):
            partners[close] = other
    return in_range


@subroutine
def _score(
    mz: Floats,
    weights: Singles,
    references: Fragments,
    slot: int,
    unit: bool,
    partners: Ints,
    loose: Floats,
    in_range: float,
    precursor_share: float,
    scores: Floats,
) -> None:
    """Fill a pair's SCORES."""
    entropy = cosine = heavy = tight = nominal = explained = covered = weight = reached = 0.0
    lowest = references.mz[references.offsets[slot]] - UNIT_TOLERANCE
    for peak in range(len(mz)):
        nominal += weights[peak, ROOT] * loose[peak]
        reached += weights[peak, SHARE] * (mz[peak] >= lowest)
        other = partners[peak]
        if other < 0:
            continue
        own, matched = weights[peak], references.weights[other]
        entropy += _entropy_term(
            own[ENTROPY], own[ENTROPY_LOG], matched[ENTROPY], matched[ENTROPY_LOG]
        )
        cosine += own[ROOT] * matched[ROOT]
        heavy += own[HEAVY] * matched[HEAVY]
        if abs(mz[peak] - references.mz[other]) <= TIGHT_SHARE * _tolerance(mz[peak], unit):
            tight += own[FLAT] * matched[FLAT]
        explained += own[SHARE]
        covered += matched[SHARE]
        weight += np.sqrt(np.sqrt(min(own[HEIGHT], matched[HEIGHT])))
    other_share = references.totals[slot, PRECURSOR_SHARE]
    scores[0], scores[1], scores[2], scores[3], scores[4] = entropy, cosine, heavy, tight, nominal
    scores[5] = cosine * np.sqrt((1 - precursor_share) * (1 - other_share))
    scores[5] += np.sqrt(precursor_share * other_share)
    scores[6] = cosine / np.sqrt(in_range * reached) if cosine > 0 else 0.0
    scores[7], scores[8], scores[9] = explained, covered, weight


@subroutine
def _detail(
    mz: Floats, weights: Singles, references: Fragments, slot: int, partners: Ints, details: Floats
) -> None:
    """Fill a pair's DETAILS, but for the energy gap."""
    count = explained = covered = cosine = error = kept = unmatched = 0.0
    for peak in range(len(mz)):
        other = partners[peak]
        if other < 0:
            kept += (1 - REVERSE_PENALTY) * weights[peak, ENTROPY]
            unmatched = max(unmatched, weights[peak, HEIGHT])
            continue
        product = weights[peak, ROOT] * references.weights[other, ROOT]
        count += 1
        kept += weights[peak, ENTROPY]
        explained += weights[peak, SHARE]
        covered += references.weights[other, SHARE]
        cosine += product
        error += product * abs(mz[peak] - references.mz[other])
    reverse = missing = 0.0
    for other in range(references.offsets[slot], references.offsets[slot + 1]):
        matched = references.weights[other]
        if matched[HEIGHT] > missing and other not in partners:
            missing = matched[HEIGHT]
    for peak in range(len(mz)):
        if partners[peak] >= 0:
            matched = references.weights[partners[peak]]
            own, own_log = weights[peak, ENTROPY] / kept, weights[peak, ENTROPY_LOG] - np.log(kept)
            reverse += _entropy_term(own, own_log, matched[ENTROPY], matched[ENTROPY_LOG])
    details[0], details[1], details[2], details[6], details[7] = (
        reverse, count, explained, unmatched, missing
    )  # fmt: skip
    if count:
        details[3], details[4] = cosine / np.sqrt(explained * covered), error / cosine


@subroutine
def _join(weights: Singles, envelopes: Singles, joint: Floats) -> None:
    """Fill what JOINT says of the envelopes, (candidates, fragments), of one query."""
    for peak in range(len(weights)):
        first = second = 0.0
        for candidate in range(len(envelopes)):
            height = envelopes[candidate, peak]
            first, second = max(first, height), max(second, min(first, height))
        for candidate in range(len(envelopes)):
            height, flat = envelopes[candidate, peak], weights[peak, FLAT] ** 2
            rival = second if height == first else first
            if height > 0:
                joint[candidate, 0] += weights[peak, SHARE]
                joint[candidate, 1] += flat * np.sqrt(min(height / weights[peak, HEIGHT], 1))
                joint[candidate, 2] += 1
            # A rival's spectra explain a peak only as far as they ever show it as high.
            own_fit = np.sqrt(min(height / weights[peak, HEIGHT], 1))
            rival_fit = np.sqrt(min(rival / weights[peak, HEIGHT], 1))
            if len(envelopes) > 1:
                joint[candidate, 5] += flat * max(own_fit - rival_fit, 0)
                joint[candidate, 6] += flat * max(rival_fit - own_fit, 0)


@kernel
def compare(
    queries: Fragments,
    references: Fragments,
    query_offsets: Ints,
    pair_offsets: Ints,
    slots: Ints,
    found: Comparison,
) -> None:
    """Fill `found`, which is all zeros.

    Query q has the candidates `query_offsets[q]:query_offsets[q + 1]`, and candidate c the
    references `slots[pair_offsets[c]:pair_offsets[c + 1]]`. The first of equal pairs is the best.
    """
    longest = int(queries.totals[:, COUNT].max()) if len(queries.totals) else 0
    all_partners, best_partners = np.empty(longest, np.int64), np.empty(longest, np.int64)
    loose, scores, cells = np.empty(longest), np.empty(_SCORES), np.empty(CELLS, np.int32)
    start = 0
    for query in range(len(query_offsets) - 1):
        first, stop = query_offsets[query], query_offsets[query + 1]
        if first == stop:
            continue
        mz = queries.mz[queries.offsets[query] : queries.offsets[query + 1]]
        weights = queries.weights[queries.offsets[query] : queries.offsets[query + 1]]
        totals, partners = queries.totals[query], all_partners[: len(mz)]
        _index(mz, cells)
        envelopes = found.envelope[start : start + (stop - first) * len(mz)]
        start += len(envelopes)
        for candidate in range(first, stop):
            envelope = envelopes[(candidate - first) * len(mz) :]
            best, mean, joint = found.best[candidate], found.mean[candidate], found.joint[candidate]
            pairs = range(pair_offsets[candidate], pair_offsets[candidate + 1])
            best_slot, nearness, joint[3] = -1, 0.0, np.inf
            for pair in pairs:
                slot = slots[pair]
                other = references.totals[slot]
                if len(mz) and other[COUNT]:
                    unit = queries.unit[query] or references.unit[slot]
                    in_range = _match(mz, weights, cells, references, slot, unit, partners, loose)
                    _score(
                        mz, weights, references, slot, unit, partners, loose, in_range,
                        totals[PRECURSOR_SHARE], scores,
                    )  # fmt: skip
                else:
                    partners[:], scores[:] = -1, 0
                    scores[5] = np.sqrt(totals[PRECURSOR_SHARE] * other[PRECURSOR_SHARE])
                gap = abs(totals[MEAN_MASS] - other[MEAN_MASS])
                if gap < joint[3]:
                    joint[3], joint[4] = gap, scores[0]
                weight = 1 / (1 + (gap / ENERGY_SCALE) ** 2)
                nearness += weight
                joint[7] += weight * scores[0]
                is_best = best_slot < 0 or scores[0] > best[0]
                if is_best:
                    best_slot, found.details[candidate, _ENERGY_GAP] = slot, gap
                for peak in range(len(mz)):
                    if is_best:
                        best_partners[peak] = partners[peak]
                    if partners[peak] >= 0:
                        height = references.weights[partners[peak], HEIGHT]
                        envelope[peak] = max(envelope[peak], height)
                        joint[8] = max(joint[8], mz[peak])
                for score in range(_SCORES):
                    best[score] = max(best[score], scores[score])
                    mean[score] += scores[score] / len(pairs)
            found.best_slots[candidate] = best_slot
            joint[7] /= nearness
            chosen = best_partners[: len(mz)]
            _detail(mz, weights, references, best_slot, chosen, found.details[candidate])
        _join(weights, envelopes.reshape(stop - first, len(mz)), found.joint[first:stop])


@kernel
def partners_of(query: Fragments, reference: Fragments) -> Ints:
    """For one pair: the reference's peak that each of the query's matches, or -1."""
    mz, cells = query.mz, np.empty(CELLS, np.int32)
    partners, unit = np.full(len(mz), -1), query.unit[0] or reference.unit[0]
    if len(mz):
        _index(mz, cells)
        only = len(reference.unit) - 1
        _match(mz, query.weights, cells, reference, only, unit, partners, np.empty(len(mz)))
    return partners


@kernel
def leads(values: Floats, offsets: Ints) -> Floats:
    """By how much each value exceeds the highest in its group's other rows, or else 0."""
    ahead = values.copy()
    for group in range(len(offsets) - 1):
        for column in range(values.shape[1]):
            first = second = 0.0
            for row in range(offsets[group], offsets[group + 1]):
                value = values[row, column]
                first, second = max(first, value), max(second, min(first, value))
            for row in range(offsets[group], offsets[group + 1]):
                ahead[row, column] -= second if values[row, column] == first else first
    return ahead
