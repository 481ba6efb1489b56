"""Counts of spectra by sort: all that choosing a method needs to know of them."""

from collections.abc import Sequence

import polars as pl

from spectile.spectra import Spectra
from spectile.spectra.kinds import KIND_COLUMNS, sort_codes


def summarise(spectra: Spectra) -> pl.DataFrame:
    """The `count` of judged spectra for each `sort` (its code), polarity and adduct.

    The summaries of parts can be stacked.
    """
    sorts = pl.DataFrame([spectra.column(name) for name in (*KIND_COLUMNS, "polarity", "adduct")])
    sorts = sorts.with_columns(sort=sort_codes(spectra))
    return sorts.group_by(sorts.columns, maintain_order=True).len("count")


def stacked(summaries: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Summaries as one. A count may be negative, to take spectra out."""
    counts, texts = pl.col("count", "sort").cast(pl.Int64), pl.col(pl.Null).cast(pl.String)
    parts = [own.with_columns(counts).with_columns(texts) for own in summaries if own.width]
    groups = pl.concat(parts, how="diagonal_relaxed").group_by(
        pl.exclude("count"), maintain_order=True
    )
    return groups.sum().filter(pl.col("count") > 0)
