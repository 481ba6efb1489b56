"""Jobs that search."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from spectile.baselines.guard import check_against_matchms
from spectile.matching.candidates import Candidates
from spectile.matching.methods import Method
from spectile.matching.tiles import LibraryBlock, search_blocks
from spectile.neighbours import Neighbours
from spectile.similarities.similarity import Similarity
from spectile.spectra import Spectra
from spectile.storage.blocks import Block, load_spectra
from spectile.storage.embeddings import load_embedded
from spectile.storage.keys import Key
from spectile.storage.results import Arrays, Store
from spectile.tasks.job import Job, kept_on_worker

KEPT_LIBRARY_BLOCKS = 4

spectra_in = kept_on_worker(KEPT_LIBRARY_BLOCKS)(load_spectra)


@kept_on_worker(KEPT_LIBRARY_BLOCKS)
def _prepared(
    store: Store, block: Block, similarity: Similarity, _identity: str, candidates: Candidates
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
        queries = Spectra.concatenate([self.load(store, key) for key in self.queries])
        library = (self.prepared(store, block) for block in self.library)
        return vars(search_blocks(queries, library, self.k))

    def load(self, store: Store, key: Key) -> Spectra:
        return spectra_in(store, key)

    def prepared(self, store: Store, block: Block) -> LibraryBlock:
        similarity = self.similarity
        return _prepared(store, block, similarity, similarity.identity(), self.candidates)


@dataclass(frozen=True, kw_only=True)
class SearchEmbedded(Search):
    """A search in blocks of embeddings. One library block is in memory at a time."""

    def load(self, store: Store, key: Key) -> Spectra:
        return load_embedded(store, key)

    def prepared(self, store: Store, block: Block) -> LibraryBlock:
        spectra = load_embedded(store, block.key)
        return LibraryBlock.prepare(spectra, block.start, self.similarity, self.candidates)


@dataclass(frozen=True, kw_only=True)
class Trials(Job):
    """Each method's best k for every query: `rows` and `scores`, one method after the other."""

    queries: Key
    library: tuple[Block, ...]
    methods: tuple[Method, ...]
    k: int

    kind = "trials"

    def compute(self, store: Store) -> Arrays:
        queries = spectra_in(store, self.queries)
        found = [search_blocks(queries, self._blocks(store, m), self.k) for m in self.methods]
        return vars(Neighbours.concatenate(found))

    def _blocks(self, store: Store, method: Method) -> Iterator[LibraryBlock]:
        # Not kept on the worker, since a trial's method is used once.
        for block in self.library:
            spectra = spectra_in(store, block.key)
            yield LibraryBlock.prepare(spectra, block.start, method.similarity, method.candidates)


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
