"""`spectile train`: an MS2DeepScore model of one's own."""

from typing import Any

import click

from spectile.cli.learned import device_option, seed_option
from spectile.cli.running import place_options, run_flow
from spectile.models import require_deep


@click.command("train")
@click.argument("data", nargs=-1, required=True)
@click.option(
    "--out",
    default="model",
    show_default=True,
    type=click.Path(file_okay=False),
    help="The folder for model.pt, test.mgf and the learning curve.",
)
@click.option(
    "--split",
    default="compound",
    show_default=True,
    metavar="SPLIT",
    help="compound, scaffold, random, fold (the table's own column) or a file.",
)
@click.option(
    "--recipe",
    default="default",
    show_default=True,
    type=click.Choice(["default", "paper"], case_sensitive=False),
    help="Our more accurate recipe, or the network and method of Huber et al. (2021).",
)
@click.option(
    "--epochs",
    type=click.IntRange(1),
    metavar="N",
    help="The most epochs to train for. [default: the recipe's]",
)
@seed_option
@device_option
@place_options
def command(data: tuple[str, ...], **options: Any) -> None:
    """Train an MS2DeepScore model with dropout.

    DATA is files or folders of spectra with an InChI or SMILES. `massspecgym` and `nplib1`
    download those data sets. Run the same command again to resume from the last epoch.
    """
    require_deep()
    run_flow("train", data=list(data), **options)
