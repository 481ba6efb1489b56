"""The nearest-neighbour paper's four tables."""

from collections.abc import Mapping

import polars as pl

from spectile.baselines.settings import SETTINGS, Assumption
from spectile.reports.tables import Table

_ASSUMPTIONS = {
    Assumption.NO_FORMULA: "(1) No chemical formula",
    Assumption.FORMULA: "(2) Chemical formula",
    Assumption.ANNOTATED: "(3) Annotated peaks",
}
_VARIANTS = {"fallback": "Fallback (+ sub-formula)", "only": "Sub-formula rule only"}
_AUDIT = {
    "Coverage": "The share of test formulas that also occur in training.",
    "Leakage": "The share of test compounds that also occur in training.",
    "FP oracle": "The mean of each test compound's best Tanimoto to a training compound.",
}


def _row_labels(name: str) -> tuple[str, str]:
    if name not in SETTINGS:
        return "Your predictions", name
    setting = SETTINGS[name]
    if setting.constant:
        return "Floor", setting.title
    if setting.consensus:
        return "Beyond the paper", setting.title
    return _ASSUMPTIONS[setting.assumption], setting.title


def _comparison_table(comparisons: pl.DataFrame) -> Table:
    whole = comparisons.filter(subset="all").drop("subset", "n")
    rows = [
        [*names, f"{difference:+.3f}", f"{low:+.3f} to {high:+.3f}", f"{cut:g}"]
        for *names, difference, low, high, cut in whole.iter_rows()
    ]
    header = ["Dataset", "Split", "Model", "Metric", "Best baseline", "Difference", "95 % interval"]
    header.append("Cut")
    return Table("Table 5: Your predictions against the best baseline", header, rows, labels=5)


def _metric_table(title: str, metrics: pl.DataFrame, metric: str) -> Table:
    whole = metrics.filter(pl.col("subset") == "all")
    columns = whole.partition_by("dataset", "split", maintain_order=True)
    rows, last = [], None
    for place, name in enumerate(columns[0]["setting"]):
        group, label = _row_labels(name)
        rows.append([group * (group != last), label, *(f"{c[metric][place]:.3f}" for c in columns)])
        last = group
    best = {
        (row, column)
        for column in range(2, 2 + len(columns))
        for row, cells in enumerate(rows)
        if cells[column] == max(other[column] for other in rows)
    }
    names = [f"{column['dataset'][0]} {column['split'][0]}" for column in columns]
    return Table(title, ["Assumption", "Similarity", *names], rows, labels=2, best=best)


def paper_tables(tables: Mapping[str, pl.DataFrame]) -> list[Table]:
    """Tables 1 to 3; 4 if a setting uses the sub-formula rule, and 5 for a user's models."""
    audit = [
        [
            dataset,
            split,
            *(f"{n:,}" for n in sizes),
            f"{cover:.1%}",
            f"{leak:.1%}",
            f"{best:.3f}",
            f"{same:,}",
        ]
        for dataset, split, *sizes, cover, leak, best, same in tables["audit"].iter_rows()
    ]
    header = ["Dataset", "Split", "Train", "Val", "Test", "Coverage", "Leakage", "FP oracle"]
    header.append("Duplicates")
    shown = [
        _metric_table("Table 1: Jaccard index of the fingerprints", tables["metrics"], "jaccard"),
        _metric_table("Table 2: Cosine of the fingerprints", tables["metrics"], "cosine"),
        Table("Table 3: Datasets and splits", header, audit, labels=2, meanings=_AUDIT),
    ]
    if "selected" in tables:
        rows = [
            [dataset, split, _VARIANTS[variant], *(f"{value:g}" for value in choice), f"{count:,}"]
            for dataset, split, variant, *choice, _, count in tables["selected"].iter_rows()
        ]
        header = ["Dataset", "Split", "Variant", "w", "alpha", "T", "k", "Val"]
        shown.append(Table("Table 4: Hyperparameters selected on validation", header, rows, 3))
    if "comparisons" in tables:
        shown.append(_comparison_table(tables["comparisons"]))
    return shown
