"""What `predict` found, for people."""

from collections.abc import Mapping

import polars as pl

from spectile.prediction.retrieval import HIT_RANKS
from spectile.reports.tables import Table


def prediction_summaries(tables: Mapping[str, pl.DataFrame]) -> list[Table]:
    by_setting = tables["predictions"].drop_nulls("setting").group_by("setting")
    means = by_setting.agg(pl.len(), pl.col("confidence").mean()).sort("setting")
    rows = [[setting, f"{n:,}", f"{mean:.3f}"] for setting, n, mean in means.rows()]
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
