"""What every similarity provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from spectile.arrays import Floats, Ints
from spectile.kernels.search import Pool
from spectile.neighbours import Neighbours
from spectile.parameters import Settings
from spectile.spectra import Spectra


class Alignment(NamedTuple):
    """Two spectra as a similarity sees them."""

    query: Floats  # (peaks, 2): m/z and weight, which is 0 for a removed peak
    library: Floats
    pairs: Ints  # (matches, 2): a row of each
    score: float


@dataclass(frozen=True, kw_only=True)
class Similarity(Settings, ABC):
    """Frozen settings, with a way to prepare a block and to get a tile's best k.

    What the `prepare` methods return is the similarity's own affair. A prepared library is
    searched by several threads at once.
    """

    name: str

    def unscorable(self, spectra: Spectra) -> pl.Series:
        """Why a spectrum has no score at all, or null. It gets no neighbour and is none."""
        return pl.repeat(None, len(spectra), dtype=pl.String, eager=True)

    def cautions(self, spectra: Spectra) -> list[str]:
        """Reasons to doubt some of these spectra's scores."""
        return []

    @property
    def ceiling(self) -> float:
        """No score is higher."""
        return 1.0

    def hit_columns(
        self, queries: Spectra, library: Spectra, query_rows: Ints, library_rows: Ints
    ) -> dict[str, Floats]:
        """Further columns for a table of hits, such as an uncertainty."""
        return {}

    def align(self, query: Spectra, reference: Spectra) -> Alignment:
        """One pair, for a plot. Unless the similarity matches peaks, they stay as they are."""
        prepared, first = (
            (self.prepare_queries(query), self.prepare_library(reference)),
            np.zeros(1, int),
        )
        score = float(self.score_prepared(*prepared, first, first)[0][0])
        return Alignment(query.peaks(0), reference.peaks(0), np.empty((0, 2), int), score)

    @abstractmethod
    def prepare_queries(self, spectra: Spectra) -> Any: ...

    @abstractmethod
    def prepare_library(self, spectra: Spectra) -> Any: ...

    @abstractmethod
    def update_best(self, queries: Any, library: Any, pool: Pool, best: Neighbours) -> None:
        """Merge one library block's neighbours into `best`, in place."""

    @abstractmethod
    def score_prepared(
        self, queries: Any, library: Any, query_rows: Ints, library_rows: Ints
    ) -> tuple[Floats, Ints]:
        """The score and the number of matched peaks of each listed pair."""
