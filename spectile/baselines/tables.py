"""Each setting's predictions for a test set, and the means that the tables show."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from spectile.arrays import Array, Floats, Ints, Mask, offsets_of
from spectile.baselines.settings import SETTINGS, Assumption, Setting
from spectile.evaluation.bootstrap import mean_intervals
from spectile.evaluation.splitting import Split
from spectile.matching.tiles import blocks
from spectile.neighbours import Neighbours
from spectile.prediction.fingerprints import (
    Prediction,
    Scored,
    SetBits,
    as_lists,
    best_tanimoto,
    consensus,
    constant_fingerprint,
    jaccards_of,
    score_predictions,
    softmax_weights,
)

QUERIES_A_BATCH = 8192
DENSE_ROWS_A_BATCH = 512
MOST_CHOSEN_ON = 20_000
CUTS = np.concatenate((np.arange(99, 9, -1) / 100, np.arange(49, 0, -1) / 500))  # falling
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
        parts.append(_table(scored, Neighbours(rows, scores), ids))
    return pl.concat(parts)


def _table(scored: Scored, neighbours: Neighbours, ids: pl.Series) -> pl.DataFrame:
    filled = neighbours.rows >= 0
    offsets = offsets_of(filled.sum(axis=1))
    columns = {
        "jaccard": scored.jaccard,
        "cosine": scored.cosine,
        "neighbour_ids": as_lists(ids[neighbours.rows[filled]], offsets),
        "neighbour_scores": as_lists(pl.Series(neighbours.scores[filled]), offsets),
        "predicted_bits": as_lists(pl.Series(scored.predicted.bits), scored.predicted.offsets),
    }
    return pl.DataFrame(columns)


def consensus_table(labels: Labels, split: Split, prediction: Prediction) -> pl.DataFrame:
    """As `predict`, for the consensus predictor. A neighbour's score is its share of the vote."""
    scored = prediction.scored(labels.matrix[labels.structures(split.test)])
    ids = labels.table["id"][split.train]
    return _table(scored, Neighbours(prediction.rows, prediction.scores), ids)


def model_table(
    labels: Labels, split: Split, probabilities: Array, rows: Ints, cut: float
) -> pl.DataFrame:
    """As `predict`, for a model whose prediction of test spectrum i is `probabilities[rows[i]]`."""
    from scipy.sparse import csr_array

    parts, ids = [], pl.Series(dtype=pl.String)
    for batch in blocks(len(rows), DENSE_ROWS_A_BATCH):
        raw = probabilities[rows[batch]].astype(float)
        truth = labels.matrix[labels.structures(split.test[batch])]
        scored = score_predictions(csr_array((raw >= cut).astype(float)), truth)
        scored = scored._replace(cosine=score_predictions(csr_array(raw), truth).cosine)
        parts.append(_table(scored, Neighbours.unfilled(len(raw), 0), ids))
    return pl.concat(parts)


def best_threshold(labels: Labels, spectra: Ints, probabilities: Array, rows: Ints) -> float:
    """The highest of the CUTS that give these spectra the best mean Jaccard index."""
    sums = np.zeros(len(CUTS))
    for batch in blocks(len(rows), DENSE_ROWS_A_BATCH):
        truth = labels.matrix[labels.structures(spectra[batch])]
        size = truth.shape[0], len(CUTS) + 1
        # The first of the falling cuts that each probability reaches, counted for each spectrum.
        cells = np.searchsorted(-CUTS, -probabilities[rows[batch]].astype(float))
        cells += size[1] * np.arange(size[0])[:, None]
        chosen, shared = (
            np.bincount(own.ravel(), minlength=np.prod(size)).reshape(size)[:, :-1].cumsum(axis=1)
            for own in (cells, cells[truth.nonzero()])
        )
        sums += (shared / np.maximum(chosen + np.diff(truth.indptr)[:, None] - shared, 1)).sum(0)
    return float(CUTS[sums.argmax()])


def constant_table(labels: Labels, split: Split) -> pl.DataFrame:
    """As `predict`, for the floor: the training bits' frequencies, whatever the spectrum.

    The number of bits is chosen on validation, or on training if there is none.
    """
    spectra = np.bincount(labels.structures(split.train), minlength=labels.matrix.shape[0])
    frequencies = spectra @ labels.matrix / len(split.train)
    chosen_on = split.val if len(split.val) else split.train[:MOST_CHOSEN_ON]
    bits = np.sort(constant_fingerprint(frequencies, labels.matrix[labels.structures(chosen_on)]))
    used, which = np.unique(labels.structures(split.test), return_inverse=True)
    truth, count = labels.matrix[used], len(which)
    norms = np.linalg.norm(frequencies) * np.sqrt(np.diff(truth.indptr))
    predicted = np.tile(bits.astype(np.uint16), count), np.arange(count + 1) * len(bits)
    scored = Scored(
        jaccards_of(bits, truth)[which],
        (truth @ frequencies / np.maximum(norms, 1e-300))[which],
        SetBits(*predicted, truth.shape[1]),
    )
    return _table(scored, Neighbours.unfilled(count, 0), pl.Series(dtype=pl.String))


def combine(setting: Setting, matched: Mask, sources: Mapping[Any, pl.DataFrame]) -> pl.DataFrame:
    """A setting's predictions, picked from those that settings share.

    `sources` has them under (similarity, "all"), (similarity, "formula"), "fallback", "only",
    and the name of a setting that is not the paper's.
    """
    if setting.consensus or setting.constant:
        return sources[setting.name]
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
    subsets = _subsets(matched)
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


def comparison_table(
    predictions: Mapping[str, pl.DataFrame],
    models: Mapping[str, tuple[Assumption, float]],
    compounds: pl.Series,
    matched: Mask,
    seed: int,
) -> pl.DataFrame:
    """Each model's mean difference from the best setting that knows no more than it does.

    `models` has each one's assumption and cut. The intervals are from a paired bootstrap.
    """
    settings = [SETTINGS[name] for name in predictions if name not in models]
    groups, records = compounds.rank("dense").to_numpy(), []
    for subset, rows in _subsets(matched).items():
        for metric in METRICS if rows.any() else ():
            values = {name: frame[metric].to_numpy()[rows] for name, frame in predictions.items()}
            means = {name: own.mean() for name, own in values.items()}
            for name, (assumption, cut) in models.items():
                rivals = [own.name for own in settings if assumption.allows(own.assumption)]
                best = max(rivals, key=means.__getitem__)
                gains = (values[name] - values[best])[:, None]
                ends = _summary(gains, groups[rows], seed).round(6).ravel().tolist()
                records.append((name, subset, metric, len(gains), best, *ends, cut))
    names = ["setting", "subset", "metric", "n", "baseline", "difference", "low", "high", "cut"]
    return pl.DataFrame(records, names, orient="row")


def _subsets(matched: Mask) -> dict[str, Mask]:
    return {"all": matched | True, "formula_matched": matched, "formula_unmatched": ~matched}


def _summary(values: Floats, groups: Array, seed: int) -> Floats:
    if not len(values):
        return np.full((3, values.shape[1]), np.nan)
    return np.vstack((values.mean(axis=0), mean_intervals(values, groups, seed)))
