"""The table of a search's hits."""

import numpy as np
import polars as pl

from spectile.arrays import Ints, reduce_rows
from spectile.formats.reading import Reading
from spectile.matching.library import Library
from spectile.matching.methods import Method
from spectile.matching.tiles import score_pairs
from spectile.neighbours import Neighbours
from spectile.spectra import Spectra

LIBRARY_COLUMNS = ("name", "formula", "smiles", "inchikey")


def found_hits(neighbours: Neighbours) -> tuple[Ints, Ints, Ints]:
    """The query, the place and the library row of each neighbour that does not score 0."""
    query_rows, places = np.nonzero(neighbours.is_hit())
    return query_rows, places, neighbours.rows[query_rows, places]


def hits_table(
    queries: Reading,
    library: Library,
    method: Method,
    neighbours: Neighbours,
    part: slice | None = None,
) -> pl.DataFrame:
    """A row for each hit, and one with a `reason` for each query without; in the queries' order.

    `query_row` and `library_row` count from 0 in what `spectile.read` gives, and tell repeated ids
    apart. The query records that could not be read come last. `part` picks some queries.
    """
    spectra, similarity = queries.spectra, method.similarity.runnable_here()
    part = part or slice(0, len(spectra))
    query_rows, places, library_rows = found_hits(neighbours[part])
    query_rows = query_rows + part.start
    used, slots = np.unique(library_rows, return_inverse=True)
    found = library.take(used)
    matched = pl.repeat(None, len(query_rows), dtype=pl.Int64, eager=True)
    if similarity.matches_peaks:
        matched = pl.Series(score_pairs(similarity, spectra, found, query_rows, slots)[1])
    difference = spectra.precursor_mz[query_rows] - found.precursor_mz[slots]
    further = similarity.hit_columns(spectra, found, query_rows, slots, used)
    hits = pl.DataFrame(
        {
            "query_row": query_rows,
            "rank": np.arange(len(query_rows)) - np.searchsorted(query_rows, query_rows) + 1,
            "library_id": found.metadata["id"][slots],
            "score": neighbours.scores[query_rows, places],
            "matched_peaks": matched,
            **further,
            "precursor_difference": difference.round(6),
            **{name: found.column(name)[slots] for name in LIBRARY_COLUMNS},
            **{
                f"library_{name}": found.metadata[name][slots]
                for name in ("adduct", "file")
                if name in found.metadata.columns
            },
            "library_row": library.source_rows(library_rows),
        }
    ).with_columns(pl.col(pl.Float64, pl.Float32).fill_nan(None))
    without = np.setdiff1d(np.arange(part.start, part.stop), query_rows)
    misses = pl.DataFrame(
        {"query_row": without, "reason": _reasons(spectra[without], library, method)}
    )
    table = pl.concat([hits, misses], how="diagonal").sort("query_row", maintain_order=True)
    own = [name for name in ("feature_id", "file") if name in spectra.metadata.columns]
    about = spectra.metadata.select(pl.col("id").alias("query_id"), *own)[table["query_row"]]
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
    last = [*own, "query_row", "library_row", "reason"]
    return table.select(pl.exclude(last), *last)


def _reasons(queries: Spectra, library: Library, method: Method) -> pl.Series:
    """Why each of these queries has no hit."""
    if not len(queries):
        return pl.Series(dtype=pl.String)
    candidates = method.candidates
    sizes = library.pool_sizes(queries, method.similarity, candidates)
    window = candidates.precursor_tolerance
    no_precursor = np.isnan(queries.precursor_mz) & bool(
        window and not candidates.open_without_precursor
    )
    limited = candidates.min_score is not None or candidates.min_matched_peaks > 0
    in_window = f" has its precursor within {window}" if window else ""
    reasons = {
        "all its intensities are zero": reduce_rows(np.maximum, queries.intensity, queries.offsets)
        == 0,
        "no precursor m/z, which the precursor window needs": no_precursor,
        f"no candidate in the library{in_window}": sizes == 0,
    }
    otherwise = (
        "no candidate reaches the minimum score and matched peaks"
        if limited
        else ("every candidate scores 0: none shares a peak with it after preprocessing")
    )
    cases = [pl.when(pl.Series(rows)).then(pl.lit(why)) for why, rows in reasons.items()]
    unscorable = method.similarity.unscorable(queries).to_frame("reason")
    return unscorable.select(pl.coalesce("reason", *cases, pl.lit(otherwise))).to_series()
