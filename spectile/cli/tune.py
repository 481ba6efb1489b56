"""`spectile tune`: grid search and differential evolution."""

from typing import Any

import click

from spectile.cli.running import flow_options, run_flow
from spectile.cli.search_options import search_options


@click.command("tune")
@click.argument("queries", type=click.Path(exists=True))
@click.argument("library", nargs=-1, required=True, type=click.Path(exists=True))
@click.option(
    "--out",
    default="tuning",
    show_default=True,
    type=click.Path(file_okay=False),
    help="The folder for trials.csv, best.toml and the held-out accuracy.",
)
@click.option(
    "--grid",
    multiple=True,
    metavar="NAME=A,B",
    help="Values to try, such as mz_power=0,1,2 or similarity=shannon,jaccard. Repeat it.",
)
@click.option(
    "--evolve",
    multiple=True,
    metavar="NAME=LOW:HIGH",
    help="A range for differential evolution, such as mz_power=0:3. Repeat it.",
)
@click.option(
    "--generations", default=10, show_default=True, type=click.IntRange(0), help="Of evolution."
)
@click.option(
    "--holdout",
    default=0.5,
    show_default=True,
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="The share of the queries' compounds that selection never sees.",
)
@click.option(
    "--seed",
    default=0,
    show_default=True,
    type=click.IntRange(0, 2**32),
    help="For the held-out compounds, the evolution and the bootstrap.",
)
@search_options(without=["seed", "model", "evaluator", "device", "members"])
@flow_options
def command(
    library: tuple[str, ...], grid: tuple[str, ...], evolve: tuple[str, ...], **options: Any
) -> None:
    """Find the settings that identify the most QUERIES, whose compounds must be known.

    It selects on some compounds and reports accuracy on the others. The options of `search` give
    the fixed values. Run the same command again to resume.
    """
    from spectile.evaluation.tuning import Space

    Space.parse(grid, evolve, options["generations"])  # refuses before the servers start
    run_flow("tune", library=list(library), grid=list(grid), evolve=list(evolve), **options)
