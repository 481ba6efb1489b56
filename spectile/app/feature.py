"""What the first page shows of the features, and of the chosen one."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl
from htmltools import TagChild, tags

from spectile.app.grid import ROW, says_something
from spectile.app.labels import label_of
from spectile.identification.levels import ISOMERS, PUTATIVE
from spectile.reports.tables import Column
from spectile.results.identifications import Identifications

# The list's columns with their headings. A candidate's evidence is shown when it is chosen.
_LISTED = {
    "feature_id": "Feature",
    "query_id": "Query",
    "query_name": "Query name",
    "precursor_mz": "m/z",
    "name": "Compound",
    "probability": "Probability",
    "level": "Level",
    "retention_time": "Time (s)",
    "retention_index": "Index",
    "formula": "Formula",
    "remark": "Isomers, or why not named",
    "file": "File",
}
_HEADINGS = {
    "name": "Candidate",
    "ppm_error": "Error (ppm)",
    "matched_fragments": "Fragments",
    "explained_intensity": "Explained",
    "reverse_score": "Reverse",
}
_OTHERS = (
    Column("feature_id", "The id that the feature table and the spectra share."),
    Column("query_name", "The name that the query's file gives it."),
    Column("retention_time", "The retention time, in seconds.", format=".1f"),
    Column("retention_index", "The retention index.", format=".0f"),
    Column("remark", "The library's isomers that it may be, or why nothing is accepted."),
    Column("file", "The query's file."),
)


def feature_rows(result: Identifications) -> pl.DataFrame:
    """The main table, with the names that the queries' own file gives them."""
    table = result.table().with_row_index(ROW)
    names = result.queries.spectra.column("name")[result.verdicts["query_row"].to_numpy()]
    return table.with_columns(
        query_name=names.extend_constant(None, table.height - len(names)),  # for unread records
        remark=pl.coalesce("alternatives", "reason"),
    )


def feature_columns(result: Identifications, rows: pl.DataFrame) -> list[Column]:
    known = {column.name: column for column in (*_OTHERS, *result.COLUMNS)}
    listed = [replace(known[name], heading=title) for name, title in _LISTED.items()]
    always = ("name", "probability", "level")  # so that no column comes and goes with the rate
    return [c for c in listed if c.name in always or says_something(rows, c.name)]


def candidate_columns(result: Identifications, rows: pl.DataFrame) -> list[Column]:
    columns = [
        c for c in result.CANDIDATE_COLUMNS if c.name != "rank" and says_something(rows, c.name)
    ]
    return [
        replace(c, heading=c.heading or _HEADINGS.get(c.name, label_of(c.name))) for c in columns
    ]


def verdict_of(feature: Mapping[str, Any]) -> TagChild:
    """One line on what may be said of a feature."""
    if feature["level"] == PUTATIVE:
        verdict = f"{feature['name']}, with a probability of {feature['probability']:.2f}"
    elif feature["level"] == ISOMERS:
        verdict = f"{feature['formula']}; it is {feature['alternatives']}, or another isomer"
    else:
        verdict = f"not named; {feature['reason']}"
    name = feature["feature_id"] or feature["query_id"] or "This record"
    return tags.h6(f"{name}: {verdict}")
