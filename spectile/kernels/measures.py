"""The nineteen measures on aligned intensities, each on 0..1, as one weighted sum.

A single measure is a mixture whose other weights are 0.
"""

from typing import NamedTuple

import numpy as np

from spectile.arrays import Floats, Ints
from spectile.kernels.compiler import inlined, lean_kernel, subroutine
from spectile.kernels.steps import largest_of, scale_to_sum_one

CONTINUOUS = ("aligned_cosine", "shannon", "tsallis", "renyi")
BINARY = (
    "jaccard", "dice", "3w_jaccard", "sokal_sneath", "binary_cosine", "mountford", "mcconnaughey",
    "driver_kroeber", "simpson", "braun_banquet", "fager_mcgowan", "kulczynski", "intersection",
    "hamming", "hellinger",
)  # fmt: skip

# The columns of a table of terms, one row a peak: v, v ln v and v ** q. An absent peak has v = -1.
VALUE, ENTROPY, POWER = range(3)
# The columns of a table of totals, one row a spectrum: the sums of v ** 2 and v ** q, and a count.
SQUARES, POWERS, PRESENT = range(3)


class Mix(NamedTuple):
    """The weights, which sum to 1."""

    cosine: float
    shannon: float
    tsallis: float
    renyi: float
    binary: tuple[float, ...]  # in the order of BINARY
    any_binary: bool
    order: float  # q, which is not 1
    softmax: bool


@subroutine
def describe(mix: Mix, values: Floats, terms: Floats, totals: Floats) -> None:
    """Normalise one spectrum's `values` in place, and fill its terms and totals."""
    largest = largest_of(values)
    for peak in range(len(values)):
        terms[peak, VALUE] = 0 if values[peak] > 0 else -1
        if mix.softmax and values[peak] > 0:
            values[peak] = np.exp(values[peak] - largest)
    scale_to_sum_one(values)
    squares, powers, present = 0.0, 0.0, 0.0
    for peak in range(len(values)):
        value = values[peak]
        present += terms[peak, VALUE] + 1
        terms[peak, VALUE] += value
        terms[peak, ENTROPY] = value * np.log(value) if mix.shannon and value else 0
        terms[peak, POWER] = value**mix.order if mix.tsallis or mix.renyi else 0
        squares += value * value
        powers += terms[peak, POWER]
    totals[SQUARES], totals[POWERS], totals[PRESENT] = squares, powers, present


@lean_kernel
def describe_block(mix: Mix, values: Floats, offsets: Ints, terms: Floats, totals: Floats) -> None:
    for row in range(len(offsets) - 1):
        span = slice(offsets[row], offsets[row + 1])
        describe(mix, values[span], terms[span], totals[row])


@inlined
def binary_sum(w: tuple[float, ...], c: float, ours: float, theirs: float, most: float) -> float:
    """For c shared peaks of `ours` and `theirs`, both at least 1. `most` is the larger.

    It has no branch, so that it vectorises over a library.
    """
    a, b = ours - c, theirs - c
    apart = a + b
    jaccard, cosine = c / (apart + c), c / np.sqrt(ours * theirs)
    driver_kroeber = c * (ours + theirs) / (2 * ours * theirs)
    mountford = c / max(c * apart + 2 * a * b, c, 1.0)
    return float(
        (w[0] + w[11]) * jaccard  # unit Kulczynski is Jaccard
        + w[1] * (2 * c / (apart + 2 * c))
        + w[2] * (3 * c / (apart + 3 * c))
        + w[3] * (c / (2 * apart + c))
        + w[4] * cosine
        + w[5] * mountford
        + (w[6] + w[7]) * driver_kroeber  # unit McConnaughey is Driver-Kroeber
        + w[8] * (c / min(ours, theirs))
        + w[9] * (c / max(ours, theirs))
        + w[10] * ((cosine - 0.5 / np.sqrt(most) + 0.5) / 1.5)
        + w[12] * (c / (c + 1))
        + w[13] / max(apart, 1.0)
        + w[14] * (1 - np.sqrt(max(1 - cosine, 0.0)))
    )


@inlined
def _unit(value: float) -> float:
    return min(max(value, 0.0), 1.0)


@inlined
def renyi_scale(order: float, ours: float, theirs: float) -> float:
    """The denominator of Renyi's measure, from the two sums of powers."""
    return float(order * np.log(2.0) - np.log((ours + theirs) / np.sqrt(ours * theirs)))


@subroutine
def measure(
    mix: Mix, ours: Floats, our_totals: Floats, theirs: Floats, totals: Floats, pairs: Ints
) -> tuple[float, int]:
    """The score and the shared peaks. Each of `pairs` is a row of theirs and one of ours.

    Unless the mix has powers, `theirs` may hold the values alone, which saves room on disk.
    """
    if our_totals[PRESENT] == 0 or totals[PRESENT] == 0:
        return 0.0, 0
    shared, dot, entropy, power = 0, 0.0, 0.0, 0.0
    for pair in range(len(pairs)):
        row, partner = np.uint64(pairs[pair, 0]), np.uint64(pairs[pair, 1])
        if ours[partner, VALUE] < 0 or theirs[row, VALUE] < 0:
            continue
        shared += 1
        u, v = ours[partner, VALUE], theirs[row, VALUE]
        dot += u * v
        if mix.shannon and u and v:
            own = theirs[row, ENTROPY] if theirs.shape[1] > ENTROPY else v * np.log(v)
            entropy += (u + v) * np.log(u + v) - ours[partner, ENTROPY] - own
        if (mix.tsallis or mix.renyi) and u and v:
            power += (u + v) ** mix.order - ours[partner, POWER] - theirs[row, POWER]

    score = mix.cosine * _unit(dot / np.sqrt(our_totals[SQUARES] * totals[SQUARES]))
    score += mix.shannon * _unit(entropy / np.log(4.0))
    if power != 0:
        gain = power / (our_totals[POWERS] + totals[POWERS])
        score += mix.tsallis * _unit(gain / (2 ** (mix.order - 1) - 1))
        scale = renyi_scale(mix.order, our_totals[POWERS], totals[POWERS]) if mix.renyi else 0.0
        if scale != 0:
            renyi = np.log1p(gain) / scale
            score += mix.renyi * (renyi if mix.order > 1 else _unit(renyi))
    if mix.any_binary:
        counts = our_totals[PRESENT], totals[PRESENT]
        score += binary_sum(mix.binary, float(shared), counts[0], counts[1], max(counts))
    return (score if mix.renyi and mix.order > 1 else min(score, 1.0)), shared
