"""The result of `benchmark`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from spectile.formats.outputs import write_table
from spectile.formats.splits import write_split
from spectile.reports.benchmark import paper_tables
from spectile.reports.tables import Table, plain_markdown
from spectile.results.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Benchmark(Result):
    """The nearest-neighbour paper's tables.

    `tables` has `metrics`, `audit` and `predictions`, and as needed `selected`, `grid` and
    `comparisons`. `made_splits` has the ids of each split that was made here.
    """

    tables: dict[str, pl.DataFrame]
    made_splits: dict[str, dict[str, list[str]]]
    remark: str | None = None

    FILES = (
        "metrics.csv",
        "audit.csv",
        "predictions.csv",
        "predictions.parquet",
        "tables.md",
        "metrics.png",
    )

    def table(self) -> pl.DataFrame:
        """Each setting's mean Jaccard index and cosine, with 95 % intervals."""
        return self.tables["metrics"]

    def summaries(self) -> list[Table]:
        return paper_tables(self.tables)

    def figures(self) -> "dict[str, Figure]":
        from spectile.reports.fingerprint_plots import plot_metrics

        return {"metrics": plot_metrics(self.tables["metrics"])}

    def write_files(self, folder: Path) -> None:
        write_table(self.tables["predictions"], folder / "predictions.parquet")
        ids, scores = pl.col("neighbour_ids").list, pl.col("neighbour_scores").list
        flat = self.tables["predictions"].select(
            pl.exclude("neighbour_ids", "neighbour_scores", "predicted_bits"),
            neighbours=ids.len(),
            nearest_id=ids.first(),
            nearest_score=scores.first(),
        )
        flat = flat.with_columns(pl.col(pl.Float64).round(6))
        for name, table in (self.tables | {"predictions": flat}).items():
            write_table(table, folder / f"{name}.csv")
        for name, listed in self.made_splits.items():
            write_split(folder / split_file(name), listed)
        parts = ["# Nearest-neighbour fingerprint prediction\n"]
        if self.remark:
            parts.append(f"{plain_markdown(self.remark)}\n")
        parts += [table.markdown() for table in self.summaries()]
        (folder / "tables.md").write_text("\n".join(parts), "utf-8")


def split_file(name: str) -> str:
    return f"{name}-ids.json"
