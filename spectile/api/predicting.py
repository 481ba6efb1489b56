"""What the verbs that use a `Predictor` share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from spectile.api.options import Option
from spectile.errors import InputError

if TYPE_CHECKING:
    from spectile.api.run import Run
    from spectile.prediction.predictor import Predictor
    from spectile.prediction.tables import Tables
    from spectile.spectra import Spectra


def predictor_option(help: str) -> Any:
    return Option(None, help, kind="object", metavar="FILE")


def given_predictor(run: Run[Any], source: Any) -> Predictor:
    """From a file, or the object itself."""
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
