"""Queries whose compounds are known, as examples for a confidence model."""

from dataclasses import replace

import numpy as np
import polars as pl

from spectile.arrays import reduce_rows
from spectile.chemistry.compounds import compounds_of, structures_of
from spectile.identification.fitting import Examples
from spectile.identification.identifier import Evidence
from spectile.identification.ions import neutral_formulas
from spectile.identification.shortlist import Shortlist
from spectile.spectra import Spectra

# Standards are mostly in the library, and a sample's compounds mostly are not. So each query is
# also an example with its compound taken out, at this weight: how wary a model is of isomers.
ABSENT_WEIGHT = 0.3
# Most of a sample's features resemble nothing in the library, so a query that is left with no
# match at all counts this many times more.
UNMATCHED_SURPLUS = 5.0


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


def absent_examples_of(shortlist: Shortlist, evidence: Evidence, weight: float = 1.0) -> Examples:
    """`examples_of` for a shortlist from which the queries' own compounds were taken out."""
    examples = examples_of(shortlist, evidence, weight * ABSENT_WEIGHT)
    best = reduce_rows(np.maximum, evidence.shown["score"].to_numpy(), examples.offsets)
    return replace(examples, weights=examples.weights * (1 + UNMATCHED_SURPLUS * (1 - best) ** 2))


def balanced(examples: Examples, groups: pl.Series) -> Examples:
    """A group of n queries, such as a compound's, weighs the root of n: they are much alike."""
    sizes = groups.to_frame("group").select(pl.len().over("group")).to_series().to_numpy()
    return replace(examples, weights=examples.weights / np.sqrt(sizes))
