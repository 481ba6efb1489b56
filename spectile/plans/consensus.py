"""Submit the consensus predictor's jobs, for the benchmark and for `predict`."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from spectile.arrays import Ints
from spectile.baselines.tables import Labels
from spectile.matching.tiles import blocks, library_blocks
from spectile.plans.jobs import Jobs
from spectile.prediction.fingerprints import Prediction
from spectile.spectra import Spectra
from spectile.storage.blocks import put_blocks, put_spectra
from spectile.storage.keys import Key
from spectile.tasks.consensus import ApplyConsensus, FitConsensus, LabelledLibrary

# Whatever the block size: a matrix product's last digits depend on its shape.
QUERY_ROWS = 4096
MOST_FITTED = 4096  # validation spectra; more bring little but time and memory


def put_labels(jobs: Jobs, labels: Labels, rows: Ints, title: str) -> Key:
    """Store the labels of these rows, and of no other."""
    used, structure = np.unique(labels.structures(rows), return_inverse=True)
    arrays = {"fingerprints": labels.fingerprints[used], "structure": structure}
    return jobs.store.put("labels", arrays, title)


def at_most(rows: Ints, count: int) -> Ints:
    """A fixed random sample, in the order given."""
    return rows[np.sort(np.random.default_rng(0).permutation(len(rows))[:count])]


@dataclass(frozen=True, eq=False)
class ConsensusJobs:
    jobs: Jobs
    spectra: Spectra
    labels: Labels
    with_formula: bool
    title: str

    def library(self, rows: Ints) -> LabelledLibrary:
        spectra, title = self.spectra[rows], f"{self.title}, library"
        stored = put_blocks(self.jobs.store, spectra, library_blocks(spectra), title)
        labels = put_labels(self.jobs, self.labels, rows, f"{title} labels")
        return LabelledLibrary(tuple(block.key for block in stored), labels, self.with_formula)

    def fit(self, library: LabelledLibrary, validation: Spectra, rows: Ints) -> Key:
        """`rows` are those of the validation spectra's labels."""
        some, title = at_most(np.arange(len(rows)), MOST_FITTED), f"{self.title}, validation"
        stored = put_spectra(self.jobs.store, validation[some], title)
        job = FitConsensus(
            title=f"{self.title}, fit",
            library=library,
            queries=stored,
            query_labels=put_labels(self.jobs, self.labels, rows[some], f"{title} labels"),
        )
        return self.jobs.submit("Consensus", job, self._earlier(library))

    def apply(
        self, library: LabelledLibrary, predictor: Key, queries: Spectra, role: str = "queries"
    ) -> list[Key]:
        title, keys, earlier = f"{self.title}, {role}", [], self._earlier(library)
        for block in put_blocks(self.jobs.store, queries, blocks(len(queries), QUERY_ROWS), title):
            job = ApplyConsensus(
                title=f"{title} {block.span}",
                library=library,
                predictor=predictor,
                queries=block.key,
            )
            keys.append(self.jobs.submit("Consensus", job, earlier))
        return keys

    def _earlier(self, library: LabelledLibrary) -> list[Key]:
        """Jobs to wait for, so that a worker's threads do not hold a large library each."""
        kinds = FitConsensus.kind, ApplyConsensus.kind
        return [key for key in self.jobs.titles if library.is_large and key.startswith(kinds)]


def load_prediction(jobs: Jobs, keys: list[Key]) -> Prediction:
    return Prediction.concatenate(Prediction(**jobs.load(key)) for key in keys)
