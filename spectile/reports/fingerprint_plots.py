"""Plots of how well fingerprints are predicted."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from spectile.baselines.tables import METRICS
from spectile.reports.figures import GREY, new_figure

MARKERS = "osD^v<>P"


def plot_metrics(metrics: pl.DataFrame) -> Figure:
    """Each setting's means over all test spectra, with their intervals; a colour for each split."""
    splits = metrics.filter(subset="all").partition_by("split", maintain_order=True)
    names = splits[0]["setting"].to_list()
    height = 1.5 + len(names) * (0.2 + 0.07 * len(splits))
    figure, panels = new_figure(1, 2, (9.5, height), sharey=True)
    for axes, metric in zip(panels, METRICS, strict=True):
        for place, split in enumerate(splits):
            mean, low, high = (split[f"{metric}{end}"].to_numpy() for end in ("", "_low", "_high"))
            rows = np.arange(len(names)) + 0.6 * (place - (len(splits) - 1) / 2) / len(splits)
            (dots,) = axes.plot(
                mean, rows, MARKERS[place % 8], markersize=4, label=split["split"][0]
            )
            axes.hlines(rows, low, high, color=dots.get_color())
        axes.set_xlabel(f"Mean {'Jaccard index' if metric == 'jaccard' else metric}")
    panels[0].set_yticks(range(len(names)), names, size=9)
    panels[0].invert_yaxis()
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
    figure.suptitle("Predicted against true fingerprints, with 95 % intervals")
    return figure


def plot_calibration(calibration: pl.DataFrame, floor: float) -> Figure:
    figure, (axes,) = new_figure(size=(5.2, 4.6))
    axes.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1, label="perfect")
    axes.axhline(floor, linestyle=":", color=GREY, linewidth=1, label="a constant fingerprint")
    for place, part in enumerate(calibration.partition_by("setting", maintain_order=True)):
        at = part["confidence"]
        (line,) = axes.plot(at, part["jaccard"], marker=MARKERS[place], label=part["setting"][0])
        axes.vlines(at, part["jaccard_low"], part["jaccard_high"], color=line.get_color())
    axes.set(xlabel="Confidence", ylabel="Real Jaccard index", xlim=(0, 1), ylim=(0, 1))
    axes.set_title("Held-out compounds, by fifths, with 95 % intervals", size=11)
    axes.legend(frameon=False)
    return figure
