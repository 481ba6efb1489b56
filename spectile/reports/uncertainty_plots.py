"""Plots of a dropout ensemble, and of the training that came before it."""

from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from spectile.arrays import Array
from spectile.evaluation.uncertainty import ErrorSums
from spectile.evaluation.uncertainty_map import tsne_map
from spectile.evaluation.uncertainty_tables import curve, summarise
from spectile.kernels.quantiles import CELLS
from spectile.reports.figures import BLACK, BLUE, COLOUR_MAP, GREEN, GREY, VERMILION, new_figure

_MERGED_CELLS = 5


def plot_threshold(sums: ErrorSums, target_rmse: float | None = None) -> Figure:
    """RMSE and retrieval rate against the IQR threshold; without structures, the rate alone."""
    table, summary = curve(sums), summarise(sums, target_rmse)
    labelled = summary.labelled_pairs > 0
    figure, panels = new_figure(1 + labelled, size=(6.4, 6.4 if labelled else 4), sharex=True)
    thresholds, rate = table["iqr_threshold"], panels[-1]
    rate.plot(thresholds, table["retained"], color=GREEN)
    rate.set(xlabel="IQR threshold", ylabel="Retrieval rate (pairs retained)", ylim=(0, 1.02))
    rate.yaxis.set_major_formatter(PercentFormatter(1))
    # The last row is the one most uncertain pair, far beyond the rest.
    widest, target = thresholds[-2] * 1.2, summary.target
    if target and target.retained < 1:
        widest = max(widest, target.iqr_threshold)
    rate.set_xlim(0, min(widest, thresholds[-1]) * 1.02 or 1)
    panels[0].set_title(f"Filtering {summary.pairs:,} pairs by their uncertainty")
    if not labelled:
        return figure
    errors = panels[0]
    for column, constant, colour, name in (
        ("rmse", summary.constant_rmse, BLUE, "plain"),
        ("rmse_binned", summary.constant_rmse_binned, VERMILION, "bin-averaged"),
    ):
        errors.plot(thresholds, table[column], color=colour, label=f"Ensemble, {name}")
        label = f"Constant on all pairs, {name}"
        errors.axhline(constant or 0, color=colour, linestyle=":", label=label)
    if target_rmse is not None:
        label = f"Target {target_rmse:g}: not met"
        if target:
            label = f"Target {target_rmse:g}: {target.retained:.1%} retained"
            errors.plot(target.iqr_threshold, target.rmse or 0, "o", color=BLACK)
            rate.plot(target.iqr_threshold, target.retained, "o", color=BLACK)
        errors.axhline(target_rmse, color=GREY, linestyle="--", linewidth=1, label=label)
    errors.set_ylabel("RMSE against Tanimoto")
    errors.set_ylim(0, errors.get_ylim()[1] * 1.05)
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize="small")
    return figure


def plot_predictions(sums: ErrorSums) -> Figure:
    """Predicted against true similarity; without structures, the predictions' histogram."""
    summary = summarise(sums)
    figure, (axes,) = new_figure(size=(6.2, 5.2))
    cells = CELLS // _MERGED_CELLS
    rows = sums.joint.reshape(2 * cells, _MERGED_CELLS, -1).sum(axis=1)
    lowest = min(int(np.flatnonzero(rows.any(axis=1))[0]), cells)
    rows, predicted = rows[lowest:], np.linspace(-1, 1, 2 * cells + 1)[lowest:]
    name = "Predicted similarity (median)"
    if not summary.labelled_pairs:
        axes.stairs(rows.sum(axis=1), predicted, fill=True, color=BLUE)
        axes.set(xlabel=name, ylabel="Pairs", yscale="log", title=f"{summary.pairs:,} pairs")
        return figure
    counts = rows[:, :CELLS].reshape(len(rows), cells, -1).sum(axis=2)
    mesh = axes.pcolormesh(
        np.linspace(0, 1, cells + 1),
        predicted,
        np.ma.masked_equal(counts, 0),
        norm=LogNorm(1, max(counts.max(), 10)),
        cmap=COLOUR_MAP,
        rasterized=True,
    )
    figure.colorbar(mesh, label="Pairs")
    axes.plot([0, 1], [0, 1], color=VERMILION, linestyle="--", linewidth=1.2)
    figures = {
        "RMSE": summary.unfiltered.rmse,
        "Pearson": summary.pearson,
        "Spearman": summary.spearman,
    }
    known = ", ".join(f"{key} {value:.3f}" for key, value in figures.items() if value is not None)
    title = f"{summary.labelled_pairs:,} pairs\n{known}"
    axes.set(xlabel="True similarity (Tanimoto)", ylabel=name, title=title)
    return figure


def plot_tsne(
    embeddings: Array, values: Array | None = None, label: str = "Precursor m/z", seed: int = 0
) -> Figure:
    """A t-SNE of a sample of (spectra, dimensions) embeddings, coloured by `values`.

    A spectrum whose value is NaN is grey.
    """
    rows, places = tsne_map(embeddings, seed)
    figure, (axes,) = new_figure(size=(6.4, 5.2))
    shades = np.full(len(rows), np.nan) if values is None else np.asarray(values, float)[rows]
    known = np.isfinite(shades)
    x, y = places[~known].T
    axes.scatter(x, y, s=12, color=GREY if known.any() else BLUE, linewidths=0)
    if known.any():
        x, y = places[known].T
        points = axes.scatter(x, y, s=12, c=shades[known], cmap=COLOUR_MAP, linewidths=0)
        figure.colorbar(points, label=label)
    title = f"t-SNE of the embeddings of {len(rows):,} spectra"
    axes.set(xticks=[], yticks=[], xlabel="t-SNE 1", ylabel="t-SNE 2", title=title)
    return figure


def plot_learning_curve(rows: Iterable[Sequence[float]], kept: int | None = None) -> Figure:
    """Rows of pairs seen and three RMSEs: training, bin-averaged and plain validation.

    The row `kept` is marked.
    """
    pairs, *errors = np.array(list(rows), float).reshape(-1, 4).T
    figure, (axes,) = new_figure()
    names = "Training loss", "Validation, bin-averaged", "Validation, plain"
    for values, name, colour in zip(errors, names, (GREY, VERMILION, BLUE), strict=True):
        axes.plot(pairs, values, marker=".", color=colour, label=name)
    if kept is not None:
        axes.axvline(pairs[kept], color=BLACK, linestyle=":", label=f"Kept: epoch {kept + 1}")
    axes.set(xlabel="Pairs drawn", ylabel="RMSE against Tanimoto", title="Learning curve")
    axes.set_xlim(left=0)
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_formatter(EngFormatter())
    axes.legend(frameon=False, loc="lower left")
    return figure
