"""Cut a search into tiles, submit them, and merge their neighbours."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Self

from spectile.matching.tiles import LIBRARY_BLOCK_ROWS, Candidates, blocks, library_blocks
from spectile.neighbours import Neighbours
from spectile.plans.embeddings import embedded_blocks
from spectile.runtime.jobs import Jobs
from spectile.similarities.dense import Dense
from spectile.similarities.similarity import Similarity
from spectile.spectra import Spectra
from spectile.storage.blocks import Block, put_blocks
from spectile.storage.keys import Key
from spectile.tasks.embedding import SearchEmbedded
from spectile.tasks.searching import KEPT_LIBRARY_BLOCKS, Search

# Sizes depend on the job alone, so that a run resumed with other workers finds its results.
QUERY_BLOCK_ROWS = 8192  # enough to outweigh a Prefect task and the indexing of a library block
MOST_TASKS = 1024


@dataclass(frozen=True, eq=False)
class Side:
    """The queries or the library of any number of searches, stored when one first needs them."""

    jobs: Jobs
    spectra: Spectra
    cuts: list[slice]
    title: str

    @classmethod
    def queries(
        cls, jobs: Jobs, spectra: Spectra, size: int | None, title: str = "queries"
    ) -> Self:
        return cls(jobs, spectra, blocks(len(spectra), size or QUERY_BLOCK_ROWS), title)

    @classmethod
    def library(
        cls, jobs: Jobs, spectra: Spectra, size: int | None, title: str = "library"
    ) -> Self:
        return cls(jobs, spectra, library_blocks(spectra, size), title)

    @cached_property
    def stored(self) -> list[Block]:
        return put_blocks(self.jobs.store, self.spectra, self.cuts, self.title)


@dataclass(frozen=True)
class Tiles:
    """A search's results: for each run of queries, one key for each part of the library."""

    keys: list[list[Key]]

    def neighbours(self, jobs: Jobs) -> Neighbours:
        parts = ((Neighbours(**jobs.load(key)) for key in row) for row in self.keys)
        return Neighbours.concatenate([reduce(Neighbours.merge, row) for row in parts])


def _holding(stored: Sequence[Block], rows: int) -> int:
    """How many of these blocks hold so many rows."""
    return max(rows // max((block.stop - block.start for block in stored), default=1), 1)


def submit_search(
    jobs: Jobs,
    title: str,
    ours: Side,
    theirs: Side,
    similarity: Similarity,
    candidates: Candidates,
    k: int,
    after: Iterable[Key] = (),
) -> Tiles:
    # Small pools make a query so cheap that a task takes many blocks of them.
    narrow = candidates.same_formula or candidates.precursor_tolerance is not None
    kind, height, width = Search, 16 if narrow else 1, KEPT_LIBRARY_BLOCKS
    if isinstance(similarity, Dense):
        similarity.refuse_matched_peaks(candidates.min_matched_peaks)
        queries = embedded_blocks(jobs, "queries", ours.spectra, similarity)
        library = embedded_blocks(jobs, "library", theirs.spectra, similarity)
        kind, similarity = SearchEmbedded, Dense(name=similarity.name)
        height, width = _holding(queries, QUERY_BLOCK_ROWS), _holding(library, LIBRARY_BLOCK_ROWS)
    else:
        queries, library = ours.stored, theirs.stored
    runs = [queries[part] for part in blocks(len(queries), height)]
    width = max(width, -(-len(library) * len(runs) // MOST_TASKS))
    keys: list[list[Key]] = [[] for _ in runs]
    # Library by library, so that a worker's next task mostly needs the blocks that it holds.
    for part in blocks(len(library), width):
        own = library[part]
        where = f", library {own[0].start:,}-{own[-1].stop - 1:,}" if len(library) > width else ""
        for run, row in zip(runs, keys, strict=True):
            job = kind(
                title=f"{title}, queries {run[0].start:,}-{run[-1].stop - 1:,}{where}",
                queries=tuple(block.key for block in run),
                library=tuple(own),
                similarity=similarity,
                candidates=candidates,
                k=k,
            )
            row.append(jobs.submit("Searches", job, after))
    return Tiles(keys)
