"""The tables of `predict`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from spectile.arrays import Ints, offsets_of
from spectile.matching.hits import LIBRARY_COLUMNS
from spectile.prediction.fingerprints import Prediction, as_lists
from spectile.prediction.tokens import annotated_peaks
from spectile.spectra import Spectra


class Predicted(NamedTuple):
    """What one predictor gives for the queries that fell to it."""

    setting: str
    rows: Ints
    prediction: Prediction  # with the confidence as `expected`
    calibration: pl.DataFrame


def _predictions(part: Predicted, library: Spectra) -> pl.DataFrame:
    found = part.prediction
    chosen = np.arange(found.bits.shape[1]) < found.sizes[:, None]
    nearest = found.rows[:, 0]
    columns = {
        "query_row": part.rows,
        "setting": part.setting,
        "confidence": found.expected.round(4),
        **{f"nearest_{name}": library.column(name)[nearest] for name in ("id", "name", "smiles")},
        "nearest_weight": found.scores[:, 0].round(4),
        "predicted_bits": as_lists(
            pl.Series(found.bits[chosen]), offsets_of(found.sizes)
        ).list.sort(),
        "likely_bits": pl.Series(found.bits).arr.to_list(),
        "probabilities": pl.Series(found.probabilities).arr.to_list(),
    }
    return pl.DataFrame(columns)


def _neighbours(part: Predicted, library: Spectra) -> pl.DataFrame:
    rows, listed = part.prediction.rows.ravel(), part.prediction.rows.shape[1]
    columns = {
        "query_row": np.repeat(part.rows, listed),
        "rank": np.tile(np.arange(1, listed + 1), len(part.rows)),
        "library_id": library.metadata["id"][rows],
        "weight": part.prediction.scores.ravel().round(6),
        **{name: library.column(name)[rows] for name in LIBRARY_COLUMNS},
    }
    return pl.DataFrame(columns)


def _peaks(part: Predicted, queries: Spectra) -> pl.DataFrame:
    peaks = annotated_peaks(queries[part.rows])
    return peaks.select(pl.Series("query_row", part.rows)[peaks["row"]], pl.exclude("row"))


def prediction_tables(
    queries: Spectra,
    reasons: pl.Series,
    library: Spectra,
    parts: Sequence[Predicted],
    ranking: Mapping[str, pl.DataFrame],
) -> dict[str, pl.DataFrame]:
    """The tables by name. Every query has a row in `predictions`."""
    own = [name for name in ("feature_id", "file") if name in queries.metadata.columns]
    about = queries.metadata.select(pl.col("id").alias("query_id"), *own)

    def named(table: pl.DataFrame) -> pl.DataFrame:
        table = table.sort("query_row", maintain_order=True)
        both = about[table["query_row"]].hstack(table)
        return both.select(pl.exclude(*own, "query_row"), *own, "query_row")

    whole = pl.DataFrame(
        {"query_row": np.arange(len(queries)), "formula": queries.column("formula")}
    )
    whole = whole.join(
        pl.concat([_predictions(part, library) for part in parts]),
        "query_row",
        "left",
        maintain_order="left",
    )
    if "true_ranks" in ranking:
        best = ranking["candidates"].filter(rank=1).select("query_row", best_candidate="smiles")
        for table in (best, ranking["true_ranks"]):
            whole = whole.join(table, "query_row", "left", maintain_order="left")
    whole = named(whole).with_columns(reason=reasons)
    tables = {
        "predictions": whole,
        "neighbours": named(pl.concat([_neighbours(part, library) for part in parts])),
        "calibration": pl.concat(
            part.calibration.select(pl.lit(part.setting).alias("setting"), "*") for part in parts
        ),
    }
    for part in parts:
        if part.setting == "consensus":
            tables["peaks"] = named(_peaks(part, queries))
    if ranking:
        tables["candidates"] = named(ranking["candidates"])
    if "hit_rates" in ranking:
        tables["hit_rates"] = ranking["hit_rates"]
    return tables
