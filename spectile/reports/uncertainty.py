"""The tables and findings of a dropout ensemble, for people."""

from spectile.evaluation.uncertainty import ErrorSums
from spectile.evaluation.uncertainty_signals import failed_signals, signals
from spectile.evaluation.uncertainty_tables import (
    Filter,
    Summary,
    tanimoto_bins,
)
from spectile.reports.tables import Table

_MEANINGS = {
    "IQR threshold": "Pairs whose ensemble spreads no more than this are kept.",
    "Retained": "Their share of all pairs.",
    "RMSE": "The root mean squared error of the predicted Tanimoto.",
    "Bin-averaged RMSE": "Its mean over bins of the true Tanimoto, so that rare high values count.",
}


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def _filters(summary: Summary) -> dict[str, Filter]:
    named = {"All pairs": summary.unfiltered, "The most certain quarter": summary.quarter}
    if summary.target:
        named[f"Target RMSE {summary.target_rmse:g}"] = summary.target
    return named


def shown_tables(sums: ErrorSums, summary: Summary) -> list[Table]:
    header = ["", "IQR threshold", "Retained", "Pairs", "RMSE", "Bin-averaged RMSE"]
    rows = [
        [
            *(name, f"{kept.iqr_threshold:.4g}", f"{kept.retained:.1%}", f"{kept.pairs:,}"),
            *(_number(kept.rmse), _number(kept.rmse_binned)),
        ]
        for name, kept in _filters(summary).items()
    ]
    title = f"Filtering by IQR (the median IQR is {summary.median_iqr:.4g})"
    if not summary.labelled_pairs:
        return [Table(title, header[:4], [row[:4] for row in rows])]
    errors = map(_number, (summary.constant_rmse, summary.constant_rmse_binned))
    rows.append([f"Constant prediction {_number(summary.constant)}", "", "", "", *errors])
    bins = [
        [name, f"{pairs:,}", *map(_number, values)]
        for name, pairs, *values in tanimoto_bins(sums).iter_rows()
    ]
    correlations = [
        ["Median with Tanimoto, Pearson", _number(summary.pearson)],
        ["Median with Tanimoto, Spearman", _number(summary.spearman)],
        ["IQR with absolute error", _number(summary.iqr_error_correlation)],
    ]
    return [
        Table(title, header, rows, meanings=_MEANINGS),
        Table("By Tanimoto", ["Bin", "Pairs", "Mean score", "RMSE", "Constant's RMSE"], bins),
        Table("Correlations", ["", "r"], correlations),
    ]


def findings(sums: ErrorSums, summary: Summary) -> list[str]:
    """What a reader of the tables must be told."""
    notes = []
    if not summary.labelled_pairs:
        notes.append("No pair has two structures (InChI or SMILES), so no error was measured.")
    else:
        if unlabelled := summary.pairs - summary.labelled_pairs:
            notes.append(f"{unlabelled:,} of the pairs lack a structure, and count in no error.")
        notes += [
            f"{name}: the bin-averaged RMSE leaves out the empty bins {', '.join(kept.empty_bins)}."
            for name, kept in _filters(summary).items()
            if kept.empty_bins
        ]
        if summary.target_rmse is not None and summary.target is None:
            notes.append(f"No IQR threshold meets the target RMSE of {summary.target_rmse:g}.")
    failed = [f"Signal failed. {signal}" for signal in failed_signals(sums)]
    checked = sum(signal.passed is not None for signal in signals(sums))
    return notes + (failed or [f"All {checked} signals that could be checked passed."])
