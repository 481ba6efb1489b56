"""What unknown compounds are like: formulas, analogues, substructures and fingerprints."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spectile.api.options import (
    AnySpectra,
    device_option,
    file_option,
    option,
    seed_option,
    spectra_argument,
)
from spectile.api.predicting import answered, given_predictor, predictor_option
from spectile.api.verb import Arguments, verb
from spectile.errors import InputError
from spectile.parameters import number, positive_count

if TYPE_CHECKING:
    from spectile.api.run import Run
    from spectile.results.predictions import Predictions


def _ppm(value: Any) -> float:
    """A wider window lets in more formulas than fragments can tell apart."""
    ppm = number(value.lower().removesuffix("ppm") if isinstance(value, str) else value)
    if not 0.5 <= ppm <= 50:
        raise ValueError("a number from 0.5 to 50")
    return ppm


def _check_sources(arguments: Arguments) -> None:
    if arguments["library"] is None and arguments["predictor"] is None:
        raise InputError("predict needs a library of spectra with structures, or a --predictor.")
    if arguments["library"] is not None and arguments["predictor"] is not None:
        raise InputError(
            "Give a library or a --predictor, not both: a predictor holds its library."
        )
    if arguments["model"]:
        from spectile.models.sources import ModelSource

        ModelSource.checked(arguments["model"], "ms2deepscore")


@verb(
    "predictions",
    "The folder for the predictions.",
    places=("store", "workers", "scheduler"),
    in_process=True,
    check=_check_sources,
)
def predict(
    run: "Run[Predictions]",
    queries: AnySpectra = spectra_argument("Spectra with precursor m/z, and formulas if known."),
    library: AnySpectra = spectra_argument("Spectra with structures.", None, repeat=True),
    *,
    predictor: Any = predictor_option(
        "A saved predictor, in place of a library. It saves the fit."
    ),
    save_predictor: str | None = option(
        None, "Save the predictor that is fitted on the library in this file.", metavar="FILE"
    ),
    ppm: float = option(
        10.0,
        "How far a precursor m/z may be off, for formulas and candidates.",
        _ppm,
        metavar="PPM",
    ),
    formula: bool = option(
        True, "Use a query's formula where it has one; else infer it.", saved_as="use_formula"
    ),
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
    any_mass: bool = option(False, "Also rank the candidates that do not fit the precursor."),
    same_formula: bool = option(False, "Rank only the candidates of a query's formula, if given."),
    model: str | None = option(
        None,
        "An MS2DeepScore model, whose score and IQR then count for the analogues.",
        metavar="FILE",
    ),
    device: str = device_option(),
    seed: int = seed_option("For the choice of the library compounds that are held out."),
) -> "Predictions":
    """Infer the formulas, analogues, substructures and fingerprints of unknown compounds.

    Every probability is checked on compounds that are held out of the library. With --store or
    --scheduler it runs as a flow that can resume.
    """
    from spectile.formats.candidates import read_candidates
    from spectile.prediction.examples import prepared_queries
    from spectile.prediction.learned_evidence import learned_similarity
    from spectile.prediction.predictor import require_replaceable
    from spectile.results.predictions import Predictions

    run.protect(model)
    fits = predictor is None
    further = ["candidates.csv", "hit_rates.csv"] if candidates else []
    run.claim(Predictions, [*further, "calibration.png"] if fits else further)
    if save_predictor:
        require_replaceable(Path(save_predictor).expanduser())
    lists = read_candidates(Path(candidates)) if candidates else None
    learned = learned_similarity(model, device)
    predictor = given_predictor(run, predictor)
    prepared, remarks = prepared_queries(run.read(queries, "Queries"), formula)
    run.remark(remarks)
    predictor, tables = answered(run, prepared, library, predictor, ppm, seed)
    run.remark(predictor.remarks)
    if save_predictor:
        predictor.save(save_predictor)
        run.tell(f"Saved the predictor. Use it with --predictor {save_predictor}.")
    tables = predictor.named(prepared, tables, learned)
    if candidates and lists is not None:
        from spectile.plans.predictions import describe_candidates
        from spectile.prediction.suspects import Rules, with_candidates

        rules = Rules(ppm, any_mass, same_formula, top_k)
        describe = partial(describe_candidates, run.jobs)
        tables, remarks = with_candidates(tables, prepared, lists, candidates, rules, describe)
        run.remark(remarks)
    floor = predictor.calibrations.floor
    result = Predictions(record=run.record, tables=tables, floor=floor, was_fitted=fits)
    run.tell(*result.findings())
    return result
