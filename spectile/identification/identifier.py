"""What `identify` needs for one kind of spectrum: a way to search, evidence, and a model."""

from dataclasses import dataclass
from typing import Protocol, Self

import polars as pl

from spectile.arrays import Floats, Ints, Mask
from spectile.identification.confidence import ConfidenceModel
from spectile.identification.shortlist import Shortlist
from spectile.matching.library import Library
from spectile.matching.searcher import Searcher
from spectile.similarities.similarity import Alignment
from spectile.spectra import Spectra

# The evidence that users see. A kind of spectrum may leave some null, and add columns of its own.
SHOWN = {
    "score": pl.Float64,
    "reverse_score": pl.Float64,
    "matched_fragments": pl.Int64,
    "explained_intensity": pl.Float64,
    "ppm_error": pl.Float64,
}


@dataclass(frozen=True, eq=False)
class Evidence:
    """A row for each candidate of a shortlist."""

    inputs: pl.DataFrame  # the model's: finite numbers
    shown: pl.DataFrame
    best_slots: Ints  # the reference that matches best
    # (candidates, 2), added to the model's: of evidence that it does not see, such as retention.
    log_odds: Floats | None = None
    findings: tuple[str, ...] = ()  # sentences for the user


class Identifier(Protocol):
    @property
    def model(self) -> ConfidenceModel: ...

    def with_model(self, model: ConfidenceModel) -> Self:
        """The same identifier with another model of its kind."""

    def takes(self, queries: Spectra) -> Mask:
        """Which queries are of its kind."""

    def shortlist(self, queries: Spectra, library: Library, searcher: Searcher) -> Shortlist:
        """Search for the candidates of queries that it takes."""

    def evidence(self, shortlist: Shortlist) -> Evidence:
        """It reads no field of a query that could give the compound away."""

    def align(self, query: Spectra, reference: Spectra) -> Alignment:
        """One pair as the evidence sees it, with its `score`, for a mirror plot."""

    def reasons(self, queries: Spectra, library: Library) -> pl.Series:
        """Why each of these queries has no candidate."""
