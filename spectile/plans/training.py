"""Split spectra by compound, and train an MS2DeepScore model on them."""

from dataclasses import fields
from typing import Any

import numpy as np
import polars as pl

from spectile.arrays import Ints
from spectile.chemistry.compounds import STRUCTURE_COLUMNS
from spectile.evaluation.splitting import Split
from spectile.formats.datasets import name_splits
from spectile.formats.reading import Reading
from spectile.models.ms2deepscore import Epoch, Recipe
from spectile.plans.jobs import Jobs
from spectile.plans.labels import label
from spectile.prediction.tokens import distinct
from spectile.remarks import Remarks
from spectile.spectra import Spectra
from spectile.storage.blocks import put_spectra
from spectile.storage.checkpoints import Checkpoint
from spectile.tasks.training import Train

BY_COMPOUND = "compound"


def split_sources(split: str) -> dict[str, str]:
    # A random split has all the usable spectra, which are then dealt again by compound.
    return name_splits(["random" if split.lower() == BY_COMPOUND else split])


def split_for_training(
    jobs: Jobs, reading: Reading, name: str, seed: int
) -> tuple[Split, dict[str, tuple[int, int]], Remarks]:
    """The split, the number of spectra and compounds in each fold, and what must be said."""
    labelled = label(jobs, reading, split_sources(name), [], seed)
    (split,) = labelled.splits.values()
    compounds, notes = distinct(labelled.labels.table["compound"].fill_null(""))[1], []

    def deal(rows: Ints) -> Split:
        return Split.of_groups(compounds, np.isin(np.arange(len(compounds)), rows), seed)

    if name.lower() == BY_COMPOUND:
        split = deal(split.rows)
    elif not len(split.val):
        held = deal(split.train).val
        split = Split(split.train[~np.isin(split.train, held)], held, split.test)
        notes.append("The split has no validation spectra, so some training compounds served.")
    if seen := int(np.isin(compounds[split.test], compounds[split.train]).sum()):
        notes.append(
            f"{seen:,} of the test spectra are of compounds that were trained on, so test.mgf "
            "will flatter the model."
        )
    folds = {"Training": split.train, "Validation": split.val, "Test (test.mgf)": split.test}
    sizes = {fold: (len(rows), len(np.unique(compounds[rows]))) for fold, rows in folds.items()}
    return split, sizes, labelled.remarks + Remarks.noting(*notes)


def train_model(
    jobs: Jobs, spectra: Spectra, split: Split, recipe: Recipe, seed: int, device: str
) -> tuple[bytes, pl.DataFrame, Remarks]:
    """The model's file, its learning curve, and what training left out."""
    job = Train(
        title="training",
        training=put_spectra(jobs.store, spectra[split.train], "training", STRUCTURE_COLUMNS),
        validation=put_spectra(jobs.store, spectra[split.val], "validation", STRUCTURE_COLUMNS),
        recipe=recipe,
        seed=seed,
        device=device,
    )
    trained = jobs.load(jobs.submit("Training", job))
    Checkpoint(jobs.store, job.key).remove()
    schema: Any = {field.name: field.type for field in fields(Epoch)}
    curve = pl.DataFrame(trained["curve"], list(schema), orient="row").cast(schema)
    curve = curve.with_columns(kept=pl.col("epoch") == trained["best_epoch"][0])
    notes = (f"Of the training and validation spectra, left out {t}." for t in trained["left_out"])
    return trained["file"].tobytes(), curve, Remarks.noting(*notes)
