"""Tables and statistics of an ensemble, from its merged `ErrorSums`.

What cannot be measured, such as an RMSE without labelled pairs, is None or null, never 0.
"""

from dataclasses import dataclass
from itertools import pairwise
from math import ceil

import numpy as np
import polars as pl

from spectile.arrays import Array, Floats
from spectile.errors import InputError
from spectile.evaluation.uncertainty import ErrorSums
from spectile.kernels.quantiles import CELLS, TANIMOTO_BINS, UNIT, level_edges

CURVE_COLUMNS = ["iqr_threshold", "retained", "rmse", "rmse_binned"]
BIN_NAMES = [f"{low / 10:.1f}-{(low + 1) / 10:.1f}" for low in range(TANIMOTO_BINS)]


@dataclass(frozen=True)
class Filter:
    """The pairs whose IQR is at most a threshold."""

    iqr_threshold: float
    retained: float  # of all pairs, labelled or not
    pairs: int
    rmse: float | None
    rmse_binned: float | None  # the mean of the Tanimoto bins' RMSE
    empty_bins: tuple[str, ...]  # left out of that mean


@dataclass(frozen=True)
class Summary:
    """An ensemble's headline figures. `dataclasses.asdict` makes it ready for JSON."""

    pairs: int
    labelled_pairs: int
    median_iqr: float
    unfiltered: Filter
    quarter: Filter  # the tightest threshold that keeps 25 % of the pairs
    target_rmse: float | None
    target: Filter | None  # the loosest threshold that meets `target_rmse`, if any does
    constant: float | None  # the mean Tanimoto, which is the best constant prediction
    constant_rmse: float | None
    constant_rmse_binned: float | None
    pearson: float | None  # of the median with Tanimoto
    spearman: float | None
    iqr_error_correlation: float | None  # Pearson, with the absolute error


def curve(sums: ErrorSums) -> pl.DataFrame:
    """RMSE against the IQR threshold, with `retained` from 0 to 1 in steps of at most 0.02.

    A row describes exactly the pairs with an IQR of at most its threshold. Where too many
    pairs tie for such steps, rows before it have the same threshold and take a share of the
    tied pairs: what breaking the ties at random gives on average.
    """
    thresholds, retained, kept = _curve_points(sums)
    columns = [thresholds, retained, *_rmse(kept)]
    return pl.DataFrame(columns, CURVE_COLUMNS, orient="col", nan_to_null=True)


def curve_bins(sums: ErrorSums) -> pl.DataFrame:
    """Each Tanimoto bin's RMSE at each row of `curve`; null where the bin is left out."""
    thresholds, retained, kept = _curve_points(sums)
    columns = [thresholds, retained, *_bin_rmse(kept).T]
    names = [*CURVE_COLUMNS[:2], *(f"rmse_{name}" for name in BIN_NAMES)]
    return pl.DataFrame(columns, names, orient="col", nan_to_null=True)


def tanimoto_bins(sums: ErrorSums) -> pl.DataFrame:
    """Pairs and RMSE in each Tanimoto bin (closed on the right), beside the constant's RMSE."""
    total = _cumulative(sums)[-1]
    pairs = sums.errors[:, :TANIMOTO_BINS, 0].sum(axis=0)
    columns = {
        "tanimoto_bin": BIN_NAMES,
        "pairs": pairs,
        "mean_predicted": _ratio(sums.moments[:, 0] * UNIT, pairs),
        "rmse": _bin_rmse(total),
        "constant_rmse": _bin_rmse(_constant_errors(sums)[1]),
    }
    return pl.DataFrame(columns, nan_to_null=True)


def check_target(target_rmse: float | None) -> None:
    """Refuse a target that is no RMSE."""
    if target_rmse is not None and not 0 < target_rmse <= 1:
        raise InputError(f"The target RMSE must be above 0 and at most 1, not {target_rmse}.")


def summarise(sums: ErrorSums, target_rmse: float | None = None) -> Summary:
    """The headline figures, with the threshold that keeps most pairs within `target_rmse`."""
    check_target(target_rmse)
    kept, edges = _cumulative(sums), level_edges()
    pairs = kept[..., 0].sum(axis=1)
    rmse, binned = _rmse(kept)

    def keeping(count: float) -> Filter:
        level = np.searchsorted(pairs, count)
        counts = kept[level, :TANIMOTO_BINS, 0]
        return Filter(
            float(edges[level]),
            float(pairs[level] / pairs[-1]),
            int(pairs[level]),
            _optional(rmse[level]),
            _optional(binned[level]),
            tuple(name for name, count in zip(BIN_NAMES, counts, strict=True) if not count),
        )

    meeting = pairs[rmse <= (np.nan if target_rmse is None else target_rmse)]
    constant, constant_errors = _constant_errors(sums)
    constant_rmse, constant_binned = _rmse(constant_errors)
    return Summary(
        pairs=sums.pairs,
        labelled_pairs=sums.labelled_pairs,
        median_iqr=keeping(pairs[-1] / 2).iqr_threshold,
        unfiltered=keeping(pairs[-1]),
        quarter=keeping(pairs[-1] / 4),
        target_rmse=target_rmse,
        target=keeping(meeting[-1]) if len(meeting) else None,
        constant=_optional(constant),
        constant_rmse=_optional(constant_rmse),
        constant_rmse_binned=_optional(constant_binned),
        pearson=_pearson(sums),
        spearman=_spearman(sums),
        iqr_error_correlation=_iqr_error_correlation(sums),
    )


def _cumulative(sums: ErrorSums) -> Floats:
    """(IQR level, Tanimoto bin, [pairs, squared error]) of the pairs up to each level."""
    if not sums.pairs:
        raise InputError("There is no pair to compare: that takes two spectra the model can use.")
    return np.asarray(np.cumsum(sums.errors[..., ::2] * np.array([1, UNIT]), axis=0))


def _curve_points(sums: ErrorSums) -> tuple[Floats, Floats, Floats]:
    # Point 0 holds no pair; point p holds the levels below p.
    kept = np.insert(_cumulative(sums), 0, 0, axis=0)
    edges = np.insert(level_edges(), 0, 0)
    shares = kept[..., 0].sum(axis=1) / kept[-1, :, 0].sum()
    reaching = np.searchsorted(shares, np.linspace(0, 1, 101))
    # The point before a jump too, so that only the jump's own level is ever divided.
    jumps = np.flatnonzero(np.diff(shares) > 0.009)
    points = np.unique([*reaching, *np.searchsorted(shares, shares[jumps]), *(jumps + 1)])
    rows = [(edges[0], shares[0], kept[0])]
    for before, point in pairwise(points):
        gap = shares[point] - shares[before]
        parts = ceil(gap / 0.01) if gap > 0.0195 else 1
        for part in np.arange(1, parts) / parts:
            between = kept[before] + part * (kept[point] - kept[before])
            rows.append((edges[point], shares[before] + part * gap, between))
        rows.append((edges[point], shares[point], kept[point]))
    thresholds, retained, chosen = (np.array(column) for column in zip(*rows, strict=True))
    return thresholds, retained, chosen


def _ratio(sums: Array, counts: Array) -> Floats:
    return np.asarray(sums / np.where(counts > 0, counts, np.nan))


def _bin_rmse(kept: Floats) -> Floats:
    return np.sqrt(_ratio(kept[..., :TANIMOTO_BINS, 1], kept[..., :TANIMOTO_BINS, 0]))


def _rmse(kept: Floats) -> tuple[Floats, Floats]:
    """Plain and bin-averaged RMSE from (..., Tanimoto bin, [pairs, squared error])."""
    pooled, bins = kept[..., :TANIMOTO_BINS, :].sum(axis=-2), _bin_rmse(kept)
    plain = np.sqrt(_ratio(pooled[..., 1], pooled[..., 0]))
    return plain, _ratio(np.nansum(bins, axis=-1), np.isfinite(bins).sum(axis=-1))


def _constant_errors(sums: ErrorSums) -> tuple[Floats, Floats]:
    """The mean Tanimoto, and each bin's [pairs, squared error] when that is the prediction."""
    pairs = sums.errors[:, :TANIMOTO_BINS, 0].sum(axis=0)
    true, true_squared = (sums.moments[:, 2:] * UNIT).T
    mean = _ratio(true.sum(), pairs.sum())
    squared = np.maximum(true_squared - 2 * mean * true + pairs * mean**2, 0)
    return mean, np.column_stack((pairs, squared))


def _optional(value: Floats) -> float | None:
    return None if np.isnan(value) else float(value)


def _correlation(covariance: float, first: float, second: float) -> float | None:
    """From a covariance and two variances; None if either side is constant."""
    if not (first > 0 and second > 0):
        return None
    return float(np.clip(covariance / np.sqrt(first * second), -1, 1))


def _variance(mean: float, mean_square: float) -> float:
    # Anything less is the rounding of the sums.
    variance = mean_square - mean**2
    return variance if variance > 2 * UNIT else 0.0


def _pearson(sums: ErrorSums) -> float | None:
    scale = UNIT / max(sums.labelled_pairs, 1)
    predicted, predicted_squared, true, true_squared = (sums.moments * scale).sum(axis=0)
    product = (predicted_squared + true_squared - (sums.errors[..., 2] * scale).sum()) / 2
    return _correlation(
        product - predicted * true,
        _variance(predicted, predicted_squared),
        _variance(true, true_squared),
    )


def _spearman(sums: ErrorSums) -> float | None:
    """Pairs in one cell of the histogram tie, and share their mean rank."""
    joint = sums.joint[:, :CELLS].astype(np.float64)
    rows, columns = joint.sum(axis=1), joint.sum(axis=0)
    first, second = (side.cumsum() - (side + side.sum()) / 2 for side in (rows, columns))
    # Not matrix products, whose rounding varies with the number of threads.
    covariance = (first[:, None] * joint * second).sum()
    return _correlation(covariance, (rows * first**2).sum(), (columns * second**2).sum())


def _iqr_error_correlation(sums: ErrorSums) -> float | None:
    pairs, absolute, squared = sums.errors[:, :TANIMOTO_BINS].sum(axis=1, dtype=np.float64).T
    if np.count_nonzero(pairs) < 2:
        return None
    count = pairs.sum()
    iqr = level_edges() - np.average(level_edges(), weights=pairs)
    return _correlation(
        (iqr * absolute).sum() * UNIT / count,
        np.average(iqr**2, weights=pairs),
        _variance(absolute.sum() * UNIT / count, squared.sum() * UNIT / count),
    )
