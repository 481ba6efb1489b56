"""The table of a search's hits."""

import numpy as np
import polars as pl

from spectile.arrays import Floats, Ints
from spectile.formats.reading import Reading
from spectile.matching.hit_lists import HitLists
from spectile.matching.library import Library
from spectile.matching.passes import Method
from spectile.matching.reasons import reasons_for
from spectile.neighbours import Neighbours
from spectile.spectra import Spectra
from spectile.spectra.judging import judged
from spectile.spectra.kinds import EI
from spectile.spectra.peaks import each_peak, selected_precursors
from spectile.spectra.precursors import calculated_precursors
from spectile.spectra.retention import INDEX, INDEX_COLUMNS, OUTSIDE, retention_indices

LIBRARY_COLUMNS = ("name", "formula", "smiles", "inchikey")
# The precursor's own peak and its isotopes lie within these distances of it, at any resolution.
BELOW_PRECURSOR, ABOVE_PRECURSOR = 0.7, 4.5
# Where those peaks are moved so that they match nothing. The query's and the library's differ.
_OUT_OF_REACH = 20_000.0, 40_000.0


def found_hits(neighbours: Neighbours) -> tuple[Ints, Ints, Ints]:
    """The query, the place and the library row of each neighbour that does not score 0."""
    query_rows, places = np.nonzero(neighbours.is_hit())
    return query_rows, places, neighbours.rows[query_rows, places]


def hits_table(
    queries: Reading,
    library: Library,
    method: Method,
    neighbours: Neighbours | HitLists,
    part: slice | None = None,
) -> pl.DataFrame:
    """A row for each hit, and one with a `reason` for each query without; in the queries' order.

    `query_row` and `library_row` count from 0 in what `spectile.read` gives, and tell repeated ids
    apart. The query records that could not be read come last. `part` picks some queries.
    """
    spectra = judged(queries.spectra)
    part = part or slice(0, len(spectra))
    query_rows, places, library_rows = found_hits(own := neighbours[part])
    scores = own.scores[query_rows, places]
    query_rows = query_rows + part.start
    used, slots = np.unique(library_rows, return_inverse=True)
    found = judged(library.take(used))
    matched, fragments = matched_counts(method, spectra, found, query_rows, slots)
    further = method.similarity.runnable_here().hit_columns(spectra, found, query_rows, slots, used)
    difference = spectra.precursor_mz[query_rows] - found.precursor_mz[slots]
    ratio = selected_precursors(spectra)[query_rows] / _exact_precursors(found)[slots]
    hits = pl.DataFrame(
        {
            "query_row": query_rows,
            "rank": np.arange(len(query_rows)) - np.searchsorted(query_rows, query_rows) + 1,
            "library_id": found.column("id")[slots],
            "score": scores,
            "matched_peaks": matched,
            "matched_fragments": fragments,
            **further,
            "precursor_difference": difference.round(6),
            "ppm_error": (1e6 * (ratio - 1)).round(2),
            **_index_columns(spectra, found, query_rows, slots, method.candidates.phase),
            **{name: column[slots] for name, column in _about_library(found).items()},
            "library_row": library.source_rows(library_rows),
        }
    ).with_columns(pl.col(pl.Float64, pl.Float32).fill_nan(None))
    without = np.setdiff1d(np.arange(part.start, part.stop), query_rows)
    misses = pl.DataFrame(
        {"query_row": without, "reason": reasons_for(spectra[without], library, method)}
    )
    table = pl.concat([hits, misses], how="diagonal").sort("query_row", maintain_order=True)
    about = _about_queries(spectra, method.candidates.phase)[table["query_row"]]
    table = about.hstack(
        table.with_columns(query_row=queries.source_rows(table["query_row"].to_numpy()))
    )
    if part.stop == len(spectra):
        unread = queries.skipped.select(
            query_id="id",
            reason="not read: "
            + pl.concat_str("file", "record", "reason", separator=", ", ignore_nulls=True),
        )
        table = pl.concat([table, unread], how="diagonal")
    last = [*about.columns[1:], "query_row", "library_row", "reason"]
    return table.select(pl.exclude(last), *last)


def matched_counts(
    method: Method, queries: Spectra, library: Spectra, query_rows: Ints, library_rows: Ints
) -> tuple[pl.Series, pl.Series]:
    """Each listed pair's matched peaks, and how many of those are not a precursor or its isotopes.

    Both are null under a similarity that matches no peaks.
    """
    if not method.similarity.matches_peaks:
        unknown = pl.repeat(None, len(query_rows), dtype=pl.Int64, eager=True)
        return unknown, unknown
    used, query_rows = np.unique(query_rows, return_inverse=True)
    sides = judged(queries)[used], judged(library)
    matched = method.score_pairs(*sides, query_rows, library_rows)[1]
    first, second = map(_with_precursor_moved, sides, _OUT_OF_REACH)
    if first is sides[0] and second is sides[1]:
        return pl.Series(matched), pl.Series(matched)
    fragments = method.score_pairs(first, second, query_rows, library_rows)[1]
    return pl.Series(matched), pl.Series(np.minimum(fragments, matched))


def _with_precursor_moved(spectra: Spectra, distance: float) -> Spectra:
    """Dropping the peaks instead would change which others pass a relative threshold."""
    above = spectra.mz - each_peak(selected_precursors(spectra), spectra)
    is_precursor = (above > -BELOW_PRECURSOR) & (above < ABOVE_PRECURSOR)
    if not is_precursor.any():
        return spectra
    mz = spectra.mz + distance * is_precursor
    return Spectra.from_arrays(
        mz, spectra.intensity, spectra.offsets, spectra.precursor_mz, spectra.metadata
    )


def _exact_precursors(found: Spectra) -> Floats:
    calculated = calculated_precursors(found)
    return np.where(np.isnan(calculated), selected_precursors(found), calculated)


def _shows_indices(queries: Spectra) -> bool:
    is_ei = (queries.column("spectrum_kind") == EI).any()
    return is_ei or not set(INDEX_COLUMNS).isdisjoint(queries.metadata.columns)


def _index_columns(
    queries: Spectra, found: Spectra, query_rows: Ints, slots: Ints, phase: str | None
) -> dict[str, Floats]:
    if not _shows_indices(queries):
        return {}
    listed = retention_indices(found, phase)[slots]
    difference = retention_indices(queries, phase)[query_rows] - listed
    return {"library_retention_index": listed, "ri_difference": difference.round(6)}


def _about_queries(spectra: Spectra, phase: str | None) -> pl.DataFrame:
    columns: dict[str, pl.Series] = {
        "query_id": spectra.column("id"),
        "query_name": spectra.column("name"),
        "query_precursor_mz": pl.Series(spectra.precursor_mz, nan_to_null=True),
        "retention_time": spectra.column("retention_time", pl.Float64),
    }
    if _shows_indices(spectra):
        columns[INDEX] = pl.Series(retention_indices(spectra, phase), nan_to_null=True)
        columns[OUTSIDE] = spectra.column(OUTSIDE)
    for name in ("feature_id", "file"):
        if name in spectra.metadata.columns:
            columns[name] = spectra.column(name)
    return pl.DataFrame(columns)


def _about_library(found: Spectra) -> dict[str, pl.Series]:
    present = found.metadata.columns
    # An energy such as "35 % (nominal)" or a ramp is only kept as text.
    energy = found.column("collision_energy").cast(pl.String).str.strip_suffix(".0")
    return {
        **{name: found.column(name) for name in LIBRARY_COLUMNS},
        "library_precursor_mz": pl.Series(found.precursor_mz),
        "library_adduct": found.column("adduct"),
        "library_polarity": found.column("polarity"),
        "library_collision_energy": found.column("collision_energy_text").fill_null(energy),
        "library_instrument": found.column("instrument_type").fill_null(found.column("instrument")),
        **({"library_file": found.column("file")} if "file" in present else {}),
    }
