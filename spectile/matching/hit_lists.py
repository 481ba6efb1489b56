"""Searches for very many hits, in which memory follows the hits and not their limit."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from spectile.arrays import Floats, Ints, gather, offsets_of
from spectile.matching.library import Library
from spectile.matching.passes import Method
from spectile.matching.searcher import Searcher, check_memory
from spectile.matching.tiles import blocks
from spectile.neighbours import Neighbours
from spectile.spectra import Spectra

PLACES_AT_A_TIME = 2**22  # queries x k, at 16 bytes each
MOST_HELD_WHOLE = 4  # times that; lists take longer, since full ones are searched again
SHALLOW, FIRST_DEPTH = 256, 1024
DEEPENING = 16
BYTES_A_HIT = 48  # while the lists are put in order


@dataclass(frozen=True, eq=False)
class HitLists:
    """As `Neighbours`, but ragged, and without those that score 0."""

    offsets: Ints  # (queries + 1,)
    rows: Ints
    scores: Floats

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, queries: slice) -> Neighbours:
        """As wide as the longest of their lists."""
        start, stop, _ = queries.indices(len(self))
        sizes = np.diff(self.offsets[start : stop + 1])
        found = Neighbours.unfilled(len(sizes), max(sizes.max(initial=0), 1))
        is_filled = np.arange(found.rows.shape[1]) < sizes[:, None]
        own = slice(self.offsets[start], self.offsets[stop])
        found.rows[is_filled], found.scores[is_filled] = self.rows[own], self.scores[own]
        return found

    @property
    def sizes(self) -> Ints:
        return np.diff(self.offsets)

    def first(self, k: int) -> Neighbours:
        """Each query's best k of these."""
        found = Neighbours.unfilled(len(self), k)
        queries, places = np.nonzero(np.arange(k) < self.sizes[:, None])
        own = self.offsets[queries] + places
        found.rows[queries, places], found.scores[queries, places] = (
            self.rows[own],
            self.scores[own],
        )
        return found

    def blocks(self, most_places: int) -> list[slice]:
        """Runs of queries that take at most so many places as `Neighbours`, or are one query."""
        cuts, start, width = [], 0, 1
        for query, size in enumerate(self.sizes.tolist()):
            if query > start and (query + 1 - start) * max(width, size) > most_places:
                cuts.append(slice(start, query))
                start, width = query, 1
            width = max(width, size)
        return [*cuts, slice(start, len(self))]


def is_deep(queries: int, k: int) -> bool:
    """Whether `hit_lists` would take much less memory than k places for each query."""
    return k > SHALLOW and queries * k > MOST_HELD_WHOLE * PLACES_AT_A_TIME


def hit_lists(
    searcher: Searcher, queries: Spectra, library: Library, method: Method, most: int, title: str
) -> HitLists:
    """Up to `most` hits for each query. One whose list comes back full is searched deeper."""
    can_be_negative = any(own.embeds or own.ceiling > 1 for own in method.similarities())
    k = min(max(min(PLACES_AT_A_TIME // max(len(queries), 1), FIRST_DEPTH), DEEPENING), most)
    if most <= FIRST_DEPTH:  # most such lists fill, and would be searched twice
        k = most
    waiting, none = np.arange(len(queries)), np.empty(0, np.int64)
    settled, sizes, rows, scores = [none], [none], [none], [np.empty(0)]
    while len(waiting):
        full = []
        for cut in blocks(len(waiting), max(PLACES_AT_A_TIME // k, 1)):
            own = waiting[cut]
            [found] = searcher(queries[own], library, [method], k, f"{title}, best {k:,}")
            is_hit = found.is_hit()
            # After a score of 0, only a negative one can be a hit.
            is_full = (found.rows[:, -1] >= 0 if can_be_negative else is_hit[:, -1]) & (k < most)
            is_hit[is_full] = False
            full.append(own[is_full])
            settled.append(own[~is_full])
            sizes.append(is_hit.sum(axis=1)[~is_full])
            rows.append(found.rows[is_hit])
            scores.append(found.scores[is_hit])
            total = sum(map(len, rows))
            check_memory(total * BYTES_A_HIT, f"The first {total:,} hits", "Raise --min-score")
        waiting, k = np.concatenate(full), min(k * DEEPENING, most)
    places, offsets = gather(offsets_of(np.concatenate(sizes)), np.argsort(np.concatenate(settled)))
    return HitLists(offsets, np.concatenate(rows)[places], np.concatenate(scores)[places])
