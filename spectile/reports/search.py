"""The report of a search."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from spectile.reports.figures import BLUE, figure_bytes, new_figure
from spectile.reports.tables import Table

LISTED_QUERIES = 100


def plot_best_scores(scores: pl.Series) -> Figure:
    figure, (axes,) = new_figure(size=(6.4, 3.2))
    span = np.min(scores.to_numpy(), initial=0), np.max(scores.to_numpy(), initial=1)
    axes.hist(scores, bins=25, range=span, color=BLUE, edgecolor="white")
    axes.set(xlabel="Score of the best hit", ylabel="Queries")
    return figure


def _best_hits(first: pl.DataFrame) -> Table:
    shown = first.sort("score", descending=True, maintain_order=True).head(LISTED_QUERIES)
    columns = shown.select("query_id", "library_id", "name", "formula", "score", "matched_peaks")
    rows = [
        [*(word or "" for word in words), f"{score:.3f}", "" if matched is None else str(matched)]
        for *words, score, matched in columns.iter_rows()
    ]
    title = f"The best hit of the {len(rows):,} highest-scoring queries"
    return Table(title, ["Query", "Library id", "Name", "Formula", "Score", "Matched"], rows, 4)


def search_tables(best: pl.DataFrame) -> list[Table]:
    """`best` is a table of hits with each query's first row."""
    first, reasons = best.filter(rank=1), best["reason"].drop_nulls()
    counts = reasons.value_counts().sort("count", "reason", descending=True).head(10)
    outcomes = [["has a hit", f"{first.height:,}"], *([why, f"{n:,}"] for why, n in counts.rows())]
    return [Table("Queries", ["Outcome", "Queries"], outcomes), _best_hits(first)]


def search_plots(best: pl.DataFrame) -> dict[str, bytes]:
    return {"the best scores": figure_bytes(plot_best_scores(best.filter(rank=1)["score"]), "png")}
