"""The searcher of a flow: the same tiles as in process, as jobs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

from spectile.matching.library import Library
from spectile.matching.passes import Method, Pass
from spectile.matching.searcher import Searcher
from spectile.matching.stored_contents import StoredContents
from spectile.matching.tiles import blocks
from spectile.neighbours import Neighbours
from spectile.plans.jobs import Jobs
from spectile.plans.stored_libraries import submit_stored_search, workers_can_search
from spectile.plans.tiles import Side, submit_search
from spectile.spectra import Spectra
from spectile.storage.blocks import put_spectra
from spectile.tasks.searching import Trials

# A task takes about this many pairs, a few seconds' work, but few enough trials to share out.
PAIRS_A_TASK = 2**27
MOST_TRIALS_A_TASK = 10


@dataclass(frozen=True, eq=False)
class JobSearcher(Searcher):
    jobs: Jobs
    block_size: int | None = None
    _sides: dict[Library, Side] = field(default_factory=dict)

    def search_passes(
        self, queries: Spectra, library: Library, passes: Sequence[Pass], k: int, title: str
    ) -> Iterator[Neighbours]:
        contents = library.contents
        if isinstance(contents, StoredContents) and workers_can_search(self.jobs, contents, passes):
            return self._where_it_lies(queries, contents, passes, k, title)
        if library not in self._sides:
            self._sides[library] = Side.library(self.jobs, library.spectra, self.block_size)
        is_small = len(queries) * len(library) <= PAIRS_A_TASK
        if len(passes) > 1 and is_small and not any(m.similarity.embeds for m in passes):
            return self._as_trials(queries, self._sides[library], passes, k, title)
        return self._as_tiles(queries, self._sides[library], passes, k, title)

    def _where_it_lies(
        self, queries: Spectra, library: StoredContents, passes: Sequence[Pass], k: int, title: str
    ) -> Iterator[Neighbours]:
        side, searches = Side.queries(self.jobs, queries, self.block_size), []
        size = min(PAIRS_A_TASK // max(len(queries) * len(library), 1), MOST_TRIALS_A_TASK)
        for cut in blocks(len(passes), max(size, 1)):
            name = title if len(passes) == 1 else f"{title}, trials {cut.start + 1:,}-{cut.stop:,}"
            searches.append(submit_stored_search(self.jobs, name, side, library, passes[cut], k))
        return chain.from_iterable(searches)

    def _as_tiles(
        self, queries: Spectra, library: Side, passes: Sequence[Pass], k: int, title: str
    ) -> Iterator[Neighbours]:
        side, searches = Side.queries(self.jobs, queries, self.block_size), []
        for number, own in enumerate(passes, 1):
            name = title if len(passes) == 1 else f"{title}, trial {number:,}"
            how = own.similarity, own.candidates
            searches.append(submit_search(self.jobs, name, side, library, *how, k))
        return (tiles.neighbours(self.jobs) for tiles in searches)

    def _as_trials(
        self, queries: Spectra, library: Side, passes: Sequence[Pass], k: int, title: str
    ) -> Iterator[Neighbours]:
        """Several methods in each job, since one alone would cost less than its task."""
        similarities = [own.similarity for own in passes]
        columns = {name for similarity in similarities for name in similarity.columns(queries)}
        stored = put_spectra(self.jobs.store, queries, "queries", columns)
        size = min(PAIRS_A_TASK // (len(queries) * len(library.spectra)), MOST_TRIALS_A_TASK)
        trials = [
            Trials(
                title=f"{title}, trials {part.start + 1:,}-{part.stop:,}",
                queries=stored,
                library=tuple(library.stored(*similarities)),
                methods=tuple(Method(own.similarity, own.candidates) for own in passes[part]),
                k=k,
            )
            for part in blocks(len(passes), size)
        ]
        for key in [self.jobs.submit("Trials", job) for job in trials]:
            found = Neighbours(**self.jobs.load(key))
            yield from (found[part] for part in blocks(len(found), len(queries)))
