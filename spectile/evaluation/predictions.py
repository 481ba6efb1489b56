"""Each setting's predictions for a test set, and the means that the tables show."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from spectile.arrays import Array, Floats, Ints, Mask, offsets_of
from spectile.evaluation.bootstrap import mean_intervals
from spectile.evaluation.fingerprints import (
    SetBits,
    best_tanimoto,
    consensus,
    score_predictions,
    softmax_weights,
)
from spectile.evaluation.settings import Assumption, Setting
from spectile.evaluation.splitting import Split
from spectile.neighbours import Neighbours

QUERIES_A_BATCH = 8192
METRICS = ("jaccard", "cosine")


@dataclass(frozen=True, eq=False)
class Labels:
    """The truth about every spectrum of a data set."""

    table: pl.DataFrame  # id, formula, compound, and structure: a row of `fingerprints`
    fingerprints: Array  # packed

    @cached_property
    def matrix(self) -> Any:
        return SetBits.of(self.fingerprints).matrix()

    def structures(self, rows: Ints) -> Ints:
        return self.table["structure"].to_numpy()[rows]

    def occurs(self, column: str, rows: Ints, among: Ints) -> Mask:
        """Whether each row's value occurs among other rows."""
        values = self.table[column]
        return values[rows].is_in(values[among].unique().implode()).to_numpy()


def audit(labels: Labels, split: Split) -> dict[str, float]:
    """The paper's Table 3."""
    test, train = labels.structures(split.test), labels.structures(split.train)
    return {
        "train": len(split.train),
        "val": len(split.val),
        "test": len(split.test),
        "coverage": float(labels.occurs("formula", split.test, split.train).mean()),
        "leakage": float(labels.occurs("compound", split.test, split.train).mean()),
        "fp_oracle": float(best_tanimoto(labels.fingerprints, test, train).mean()),
    }


def _lists(values: pl.Series, offsets: Ints) -> pl.Series:
    """A ragged array as a column of lists."""
    spans = pl.DataFrame({"start": offsets[:-1], "size": np.diff(offsets)})
    return spans.select(pl.lit(values.implode()).first().list.slice("start", "size")).to_series()


def predict(
    labels: Labels, split: Split, neighbours: Neighbours, k: int = 1, temperature: float = 1.0
) -> pl.DataFrame:
    """One row a test spectrum: the softmax consensus of its first k neighbours, and its scores."""
    parts = []
    library = labels.structures(split.train)
    ids = labels.table["id"][split.train]
    for start in range(0, len(neighbours), QUERIES_A_BATCH):
        batch = slice(start, start + QUERIES_A_BATCH)
        rows, scores = neighbours.rows[batch, :k], neighbours.scores[batch, :k]
        weights = softmax_weights(Neighbours(rows, scores), temperature)
        raw = consensus(library[rows], weights, labels.matrix)
        scored = score_predictions(raw, labels.matrix[labels.structures(split.test[batch])])
        filled = rows >= 0
        offsets = offsets_of(filled.sum(axis=1))
        columns = {
            "jaccard": scored.jaccard,
            "cosine": scored.cosine,
            "neighbour_ids": _lists(ids[rows[filled]], offsets),
            "neighbour_scores": _lists(pl.Series(scores[filled]), offsets),
            "predicted_bits": _lists(pl.Series(scored.predicted.bits), scored.predicted.offsets),
        }
        parts.append(pl.DataFrame(columns))
    return pl.concat(parts)


def combine(setting: Setting, matched: Mask, sources: Mapping[Any, pl.DataFrame]) -> pl.DataFrame:
    """A setting's predictions, picked from those that settings share.

    `sources` has them under (similarity, "all"), (similarity, "formula"), "fallback" and "only".
    """
    if setting.similarity is None:
        return sources["only"]
    otherwise = sources["fallback" if setting.uses_rule else (setting.similarity, "all")]
    if setting.assumption is Assumption.NO_FORMULA:
        return otherwise
    both = pl.concat([otherwise, sources[setting.similarity, "formula"]])
    return both[np.arange(len(matched)) + len(matched) * matched]


def metrics_table(
    predictions: Mapping[str, pl.DataFrame], compounds: pl.Series, matched: Mask, seed: int
) -> pl.DataFrame:
    """For each setting and subset, the means and their intervals; null for an empty subset."""
    values = np.hstack([frame.select(METRICS).to_numpy() for frame in predictions.values()])
    groups = compounds.rank("dense").to_numpy()
    subsets = {"all": matched | True, "formula_matched": matched, "formula_unmatched": ~matched}
    summaries = {
        subset: _summary(values[rows], groups[rows], seed).reshape(3, -1, len(METRICS))
        for subset, rows in subsets.items()
    }
    records = [
        (name, subset, int(subsets[subset].sum()), *found[0, place], *found[1:, place].T.ravel())
        for place, name in enumerate(predictions)
        for subset, found in summaries.items()
    ]
    ends = [f"{metric}_{end}" for metric in METRICS for end in ("low", "high")]
    table = pl.DataFrame(records, ["setting", "subset", "n", *METRICS, *ends], orient="row")
    return table.with_columns(pl.col(pl.Float64).round(6).fill_nan(None))


def _summary(values: Floats, groups: Array, seed: int) -> Floats:
    if not len(values):
        return np.full((3, values.shape[1]), np.nan)
    return np.vstack((values.mean(axis=0), mean_intervals(values, groups, seed)))
