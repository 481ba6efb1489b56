"""Jobs that fit and apply the consensus predictor in the benchmark.

They import it only when they run: it brings SciPy's linear algebra, which other jobs do without.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from spectile.code_digests import PACKAGE, digest_of_files
from spectile.matching.tiles import blocks
from spectile.prediction.fingerprints import Prediction
from spectile.spectra import Spectra
from spectile.storage.blocks import load_spectra
from spectile.storage.keys import Key
from spectile.storage.results import Arrays, Store
from spectile.tasks.job import Job, kept_on_worker

if TYPE_CHECKING:
    from spectile.prediction.compounds import Compounds, View
    from spectile.prediction.formulas.ranking import FormulaModel


class LabelledLibrary(NamedTuple):
    spectra: tuple[Key, ...]
    labels: Key  # `fingerprints` and, for each spectrum, its `structure` among them
    places: Key  # of the spectra in the training set, which may be larger


@kept_on_worker(1)
def _compounds(store: Store, library: LabelledLibrary) -> "Compounds":
    from spectile.prediction.compounds import Compounds

    spectra = Spectra.concatenate([load_spectra(store, key) for key in library.spectra])
    labels = store.load(library.labels)
    return Compounds.of(spectra, labels["fingerprints"], labels["structure"])


@kept_on_worker(2)
def _view(store: Store, library: LabelledLibrary, with_formula: bool) -> "View":
    from spectile.prediction.compounds import View

    return View.of(_compounds(store, library), with_formula)


@kept_on_worker(1)
def _formula_model(store: Store, library: LabelledLibrary, unseen: Key) -> "FormulaModel":
    from spectile.prediction.formulas.precedents import Precedents
    from spectile.prediction.formulas.ranking import shipped_model

    own = Precedents.of(_compounds(store, library).spectra)
    return shipped_model().knowing(own, store.load(unseen)["keys"])


@dataclass(frozen=True, kw_only=True)
class PredictorJob(Job):
    """It needs SciPy's linear algebra, and may read the formula model that ships in the package."""

    shipped: str = field(
        default_factory=lambda: digest_of_files((PACKAGE / "prediction").rglob("*.npz"))
    )

    def load_libraries(self) -> None:
        import scipy.linalg  # noqa: F401


@dataclass(frozen=True, kw_only=True)
class FitConsensus(PredictorJob):
    library: LabelledLibrary
    with_formula: bool
    queries: Key
    query_labels: Key

    kind = "predictors"

    def compute(self, store: Store) -> Arrays:
        from spectile.prediction.consensus import Consensus
        from spectile.storage.array_trees import flatten

        labels, queries = store.load(self.query_labels), load_spectra(store, self.queries)
        truths = labels["fingerprints"][labels["structure"]]
        view = _view(store, self.library, self.with_formula)
        return flatten(Consensus.fit(_compounds(store, self.library), view, queries, truths))


@dataclass(frozen=True, kw_only=True)
class ApplyConsensus(PredictorJob):
    """One query block's predictions. No label of a query is among its inputs."""

    library: LabelledLibrary
    by_masses: Key
    by_formula: Key | None  # without it, no formula is used
    unseen: Key | None  # with it, formulas are inferred, by a model that forgets these compounds
    queries: Key

    kind = "predictions"

    def compute(self, store: Store) -> Arrays:
        from spectile.prediction.compounds import BATCH
        from spectile.prediction.consensus import Consensus
        from spectile.prediction.hypotheses import Opine, hypotheses_of, joint_opinion
        from spectile.storage.array_trees import rebuild

        def voter(key: Key, with_formula: bool) -> Opine:
            library = _compounds(store, self.library), _view(store, self.library, with_formula)
            return partial(rebuild(Consensus, store.load(key)).opinion, *library)

        queries, parts = load_spectra(store, self.queries), []
        by_masses = voter(self.by_masses, False)
        by_formula = voter(self.by_formula, True) if self.by_formula else None
        model = _formula_model(store, self.library, self.unseen) if self.unseen else None
        for batch in (queries[part] for part in blocks(len(queries), BATCH)):
            if by_formula is None:
                opinion = by_masses(batch)
            else:
                opinion = joint_opinion(batch, hypotheses_of(batch, model), by_masses, by_formula)
            parts.append(opinion.prediction())
        found = Prediction.concatenate(parts)
        return found._replace(rows=store.load(self.library.places)["places"][found.rows])._asdict()
