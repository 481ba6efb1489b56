"""From candidates to one verdict for each feature, at a stated error rate."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from spectile.arrays import Floats, Ints
from spectile.identification.levels import ISOMERS, PUTATIVE
from spectile.identification.ranking import DESCRIBED, Ranking
from spectile.spectra import Spectra

# Sure matches elsewhere in a run must not carry in a name that is more likely wrong than right.
LEAST_PROBABILITY = 0.5
# A precursor with a stray peak or two is still a precursor alone. So the fragments must score
# this much for a verdict, and more if only one matches.
LEAST_SCORE, LEAST_SCORE_OF_ONE = 0.3, 0.5
# A formula can be sure on accurate mass alone, but a family of structures cannot.
FAMILY_SCORE, FAMILY_FRAGMENTS = 0.5, 3
WHOLE_SCORE, WHOLE_SHARE = 0.8, 0.9  # a small ion has fewer fragments, but then all must match
FAMILY_PROBABILITY = 0.7  # that the feature is one of the library's isomers
# An isomer is listed if it is at least this share as probable as the best.
LISTED_SHARE = 0.05
MOST_LISTED = 10
# Spectra of one feature id whose precursors lie further apart, in Da, are not one ion.
FEATURE_WIDTH = 0.7

_OWN = ("feature", "query_row", "rank", "compound", "absent_isomer", "probability", "library_row")


@dataclass(frozen=True, eq=False)
class Features:
    """Each feature's best candidate: all that a verdict needs, whatever the error rate.

    A *feature* is the queries of one file with one feature id, or else a single query.
    """

    of_queries: Ints  # each query's feature; they are numbered in the queries' order
    table: pl.DataFrame

    @classmethod
    def of(cls, ranking: Ranking) -> Features:
        queries = ranking.queries
        of_queries = feature_numbers(queries)
        best = _best(_pooled(ranking.candidates, of_queries))
        first_rows = np.unique(of_queries, return_index=True)[1]
        table = pl.DataFrame({"feature": np.arange(len(first_rows)), "first_row": first_rows})
        table = table.join(best, "feature", "left", maintain_order="left")
        rows = table["query_row"].fill_null(table["first_row"]).to_numpy()
        about: dict[str, pl.Series | Ints] = {
            "query_row": rows,
            "query_id": queries.column("id")[rows],
            "feature_id": queries.column("feature_id")[rows],
            "precursor_mz": pl.Series(queries.precursor_mz[rows], nan_to_null=True),
            "retention_time": queries.column("retention_time", pl.Float64)[rows],
            "reason": ranking.reasons[rows],
        }
        if "file" in queries.metadata.columns:
            about["file"] = queries.column("file")[rows]
        table = table.with_columns(**about)
        chances = table.select(pl.when(_is_supported()).then("probability")).to_series()
        return cls(of_queries, table.with_columns(q_value=q_values(chances)))

    def verdicts(self, fdr: float) -> pl.DataFrame:
        """A row for each feature. Each level has an expected share `fdr` of errors, at most.

        `query_row` and `library_row` are its best pair's, accepted or not.
        """
        sure = (pl.col("q_value") <= fdr) & (pl.col("probability") >= LEAST_PROBABILITY)
        table = self.table.with_columns(sure=sure.fill_null(False))
        has_family = (pl.col("family") >= FAMILY_PROBABILITY) & (pl.col("score") >= FAMILY_SCORE)
        is_whole = (pl.col("score") >= WHOLE_SCORE) & (pl.col("explained_intensity") >= WHOLE_SHARE)
        has_family &= (pl.col("matched_fragments") >= FAMILY_FRAGMENTS) | is_whole
        chances = table.select(pl.when(~pl.col("sure") & has_family).then("formula_probability"))
        is_isomers = (q_values(chances.to_series()) <= fdr).fill_null(False)
        level = pl.when("sure").then(pl.lit(PUTATIVE)).when(is_isomers).then(pl.lit(ISOMERS))
        table = table.with_columns(level=level)
        accepted = pl.col("level").is_not_null()
        own = {*_OWN, *DESCRIBED, *_POOLED, *_ABOUT, "first_row", "q_value", "sure", "level"}
        evidence = [name for name in table.columns if name not in own]
        return table.select(
            "query_id",
            "feature_id",
            "precursor_mz",
            "retention_time",
            *(
                pl.when(accepted if name in ("formula", "adduct") else "sure").then(name)
                for name in DESCRIBED
            ),
            "probability",
            "q_value",
            "level",
            pl.when(is_isomers).then("alternatives"),
            "formula_probability",
            *evidence,
            "runner_up",
            "runner_up_probability",
            pl.when(~accepted).then(_reason()).alias("reason"),
            *(["file"] if "file" in table.columns else []),
            "query_row",
            "library_row",
        )


_POOLED = ("family", "formula_probability", "alternatives", "runner_up", "runner_up_probability")
_ABOUT = ("query_id", "feature_id", "precursor_mz", "retention_time", "reason", "file")


def q_values(chances: pl.Series) -> pl.Series:
    """The mean of 1 - probability over all that are at least as probable. Null stays null."""
    values: Floats = chances.cast(pl.Float64).fill_null(np.nan).to_numpy()
    errors = np.sort(1 - values[~np.isnan(values)])
    means = np.append(np.cumsum(errors) / np.arange(1, len(errors) + 1), np.nan)
    places = np.where(np.isnan(values), -1, errors.searchsorted(1 - values, "right") - 1)
    return pl.Series("q_value", means[places], nan_to_null=True)


def feature_numbers(queries: Spectra) -> Ints:
    """Each query's feature, counted from 0 in order of appearance."""
    if not queries.column("feature_id").count():
        return np.arange(len(queries))
    keys = ["file", "feature_id", "polarity"]
    table = pl.DataFrame([queries.column(name) for name in keys]).with_columns(
        mz=pl.Series(queries.precursor_mz, nan_to_null=True), row=np.arange(len(queries))
    )
    ion = (pl.col("mz").diff() > FEATURE_WIDTH).fill_null(False).cum_sum().over(keys)
    table = table.sort("mz", maintain_order=True).with_columns(ion=ion).sort("row")
    alone = pl.col("feature_id").is_null()
    first = pl.when(alone).then("row").otherwise(pl.min("row").over(*keys, "ion"))
    return table.select(first.rank("dense").cast(pl.Int64) - 1).to_series().to_numpy()


def _pooled(candidates: pl.DataFrame, of_queries: Ints) -> pl.DataFrame:
    """A row for each feature and compound, most probable first, with its best query's evidence.

    The odds of a feature's spectra are averaged. So a spectrum that matches nothing counts little,
    two that disagree cancel, and repeats add no certainty.
    """
    table = candidates.with_columns(feature=of_queries[candidates["query_row"].to_numpy()])
    if len(of_queries) == of_queries.max(initial=-1) + 1:
        return table
    chances = pl.col("probability", "absent_isomer")
    known = (pl.col("probability") + pl.col("absent_isomer")).sum().over("query_row")
    weight, is_first = pl.col("weight"), pl.col("rank") == 1
    table = table.with_columns(weight=1 / (1 - known).clip(1e-9))
    table = table.with_columns(chances * weight / (weight * is_first).sum().over("feature"))
    table = table.sort("probability", descending=True, maintain_order=True)
    table = table.with_columns(chances.sum().over("feature", "compound").clip(0, 1))
    table = table.unique(["feature", "compound"], keep="first", maintain_order=True).drop("weight")
    return table.sort("feature", "probability", descending=[False, True], maintain_order=True)


def _best(pooled: pl.DataFrame) -> pl.DataFrame:
    """Each feature's first row, with what its isomers and its runner-up add."""
    chance, feature = pl.col("probability"), pl.col("feature")
    is_first, has_rival = feature.is_first_distinct(), feature == feature.shift(-1)
    best = pooled.with_columns(
        runner_up=pl.when(has_rival).then(pl.col("name").shift(-1)),
        runner_up_probability=pl.when(has_rival).then(chance.shift(-1)),
    ).filter(is_first)
    isomers = pooled.join(
        best.select("feature", "formula", highest=chance),
        ["feature", "formula"],
        maintain_order="left",
    )
    names = pl.col("name").filter(chance >= LISTED_SHARE * pl.col("highest"))
    families = isomers.group_by("feature").agg(
        family=chance.sum(),
        formula_probability=(chance + pl.col("absent_isomer")).sum().clip(0, 1),
        alternatives=names.head(MOST_LISTED),
    )
    families = families.with_columns(pl.col("alternatives").list.join(" | "))
    return best.join(families, "feature", "left", maintain_order="left")


def _is_supported() -> pl.Expr:
    score, matched = pl.col("score"), pl.col("matched_fragments")
    return ((matched > 1) & (score >= LEAST_SCORE)) | (
        (matched > 0) & (score >= LEAST_SCORE_OF_ONE)
    )


def _reason() -> pl.Expr:
    chance, rival = pl.col("probability"), pl.col("runner_up_probability").fill_null(0)
    matched = pl.col("matched_fragments").fill_null(0)
    cases = {
        "no fragment matches, and a precursor alone is never enough": matched == 0,
        "the spectra differ too much": pl.col("score") < LEAST_SCORE,
        "the runner-up fits nearly as well": (chance + rival >= 0.5) & (rival >= chance / 3),
        "too few fragments match": matched < FAMILY_FRAGMENTS,
        "it may be an isomer that the library lacks": pl.col("absent_isomer") >= (1 - chance) / 2,
        "likely, but not sure enough for this error rate": chance >= LEAST_PROBABILITY,
    }
    reasons = [pl.when(holds).then(pl.lit(why)) for why, holds in cases.items()]
    return pl.coalesce("reason", *reasons, pl.lit("the evidence is too weak"))
