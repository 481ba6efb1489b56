"""The evidence that a query has each of the named groups and ring systems."""

from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from spectile.arrays import Floats, Mask, Singles
from spectile.chemistry.groups import GROUPS
from spectile.prediction.analogues import nearest_shares
from spectile.prediction.perceptron import log_odds, stacked
from spectile.prediction.profiles import usual_counts
from spectile.prediction.reference import Reference, Verdict


class GroupEvidence(NamedTuple):
    features: Singles  # (queries, GROUPS, features); the first is where the log odds start
    ceilings: Floats  # (queries, GROUPS): the chance that the formula has the atoms for it


@cache
def _needs() -> Floats:
    return usual_counts(pl.Series([group.needs for group in GROUPS]))


def _has_atoms(counts: Floats) -> Mask:
    """(formulas, GROUPS)."""
    return np.asarray((counts[:, None] >= _needs()).all(axis=2))


def group_evidence(reference: Reference, verdict: Verdict) -> GroupEvidence:
    opinion, groups = verdict.opinion, reference.groups.astype(np.float32)
    prior = groups.mean(axis=0)
    voted, regressed = opinion.votes @ groups, prior + opinion.weights @ (groups - prior)
    nearest = groups[verdict.nearest]
    weighted = np.einsum("qc,qcg->qg", nearest_shares(verdict), nearest)
    shares = [voted, regressed, weighted, nearest.mean(axis=1)]

    # With the atoms for it, a group is as likely as among the compounds that have those too.
    if_possible = (groups.sum(axis=0) + 0.1) / (_has_atoms(reference.counts).sum(axis=0) + 1)
    possible, impossible = np.zeros(voted.shape), np.zeros(voted.shape)
    owners = verdict.hypotheses["query_row"].to_numpy()
    chances, fits = verdict.hypotheses.select("probability").to_numpy(), _has_atoms(verdict.counts)
    np.add.at(possible, owners, chances * fits)
    np.add.at(impossible, owners, chances * ~fits)
    by_formula = possible * if_possible + (1 - possible - impossible) * prior
    features = [log_odds((voted + regressed + weighted) / 3), *map(log_odds, shares), *shares]
    features += [log_odds(prior), log_odds(by_formula), possible, impossible]
    return GroupEvidence(stacked(features, verdict.overall), np.maximum(1 - impossible, 0))
