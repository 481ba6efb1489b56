"""The table for a paper: each feature's identification beside its abundances."""

import numpy as np
import polars as pl

from spectile.identification.studies.study import NO_SPECTRUM, Study

ABUNDANCES_FILE = "abundances.csv"


def verdicts_of_features(study: Study, verdicts: pl.DataFrame) -> pl.Series:
    """The row of the verdicts for each row of the table; null for a feature without a spectrum.

    Of several, as from several files of spectra, an accepted one counts, and the most probable.
    """
    linked = verdicts.select(
        "probability",
        refused=pl.col("level").is_null(),
        verdict=pl.int_range(pl.len()),
        feature=study.features_of(verdicts["query_row"].to_numpy()),
    ).drop_nulls("feature")
    best = linked.sort(
        "refused", "probability", descending=[False, True], nulls_last=True, maintain_order=True
    ).unique("feature", keep="first")
    rows = np.full(study.table.features.height, -1)
    rows[best["feature"].to_numpy()] = best["verdict"].to_numpy()
    return pl.Series(rows).replace(-1, None)


def abundances_table(study: Study, verdicts: pl.DataFrame) -> pl.DataFrame:
    """A row for each row of the feature table, in its order, under its id, m/z and time."""
    features, rows = study.table.features, verdicts_of_features(study, verdicts)
    table = verdicts[rows].with_columns(
        feature_id=features["feature_id"],
        precursor_mz=pl.coalesce(features["mz"], "precursor_mz").round(6),
        retention_time=pl.coalesce(features["retention_time"], "retention_time").round(3),
        reason=pl.when(rows.is_null()).then(pl.lit(NO_SPECTRUM)).otherwise("reason"),
    )
    table = table.select("feature_id", pl.exclude("feature_id", "query_row", "library_row"))
    ions = features.select("ion_group", table_adduct="adduct")
    table = table.hstack([column for column in ions if column.count()])
    return table.hstack(study.quantities(table.columns))
