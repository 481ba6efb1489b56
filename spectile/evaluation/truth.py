"""Which library spectra are a right answer to which query."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from spectile.arrays import Ints, Mask
from spectile.chemistry.compounds import Described, compounds_of
from spectile.errors import InputError
from spectile.evaluation.copies import are_copies, without_copies
from spectile.matching.methods import Pairing
from spectile.matching.tiles import blocks
from spectile.neighbours import Neighbours

QUERIES_AT_A_TIME = 2048
_PAIRS = {"query": pl.Int64, "library": pl.Int64}


def _codes(queries: pl.Series, library: pl.Series) -> tuple[Ints, Ints]:
    codes = pl.concat([queries, library]).rank("dense").cast(pl.Int64).fill_null(-1).to_numpy()
    return codes[: len(queries)], codes[len(queries) :]


@dataclass(frozen=True, eq=False)
class Truth:
    """Two spectra are one compound if their InChIKeys agree or, where one has none, their names.

    `keys` and `names` are pairs of the queries' codes and the library's, with -1 for no value.
    """

    keys: tuple[Ints, Ints]
    names: tuple[Ints, Ints]
    # `query, library`: the library spectra that are a query itself, and never count for it.
    copies: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=_PAIRS))

    @classmethod
    def of(cls, queries: Described, library: Described) -> Truth:
        names = (side.column("name").str.to_lowercase() for side in (queries, library))
        truth = cls(_codes(compounds_of(queries), compounds_of(library)), _codes(*names))
        if not truth.in_library.any():
            raise InputError(
                "No query's compound is in the library, so there is no accuracy to measure. "
                "Both need an InChIKey or a structure, or else the same compound name."
            )
        return truth

    @classmethod
    def without_copies(cls, pairing: Pairing) -> Truth:
        """`of`, with each query's own copies in the library left out."""
        truth, copies = cls.of(pairing.queries, pairing.library), [pl.DataFrame(schema=_PAIRS)]
        for part in blocks(len(pairing.queries), QUERIES_AT_A_TIME):
            pairs = truth._right_pairs(part)
            used, slots = np.unique(pairs["library"].to_numpy(), return_inverse=True)
            sides = pairing.queries[part], pairing.library.take(used)
            is_copy = are_copies(*sides, pairs["query"].to_numpy() - part.start, slots)
            copies.append(pairs.filter(is_copy))
        return replace(truth, copies=pl.concat(copies))

    def _right_pairs(self, part: slice) -> pl.DataFrame:
        """`query, library` for some queries and each library spectrum of their compound."""
        found = []
        for own, others in (self.keys, self.names):
            rows = np.flatnonzero(np.isin(others, own[part]) & (others >= 0))
            queries = pl.DataFrame({"query": np.arange(part.start, part.stop), "code": own[part]})
            library = pl.DataFrame({"library": rows, "code": others[rows]})
            found.append(queries.join(library, "code").select(*_PAIRS))
        pairs = pl.concat(found).unique().sort(*_PAIRS)
        return pairs.filter(self._same(pairs["query"].to_numpy(), pairs["library"].to_numpy()))

    @property
    def labelled(self) -> Mask:
        return (self.keys[0] >= 0) | (self.names[0] >= 0)

    @property
    def compounds(self) -> Ints:
        """A number for each query's compound."""
        return np.where(self.keys[0] >= 0, self.keys[0], -2 - self.names[0])

    @property
    def copy_counts(self) -> Ints:
        """How many copies of each query the library has."""
        return np.bincount(self.copies["query"].to_numpy(), minlength=len(self.keys[0]))

    @property
    def in_library(self) -> Mask:
        """The queries whose compound has a library spectrum other than their own copies."""
        (key, keys), (name, names) = self.keys, self.names
        by_name = np.where(key < 0, _occurrences(name, names), _occurrences(name, names[keys < 0]))
        return np.asarray(_occurrences(key, keys) + by_name > self.copy_counts)

    def notes(self) -> list[str]:
        """Sentences on the queries that cannot be right, or would be too easily."""
        counts = {
            "have no InChIKey, structure or name, and are left out": ~self.labelled,
            "are in the library themselves, with the same peaks; each was searched without its "
            "own copies": self.copy_counts > 0,
            "are of a compound that the library lacks, and count as wrong": (
                self.labelled & ~self.in_library
            ),
        }
        return [
            f"{rows.sum():,} of the queries {what}." for what, rows in counts.items() if rows.any()
        ]

    def depth(self, k: int) -> int:
        """How many neighbours to search for, so that k are left without the copies."""
        return k + int(self.copy_counts.max(initial=0))

    def counted(self, query_rows: Ints, neighbours: Neighbours, k: int) -> Neighbours:
        """The best k of these queries' neighbours that are not their own copies."""
        return without_copies(neighbours, query_rows, self.copies, k)

    def correct(self, query_rows: Ints, neighbours: Neighbours) -> Mask:
        """Which neighbours of these queries are right. A score of 0 is no hit, and so wrong."""
        return np.asarray(self._same(query_rows[:, None], neighbours.rows) & neighbours.is_hit())

    def _same(self, query_rows: Ints, library_rows: Ints) -> Mask:
        key, name = self.keys[0][query_rows], self.names[0][query_rows]
        keys, names = self.keys[1][library_rows], self.names[1][library_rows]
        by_name = (name >= 0) & (name == names)
        return np.asarray(np.where((key >= 0) & (keys >= 0), key == keys, by_name))


def _occurrences(codes: Ints, among: Ints) -> Ints:
    """How often each code occurs among others. -1 never does."""
    counts = np.bincount(among + 1, minlength=codes.max(initial=0) + 2)
    return np.where(codes >= 0, counts[codes + 1], 0)
