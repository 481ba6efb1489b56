"""The tables of `predict`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from spectile.arrays import Array, Floats, offsets_of
from spectile.chemistry.groups import GROUPS
from spectile.prediction.differences import with_differences
from spectile.prediction.fingerprints import as_lists
from spectile.prediction.fitting import Calibrations, Findings
from spectile.prediction.hypotheses import assuming, settings_of
from spectile.prediction.noise import has_fragments
from spectile.prediction.reference import Verdict
from spectile.prediction.tokens import annotated_peaks
from spectile.spectra import Spectra

Tables = dict[str, pl.DataFrame]

NOISE, NO_FRAGMENTS = "its peaks are like random ones", "it has no fragments"
LIKELY = 0.5  # the probability from which a group is named
FLAGGED_FROM = 1 / 3  # the share of random spectra in fitting, so that the evidence alone decides
_OF_LIBRARY = ("name", "formula", "smiles", "inchikey")


def _ranked(**columns: Array) -> pl.DataFrame:
    """`query_row, rank` and these columns, from arrays of (queries, ranks)."""
    queries, ranks = np.indices(next(iter(columns.values())).shape)
    named: dict[str, Any] = {"query_row": queries, "rank": ranks + 1, **columns}
    return pl.DataFrame({name: values.ravel() for name, values in named.items()})


def _confidence(verdict: Verdict, settings: pl.Series, calibrations: Calibrations) -> Floats:
    confidence = np.empty(len(settings))
    for setting, curve in calibrations.confidence.items():
        rows = (settings == setting).to_numpy()
        confidence[rows] = curve(verdict.prediction.expected[rows])
    # Random peaks tell nothing, so no prediction from them can beat a constant fingerprint.
    return np.asarray(confidence - verdict.noise * np.maximum(confidence - calibrations.floor, 0))


def _predictions(
    hypotheses: pl.DataFrame, verdict: Verdict, calibrations: Calibrations
) -> pl.DataFrame:
    found, settings = verdict.prediction, settings_of(len(verdict.queries), hypotheses)
    chosen = np.arange(found.bits.shape[1]) < found.sizes[:, None]
    flags = np.where(verdict.noise >= FLAGGED_FROM, NOISE, "")
    flags = np.where(has_fragments(verdict.queries), flags, NO_FRAGMENTS)
    columns = {
        "query_row": np.arange(len(settings)),
        "setting": settings,
        "confidence": _confidence(verdict, settings, calibrations).round(4),
        "flag": pl.Series(flags).replace("", None),
        "predicted_bits": as_lists(
            pl.Series(found.bits[chosen]), offsets_of(found.sizes)
        ).list.sort(),
        "likely_bits": pl.Series(found.bits).arr.to_list(),
        "probabilities": pl.Series(found.probabilities).arr.to_list(),
    }
    return pl.DataFrame(columns)


def _peaks(verdict: Verdict) -> pl.DataFrame:
    """The peaks under each query's best formula. A fragment that others agree on is surer."""
    peaks = annotated_peaks(assuming(verdict.queries, verdict.hypotheses))
    assumed = verdict.hypotheses[peaks["row"]].select(
        "query_row", "rank", "formula", "adduct", "probability"
    )
    agreed = pl.col("probability").sum().over("query_row", "fragment", "peak")
    return (
        peaks.hstack(assumed)
        .with_columns(peak=pl.struct("mz", pl.int_range(pl.len()).over("row", "mz").alias("copy")))
        .with_columns(agreed.round(4))
        .filter(rank=1)
        .select("query_row", pl.exclude("query_row", "row", "rank", "peak"))
    )


def batch_tables(
    hypotheses: pl.DataFrame, verdict: Verdict, findings: Findings, calibrations: Calibrations
) -> Tables:
    """By `query_row` and, where a library spectrum is meant, `library_row`."""
    groups = np.minimum(calibrations.groups(findings.groups), findings.ceilings)
    tanimotos = calibrations.tanimoto(findings.tanimotos)
    neighbours = verdict.prediction
    return {
        "predictions": _predictions(hypotheses, verdict, calibrations),
        "formulas": hypotheses,
        "analogues": _ranked(
            library_row=findings.rows,
            predicted_tanimoto=tanimotos.round(4),
        ),
        "substructures": _ranked(probability=groups.round(4)),
        "neighbours": _ranked(library_row=neighbours.rows, weight=neighbours.scores.round(6)),
        "peaks": _peaks(verdict),
    }


def joined_tables(parts: Sequence[Mapping[str, pl.DataFrame]], starts: Sequence[int]) -> Tables:
    """Of consecutive blocks of queries. A block with no usable query has no table."""
    joined: dict[str, list[pl.DataFrame]] = {}
    for part, start in zip(parts, starts, strict=True):
        for name, table in part.items():
            joined.setdefault(name, []).append(table.with_columns(pl.col("query_row") + start))
    return {name: pl.concat(tables) for name, tables in joined.items()}


def _with_library(table: pl.DataFrame, library: Spectra) -> pl.DataFrame:
    rows = table["library_row"]
    about = [library.column(name)[rows] for name in _OF_LIBRARY]
    return table.with_columns(*about, library_id=library.metadata["id"][rows])


def _substructures(table: pl.DataFrame) -> pl.DataFrame:
    names = pl.DataFrame([group[:2] for group in GROUPS], ["substructure", "smarts"], orient="row")
    return (
        table.hstack(names[table["rank"] - 1])
        .select("query_row", "substructure", "probability", "smarts")
        .sort("query_row", "probability", descending=[False, True], maintain_order=True)
    )


def _overview(queries: Spectra, tables: Tables, hypotheses: pl.DataFrame) -> pl.DataFrame:
    """A row for every query, with the best of each of the other tables."""
    inferred = pl.when(~pl.col("given")).then("probability")
    likely = tables["substructures"].filter(pl.col("probability") >= LIKELY)
    bits = ("predicted_bits", "likely_bits", "probabilities")
    parts = [
        tables["predictions"].drop(bits),
        hypotheses.filter(rank=1).select(
            "query_row", "formula", "adduct", formula_probability=inferred
        ),
        tables["analogues"]
        .filter(rank=1)
        .select(
            "query_row",
            pl.col("library_id").alias("analogue_id"),
            pl.col("name", "smiles").name.prefix("analogue_"),
            "mass_difference",
            "formula_difference",
            "predicted_tanimoto",
        ),
        likely.group_by("query_row").agg(substructures=pl.col("substructure").str.join("; ")),
        tables["neighbours"]
        .filter(rank=1)
        .select(
            "query_row",
            pl.col("library_id").alias("nearest_id"),
            pl.col("name", "smiles", "weight").name.prefix("nearest_"),
        ),
        tables["predictions"].select("query_row", *bits),
    ]
    whole = queries.table().select("precursor_mz", query_row=pl.int_range(pl.len()))
    for part in parts:
        whole = whole.join(part, "query_row", "left", maintain_order="left")
    return whole.with_columns(queries.column("reason"))


def with_query_ids(table: pl.DataFrame, queries: Spectra) -> pl.DataFrame:
    """`query_id` first; `feature_id` and `file`, where the input has them, and the row last."""
    own = [name for name in ("feature_id", "file") if name in queries.metadata.columns]
    about = queries.metadata.select(pl.col("id").alias("query_id"), *own)
    both = about[table["query_row"]].hstack(table)
    return both.select(pl.exclude(*own, "query_row"), *own, "query_row")


def named_tables(queries: Spectra, answered: Tables, library: Spectra) -> Tables:
    """`batch_tables` as users get them. Every query has a row in `predictions`."""
    hypotheses = answered["formulas"]
    analogues = with_differences(
        _with_library(answered["analogues"], library), queries, hypotheses, library
    )
    first = ["query_row", "rank", "name", "smiles", "mass_difference", "formula_difference"]
    tables = answered | {
        "formulas": hypotheses.filter(~pl.col("given")).drop("given", "precursor_formula"),
        "analogues": analogues.select(*first, pl.exclude(*first, "library_row")),
        "substructures": _substructures(answered["substructures"]),
        "neighbours": _with_library(answered["neighbours"], library).select(
            "query_row", "rank", "library_id", "weight", *_OF_LIBRARY
        ),
    }
    tables["predictions"] = _overview(queries, tables, hypotheses)
    return {name: with_query_ids(table, queries) for name, table in tables.items()}
