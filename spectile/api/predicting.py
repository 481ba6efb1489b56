"""What the verbs that use a `Predictor` share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from spectile.api.options import Option
from spectile.api.verb import Arguments
from spectile.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from spectile.api.run import Run
    from spectile.matching.library import Library
    from spectile.prediction.predictor import Predictor
    from spectile.prediction.tables import Tables
    from spectile.spectra import Spectra


def predictor_option(
    help: str = "For --unknowns, a predictor that predict saved. By default one is fitted anew.",
) -> Any:
    return Option(None, help, kind="object", metavar="FILE")


def given_predictor(run: Run[Any], source: Any) -> Predictor | None:
    """From a file, or the object itself."""
    if source is None:
        return None
    from spectile.prediction.predictor import Predictor

    if isinstance(source, str):
        return Predictor.load(source)
    if not isinstance(source, Predictor):
        raise InputError(f"--predictor must be a Predictor or its file, not {source!r}.")
    run.resolved(predictor=repr(source))
    return source


def answered(
    run: Run[Any],
    queries: Spectra,
    library: Any,
    predictor: Predictor | None,
    ppm: float,
    seed: int,
) -> tuple[Predictor, Tables]:
    """`Predictor.answer` for prepared queries, after fitting on the library if there is need."""
    from spectile.prediction.predictor import Predictor, read_spectra

    if not run.is_flow:
        predictor = predictor or Predictor.fit(library, seed)
        return predictor, predictor.answer(queries, ppm, run.workers)
    from spectile.plans.predictions import answer_in_jobs, fit_in_jobs, put_predictor

    if predictor is None:
        predictor, key = fit_in_jobs(run.jobs, read_spectra(library), seed)
    else:
        key = put_predictor(run.jobs, predictor)
    return predictor, answer_in_jobs(run.jobs, key, queries, ppm)


def check_unknowns(arguments: Arguments) -> None:
    if arguments["predictor"] is not None and not arguments["unknowns"]:
        raise InputError("--predictor is for --unknowns. Add that, or leave it out.")


def predict_unknowns(
    run: Run[Any], spectra: Spectra, library: Library | None, predictor: Predictor | None
) -> pl.DataFrame:
    """Each spectrum's best formula and analogue; its formula alone if there is no predictor."""
    from spectile.formats.reading import Reading
    from spectile.identification.unknowns import best_formulas, best_predictions, nothing_predicted
    from spectile.prediction.examples import SmallLibraryError, prepared_queries, query_faults
    from spectile.prediction.formulas.ions import PPM
    from spectile.prediction.formulas.ranking import shipped_model
    from spectile.prediction.hypotheses import hypotheses_of

    if not (faults := query_faults(spectra)).null_count():
        run.note(f"--unknowns can predict no spectrum. The first: {faults[0]}.")
        return nothing_predicted(len(spectra))
    prepared = prepared_queries(Reading.of(spectra), use_formula=True)[0]
    if library is not None or predictor is not None:
        try:
            predictor, tables = answered(run, prepared, library, predictor, PPM, seed=0)
        except SmallLibraryError as error:
            run.note(f"--unknowns gives formulas, but no analogues. {error}")
        else:
            return best_predictions(predictor.named(prepared, tables)["predictions"])
    hypotheses = hypotheses_of(prepared, shipped_model())
    return best_formulas(hypotheses, len(spectra))
