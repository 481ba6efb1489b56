"""Library search in this process, on threads."""

import logging
import os
import sys
import warnings
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from spectile.errors import InputError
from spectile.matching.methods import Pairing
from spectile.matching.tiles import (
    Candidates,
    LibraryBlock,
    Pools,
    blocks,
    library_blocks,
    search_tile,
)
from spectile.neighbours import Neighbours
from spectile.parameters import checked, positive_count
from spectile.similarities.similarity import Similarity
from spectile.spectra import Spectra

MAX_NEIGHBOURS = 10**9  # queries x k, at 16 bytes each
QUERY_BLOCK_ROWS = 2**14


def search(
    queries: Spectra | Iterable[Any],
    library: Spectra | Iterable[Any],
    similarity: str = "auto",
    k: int = 10,
    *,
    workers: int = 1,
    block_size: int | None = None,
    **settings: Any,
) -> Neighbours:
    """Each query's `k` most similar library spectra, exactly as brute force would rank them.

    `queries` and `library` are `Spectra` or lists of matchms spectra. `settings` are those of the
    similarity, such as `tolerance`, and of the candidates, such as `precursor_tolerance`.
    `auto` chooses by the spectra, and logs its choice to the logger `spectile`.
    Neither `workers` (threads) nor `block_size` (rows in a block) changes the result.
    A spectrum that cannot be scored is named in a warning; it has no neighbour and is none.
    """
    queries, library = as_spectra(queries), as_spectra(library)
    method = Pairing(queries, library).method(similarity, settings)
    logging.getLogger("spectile").info("Searching with %s", method.describe())
    for note in (*method.notes, *unscorable_notes(queries, library, method.similarity)):
        warnings.warn(note, stacklevel=2)
    return nearest(queries, library, method.similarity, method.candidates, k, workers, block_size)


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
    k, workers = checked_k(k, len(queries)), checked("workers", workers, positive_count)
    if block_size is not None:
        block_size = checked("block_size", block_size, positive_count)
    best, reached = Neighbours.unfilled(len(queries), k), None
    if candidates != Candidates():
        # A few queries with a window reach little of a library, and the rest need not be prepared.
        rows = Pools.of(library, similarity, candidates).reached(queries)
        if 2 * len(rows) < len(library):
            library, reached = library[rows], np.append(rows, -1)
    # Several blocks for each thread, since some queries cost far more than others.
    share = QUERY_BLOCK_ROWS if workers == 1 else max(len(queries) // (12 * workers), 64)
    query_blocks = blocks(len(queries), block_size or min(share, QUERY_BLOCK_ROWS))
    with ThreadPoolExecutor(workers) as threads:
        for cut in library_blocks(library, block_size):
            block = LibraryBlock.prepare(library[cut], cut.start, similarity, candidates)
            tiles = [(queries[part], block, best[part]) for part in query_blocks]
            list(threads.map(lambda tile: search_tile(*tile), tiles))
    return best if reached is None else Neighbours(reached[best.rows], best.scores)


def checked_k(k: int, queries: int) -> int:
    k = int(checked("k", k, positive_count))
    if queries * k > MAX_NEIGHBOURS:
        raise InputError(
            f"{k:,} neighbours for each of {queries:,} queries exceed the limit of "
            f"{MAX_NEIGHBOURS:,} in all. Ask for fewer, or search fewer queries at a time."
        )
    return k


def all_cores() -> int:
    """The cores that this process may use, which on a cluster's node are not all that it has."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def as_spectra(spectra: Spectra | Iterable[Any]) -> Spectra:
    return spectra if isinstance(spectra, Spectra) else Spectra.from_matchms(spectra)


def unscorable_notes(queries: Spectra, library: Spectra, similarity: Similarity) -> list[str]:
    """Sentences that name the spectra which a similarity cannot score, or not well."""
    notes = []
    for role, spectra in (("queries", queries), ("library spectra", library)):
        notes += [f"Of the {role}, {doubt}." for doubt in similarity.cautions(spectra)]
        reasons = similarity.unscorable(spectra)
        for reason in reasons.drop_nulls().unique(maintain_order=True)[:5]:
            ids = spectra.metadata["id"].filter(reasons == reason)
            more = f" and {len(ids) - 5:,} more" if len(ids) > 5 else ""
            notes.append(f"Skipped the {role} {', '.join(map(repr, ids[:5]))}{more}: {reason}.")
    return notes
