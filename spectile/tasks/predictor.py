"""Jobs that fit a `Predictor` and apply it."""

from dataclasses import dataclass

from spectile.prediction.examples import Examples
from spectile.prediction.predictor import Predictor
from spectile.remarks import Remarks
from spectile.storage.array_trees import flatten, rebuild
from spectile.storage.blocks import load_spectra
from spectile.storage.keys import Key
from spectile.storage.results import Arrays, Store
from spectile.tasks.consensus import PredictorJob
from spectile.tasks.job import kept_on_worker


@kept_on_worker(1)
def _predictor(store: Store, key: Key) -> Predictor:
    return Predictor.of_arrays(store.load(key))


@dataclass(frozen=True, kw_only=True)
class FitPredictor(PredictorJob):
    examples: Key
    seed: int

    kind = "predictors"

    def compute(self, store: Store) -> Arrays:
        examples = rebuild(Examples, store.load(self.examples))
        return flatten(Predictor.of_examples(examples, Remarks(), self.seed))


@dataclass(frozen=True, kw_only=True)
class ApplyPredictor(PredictorJob):
    """One block of prepared queries. No structure of a query is among its inputs."""

    predictor: Key
    queries: Key
    ppm: float

    kind = "predictions"

    def compute(self, store: Store) -> Arrays:
        queries = load_spectra(store, self.queries)
        return flatten(_predictor(store, self.predictor).answer(queries, self.ppm))
