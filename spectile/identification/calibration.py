"""What a file's strong matches say of all its queries: their mass error, and their polarity."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from spectile.arrays import Floats, Ints, Mask
from spectile.identification.shortlist import Shortlist

FEWEST_CALIBRANTS = 10
# Standard deviations of the mass error, in ppm: what is assumed of a file without calibrants, and
# the range that is believed of one with them.
USUAL_SPREAD, LEAST_SPREAD, MOST_SPREAD = 3.0, 1.5, 10.0
_DEVIATIONS_A_MEDIAN = 1.4826
_MINOR_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Calibration:
    """A value for each candidate. A *calibrant* is a query's best candidate, if that is strong."""

    deviations: Floats  # of the precursor from the file's median error, in the file's spreads
    polarity_odds: Floats  # below 1 where the query gives no polarity and few calibrants have this
    findings: tuple[str, ...]

    @classmethod
    def of(
        cls, shortlist: Shortlist, slots: Ints, ppm: Floats, scores: Floats, strong: Mask
    ) -> Calibration:
        rows, queries = shortlist.query_rows, shortlist.queries
        table = pl.DataFrame(
            {
                "query": rows,
                "file": queries.column("file")[rows],
                "given": queries.column("polarity")[rows],
                "polarity": shortlist.references.column("polarity")[slots],
                "ppm": ppm,
                "score": scores,
            }
        )
        calibrants = table.filter(strong).sort("score", descending=True, maintain_order=True)
        error, polarity = pl.col("ppm"), pl.col("polarity")
        files = (
            calibrants.unique("query", keep="first", maintain_order=True)
            .group_by("file", "given", maintain_order=True)
            .agg(
                count=pl.len(),
                centre=error.median(),
                spread=(error - error.median()).abs().median() * _DEVIATIONS_A_MEDIAN,
                positive=(polarity == "positive").sum() + 1,
                negative=(polarity == "negative").sum() + 1,
            )
            .filter(pl.col("count") >= FEWEST_CALIBRANTS)
        )
        table = table.join(
            files, ["file", "given"], "left", nulls_equal=True, maintain_order="left"
        )
        spread = pl.col("spread").clip(LEAST_SPREAD, MOST_SPREAD).fill_null(USUAL_SPREAD)
        alike = pl.coalesce(
            pl.when(polarity == name).then(name) for name in ("positive", "negative")
        )
        odds = pl.when(pl.col("given").is_null()).then(alike / _commoner())
        deviations, polarity_odds = table.select(
            deviations=(error - pl.col("centre").fill_null(0)).abs() / spread,
            odds=odds.fill_null(1.0),
        )
        return cls(deviations.to_numpy(), np.asarray(polarity_odds), _findings(files))


def _commoner() -> pl.Expr:
    return pl.max_horizontal("positive", "negative")


def _findings(files: pl.DataFrame) -> tuple[str, ...]:
    is_clear = pl.min_horizontal("positive", "negative") <= _MINOR_SHARE * _commoner()
    findings = []
    for file in files.filter(pl.col("given").is_null(), is_clear).iter_rows(named=True):
        polarity = "positive" if file["positive"] > file["negative"] else "negative"
        queries = f"The queries of {file['file']}" if file["file"] else "The queries"
        findings.append(f"{queries} give no polarity. Their strong matches show it is {polarity}.")
    return tuple(findings)
