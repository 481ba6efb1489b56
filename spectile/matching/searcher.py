"""The way to search that every verb is handed: on threads here, or in a flow's jobs."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from spectile.errors import InputError
from spectile.matching.library import Library
from spectile.matching.passes import Method, Pass
from spectile.neighbours import Neighbours
from spectile.progress import Progress
from spectile.spectra import Spectra
from spectile.spectra.judging import judged
from spectile.spectra.kinds import sort_codes

MAX_NEIGHBOURS = 10**9  # queries x k
BYTES_A_NEIGHBOUR = 16
SURELY_FREE_BYTES = 2**26


class Searcher(ABC):
    """Merges the passes of each method. A subclass says where a pass runs."""

    def __call__(
        self, queries: Spectra, library: Library, methods: Sequence[Method], k: int, title: str
    ) -> Iterator[Neighbours]:
        """Each query's best k under each method in turn. `title` names the work for people."""
        check_neighbour_count(k, len(queries))
        if all(method.mixed is None for method in methods):
            passes = [own for method in methods for own in method.passes]
            return self.search_passes(queries, library, passes, k, title)
        return self._merged(judged(queries), library, methods, k, title)

    @abstractmethod
    def search_passes(
        self, queries: Spectra, library: Library, passes: Sequence[Pass], k: int, title: str
    ) -> Iterator[Neighbours]:
        """The best k of all these queries under each pass in turn."""

    def _merged(
        self, queries: Spectra, library: Library, methods: Sequence[Method], k: int, title: str
    ) -> Iterator[Neighbours]:
        # The passes of all methods that take the same queries go together, as one batch of work.
        batches: dict[tuple[int, ...] | None, list[Pass]] = {}
        for method in methods:
            for own in method.passes:
                batches.setdefault(own.query_sorts, []).append(own)
        codes, searches = sort_codes(queries), {}
        for number, (sorts, passes) in enumerate(batches.items(), 1):
            if len(rows := np.flatnonzero(passes[0].takes(codes))):
                part = queries if len(rows) == len(queries) else queries[rows]
                name = title if len(batches) == 1 else f"{title}, part {number}"
                searches[sorts] = rows, self.search_passes(part, library, passes, k, name)
        for method in methods:
            best = Neighbours.unfilled(len(queries), k)
            for own in method.passes:
                if own.query_sorts in searches:
                    rows, found = searches[own.query_sorts]
                    both = best[rows].merge(next(found))
                    best.rows[rows], best.scores[rows] = both.rows, both.scores
            yield best


@dataclass(frozen=True)
class ThreadSearcher(Searcher):
    """Searches in this process."""

    workers: int = 1
    block_size: int | None = None

    def search_passes(
        self, queries: Spectra, library: Library, passes: Sequence[Pass], k: int, title: str
    ) -> Iterator[Neighbours]:
        with Progress(title, len(passes), "searches") as progress:
            for own in passes:
                yield library.nearest(
                    queries, own.similarity, own.candidates, k, self.workers, self.block_size
                )
                if len(passes) > 1:
                    progress.advance()


def check_neighbour_count(k: int, queries: int, holds: bool = True) -> None:
    """Unless it `holds` them all at once, the memory that is free does not matter."""
    if queries * k > MAX_NEIGHBOURS:
        raise InputError(
            f"{k:,} neighbours for each of {queries:,} queries exceed the limit of "
            f"{MAX_NEIGHBOURS:,} in all. Ask for fewer, or search fewer queries at a time."
        )
    if holds and queries * k * BYTES_A_NEIGHBOUR > SURELY_FREE_BYTES:
        what = f"{k:,} neighbours for each of {queries:,} queries"
        check_memory(queries * k * BYTES_A_NEIGHBOUR, what, "Ask for fewer")


def check_memory(needed: int, what: str, remedy: str) -> None:
    """Refuse in words what the system would otherwise end by killing the process."""
    if needed > SURELY_FREE_BYTES:
        import psutil

        if needed > (free := psutil.virtual_memory().available):
            raise InputError(
                f"{what} need {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB are "
                f"free. {remedy}, or search fewer queries at a time."
            )


def all_cores() -> int:
    """The cores that this process may use, which on a cluster's node are not all that it has."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
