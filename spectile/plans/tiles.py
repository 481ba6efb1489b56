"""Cut a search into tiles, submit them, and merge their neighbours."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Self

from spectile.matching.candidates import Candidates
from spectile.matching.tiles import blocks, library_blocks
from spectile.neighbours import Neighbours
from spectile.plans.embeddings import embedded_blocks
from spectile.plans.jobs import Jobs
from spectile.similarities.dense import Embedded
from spectile.similarities.similarity import Similarity
from spectile.spectra import Spectra
from spectile.spectra.blocks import LIBRARY_BLOCK_ROWS
from spectile.storage.blocks import Block, put_blocks
from spectile.storage.keys import Key
from spectile.tasks.searching import KEPT_LIBRARY_BLOCKS, Search, SearchEmbedded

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
    _stored: dict[frozenset[str], list[Block]] = field(default_factory=dict)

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

    def stored(self, *similarities: Similarity) -> list[Block]:
        """The blocks, with whatever metadata these similarities read."""
        columns = frozenset(name for own in similarities for name in own.columns(self.spectra))
        if columns not in self._stored:
            store = self.jobs.store
            self._stored[columns] = put_blocks(store, self.spectra, self.cuts, self.title, columns)
        return self._stored[columns]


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
    queries: Side,
    library: Side,
    similarity: Similarity,
    candidates: Candidates,
    k: int,
    after: Iterable[Key] = (),
) -> Tiles:
    # Small pools make a query so cheap that a task takes many blocks of them.
    narrow = candidates.same_formula or candidates.precursor_tolerance is not None
    kind, height, width = Search, 16 if narrow else 1, KEPT_LIBRARY_BLOCKS
    if similarity.embeds:
        query_blocks = embedded_blocks(jobs, "queries", queries.spectra, similarity)
        blocks_searched = embedded_blocks(jobs, "library", library.spectra, similarity)
        kind = SearchEmbedded
        similarity = Embedded(name=similarity.name, without_polarity=similarity.left_out_polarity)
        height = _holding(query_blocks, QUERY_BLOCK_ROWS)
        width = _holding(blocks_searched, LIBRARY_BLOCK_ROWS)
    else:
        query_blocks, blocks_searched = queries.stored(similarity), library.stored(similarity)
    # A wider task would not fit in what a worker keeps, so it takes more queries first.
    most_runs = max(MOST_TASKS * width // max(len(blocks_searched), 1), 1)
    height = max(height, -(-len(query_blocks) // most_runs))
    runs = [query_blocks[part] for part in blocks(len(query_blocks), height)]
    width = max(width, -(-len(blocks_searched) // MOST_TASKS))
    keys: list[list[Key]] = [[] for _ in runs]
    # Library by library, so that a worker's next task mostly needs the blocks that it holds.
    for part in blocks(len(blocks_searched), width):
        own = blocks_searched[part]
        where = (
            f", library {own[0].start:,}-{own[-1].stop - 1:,}"
            if len(own) < len(blocks_searched)
            else ""
        )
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
