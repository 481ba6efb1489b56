"""Fingerprints for unknown spectra, with a confidence that is calibrated on the library."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from prefect import flow

from spectile.arrays import Ints, Mask
from spectile.baselines.tables import Labels
from spectile.errors import InputError
from spectile.flows.outcome import Outcome, default_store, write_run_record
from spectile.formats.candidates import read_candidates
from spectile.formats.outputs import refuse_overwrite
from spectile.formats.reading import read_files
from spectile.parameters import checked, positive_count
from spectile.plans.consensus import MOST_FITTED, ConsensusJobs, at_most, load_prediction
from spectile.plans.labels import compounds_of, describe, skips
from spectile.plans.retrieval import retrieve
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
    structures_of,
    with_likely_adducts,
)
from spectile.prediction.tokens import distinct
from spectile.reports.predictions import OUTPUTS, Predicted, write_predictions
from spectile.runtime.jobs import Jobs
from spectile.spectra import Spectra
from spectile.storage.blocks import text_series

ROUGH_BELOW = 30  # held-out compounds


@dataclass(frozen=True, eq=False)
class _Side:
    """The queries or the library, with complete formulas, and what each spectrum is good for."""

    spectra: Spectra
    reasons: pl.Series  # why a spectrum is of no use at all
    formula_faults: pl.Series  # why its formula is of no use

    @classmethod
    def of(cls, spectra: Spectra, formulas: pl.Series, reasons: pl.Series) -> _Side:
        spectra = with_likely_adducts(spectra, formulas)
        chemistry = complete_chemistry(spectra, formulas, annotated=True)
        metadata = spectra.metadata.with_columns(chemistry.drop("reason"))
        return cls(replace(spectra, metadata=metadata), reasons, chemistry["reason"])

    def usable(self, with_formula: bool) -> Mask:
        return (
            self.reasons.is_null() & (self.formula_faults.is_null() | (not with_formula))
        ).to_numpy()


def _library(jobs: Jobs, spectra: Spectra) -> tuple[_Side, Labels]:
    structures = structures_of(spectra)
    described, structure_of = describe(jobs, structures)
    formulas = text_series("formula", described["formula"])[structure_of]
    reasons = structure_faults(spectra, formulas).fill_null(peak_faults(spectra, True))
    truth = spectra.metadata.select(
        "id", compounds_of(jobs, spectra, structures), structure=structure_of
    )
    side = _Side.of(spectra, spectra.column("formula").fill_null(formulas), reasons)
    return side, Labels(truth, described["fingerprints"])


class _Run:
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


def _enough(side: _Side, labels: Labels, with_formula: bool) -> bool:
    return labels.table["compound"].filter(side.usable(with_formula)).n_unique() >= FEWEST_COMPOUNDS


@flow(name="predict", persist_result=False)
def predict(
    queries: list[str],
    library: list[str],
    out: str = "predictions",
    candidates: str | None = None,
    top_k: int = 20,
    same_formula: bool = False,
    use_formula: bool = True,
    seed: int = 0,
    store: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Outcome:
    """Predict the fingerprints of unknown spectra, and rank candidate structures.

    Args:
        queries: Files or folders of spectra with precursor m/z, and with formulas where known.
        library: Files or folders of spectra with structures.
        out: The folder for the predictions.
        candidates: A list of SMILES, or MassSpecGym's candidate JSON.
        top_k: How many of a query's candidates to list.
        same_formula: Rank only the candidates of a query's formula, where it has one.
        use_formula: Predict with a query's formula where it has one.
        seed: For the choice of the library compounds that are held out.
        store: The folder or URL of stored results; inside `out` by default.
        workers: Threads of the local Dask worker; one a core by default.
        scheduler: The address of an existing Dask cluster.
    """
    folder, top_k = Path(out), checked("top_k", top_k, positive_count)
    inputs = [*queries, *library, *filter(None, [candidates])]
    refuse_overwrite([folder / name for name in OUTPUTS], inputs)
    lists = read_candidates(Path(candidates)) if candidates else None
    asked, known = (read_files(paths).fragment_spectra() for paths in (queries, library))
    ours = _Side.of(
        asked.spectra, asked.spectra.column("formula"), peak_faults(asked.spectra, True)
    )
    if not ours.usable(False).any():
        raise InputError(
            f"No spectrum of {queries[0]} can be predicted. The first: {ours.reasons[0]}."
        )
    notes = [*asked.notes, *known.notes]
    folder.mkdir(parents=True, exist_ok=True)
    with Jobs.open(store or default_store(folder), workers, scheduler) as jobs:
        theirs, labels = _library(jobs, known.spectra)
        if not _enough(theirs, labels, False):
            why = "".join(
                f" Skipped some because {r}." for r in theirs.reasons.drop_nulls().mode().sort()[:1]
            )
            raise InputError(
                f"The library {library[0]} needs spectra of at least {FEWEST_COMPOUNDS} compounds, "
                f"each with a SMILES or InChI and a precursor m/z.{why}"
            )
        annotated = ours.usable(True) & use_formula & _enough(theirs, labels, True)
        runs = []
        for name, chosen in (
            ("consensus", annotated),
            ("consensus_no_formula", ours.usable(False) & ~annotated),
        ):
            if len(rows := np.flatnonzero(chosen)):
                runner = ConsensusJobs(jobs, theirs.spectra, labels, name == "consensus", name)
                usable = np.flatnonzero(theirs.usable(runner.with_formula))
                runs.append((name, rows, _Run(runner, usable, ours.spectra[rows], seed)))
        parts = [Predicted(name, rows, *run.finish()) for name, rows, run in runs]
        ranking = retrieve(jobs, ours.spectra, parts, lists, candidates, same_formula, top_k)
        unused = theirs.reasons.is_not_null()
        lost = skips(
            ", ".join(library), labels.table["id"].filter(unused), theirs.reasons.filter(unused)
        )
        skipped = pl.concat([asked.skipped, known.skipped, lost, ranking.skipped])
        shown = write_predictions(
            folder, ours.spectra, ours.reasons, theirs.spectra, parts, ranking.tables, skipped
        )
        resolved = {
            "queries": [str(Path(source).absolute()) for source in queries],
            "library": [str(Path(source).absolute()) for source in library],
            "candidates": candidates,
            "top_k": top_k,
            "same_formula": same_formula,
            "use_formula": use_formula,
            "seed": seed,
        }
        write_run_record(folder, jobs, "predict", resolved)
    notes += ranking.notes
    passed_over = (
        ours.usable(False) & ~annotated & asked.spectra.column("formula").is_not_null().to_numpy()
    )
    if use_formula and len(rows := np.flatnonzero(passed_over)):
        why = ours.formula_faults[int(rows[0])] or "too few library spectra have an adduct"
        notes.append(
            f"Could not use the formula of {len(rows):,} of the queries. The first: {why}."
        )
    if (fewest := min(len(np.unique(run.compounds)) for *_, run in runs)) < ROUGH_BELOW:
        notes.append(f"The confidence is rough: it rests on only {fewest} held-out compounds.")
    if count := ours.reasons.count():
        notes.append(f"{count:,} of the queries have no prediction; predictions.csv says why.")
    if skipped.height:
        notes.append(
            f"Skipped {skipped.height:,} of the records; {folder / 'skipped.csv'} says why."
        )
    return Outcome(shown, notes, folder, jobs.states, [folder / "calibration.png"])
