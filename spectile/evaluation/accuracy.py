"""How often a search names the right compound."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from spectile.arrays import Ints, Mask
from spectile.chemistry.compounds import Described, compounds_of
from spectile.errors import InputError
from spectile.evaluation.bootstrap import mean_intervals
from spectile.matching.methods import Method, Pairing
from spectile.matching.searcher import Searcher
from spectile.neighbours import Neighbours

RANKS = (1, 5, 10)


def _codes(queries: pl.Series, library: pl.Series) -> tuple[Ints, Ints]:
    codes = pl.concat([queries, library]).rank("dense").cast(pl.Int64).fill_null(-1).to_numpy()
    return codes[: len(queries)], codes[len(queries) :]


@dataclass(frozen=True, eq=False)
class Truth:
    """Two spectra are one compound if their InChIKeys agree or, where one has none, their names.

    Each field is a pair of the queries' codes and the library's, with -1 for no value.
    """

    keys: tuple[Ints, Ints]
    names: tuple[Ints, Ints]

    @classmethod
    def of(cls, queries: Described, library: Described) -> Truth:
        names = (side.column("name").str.to_lowercase() for side in (queries, library))
        truth = cls(_codes(compounds_of(queries), compounds_of(library)), _codes(*names))
        if not truth.in_library.any():
            raise InputError(
                "No query's compound is in the library, so there is no accuracy to measure. "
                "Both need an InChIKey, or else the same compound name."
            )
        return truth

    @property
    def labelled(self) -> Mask:
        return (self.keys[0] >= 0) | (self.names[0] >= 0)

    @property
    def compounds(self) -> Ints:
        """A number for each query's compound."""
        return np.where(self.keys[0] >= 0, self.keys[0], -2 - self.names[0])

    @property
    def in_library(self) -> Mask:
        (key, keys), (name, names) = self.keys, self.names
        by_name = np.where(key < 0, np.isin(name, names), np.isin(name, names[keys < 0]))
        return ((key >= 0) & np.isin(key, keys)) | ((name >= 0) & by_name)

    def notes(self) -> list[str]:
        """Sentences on the queries that cannot be right."""
        counts = {
            "have no InChIKey, structure or name, and are left out": (~self.labelled).sum(),
            "are of a compound that the library lacks, and count as wrong": (
                self.labelled & ~self.in_library
            ).sum(),
        }
        return [f"{count:,} of the queries {what}." for what, count in counts.items() if count]

    def correct(self, query_rows: Ints, neighbours: Neighbours) -> Mask:
        """Which neighbours of these queries are right. A score of 0 is no hit, and so wrong."""
        key, name = self.keys[0][query_rows, None], self.names[0][query_rows, None]
        keys, names = self.keys[1][neighbours.rows], self.names[1][neighbours.rows]
        same = np.where((key >= 0) & (keys >= 0), key == keys, (name >= 0) & (name == names))
        return np.asarray(same & neighbours.is_hit())


def accuracy_by_rank(correct: Mapping[str, Mask], compounds: Ints, seed: int) -> pl.DataFrame:
    """`method, rank, n, accuracy, low, high`: the share of queries that are right by that rank.

    Every method sees the same resamples of compounds.
    """
    found = np.hstack([np.logical_or.accumulate(hits, axis=1) for hits in correct.values()])
    low, high = mean_intervals(found.astype(float), compounds, seed)
    places = [(name, rank + 1) for name, hits in correct.items() for rank in range(hits.shape[1])]
    table = pl.DataFrame(places, ["method", "rank"], orient="row")
    table = table.with_columns(n=len(found), accuracy=found.mean(axis=0), low=low, high=high)
    return table.with_columns(pl.col(pl.Float64).round(6))


def top_accuracies(by_rank: pl.DataFrame) -> pl.DataFrame:
    """A row for each method: `top1`, `top5` and `top10`, then their intervals."""

    def at(rank: int, column: str) -> pl.Expr:
        return pl.col(column).filter(pl.col("rank") == rank).first()

    return by_rank.group_by("method", "n", maintain_order=True).agg(
        **{f"top{rank}": at(rank, "accuracy") for rank in RANKS},
        **{f"top{rank}_{end}": at(rank, end) for rank in RANKS for end in ("low", "high")},
    )


def evaluate_methods(
    pairing: Pairing,
    truth: Truth,
    methods: Mapping[str, Method],
    searcher: Searcher,
    top: int,
    seed: int,
) -> pl.DataFrame:
    """`accuracy_by_rank` of each method, over the queries whose compound is known."""
    rows = np.flatnonzero(truth.labelled)
    found = searcher(pairing.queries[rows], pairing.library, list(methods.values()), top, "methods")
    correct = {title: truth.correct(rows, best) for title, best in zip(methods, found, strict=True)}
    return accuracy_by_rank(correct, truth.compounds[rows], seed)
