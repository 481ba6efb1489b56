"""The result of scoring pairs without a search."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from spectile.arrays import Floats, Ints
from spectile.formats.matrices import check_matrix_name, write_scores
from spectile.formats.outputs import check_table_name, write_table
from spectile.matching.methods import Method
from spectile.results.destination import Destination
from spectile.results.result import Result, record_beside


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Scores(Result):
    """`scores` has a value for each listed pair, or is a (queries, library) matrix."""

    method: Method
    query_ids: pl.Series
    library_ids: pl.Series
    scores: Floats
    pairs: Ints | None = None  # (pairs, 2): a query's row and a library row
    matched_peaks: Ints | None = None

    HAS_FOLDER = False

    def table(self) -> pl.DataFrame:
        """A row for each pair."""
        pairs = np.indices(self.scores.shape).reshape(2, -1) if self.pairs is None else self.pairs.T
        matched = {} if self.matched_peaks is None else {"matched_peaks": self.matched_peaks}
        columns = {
            "query_id": self.query_ids[pairs[0]],
            "library_id": self.library_ids[pairs[1]],
            "score": self.scores.ravel(),
            **matched,
            "query_row": pairs[0],
            "library_row": pairs[1],
        }
        return pl.DataFrame(columns, nan_to_null=True)

    @classmethod
    def destination(cls, path: Path) -> Destination:
        """The file itself, with its record beside it."""
        return Destination(record_beside(path), (path,))

    def write_named(self, path: Path) -> None:
        """Write listed pairs as a table, and a matrix as `search --all-scores` does."""
        if self.pairs is None:
            check_matrix_name(path)
            write_scores(path, self.query_ids, self.library_ids, [self.scores])
        else:
            check_table_name(path)
            write_table(self.table(), path)
