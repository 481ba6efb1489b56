"""Fingerprints predicted from neighbours, and how good they are (the paper's notes S1 and S5)."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from spectile.arrays import Array, Floats, Ints, Singles, offsets_of, reduce_rows, row_of_each
from spectile.chemistry.tanimoto import tanimoto_matrix
from spectile.kernels.consensus import HALF
from spectile.neighbours import Neighbours

if TYPE_CHECKING:
    from scipy.sparse import csr_array


MOST_CONSTANT_BITS = 128


class SetBits(NamedTuple):
    """Fingerprints as a ragged array of the bits that are set."""

    bits: Array  # uint16
    offsets: Ints
    width: int

    @classmethod
    def of(cls, packed: Array) -> SetBits:
        as_bytes = np.ascontiguousarray(packed).view(np.uint8)
        rows, places = np.nonzero(as_bytes)
        which, bit = np.nonzero(np.unpackbits(as_bytes[rows, places, None], 1, bitorder="little"))
        offsets = offsets_of(np.bincount(rows[which], minlength=len(packed)))
        return cls((8 * places[which] + bit).astype(np.uint16), offsets, 64 * packed.shape[1])

    def matrix(self) -> csr_array:
        from scipy.sparse import csr_array

        shape = len(self.offsets) - 1, self.width
        return csr_array((np.ones(len(self.bits)), self.bits.astype(np.int32), self.offsets), shape)


class Scored(NamedTuple):
    """Predictions against the truth, one entry a query."""

    jaccard: Floats
    cosine: Floats
    predicted: SetBits  # the prediction, binarised at 0.5


class Prediction(NamedTuple):
    """One row a query. The fingerprint is its first `sizes` of `bits`."""

    bits: Array  # uint16 (queries, likely bits), by falling probability
    probabilities: Singles
    sizes: Ints
    expected: Floats  # the fingerprint's Jaccard index, if the probabilities are right
    rows: Ints  # (queries, neighbours): the best spectrum of each compound, by falling weight
    scores: Floats  # each compound's share of the vote

    @classmethod
    def concatenate(cls, parts: Iterable[Prediction]) -> Prediction:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def matrix(self, width: int, chosen_only: bool = False) -> csr_array:
        """The probabilities, or ones at the bits of the fingerprint, as (queries, width)."""
        from scipy.sparse import csr_array

        chosen = np.arange(self.bits.shape[1]) < self.sizes[:, None]
        values = (chosen if chosen_only else self.probabilities).astype(float)
        offsets = np.arange(len(values) + 1) * values.shape[1]
        columns = self.bits.astype(np.int32).ravel()
        matrix = csr_array((values.ravel(), columns, offsets), (len(values), width))
        matrix.eliminate_zeros()
        return matrix

    def scored(self, truth: csr_array) -> Scored:
        """Jaccard of the fingerprint and cosine of the probabilities."""
        raw, chosen = (self.matrix(truth.shape[1], only) for only in (False, True))
        return score_predictions(chosen, truth)._replace(
            cosine=score_predictions(raw, truth).cosine
        )


def softmax_weights(neighbours: Neighbours, temperature: float) -> Floats:
    """Weights that sum to 1 for each query that has a neighbour; 0 for unfilled places."""
    best = np.where(neighbours.rows[:, :1] < 0, 0, neighbours.scores[:, :1])
    weights = np.exp((neighbours.scores - best) / temperature)
    return np.asarray(weights / np.maximum(weights.sum(axis=1, keepdims=True), 1))


def consensus(structures: Ints, weights: Floats, fingerprints: csr_array) -> csr_array:
    """The weighted mean of `fingerprints[structures[q]]` for each query q."""
    from scipy.sparse import csr_array

    offsets = np.arange(len(weights) + 1) * weights.shape[1]
    shape = len(weights), fingerprints.shape[0]
    mix = csr_array((weights.flatten(), structures.flatten(), offsets), shape)
    mix.sum_duplicates()
    return mix @ fingerprints


def score_predictions(raw: csr_array, truth: csr_array) -> Scored:
    """Jaccard of the binarised prediction and cosine of the raw one; 0 where undefined."""
    offsets, chosen = raw.indptr.astype(np.int64), raw.data >= HALF
    hits = raw.multiply(truth).tocsr()
    hit_offsets, true_bits = hits.indptr.astype(np.int64), np.diff(truth.indptr)
    shared = reduce_rows(np.add, (hits.data >= HALF).astype(float), hit_offsets)
    sizes = reduce_rows(np.add, chosen.astype(np.int64), offsets)
    norms = np.sqrt(reduce_rows(np.add, raw.data**2, offsets) * true_bits)
    dots = reduce_rows(np.add, hits.data, hit_offsets)
    predicted = offsets_of(sizes)
    cells = np.sort(row_of_each(predicted) * raw.shape[1] + raw.indices[chosen])
    return Scored(
        shared / np.maximum(sizes + true_bits - shared, 1),
        np.divide(dots, norms, out=np.zeros(len(dots)), where=norms > 0),
        SetBits((cells % raw.shape[1]).astype(np.uint16), predicted, raw.shape[1]),
    )


def best_tanimoto(packed: Array, test: Ints, train: Ints) -> Floats:
    """The fingerprint oracle: each test structure's highest Tanimoto to any training structure."""
    wanted, places = np.unique(test, return_inverse=True)
    library = packed[np.unique(train)]
    parts = np.array_split(wanted, -(-len(wanted) * len(library) // 2**21))
    best = [tanimoto_matrix(packed[part], library).max(axis=1) for part in parts]
    return np.concatenate(best)[places]


def unpacked(packed: Array) -> Array:
    """Packed fingerprints as (fingerprints, bits) zeros and ones."""
    return np.unpackbits(np.ascontiguousarray(packed).view(np.uint8), axis=1, bitorder="little")


def as_lists(values: pl.Series, offsets: Ints) -> pl.Series:
    """A ragged array as a column of lists."""
    spans = pl.DataFrame({"start": offsets[:-1], "size": np.diff(offsets)})
    return spans.select(pl.lit(values.implode()).first().list.slice("start", "size")).to_series()


def jaccards_of(bits: Ints, truth: csr_array) -> Floats:
    """The Jaccard index of one fingerprint with each row of `truth`."""
    shared = truth[:, bits].sum(axis=1)
    return np.asarray(shared / np.maximum(len(bits) + np.diff(truth.indptr) - shared, 1))


def constant_fingerprint(frequencies: Array, truth: csr_array) -> Ints:
    """The floor of any predictor: the commonest bits, as many as suit `truth` best."""
    bits = np.argsort(-frequencies, kind="stable")[:MOST_CONSTANT_BITS]
    shared = truth[:, bits].astype(np.float32).toarray().cumsum(axis=1)
    either = np.add.outer(np.diff(truth.indptr), np.arange(1, len(bits) + 1)) - shared
    return bits[: (shared / either).mean(axis=0).argmax() + 1]
