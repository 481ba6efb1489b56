"""A tuning's trials as tables and a plot."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from spectile.matching.methods import Method
from spectile.parameters import checked
from spectile.reports.figures import BLUE, VERMILION, new_figure
from spectile.reports.tables import Table

SHOWN_TRIALS = 5
PLOTTED_PARAMETERS = 8
MOST_CATEGORIES = 6


def _column(name: str, values: list[Any]) -> pl.Series:
    """Numbers if all are; otherwise the text that the option takes."""
    if all(value is None or type(value) in (int, float) for value in values):
        return pl.Series(name, values, pl.Float64)

    def text(value: Any) -> str | None:
        if isinstance(value, dict):
            return "+".join(f"{measure}:{weight:g}" for measure, weight in value.items())
        return None if value is None else str(value)

    return pl.Series(name, [text(value) for value in values], pl.String)


def trials_table(trials: Sequence[tuple[Method, float]], tuned: Sequence[str]) -> pl.DataFrame:
    """In the order tried. A parameter is empty where the similarity does not have it."""
    settings = [method.settings() for method, _ in trials]
    for row, (method, _) in zip(settings, trials, strict=True):
        row["open"] = row["precursor_tolerance"] is None
        row["same_kind"] = checked("same_kind", method.layer().get("same_kind", True))
    columns = [_column(name, [row.get(name) for row in settings]) for name in tuned]
    top1 = pl.Series("top1", [accuracy for _, accuracy in trials]).round(6)
    return pl.DataFrame([*columns, top1]).with_row_index("trial", offset=1)


def _axis(values: pl.Series) -> tuple[pl.Series, str]:
    """A parameter's places along an axis, and the axis's label.

    Many tolerances get a numeric axis in the commoner unit, on which the others have no place.
    """
    if values.dtype != pl.String:
        return values.fill_null(np.nan), values.name
    sizes = {
        "ppm": values.str.extract("^(.+)ppm$").cast(pl.Float64, strict=False),
        "Da": values.cast(pl.Float64, strict=False),
    }
    unit = max(sizes, key=lambda unit: sizes[unit].count())
    is_whole = sizes[unit].count() == len(values)
    if is_whole or (sizes[unit].count() and values.n_unique() > MOST_CATEGORIES):
        return sizes[unit].fill_null(np.nan), f"{values.name} ({unit})"
    return values.fill_null("none"), values.name


def plot_trials(trials: pl.DataFrame) -> Figure:
    """Accuracy against the trial's number and against each parameter, the best trial marked."""
    names = trials.columns[:-1][: PLOTTED_PARAMETERS + 1]
    columns = min(len(names), 3)
    rows = -(-len(names) // columns)
    figure, panels = new_figure(rows, columns, (3.4 * columns + 0.4, 3 * rows + 0.4), sharey=True)
    best, top1 = trials["top1"].arg_max() or 0, trials["top1"].to_numpy()
    for place, (name, axes) in enumerate(zip(names, panels, strict=False)):
        values, label = _axis(trials[name])
        axes.scatter(values.to_list(), top1, s=20, color=BLUE, alpha=0.6, linewidths=0)
        axes.scatter([values[best]], [top1[best]], s=110, marker="*", color=VERMILION)
        axes.set(xlabel=label, ylabel="" if place % columns else "Top-1 accuracy")
        if values.dtype == pl.String:
            axes.tick_params(axis="x", labelrotation=45 * (values.n_unique() > 2))
            axes.margins(x=0.2)
    for axes in panels[len(names) :]:
        axes.set_visible(False)
    figure.suptitle("Trials on the selection compounds; the star is the best")
    return figure


def best_trials(trials: pl.DataFrame) -> Table:
    leading = trials.sort("top1", descending=True, maintain_order=True).head(SHOWN_TRIALS)
    rows = [
        [*(f"{v:g}" if isinstance(v, float) else str(v or "") for v in values), f"{top1:.3f}"]
        for *values, top1 in leading.iter_rows()
    ]
    title = f"The best of {trials.height:,} trials, on the selection compounds"
    meanings = {
        "trial": "Its place in the order tried. Trial 1 is the untuned method.",
        "top1": "The share of the selection queries whose best hit is right. It flatters the best "
        "trial, which was chosen by it: quote the held-out accuracy instead.",
    }
    best = {(0, leading.width - 1)}
    return Table(title, leading.columns, rows, labels=0, best=best, meanings=meanings)
