"""The result of a search."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from spectile.arrays import Floats, Ints
from spectile.formats.outputs import check_table_name, write_in_parts
from spectile.formats.reading import Reading
from spectile.matching.hit_lists import HitLists
from spectile.matching.hits import hits_table
from spectile.matching.library import Library
from spectile.matching.methods import Method
from spectile.matching.searcher import ThreadSearcher, all_cores, check_neighbour_count
from spectile.matching.tiles import blocks
from spectile.neighbours import Neighbours
from spectile.reports.page import REPORT
from spectile.results.destination import Destination
from spectile.results.result import Result, record_beside

HITS_A_BLOCK = 2**17  # each may bring a library spectrum into memory


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Hits(Result):
    """Each query's best library spectra, with the method that found them.

    `rows` and `scores` are (queries, k) arrays, highest score first, and count spectra as they were
    given. Equal scores rank by library row. An unfilled place holds row -1 and score -inf.
    With `k=None` they are as wide as the longest list of hits, and hold no score of 0.
    """

    queries: Reading
    library: Library
    method: Method
    neighbours: Neighbours | HitLists  # without MS1 scans, and no wider than the library
    k: int | None
    report: bool = False

    HAS_FOLDER = False

    @property
    def rows(self) -> Ints:
        """The library rows of each query's hits."""
        return self._as_given.rows

    @property
    def scores(self) -> Floats:
        """The scores of each query's hits."""
        return self._as_given.scores

    def __len__(self) -> int:
        return len(self.neighbours if self.queries.kept is None else self.queries.kept)

    def table(self) -> pl.DataFrame:
        """A row for each hit, and one with a `reason` for each query that has none."""
        return self._table

    @classmethod
    def destination(cls, path: Path) -> Destination:
        """The table itself, with its record beside it."""
        check_table_name(path)
        return Destination(record_beside(path), (path,))

    def write_named(self, path: Path) -> None:
        """Write the table, of which only a part is in memory at a time."""
        write_in_parts(self._parts(), path)

    def write_files(self, folder: Path) -> None:
        """Write the report, if it was asked for."""
        if self.report:
            from spectile.reports.search import search_plots, search_tables

            best = hits_table(self.queries, self.library, self.method, self.neighbours.first(1))
            self.write_report(folder / REPORT, search_tables(best), search_plots(best))

    def _parts(self) -> Iterator[pl.DataFrame]:
        found = self.neighbours
        if isinstance(found, HitLists):
            cuts = found.blocks(HITS_A_BLOCK)
        else:
            cuts = blocks(len(found), max(HITS_A_BLOCK // found.rows.shape[1], 1))
        for part in cuts or [slice(0, 0)]:
            yield hits_table(self.queries, self.library, self.method, found, part)

    def _padded(self, lists: HitLists) -> Neighbours:
        if self.k is None:
            check_neighbour_count(int(lists.sizes.max(initial=1)), len(lists))
            return lists[:]
        # The best k include scores of 0, which the lists saved their memory by leaving out.
        searcher, k = ThreadSearcher(all_cores()), min(self.k, len(self.library))
        return next(searcher(self.queries.spectra, self.library, [self.method], k, "search"))

    @cached_property
    def _table(self) -> pl.DataFrame:
        return pl.concat(self._parts())

    @cached_property
    def _as_given(self) -> Neighbours:
        found = self.neighbours
        if isinstance(found, HitLists):
            found = self._padded(found)
        rows, k = self.library.source_rows(found.rows), self.k or found.rows.shape[1]
        if rows.shape == (len(self), k):
            return Neighbours(rows, found.scores)
        whole = Neighbours.unfilled(len(self), k)
        places = self.queries.source_rows(np.arange(len(found))), slice(rows.shape[1])
        whole.rows[places], whole.scores[places] = rows, found.scores
        return whole
