"""Jobs that search."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spectile.baselines.guard import check_against_matchms
from spectile.matching.tiles import Candidates, LibraryBlock, search_tile
from spectile.neighbours import Neighbours
from spectile.similarities.similarity import Similarity
from spectile.storage.blocks import Block, load_spectra
from spectile.storage.keys import Key
from spectile.storage.results import Arrays, Store
from spectile.tasks.job import Job, kept_on_worker

KEPT_LIBRARY_BLOCKS = 4

spectra_in = kept_on_worker(KEPT_LIBRARY_BLOCKS)(load_spectra)


@kept_on_worker(KEPT_LIBRARY_BLOCKS)
def _prepared(
    store: Store, block: Block, similarity: Similarity, candidates: Candidates
) -> LibraryBlock:
    return LibraryBlock.prepare(spectra_in(store, block.key), block.start, similarity, candidates)


@dataclass(frozen=True, kw_only=True)
class Search(Job):
    """The best k of some library blocks for some query blocks."""

    queries: tuple[Key, ...]
    library: tuple[Block, ...]
    similarity: Similarity
    candidates: Candidates
    k: int

    kind = "neighbours"

    def compute(self, store: Store) -> Arrays:
        queries = [spectra_in(store, key) for key in self.queries]
        parts = [Neighbours.unfilled(len(block), self.k) for block in queries]
        for stored in self.library:
            library = _prepared(store, stored, self.similarity, self.candidates)
            for block, best in zip(queries, parts, strict=True):
                search_tile(block, library, best)
        return vars(Neighbours.concatenate(parts))


@dataclass(frozen=True, kw_only=True)
class Guard(Job):
    """Fails unless our kernels score the pairs (queries[i], library[i]) as matchms does."""

    queries: Key
    library: Key
    similarities: tuple[Any, ...]  # that matchms also has

    kind = "guards"

    def compute(self, store: Store) -> Arrays:
        queries, library = load_spectra(store, self.queries), load_spectra(store, self.library)
        differences = check_against_matchms(self.similarities, queries, library)
        return {"largest_difference": np.array(differences)}
