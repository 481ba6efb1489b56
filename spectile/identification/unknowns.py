"""What a predictor says of the features that a library cannot name."""

from typing import Any

import polars as pl

from spectile.identification.levels import PUTATIVE
from spectile.prediction.differences import KNOWN

COLUMNS = {
    "predicted_formula": pl.String,
    "predicted_adduct": pl.String,
    "predicted_formula_probability": pl.Float64,
    "analogue_name": pl.String,
    "analogue_smiles": pl.String,
    "analogue_mass_difference": pl.Float64,
    "analogue_formula_difference": pl.String,
    "predicted_tanimoto": pl.Float64,
    "prediction_flag": pl.String,
}


def _in_columns(table: pl.DataFrame) -> pl.DataFrame:
    whole = pl.concat([pl.DataFrame(schema=COLUMNS), table], how="diagonal_relaxed")
    return whole.select(list(COLUMNS))


def nothing_predicted(count: int) -> pl.DataFrame:
    return pl.DataFrame(schema=COLUMNS).clear(count)


def best_formulas(hypotheses: pl.DataFrame, count: int) -> pl.DataFrame:
    """COLUMNS for `count` queries, from their ranked formulas alone."""
    best = hypotheses.filter(rank=1).select(
        "query_row",
        predicted_formula="formula",
        predicted_adduct="adduct",
        predicted_formula_probability=pl.when(~pl.col("given")).then("probability"),
    )
    rows = pl.select(query_row=pl.int_range(count))
    return _in_columns(rows.join(best, "query_row", "left", maintain_order="left"))


def best_predictions(predictions: pl.DataFrame) -> pl.DataFrame:
    """COLUMNS, from the main table of `predict`. A flagged spectrum gets no analogue."""
    analogue: dict[str, Any] = {
        "analogue_name": pl.coalesce("analogue_name", "analogue_id"),
        "analogue_smiles": "analogue_smiles",
        "analogue_mass_difference": "mass_difference",
        "analogue_formula_difference": "formula_difference",
        "predicted_tanimoto": "predicted_tanimoto",
    }
    trusted = pl.col("flag").is_null()
    table = predictions.select(
        predicted_formula="formula",
        predicted_adduct="adduct",
        predicted_formula_probability="formula_probability",
        prediction_flag=pl.coalesce("flag", "reason"),
        **{name: pl.when(trusted).then(column) for name, column in analogue.items()},
    )
    return _in_columns(table)


def where_unnamed(unknowns: pl.DataFrame, levels: pl.Series) -> pl.DataFrame:
    """The same rows, all null where the level says that the compound has a name."""
    return unknowns.select(pl.when(levels.ne_missing(PUTATIVE)).then(pl.all()).name.keep())


def with_unknowns(nodes: pl.DataFrame, unknowns: pl.DataFrame) -> pl.DataFrame:
    """A network's nodes with COLUMNS. A node with no finding is labelled with a likely formula."""
    levels = nodes.get_column(
        "library_level", default=pl.Series([None] * len(nodes), dtype=pl.String)
    )
    is_likely = levels.is_null() & (unknowns["predicted_formula_probability"] >= KNOWN)
    label = pl.when(is_likely).then(pl.format("{} (predicted)", "predicted_formula"))
    return nodes.hstack(where_unnamed(unknowns, levels)).with_columns(
        label=label.otherwise("label")
    )
