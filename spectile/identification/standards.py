"""Queries whose compounds are known, as examples for a confidence model."""

import numpy as np
import polars as pl

from spectile.chemistry.compounds import compounds_of, structures_of
from spectile.identification.fitting import Examples
from spectile.identification.identifier import Evidence
from spectile.identification.ions import neutral_formulas
from spectile.identification.shortlist import Shortlist
from spectile.spectra import Spectra


def true_formulas(queries: Spectra) -> pl.Series:
    return neutral_formulas(queries.column("formula"), structures_of(queries))


def examples_of(shortlist: Shortlist, evidence: Evidence, weight: float = 1.0) -> Examples:
    """The truth is each query's InChIKey or structure, and its formula."""
    queries, rows = shortlist.queries, shortlist.query_rows
    candidates = shortlist.compounds[evidence.best_slots]
    is_compound = (compounds_of(queries)[rows] == candidates["compound"]).fill_null(False)
    is_isomer = (true_formulas(queries)[rows] == candidates["formula"]).fill_null(False)
    return Examples(
        evidence.inputs,
        shortlist.query_offsets,
        is_compound.to_numpy(),
        (is_isomer | is_compound).to_numpy(),
        np.full(len(queries), weight),
    )
