"""Blocks, tiles, and the one loop over them that threads and Dask workers run."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from spectile.arrays import Floats, Ints
from spectile.kernels.search import Pool
from spectile.matching.candidates import Candidates, Pools
from spectile.neighbours import Neighbours
from spectile.progress import Progress
from spectile.similarities.similarity import Similarity
from spectile.spectra import Spectra

# The sums of a library block stay within a core's cache, and its index within 500 MB.
LIBRARY_BLOCK_ROWS = 2**17
LIBRARY_BLOCK_PEAKS = 2**23
MOST_TILE_QUERIES = 2**14
FEWEST_TILE_QUERIES = 64
TILES_A_THREAD = 12  # several, since some queries cost far more than others


@dataclass(frozen=True)
class LibraryBlock:
    """Library rows from `first_row` on, prepared once for any number of query blocks."""

    similarity: Similarity
    first_row: int
    prepared: Any
    pools: Pools

    @classmethod
    def prepare(
        cls, spectra: Spectra, first_row: int, similarity: Similarity, candidates: Candidates
    ) -> "LibraryBlock":
        pools = Pools.of(spectra, similarity, candidates)
        return cls(similarity, first_row, similarity.prepare_library(spectra), pools)

    def pool(self, queries: Spectra) -> Pool:
        return self.pools.pool(queries, self.first_row)


def search_tile(queries: Spectra, library: LibraryBlock, best: Neighbours) -> None:
    """Merge the neighbours that one library block holds into `best`, in place."""
    similarity = library.similarity
    prepared = similarity.prepare_queries(queries)
    similarity.update_best(prepared, library.prepared, library.pool(queries), best)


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
    parts = blocks(len(queries), block_size or size)
    with ThreadPoolExecutor(workers) as threads, Progress("Searching", unit="tiles") as progress:
        each = threads.map if workers > 1 and len(parts) > 1 else map
        for block in library:
            progress.total += len(parts)
            tiles = [(queries[part], block, best[part]) for part in parts]
            for _ in each(lambda tile: search_tile(*tile), tiles):
                progress.advance()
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
    by_rows = np.arange(0, len(library), size or LIBRARY_BLOCK_ROWS)
    by_peaks = np.searchsorted(library.offsets, np.arange(0, len(library.mz), LIBRARY_BLOCK_PEAKS))
    cuts = np.unique(np.concatenate((by_rows, by_peaks, [len(library)]))).tolist()
    return [slice(start, stop) for start, stop in pairwise(cuts)]
