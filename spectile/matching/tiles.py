"""Blocks, tiles, and the one loop over them that threads and Dask workers run."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from spectile.arrays import Floats, Ints
from spectile.matching.candidates import Candidates, Pools, Reach
from spectile.neighbours import Neighbours
from spectile.progress import Progress
from spectile.similarities.similarity import Similarity
from spectile.spectra import Spectra
from spectile.spectra.blocks import library_cuts

MOST_TILE_QUERIES = 2**14
FEWEST_TILE_QUERIES = 64
KEPT_QUERY_PEAKS = 2**22
TILES_A_THREAD = 12  # several, since some queries cost far more than others


@dataclass(frozen=True)
class LibraryBlock:
    """Some library rows, prepared once for any number of query blocks."""

    rows: Ints  # rising
    prepared: Any
    pools: Pools

    @classmethod
    def prepare(
        cls, spectra: Spectra, rows: int | Ints, similarity: Similarity, candidates: Candidates
    ) -> "LibraryBlock":
        """`rows` are the spectra's library rows, or the first of consecutive ones."""
        if isinstance(rows, int):
            rows = np.arange(rows, rows + len(spectra))
        pools = Pools.of(spectra, similarity, candidates)
        return cls(rows, similarity.prepare_library(spectra), pools)


@dataclass
class QueryBlock:
    """Some queries with their best neighbours so far, prepared once for all library blocks."""

    spectra: Spectra
    best: Neighbours
    is_kept: bool = True  # otherwise it is prepared for each block anew, to save memory
    prepared: Any = None
    reach: Reach | None = None


def search_tile(queries: QueryBlock, library: LibraryBlock) -> None:
    """Merge the neighbours that one library block holds into the queries' best, in place."""
    pools, prepared = library.pools, queries.prepared
    if queries.reach is None:
        queries.reach = pools.candidates.reach(queries.spectra, pools.similarity)
    pool = pools.pool(queries.reach, library.rows)
    if len(pool.starts) == 1 and pool.starts.item(0) == pool.stops.item(0):
        return  # as most passes of one query's window do
    if prepared is None:
        prepared = pools.similarity.prepare_queries(queries.spectra)
        queries.prepared = prepared if queries.is_kept else None
    pools.similarity.update_best(prepared, library.prepared, pool, queries.best)


def search_blocks(
    queries: Spectra,
    library: Iterable[LibraryBlock],
    k: int,
    workers: int = 1,
    block_size: int | None = None,
) -> Neighbours:
    """Each query's best k in the library's blocks, which are needed one at a time."""
    best, size = Neighbours.unfilled(len(queries), k), MOST_TILE_QUERIES
    if workers > 1:
        size = min(max(len(queries) // (TILES_A_THREAD * workers), FEWEST_TILE_QUERIES), size)
    cuts, is_kept = blocks(len(queries), block_size or size), len(queries.mz) <= KEPT_QUERY_PEAKS
    if len(cuts) == 1:
        parts = [QueryBlock(queries, best, is_kept)]
    else:
        parts = [QueryBlock(queries[cut], best[cut], is_kept) for cut in cuts]
    threads = ThreadPoolExecutor(workers) if workers > 1 and len(parts) > 1 else None
    each = threads.map if threads else map
    with threads or nullcontext(), Progress("Searching", unit="tiles") as progress:
        for block in library:
            progress.total += len(parts)
            for _ in each(search_tile, parts, [block] * len(parts)):
                progress.advance()
    if progress.total:
        block.pools.similarity.end_search()
    return best


def score_pairs(
    similarity: Similarity, queries: Spectra, library: Spectra, query_rows: Ints, library_rows: Ints
) -> tuple[Floats, Ints]:
    """The score and the matched peaks of listed pairs. Only their spectra are prepared."""
    used_queries, query_rows = np.unique(query_rows, return_inverse=True)
    used_library, library_rows = np.unique(library_rows, return_inverse=True)
    return similarity.score_prepared(
        similarity.prepare_queries(queries[used_queries]),
        similarity.prepare_library(library[used_library]),
        query_rows,
        library_rows,
    )


def blocks(rows: int, size: int) -> list[slice]:
    """Consecutive blocks of `size` rows; the last may be shorter."""
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


def library_blocks(library: Spectra, size: int | None = None) -> list[slice]:
    """Blocks of at most `size` rows, and of few enough peaks to index."""
    return library_cuts(library.offsets, size)
