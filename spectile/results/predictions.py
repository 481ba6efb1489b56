"""The result of `predict`."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl
from matplotlib.figure import Figure

from spectile.formats.outputs import write_table
from spectile.reports.fingerprint_plots import plot_calibration
from spectile.reports.predictions import prediction_summaries
from spectile.reports.tables import Table
from spectile.results.result import Result


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Predictions(Result):
    """`tables` has `predictions`, `neighbours` and `calibration`, and as needed `peaks`,
    `candidates` and `hit_rates`."""

    tables: dict[str, pl.DataFrame]

    FILES = (
        "predictions.csv",
        "predictions.parquet",
        "neighbours.csv",
        "peaks.csv",
        "calibration.csv",
        "calibration.png",
    )

    def table(self) -> pl.DataFrame:
        """A row for each query, with its predicted bits and their confidence."""
        return self.tables["predictions"]

    def summaries(self) -> list[Table]:
        return prediction_summaries(self.tables)

    def figures(self) -> dict[str, Figure]:
        return {"calibration": plot_calibration(self.tables["calibration"])}

    def write_files(self, folder: Path) -> None:
        write_table(self.table(), folder / "predictions.parquet")
        bits = pl.col("predicted_bits").cast(pl.List(pl.String)).list.join(" ")
        flat = self.table().drop("likely_bits", "probabilities").with_columns(bits)
        for name, table in (self.tables | {"predictions": flat}).items():
            write_table(table, folder / f"{name}.csv")
