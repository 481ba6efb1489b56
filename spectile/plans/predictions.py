"""Fit and apply a `Predictor` in jobs."""

from __future__ import annotations

from dataclasses import replace

import polars as pl

from spectile.arrays import Array
from spectile.formats.reading import Reading
from spectile.matching.tiles import blocks
from spectile.plans.jobs import Jobs
from spectile.plans.labels import describe, identifiers
from spectile.prediction.compounds import BATCH
from spectile.prediction.examples import examples_of
from spectile.prediction.predictor import Predictor
from spectile.prediction.tables import Tables, joined_tables
from spectile.spectra import Spectra
from spectile.storage.array_trees import flatten, rebuild
from spectile.storage.blocks import put_blocks
from spectile.storage.keys import Key
from spectile.tasks.predictor import ApplyPredictor, FitPredictor

QUERY_ROWS = 8 * BATCH  # whole batches, since a product's last digits depend on its shape


def fit_in_jobs(jobs: Jobs, library: Reading, seed: int) -> tuple[Predictor, Key]:
    """`Predictor.fit`, and where the store has the result."""
    examples, remarks = examples_of(
        library, lambda structures: describe(jobs, pl.Series(structures), "everything")[0]
    )
    stored = jobs.store.put("examples", flatten(examples), "library with structures")
    key = jobs.submit("Predictor", FitPredictor(title="predictor, fit", examples=stored, seed=seed))
    predictor = Predictor.of_arrays(jobs.load(key))
    return replace(predictor, remarks=remarks + predictor.remarks), key


def put_predictor(jobs: Jobs, predictor: Predictor) -> Key:
    return jobs.store.put("predictors", flatten(predictor), "predictor")


def answer_in_jobs(jobs: Jobs, predictor: Key, queries: Spectra, ppm: float) -> Tables:
    """`Predictor.answer`."""
    cuts, keys = blocks(len(queries), QUERY_ROWS), []
    for block in put_blocks(jobs.store, queries, cuts, "queries", ["charge", "reason"]):
        title = f"predictor, queries {block.span}"
        job = ApplyPredictor(title=title, predictor=predictor, queries=block.key, ppm=ppm)
        keys.append(jobs.submit("Predictor", job))
    answers = [rebuild(Tables, jobs.load(key)) for key in keys]
    return joined_tables(answers, [cut.start for cut in cuts])


def describe_candidates(jobs: Jobs, smiles: list[str]) -> tuple[list[str], Array, pl.Series]:
    """The formulas, packed fingerprints and InChIKeys of distinct structures in sorted order."""
    structures = pl.Series(smiles)
    described = describe(jobs, structures)[0]
    inchikeys = identifiers(jobs, structures, "inchikey")
    return described["formula"].tolist(), described["fingerprints"], inchikeys
