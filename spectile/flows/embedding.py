"""Submit the embedding of stored spectra, in blocks that depend on the model alone."""

from collections.abc import Sequence

from spectile.errors import InputError
from spectile.flows.jobs import Jobs
from spectile.models.sources import ModelSource
from spectile.similarities.dense import Dense
from spectile.similarities.learned import Learned
from spectile.storage.blocks import Block
from spectile.storage.embeddings import embedded_arrays
from spectile.storage.models import put_model
from spectile.tasks.embedding import Embed, Rows

# Fixed, because the other spectra in a block change the last digits of a DreaMS embedding.
EMBEDDED_ROWS = {"ms2deepscore": 8192, "dreams": 1024}


def recut(stored: Sequence[Block], size: int) -> list[Rows]:
    first, last = (stored[0].start, stored[-1].stop) if stored else (0, 0)
    return [Rows.of(stored, start, min(start + size, last)) for start in range(first, last, size)]


def submit_embeddings(
    jobs: Jobs, role: str, stored: Sequence[Block], source: ModelSource, device: str
) -> list[Block]:
    """Blocks of the embeddings of consecutive blocks of spectra."""
    # Loaded here first, so that a refusal names the user's file and not a worker's copy.
    needed = source.load("cpu").columns
    if needed and stored and (absent := set(needed) - set(jobs.load(stored[0].key))):
        raise InputError(
            f"{source.name} reads {', '.join(sorted(absent))} from the spectra, which this "
            "command does not pass to its workers."
        )
    model, embedded = put_model(jobs.store, source), []
    for rows in recut(stored, EMBEDDED_ROWS[source.kind]):
        title = f"{source.kind} embeddings, {role} {rows.start:,}-{rows.stop - 1:,}"
        job = Embed(title=title, spectra=rows, model=model, device=device)
        embedded.append(Block(jobs.submit("Embeddings", job), rows.start, rows.stop))
    return embedded


def embedded_blocks(
    jobs: Jobs, role: str, stored: Sequence[Block], similarity: Dense
) -> list[Block]:
    """A model's embeddings are jobs. Precomputed ones are stored from here."""
    if isinstance(similarity, Learned):
        return submit_embeddings(jobs, role, stored, similarity.source, similarity.device)
    embedded = []
    for rows in recut(stored, EMBEDDED_ROWS["ms2deepscore"]):
        spectra = rows.load(jobs.store)
        arrays = embedded_arrays(spectra, similarity.embed(spectra))
        key = jobs.store.put("embeddings", arrays, f"{role} {rows.start:,}-{rows.stop - 1:,}")
        embedded.append(Block(key, rows.start, rows.stop))
    return embedded
