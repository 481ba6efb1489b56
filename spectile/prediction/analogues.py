"""The library compounds whose structures are most like a query's, with the Tanimoto to expect.

Tanimoto similarity is that of RDKit's path fingerprints, as for MS2DeepScore.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from spectile.arrays import Array, Floats, Ints, Singles
from spectile.chemistry.tanimoto import tanimoto_matrix
from spectile.kernels.subformula import formula_similarities
from spectile.prediction.compounds import (
    HETEROATOM_WEIGHT,
    highest,
    highest_shares,
    spectral_scores,
)
from spectile.prediction.perceptron import log_odds, stacked
from spectile.prediction.reference import Reference, Verdict

SHORTLIST = 32
WITNESSES = 192  # compounds of the most weight in the vote and in the regression
PEERS = 40  # compounds of the nearest formulas
PEER_HETEROATOM_WEIGHT = 3.0
LISTED = 10
SHARPNESS = 25.0  # of a softmax over the likeness of fingerprints or formulas


class Shortlist(NamedTuple):
    compounds: Ints  # (queries, SHORTLIST)
    rows: Ints  # the best library spectrum of each
    features: Singles  # (queries, SHORTLIST, features); the first is where the log odds start


def nearest_shares(verdict: Verdict) -> Floats:
    """A weight for each of the verdict's `nearest` compounds."""
    likeness = np.take_along_axis(verdict.likeness, verdict.nearest, 1)
    return np.asarray(softmax(SHARPNESS * likeness, axis=1))


def _peer_shares(reference: Reference, verdict: Verdict) -> Singles:
    """(queries, compounds): weights by formula alone, which hold even if the peaks mislead."""
    shares, likely = np.zeros_like(verdict.opinion.votes), verdict.hypotheses
    counts = np.ascontiguousarray(reference.counts.T)
    alike = formula_similarities(verdict.counts, counts, PEER_HETEROATOM_WEIGHT)
    peers = highest(alike, PEERS)
    weights = softmax(SHARPNESS * np.take_along_axis(alike, peers, 1), axis=1)
    weights *= likely.select("probability").to_numpy()
    np.add.at(shares, (likely.select("query_row").to_numpy(), peers), weights)
    return shares


def _expected_tanimotos(reference: Reference, verdict: Verdict) -> tuple[Ints, Floats]:
    """The shortlist, and five estimates of each one's Tanimoto: (5, queries, SHORTLIST).

    Each estimate takes the query for a weighted mixture of library compounds.
    """
    opinion, paths = verdict.opinion, reference.paths
    nearest = np.zeros_like(opinion.votes)
    np.put_along_axis(nearest, verdict.nearest, nearest_shares(verdict), 1)
    peers = _peer_shares(reference, verdict)
    standing = 4 * (opinion.votes + nearest) + peers + np.abs(opinion.weights)
    witnesses = highest_shares(standing, WITNESSES)
    votes, weights, nearest, peers = (
        np.take_along_axis(values, witnesses, 1)
        for values in (opinion.votes, opinion.weights, nearest, peers)
    )
    flatter = np.sqrt(votes) / np.sqrt(votes).sum(axis=1, keepdims=True)
    mixtures = np.stack((votes, weights, nearest, flatter, peers), axis=1)
    size = min(SHORTLIST, witnesses.shape[1])
    picks, estimates = np.empty((len(votes), size), np.int64), np.empty((5, len(votes), size))
    for query, own in enumerate(witnesses):
        tried = own[: 3 * SHORTLIST]
        usual = reference.usual_tanimoto[tried]
        expected = usual + mixtures[query] @ (tanimoto_matrix(paths[own], paths[tried]) - usual)
        merits = expected.mean(axis=0) + 0.5 * verdict.likeness[query, tried]
        best = highest(merits[None], size)[0]
        picks[query], estimates[:, query] = tried[best], expected[:, best]
    return picks, estimates


def _formula_likeness(reference: Reference, verdict: Verdict, picks: Ints) -> list[Floats]:
    """The expected similarity of the formulas, and the chance that they are the same."""
    alike, same = np.zeros(picks.shape), np.zeros(picks.shape)
    cases = verdict.hypotheses.select("query_row", "probability").iter_rows()
    for (query, probability), counts in zip(cases, verdict.counts, strict=True):
        others = np.ascontiguousarray(reference.counts[picks[query]].T)
        similarity = formula_similarities(counts[None].copy(), others, HETEROATOM_WEIGHT)[0]
        alike[query] += probability * (similarity - 0.7)
        same[query] += probability * (similarity == 1)
    return [alike, same]


def shortlist(reference: Reference, verdict: Verdict) -> Shortlist:
    opinion, queries = verdict.opinion, verdict.queries
    picks, estimates = _expected_tanimotos(reference, verdict)
    of_all: list[Array] = [opinion.best_rows, verdict.likeness, opinion.votes, opinion.weights]
    rows, likeness, votes, weights = (np.take_along_axis(values, picks, 1) for values in of_all)
    signs: list[Array] = [*estimates, likeness, np.sqrt(votes), weights]
    signs += [*spectral_scores(queries, reference.spectra, rows)]
    signs += _formula_likeness(reference, verdict, picks)
    apart = reference.spectra.precursor_mz[rows] - queries.precursor_mz[:, None]
    features = [log_odds(estimates[[0, 1, 3]].mean(axis=0)), *signs]
    features += [values - values.max(axis=1, keepdims=True) for values in signs]
    features += [np.tanh(apart / queries.precursor_mz[:, None] * 3), np.log1p(np.abs(apart))]
    features.append(np.log1p(np.bitwise_count(reference.paths[picks]).sum(axis=2)))
    features.append(reference.usual_tanimoto[picks])
    return Shortlist(picks, rows, stacked(features, verdict.overall))


def true_tanimotos(reference: Reference, compounds: Ints, paths: Array) -> Floats:
    """Of each query's true path fingerprint with its `compounds`."""
    pairs = zip(paths, compounds, strict=True)
    return np.array([tanimoto_matrix(own[None], reference.paths[some])[0] for own, some in pairs])
