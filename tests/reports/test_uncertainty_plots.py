import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from spectile import InputError
from spectile.evaluation.uncertainty import EnsembleBlock
from spectile.evaluation.uncertainty_map import tsne_map
from spectile.evaluation.uncertainty_tables import curve
from spectile.reports.figures import figure_bytes, new_figure, save_figure
from spectile.reports.uncertainty_plots import (
    plot_learning_curve,
    plot_predictions,
    plot_threshold,
    plot_tsne,
)
from tests.support.ensembles import random_block, sums_of

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def drawn(figure):
    """The figure as SVG, which notes each text in a comment."""
    return figure_bytes(figure, "svg").decode()


@pytest.mark.parametrize(
    ("name", "start"), [("a.png", b"\x89PNG"), ("a.SVG", b"<?xml"), ("a.b.pdf", b"%PDF")]
)
def test_the_suffix_picks_the_format(tmp_path, name, start):
    save_figure(new_figure()[0], tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


def test_another_suffix_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.png, \.svg or \.pdf"):
        save_figure(new_figure()[0], tmp_path / "plot.jpg")
    assert not list(tmp_path.iterdir())


def test_users_text_is_never_a_formula_but_powers_of_ten_are():
    text = r"$\notacommand{$ 5_^"  # mathtext would raise on it
    figure, (axes,) = new_figure()
    axes.bar([text, "b"], [1, 1000], label=text)
    axes.set(title=text, xlabel=text, ylabel=text, yscale="log")
    axes.annotate(text, (0, 10))
    axes.legend()
    figure.suptitle(text)
    assert drawn(figure).count(text) == 7
    assert all(label.get_parse_math() for label in axes.get_yticklabels())


def test_plots_do_not_load_pyplot():
    code = (
        "import sys; from spectile.reports.figures import *; figure_bytes(new_figure()[0], 'png');"
        "sys.exit('matplotlib.pyplot' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_threshold_plot_shows_the_curve_and_the_target():
    sums = sums_of(random_block(60))
    figure = plot_threshold(sums, 0.9)
    errors, rate = figure.axes
    assert_array_equal(errors.lines[0].get_ydata(), curve(sums)["rmse"].to_numpy())
    assert_array_equal(rate.lines[0].get_ydata(), curve(sums)["retained"])
    assert "Target 0.9: 100.0% retained" in drawn(figure)
    assert "Target 0.001: not met" in drawn(plot_threshold(sums, 0.001))


def test_the_prediction_plot_holds_every_pair():
    figure = plot_predictions(sums_of(random_block(60)))
    assert figure.axes[0].collections[0].get_array().sum() == 1770
    assert "1,770 pairs" in drawn(figure)


@pytest.mark.parametrize("plot", [plot_threshold, plot_predictions])
def test_plots_need_no_structures_and_no_spread(plot):
    assert "RMSE" not in drawn(plot(sums_of(replace(random_block(20), fingerprints=None))))
    same = EnsembleBlock(np.ones((2, 2, 4), np.float32), 0, np.ones((2, 1), np.uint64))
    assert "RMSE" in drawn(plot(sums_of(same)))


def test_the_map_is_a_seeded_sample_that_keeps_groups_apart():
    pytest.importorskip("sklearn")
    groups = np.arange(200) % 2
    embeddings = np.eye(8)[groups] + np.random.default_rng(0).normal(0, 0.05, (200, 8))
    embeddings[:50] = 0
    rows, places = tsne_map(embeddings, limit=60)
    assert len(rows) == 60
    assert rows.min() >= 50
    assert_array_equal(places, tsne_map(embeddings, limit=60)[1])
    nearest = np.linalg.norm(places[:, None] - places, axis=2).argsort(axis=1)[:, 1]
    assert_array_equal(groups[rows][nearest], groups[rows])


@pytest.mark.parametrize("count", [0, 1, 2, 5])
def test_a_few_spectra_can_be_mapped(count):
    pytest.importorskip("sklearn")
    figure = plot_tsne(np.eye(5)[:count], np.array([1, np.nan, 3, 4, 5])[:count])
    assert sum(len(points.get_offsets()) for points in figure.axes[0].collections) == count
    assert f"{count} spectra" in drawn(figure)


def test_the_learning_curve_marks_the_epoch_that_was_kept():
    figure = plot_learning_curve([(500, 0.3, 0.4, 0.2), (1000, 0.2, 0.3, 0.1)], kept=1)
    assert_array_equal(figure.axes[0].lines[2].get_xydata(), [[500, 0.2], [1000, 0.1]])
    assert_array_equal(figure.axes[0].lines[3].get_xdata(), [1000, 1000])
    assert "Kept" not in drawn(plot_learning_curve([]))
