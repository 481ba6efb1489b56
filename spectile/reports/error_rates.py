"""The stated and the real error of `identify`, as a table and a plot."""

from typing import TYPE_CHECKING

import polars as pl

from spectile.reports.tables import Column, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLUMNS = (
    Column("model", "A refitted one is measured on compounds that it did not see.", "Model"),
    Column("level", "A verdict of isomers is right if its formula is.", "Level"),
    Column("fdr", "The error rate that was asked for.", "Asked", ".0%"),
    Column("accepted", "Features with this verdict.", "Accepted", ","),
    Column("stated_error", "What their probabilities lead one to expect.", "Stated", ".1%"),
    Column("real_error", "The share of them that is wrong.", "Real", ".1%"),
    Column("interval", "Of the real error, from resampling compounds.", "95 % interval"),
    Column(
        "accepted_without_compound",
        "Features that get this verdict once their compound is taken out of the library.",
        "If absent",
        ",",
    ),
)
SHOWN_RATES = (0.01, 0.05, 0.1)


def errors_table(errors: pl.DataFrame) -> Table:
    shown = errors.filter(pl.col("fdr").is_in(SHOWN_RATES))
    shown = shown.sort(pl.col("model") == "refitted", pl.col("level") == "isomers", "fdr")
    ends = [(100 * pl.col(end)).round(1) for end in ("low", "high")]
    shown = shown.with_columns(interval=pl.format("{}-{}%", *ends))
    title = f"The error of identify, among {errors['features'][0]:,} features"
    return Table.of(title, shown, COLUMNS)


def plot_errors(errors: pl.DataFrame) -> "Figure":
    from matplotlib.ticker import PercentFormatter

    from spectile.reports.figures import GREY, new_figure

    figure, (axes,) = new_figure()
    axes.axline((0, 0), slope=1, color=GREY, linestyle=":", label="as stated")
    measured = errors.filter(pl.col("accepted") > 0)
    for (model, level), curve in measured.group_by("model", "level", maintain_order=True):
        real = curve["real_error"]
        reach = [(real - curve["low"]).clip(0), (curve["high"] - real).clip(0)]
        style = "s--" if level == "isomers" else "o-"
        axes.errorbar(
            curve["stated_error"], real, reach, fmt=style, capsize=2, label=f"{model}: {level}"
        )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.set(xlabel="Stated error", ylabel="Real error")
    top = max(axes.get_xlim()[1], axes.get_ylim()[1], 0.05)
    axes.set(xlim=(0, top), ylim=(-top / 50, top))
    axes.set_title("The real error of identify, with 95 % intervals")
    axes.legend(loc="upper left", frameon=False)
    return figure
