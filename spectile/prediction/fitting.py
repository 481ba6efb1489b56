"""Fit a predictor's networks and calibrations on compounds that are held out of its library."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from spectile.arrays import Array, Floats, Ints, Mask
from spectile.matching.tiles import blocks
from spectile.prediction import analogues
from spectile.prediction.compounds import BATCH, highest
from spectile.prediction.confidence import (
    Calibration,
    cross_calibrated,
    hold_out,
    mock_replicates,
    reliability,
    reliability_by_level,
    spread_over,
)
from spectile.prediction.consensus import MOST_FITTED, Consensus, steps_for
from spectile.prediction.examples import Examples
from spectile.prediction.fingerprints import SetBits, constant_fingerprint, jaccards_of
from spectile.prediction.formulas.ions import as_unknowns
from spectile.prediction.formulas.precedents import compound_keys
from spectile.prediction.hypotheses import GIVEN, INFERRED, NO_FORMULA, hypotheses_of
from spectile.prediction.noise import degraded, has_fragments, random_spectra
from spectile.prediction.perceptron import Perceptron
from spectile.prediction.reference import Reference, Verdict, Voters
from spectile.prediction.substructures import group_evidence
from spectile.prediction.tokens import distinct
from spectile.spectra import Spectra

MOST_EXAMPLES = 2000  # to fit analogues and groups on
MOST_TRIALS = 1000  # to calibrate on, in each setting
DECOY_SHARE = 0.08  # of random spectra among those that analogues and groups are fitted on
NOISE_STEPS, ANALOGUE_STEPS, GROUP_STEPS = 300, 800, 500


class Networks(NamedTuple):
    voters: Voters
    analogues: Perceptron
    groups: Perceptron


class Findings(NamedTuple):
    """What the networks make of a verdict, before any calibration. One row a query."""

    compounds: Ints  # (queries, analogues), the best first
    rows: Ints  # their best library spectra
    tanimotos: Floats
    groups: Floats  # (queries, GROUPS)
    ceilings: Floats  # of the same shape; see GroupEvidence

    @classmethod
    def of(cls, reference: Reference, networks: Networks, verdict: Verdict) -> Findings:
        listed, evidence = (
            analogues.shortlist(reference, verdict),
            group_evidence(reference, verdict),
        )
        tanimotos = networks.analogues.chances(listed.features)
        best = highest(tanimotos, analogues.LISTED)
        found = (np.take_along_axis(values, best, 1) for values in (*listed[:2], tanimotos))
        groups = np.minimum(networks.groups.chances(evidence.features), evidence.ceilings)
        return cls._make([*found, groups, evidence.ceilings])


class AnalogueTrials(NamedTuple):
    """Held-out spectra with their analogues, on which further evidence can be weighed later."""

    queries: Spectra
    rows: Ints  # (queries, analogues): spectra of the whole library
    stated: Floats
    real: Floats


@dataclass(frozen=True, eq=False)
class Calibrations:
    confidence: dict[str, Calibration]  # by setting
    tanimoto: Calibration
    groups: Calibration
    floor: float  # the Jaccard index of one fingerprint for all
    compounds: int  # that they rest on
    tables: dict[str, pl.DataFrame]  # `calibration` and `reliability`, cross-validated
    trials: AnalogueTrials


def fit(examples: Examples, seed: int) -> tuple[Networks, Calibrations]:
    """The networks are fitted on one set of held-out compounds, and calibrated on another."""
    names, compound_of = distinct(examples.spectra.metadata["compound"])
    structures = examples.structures[np.unique(compound_of, return_index=True)[1]]
    rows = np.arange(len(compound_of))
    split, mocked = hold_out(rows, compound_of, seed, examples.fingerprints[structures])
    unseen = np.setdiff1d(compound_of, compound_of[split.train])
    reference = Reference.of(examples[split.train], compound_keys(names[c] for c in unseen))

    spectra = examples.spectra[split.val], mock_replicates(examples.spectra[mocked], seed)
    validation = replace(examples, spectra=Spectra.concatenate(spectra))
    compounds = compound_of[np.append(split.val, mocked)]
    is_new = np.isin(compounds, unseen)

    def sample(count: int) -> Examples:
        """Of new compounds and of replicates, in the proportion that there is."""
        places = []
        for own in (np.flatnonzero(is_new), np.flatnonzero(~is_new)):
            places.append(own[spread_over(compounds[own], count * len(own) // len(compounds))])
        return validation[np.concatenate(places)]

    voters = _fit_voters(reference, sample(MOST_FITTED), seed)
    networks = _fit_networks(reference, voters, sample(MOST_EXAMPLES), seed)
    rows = split.test[spread_over(compound_of[split.test], MOST_TRIALS)]
    return networks, _calibrate(reference, networks, examples[rows], split.train, seed)


def _fit_voters(reference: Reference, examples: Examples, seed: int) -> Voters:
    spectra, truths = examples.spectra, examples.fingerprints[examples.structures]
    by_formula, by_masses = (
        Consensus.fit(reference.compounds, view, spectra, truths)
        for view in (reference.by_formula, reference.by_masses)
    )
    real = degraded(spectra[has_fragments(spectra)], seed)
    noise = random_spectra(spectra[::2], seed)
    features = reference.noise_features(Spectra.concatenate([real, noise]))
    is_noise = np.arange(len(features)) >= len(real)
    steps = steps_for(NOISE_STEPS, truths)
    return Voters(by_formula, by_masses, Perceptron.fit_log_odds(features, is_noise, steps, 256))


def _verdicts(
    reference: Reference, voters: Voters, queries: Spectra, inferred: Mask
) -> Iterator[tuple[slice, Verdict]]:
    """For batch after batch. A query without a formula gets one only where `inferred`."""
    for part in blocks(len(queries), BATCH):
        batch = queries[part]
        precursors = np.where(inferred[part], batch.precursor_mz, np.nan)
        hypotheses = hypotheses_of(replace(batch, precursor_mz=precursors), reference.formula_model)
        yield part, reference.verdict(voters, batch, hypotheses)


def _fit_networks(reference: Reference, voters: Voters, examples: Examples, seed: int) -> Networks:
    """On clean and noisy spectra in each of the three settings, and on random peaks."""
    spectra, count = degraded(examples.spectra, seed + 2), len(examples.spectra)
    turns = np.arange(count) % 6
    decoys = spectra[np.arange(count) % round(1 / DECOY_SHARE) == 0]
    hidden = Spectra.concatenate([spectra[turns > 1], random_spectra(decoys, seed + 1)])
    queries = Spectra.concatenate([spectra[turns <= 1], as_unknowns(hidden, seed)])
    structures = queries.metadata["structure"].to_numpy()
    pairs, tanimotos, groups = [], [], []
    for part, verdict in _verdicts(reference, voters, queries, np.arange(len(queries)) % 5 > 0):
        listed = analogues.shortlist(reference, verdict)
        paths = examples.paths[structures[part]]
        pairs.append(listed.features)
        tanimotos.append(analogues.true_tanimotos(reference, listed.compounds, paths))
        groups.append(group_evidence(reference, verdict).features)

    def fitted(features: list[Array], targets: Array, steps: int) -> Perceptron:
        steps = steps_for(steps, examples.fingerprints[structures])
        return Perceptron.fit_log_odds(np.concatenate(features), targets, steps, 1024, 0.004)

    return Networks(
        voters,
        fitted(pairs, np.concatenate(tanimotos), ANALOGUE_STEPS),
        fitted(groups, examples.groups[structures], GROUP_STEPS),
    )


class _Trial(NamedTuple):
    """One row a held-out spectrum."""

    expected: Floats
    jaccards: Floats
    rows: Ints
    tanimotos: Floats
    true_tanimotos: Floats
    groups: Floats
    formula_probabilities: Floats  # of the best formula; NaN if there is none
    formula_is_right: Mask


def _trial(
    reference: Reference, networks: Networks, held_out: Examples, setting: str, seed: int
) -> _Trial:
    spectra, parts = held_out.spectra, []
    queries = spectra if setting == GIVEN else as_unknowns(spectra, seed)
    inferred = np.full(len(queries), setting == INFERRED)
    for part, verdict in _verdicts(reference, networks.voters, queries, inferred):
        structures, found = held_out.structures[part], Findings.of(reference, networks, verdict)
        truth = SetBits.of(held_out.fingerprints[structures]).matrix()
        best = verdict.hypotheses.filter(rank=1)
        chances, right = np.full(len(structures), np.nan), np.zeros(len(structures), bool)
        chances[best["query_row"]] = best["probability"]
        right[best["query_row"]] = (
            best["formula"] == spectra[part].column("formula")[best["query_row"]]
        )
        real = analogues.true_tanimotos(reference, found.compounds, held_out.paths[structures])
        outcome = verdict.prediction.expected, verdict.prediction.scored(truth).jaccard
        parts.append((*outcome, found.rows, found.tanimotos, real, found.groups, chances, right))
    return _Trial._make(map(np.concatenate, zip(*parts, strict=True)))


def _calibrate(
    reference: Reference, networks: Networks, held_out: Examples, library_rows: Ints, seed: int
) -> Calibrations:
    """`library_rows` are the reference's spectra in the whole library."""
    compounds = distinct(held_out.spectra.metadata["compound"])[1]
    trials = {
        setting: _trial(reference, networks, held_out, setting, seed)
        for setting in (GIVEN, INFERRED, NO_FORMULA)
    }
    confidence, fifths = {}, []
    for setting, trial in trials.items():
        known = trial.expected, trial.jaccards, compounds
        confidence[setting] = Calibration.fit(*known)
        table = reliability(cross_calibrated(*known), trial.jaccards, compounds)
        fifths.append(table.select(pl.lit(setting).alias("setting"), "*"))

    pooled = _Trial._make(map(np.concatenate, zip(*trials.values(), strict=True)))
    compounds, groups = np.tile(compounds, 3), np.tile(held_out.groups[held_out.structures], (3, 1))
    cases = {
        # The best few only, since their lead is partly luck, and they are the ones that are read.
        "predicted_tanimoto": (pooled.tanimotos[:, :3], pooled.true_tanimotos[:, :3]),
        "substructure": (pooled.groups, groups),
    }
    curves, levels = [], []
    for quantity, (stated, real) in cases.items():
        known = stated.ravel(), real.ravel().astype(float), np.repeat(compounds, stated.shape[1])
        curves.append(Calibration.fit_by_level(*known))
        tested = cross_calibrated(*known, Calibration.fit_by_level)
        levels.append(reliability_by_level(quantity, tested, known[1]))
    unknown = trials[INFERRED]
    listed = np.isfinite(unknown.formula_probabilities)
    outcomes = unknown.formula_probabilities[listed], unknown.formula_is_right[listed].astype(float)
    levels.append(reliability_by_level("formula", *outcomes))

    truth = SetBits.of(held_out.fingerprints[held_out.structures]).matrix()
    constant = constant_fingerprint(reference.compounds.prior, truth)
    return Calibrations(
        confidence,
        curves[0],
        curves[1],
        float(jaccards_of(constant, truth).mean()),
        len(np.unique(compounds)),
        {"calibration": pl.concat(fifths), "reliability": pl.concat(levels)},
        AnalogueTrials(
            held_out.spectra, library_rows[unknown.rows], unknown.tanimotos, unknown.true_tanimotos
        ),
    )
