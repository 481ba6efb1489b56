"""`spectile benchmark`: the nearest-neighbour paper's tables."""

from pathlib import Path
from typing import Any

import click

from spectile.baselines.settings import SETTINGS, models_named, settings_named
from spectile.cli.running import flow_options, run_flow
from spectile.errors import InputError
from spectile.parameters import PARAMETERS


@click.command("benchmark", epilog="\b\nSettings:\n  " + "\n  ".join(SETTINGS))
@click.argument("data", nargs=-1, required=True)
@click.option(
    "--split",
    "splits",
    multiple=True,
    metavar="SPLIT",
    help="scaffold, random, fold (the table's own column) or a file. Repeat it for several. "
    "[default: scaffold]",
)
@click.option(
    "--setting",
    "settings",
    multiple=True,
    metavar="NAME",
    help="Run only this setting, or all. Repeat it for several. [default: the paper's]",
)
@click.option(
    "--predictions",
    multiple=True,
    metavar="NAME=FILE",
    help="Add your model's ids and probabilities (NPZ, Zarr or a table) to the tables. Repeat it "
    "for several. {split} in FILE stands for each split's name.",
)
@click.option(
    "--out",
    default="results",
    show_default=True,
    type=click.Path(file_okay=False),
    help="The folder for the tables.",
)
@click.option(
    "--seed",
    default=0,
    show_default=True,
    type=click.IntRange(0, 2**32),
    help="For the splits that are made here, and for the bootstrap.",
)
@click.option(
    "--dreams-model",
    metavar="FILE",
    help="A DreaMS checkpoint for the dreams_* settings, or ssl or embedding to download one.",
)
@click.option(
    "--dreams-embeddings",
    type=click.Path(exists=True),
    metavar="FILE",
    help="Precomputed vectors for the dreams_* settings, matched by id.",
)
@click.option("--device", default="auto", show_default=True, help=PARAMETERS["device"].help)
@flow_options
def command(
    data: tuple[str, ...], splits: tuple[str, ...], settings: tuple[str, ...], **options: Any
) -> None:
    """Predict fingerprints from nearest neighbours and write the tables.

    DATA is files or folders of spectra with structures, such as MassSpecGym's table.
    `massspecgym` and `nplib1` download those data sets. Run the same command again to resume.
    """
    from spectile.formats.downloads import DATASETS
    from spectile.models.sources import ModelSource

    # The commonest slips are refused before the servers start.
    settings_named(settings, bool(options["dreams_model"] or options["dreams_embeddings"]))
    options["predictions"] = list(options["predictions"])
    models_named(options["predictions"])
    if options["dreams_model"]:
        ModelSource.checked(options["dreams_model"], "dreams")
    for name in data:
        if not Path(name).exists() and name.lower() not in DATASETS:
            raise InputError(f"{name} does not exist.")
    run_flow("benchmark", data=list(data), splits=list(splits), settings=list(settings), **options)
