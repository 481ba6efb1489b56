"""`spectile embed`: a learned model's embeddings."""

from typing import Any

import click

from spectile.cli.learned import device_option
from spectile.cli.running import flow_options, run_flow


@click.command("embed")
@click.argument("spectra", nargs=-1, required=True, type=click.Path(exists=True))
@click.option(
    "--model",
    required=True,
    metavar="FILE",
    help="An MS2DeepScore or DreaMS model; or ms2deepscore, ssl or embedding to download one.",
)
@click.option(
    "--out", default="embeddings.zarr", show_default=True, metavar="X.zarr", help="What to write."
)
@click.option(
    "--evaluator",
    type=click.Path(exists=True, dir_okay=False),
    help="An MS2DeepScore embedding evaluator, which adds the array predicted_error.",
)
@device_option
@flow_options
def command(spectra: tuple[str, ...], model: str, **options: Any) -> None:
    """Write each spectrum's MS2DeepScore or DreaMS embedding.

    The array `embeddings` has one row a spectrum, in the order of the array `id`. Unless --store
    says otherwise, the store is X.store.zarr, beside the output.
    """
    from spectile.models.sources import ModelSource

    ModelSource.checked(model)
    run_flow("embed", spectra=list(spectra), model=model, **options)
