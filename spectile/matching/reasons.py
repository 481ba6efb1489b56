"""Why a query has no hit."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from spectile.arrays import Mask, reduce_rows
from spectile.matching.candidates import Candidates
from spectile.matching.library import Library
from spectile.matching.passes import Method
from spectile.parameters import Tolerance
from spectile.spectra import Spectra
from spectile.spectra.judging import judged
from spectile.spectra.kinds import EI, MSMS, sort_codes

# What is true of all the spectra that a filter took from a query.
_FILTERED = {
    "same_polarity": "has the opposite polarity",
    "polarity": "is left out by the polarity filter",
    "adduct": "is left out by the adduct filter",
    "library_ids": "is missing from the listed ids",
    "ri_tolerance": "lies outside the retention-index window",
}
# The limits that make a pool, or that apply to the scores in it. The others are filters.
_NO_FILTERS = [
    "precursor_tolerance",
    "open_without_precursor",
    "same_formula",
    "phase",
    "min_score",
    "min_matched_peaks",
]


def reasons_for(queries: Spectra, library: Library, method: Method) -> pl.Series:
    """For each of these queries, which have no hit, the first cause that holds."""
    if not len(queries):
        return pl.Series("reason", dtype=pl.String)
    queries = judged(queries)
    reasons, codes = method.unscorable(queries), sort_codes(queries)

    def explain(rows: Mask, why: str) -> None:
        places = np.flatnonzero(rows & reasons.is_null().to_numpy())
        if len(places):
            reasons.scatter(places, why)

    def have_candidates(**lifted: Any) -> Mask:
        found = np.zeros(len(queries), bool)
        for own in method.passes:
            rows = np.flatnonzero(own.takes(codes) & ~found & reasons.is_null().to_numpy())
            if len(rows):
                candidates = replace(own.candidates, **lifted)
                found[rows] = library.pool_sizes(queries[rows], own.similarity, candidates) > 0
        return found

    # A query's narrowest pass speaks for it.
    limits = sorted(method.passes, key=lambda own: _reach(own.candidates))
    searched = np.zeros(len(queries), bool)
    for own in limits:
        searched |= own.takes(codes)
    is_ei = (queries.column("spectrum_kind") == EI).to_numpy()
    explain(~searched & is_ei, f"it is an {EI} spectrum, and the library has only {MSMS} spectra")
    explain(~searched, f"it is an {MSMS} spectrum, and the library has only {EI} spectra")
    highest = reduce_rows(np.maximum, queries.intensity, queries.offsets)
    explain(highest == 0, "all its intensities are zero")
    explain(have_candidates(), _none_is_good_enough(method.candidates))
    for own in limits:
        if own.candidates.same_formula:
            explain(
                queries.column("formula").is_null().to_numpy(), _needs("formula", "same_formula")
            )
        elif own.candidates.precursor_tolerance:
            missing = own.takes(codes) & np.isnan(queries.precursor_mz)
            explain(missing, _needs("precursor m/z", "the precursor window"))
    filters = {
        name: getattr(Candidates, name)
        for own in limits
        for name in own.candidates.changes()
        if name not in _NO_FILTERS
    }
    trials = [
        ({name: off}, _FILTERED.get(name, f"is left out by {name}"))
        for name, off in filters.items()
    ]
    if len(filters) > 1:
        trials.append((filters, f"is left out by one of {', '.join(filters)}"))
    for lifted, fate in trials:
        freed = have_candidates(**lifted)
        for own in limits:
            where = _pool_words(own.candidates)
            explain(freed & own.takes(codes), f"every library spectrum{where} {fate}")
    for own in limits:
        explain(own.takes(codes), _no_candidate(own.candidates, own.similarity.name))
    return reasons


def _window(candidates: Candidates) -> Tolerance | None:
    exact = candidates.formula_tolerance
    return Tolerance(exact) if exact else candidates.precursor_tolerance


def _reach(candidates: Candidates) -> float:
    window = _window(candidates)
    return float(window.at(500)) if window else np.inf


def _needs(field: str, limit: str) -> str:
    return f"no {field}, which {limit} needs"


def _pool_words(candidates: Candidates) -> str:
    if candidates.same_formula:
        return " of its formula"
    window = _window(candidates)
    return f" with a precursor within {window}" if window else ""


def _no_candidate(candidates: Candidates, similarity: str) -> str:
    if candidates.same_formula:
        return "no candidate in the library has its formula"
    if window := _window(candidates):
        return f"no candidate in the library has its precursor within {window}"
    return f"no candidate in the library can be scored by {similarity}"


def _none_is_good_enough(candidates: Candidates) -> str:
    if candidates.min_score is not None and candidates.min_matched_peaks:
        return "no candidate reaches the minimum score and matched peaks"
    if candidates.min_matched_peaks:
        return "no candidate reaches the minimum of matched peaks"
    if candidates.min_score is not None and candidates.min_score > 0:
        return "no candidate reaches the minimum score"
    return "every candidate scores 0: none shares a peak with it after preprocessing"
