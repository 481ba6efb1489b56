"""The job that tries several settings on the same spectra."""

from dataclasses import dataclass

import numpy as np

from spectile.matching import nearest
from spectile.methods import Method
from spectile.spectra import Spectra
from spectile.storage.keys import Key
from spectile.storage.results import Arrays, Store
from spectile.tasks.job import Job
from spectile.tasks.searching import spectra_in


@dataclass(frozen=True, kw_only=True)
class Trials(Job):
    """Each method's best k for every query: `rows` and `scores`, one method after the other."""

    queries: Key
    library: tuple[Key, ...]
    methods: tuple[Method, ...]
    k: int

    kind = "trials"

    def compute(self, store: Store) -> Arrays:
        queries = spectra_in(store, self.queries)
        library = Spectra.concatenate([spectra_in(store, key) for key in self.library])
        found = [
            nearest(queries, library, m.similarity, m.candidates, self.k) for m in self.methods
        ]
        return {
            "rows": np.concatenate([best.rows for best in found]),
            "scores": np.concatenate([best.scores for best in found]),
        }
