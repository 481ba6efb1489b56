"""Counts of spectra by sort: all that choosing a method needs to know of them."""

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
