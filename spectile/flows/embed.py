"""Embed spectra with a learned model, into a Zarr group."""

from pathlib import Path

import numpy as np
from prefect import flow

from spectile.errors import InputError
from spectile.flows.outcome import Outcome
from spectile.formats.outputs import refuse_overwrite
from spectile.matching.tiles import blocks
from spectile.models.dreams import Dreams
from spectile.models.ms2deepscore import load_evaluator
from spectile.models.sources import ModelSource
from spectile.plans.embeddings import EMBEDDED_ROWS, put_rows, read_for, submit_embedding
from spectile.runtime.jobs import Jobs
from spectile.storage.blocks import text_array
from spectile.storage.embeddings import require_replaceable, write_embeddings
from spectile.storage.models import put_model
from spectile.storage.results import DEFAULT_NAME
from spectile.version import __version__


@flow(name="embed", persist_result=False)
def embed(
    spectra: list[str],
    model: str,
    out: str = "embeddings.zarr",
    evaluator: str | None = None,
    device: str = "auto",
    store: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    block_size: int | None = None,
) -> Outcome:
    """Write each spectrum's MS2DeepScore or DreaMS embedding.

    Args:
        spectra: Files or folders of spectra.
        model: A model's file, or `ms2deepscore`, `ssl` or `embedding` to download one.
        out: The Zarr group to write.
        evaluator: An MS2DeepScore embedding evaluator, for each spectrum's predicted error.
        device: Where the model runs: `auto`, `cpu`, `cuda` or `cuda:N`.
        store: The folder or URL of stored results; beside `out` by default.
        workers: Threads of the local Dask worker; one a core by default.
        scheduler: The address of an existing Dask cluster.
        block_size: Rows in a block of MS2DeepScore; those of DreaMS are fixed.
    """
    source, target = ModelSource.checked(model), Path(out)
    if target.suffix.lower() != ".zarr":
        raise InputError(f"{out}: the name for embeddings must end in .zarr.")
    store = store or str(target.with_suffix(f".{DEFAULT_NAME}"))
    kept = [Path(path).resolve() for path in (*spectra, model, store, evaluator) if path]
    if inside := [path for path in kept if path.is_relative_to(target.resolve())]:
        raise InputError(f"Writing {out} would replace {inside[0]}. Name another --out.")
    refuse_overwrite(target, spectra)
    require_replaceable(target)
    if evaluator and source.kind == "dreams":
        raise InputError("An evaluator goes with an MS2DeepScore model, not with DreaMS.")
    estimator = load_evaluator(evaluator, device="cpu") if evaluator else None
    network = source.load("cpu")
    read = read_for(network, spectra)
    size = EMBEDDED_ROWS[source.kind]
    attributes = {"spectile": __version__, "kind": source.kind, **source.record()}
    if isinstance(network, Dreams):
        attributes |= {"checkpoint": network.kind, "peaks": network.peaks}
    else:
        size = block_size or size
    with Jobs.open(store, workers, scheduler) as jobs:
        stored, keys = put_model(jobs.store, source.path, source.sha256), []
        for cut in blocks(len(read.spectra), size):
            span = f"spectra {cut.start:,}-{cut.stop - 1:,}"
            rows = put_rows(jobs, read.spectra[cut], network.columns, span)
            keys.append(submit_embedding(jobs, f"{source.kind}, {span}", rows, stored, device))
        columns = {
            "id": text_array(read.spectra.metadata["id"]),
            "problem": text_array(read.problems),
        }
        if estimator:
            errors = [estimator.errors(jobs.load(key)["embeddings"]) for key in keys]
            columns["predicted_error"] = np.concatenate(errors)
        parts = (jobs.load(key)["embeddings"] for key in keys)
        write_embeddings(target, columns, parts, network.dimensions, attributes)
    shape = f"`embeddings` has {len(read.spectra):,} rows of {network.dimensions:,} numbers."
    zeros = " A flagged spectrum's row is all zeros." * read.problems.is_not_null().any()
    return Outcome([], [*read.notes, shape + zeros], target, jobs.states)
