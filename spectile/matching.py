"""Library search in this process, on threads."""

import warnings
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from spectile.errors import InputError
from spectile.neighbours import Neighbours
from spectile.parameters import checked, positive_count
from spectile.similarities.catalogue import similarity_named
from spectile.similarities.similarity import Similarity
from spectile.spectra import Spectra
from spectile.tiles import Candidates, LibraryBlock, blocks, library_blocks, search_tile

MAX_NEIGHBOURS = 10**9  # queries x k, at 16 bytes each
QUERY_BLOCK_ROWS = 2**14


def search(
    queries: Spectra | Iterable[Any],
    library: Spectra | Iterable[Any],
    similarity: str = "cosine",
    k: int = 10,
    *,
    workers: int = 1,
    block_size: int | None = None,
    **settings: Any,
) -> Neighbours:
    """Each query's `k` most similar library spectra, exactly as brute force would rank them.

    `queries` and `library` are `Spectra` or lists of matchms spectra. `settings` are those of the
    similarity, such as `tolerance`, and of the candidates, such as `precursor_tolerance`.
    Neither `workers` (threads) nor `block_size` (rows in a block) changes the result.
    A spectrum that cannot be scored is named in a warning; it has no neighbour and is none.
    """
    queries, library = as_spectra(queries), as_spectra(library)
    limits = {name: settings.pop(name) for name in Candidates.parameter_names() if name in settings}
    measure = similarity_named(similarity, **settings)
    for role, spectra in (("queries", queries), ("library spectra", library)):
        _warn_of_unscorable(role, spectra, measure)
    return nearest(queries, library, measure, Candidates(**limits), k, workers, block_size)


def nearest(
    queries: Spectra,
    library: Spectra,
    similarity: Similarity,
    candidates: Candidates,
    k: int,
    workers: int = 1,
    block_size: int | None = None,
) -> Neighbours:
    """`search`, once its settings are resolved."""
    k, workers = checked("k", k, positive_count), checked("workers", workers, positive_count)
    if block_size is not None:
        block_size = checked("block_size", block_size, positive_count)
    if len(queries) * k > MAX_NEIGHBOURS:
        raise InputError(
            f"{k:,} neighbours for each of {len(queries):,} queries exceed the limit of "
            f"{MAX_NEIGHBOURS:,} in all. Ask for fewer, or search fewer queries at a time."
        )
    best = Neighbours.unfilled(len(queries), k)
    # Several blocks for each thread, since some queries cost far more than others.
    share = QUERY_BLOCK_ROWS if workers == 1 else max(len(queries) // (12 * workers), 64)
    query_blocks = blocks(len(queries), block_size or min(share, QUERY_BLOCK_ROWS))
    with ThreadPoolExecutor(workers) as threads:
        for rows in library_blocks(library, block_size):
            block = LibraryBlock.prepare(library[rows], rows.start, similarity, candidates)
            tiles = [(queries[part], block, best[part]) for part in query_blocks]
            list(threads.map(lambda tile: search_tile(*tile), tiles))
    return best


def as_spectra(spectra: Spectra | Iterable[Any]) -> Spectra:
    return spectra if isinstance(spectra, Spectra) else Spectra.from_matchms(spectra)


def _warn_of_unscorable(role: str, spectra: Spectra, similarity: Similarity) -> None:
    reasons = similarity.unscorable(spectra)
    if len(rows := reasons.is_not_null().arg_true()):
        names = ", ".join(map(repr, spectra.metadata["id"][rows[:5]]))
        more = f" and {len(rows) - 5:,} more" if len(rows) > 5 else ""
        warnings.warn(f"Skipped the {role} {names}{more}: {reasons[rows[0]]}.", stacklevel=3)
