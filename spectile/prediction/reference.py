"""A library, indexed in every way that a predictor needs."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import polars as pl

from spectile.arrays import Array, Floats, Ints, Mask, Singles
from spectile.chemistry.tanimoto import tanimoto_matrix
from spectile.prediction.compounds import Compounds, View, highest_shares
from spectile.prediction.confidence import at_most
from spectile.prediction.consensus import Consensus
from spectile.prediction.examples import Examples
from spectile.prediction.fingerprints import Prediction
from spectile.prediction.formulas.precedents import Precedents
from spectile.prediction.formulas.ranking import FormulaModel, shipped_model
from spectile.prediction.hypotheses import joint_opinion, tried
from spectile.prediction.noise import noise_features
from spectile.prediction.opinions import Opinion
from spectile.prediction.perceptron import Perceptron, log_odds
from spectile.prediction.profiles import usual_counts
from spectile.spectra import Spectra

NEAREST = 32  # compounds whose fingerprints are most like the predicted one
SAMPLED_COMPOUNDS = 256


class Voters(NamedTuple):
    """What is fitted to turn a reference's evidence into an opinion."""

    by_formula: Consensus
    by_masses: Consensus
    noise: Perceptron  # the log odds that a spectrum is of random peaks


class Verdict(NamedTuple):
    """All that is known of a batch of queries, before analogues and groups are drawn from it."""

    queries: Spectra
    hypotheses: pl.DataFrame  # those that were tried
    counts: Floats  # their `usual_counts`
    opinion: Opinion
    prediction: Prediction
    likeness: Singles  # (queries, compounds): the expected Jaccard index with each fingerprint
    nearest: Ints  # (queries, NEAREST), by falling likeness
    noise: Floats  # the probability of random peaks
    overall: Singles  # (queries, features)


@dataclass(frozen=True, eq=False)
class Reference:
    compounds: Compounds
    by_formula: View
    by_masses: View
    formula_model: FormulaModel
    paths: Array  # each compound's packed path fingerprint
    groups: Mask  # (compounds, GROUPS)
    usual_tanimoto: Floats  # of each compound's paths with the others'

    @classmethod
    def of(cls, examples: Examples, held_out: Array) -> Reference:
        """`held_out` are the keys of compounds that not even the formula model may know."""
        compounds = Compounds.of(examples.spectra, examples.fingerprints, examples.structures)
        structures = examples.structures[compounds.first_rows]
        paths = examples.paths[structures]
        sample = paths[at_most(np.arange(len(paths)), SAMPLED_COMPOUNDS)]
        return cls(
            compounds,
            View.of(compounds, with_formula=True),
            View.of(compounds, with_formula=False),
            shipped_model().knowing(Precedents.of(examples.spectra), held_out),
            paths,
            examples.groups[structures],
            tanimoto_matrix(paths, sample, np.float32).mean(axis=1, dtype=float),
        )

    @property
    def spectra(self) -> Spectra:
        return self.compounds.spectra

    @cached_property
    def counts(self) -> Floats:
        """Each compound's `usual_counts`."""
        return np.asarray(self.by_formula.summaries.counts)

    def is_sound(self) -> bool:
        """Whether the kernels, which trust their arrays, can be given one read from a file."""
        count, views = len(self.compounds.packed), (self.by_formula, self.by_masses)
        indices = [self.compounds.by_masses]
        indices += [index for view in views for index in (view.by_spectrum, *view.summaries.halves)]
        known = self.formula_model.precedents
        return (
            all(index.is_sound() and len(index.index.groups) == count + 1 for index in indices)
            and self.counts.shape == (count, usual_counts(pl.Series(["C"])).shape[1])
            and self.by_masses.summaries.counts is None
            and self.paths.ndim == self.compounds.packed.ndim == 2
            and len(self.paths) == len(self.groups) == len(self.usual_tanimoto) == count
            and len(self.compounds.compound_of) == len(self.spectra)
            and len(known.offsets) == len(known.ions) + 1
        )

    def noise_features(self, queries: Spectra) -> Singles:
        return noise_features(queries, self.by_masses.summaries.halves)

    def verdict(self, voters: Voters, queries: Spectra, hypotheses: pl.DataFrame) -> Verdict:
        """Of a batch of queries."""
        opinion = joint_opinion(
            queries,
            hypotheses,
            partial(voters.by_masses.opinion, self.compounds, self.by_masses),
            partial(voters.by_formula.opinion, self.compounds, self.by_formula),
        )
        prediction, likely = opinion.prediction(), tried(hypotheses)
        shared = (self.compounds.matrix @ opinion.probabilities.T).T
        size = opinion.probabilities.sum(axis=1) * (1 + opinion.unlisted)
        sizes = np.add.outer(size, np.diff(self.compounds.bits.offsets), dtype=np.float32)
        likeness = shared / np.maximum(sizes - shared, 1)
        noise = voters.noise.chances(self.noise_features(queries))
        certainty = np.bincount(likely["query_row"], likely["probability"], len(queries))
        overall = [prediction.expected, prediction.scores[:, 0], likeness.max(axis=1)]
        overall += [np.log1p(size), certainty, noise, log_odds(noise)]
        return Verdict(
            queries,
            likely,
            usual_counts(likely["formula"]),
            opinion,
            prediction,
            likeness,
            highest_shares(likeness, NEAREST),
            noise,
            np.column_stack([opinion.context, *overall]).astype(np.float32),
        )
