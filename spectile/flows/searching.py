"""Cut a search into tiles, submit them, and merge their neighbours."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

from spectile.flows.jobs import Jobs
from spectile.neighbours import Neighbours
from spectile.similarities.similarity import Similarity
from spectile.storage.blocks import Block
from spectile.storage.keys import Key
from spectile.tasks.searching import KEPT_LIBRARY_BLOCKS, Search
from spectile.tiles import Candidates, blocks

# Sizes depend on the job alone, so that a run resumed with other workers finds its results.
QUERY_BLOCK_ROWS = 8192  # enough to outweigh a Prefect task and the indexing of a library block
MOST_TASKS = 1024


@dataclass(frozen=True)
class Tiles:
    """A search's results: for each run of queries, one key for each part of the library."""

    keys: list[list[Key]]

    def neighbours(self, jobs: Jobs) -> Neighbours:
        parts = ((Neighbours(**jobs.load(key)) for key in row) for row in self.keys)
        return Neighbours.concatenate([reduce(Neighbours.merge, row) for row in parts])


def submit_search(
    jobs: Jobs,
    title: str,
    queries: Sequence[Block],
    library: Sequence[Block],
    similarity: Similarity,
    candidates: Candidates,
    k: int,
    after: Iterable[Key] = (),
) -> Tiles:
    # Small pools make a query so cheap that a task takes many blocks of them.
    narrow = candidates.same_formula or candidates.precursor_tolerance is not None
    runs = [queries[part] for part in blocks(len(queries), 16 if narrow else 1)]
    width = max(KEPT_LIBRARY_BLOCKS, -(-len(library) * len(runs) // MOST_TASKS))
    keys: list[list[Key]] = [[] for _ in runs]
    # Library by library, so that a worker's next task mostly needs the blocks that it holds.
    for part in blocks(len(library), width):
        own = library[part]
        where = f", library {own[0].start:,}-{own[-1].stop - 1:,}" if len(library) > width else ""
        for run, row in zip(runs, keys, strict=True):
            job = Search(
                title=f"{title}, queries {run[0].start:,}-{run[-1].stop - 1:,}{where}",
                queries=tuple(block.key for block in run),
                library=tuple(own),
                similarity=similarity,
                candidates=candidates,
                k=k,
            )
            row.append(jobs.submit("Searches", job, after))
    return Tiles(keys)
