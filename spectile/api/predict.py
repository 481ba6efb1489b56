"""Fingerprints for unknown spectra, with a confidence that is calibrated on the library."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from spectile.api.options import AnySpectra, file_option, option, seed_option, spectra_argument
from spectile.api.verb import verb
from spectile.parameters import positive_count

if TYPE_CHECKING:
    from spectile.api.run import Run
    from spectile.results.predictions import Predictions


@verb("predictions", "The folder for the predictions.", places=("store", "workers", "scheduler"))
def predict(
    run: "Run[Predictions]",
    queries: AnySpectra = spectra_argument("Spectra with precursor m/z, and formulas if known."),
    library: AnySpectra = spectra_argument("Spectra with structures.", repeat=True),
    *,
    candidates: str | None = file_option(
        "Structures to rank: a list of SMILES, or MassSpecGym's candidate JSON."
    ),
    top_k: int = option(
        20,
        "How many of a query's candidates to list.",
        positive_count,
        aliases=("top",),
        metavar="N",
    ),
    same_formula: bool = option(False, "Rank only the candidates of a query's formula, if given."),
    formula: bool = option(
        True, "Predict with a query's formula where it has one.", saved_as="use_formula"
    ),
    seed: int = seed_option("For the choice of the library compounds that are held out."),
) -> "Predictions":
    """Predict the fingerprints of queries from a library of spectra with structures.

    Each prediction comes with its neighbours, its annotated peaks, and a confidence: the Jaccard
    index that such predictions reach on compounds held out of the library.
    """
    from spectile.formats.candidates import read_candidates
    from spectile.plans.predictions import predict_fingerprints
    from spectile.plans.retrieval import retrieve
    from spectile.prediction.tables import prediction_tables
    from spectile.results.predictions import Predictions

    run.claim(Predictions, ["candidates.csv", "hit_rates.csv"] if candidates else [])
    lists = read_candidates(Path(candidates)) if candidates else None
    asked, known = run.read(queries, "Queries"), run.read(library, "Library")
    found = predict_fingerprints(run.jobs, asked, known, formula, seed)
    run.remark(found.remarks)
    ranked: dict[str, Any] = {}
    if candidates and lists is not None:
        ranked, remarks = retrieve(
            run.jobs, found.queries, found.parts, lists, candidates, same_formula, top_k
        )
        run.remark(remarks)
    tables = prediction_tables(found.queries, found.reasons, found.library, found.parts, ranked)
    return Predictions(record=run.record, tables=tables)
