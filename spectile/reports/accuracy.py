"""Identification accuracy as tables and a plot."""

from typing import TYPE_CHECKING, Any

import polars as pl

from spectile.evaluation.accuracy import RANKS, top_accuracies
from spectile.reports.tables import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def accuracy_table(title: str, by_rank: pl.DataFrame) -> Table:
    top = top_accuracies(by_rank)
    names = [f"top{rank}" for rank in RANKS]
    rows = [
        [
            row["method"],
            f"{row['n']:,}",
            *(f"{row[n]:.3f} ({row[f'{n}_low']:.3f}-{row[f'{n}_high']:.3f})" for n in names),
        ]
        for row in top.iter_rows(named=True)
    ]
    best = {
        (row, 2 + column)
        for column, name in enumerate(names)
        for row in (top[name] == top[name].max()).arg_true()
    }
    header = ["Method", "Queries", *(f"Top {rank}" for rank in RANKS)]
    return Table(
        f"{title}, with 95 % intervals", header, rows, best=best if len(rows) > 1 else set()
    )


def plot_accuracy_by_rank(by_rank: pl.DataFrame) -> "Figure":
    from matplotlib.ticker import MaxNLocator

    from spectile.reports.figures import new_figure

    figure, (axes,) = new_figure()
    for place, curve in enumerate(by_rank.partition_by("method", maintain_order=True)):
        ranks, marker = curve["rank"], "osD^v<>P"[place % 8]
        style: dict[str, Any] = {"markersize": 4, "markevery": max(len(ranks) // 20, 1)}
        (line,) = axes.plot(
            ranks, curve["accuracy"], marker=marker, label=curve["method"][0], **style
        )
        axes.fill_between(
            ranks, curve["low"], curve["high"], color=line.get_color(), alpha=0.15, lw=0
        )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Rank", ylabel="Share of queries identified by this rank")
    axes.set_title("Accuracy against rank, with 95 % intervals")
    axes.legend(loc="lower right", frameon=False)
    return figure
