"""Which library spectra a query may be paired with."""

import sys
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from spectile.arrays import Array, Floats, Ints, Mask, offsets_of
from spectile.chemistry.adducts import parse_adduct
from spectile.chemistry.compounds import Described
from spectile.errors import InputError
from spectile.kernels.search import Pool
from spectile.parameters import Settings, Tolerance
from spectile.similarities.similarity import Similarity
from spectile.spectra import Spectra
from spectile.spectra.kinds import coded, sort_codes
from spectile.spectra.precursors import calculated_precursors
from spectile.spectra.retention import retention_indices

# In binary, two precursors that were written 0.01 apart may lie a little further apart.
ROUNDING = 1e-9
_NO_ROWS = np.empty(0, np.int64)
_NO_INDICES = np.empty(0)
_POSITIVE, _NEGATIVE, _EITHER = 0b01, 0b10, 0b11


def _flag_of(polarity: str) -> int:
    return {"positive": _POSITIVE, "negative": _NEGATIVE}.get(polarity, _EITHER)


class Reach(NamedTuple):
    """What some queries may pair with, in any library block."""

    flags: Array
    low: Any  # each query's lowest key, or None where pools are not ranges of keys
    high: Any
    keyless: Ints  # the queries that lack the key
    idle: Ints  # the queries that pair with nothing
    indices: Floats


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
    ri_tolerance: float | None = None  # a spectrum without a retention index pairs with all
    phase: str | None = None  # which of a spectrum's indices counts
    min_score: float | None = None
    min_matched_peaks: int = 0
    sorts: tuple[int, ...] | None = None  # of library spectra, by their codes; None for all
    # A second window, around the exact m/z that a unit-resolution library precursor's formula has.
    formula_tolerance: float | None = None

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
        if tolerance := limits.pop("ri_tolerance", None):
            parts.append(f"retention indices within {tolerance}")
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
        if self.sorts is not None:
            admitted &= np.isin(sort_codes(library), self.sorts)
        return admitted

    def flags(self, spectra: Spectra, similarity: Similarity) -> Array:
        """Two spectra may pair if they share a flag."""
        if self.same_polarity:
            flags = coded(spectra.column("polarity"), _flag_of, _EITHER).astype(np.uint8)
        else:
            flags = np.full(len(spectra), _EITHER, np.uint8)
        if (reasons := similarity.unscorable(spectra)).null_count() < len(flags):
            flags[reasons.is_not_null().arg_true()] = 0
        return flags

    def keys(self, spectra: Spectra) -> pl.Series | None:
        """What pools are ranges of, if anything; null where a spectrum lacks it."""
        if self.same_formula:
            return spectra.column("formula")
        if self.precursor_tolerance is not None:
            return pl.Series(spectra.precursor_mz, nan_to_null=True)
        return None

    @property
    def index_tolerance(self) -> float | None:
        """The width of the second window, which compares `indices`."""
        return self.formula_tolerance if self.ri_tolerance is None else self.ri_tolerance

    def indices(self, spectra: Spectra, are_queries: bool = False) -> Floats:
        """What the second window compares, if there is one. NaN pairs with all."""
        if self.ri_tolerance is not None:
            return retention_indices(spectra, self.phase)
        if self.formula_tolerance is not None:
            return spectra.precursor_mz.copy() if are_queries else calculated_precursors(spectra)
        return _NO_INDICES

    def reach(self, queries: Spectra, similarity: Similarity) -> Reach:
        """The queries' side of their pools."""
        flags, keyless = self.flags(queries, similarity), _NO_ROWS
        low: Any = None
        high: Any = None
        if self.precursor_tolerance is not None:
            precursors = queries.precursor_mz
            distance = self.precursor_tolerance.at(precursors) + ROUNDING
            low, high = precursors - distance, precursors + distance
            keyless = np.isnan(precursors).nonzero()[0]
        elif (keys := self.keys(queries)) is not None:
            low = high = keys
            keyless = keys.is_null().to_numpy().nonzero()[0]
        if len(keyless) and not self.open_without_precursor:
            flags[keyless] = 0
        indices = self.indices(queries, are_queries=True)
        return Reach(flags, low, high, keyless, (flags == 0).nonzero()[0], indices)


@dataclass(frozen=True)
class Pools:
    """A library block's slots, ordered so that every query's candidates lie in one range."""

    similarity: Similarity
    candidates: Candidates
    flags: Array
    order: Ints  # the slots that can be candidates, by rising key; those without one last
    ranks: Ints  # each slot's place in `order`, or -1
    keys: Any  # of `order`: an array of numbers, a series of texts, or None
    indices: Floats  # of the slots

    @classmethod
    def of(cls, library: Spectra, similarity: Similarity, candidates: Candidates) -> "Pools":
        flags, keys = candidates.flags(library, similarity), candidates.keys(library)
        order = np.flatnonzero(flags * candidates.admits(library))
        if keys is not None:
            order = order[keys[order].arg_sort(nulls_last=True)]
            keys = keys[order].drop_nulls()
        ranks = np.full(len(library), -1)
        ranks[order] = np.arange(len(order))
        # NumPy finds a single query's range many times faster than polars.
        numbers = keys.to_numpy() if keys is not None and keys.dtype.is_float() else keys
        return cls(
            similarity, candidates, flags, order, ranks, numbers, candidates.indices(library)
        )

    def pool(self, queries: Spectra | Reach, rows: Ints = _NO_ROWS) -> Pool:
        """`rows` are the slots' library rows, which only a search needs."""
        candidates, keys = self.candidates, self.keys
        reach = (
            queries if isinstance(queries, Reach) else candidates.reach(queries, self.similarity)
        )
        second = candidates.index_tolerance
        if keys is None:
            starts = np.zeros(len(reach.flags), np.int64)
            stops = starts + len(self.order)
        elif isinstance(keys, pl.Series):
            starts = keys.search_sorted(reach.low, "left").to_numpy().astype(np.int64)
            stops = keys.search_sorted(reach.high, "right").to_numpy().astype(np.int64)
        else:
            starts, stops = keys.searchsorted(reach.low), keys.searchsorted(reach.high, "right")
        if len(reach.keyless):
            starts[reach.keyless], stops[reach.keyless] = 0, len(self.order)
        if len(reach.idle):
            stops[reach.idle] = starts[reach.idle]
        return Pool(
            self.order,
            self.ranks,
            starts,
            stops,
            reach.flags,
            self.flags,
            rows,
            -sys.float_info.max if candidates.min_score is None else candidates.min_score,
            candidates.min_matched_peaks,
            self.similarity.ceiling,
            reach.indices,
            self.indices,
            np.inf if second is None else second + ROUNDING,
        )

    def sizes(self, queries: Spectra) -> Ints:
        """How many candidates each query has."""
        pool, sizes = self.pool(queries), np.zeros(len(queries), np.int64)
        if self.candidates.index_tolerance is not None:
            flags, indices = self.flags[self.order], self.indices[self.order]
            for query, span in enumerate(map(slice, pool.starts, pool.stops)):
                is_far = np.abs(indices[span] - pool.query_indices[query]) > pool.index_tolerance
                sizes[query] = np.sum(~is_far & (flags[span] & pool.query_flags[query] > 0))
            return sizes
        for flag in np.unique(pool.query_flags):
            before = offsets_of(self.flags[self.order] & flag > 0)
            sizes += (before[pool.stops] - before[pool.starts]) * (pool.query_flags == flag)
        return sizes

    def reached(self, queries: Spectra) -> Ints:
        """The slots that lie in any query's range, rising."""
        pool, ends = self.pool(queries), len(self.order) + 1
        changes = np.bincount(pool.starts, minlength=ends) - np.bincount(pool.stops, minlength=ends)
        return np.sort(self.order[np.cumsum(changes)[:-1] > 0])
