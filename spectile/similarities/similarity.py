"""What every similarity provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import polars as pl

from spectile.arrays import Floats, Ints
from spectile.kernels.search import Pool
from spectile.neighbours import Neighbours
from spectile.parameters import Settings
from spectile.spectra import Spectra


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

    @property
    def ceiling(self) -> float:
        """No score is higher."""
        return 1.0

    def hit_columns(
        self, queries: Spectra, library: Spectra, query_rows: Ints, library_rows: Ints
    ) -> dict[str, Floats]:
        """Further columns for a table of hits, such as an uncertainty."""
        return {}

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
