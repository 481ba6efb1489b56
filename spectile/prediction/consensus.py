"""The consensus predictor: two small perceptrons, fitted on validation, weigh the evidence."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from spectile.arrays import Array, Floats, Ints, Singles
from spectile.chemistry.tanimoto import tanimoto_matrix
from spectile.matching.tiles import blocks
from spectile.prediction.compounds import BATCH, Compounds, Evidence, View, highest_shares
from spectile.prediction.fingerprints import consensus, unpacked
from spectile.prediction.opinions import LIKELY_BITS, Opinion
from spectile.prediction.perceptron import Perceptron, log_odds, stacked
from spectile.spectra import Spectra

TEMPERATURE = 0.06
RANKER_STEPS, JUDGE_STEPS = 400, 600
ENOUGH_COMPOUNDS = 400
MOST_FITTED = 4096  # validation spectra; more bring little but time and memory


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
    return Perceptron.fit(features, slope, steps_for(RANKER_STEPS, truths), batch=64, rate=0.005)


def steps_for(most: int, truths: Array) -> int:
    """Few validation compounds get few steps, which keeps a perceptron near its plain start."""
    return int(most * min(len(np.unique(truths, axis=0)) / ENOUGH_COMPOUNDS, 1))


class _Ballot(NamedTuple):
    weights: Floats  # (queries, shortlist)
    bits: Ints  # (queries, LIKELY_BITS)
    features: Singles  # (queries, LIKELY_BITS, features); the first is where the log odds start


def _ballot(library: Compounds, view: View, ranker: Perceptron, evidence: Evidence) -> _Ballot:
    merits = evidence.scores / TEMPERATURE + ranker(evidence.features)
    weights = [softmax(merits * sharpness, axis=1) for sharpness in (1, 0.4, 2.5)]
    votes = [
        consensus(evidence.compounds, w.astype(np.float32), library.matrix).toarray()
        for w in weights
    ]
    blend = (votes[0] + evidence.regressed) / 2
    bits = highest_shares(blend, LIKELY_BITS)
    shares = [np.take_along_axis(values, bits, 1) for values in (blend, evidence.regressed, *votes)]
    features = [*map(log_odds, shares), *shares[1:3], log_odds(library.prior)[bits]]
    features += view.hints.features(view.summaries.halves, evidence.profiles, bits)
    overall = [*evidence.context.T, weights[0].max(axis=1), np.log1p(shares[0].sum(axis=1))]
    overall.append((shares[1] * shares[2]).sum(axis=1) / (shares[0].sum(axis=1) + 1e-9))
    return _Ballot(weights[0], bits, stacked(features, np.column_stack(overall)))


@dataclass(frozen=True, eq=False)
class Consensus:
    ranker: Perceptron  # how much a shortlisted compound's vote counts
    judge: Perceptron  # the log odds of a bit
    unlisted: float  # true bits outside the likely ones, for each one inside

    @classmethod
    def fit(cls, library: Compounds, view: View, queries: Spectra, truths: Array) -> Consensus:
        """From validation spectra, which are not in the library, and their packed fingerprints."""
        unused: dict[str, Any] = {
            "best_rows": np.empty(0, np.int64),
            "weights": np.empty(0, np.float32),
        }
        batches = [
            view.evidence(library, queries[part])._replace(**unused)  # they are large
            for part in blocks(len(queries), BATCH)
        ]
        ranker = _fit_ranker(library, batches, truths)
        ballots = [_ballot(library, view, ranker, batches.pop(0)) for _ in range(len(batches))]
        bits = np.concatenate([ballot.bits for ballot in ballots])
        features = np.concatenate([ballot.features for ballot in ballots])
        present = np.take_along_axis(unpacked(truths), bits, 1)
        judge = Perceptron.fit_log_odds(features, present, steps_for(JUDGE_STEPS, truths), 2048)
        return cls(ranker, judge, float(np.bitwise_count(truths).sum() / max(present.sum(), 1) - 1))

    def opinion(self, library: Compounds, view: View, queries: Spectra) -> Opinion:
        """Of a batch of queries."""
        evidence = view.evidence(library, queries)
        weights, bits, features = _ballot(library, view, self.ranker, evidence)
        probabilities, votes = np.zeros_like(evidence.regressed), np.zeros_like(evidence.weights)
        np.put_along_axis(probabilities, bits, self.judge.chances(features), 1)
        np.put_along_axis(votes, evidence.compounds, weights, 1)
        unlisted = np.full(len(queries), self.unlisted)
        return Opinion(
            probabilities, votes, evidence.weights, evidence.context, unlisted, evidence.best_rows
        )
