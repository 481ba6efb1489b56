"""A learned similarity, such as MS2DeepScore, as further evidence about analogues.

How far to trust it is learnt on the predictor's held-out spectra, so that any model will do.
"""

import numpy as np
import polars as pl

from spectile.arrays import Floats, Ints
from spectile.matching.tiles import score_pairs
from spectile.prediction.fitting import Calibrations
from spectile.similarities.catalogue import similarity_named
from spectile.similarities.similarity import Similarity
from spectile.spectra import Spectra

RIDGE = 1.0  # keeps a model that tells nothing, or few trials, from changing much


def learned_similarity(model: str | None, device: str = "auto") -> Similarity | None:
    if model is None:
        return None
    return similarity_named("ms2deepscore", model=str(model), device=device)


def _scores(
    model: Similarity, queries: Spectra, library: Spectra, query_rows: Ints, library_rows: Ints
) -> tuple[Floats, Floats]:
    """The score, and its IQR where the model gives one. NaN for a pair that it cannot judge."""
    scores = score_pairs(model, queries, library, query_rows, library_rows)[0]
    spread = model.hit_columns(queries, library, query_rows, library_rows).get("iqr")
    return scores, np.full(len(scores), np.nan) if spread is None else spread


def _terms(stated: Floats, scores: Floats, spread: Floats, usual_spread: float) -> Floats:
    """(pairs, terms), from arrays of (queries, analogues). All are 0 for a pair with no score."""
    known = np.isfinite(scores)
    scores = np.where(known, scores, 0)
    mean = scores.sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1)
    doubt = np.nan_to_num(np.tanh(spread / usual_spread - 1))
    gap, lead = scores - stated, scores - mean
    terms = np.stack([known, stated, gap, lead, gap * doubt, lead * doubt], axis=2)
    return np.asarray((terms * known[..., None]).reshape(known.size, -1))


def with_learned_evidence(
    analogues: pl.DataFrame,
    queries: Spectra,
    library: Spectra,
    calibrations: Calibrations,
    model: Similarity,
) -> pl.DataFrame:
    """The analogues, ranked anew by a corrected `predicted_tanimoto`, with the score and `iqr`."""
    trials = calibrations.trials
    stated, shape = calibrations.tanimoto(trials.stated), trials.rows.shape
    owners = np.repeat(np.arange(shape[0]), shape[1])
    scores, spread = _scores(model, trials.queries, library, owners, trials.rows.ravel())
    usual = float(np.median(spread[spread > 0])) if (spread > 0).any() else 1.0
    terms = _terms(stated, scores.reshape(shape), spread.reshape(shape), usual)
    misses = (trials.real - stated).ravel()
    weights = np.linalg.solve(terms.T @ terms + RIDGE * np.eye(terms.shape[1]), terms.T @ misses)

    pairs = (analogues[name].to_numpy(writable=True) for name in ("query_row", "library_row"))
    scores, spread = _scores(model, queries, library, *pairs)
    stated, shape = analogues["predicted_tanimoto"].to_numpy(), (-1, analogues["rank"].n_unique())
    terms = _terms(stated.reshape(shape), scores.reshape(shape), spread.reshape(shape), usual)
    return (
        analogues.with_columns(
            pl.Series("predicted_tanimoto", np.clip(stated + terms @ weights, 0, 1).round(4)),
            pl.Series(model.name, scores.round(4), nan_to_null=True),
            pl.Series("iqr", spread.round(4), nan_to_null=True),
        )
        .sort("query_row", "predicted_tanimoto", descending=[False, True], maintain_order=True)
        .with_columns(rank=pl.int_range(1, pl.len() + 1).over("query_row"))
    )
