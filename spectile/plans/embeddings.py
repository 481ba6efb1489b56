"""What the flows of the learned models share: reading for a model, and submitting embeddings."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from spectile.errors import InputError
from spectile.formats.reading import read_files
from spectile.matching.tiles import blocks
from spectile.runtime.jobs import Jobs
from spectile.similarities.dense import Dense
from spectile.similarities.learned import Learned
from spectile.spectra import Spectra
from spectile.storage.blocks import Block, put_blocks
from spectile.storage.columns import put_columns
from spectile.storage.embeddings import embedded_arrays
from spectile.storage.keys import Key
from spectile.storage.models import StoredModel, put_model
from spectile.tasks.embedding import Embed, Rows

if TYPE_CHECKING:
    from spectile.models.dreams import Dreams
    from spectile.models.ms2deepscore import Model

# Fixed, because the other spectra in a block change the last digits of a DreaMS embedding.
EMBEDDED_ROWS = {"ms2deepscore": 8192, "dreams": 1024}
STRUCTURE_COLUMNS = ("inchi", "smiles")


@dataclass(frozen=True, eq=False)
class Readable:
    """Spectra, with what a model makes of them."""

    spectra: Spectra
    problems: pl.Series  # why the model flags a spectrum, or null
    skipped: pl.DataFrame  # file, record, id, reason: the unreadable and the flagged
    notes: list[str]


def read_for(model: Model | Dreams, paths: Sequence[str]) -> Readable:
    """InputError if the model can use none of the spectra."""
    reading, where = read_files(paths).fragment_spectra(), ", ".join(paths)
    spectra, notes = reading.spectra, reading.messages()
    problems = pl.Series("reason", model.problems(spectra), pl.String)
    if not problems.null_count():
        raise InputError(f"The model can use no spectrum of {where}: {problems.mode().min()!s}.")
    flagged = spectra.metadata.select("id", problems, file=pl.lit(where)).drop_nulls("reason")
    for (reason,), group in flagged.group_by("reason", maintain_order=True):
        notes.append(f"Flagged {len(group):,} in {where}, such as {group['id'][0]!r}: {reason}.")
    if count := int(model.other_polarity(spectra).sum()):
        notes.append(
            f"The model was not trained on the polarity of {count:,} of the spectra in {where}; "
            "their scores mean little."
        )
    return Readable(spectra, problems, pl.concat([reading.skipped, flagged], how="diagonal"), notes)


def put_rows(jobs: Jobs, spectra: Spectra, columns: Iterable[str], title: str) -> Rows:
    """Store spectra as one block, with further metadata columns."""
    [block] = put_blocks(jobs.store, spectra, [slice(0, len(spectra))], title)
    return Rows(block.key, put_columns(jobs.store, spectra, columns, title))


def submit_embedding(jobs: Jobs, title: str, rows: Rows, model: StoredModel, device: str) -> Key:
    return jobs.submit("Embeddings", Embed(title=title, spectra=rows, model=model, device=device))


def embedded_blocks(jobs: Jobs, role: str, spectra: Spectra, similarity: Dense) -> list[Block]:
    """Blocks of embeddings: jobs for a model, or else stored from here."""
    size = EMBEDDED_ROWS["ms2deepscore"]
    if isinstance(similarity, Learned):
        # Loaded here first, so that a refusal names the user's file and not a worker's copy.
        columns = similarity.source.load("cpu").columns
        model = put_model(jobs.store, similarity.source.path, similarity.source.sha256)
        size = EMBEDDED_ROWS[similarity.kind]
    embedded = []
    for cut in blocks(len(spectra), size):
        part = spectra[cut]
        title = f"{similarity.name} embeddings, {role} {cut.start:,}-{cut.stop - 1:,}"
        if isinstance(similarity, Learned):
            rows = put_rows(jobs, part, columns, title)
            key = submit_embedding(jobs, title, rows, model, similarity.device)
        else:
            key = jobs.store.put("embeddings", embedded_arrays(part, similarity.embed(part)), title)
        embedded.append(Block(key, cut.start, cut.stop))
    return embedded
