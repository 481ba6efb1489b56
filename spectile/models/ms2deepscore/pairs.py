"""Pairs of compounds, balanced over Tanimoto bins, and their weights in the loss."""

from dataclasses import dataclass

import numpy as np

from spectile.arrays import Array, Floats, Ints, Singles
from spectile.chemistry.tanimoto import Bits, tanimoto_matrix
from spectile.kernels.partners import fill_partners

BINS = 10
PARTNERS_A_BIN = 64
# Partners are sought among this many compounds, so that the search grows linearly beyond it.
MOST_CANDIDATES = 30_000
COMPOUNDS_A_PASS = 128


def tanimoto_bins(scores: Floats) -> Array:
    """The bin of each score. Bins are closed on the right, and the first holds 0 too."""
    # The margin keeps a score such as 3/10 below the edge; real scores differ by much more.
    return (scores * BINS - 1e-9).astype(np.int8)


@dataclass(frozen=True, eq=False)
class Partners:
    """For each compound, random partners in each bin. In the last, it is its own partner too."""

    partners: Array  # (compounds, BINS, PARTNERS_A_BIN)
    counts: Ints  # (compounds, BINS)
    chances: Floats  # (BINS, compounds): running total of the odds of being drawn first
    shares: Floats  # (BINS,) of all pairs of compounds

    def draw(self, pairs: int, random: np.random.Generator) -> Ints:
        """Compounds i and i + `pairs` are a pair. Each bin that has any is equally likely."""
        filled = np.flatnonzero(self.chances[:, -1])
        bins = filled[(np.arange(pairs) + random.integers(len(filled))) % len(filled)]
        lots = random.random(pairs) * self.chances[bins, -1]
        first = np.empty(pairs, np.int64)
        for place in filled:
            here = bins == place
            first[here] = np.searchsorted(self.chances[place], lots[here], side="right")
        second = self.partners[first, bins, random.integers(self.counts[first, bins])]
        return np.concatenate((first, second))


def find_partners(fingerprints: Bits, odds: Floats, random: np.random.Generator) -> Partners:
    """`odds` say how often each compound is to be drawn, against the others."""
    everyone = np.arange(len(fingerprints))
    partners = np.zeros((len(everyone), BINS, PARTNERS_A_BIN), np.int32)
    counts = np.zeros((len(everyone), BINS), np.int64)
    partners[:, -1, 0], counts[:, -1] = everyone, 1
    candidates = random.permutation(everyone)[:MOST_CANDIDATES]
    candidate_bits = fingerprints[candidates]
    totals = np.zeros(BINS)
    for start in range(0, len(everyone), COMPOUNDS_A_PASS):
        compounds = everyone[start : start + COMPOUNDS_A_PASS]
        bins = tanimoto_bins(tanimoto_matrix(fingerprints[compounds], candidate_bits))
        starts = random.integers(len(candidates), size=len(compounds))
        fill_partners(bins, compounds, candidates, starts, partners, counts)
        totals += np.bincount(bins.ravel(), minlength=BINS)
    chances = np.cumsum((counts.T > 0) * odds, axis=1)
    return Partners(partners, counts, chances, totals / totals.sum())


def pair_weights(labels: Floats, shares: Floats, all_pairs: bool) -> Singles:
    """Weights for a step's square of labels, under which each bin present has its share.

    A spectrum with itself weighs nothing; without `all_pairs`, so do the pairs not drawn.
    """
    size = len(labels)
    if not all_pairs:
        return np.eye(size, k=size // 2, dtype=np.float32) / np.float32(size // 2)
    bins = tanimoto_bins(labels).astype(np.intp)
    np.fill_diagonal(bins, BINS)
    each = np.append(shares, 0) / np.maximum(np.bincount(bins.ravel()), 1)
    return np.asarray(each.astype(np.float32)[bins])
