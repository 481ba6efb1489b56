"""A learned model's embeddings."""

from pathlib import Path
from typing import TYPE_CHECKING

from spectile.api.options import (
    REQUIRED,
    AnySpectra,
    device_option,
    file_option,
    option,
    spectra_argument,
)
from spectile.api.verb import Arguments, verb
from spectile.errors import InputError

if TYPE_CHECKING:
    from spectile.api.run import Run
    from spectile.results.embeddings import Embeddings


def _check_model(arguments: Arguments) -> None:
    from spectile.models.sources import ModelSource

    if ModelSource.checked(arguments["model"]).kind == "dreams" and arguments["evaluator"]:
        raise InputError("An evaluator goes with an MS2DeepScore model, not with DreaMS.")
    out, store = arguments["out"], arguments["store"]
    if out and store and Path(store).resolve().is_relative_to(Path(out).resolve()):
        raise InputError(f"Writing {out} would replace {store}. Name another --out.")


@verb("embeddings.zarr", "The Zarr group to write.", needs_torch=True, check=_check_model)
def embed(
    run: "Run[Embeddings]",
    spectra: AnySpectra = spectra_argument("The spectra to embed.", repeat=True),
    model: str = option(
        REQUIRED,
        "An MS2DeepScore or DreaMS model; or ms2deepscore, ssl or embedding to download one.",
        metavar="FILE",
    ),
    *,
    evaluator: str | None = file_option(
        "An MS2DeepScore embedding evaluator, which adds the array predicted_error."
    ),
    device: str = device_option(),
) -> "Embeddings":
    """Write each spectrum's MS2DeepScore or DreaMS embedding.

    The array `embeddings` has one row a spectrum, in the order of the array `id`. Unless --store
    says otherwise, the command's store is X.store.zarr, beside the output.
    """
    import numpy as np

    from spectile.models.ms2deepscore import load_evaluator
    from spectile.models.sources import ModelSource
    from spectile.plans.embeddings import flag_for, submit_embeddings
    from spectile.results.embeddings import Embeddings
    from spectile.version import __version__

    source = ModelSource(model)
    run.protect(model)
    run.claim(Embeddings)
    estimator = load_evaluator(evaluator, device="cpu") if evaluator else None
    network, reading = source.load("cpu"), run.read(spectra)
    problems, remarks = flag_for(network, reading)
    run.remark(remarks)
    run.resolved(**source.record())
    blocks = submit_embeddings(run.jobs, "spectra", reading.spectra, source, device, run.block_size)
    keys = [block.key for block in blocks]
    about = reading.spectra.metadata.select("id", problem=problems)
    if estimator:
        errors = [estimator.errors(run.jobs.load(key)["embeddings"]) for key in keys]
        about = about.with_columns(predicted_error=np.concatenate(errors))
    run.jobs.wait_for_all()
    zeros = " A flagged spectrum's row is all zeros." if problems.count() else ""
    run.tell(f"`embeddings` has {len(about):,} rows of {network.dimensions:,} numbers.{zeros}")
    attributes = {"spectile": __version__, "kind": source.kind, **source.record()}
    if source.kind == "dreams":
        attributes |= {"checkpoint": getattr(network, "kind"), "peaks": getattr(network, "peaks")}  # noqa: B009
    return Embeddings(
        record=run.record,
        about=about,
        dimensions=network.dimensions,
        attributes=attributes,
        store=run.jobs.store.keeping(keys),
        keys=keys,
    )
