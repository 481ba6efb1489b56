"""Train an MS2DeepScore model that has dropout, and keep spectra back to test it on."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from prefect import flow

from spectile.arrays import Ints
from spectile.evaluation.splitting import Split
from spectile.flows.outcome import Outcome, default_store, write_run_record
from spectile.formats.datasets import name_splits, read_dataset
from spectile.formats.outputs import refuse_overwrite, replacing, write_table
from spectile.formats.writing import write_spectra
from spectile.models.ms2deepscore import Epoch, recipe_named
from spectile.plans.embeddings import STRUCTURE_COLUMNS, put_rows
from spectile.plans.labels import Labelled, label
from spectile.prediction.tokens import distinct
from spectile.reports.figures import save_figure
from spectile.reports.tables import Table
from spectile.reports.uncertainty_plots import plot_learning_curve
from spectile.runtime.jobs import Jobs
from spectile.storage.checkpoints import Checkpoint
from spectile.tasks.training import Train

BY_COMPOUND = "compound"
_CURVE = "learning_curve.csv", "learning_curve.png"
OUTPUTS = ("model.pt", "test.mgf", *_CURVE, "skipped.csv", "settings.json")


def _choose_split(labelled: Labelled, name: str, seed: int) -> tuple[Split, Ints, list[str]]:
    """The split, each spectrum's compound, and what must be said of them."""
    (split,) = labelled.splits.values()
    compounds, notes = distinct(labelled.labels.table["compound"].fill_null(""))[1], []

    def deal(rows: Ints) -> Split:
        return Split.of_groups(compounds, np.isin(np.arange(len(compounds)), rows), seed)

    if name == BY_COMPOUND:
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
    return split, compounds, notes


def _write_curve(folder: Path, curve: pl.DataFrame) -> Path:
    table, plot = (folder / name for name in _CURVE)
    write_table(curve.with_columns(pl.col(pl.Float64).round(6)), table)
    points = curve.select("pairs", "training_rmse", "validation_rmse_binned", "validation_rmse")
    save_figure(plot_learning_curve(points.rows(), kept=curve["kept"].arg_max()), plot)
    return plot


def _tables(split: Split, compounds: Ints, curve: pl.DataFrame) -> list[Table]:
    folds = {"Training": split.train, "Validation": split.val, "Test (test.mgf)": split.test}
    sizes = [
        [name, f"{len(rows):,}", f"{len(np.unique(compounds[rows])):,}"]
        for name, rows in folds.items()
    ]
    best = curve.filter("kept").row(0, named=True)
    errors = [f"{best[name]:.3f}" for name in ("validation_rmse", "validation_rmse_binned")]
    header = ["Epoch kept", "RMSE", "Bin-averaged RMSE"]
    return [
        Table("Split", ["", "Spectra", "Compounds"], sizes),
        Table("On validation", header, [[f"{best['epoch']} of {len(curve)}", *errors]]),
    ]


@flow(name="train", persist_result=False)
def train(
    data: list[str],
    out: str = "model",
    split: str = BY_COMPOUND,
    recipe: str = "default",
    epochs: int | None = None,
    seed: int = 0,
    device: str = "auto",
    store: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Outcome:
    """Train an MS2DeepScore model with dropout.

    Args:
        data: Files or folders of spectra with structures, or `massspecgym` or `nplib1`.
        out: The folder for the model, the test spectra and the learning curve.
        split: `compound`, `scaffold`, `random`, `fold` or a split file.
        recipe: `default` or `paper`.
        epochs: The most epochs to train for; the recipe's by default.
        seed: For the split and the training.
        device: Where to train: `auto`, `cpu`, `cuda` or `cuda:N`.
        store: The folder or URL of stored results; inside `out` by default.
        workers: Threads of the local Dask worker; one a core by default.
        scheduler: The address of an existing Dask cluster.
    """
    chosen, folder = recipe_named(recipe), Path(out)
    chosen = chosen if epochs is None else replace(chosen, epochs=epochs)
    split = BY_COMPOUND if split.lower() == BY_COMPOUND else split
    # A random split has all the usable spectra, which are then dealt again by compound.
    sources = name_splits(["random" if split == BY_COMPOUND else split])
    refuse_overwrite([folder / name for name in OUTPUTS], [*data, *sources.values()])
    dataset = read_dataset(data)
    spectra = dataset.reading.spectra
    folder.mkdir(parents=True, exist_ok=True)
    with Jobs.open(store or default_store(folder), workers, scheduler) as jobs:
        labelled = label(jobs, dataset, sources, [], seed)
        rows, compounds, notes = _choose_split(labelled, split, seed)
        job = Train(
            title=f"training, {recipe} recipe",
            training=put_rows(jobs, spectra[rows.train], STRUCTURE_COLUMNS, "training"),
            validation=put_rows(jobs, spectra[rows.val], STRUCTURE_COLUMNS, "validation"),
            recipe=chosen,
            seed=seed,
            device=device,
        )
        trained = jobs.load(jobs.submit("Training", job))
        Checkpoint(jobs.store, job.key).remove()
        with replacing(folder / "model.pt") as draft:
            trained["file"].tofile(draft)
        write_spectra(spectra[rows.test], folder / "test.mgf")
        write_table(labelled.skipped, folder / "skipped.csv")
        schema: Any = {field.name: field.type for field in fields(Epoch)}
        curve = pl.DataFrame(trained["curve"], list(schema), orient="row").cast(schema)
        curve = curve.with_columns(kept=pl.col("epoch") == trained["best_epoch"][0])
        plot = _write_curve(folder, curve)
        resolved = {
            "data": [str(path.absolute()) for path in dataset.paths],
            "split": split,
            "recipe": recipe,
            "epochs": chosen.epochs,
            "seed": seed,
            "device": device,
        }
        write_run_record(folder, jobs, "train", resolved)
    notes = [*dataset.reading.notes, *notes]
    if count := labelled.skipped.height:
        notes.append(f"Skipped {count:,} of the spectra; {folder / 'skipped.csv'} says why.")
    notes += [f"Of the training and validation spectra, left out {t}." for t in trained["left_out"]]
    test = f"{folder / 'test.mgf'} --model {folder / 'model.pt'}"
    notes.append(f"To measure it: spectile uncertainty {test}")
    return Outcome(_tables(rows, compounds, curve), notes, folder, jobs.states, [plot])
