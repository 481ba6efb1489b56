"""From spectra to names, at a stated error rate."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from spectile.api.options import AnySpectra, file_option, option, spectra_argument
from spectile.api.predicting import (
    check_unknowns,
    given_predictor,
    predict_unknowns,
    predictor_option,
)
from spectile.api.retention import indexed, ladder_option
from spectile.api.study import check_study, group_option, read_study, samples_option, table_option
from spectile.api.verb import Arguments, verb
from spectile.identification.levels import error_rate
from spectile.parameters import PARAMETERS, column_phase, tolerance

if TYPE_CHECKING:
    from spectile.api.run import Run
    from spectile.results.identifications import Identifications


def _check(arguments: Arguments) -> None:
    check_study(arguments)
    check_unknowns(arguments)


@verb("identified", "The folder for the tables and the report.", in_process=True, check=_check)
def identify(
    run: "Run[Identifications]",
    queries: AnySpectra = spectra_argument("The spectra to identify."),
    library: AnySpectra = spectra_argument("The reference spectra.", repeat=True),
    *,
    fdr: float = option(
        0.05, "The share of accepted names that may be wrong.", error_rate, metavar="SHARE"
    ),
    table: str | None = table_option(),
    samples: str | None = samples_option(),
    group: list[str] = group_option(),
    precursor_tolerance: str | float | None = option(
        None,
        "How far a candidate's precursor may lie: in Da, or as 10ppm. By default as in search.",
        lambda value: str(tolerance(value)),
    ),
    ladder: str | None = ladder_option(),
    phase: str | None = option(None, PARAMETERS["phase"].help, column_phase, metavar="NAME"),
    confidence: str | None = file_option("A confidence model that evaluate refitted."),
    unknowns: bool = option(False, "Add the best formula and analogue to each unnamed feature."),
    predictor: Any = predictor_option(),
) -> "Identifications":
    """Name the features whose library match is sure enough, and say why the others are not.

    Each candidate compound gets a probability from the evidence of all its spectra. With --store
    or --scheduler the search runs as a flow that can resume.
    """
    from spectile.identification.ranking import adduct_hints, chosen_identifiers, rank_candidates
    from spectile.identification.verdicts import Features
    from spectile.results.identifications import Identifications

    identifiers = chosen_identifiers(precursor_tolerance, confidence, phase)
    run.claim(Identifications, Identifications.STUDY_FILES if table else ())
    predictor = given_predictor(run, predictor)
    reading, adducts = run.read(queries, "Queries"), None
    if study := read_study(run, reading.spectra, table, samples, group):
        adducts = study.adducts.fill_null(adduct_hints(reading.spectra))
        reading = replace(reading, spectra=study.spectra)
    reading = indexed(run, reading, ladder)  # the table may have given the retention times
    library = run.library(library)
    ranking = rank_candidates(reading.spectra, library, run.searcher, adducts, identifiers)
    run.tell(*ranking.findings)
    features, predicted = Features.of(ranking), None
    if unknowns:
        rows = features.table["query_row"].to_numpy()
        predicted = predict_unknowns(run, reading.spectra[rows], library, predictor)
    return Identifications(
        record=run.record,
        queries=reading,
        library=library,
        ranking=ranking,
        features=features,
        fdr=fdr,
        study=study,
        unknowns=predicted,
    )
