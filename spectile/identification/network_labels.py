"""What a library says of each node of a network: its identification, or else an analogue."""

import polars as pl

from spectile.identification.levels import ISOMERS
from spectile.identification.ranking import Ranking
from spectile.identification.verdicts import Features
from spectile.matching.library import Library

ANALOGUE = "analogue"

# In the table of nodes, each but the first has the prefix `library_`.
_COLUMNS = {
    "library_id": pl.String,
    "level": pl.String,
    "name": pl.String,
    "score": pl.Float64,
    "matched_peaks": pl.Int64,
    "precursor_difference": pl.Float64,
    "formula": pl.String,
    "smiles": pl.String,
    "inchikey": pl.String,
    "adduct": pl.String,
    "probability": pl.Float64,
    "q_value": pl.Float64,
    "alternatives": pl.String,
}


def identified_nodes(
    ranking: Ranking, library: Library, fdr: float, min_score: float | None = None
) -> pl.DataFrame:
    """A row for each spectrum: its feature's verdict if that is accepted, and else all null."""
    features = Features.of(ranking)
    verdicts = features.verdicts(fdr).with_row_index("feature")
    accepted = verdicts.filter(pl.col("level").is_not_null())
    if min_score is not None:
        accepted = accepted.filter(pl.col("score") >= min_score)
    listed = library.take(accepted["library_row"].to_numpy()).precursor_mz
    accepted = accepted.with_columns(
        matched_peaks="matched_fragments",
        precursor_difference=(pl.col("precursor_mz") - pl.Series(listed, nan_to_null=True)),
    )
    nodes = pl.DataFrame({"feature": features.of_queries}, {"feature": accepted["feature"].dtype})
    return _in_columns(nodes.join(accepted, "feature", "left", maintain_order="left"))


def with_analogues(identified: pl.DataFrame, hits: pl.DataFrame) -> pl.DataFrame:
    """Give the nodes that are not identified their row of a table of hits, if it has a hit."""
    is_analogue = identified["level"].is_null() & hits["library_id"].is_not_null()
    analogues = _in_columns(hits.with_columns(level=pl.lit(ANALOGUE)))
    return pl.DataFrame([analogues[own.name].zip_with(is_analogue, own) for own in identified])


def labelled(nodes: pl.DataFrame, found: pl.DataFrame) -> pl.DataFrame:
    """The nodes with what was found, and with a label that says what kind of finding it is."""
    name, level = pl.coalesce("name", "inchikey", "library_id"), pl.col("level")
    shifts = [
        "" if d is None else f" ({d:+.3f})" for d in found["precursor_difference"].round(3) + 0
    ]
    label = (
        pl.when(level == ANALOGUE)
        .then(pl.format("analogue of {}{}", name, pl.Series(shifts, dtype=pl.String)))
        .when(level == ISOMERS)
        .then(pl.format("{} (isomers)", "formula"))
        .otherwise(name)
    )
    labels = found.select(label).to_series().fill_null(nodes["label"])
    columns = found.select("library_id", pl.exclude("library_id").name.prefix("library_"))
    return nodes.with_columns(label=labels).hstack(columns)


def _in_columns(table: pl.DataFrame) -> pl.DataFrame:
    present = [pl.col(name) if name in table.columns else pl.lit(None) for name in _COLUMNS]
    columns = zip(present, _COLUMNS.items(), strict=True)
    table = table.select(column.cast(kind).alias(name) for column, (name, kind) in columns)
    return table.with_columns(pl.col(pl.Float64).round(6))
