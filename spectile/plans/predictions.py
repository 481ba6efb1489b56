"""Fingerprints for unknown spectra, with a confidence that is calibrated on the library."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from spectile.arrays import Ints, Mask
from spectile.baselines.tables import Labels
from spectile.chemistry.compounds import structures_of
from spectile.errors import InputError
from spectile.formats.reading import Reading
from spectile.plans.consensus import MOST_FITTED, ConsensusJobs, at_most, load_prediction
from spectile.plans.jobs import Jobs
from spectile.plans.labels import compounds_in_jobs, describe
from spectile.prediction.confidence import (
    FEWEST_COMPOUNDS,
    Calibration,
    cross_calibrated,
    hold_out,
    mock_replicates,
    reliability,
)
from spectile.prediction.fingerprints import Prediction
from spectile.prediction.labels import (
    complete_chemistry,
    peak_faults,
    structure_faults,
    with_likely_adducts,
)
from spectile.prediction.tables import Predicted
from spectile.prediction.tokens import distinct
from spectile.remarks import Remarks
from spectile.spectra import Spectra
from spectile.storage.blocks import text_series

ROUGH_BELOW = 30  # held-out compounds


@dataclass(frozen=True, eq=False)
class _Usable:
    """The queries or the library, with complete formulas, and what each spectrum is good for."""

    spectra: Spectra
    reasons: pl.Series  # why a spectrum is of no use at all
    formula_faults: pl.Series  # why its formula is of no use

    @classmethod
    def of(cls, spectra: Spectra, formulas: pl.Series, reasons: pl.Series) -> _Usable:
        spectra = with_likely_adducts(spectra, formulas)
        chemistry = complete_chemistry(spectra, formulas, annotated=True)
        metadata = spectra.metadata.with_columns(chemistry.drop("reason"))
        return cls(replace(spectra, metadata=metadata), reasons, chemistry["reason"])

    def usable(self, with_formula: bool) -> Mask:
        return (
            self.reasons.is_null() & (self.formula_faults.is_null() | (not with_formula))
        ).to_numpy()


def _library(jobs: Jobs, spectra: Spectra) -> tuple[_Usable, Labels]:
    structures = structures_of(spectra)
    described, structure_of = describe(jobs, structures)
    formulas = text_series("formula", described["formula"])[structure_of]
    reasons = structure_faults(spectra, formulas).fill_null(peak_faults(spectra, True))
    truth = spectra.metadata.select("id", compounds_in_jobs(jobs, spectra), structure=structure_of)
    side = _Usable.of(spectra, spectra.column("formula").fill_null(formulas), reasons)
    return side, Labels(truth, described["fingerprints"])


class _Fit:
    """One predictor: fitted and calibrated on parts of the library, and applied with all of it."""

    def __init__(self, runner: ConsensusJobs, rows: Ints, queries: Spectra, seed: int) -> None:
        self.runner, self.rows = runner, rows
        compound_of = distinct(runner.labels.table["compound"].fill_null(""))[1]
        split, mocked = hold_out(rows, compound_of, seed)
        self.held_out = at_most(split.test, MOST_FITTED)
        self.compounds = compound_of[self.held_out]
        part = runner.library(split.train)
        validation = runner.spectra[split.val], mock_replicates(runner.spectra[mocked], seed)
        predictor = runner.fit(part, Spectra.concatenate(validation), np.append(split.val, mocked))
        self.trials = runner.apply(part, predictor, runner.spectra[self.held_out], "held out")
        self.keys = runner.apply(runner.library(rows), predictor, queries)

    def finish(self) -> tuple[Prediction, pl.DataFrame]:
        """Predictions whose `expected` is calibrated, and the calibration's own test."""
        jobs, labels = self.runner.jobs, self.runner.labels
        trial, found = load_prediction(jobs, self.trials), load_prediction(jobs, self.keys)
        real = trial.scored(labels.matrix[labels.structures(self.held_out)]).jaccard
        known = trial.expected, real, self.compounds
        confidence = Calibration.fit(*known)(found.expected)
        table = reliability(cross_calibrated(*known), real, self.compounds)
        return found._replace(expected=confidence, rows=self.rows[found.rows]), table


def _enough(side: _Usable, labels: Labels, with_formula: bool) -> bool:
    return labels.table["compound"].filter(side.usable(with_formula)).n_unique() >= FEWEST_COMPOUNDS


class Fingerprints(NamedTuple):
    queries: Spectra  # with complete formulas
    reasons: pl.Series  # why a query has no prediction
    library: Spectra
    parts: list[Predicted]
    remarks: Remarks


def predict_fingerprints(
    jobs: Jobs, asked: Reading, known: Reading, use_formula: bool, seed: int
) -> Fingerprints:
    """Fit a predictor for the queries with a usable formula and one for the rest; apply both."""
    given = asked.spectra.column("formula")
    queries = _Usable.of(asked.spectra, given, peak_faults(asked.spectra, True))
    if not queries.usable(False).any():
        raise InputError(
            f"No spectrum of {asked.name} can be predicted. The first: {queries.reasons[0]}."
        )
    library, labels = _library(jobs, known.spectra)
    if not _enough(library, labels, False):
        commonest = library.reasons.drop_nulls().mode().sort()[:1]
        why = "".join(f" Skipped some because {reason}." for reason in commonest)
        raise InputError(
            f"The library {known.name} needs spectra of at least {FEWEST_COMPOUNDS} compounds, "
            f"each with a SMILES or InChI and a precursor m/z.{why}"
        )
    annotated = queries.usable(True) & use_formula & _enough(library, labels, True)
    plain, fits = queries.usable(False) & ~annotated, []
    for name, chosen in (("consensus", annotated), ("consensus_no_formula", plain)):
        if len(rows := np.flatnonzero(chosen)):
            runner = ConsensusJobs(jobs, library.spectra, labels, name == "consensus", name)
            usable = np.flatnonzero(library.usable(runner.with_formula))
            fits.append((name, rows, _Fit(runner, usable, queries.spectra[rows], seed)))
    parts = [Predicted(name, rows, *fit.finish()) for name, rows, fit in fits]

    notes = []
    if use_formula and len(rows := np.flatnonzero(plain & given.is_not_null().to_numpy())):
        why = queries.formula_faults[int(rows[0])] or "too few library spectra have an adduct"
        notes.append(
            f"Could not use the formula of {len(rows):,} of the queries. The first: {why}."
        )
    if (fewest := min(len(np.unique(fit.compounds)) for *_, fit in fits)) < ROUGH_BELOW:
        notes.append(f"The confidence is rough: it rests on only {fewest} held-out compounds.")
    if count := queries.reasons.count():
        notes.append(f"{count:,} of the queries have no prediction; predictions.csv says why.")
    unused = library.reasons.is_not_null()
    lost = labels.table["id"].filter(unused), library.reasons.filter(unused)
    remarks = Remarks.noting(*notes) + Remarks.skipping(known.name, *lost)
    return Fingerprints(queries.spectra, queries.reasons, library.spectra, parts, remarks)
