"""The way to search that every verb is handed: on threads here, or in a flow's jobs."""

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from spectile.errors import InputError
from spectile.matching.library import Library
from spectile.matching.methods import Method
from spectile.neighbours import Neighbours
from spectile.progress import Progress
from spectile.spectra import Spectra

MAX_NEIGHBOURS = 10**9  # queries x k, at 16 bytes each


class Searcher(Protocol):
    def __call__(
        self, queries: Spectra, library: Library, methods: Sequence[Method], k: int, title: str
    ) -> Iterator[Neighbours]:
        """Each query's best k under each method in turn. `title` names the work for people."""


@dataclass(frozen=True)
class ThreadSearcher:
    """Searches in this process."""

    workers: int = 1
    block_size: int | None = None

    def __call__(
        self, queries: Spectra, library: Library, methods: Sequence[Method], k: int, title: str
    ) -> Iterator[Neighbours]:
        check_neighbour_count(k, len(queries))
        with Progress(title, len(methods), "methods") as progress:
            for method in methods:
                yield library.nearest(
                    queries, method.similarity, method.candidates, k, self.workers, self.block_size
                )
                if len(methods) > 1:
                    progress.advance()


def check_neighbour_count(k: int, queries: int) -> None:
    if queries * k > MAX_NEIGHBOURS:
        raise InputError(
            f"{k:,} neighbours for each of {queries:,} queries exceed the limit of "
            f"{MAX_NEIGHBOURS:,} in all. Ask for fewer, or search fewer queries at a time."
        )


def all_cores() -> int:
    """The cores that this process may use, which on a cluster's node are not all that it has."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
