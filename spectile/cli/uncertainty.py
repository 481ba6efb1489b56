"""`spectile uncertainty`: how far an MS2DeepScore model's scores can be trusted."""

from typing import Any

import click

from spectile.cli.learned import device_option, seed_option
from spectile.cli.running import flow_options, run_flow
from spectile.models import require_deep
from spectile.parameters import checked, not_negative, positive


@click.command("uncertainty")
@click.argument("spectra", type=click.Path(exists=True))
@click.argument("library", required=False, type=click.Path(exists=True))
@click.option(
    "--model",
    required=True,
    metavar="FILE",
    help="An MS2DeepScore model with dropout, such as `spectile train` writes.",
)
@click.option(
    "--out",
    default="uncertainty",
    show_default=True,
    type=click.Path(file_okay=False),
    help="The folder for the tables and plots.",
)
@click.option(
    "--members",
    default=10,
    show_default=True,
    metavar="N",
    help="Passes with dropout, 2 to 256. A pair has N x N cosines.",
)
@click.option("--target-rmse", metavar="X", help="Find the loosest IQR threshold that meets this.")
@click.option("--max-iqr", metavar="X", help="Write the pairs within this IQR to pairs.csv.")
@seed_option
@device_option
@flow_options
def command(**options: Any) -> None:
    """Give every pair of spectra an MS2DeepScore and its uncertainty, and measure both.

    SPECTRA are paired with each other, or with those of LIBRARY. A pair's score is the median of
    a dropout ensemble's cosines, and its uncertainty is their interquartile range (IQR). Where
    the spectra have an InChI or SMILES, the scores are measured against Tanimoto similarity.
    Run the same command again to resume.
    """
    from spectile.models.sources import ModelSource

    ModelSource.checked(options["model"], "ms2deepscore")
    require_deep("sklearn")
    for name, parse in (("target_rmse", positive), ("max_iqr", not_negative)):
        if options[name] is not None:
            options[name] = checked(f"--{name.replace('_', '-')}", options[name], parse)
    run_flow("uncertainty", **options)
