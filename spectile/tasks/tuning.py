"""The job that tries several settings on the same spectra."""

from dataclasses import dataclass

import numpy as np

from spectile.matching.methods import Method
from spectile.matching.searcher import nearest
from spectile.neighbours import Neighbours
from spectile.storage.blocks import Block
from spectile.storage.keys import Key
from spectile.storage.results import Arrays, Store
from spectile.tasks.job import Job
from spectile.tasks.searching import spectra_in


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
        found = [Neighbours.unfilled(len(queries), self.k) for _ in self.methods]
        # A block at a time, or each of a worker's threads would hold a copy of the library.
        for block in self.library:
            library = spectra_in(store, block.key)
            for place, method in enumerate(self.methods):
                best = nearest(queries, library, method.similarity, method.candidates, self.k)
                rows = np.where(best.rows < 0, -1, best.rows + block.start)
                found[place] = found[place].merge(Neighbours(rows, best.scores))
        return vars(Neighbours.concatenate(found))
