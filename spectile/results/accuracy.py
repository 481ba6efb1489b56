"""The results of `evaluate` and `tune`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import polars as pl

from spectile.evaluation.accuracy import top_accuracies
from spectile.formats.outputs import write_table
from spectile.matching.configs import write_config
from spectile.matching.methods import Method
from spectile.reports.accuracy import accuracy_tables, plot_accuracy_by_rank
from spectile.reports.error_rates import errors_table, plot_errors
from spectile.reports.sections import Part, Picture
from spectile.reports.tables import Table
from spectile.reports.tuning import best_trials, plot_trials
from spectile.results.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from spectile.identification.measuring import Measurement

ERRORS, MODEL_FILE = "identify_errors", "confidence.json"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Accuracy(Result):
    """How often each of some methods names the right compound."""

    methods: dict[str, Method]
    by_rank: pl.DataFrame
    by_query: pl.DataFrame
    identification: "Measurement | None" = None  # the stated and the real error of `identify`

    FILES: ClassVar[tuple[str, ...]] = (
        "accuracy.csv",
        "accuracy_by_rank.csv",
        "accuracy_by_rank.png",
        "queries.csv",
    )

    @staticmethod
    def identify_files(measured: bool, refitted: bool) -> list[str]:
        """The further files of a result that has measured `identify`."""
        files = [f"{ERRORS}.csv", f"{ERRORS}.png"] if measured else []
        return [*files, MODEL_FILE] if refitted else files

    def table(self) -> pl.DataFrame:
        """A row for each method: top-1, 5 and 10 accuracy, with 95 % intervals."""
        return top_accuracies(self.by_rank)

    def summaries(self) -> list[Table]:
        tables = accuracy_tables("Accuracy by compound", self.by_rank)
        if self.identification:
            tables.append(errors_table(self.identification.errors))
        return tables

    def figures(self) -> "dict[str, Figure]":
        figures = {"accuracy_by_rank": plot_accuracy_by_rank(self.by_rank)}
        if self.identification:
            figures[ERRORS] = plot_errors(self.identification.errors)
        return figures

    def write_files(self, folder: Path) -> None:
        write_table(top_accuracies(self.by_rank), folder / "accuracy.csv")
        write_table(self.by_rank, folder / "accuracy_by_rank.csv")
        write_table(self.by_query, folder / "queries.csv")
        if self.identification:
            write_table(self.identification.errors, folder / f"{ERRORS}.csv")
            if self.identification.model:
                self.identification.model.save(folder / MODEL_FILE)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TunedMethod(Accuracy):
    """The trials of a tuning, and the `tuned` and `untuned` accuracy on held-out compounds."""

    trials: pl.DataFrame
    split: pl.DataFrame

    FILES = ("trials.csv", "trials.png", "best.toml", "split.csv", *Accuracy.FILES)

    @property
    def best(self) -> Method:
        """The most accurate trial. Search with it as `config=result.best`."""
        return self.methods["tuned"]

    def table(self) -> pl.DataFrame:
        """A row for each trial, with its top-1 accuracy on the selection compounds."""
        return self.trials

    def summaries(self) -> list[Table]:
        held_out = accuracy_tables("Accuracy on the held-out compounds", self.by_rank)
        return [best_trials(self.trials), *held_out]

    def sections(self, plots: Mapping[str, Picture]) -> list[Part]:
        """The held-out accuracy first, since that is the figure to quote."""
        trials, *held_out = self.summaries()
        return [*held_out, plots["accuracy_by_rank"], trials, plots["trials"]]

    def figures(self) -> "dict[str, Figure]":
        return {"trials": plot_trials(self.trials), **super().figures()}

    def write_files(self, folder: Path) -> None:
        super().write_files(folder)
        write_table(self.trials, folder / "trials.csv")
        write_table(self.split, folder / "split.csv")
        write_config(self.best, folder / "best.toml")
