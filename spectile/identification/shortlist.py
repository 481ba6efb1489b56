"""The library spectra that a search found for some queries, grouped by compound."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from spectile.arrays import Floats, Ints, Mask, offsets_of, row_of_each
from spectile.chemistry.compounds import compounds_of, structures_of
from spectile.identification.ions import neutral_formulas
from spectile.matching.library import Library
from spectile.neighbours import Neighbours
from spectile.spectra import Spectra


@dataclass(frozen=True, eq=False)
class Shortlist:
    """Pairs of a query and a *reference*, which is a library spectrum that some query reached.

    A *candidate* is a query's pairs with one compound. Pairs are in order of query, then of
    compound, then of the search's rank.
    """

    queries: Spectra
    references: Spectra
    library_rows: Ints  # (references,)
    compounds: pl.DataFrame  # of each reference: `compound`, its number `code`, and `formula`
    pair_queries: Ints  # (pairs,)
    pair_slots: Ints  # (pairs,) rows of `references`
    pair_scores: Floats  # (pairs,) the search's

    @classmethod
    def of(cls, queries: Spectra, library: Library, found: Neighbours) -> Shortlist:
        """All the neighbours, those that score 0 too."""
        filled = found.rows >= 0
        pair_queries = np.repeat(np.arange(len(queries)), filled.sum(axis=1))
        rows = found.rows[filled]
        reached = np.zeros(len(library), bool)
        reached[rows] = True
        library_rows, slots = np.flatnonzero(reached), (np.cumsum(reached) - 1)[rows]
        references = library.take(library_rows)
        compounds = _compounds(references, library_rows)
        codes = compounds["code"].to_numpy()[slots]
        order = np.argsort(pair_queries * len(references) + codes, kind="stable")
        pairs = pair_queries[order], slots[order], found.scores[filled][order]
        return cls(queries, references, library_rows, compounds, *pairs)

    def keep(self, pairs: Mask) -> Shortlist:
        """Only the marked pairs."""
        return replace(
            self,
            pair_queries=self.pair_queries[pairs],
            pair_slots=self.pair_slots[pairs],
            pair_scores=self.pair_scores[pairs],
        )

    @cached_property
    def pair_offsets(self) -> Ints:
        """(candidates + 1,): where each candidate's pairs start."""
        codes = self.compounds["code"].to_numpy()[self.pair_slots]
        starts = np.diff(self.pair_queries, prepend=-1) | np.diff(codes, prepend=-1)
        return np.append(np.flatnonzero(starts), len(codes))

    @cached_property
    def query_offsets(self) -> Ints:
        """(queries + 1,): where each query's candidates start."""
        first_pairs = self.pair_offsets[:-1]
        return offsets_of(np.bincount(self.pair_queries[first_pairs], minlength=len(self.queries)))

    @cached_property
    def query_rows(self) -> Ints:
        """Each candidate's query."""
        return row_of_each(self.query_offsets)


def _compounds(references: Spectra, library_rows: Ints) -> pl.DataFrame:
    """A spectrum without a structure is of the compound that has its name, or stands for itself."""
    table = pl.DataFrame(
        {
            "compound": compounds_of(references),
            "name": references.column("name").str.to_lowercase(),
            "formula": references.column("formula"),
            "structure": structures_of(references),
            "row": library_rows,
        }
    )
    if table["compound"].has_nulls():
        name, compound = pl.col("name"), pl.col("compound")
        namesake = pl.when(name.is_not_null()).then(compound.min().over("name"))
        own = pl.format("#{}", "row")
        table = table.with_columns(compound=pl.coalesce(compound, namesake, name, own))
    table = table.with_columns(formula=neutral_formulas(table["formula"], table["structure"]))
    if table["formula"].has_nulls():
        table = table.with_columns(pl.col("formula").fill_null(pl.min("formula").over("compound")))
    code = pl.col("compound").rank("dense").cast(pl.Int64) - 1
    return table.select("compound", "formula", code=code)
