"""Tune library matching on some compounds, and measure it on the others."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from prefect import flow

from spectile.evaluation.tuning import Experiment, Searcher, Space, Tuning
from spectile.flows.outcome import Outcome, default_store, write_run_record
from spectile.formats.outputs import write_table
from spectile.matching.configs import gather_settings
from spectile.matching.methods import Method
from spectile.matching.search_inputs import SearchInputs
from spectile.matching.tiles import blocks
from spectile.neighbours import Neighbours
from spectile.plans.tiles import Side
from spectile.reports.accuracy import label_notes
from spectile.reports.tuning import OUTPUTS, write_tuning
from spectile.runtime.jobs import Jobs
from spectile.spectra import Spectra
from spectile.storage.blocks import put_blocks
from spectile.tasks.tuning import Trials

# A task takes about this many pairs, a few seconds' work, but few enough trials to share out.
PAIRS_A_TASK = 2**27
MOST_TRIALS_A_TASK = 10


def _searcher(jobs: Jobs, library: Side, queries: Spectra) -> Searcher:
    """Searches the library in jobs of a few methods each."""
    stored = put_blocks(jobs.store, queries, [slice(0, len(queries))], "queries")[0]
    pairs = len(queries) * len(library.spectra)
    trials_a_task = min(max(PAIRS_A_TASK // pairs, 1), MOST_TRIALS_A_TASK)

    def search(methods: Sequence[Method], k: int, title: str) -> Iterator[Neighbours]:
        keys = [
            jobs.submit(
                "Trials",
                Trials(
                    title=f"{title}, trials {part.start + 1:,}-{part.stop:,}",
                    queries=stored.key,
                    library=tuple(library.stored),
                    methods=tuple(methods[part]),
                    k=k,
                ),
            )
            for part in blocks(len(methods), trials_a_task)
        ]
        for key in keys:
            found = Neighbours(**jobs.load(key))
            for part in blocks(len(found), len(queries)):
                yield found[part]

    return search


@flow(name="tune", persist_result=False)
def tune(
    queries: str,
    library: list[str],
    out: str = "tuning",
    grid: list[str] | None = None,
    evolve: list[str] | None = None,
    generations: int = 10,
    holdout: float = 0.5,
    seed: int = 0,
    similarity: str | None = None,
    config: str | None = None,
    settings: dict[str, Any] | None = None,
    store: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    block_size: int | None = None,
) -> Outcome:
    """Find the settings that identify the most queries, and measure them on other compounds.

    Args:
        queries: A file or folder of spectra of known compounds.
        library: Files or folders of spectra.
        out: The folder for trials.csv, best.toml and the held-out accuracy.
        grid: Values to try, each like `mz_power=0,1,2`.
        evolve: Ranges for differential evolution, each like `mz_power=0:3`.
        generations: Of differential evolution.
        holdout: The share of the queries' compounds that selection never sees.
        seed: For the held-out compounds, the evolution and the bootstrap.
        similarity: Its name; by default `auto`, which chooses by the spectra.
        config: A settings file with fixed values.
        settings: Fixed settings, such as {"tolerance": "10ppm"}.
        store: The folder or URL of stored results; inside `out` by default.
        workers: Threads of the local Dask worker; one a core by default.
        scheduler: The address of an existing Dask cluster.
        block_size: Rows in a stored block of the library. It changes no result.
    """
    space, folder = Space.parse(grid or [], evolve or [], generations), Path(out)
    others = [config, *(settings or {}).values()]
    outputs = [folder / name for name in (*OUTPUTS, "skipped.csv", "settings.json")]
    inputs = SearchInputs.read(queries, library, outputs, others)
    tuning = Tuning(inputs.pairing, *gather_settings(similarity, config, settings), space)
    experiment, theirs = Experiment.plan(tuning, holdout, seed), inputs.library.spectra
    with Jobs.open(store or default_store(folder), workers, scheduler) as jobs:
        searcher = partial(_searcher, jobs, Side.library(jobs, theirs, block_size))
        tuned = experiment.run(searcher, generations)
        start, best = experiment.untuned, tuned.best
        tables, plots = write_tuning(
            folder, tuned.trials, space.names, best, tuned.by_rank, experiment.split()
        )
        write_table(inputs.skipped, folder / "skipped.csv")
        resolved = {
            **inputs.sources(),
            "grid": grid,
            "evolve": evolve,
            "generations": generations,
            "holdout": holdout,
            "seed": seed,
            "untuned": start.settings(),
            "tuned": best.settings(),
        }
        write_run_record(folder, jobs, "tune", resolved)
    notes = [*inputs.notes(start, best), *label_notes(experiment.truth)]
    notes += [f"Untuned: {start.describe()}.", f"Tuned: {best.describe()}."]
    return Outcome(tables, notes, folder, jobs.states, plots)
