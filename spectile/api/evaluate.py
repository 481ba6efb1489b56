"""How often a search names the right compound."""

from typing import TYPE_CHECKING, Any

from spectile.api.options import (
    AnySpectra,
    config_option,
    file_option,
    option,
    seed_option,
    settings_but,
    similarity_option,
    spectra_argument,
)
from spectile.api.verb import verb
from spectile.parameters import count_between

if TYPE_CHECKING:
    from spectile.api.run import Run
    from spectile.results.accuracy import Accuracy


@verb(
    "evaluation",
    "The folder for the tables and the plot.",
    settings=settings_but("seed", "evaluator", "members"),
    in_process=True,
)
def evaluate(
    run: "Run[Accuracy]",
    queries: AnySpectra = spectra_argument("Spectra of known compounds."),
    library: AnySpectra = spectra_argument("The reference spectra.", repeat=True),
    similarity: Any = similarity_option(repeat=True),
    *,
    config: Any = config_option(repeat=True),
    top: int = option(10, "The last rank of the curve.", count_between(10, 1000), metavar="N"),
    keep_copies: bool = option(False, "Let a query match its own copy in the library."),
    identify: bool = option(
        False, "Measure identify's error too. It is measured anyway if no setting is given."
    ),
    refit: bool = option(False, "Refit identify's confidence model, and write confidence.json."),
    confidence: str | None = file_option("Measure identify with this confidence model."),
    seed: int = seed_option("For the bootstrap."),
    **settings: Any,
) -> "Accuracy":
    """Measure top-1, 5 and 10 accuracy on queries whose compounds are known.

    A hit is right if it has the first block of the query's InChIKey, or else its whole name.
    A query's own copy in the library is left out. All methods get the first one's candidates.
    It also gives the real error of identify beside the stated one.
    """
    from spectile.evaluation.accuracy import evaluate_methods
    from spectile.evaluation.truth import Truth
    from spectile.identification.measuring import Measurement, Standards
    from spectile.identification.ranking import chosen_identifiers
    from spectile.matching.configs import compared_layers
    from spectile.matching.methods import Pairing
    from spectile.results.accuracy import Accuracy

    layers = compared_layers(similarity, config, settings)
    identify = identify or refit or bool(confidence) or not (similarity or config or settings)
    identifiers = chosen_identifiers(confidence=confidence)
    run.claim(Accuracy, Accuracy.identify_files(identify, refit))
    pairing = Pairing(run.read(queries, "Queries").spectra, run.library(library))
    methods = {title: run.method(pairing, layer) for title, layer in layers.items()}
    if keep_copies:
        truth = Truth.of(pairing.queries, pairing.library)
    else:
        truth = Truth.without_copies(pairing)
    run.note(*truth.notes())
    run.tell(*(f"{title}: {method.describe()}." for title, method in methods.items()))
    run.resolved(methods={title: method.settings() for title, method in methods.items()})
    found = evaluate_methods(pairing, truth, methods, run.searcher, top, seed)
    measured = None
    if identify:
        standards = Standards.of(pairing.queries, pairing.library, truth, run.searcher, identifiers)
        measured = Measurement.of(standards, "given" if confidence else "shipped", refit, seed)
    return Accuracy(
        record=run.record,
        methods=methods,
        by_rank=found.by_rank,
        by_query=found.by_query,
        identification=measured,
    )
