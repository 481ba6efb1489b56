"""Cut a search of a `.zarr` library into jobs that are given only its address."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce

from spectile.matching.passes import Pass
from spectile.matching.stored_contents import StoredContents
from spectile.matching.tiles import blocks
from spectile.neighbours import Neighbours
from spectile.plans.jobs import Jobs
from spectile.plans.tiles import MOST_TASKS, QUERY_BLOCK_ROWS, Side
from spectile.similarities.similarity import Similarity
from spectile.storage.keys import Key
from spectile.tasks.searching import KEPT_LIBRARY_BLOCKS
from spectile.tasks.stored_libraries import SearchStored

MOST_QUERY_BLOCKS_A_TASK = 16
FEWEST_TASKS = 8  # for a library that no worker can keep


def workers_can_search(jobs: Jobs, contents: StoredContents, passes: Sequence[Pass]) -> bool:
    """A store behind a URL means that workers share no disk with the driver.

    Embeddings that the library does not hold are made by jobs of their own, so that they are kept.
    """
    shares_a_disk = "://" not in jobs.store.url.removeprefix("file://")
    if contents.is_on_disk and not shares_a_disk:
        return False
    learned = [own.similarity for own in passes if own.similarity.embeds]
    return not learned or (shares_a_disk and all(map(contents.has_index, learned)))


def tile_shape(query_blocks: int, queries: int, parts: int, is_narrow: bool) -> tuple[int, int]:
    """How many query blocks, and how many parts of the library, a task takes.

    A worker keeps a small library whole, so its tasks share out the queries. A part of a larger
    one goes to as few tasks as can be, mostly one, and they follow each other. So no worker has
    to index it twice.
    """
    if parts <= KEPT_LIBRARY_BLOCKS:
        return MOST_QUERY_BLOCKS_A_TASK if is_narrow else 1, max(parts, 1)
    most_runs = max(MOST_TASKS // parts, 1)
    height = max(MOST_QUERY_BLOCKS_A_TASK, -(-query_blocks // most_runs))
    if height < query_blocks:
        return height, 1
    worthwhile = -(-KEPT_LIBRARY_BLOCKS * QUERY_BLOCK_ROWS // max(queries, 1))
    return height, max(min(worthwhile, -(-parts // FEWEST_TASKS)), -(-parts // MOST_TASKS))


def submit_stored_search(
    jobs: Jobs, title: str, queries: Side, library: StoredContents, passes: Sequence[Pass], k: int
) -> Iterator[Neighbours]:
    """Submit it at once; each pass's neighbours follow in turn. Each job runs all the passes."""
    ways = tuple((_for_workers(own.similarity), own.candidates) for own in passes)
    stored, parts = queries.stored(*(own.similarity for own in passes)), library.parts()
    is_narrow = all(own.same_formula or own.precursor_tolerance for _, own in ways)
    height, width = tile_shape(len(stored), len(queries.spectra), len(parts), is_narrow)
    runs = [stored[cut] for cut in blocks(len(stored), height)]
    keys: list[list[Key]] = [[] for _ in runs]
    for cut in blocks(len(parts), width) or [slice(0, 0)]:
        where = f", library blocks {cut.start + 1:,}-{cut.stop:,}" if width < len(parts) else ""
        for run, row in zip(runs, keys, strict=True):
            job = SearchStored(
                title=f"{title}, queries {run[0].start:,}-{run[-1].stop - 1:,}{where}",
                queries=tuple(block.key for block in run),
                address=library.version.folder.address,
                version=library.version.id,
                parts=range(cut.start, cut.stop),
                passes=ways,
                k=k,
            )
            row.append(jobs.submit("Searches", job))
    return _collected(jobs, keys, len(passes), k)


def _for_workers(similarity: Similarity) -> Similarity:
    """Workers have another working folder."""
    if similarity.source is None:
        return similarity
    return replace(similarity, model=str(similarity.source.path))  # type: ignore[call-arg]


def _collected(jobs: Jobs, keys: list[list[Key]], passes: int, k: int) -> Iterator[Neighbours]:
    runs = [reduce(Neighbours.merge, (Neighbours(**jobs.load(key)) for key in row)) for row in keys]
    for number in range(passes):
        sizes = (len(run) // passes for run in runs)
        own = [run[number * n : (number + 1) * n] for run, n in zip(runs, sizes, strict=True)]
        yield Neighbours.concatenate([Neighbours.unfilled(0, k), *own])
