"""Options that the commands of the learned models share."""

import click

from spectile.parameters import PARAMETERS

device_option = click.option(
    "--device", default="auto", show_default=True, metavar="NAME", help=PARAMETERS["device"].help
)
seed_option = click.option(
    "--seed",
    default=0,
    show_default=True,
    type=click.IntRange(0, 2**32),
    help="The same seed gives the same results.",
)
