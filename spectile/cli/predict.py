"""`spectile predict`: fingerprints for unknown spectra."""

from typing import Any

import click

from spectile.cli.running import place_options, run_flow


@click.command("predict")
@click.argument("queries", type=click.Path(exists=True))
@click.argument("library", nargs=-1, required=True, type=click.Path(exists=True))
@click.option(
    "--out",
    default="predictions",
    show_default=True,
    type=click.Path(file_okay=False),
    help="The folder for the predictions.",
)
@click.option(
    "--candidates",
    type=click.Path(exists=True, dir_okay=False),
    help="Structures to rank: a list of SMILES, or MassSpecGym's candidate JSON.",
)
@click.option(
    "--top-k",
    "--top",
    "top_k",
    default=20,
    show_default=True,
    type=click.IntRange(1),
    help="How many of a query's candidates to list.",
)
@click.option(
    "--same-formula", is_flag=True, help="Rank only the candidates of a query's formula, if given."
)
@click.option(
    "--formula/--no-formula",
    "use_formula",
    default=True,
    show_default=True,
    help="Predict with a query's formula where it has one.",
)
@click.option(
    "--seed",
    default=0,
    show_default=True,
    type=click.IntRange(0, 2**32),
    help="For the choice of the library compounds that are held out.",
)
@place_options
def command(queries: str, library: tuple[str, ...], **options: Any) -> None:
    """Predict the fingerprints of QUERIES from a LIBRARY of spectra with structures.

    Each prediction comes with its neighbours, its annotated peaks, and a confidence: the Jaccard
    index that such predictions reach on compounds held out of the library.
    """
    run_flow("predict", queries=[queries], library=list(library), **options)
