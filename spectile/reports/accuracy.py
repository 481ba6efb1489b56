"""Identification accuracy as tables and a plot."""

import textwrap
from typing import TYPE_CHECKING

import polars as pl

from spectile.evaluation.accuracy import RANKS, top_accuracies
from spectile.reports.tables import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MARKERS = "osD^v<>PX"
DASHES = ("-", ":", "-.")
MOST_BANDS = 4  # more would hide the curves; the table has every interval


FLOOR = "precursor alone"
_MEANINGS = {
    "Queries": "The spectra whose compound is known.",
    "Top 1": "The share of them whose best hit is the right compound.",
    "Top 5": "The share whose right compound is among the best 5 hits; likewise Top 10.",
}


def accuracy_tables(title: str, by_rank: pl.DataFrame) -> list[Table]:
    """The accuracies over their floor; then those of the compounds present, and the candidates."""
    top = top_accuracies(by_rank)
    names, headings = [f"top{rank}" for rank in RANKS], [f"Top {rank}" for rank in RANKS]
    methods = top.rows(named=True)
    first = methods[0]
    rows = [
        [
            row["method"],
            f"{row['n']:,}",
            *(f"{row[n]:.3f} ({row[f'{n}_low']:.3f}-{row[f'{n}_high']:.3f})" for n in names),
        ]
        for row in methods
    ]
    best = {
        (row, 2 + column)
        for column, name in enumerate(names)
        for row in (top[name] == top[name].max()).arg_true()
        if len(methods) > 1
    }
    caption = ""
    if first["top1_precursor_alone"] is not None:
        floors = (f"{first[f'{name}_precursor_alone']:.3f}" for name in names)
        rows.append([FLOOR, f"{first['n']:,}", *floors])
        caption = "The last row ranks the candidates by their precursor m/z, and uses no peak."
    header = ["Method", "Queries", *headings]
    title = f"{title}, with 95 % intervals"
    tables = [Table(title, header, rows, best=best, caption=caption, meanings=_MEANINGS)]
    if 0 < first["n_present"] < first["n"]:
        present = [
            [row["method"], f"{row['n_present']:,}", *(f"{row[f'{n}_present']:.3f}" for n in names)]
            for row in methods
        ]
        tables.append(Table("Among the queries whose compound is in the library", header, present))
    shared = top.group_by("candidates", maintain_order=True).agg(pl.col("method").str.join(", "))
    listed = [list(row) for row in shared.select("method", "candidates").rows()]
    return [*tables, Table("Candidates", ["Method", "Searched among"], listed, labels=2)]


def plot_accuracy_by_rank(by_rank: pl.DataFrame) -> "Figure":
    from matplotlib.ticker import MaxNLocator

    from spectile.reports.figures import COLOURS, new_figure

    curves = by_rank.partition_by("method", maintain_order=True)
    has_bands = len(curves) <= MOST_BANDS
    figure, (axes,) = new_figure(size=(8.4, max(4.4, 0.22 * len(curves) + 1)))
    colours = COLOURS[:-1]  # yellow is too pale for a line
    for place, curve in enumerate(curves):
        ranks, (turn, colour) = curve["rank"], divmod(place, len(colours))
        axes.plot(
            ranks,
            curve["accuracy"],
            color=colours[colour],
            linestyle=DASHES[turn % len(DASHES)],
            marker=MARKERS[place % len(MARKERS)],
            markersize=4,
            markevery=max(len(ranks) // 20, 1),
            label=textwrap.fill(curve["method"][0], 28),
        )
        if has_bands:
            low, high = curve["low"], curve["high"]
            axes.fill_between(ranks, low, high, color=colours[colour], alpha=0.15, lw=0)
    if curve["precursor_alone"].count():
        axes.plot(ranks, curve["precursor_alone"], "--", color="grey", label=FLOOR)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Rank", ylabel="Share of queries identified by this rank")
    axes.set_title(f"Accuracy against rank{', with 95 % intervals' if has_bands else ''}")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, handlelength=3)
    return figure
