"""Which library spectra a query may be paired with."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from spectile.arrays import Array, Ints, Mask, offsets_of
from spectile.chemistry.adducts import parse_adduct
from spectile.chemistry.compounds import Described
from spectile.errors import InputError
from spectile.kernels.search import Pool
from spectile.parameters import Settings, Tolerance
from spectile.similarities.similarity import Similarity
from spectile.spectra import Spectra


@dataclass(frozen=True, kw_only=True)
class Candidates(Settings):
    """Which library spectra a query may be paired with. An excluded one is never a neighbour."""

    precursor_tolerance: Tolerance | None = None
    open_without_precursor: bool = False  # otherwise such a query has no candidate in a window
    polarity: str | None = None
    adduct: str | None = None
    library_ids: tuple[str, ...] | None = None
    same_polarity: bool = False  # a spectrum of unknown polarity pairs with both
    same_formula: bool = False  # in place of a precursor window
    min_score: float | None = None
    min_matched_peaks: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.adduct and (adduct := parse_adduct(self.adduct)):
            object.__setattr__(self, "adduct", adduct.name)
        if self.same_formula and self.precursor_tolerance:
            raise InputError("Give same_formula or precursor_tolerance, not both.")

    def describe(self) -> str:
        """The window, and whatever else differs from an open search."""
        limits = self.changes()
        window = limits.pop("precursor_tolerance", None)
        parts = [f"identity search, precursors within {window}" if window else "open search"]
        if limits.pop("same_polarity", None):
            parts.append("matching polarity")
        limits.pop("open_without_precursor", None)
        return ", ".join([*parts, *(f"{name} {text}" for name, text in limits.items())])

    def admits(self, library: Described) -> Mask:
        """Which library spectra pass the filters that are the same for every query."""
        admitted = np.ones(len(library), bool)
        for column, wanted in (("polarity", self.polarity), ("adduct", self.adduct)):
            if wanted is not None:
                admitted &= library.column(column).eq_missing(wanted).to_numpy()
        if self.library_ids is not None:
            admitted &= library.column("id").is_in(self.library_ids).to_numpy()
        return admitted

    def flags(self, spectra: Spectra, similarity: Similarity) -> Array:
        """Two spectra may pair if they share a flag."""
        flags = np.full(len(spectra), 0b11, np.uint8)
        if self.same_polarity:
            flags[(spectra.column("polarity") == "positive").arg_true()] = 0b01
            flags[(spectra.column("polarity") == "negative").arg_true()] = 0b10
        flags[similarity.unscorable(spectra).is_not_null().arg_true()] = 0
        return flags

    def keys(self, spectra: Spectra) -> pl.Series | None:
        """What pools are ranges of, if anything; null where a spectrum lacks it."""
        if self.same_formula:
            return spectra.column("formula")
        if self.precursor_tolerance is not None:
            return pl.Series(spectra.precursor_mz, nan_to_null=True)
        return None


@dataclass(frozen=True)
class Pools:
    """A library block's slots, ordered so that every query's candidates lie in one range."""

    similarity: Similarity
    candidates: Candidates
    flags: Array
    order: Ints  # the slots that can be candidates, by rising key; those without one last
    ranks: Ints  # each slot's place in `order`, or -1
    keys: pl.Series | None  # of `order`

    @classmethod
    def of(cls, library: Spectra, similarity: Similarity, candidates: Candidates) -> "Pools":
        flags, keys = candidates.flags(library, similarity), candidates.keys(library)
        order = np.flatnonzero(flags * candidates.admits(library))
        if keys is not None:
            order = order[keys[order].arg_sort(nulls_last=True)]
            keys = keys[order].drop_nulls()
        ranks = np.full(len(library), -1)
        ranks[order] = np.arange(len(order))
        return cls(similarity, candidates, flags, order, ranks, keys)

    def pool(self, queries: Spectra, first_row: int = 0) -> Pool:
        candidates = self.candidates
        flags = candidates.flags(queries, self.similarity)
        starts, stops = np.zeros(len(queries), np.int64), np.full(len(queries), len(self.order))
        if self.keys is not None and (keys := candidates.keys(queries)) is not None:
            low = high = keys
            if candidates.precursor_tolerance:
                reach = candidates.precursor_tolerance.at(keys)
                low, high = keys - reach, keys + reach
            starts[:] = self.keys.search_sorted(low, "left")
            stops[:] = self.keys.search_sorted(high, "right")
            missing = keys.is_null().arg_true()
            starts[missing], stops[missing] = 0, len(self.order) * candidates.open_without_precursor
        return Pool(
            self.order,
            self.ranks,
            starts,
            np.where(flags > 0, stops, starts),
            flags,
            self.flags,
            first_row,
            -np.finfo(float).max if candidates.min_score is None else candidates.min_score,
            candidates.min_matched_peaks,
            self.similarity.ceiling,
        )

    def sizes(self, queries: Spectra) -> Ints:
        """How many candidates each query has."""
        pool, sizes = self.pool(queries), np.zeros(len(queries), np.int64)
        for flag in np.unique(pool.query_flags):
            before = offsets_of(self.flags[self.order] & flag > 0)
            sizes += (before[pool.stops] - before[pool.starts]) * (pool.query_flags == flag)
        return sizes

    def reached(self, queries: Spectra) -> Ints:
        """The slots that lie in any query's range, rising."""
        pool, ends = self.pool(queries), len(self.order) + 1
        changes = np.bincount(pool.starts, minlength=ends) - np.bincount(pool.stops, minlength=ends)
        return np.sort(self.order[np.cumsum(changes)[:-1] > 0])
