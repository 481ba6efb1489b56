"""The main job: nearest-neighbour fingerprint prediction, from spectra to the paper's tables."""

from pathlib import Path

import polars as pl
from prefect import flow

from spectile.baselines.settings import DREAMS_REMEDY, SIMILARITIES, models_named, settings_named
from spectile.chemistry.molecules import MORGAN_BITS
from spectile.flows.outcome import Outcome, default_store, write_run_record
from spectile.formats.datasets import MADE_SPLITS, name_splits, read_dataset
from spectile.formats.outputs import refuse_overwrite
from spectile.formats.probabilities import read_probabilities
from spectile.formats.splits import write_split
from spectile.plans.labels import label
from spectile.plans.split import SplitRun, dreams_similarity, paper_similarity
from spectile.reports.benchmark import OUTPUTS, write_benchmark
from spectile.runtime.jobs import Jobs


@flow(name="benchmark", persist_result=False)
def benchmark(
    data: list[str],
    out: str = "results",
    splits: list[str] | None = None,
    settings: list[str] | None = None,
    seed: int = 0,
    store: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    block_size: int | None = None,
    remark: str | None = None,
    dreams_model: str | None = None,
    dreams_embeddings: str | None = None,
    device: str = "auto",
    predictions: list[str] | None = None,
) -> Outcome:
    """Predict fingerprints from nearest neighbours and write the tables.

    Args:
        data: Files or folders of spectra with structures, or `massspecgym` or `nplib1`.
        out: The folder for the tables.
        splits: Each is `scaffold` (the default), `random`, `fold` or a split file.
        settings: The settings to run, or `all`; by default the paper's.
        seed: For the splits that are made here, and for the bootstrap.
        store: The folder or URL of stored results; inside `out` by default.
        workers: Threads of the local Dask worker; one a core by default.
        scheduler: The address of an existing Dask cluster.
        block_size: Rows in a block. It changes no result.
        remark: A sentence to put above the tables.
        dreams_model: A DreaMS checkpoint, or `ssl` or `embedding` to download one.
        dreams_embeddings: A file of precomputed DreaMS embeddings, matched by id.
        device: Where DreaMS runs: `auto`, `cpu`, `cuda` or `cuda:N`.
        predictions: Models to compare, each `NAME=FILE`; `{split}` in FILE is the split's name.
    """
    dreams = dreams_similarity(dreams_model, dreams_embeddings, device)
    chosen = settings_named(settings or [], with_dreams=dreams is not None)
    sources = name_splits(splits or ["scaffold"])
    folder, models = Path(out), models_named(predictions or [])
    files = {
        split: {name: file.replace("{split}", split) for name, file in models.items()}
        for split in sources
    }
    model_files = [file for named in files.values() for file in named.values()]
    made = {name: folder / f"{name}-ids.json" for name in sources if sources[name] in MADE_SPLITS}
    refuse_overwrite(
        [*(folder / name for name in OUTPUTS), *made.values()],
        [*data, *sources.values(), *model_files, *filter(None, [dreams_model, dreams_embeddings])],
    )
    read = {file: read_probabilities(file, MORGAN_BITS) for file in dict.fromkeys(model_files)}
    dataset = read_dataset(data)
    folder.mkdir(parents=True, exist_ok=True)
    with Jobs.open(store or default_store(folder), workers, scheduler) as jobs:
        labelled = label(jobs, dataset, sources, chosen, seed)
        for name, path in made.items():
            write_split(path, labelled.splits[name].listed(labelled.labels.table["id"]))
        runs = []
        for split, named in files.items():
            own = {name: read[file] for name, file in named.items()}
            runs.append(SplitRun(jobs, labelled, split, chosen, block_size, dreams, own))
        for run in runs:
            run.start()
        for run in runs:
            run.apply_rule()
        parts: dict[str, list[pl.DataFrame]] = {}
        for run in runs:
            column = {"dataset": pl.lit(dataset.name), "split": pl.lit(run.name)}
            for name, table in run.tables(seed).items():
                parts.setdefault(name, []).append(table.select(**column).join(table, how="cross"))
        jobs.wait_for_all()
        tables = {name: pl.concat(frames) for name, frames in parts.items()}
        shown = write_benchmark(folder, tables, labelled.skipped, remark)
        used = [name for name in SIMILARITIES if any(s.similarity == name for s in chosen)]
        resolved = {
            "data": [str(path.absolute()) for path in dataset.paths],
            "splits": sources,
            "settings": [setting.name for setting in chosen],
            "similarities": {name: paper_similarity(name, dreams).settings() for name in used},
            "predictions": models,
            "seed": seed,
            "block_size": block_size,
            "remark": remark,
        }
        write_run_record(folder, jobs, "benchmark", resolved)
    notes = list(dataset.reading.notes)
    if count := labelled.skipped.height:
        notes.append(f"Skipped {count:,} of the spectra; {folder / 'skipped.csv'} says why.")
    if chosen != settings_named(settings or [], with_dreams=True):
        notes.append(f"The three dreams_* settings were left out. {DREAMS_REMEDY}")
    if not settings:
        notes.append("--setting all adds consensus and consensus_no_formula, our own predictors.")
    return Outcome(shown, notes, folder, jobs.states, [folder / "metrics.png"])
