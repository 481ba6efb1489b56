"""The output folder of `predict`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from spectile.arrays import Ints, offsets_of
from spectile.baselines.tables import as_lists
from spectile.formats.outputs import write_table
from spectile.matching.hits import LIBRARY_COLUMNS
from spectile.prediction.fingerprints import Prediction
from spectile.prediction.retrieval import HIT_RANKS
from spectile.prediction.tokens import annotated_peaks
from spectile.reports.figures import save_figure
from spectile.reports.fingerprint_plots import plot_calibration
from spectile.reports.tables import Table
from spectile.spectra import Spectra

_TABLES = (
    "predictions",
    "neighbours",
    "peaks",
    "calibration",
    "candidates",
    "hit_rates",
    "skipped",
)
OUTPUTS = [
    *(f"{name}.csv" for name in _TABLES),
    "predictions.parquet",
    "calibration.png",
    "settings.json",
]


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


def write_predictions(
    folder: Path,
    queries: Spectra,
    reasons: pl.Series,
    library: Spectra,
    parts: Sequence[Predicted],
    ranking: Mapping[str, pl.DataFrame],
    skipped: pl.DataFrame,
) -> list[Table]:
    """Write everything in OUTPUTS but the settings. Every query has a row of predictions.csv."""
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
    write_table(whole, folder / "predictions.parquet")
    bits = pl.col("predicted_bits").cast(pl.List(pl.String)).list.join(" ")
    tables = {
        "predictions": whole.drop("likely_bits", "probabilities").with_columns(bits),
        "neighbours": named(pl.concat([_neighbours(part, library) for part in parts])),
        "calibration": pl.concat(
            part.calibration.select(pl.lit(part.setting).alias("setting"), "*") for part in parts
        ),
        "skipped": skipped,
    }
    for part in parts:
        if part.setting == "consensus":
            tables["peaks"] = named(_peaks(part, queries))
    if ranking:
        tables |= {**ranking, "candidates": named(ranking["candidates"])}
    for name in _TABLES:
        if name in tables:
            write_table(tables[name], folder / f"{name}.csv")
        else:
            (folder / f"{name}.csv").unlink(missing_ok=True)  # an earlier run's would mislead
    save_figure(plot_calibration(tables["calibration"]), folder / "calibration.png")
    return _shown(parts, tables)


def _shown(parts: Sequence[Predicted], tables: Mapping[str, pl.DataFrame]) -> list[Table]:
    rows = [[p.setting, f"{len(p.rows):,}", f"{p.prediction.expected.mean():.3f}"] for p in parts]
    shown = [Table("Predictions", ["Predictor", "Queries", "Mean confidence"], rows)]
    rows = [
        [setting, str(fifth), f"{n:,}", f"{compounds:,}", f"{confidence:.3f}", f"{jaccard:.3f}"]
        for setting, fifth, n, compounds, confidence, jaccard, *_ in tables[
            "calibration"
        ].iter_rows()
    ]
    header = ["Predictor", "Fifth", "Spectra", "Compounds", "Confidence", "Real Jaccard"]
    shown.append(Table("Calibration on held-out library compounds", header, rows))
    if "hit_rates" in tables:
        n, listed, *rates = tables["hit_rates"].row(0)
        header = ["Known queries", "Truth listed", *(f"Hit rate at {k}" for k in HIT_RANKS)]
        rows = [[f"{n:,}", f"{listed:,}", *(f"{rate:.1%}" for rate in rates)]]
        shown.append(Table("Candidates", header, rows, labels=0))
    return shown
