import json
from dataclasses import asdict, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013
from scipy import stats

from spectile import InputError
from spectile.evaluation.uncertainty import ErrorSums, reduce_tile
from spectile.evaluation.uncertainty_signals import failed_signals, signals
from spectile.evaluation.uncertainty_tables import (
    BIN_NAMES,
    curve,
    curve_bins,
    summarise,
    tanimoto_bins,
)
from spectile.kernels.quantiles import add_errors
from tests.support.ensembles import random_block, sums_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def sums_from(median, iqr, tanimoto):
    sums = ErrorSums()
    median, iqr, tanimoto = np.broadcast_arrays(median, iqr, tanimoto)
    columns = np.array([median], np.float32), np.array([iqr], np.float32)
    add_errors(*columns, np.array([tanimoto], float), sums.errors, sums.moments, sums.joint)
    return sums


def plain_rmse(predicted, true):
    """Plain RMSE, and that of each bin that has pairs."""
    bins = np.digitize(true, np.arange(1, 10) / 10, right=True)
    squared = (predicted - true) ** 2
    return squared.mean() ** 0.5, [squared[bins == bin_].mean() ** 0.5 for bin_ in np.unique(bins)]


@pytest.fixture(scope="module")
def measured():
    block = random_block(200)
    sums, pairs = reduce_tile(block, block, same_set=True, max_iqr=2)
    return sums, *pairs["median", "iqr", "tanimoto"].to_numpy().T


def test_each_row_of_the_curve_describes_the_pairs_within_its_threshold(measured):
    sums, median, iqr, true = measured
    table = curve(sums)
    assert table.columns == ["iqr_threshold", "retained", "rmse", "rmse_binned"]
    assert table.row(0) == (0, 0, None, None)
    for threshold, retained, rmse, binned in table[1:].rows():
        kept = iqr <= threshold
        plain, bins = plain_rmse(median[kept], true[kept])
        assert retained == kept.mean()
        assert (rmse, binned) == approx((plain, np.mean(bins)), abs=1e-5)


@settings(max_examples=40)
@given(st.lists(st.tuples(st.floats(0, 2, width=32), st.integers(1, 300)), min_size=1, max_size=90))
def test_the_curve_takes_small_steps_however_many_pairs_tie(groups):
    iqr = np.repeat(*map(list, zip(*groups, strict=True)))
    table = curve(sums_from(0.5, iqr, 0.25))
    steps = np.diff(table["retained"])
    assert (table["retained"][0], table["retained"][-1]) == (0, 1)
    assert 0 < steps.min() <= steps.max() <= 0.02
    assert table["iqr_threshold"].is_sorted()
    assert table["rmse"][1:].to_numpy() == approx(0.25)
    last_rows = table[1:].unique("iqr_threshold", keep="last")
    for threshold, retained, *_ in last_rows.rows():
        assert retained == (iqr <= threshold).mean()


def test_the_summary_agrees_with_scipy(measured):
    sums, median, iqr, true = measured
    summary = summarise(sums)
    plain, bins = plain_rmse(median, true)
    constant, constant_bins = plain_rmse(true.mean(), true)
    assert summary.unfiltered.rmse == approx(plain, abs=1e-6)
    assert summary.constant_rmse == approx(constant, abs=1e-6)
    assert summary.constant_rmse_binned == approx(np.mean(constant_bins), abs=1e-5)
    assert summary.pearson == approx(stats.pearsonr(median, true)[0], abs=1e-5)
    assert summary.spearman == approx(stats.spearmanr(median, true)[0], abs=1e-3)
    error = abs(median - true)
    assert summary.iqr_error_correlation == approx(stats.pearsonr(iqr, error)[0], abs=1e-3)
    assert summary.median_iqr == approx(np.median(iqr), rel=0.005)
    assert 0.25 <= summary.quarter.retained < 0.26
    assert tanimoto_bins(sums)["rmse"].drop_nulls().to_list() == approx(bins, abs=1e-5)
    assert json.loads(json.dumps(asdict(summary), allow_nan=False))["pairs"] == len(true)


def test_bins_close_on_the_right_and_empty_ones_are_left_out():
    true = np.array([0, 1 / 10, 3 / 10, 615 / 2048, 7 / 10, 1])
    sums = sums_from(true - [0.1, 0.1, 0.2, 0.3, 0.4, 0.5], 0.01, true)
    table, unfiltered = tanimoto_bins(sums), summarise(sums).unfiltered
    assert table["pairs"].to_list() == [2, 0, 1, 1, 0, 0, 1, 0, 0, 1]
    assert table["rmse"].null_count() == 5
    assert unfiltered.rmse_binned == approx(0.3, abs=1e-5)
    assert unfiltered.empty_bins == tuple(BIN_NAMES[index] for index in (1, 4, 5, 7, 8))
    assert curve_bins(sums).row(-1)[2:] == tuple(table["rmse"])


def test_the_target_takes_the_loosest_threshold_that_meets_it():
    # The RMSE goes 0.2, 0.14, 0.12, 0.27 as the threshold rises.
    sums = sums_from([0.2, 0, 0, 0.5], [1 / 64, 1 / 32, 1 / 16, 1 / 8], 0)
    target = summarise(sums, 0.15).target
    assert (target.iqr_threshold, target.retained, target.pairs) == (1 / 16, 0.75, 3)
    assert summarise(sums, 0.1).target is None
    assert summarise(sums, 0.3).target.retained == 1
    with pytest.raises(InputError, match="target RMSE"):
        summarise(sums, -1)


def test_without_structures_only_the_errors_are_missing():
    block = random_block(60)
    sums = sums_of(replace(block, fingerprints=None))
    table, summary = curve(sums), summarise(sums, 0.1)
    assert table[:, :2].equals(curve(sums_of(block))[:, :2])
    assert table["rmse"].null_count() == table["rmse_binned"].null_count() == table.height
    assert {summary.pearson, summary.spearman, summary.constant_rmse, summary.target} == {None}
    assert sum(signal.passed is None for signal in signals(sums)) == 5


def test_a_constant_has_no_correlation():
    summary = summarise(sums_from(0.3, 0.05, np.linspace(0, 1, 50)))
    assert {summary.pearson, summary.spearman, summary.iqr_error_correlation} == {None}


def test_no_pairs_is_an_error():
    with pytest.raises(InputError, match="no pair"):
        curve(sums_of(random_block(1)))


TRUE = np.linspace(0.1, 0.7, 400)
SPREAD = np.random.default_rng(0).uniform(0.01, 0.1, 400)


@pytest.mark.parametrize(
    ("median", "iqr", "true", "failing"),
    [
        (TRUE + SPREAD, SPREAD, TRUE, []),
        (TRUE + SPREAD + 0.1, SPREAD, TRUE, ["RMSE:", "RMSE with 25 %"]),
        (TRUE + SPREAD, 0, TRUE, ["Share of pairs with one", "Correlation of IQR"]),
        (TRUE + SPREAD, 0.2 - SPREAD, TRUE, ["Correlation of IQR"]),
        (TRUE / 20 + SPREAD / 10, SPREAD, TRUE / 20, ["Share of Tanimoto"]),
        (TRUE - SPREAD * 2, SPREAD, TRUE, ["Share of medians below 0"]),
        (0.3 + SPREAD, SPREAD, 0.3 - SPREAD / 5, ["Correlation with Tanimoto"]),
    ],
)
def test_each_signal_fails_for_its_own_fault(median, iqr, true, failing):
    messages = [str(signal) for signal in failed_signals(sums_from(median, iqr, true))]
    assert len(messages) == len(failing), messages
    assert all(map(str.startswith, messages, failing))


def test_damaged_sums_fail_a_signal():
    sums = sums_from(TRUE + SPREAD, SPREAD, TRUE)
    sums.errors[4000:4400] = 0
    assert [signal.name for signal in failed_signals(sums)] == ["Faults in the retrieval curve"]
