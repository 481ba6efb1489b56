"""Counts of spectra by sort: all that choosing a method needs to know of them."""

import numpy as np
import polars as pl

from spectile.spectra import Spectra

_SAMPLED_PEAKS = 100_000


def summarise(spectra: Spectra) -> pl.DataFrame:
    """A row for each sort of spectrum, with its `count`. The summaries of parts can be stacked."""
    sample = spectra.mz[:: len(spectra.mz) // _SAMPLED_PEAKS + 1]
    sorts = pl.DataFrame([spectra.column(name) for name in ("ionization", "polarity", "adduct")])
    sorts = sorts.with_columns(
        has_precursor=np.isfinite(spectra.precursor_mz),
        integer_mz=len(sample) > 0 and bool(np.mean(sample % 1 == 0) > 0.98),
    )
    return sorts.group_by(sorts.columns, maintain_order=True).len("count")


def mostly(summary: pl.DataFrame, condition: pl.Expr) -> bool:
    """Whether over half of the spectra meet a condition."""
    return bool(2 * summary.filter(condition)["count"].sum() > summary["count"].sum())
