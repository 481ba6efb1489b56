"""The cosine between two spectra's embeddings, wherever those come from."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from spectile.arrays import Floats, Ints, Singles
from spectile.errors import InputError
from spectile.kernels.dense import fill_cosines, offer_pools
from spectile.kernels.search import Pool
from spectile.kernels.top_k import new_batch
from spectile.neighbours import Neighbours
from spectile.similarities.similarity import Similarity
from spectile.spectra import EMBEDDING_COLUMN, Spectra

MOST_PRODUCTS = 2**23  # held at a time, at 4 bytes each
NARROW_POOL = 1 / 64  # below this share of a block, scoring the pool costs less than a product


@dataclass(frozen=True, eq=False)
class Vectors:
    values: Singles  # (spectra, dimensions), of any length

    @cached_property
    def units(self) -> Singles:
        lengths = np.sqrt(np.einsum("ij,ij->i", self.values, self.values, dtype=np.float64))
        divisors = np.where(lengths > 0, lengths, 1)[:, None]
        return np.asarray(np.divide(self.values, divisors, out=np.empty_like(self.values)))


@dataclass(frozen=True, kw_only=True)
class Dense(Similarity):
    """Compares spectra that carry their embeddings in a column. Subclasses make them instead."""

    embeds = True

    def embed(self, spectra: Spectra) -> Singles:
        """(spectra, dimensions); zeros for a spectrum that has no embedding."""
        return spectra.metadata[EMBEDDING_COLUMN].to_numpy()

    def unscorable(self, spectra: Spectra) -> pl.Series:
        reasons = super().unscorable(spectra)
        empty = np.flatnonzero(~self.embed(spectra).any(axis=1))
        return self._with_polarity(reasons.scatter(empty, "its embedding is all zeros"), spectra)

    def _with_polarity(self, reasons: pl.Series, spectra: Spectra) -> pl.Series:
        if not (polarity := self.left_out_polarity):
            return reasons
        unseen = spectra.column("polarity").eq_missing(polarity) & reasons.is_null()
        why = f"the model never saw {polarity} spectra; unseen_polarity scores them anyway"
        return reasons.scatter(unseen.arg_true(), why)

    def prepare_queries(self, spectra: Spectra) -> Vectors:
        values = np.ascontiguousarray(self.embed(spectra), np.float32).view()
        values.flags.writeable = False  # one type, so that the kernels compile once
        return Vectors(values)

    def prepare_library(self, spectra: Spectra) -> Vectors:
        return self.prepare_queries(spectra)

    def update_best(self, queries: Vectors, library: Vectors, pool: Pool, best: Neighbours) -> None:
        def offer(chosen: Ints, estimates: Singles) -> None:
            sides, batch = (queries.values, library.values), new_batch(best.rows.shape[1])
            offer_pools(*sides, pool, chosen, estimates, batch, best.rows, best.scores)

        slots = len(library.values)
        is_wide = pool.stops - pool.starts > NARROW_POOL * slots
        offer(np.flatnonzero(~is_wide), np.empty((0, slots), np.float32))
        wide, strip = np.flatnonzero(is_wide), max(MOST_PRODUCTS // max(slots, 1), 1)
        for start in range(0, len(wide), strip):
            chosen = wide[start : start + strip]
            offer(chosen, queries.units[chosen] @ library.units.T)

    def score_prepared(
        self, queries: Vectors, library: Vectors, query_rows: Ints, library_rows: Ints
    ) -> tuple[Floats, Ints]:
        """A pair with a flagged spectrum scores NaN. No pair has matched peaks."""
        cosines = np.empty(len(query_rows))
        fill_cosines(queries.values, library.values, query_rows, library_rows, cosines)
        return cosines, np.zeros(len(cosines), np.int64)


@dataclass(frozen=True, kw_only=True)
class Embedded(Dense):
    """Stands for another similarity in a search of the embeddings that it has made."""

    without_polarity: str | None = None

    @property
    def left_out_polarity(self) -> str | None:
        return self.without_polarity


@dataclass(frozen=True, kw_only=True)
class Precomputed(Dense):
    """Embeddings that were made elsewhere, matched by id."""

    file: str
    rows: dict[str, int] = field(repr=False, compare=False)
    embeddings: Singles = field(repr=False, compare=False)

    def embed(self, spectra: Spectra) -> Singles:
        ids = spectra.metadata["id"].to_list()
        if absent := [name for name in ids if name not in self.rows]:
            raise InputError(
                f"{self.file} has no embedding for the spectrum {absent[0]!r}. It must have one "
                f"for each spectrum, by id; its own ids look like {next(iter(self.rows))!r}."
            )
        return self.embeddings[[self.rows[name] for name in ids]]

    def settings(self) -> dict[str, str]:
        return {"embeddings": self.file}
