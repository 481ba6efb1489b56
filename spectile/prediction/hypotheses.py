"""A query's possible formulas, and the opinion that follows from all of them together."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from spectile.prediction.formulas.ions import PPM
from spectile.prediction.formulas.ranking import FormulaModel
from spectile.prediction.opinions import Opinion
from spectile.spectra import Spectra

MOST_TRIED = 3  # formulas of a query
LEAST_TRIED = 0.03  # their probability
# Even a sure formula leaves a share to the bins of m/z, which also see the unexplained peaks.
SURE_SHARE = 0.8

GIVEN, INFERRED, NO_FORMULA = "consensus", "consensus_inferred_formula", "consensus_no_formula"

Opine = Callable[[Spectra], Opinion]


def hypotheses_of(queries: Spectra, model: FormulaModel | None, ppm: float = PPM) -> pl.DataFrame:
    """`FormulaModel.rank`'s table and `given`. A query's own formula has a probability of 1."""
    own = pl.DataFrame([queries.column(n) for n in ("formula", "adduct", "precursor_formula")])
    own = own.with_columns(query_row=pl.int_range(pl.len()), rank=pl.lit(1, pl.Int64))
    parts = [own.drop_nulls("formula").with_columns(probability=1.0, given=True)]
    if model is not None:
        rows = own.filter(pl.col("formula").is_null())["query_row"]
        ranked = model.rank(queries[rows.to_numpy()], ppm)
        parts.insert(0, ranked.with_columns(rows[ranked["query_row"]], given=False))
    return pl.concat(parts, how="diagonal").sort("query_row", "rank")


def tried(hypotheses: pl.DataFrame) -> pl.DataFrame:
    """Those that are likely enough to count."""
    return hypotheses.filter(pl.col("rank") <= MOST_TRIED, pl.col("probability") >= LEAST_TRIED)


def assuming(queries: Spectra, hypotheses: pl.DataFrame) -> Spectra:
    """A spectrum for each hypothesis, as if its formula had been given."""
    assumed = queries[hypotheses["query_row"].to_numpy()]
    negative = hypotheses["adduct"].str.ends_with("-")
    polarity = assumed.column("polarity").set(negative.fill_null(False), "negative")
    formulas = hypotheses.select("formula", "precursor_formula")
    return replace(assumed, metadata=assumed.metadata.with_columns(*formulas, polarity))


def settings_of(count: int, hypotheses: pl.DataFrame) -> pl.Series:
    """For each query, the name of the predictor that these hypotheses make it use."""
    best = tried(hypotheses).filter(rank=1)
    names = best["given"].replace_strict({True: GIVEN, False: INFERRED}, return_dtype=pl.String)
    return pl.Series("setting", [NO_FORMULA] * count).scatter(best["query_row"], names)


def joint_opinion(
    queries: Spectra, hypotheses: pl.DataFrame, by_masses: Opine, by_formula: Opine
) -> Opinion:
    """The opinions under each likely formula and under none, mixed by their probabilities."""
    opinion, likely = by_masses(queries), tried(hypotheses)
    if not likely.height:
        return opinion
    # A wrong formula is mostly near the right one, so it counts for more than its probability.
    total = pl.col("probability").sum().over("query_row")
    shares = likely.select(SURE_SHARE * pl.col("probability") / total.sqrt()).to_series()
    owners = likely["query_row"].to_numpy().astype(np.int64)
    return opinion.mixed_with(by_formula(assuming(queries, likely)), owners, shares.to_numpy())
