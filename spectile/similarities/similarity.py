"""What every similarity provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import polars as pl

from spectile.arrays import Array, Floats, Ints, Mask, Singles
from spectile.code_digests import digest_of_class, is_ours
from spectile.kernels.search import Pool
from spectile.models.sources import ModelSource
from spectile.neighbours import Neighbours
from spectile.parameters import Settings
from spectile.spectra import Spectra, nulls


class Alignment(NamedTuple):
    """Two spectra as a similarity sees them."""

    query: Floats  # (peaks, 2): m/z and weight, which is 0 for a removed peak
    library: Floats
    pairs: Ints  # (matches, 2): a row of each
    score: float
    shifted: Mask | None = None  # (matches,): which pairs have the same loss, not the same m/z


@dataclass(frozen=True, kw_only=True)
class Similarity(Settings, ABC):
    """Frozen settings, with a way to prepare a block and to get a tile's best k.

    What the `prepare` methods return is the similarity's own affair. A prepared library is
    searched by several threads at once.
    """

    name: str

    matches_peaks: ClassVar[bool] = False  # so that a pair has a number of matched peaks
    embeds: ClassVar[bool] = False  # so that a flow stores `embed`'s vectors, and searches those
    needs_model: ClassVar[bool] = False
    score_title: ClassVar[str] = "Score"

    @property
    def source(self) -> ModelSource | None:
        """The model that it runs, if any."""
        return None

    @property
    def needs_order_below_one(self) -> bool:
        """Whether an `entropy_order` above 1 would make its scores unbounded."""
        return False

    @property
    def left_out_polarity(self) -> str | None:
        """The polarity whose spectra it does not score, if any."""
        return None

    def identity(self) -> str:
        """Text that changes whenever the settings, a user's code or the model's file do."""
        model = self.source.state() if self.source else ""
        return f"{self._text} {digest_of_class(type(self))} {model}"

    @cached_property
    def _text(self) -> str:
        return repr(self)

    def index_identity(self) -> str:
        """As `identity`, for what `prepare_library` gives. It is the same on every machine."""
        return self.identity()

    def columns(self, spectra: Spectra) -> list[str]:
        """The metadata that it may read. A user's similarity is given all of it."""
        return [] if is_ours(type(self)) else spectra.metadata.columns

    def runnable_here(self) -> Self:
        """The same similarity, on the CPU if this machine lacks the device that workers use."""
        return self

    def embed(self, spectra: Spectra) -> Singles:
        """(spectra, dimensions), for a similarity that `embeds`."""
        raise NotImplementedError

    def describe(self) -> str:
        """Its name, how closely it matches peaks, and whatever differs from its defaults."""
        details = ", ".join(self.details())
        return f"{self.name} ({details})" if details else self.name

    def details(self) -> list[str]:
        changes, window = self.changes(), getattr(self, "tolerance", None)
        changes.pop("tolerance", None)
        details = [f"{name} {text}" for name, text in changes.items()]
        return [f"within {window}", *details] if window else details

    def notes_on(self, spectra: Spectra, role: str) -> list[str]:
        """Sentences that name the spectra which it cannot score, or not well."""
        notes = [f"Of the {role}, {doubt}." for doubt in self.cautions(spectra)]
        reasons = self.unscorable(spectra)
        if reasons.null_count() == len(spectra):
            return notes
        for reason in reasons.drop_nulls().unique(maintain_order=True)[:5]:
            ids = spectra.column("id").filter(reasons == reason)
            more = f" and {len(ids) - 5:,} more" if len(ids) > 5 else ""
            notes.append(f"Skipped the {role} {', '.join(map(repr, ids[:5]))}{more}: {reason}.")
        return notes

    def unscorable(self, spectra: Spectra) -> pl.Series:
        """Why a spectrum has no score at all, or null. It gets no neighbour and is none."""
        return nulls("", len(spectra))

    def cautions(self, spectra: Spectra) -> list[str]:
        """Reasons to doubt some of these spectra's scores."""
        return []

    @property
    def ceiling(self) -> float:
        """No score is higher."""
        return 1.0

    def hit_columns(
        self,
        queries: Spectra,
        library: Spectra,
        query_rows: Ints,
        library_rows: Ints,
        library_numbers: Ints | None = None,
    ) -> dict[str, Floats]:
        """Further columns for a table of hits, such as an uncertainty.

        If `library` is part of a larger one, `library_numbers` has its spectra's rows there.
        """
        return {}

    def align(self, query: Spectra, reference: Spectra) -> Alignment:
        """One pair, for a plot. Unless the similarity matches peaks, they stay as they are."""
        prepared, first = (
            (self.prepare_queries(query), self.prepare_library(reference)),
            np.zeros(1, int),
        )
        score = float(self.score_prepared(*prepared, first, first)[0][0])
        return Alignment(query.peaks(0), reference.peaks(0), np.empty((0, 2), int), score)

    def end_search(self) -> None:
        """Let go of whatever this thread has kept from one tile for the next."""

    def index_arrays(self, library: Any) -> dict[str, Array]:
        """A prepared library with its index, as arrays for `spectile index` to store."""
        raise NotImplementedError

    def from_index_arrays(self, arrays: Mapping[str, Array], slots: int) -> Any:
        """Undo `index_arrays`, without a copy. ValueError if a kernel could not trust them."""
        raise NotImplementedError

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
