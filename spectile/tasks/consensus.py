"""Jobs that fit and apply the consensus predictor."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from spectile.spectra import Spectra
from spectile.storage.blocks import load_spectra
from spectile.storage.keys import Key
from spectile.storage.results import Arrays, Store
from spectile.tasks.job import Job, kept_on_worker

# These bring SciPy's linear algebra with them, which the default benchmark does without.
if TYPE_CHECKING:
    from spectile.prediction.compounds import Compounds


class LabelledLibrary(NamedTuple):
    spectra: tuple[Key, ...]
    labels: Key  # `fingerprints` and, for each spectrum, its `structure` among them
    with_formula: bool

    @property
    def is_large(self) -> bool:
        """It is held whole, so a worker keeps only one such."""
        return len(self.spectra) > 1


def _load(store: Store, library: LabelledLibrary) -> "Compounds":
    from spectile.prediction.compounds import Compounds

    spectra = Spectra.concatenate([load_spectra(store, key) for key in library.spectra])
    labels = store.load(library.labels)
    return Compounds(spectra, labels["fingerprints"], labels["structure"], library.with_formula)


_small, _large = kept_on_worker(2)(_load), kept_on_worker(1)(_load)


def _compounds(store: Store, library: LabelledLibrary) -> "Compounds":
    return (_large if library.is_large else _small)(store, library)


class _WithSciPy(Job):
    def load_libraries(self) -> None:
        import scipy.linalg  # noqa: F401


@dataclass(frozen=True, kw_only=True)
class FitConsensus(_WithSciPy):
    library: LabelledLibrary
    queries: Key
    query_labels: Key

    kind = "predictors"

    def compute(self, store: Store) -> Arrays:
        from spectile.prediction.consensus import Consensus

        labels, queries = store.load(self.query_labels), load_spectra(store, self.queries)
        truths = labels["fingerprints"][labels["structure"]]
        return Consensus.fit(_compounds(store, self.library), queries, truths).arrays()


@dataclass(frozen=True, kw_only=True)
class ApplyConsensus(_WithSciPy):
    """One query block's predictions. No label of a query is among its inputs."""

    library: LabelledLibrary
    predictor: Key
    queries: Key

    kind = "predictions"

    def compute(self, store: Store) -> Arrays:
        from spectile.prediction.consensus import Consensus

        predictor = Consensus.of_arrays(store.load(self.predictor))
        queries = load_spectra(store, self.queries)
        return predictor.predict(_compounds(store, self.library), queries)._asdict()
