"""Which spectra a learned model can use, and the jobs that embed them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import polars as pl

from spectile.errors import InputError
from spectile.formats.reading import Reading
from spectile.matching.tiles import blocks
from spectile.models.sources import ModelSource
from spectile.plans.jobs import Jobs
from spectile.remarks import Remarks
from spectile.similarities.similarity import Similarity
from spectile.spectra import Spectra
from spectile.storage.blocks import Block, put_blocks
from spectile.storage.embeddings import embedded_arrays
from spectile.storage.models import put_model
from spectile.tasks.embedding import Embed

if TYPE_CHECKING:
    from spectile.models.dreams import Dreams
    from spectile.models.ms2deepscore import Model

# Fixed, because the other spectra in a block change the last digits of a DreaMS embedding.
EMBEDDED_ROWS = {"ms2deepscore": 8192, "dreams": 1024}


def flag_for(model: Model | Dreams, reading: Reading) -> tuple[pl.Series, Remarks]:
    """Why the model flags each spectrum, or null. InputError if it can use none."""
    spectra, where, notes = reading.spectra, reading.name, []
    problems = pl.Series("reason", model.problems(spectra), pl.String)
    if not problems.null_count():
        raise InputError(f"The model can use no spectrum of {where}: {problems.mode().min()!s}.")
    flagged = spectra.metadata.select("id", problems).drop_nulls("reason")
    for (reason,), group in flagged.group_by("reason", maintain_order=True):
        notes.append(f"Flagged {len(group):,} in {where}, such as {group['id'][0]!r}: {reason}.")
    if count := int(model.other_polarity(spectra).sum()):
        notes.append(
            f"The model was not trained on the polarity of {count:,} of the spectra in {where}; "
            "their scores mean little."
        )
    skipped = Remarks.skipping(where, flagged["id"], flagged["reason"])
    return problems, Remarks.noting(*notes) + skipped


def submit_embeddings(
    jobs: Jobs,
    role: str,
    spectra: Spectra,
    source: ModelSource,
    device: str,
    size: int | None = None,
) -> list[Block]:
    """A job for each block. `size` is ignored for DreaMS, whose blocks are fixed."""
    # Loaded here first, so that a refusal names the user's file and not a worker's copy.
    columns = source.load("cpu").columns
    model = put_model(jobs.store, source.path, source.sha256)
    if size is None or source.kind == "dreams":
        size = EMBEDDED_ROWS[source.kind]
    embedded = []
    for block in put_blocks(jobs.store, spectra, blocks(len(spectra), size), role, columns):
        title = f"{source.kind} embeddings, {role} {block.span}"
        job = Embed(title=title, spectra=block.key, model=model, device=device)
        embedded.append(block._replace(key=jobs.submit("Embeddings", job)))
    return embedded


def embedded_blocks(jobs: Jobs, role: str, spectra: Spectra, similarity: Similarity) -> list[Block]:
    """Blocks of embeddings: jobs for a model, or else stored from here."""
    if similarity.source:
        device = similarity.settings()["device"]
        return submit_embeddings(jobs, role, spectra, similarity.source, device)
    embedded = []
    for cut in blocks(len(spectra), EMBEDDED_ROWS["ms2deepscore"]):
        part = spectra[cut]
        title = f"{similarity.name} embeddings, {role} {cut.start:,}-{cut.stop - 1:,}"
        key = jobs.store.put("embeddings", embedded_arrays(part, similarity.embed(part)), title)
        embedded.append(Block(key, cut.start, cut.stop))
    return embedded
