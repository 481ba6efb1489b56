"""Tune library matching on some compounds, and measure it on the others."""

from typing import TYPE_CHECKING, Any

from spectile.api.options import (
    AnySpectra,
    config_option,
    option,
    seed_option,
    settings_but,
    similarity_option,
    spectra_argument,
)
from spectile.api.verb import Arguments, verb
from spectile.parameters import count, number

if TYPE_CHECKING:
    from spectile.api.run import Run
    from spectile.results.accuracy import TunedMethod


def _proper_share(value: Any) -> float:
    if not 0 < number(value) < 1:
        raise ValueError("a share between 0 and 1, such as 0.5")
    return number(value)


def _check_space(arguments: Arguments) -> None:
    from spectile.evaluation.tuning import Space

    Space.parse(arguments["grid"], arguments["evolve"], arguments["generations"])


@verb(
    "tuning",
    "The folder for trials.csv, best.toml and the held-out accuracy.",
    settings=settings_but("seed", "model", "evaluator", "device", "members", "unseen_polarity"),
    check=_check_space,
)
def tune(
    run: "Run[TunedMethod]",
    queries: AnySpectra = spectra_argument("Spectra of known compounds."),
    library: AnySpectra = spectra_argument("The reference spectra.", repeat=True),
    similarity: Any = similarity_option(),
    *,
    config: Any = config_option(),
    grid: list[str] = option(
        None,
        "Values to try, such as mz_power=0,1,2 or similarity=shannon,jaccard. Repeat it.",
        repeat=True,
        metavar="NAME=A,B",
    ),
    evolve: list[str] = option(
        None,
        "A range for differential evolution, such as mz_power=0:3. Repeat it.",
        repeat=True,
        metavar="NAME=LOW:HIGH",
    ),
    generations: int = option(10, "Of differential evolution.", count, metavar="N"),
    holdout: float = option(
        0.5, "The share of the queries' compounds that selection never sees.", _proper_share
    ),
    seed: int = seed_option("For the held-out compounds, the evolution and the bootstrap."),
    **settings: Any,
) -> "TunedMethod":
    """Find the settings that identify the most queries, whose compounds must be known.

    It selects on some compounds and reports accuracy on the others. The settings of `search` give
    the fixed values, which are always the first trial. Run the same command again to resume.
    """
    from spectile.evaluation.experiments import Experiment
    from spectile.evaluation.tuning import Space, Tuning
    from spectile.matching.configs import user_layer
    from spectile.matching.methods import Pairing
    from spectile.reports.tuning import trials_table
    from spectile.results.accuracy import TunedMethod

    space, fixed = Space.parse(grid, evolve, generations), user_layer(similarity, config, settings)
    run.claim(TunedMethod)
    pairing = Pairing(run.read(queries, "Queries").spectra, run.library(library))
    run.tell(*pairing.findings())
    experiment = Experiment.plan(Tuning(pairing, fixed, space), holdout, seed)
    tuned = experiment.run(run.searcher, generations, run.on_step)
    methods = {"tuned": tuned.best, "untuned": experiment.untuned}
    for title, method in methods.items():
        run.note(*pairing.cautions(method))
        run.tell(f"{title.capitalize()}: {method.describe()}.")
        run.resolved(**{title: method.settings()})
    run.tell(tuned.verdict)
    run.note(*experiment.truth.notes())
    return TunedMethod(
        record=run.record,
        methods=methods,
        by_rank=tuned.held_out.by_rank,
        by_query=tuned.held_out.by_query,
        trials=trials_table(tuned.trials, space.names),
        split=experiment.split(),
    )
