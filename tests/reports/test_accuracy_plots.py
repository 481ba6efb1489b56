import numpy as np
import polars as pl

from spectile.reports.accuracy import plot_accuracy_by_rank
from spectile.reports.tuning import plot_trials


def test_a_range_of_ppm_gets_a_numeric_axis():
    sizes = np.linspace(5, 50, 30).round(2)
    tolerances = ["0.01", *(f"{size}ppm" for size in sizes)]  # the first trial is untuned
    trials = pl.DataFrame({"trial": range(1, 32), "tolerance": tolerances, "top1": 0.5})
    axes = plot_trials(trials).axes[1]
    assert axes.get_xlabel() == "tolerance (ppm)"
    np.testing.assert_array_equal(axes.collections[0].get_offsets()[1:, 0], sizes)
    assert len(axes.get_xticks()) < 12


def test_ten_methods_have_distinct_curves_that_the_legend_does_not_cover():
    rows = [(f"method {n}", rank, n / 10) for n in range(10) for rank in (1, 2)]
    by_rank = pl.DataFrame(rows, ["method", "rank", "accuracy"], orient="row")
    figure = plot_accuracy_by_rank(by_rank.with_columns(low=0, high=1, precursor_alone=None))
    figure.draw_without_rendering()
    (axes,) = figure.axes
    assert len({(line.get_color(), line.get_linestyle()) for line in axes.lines}) == 10
    assert axes.get_legend().get_window_extent().x0 >= axes.get_window_extent().x1
