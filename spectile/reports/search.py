"""The report of a search."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from spectile.reports.figures import BLUE, figure_bytes, new_figure
from spectile.reports.tables import Column, Table

LISTED_QUERIES = 100
_COLUMNS = (
    Column("query_id", "", "Query"),
    Column("library_id", "The library spectrum that is most like it.", "Library id"),
    Column("name", "", "Name"),
    Column("formula", "", "Formula"),
    Column("score", "The similarity of the two spectra. It is no probability.", "Score", ".3f"),
    Column("matched_peaks", "Pairs of peaks, the precursor's included.", "Matched"),
)


def plot_best_scores(scores: pl.Series) -> Figure:
    figure, (axes,) = new_figure(size=(6.4, 3.2))
    span = np.min(scores.to_numpy(), initial=0), np.max(scores.to_numpy(), initial=1)
    axes.hist(scores, bins=25, range=span, color=BLUE, edgecolor="white")
    axes.set(xlabel="Score of the best hit", ylabel="Queries")
    return figure


def _best_hits(first: pl.DataFrame) -> Table:
    shown = first.sort("score", descending=True, maintain_order=True).head(LISTED_QUERIES)
    title = f"The best hit of the {shown.height:,} highest-scoring queries"
    return Table.of(title, shown, _COLUMNS)


def search_tables(best: pl.DataFrame) -> list[Table]:
    """`best` is a table of hits with each query's first row."""
    first, reasons = best.filter(rank=1), best["reason"].drop_nulls()
    counts = reasons.value_counts().sort("count", "reason", descending=True).head(10)
    outcomes = [["has a hit", f"{first.height:,}"], *([why, f"{n:,}"] for why, n in counts.rows())]
    return [Table("Queries", ["Outcome", "Queries"], outcomes), _best_hits(first)]


def search_plots(best: pl.DataFrame) -> dict[str, bytes]:
    return {"the best scores": figure_bytes(plot_best_scores(best.filter(rank=1)["score"]), "png")}
