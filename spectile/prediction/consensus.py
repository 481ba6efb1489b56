"""The consensus predictor: two small perceptrons, fitted on validation, weigh the evidence."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, softmax

from spectile.arrays import Array, Floats, Ints, Singles
from spectile.chemistry.tanimoto import tanimoto_matrix
from spectile.prediction.compounds import Compounds, Evidence, highest
from spectile.prediction.fingerprints import Prediction, consensus, unpacked
from spectile.prediction.perceptron import Perceptron
from spectile.spectra import Spectra

TEMPERATURE = 0.06
LIKELY_BITS = 256  # all others have probability 0
LISTED_NEIGHBOURS = 10
RANKER_STEPS, JUDGE_STEPS = 400, 600
ENOUGH_COMPOUNDS = 400


def best_cut(probabilities: Array, unlisted: float) -> tuple[Ints, Floats]:
    """How many of the falling `probabilities` give the best expected Jaccard index, and that.

    The true fingerprint is taken to have `unlisted` times more bits than they add up to.
    """
    shared = np.cumsum(probabilities, axis=1, dtype=float)
    sizes = np.arange(1, shared.shape[1] + 1)
    expected = shared / (sizes + (1 + unlisted) * shared[:, -1:] - shared)
    return sizes[expected.argmax(axis=1)], expected.max(axis=1)


def _log_odds(shares: Array) -> Array:
    return np.asarray(logit(0.002 + 0.996 * np.clip(shares, 0, 1)))


def _fit_ranker(library: Compounds, batches: list[Evidence], truths: Array) -> Perceptron:
    """Its output is added to a compound's score, so as to raise the vote's cosine to the truth."""
    picks = np.concatenate([batch.compounds for batch in batches])
    starts = np.concatenate([batch.scores for batch in batches]) / TEMPERATURE
    overlaps = np.empty((*picks.shape, picks.shape[1] + 1), np.float32)
    for query, compounds in enumerate(picks):
        packed = np.vstack((library.packed[compounds], truths[query]))
        sizes = np.bitwise_count(packed).sum(axis=1)
        alike = tanimoto_matrix(packed[:-1], packed)
        overlaps[query] = alike / (1 + alike) * np.add.outer(sizes[:-1], sizes)
        overlaps[query, :, -1] /= np.sqrt(max(sizes[-1], 1))

    def slope(rows: Ints, outputs: Array) -> Array:
        weights = softmax(starts[rows] + outputs, axis=1)
        mutual, true = (
            np.einsum("qij,qj->qi", overlaps[rows, :, :-1], weights),
            overlaps[rows, :, -1],
        )
        square, dot = ((weights * values).sum(axis=1, keepdims=True) for values in (mutual, true))
        return np.asarray(weights * (dot * mutual / square - true) / np.sqrt(square))

    features = np.concatenate([batch.features for batch in batches])
    return Perceptron.fit(features, slope, _steps(RANKER_STEPS, truths), batch=64, rate=0.005)


def _steps(most: int, truths: Array) -> int:
    """Few validation compounds get few steps, which keeps a perceptron near its plain start."""
    return int(most * min(len(np.unique(truths, axis=0)) / ENOUGH_COMPOUNDS, 1))


class _Ballot(NamedTuple):
    weights: Floats  # (queries, shortlist)
    bits: Ints  # (queries, LIKELY_BITS)
    features: Singles  # (queries, LIKELY_BITS, features); the first is where the log odds start


def _ballot(library: Compounds, ranker: Perceptron, evidence: Evidence) -> _Ballot:
    merits = evidence.scores / TEMPERATURE + ranker(evidence.features)
    weights = [softmax(merits * sharpness, axis=1) for sharpness in (1, 0.4, 2.5)]
    votes = [
        consensus(evidence.compounds, w.astype(np.float32), library.matrix).toarray()
        for w in weights
    ]
    blend = (votes[0] + evidence.regressed) / 2
    # The rising term settles ties, among which partitioning is slow.
    bits = highest(blend - np.arange(blend.shape[1], dtype=np.float32) * 1e-12, LIKELY_BITS)
    shares = [np.take_along_axis(values, bits, 1) for values in (blend, evidence.regressed, *votes)]
    features = [*map(_log_odds, shares), *shares[1:3], _log_odds(library.prior)[bits]]
    features += library.hints(evidence.profiles, bits)
    overall = [*evidence.context.T, weights[0].max(axis=1), np.log1p(shares[0].sum(axis=1))]
    overall.append((shares[1] * shares[2]).sum(axis=1) / (shares[0].sum(axis=1) + 1e-9))
    features += [np.broadcast_to(values[:, None], bits.shape) for values in overall]
    return _Ballot(weights[0], bits, np.stack(features, axis=2, dtype=np.float32))


@dataclass(frozen=True, eq=False)
class Consensus:
    ranker: Perceptron  # how much a shortlisted compound's vote counts
    judge: Perceptron  # the log odds of a bit
    unlisted: float  # true bits outside the likely ones, for each one inside

    @classmethod
    def fit(cls, library: Compounds, queries: Spectra, truths: Array) -> Consensus:
        """From validation spectra, which are not in the library, and their packed fingerprints."""
        batches = list(library.evidence(queries))
        ranker = _fit_ranker(library, batches, truths)
        ballots = [_ballot(library, ranker, batches.pop(0)) for _ in range(len(batches))]
        bits = np.concatenate([ballot.bits for ballot in ballots])
        features = np.concatenate([ballot.features for ballot in ballots])
        features = features.reshape(-1, features.shape[2])
        present = np.take_along_axis(unpacked(truths), bits, 1).ravel()

        def slope(rows: Ints, outputs: Array) -> Array:
            return np.asarray(expit(features[rows, 0] + outputs) - present[rows])

        judge = Perceptron.fit(features, slope, _steps(JUDGE_STEPS, truths), batch=2048, rate=0.01)
        return cls(ranker, judge, float(np.bitwise_count(truths).sum() / max(present.sum(), 1) - 1))

    def predict(self, library: Compounds, queries: Spectra) -> Prediction:
        return Prediction.concatenate(
            self._predict(library, batch) for batch in library.evidence(queries)
        )

    def _predict(self, library: Compounds, evidence: Evidence) -> Prediction:
        weights, bits, features = _ballot(library, self.ranker, evidence)
        probabilities = expit(features[..., 0] + self.judge(features))
        order, listed = highest(probabilities, LIKELY_BITS), highest(weights, LISTED_NEIGHBOURS)
        probabilities = np.take_along_axis(probabilities, order, 1)
        return Prediction(
            np.take_along_axis(bits, order, 1).astype(np.uint16),
            probabilities.astype(np.float32),
            *best_cut(probabilities, self.unlisted),
            np.take_along_axis(evidence.rows, listed, 1),
            np.take_along_axis(weights, listed, 1),
        )

    def arrays(self) -> dict[str, Array]:
        parts = {"ranker": self.ranker, "judge": self.judge}
        named = {
            f"{who}_{name}": values
            for who, part in parts.items()
            for name, values in part._asdict().items()
        }
        return {**named, "unlisted": np.array([self.unlisted])}

    @classmethod
    def of_arrays(cls, arrays: Mapping[str, Array]) -> Consensus:
        ranker, judge = (
            Perceptron(*(arrays[f"{who}_{name}"] for name in Perceptron._fields))
            for who in ("ranker", "judge")
        )
        return cls(ranker, judge, float(arrays["unlisted"][0]))
