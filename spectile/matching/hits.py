"""The table of a search's hits."""

import numpy as np
import polars as pl

from spectile.arrays import Ints, reduce_rows
from spectile.matching.methods import Method
from spectile.matching.tiles import Pools, score_pairs
from spectile.neighbours import Neighbours
from spectile.similarities.indexed import IndexedSimilarity
from spectile.spectra import Spectra

LIBRARY_COLUMNS = ("name", "formula", "smiles", "inchikey")


def found_hits(neighbours: Neighbours) -> tuple[Ints, Ints, Ints]:
    """The query, the place and the library row of each neighbour that does not score 0."""
    query_rows, places = np.nonzero((neighbours.rows >= 0) & (neighbours.scores != 0))
    return query_rows, places, neighbours.rows[query_rows, places]


def hits_table(
    queries: Spectra,
    library: Spectra,
    method: Method,
    neighbours: Neighbours,
    skipped: pl.DataFrame | None = None,
    part: slice | None = None,
) -> pl.DataFrame:
    """A row for each hit, and one with a `reason` for each query without; in the queries' order.

    `query_row` and `library_row` count from 0, and tell repeated ids apart. `skipped` lists the
    records of the query files that could not be read; they come last. `part` picks some queries.
    """
    part = part or slice(0, len(queries))
    query_rows, places, library_rows = found_hits(neighbours[part])
    query_rows = query_rows + part.start
    similarity = method.similarity
    matched = pl.repeat(None, len(query_rows), dtype=pl.Int64, eager=True)
    if isinstance(similarity, IndexedSimilarity):
        matched = pl.Series(score_pairs(similarity, queries, library, query_rows, library_rows)[1])
    difference = queries.precursor_mz[query_rows] - library.precursor_mz[library_rows]
    further = similarity.hit_columns(queries, library, query_rows, library_rows)
    hits = pl.DataFrame(
        {
            "query_row": query_rows,
            "rank": np.arange(len(query_rows)) - np.searchsorted(query_rows, query_rows) + 1,
            "library_id": library.metadata["id"][library_rows],
            "score": neighbours.scores[query_rows, places],
            "matched_peaks": matched,
            **further,
            "precursor_difference": difference.round(6),
            **{name: library.column(name)[library_rows] for name in LIBRARY_COLUMNS},
            **{
                f"library_{name}": library.metadata[name][library_rows]
                for name in ("adduct", "file")
                if name in library.metadata.columns
            },
            "library_row": library_rows,
        }
    ).with_columns(pl.col(pl.Float64, pl.Float32).fill_nan(None))
    without = np.setdiff1d(np.arange(part.start, part.stop), query_rows)
    misses = pl.DataFrame(
        {"query_row": without, "reason": _reasons(queries[without], library, method)}
    )
    table = pl.concat([hits, misses], how="diagonal").sort("query_row", maintain_order=True)
    own = [name for name in ("feature_id", "file") if name in queries.metadata.columns]
    about = queries.metadata.select(pl.col("id").alias("query_id"), *own)[table["query_row"]]
    table = about.hstack(table)
    if skipped is not None:
        unread = skipped.select(
            query_id="id",
            reason="not read: "
            + pl.concat_str("file", "record", "reason", separator=", ", ignore_nulls=True),
        )
        table = pl.concat([table, unread], how="diagonal")
    last = [*own, "query_row", "library_row", "reason"]
    return table.select(pl.exclude(last), *last)


def _reasons(queries: Spectra, library: Spectra, method: Method) -> pl.Series:
    """Why each of these queries has no hit."""
    candidates = method.candidates
    sizes = Pools.of(library, method.similarity, candidates).sizes(queries)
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
