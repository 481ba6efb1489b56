"""The result of `predict`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from spectile.formats.outputs import write_table
from spectile.prediction.differences import KNOWN
from spectile.reports.predictions import (
    PREDICTION_COLUMNS,
    calibration_tables,
    prediction_summaries,
    query_cards,
)
from spectile.reports.sections import Part, Picture, Section
from spectile.reports.tables import Table
from spectile.results.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLOSE_ANALOGUE = 0.6  # a predicted Tanimoto


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Predictions(Result):
    """`tables` has each CSV file's table under its name, such as `formulas` and `analogues`.

    `floor` is the Jaccard index that one constant fingerprint reaches in this library.
    """

    tables: dict[str, pl.DataFrame]
    floor: float
    was_fitted: bool  # in this run, which then also plots the calibration

    FILES = (
        "predictions.csv",
        "predictions.parquet",
        "formulas.csv",
        "analogues.csv",
        "substructures.csv",
        "neighbours.csv",
        "peaks.csv",
        "calibration.csv",
        "reliability.csv",
    )
    COLUMNS = PREDICTION_COLUMNS

    def table(self) -> pl.DataFrame:
        """A row for each query: its best formula and analogue, and its predicted bits."""
        return self.tables["predictions"]

    def findings(self) -> list[str]:
        """What was found, in a few sentences."""
        table = self.table().drop_nulls("setting")
        inferred = table.filter(pl.col("setting") != "consensus")["formula_probability"]
        close = (table["predicted_tanimoto"] >= CLOSE_ANALOGUE).sum()
        found = []
        if len(inferred):
            found.append(
                f"Of {len(inferred):,} queries without a formula, {(inferred >= KNOWN).sum():,} "
                f"get one with a probability of {KNOWN} or more."
            )
        if missing := inferred.null_count():
            found.append(
                f"{missing:,} get none: their precursor is not accurate, or no formula fits it."
            )
        found.append(
            f"{close:,} of {table.height:,} queries have an analogue with a predicted Tanimoto of "
            f"{CLOSE_ANALOGUE} or more."
        )
        for flag, count in table["flag"].drop_nulls().value_counts().sort("flag").rows():
            found.append(f"Flagged {count:,} of the queries, each because {flag}.")
        return found

    def summaries(self) -> list[Table]:
        return prediction_summaries(self.tables, self.floor)

    def figures(self) -> "dict[str, Figure]":
        if not self.was_fitted:
            return {}
        from spectile.reports.fingerprint_plots import plot_calibration

        return {"calibration": plot_calibration(self.tables["calibration"], self.floor)}

    def sections(self, plots: Mapping[str, Picture]) -> list[Part]:
        checks: list[Part] = [*calibration_tables(self.tables), *plots.values()]
        return [
            *query_cards(self.tables),
            *self.summaries(),
            Section("How far the figures can be trusted", checks),
        ]

    def write_files(self, folder: Path) -> None:
        write_table(self.table(), folder / "predictions.parquet")
        bits = pl.col("predicted_bits").cast(pl.List(pl.String)).list.join(" ")
        flat = self.table().drop("likely_bits", "probabilities").with_columns(bits)
        for name, table in (self.tables | {"predictions": flat}).items():
            write_table(table, folder / f"{name}.csv")
