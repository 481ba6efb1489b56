"""Tune library matching on some compounds, and measure it on the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from prefect import flow

from spectile.arrays import Floats, Ints, Mask
from spectile.errors import InputError
from spectile.evaluation.accuracy import RANKS, Truth, accuracy_by_rank
from spectile.evaluation.tuning import Point, Space, Tuning, held_out
from spectile.flows.jobs import Jobs
from spectile.flows.outcome import Outcome, default_store, write_run_record
from spectile.formats.configs import gather_settings
from spectile.formats.search_inputs import SearchInputs
from spectile.methods import Method
from spectile.neighbours import Neighbours
from spectile.reports.accuracy import label_notes
from spectile.reports.tuning import OUTPUTS, write_tuning
from spectile.similarities.dense import Dense
from spectile.storage.blocks import put_blocks
from spectile.storage.keys import Key
from spectile.tasks.tuning import Trials
from spectile.tiles import blocks, library_blocks

# A task takes about this many pairs, a few seconds' work, but few enough trials to share out.
PAIRS_A_TASK = 2**27
MOST_TRIALS_A_TASK = 10


@dataclass
class _Examiner:
    """Tries methods on some of the queries. It alone knows their compounds."""

    jobs: Jobs
    tuning: Tuning
    truth: Truth
    rows: Ints
    library: tuple[Key, ...]
    trials: list[tuple[Method, float]] = field(default_factory=list)

    def __post_init__(self) -> None:
        queries = self.tuning.pairing.queries[self.rows]
        self.queries = put_blocks(self.jobs.store, queries, [slice(0, len(queries))], "queries")[0]

    def correct(self, methods: Sequence[Method], k: int, title: str) -> Iterator[Mask]:
        if any(isinstance(method.similarity, Dense) for method in methods):
            raise InputError(
                "A learned similarity has no preprocessing to tune. Compare it with `evaluate`."
            )
        pairs = len(self.rows) * len(self.tuning.pairing.library)
        keys = [
            self.jobs.submit(
                "Trials",
                Trials(
                    title=f"{title}, trials {part.start + 1:,}-{part.stop:,}",
                    queries=self.queries.key,
                    library=self.library,
                    methods=tuple(methods[part]),
                    k=k,
                ),
            )
            for part in blocks(len(methods), min(max(PAIRS_A_TASK // pairs, 1), MOST_TRIALS_A_TASK))
        ]
        for key in keys:
            found = Neighbours(**self.jobs.load(key))
            for part in blocks(len(found), len(self.rows)):
                yield self.truth.correct(self.rows, found[part])

    def top1(self, points: Sequence[Point], title: str) -> Floats:
        methods = [self.tuning.method(point) for point in points]
        accuracies = [float(hits.mean()) for hits in self.correct(methods, 1, title)]
        self.trials += zip(methods, accuracies, strict=True)
        return np.array(accuracies)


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
    inputs = SearchInputs.read(queries, library, [folder / name for name in OUTPUTS], others)
    tuning = Tuning(inputs.pairing, *gather_settings(similarity, config, settings), space)
    ours, theirs = inputs.queries.spectra, inputs.library.spectra
    truth = Truth.of(ours, theirs)
    rows = np.flatnonzero(truth.labelled)
    kept_back = held_out(truth.compounds[rows], holdout, seed)
    start = tuning.method({})
    with Jobs.open(store or default_store(folder), workers, scheduler) as jobs:
        stored = put_blocks(jobs.store, theirs, library_blocks(theirs, block_size), "library")
        keys = tuple(block.key for block in stored)
        selection = _Examiner(jobs, tuning, truth, rows[~kept_back], keys)
        tuning.explore(selection.top1, generations, seed)
        best = max(selection.trials, key=lambda trial: trial[1])[0]  # of equals, the first

        test = _Examiner(jobs, tuning, truth, rows[kept_back], keys)
        correct = test.correct([best, start], max(RANKS), "held-out compounds")
        compared = dict(zip(("tuned", "untuned"), correct, strict=True))
        by_rank = accuracy_by_rank(compared, truth.compounds[test.rows], seed)
        sets = pl.Series("set", np.where(kept_back, "held_out", "selection"))
        split = pl.DataFrame([ours.metadata["id"][rows].alias("query_id"), sets])
        tuned = [*space.grid, *space.ranges]
        tables, plots = write_tuning(folder, selection.trials, tuned, best, by_rank, split)
        resolved = {
            "queries": str(Path(queries).absolute()),
            "library": [str(Path(path).absolute()) for path in library],
            "grid": grid,
            "evolve": evolve,
            "generations": generations,
            "holdout": holdout,
            "seed": seed,
            "untuned": start.settings(),
            "tuned": best.settings(),
        }
        write_run_record(folder, jobs, "tune", resolved)
    notes = [*inputs.notes(start, best), *label_notes(truth)]
    notes += [f"Untuned: {start.describe()}.", f"Tuned: {best.describe()}."]
    return Outcome(tables, notes, folder, jobs.states, plots)
