"""Jobs that search a `.zarr` library where it lies. Workers read it themselves."""

from dataclasses import dataclass, field
from threading import Lock
from typing import Any

from spectile.matching.candidates import Candidates
from spectile.matching.contents import Part, View
from spectile.matching.reaching import Blocks
from spectile.matching.stored_contents import StoredContents
from spectile.matching.tiles import search_blocks
from spectile.neighbours import Neighbours
from spectile.similarities.similarity import Similarity
from spectile.spectra import Spectra
from spectile.storage.blocks import load_spectra
from spectile.storage.keys import Key
from spectile.storage.results import Arrays, Store
from spectile.tasks.job import Job, kept_on_worker
from spectile.tasks.searching import KEPT_LIBRARY_BLOCKS


@dataclass
class _Kept:
    lock: Lock = field(default_factory=Lock)
    prepared: Any = None


@kept_on_worker(KEPT_LIBRARY_BLOCKS)
def _place_for(_part: tuple[str, int], _similarity: str) -> _Kept:
    return _Kept()


class _WorkerBlocks(Blocks):
    """It keeps the last few parts. No other library has a segment of the same name."""

    def prepared(self, part: Part, view: View) -> Any:
        kept = _place_for(part.name, self.similarity.identity())
        with kept.lock:
            if kept.prepared is None:
                kept.prepared = super().prepared(part, view)
            return kept.prepared


@dataclass(frozen=True, kw_only=True)
class SearchStored(Job):
    """The best k in some parts of a library: `rows` and `scores`, one pass after the other."""

    queries: tuple[Key, ...]
    address: str
    version: str  # which the driver holds open
    parts: range
    passes: tuple[tuple[Similarity, Candidates], ...]
    k: int

    kind = "neighbours"

    def compute(self, store: Store) -> Arrays:
        queries = Spectra.concatenate([load_spectra(store, key) for key in self.queries])
        contents = StoredContents.at(self.address, self.version)
        parts = [contents.parts()[number] for number in self.parts]
        found = []
        for similarity, candidates in self.passes:
            blocks = _WorkerBlocks(contents, similarity, candidates).for_queries(queries, parts)
            found.append(search_blocks(queries, blocks, self.k))
        return vars(Neighbours.concatenate(found))
