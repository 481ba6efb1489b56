"""The blocks that a library keeps from one search to the next."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from threading import RLock
from typing import Any

from spectile.matching.candidates import Candidates
from spectile.matching.contents import Contents, MemoryContents, Part, View
from spectile.matching.reaching import Blocks
from spectile.matching.tiles import LibraryBlock
from spectile.similarities.similarity import Similarity

# `auto` on a mixed library takes three similarities and about nine sets of candidates.
KEPT_SIMILARITIES = 6
KEPT_CANDIDATES = 12  # for each similarity
# After so many searches of a few of its spectra, having a stored part whole would have cost less.
VISITS_BEFORE_MAPPING, VISITS_BEFORE_PREPARING = 3, 32
MOST_MAPPED_PARTS = 128  # each holds a file open
SHARE_OF_MEMORY = 1 / 4
PREPARED_BYTES_A_PEAK = 80

Name = tuple[str, int]


@dataclass
class Prepared:
    """The parts that one similarity has prepared, whatever the candidates."""

    parts: dict[Name, Any] = field(default_factory=dict)
    private_bytes: dict[Name, int] = field(default_factory=dict)  # of those that are not mapped
    visits: Counter[Name] = field(default_factory=Counter)
    by_candidates: dict[Candidates, KeptBlocks] = field(default_factory=dict)
    lock: RLock = field(default_factory=RLock)  # so that no two threads prepare the same part


@dataclass(frozen=True, eq=False)
class KeptBlocks(Blocks):
    """It keeps the first parts that fit, since a search of all would cycle through any others."""

    shared: Prepared
    others: dict[Any, Prepared]  # all of the library's, which share its limits
    blocks: dict[Name, LibraryBlock] = field(default_factory=dict)

    def kept(self, part: Part) -> LibraryBlock | None:
        name = part.segment, part.number
        if (block := self.blocks.get(name)) is not None:
            return block
        if name in self.shared.parts or isinstance(self.contents, MemoryContents):
            return self.whole(part)
        self.shared.visits[name] += 1
        if self.similarity.embeds and not self.has_index:
            return None
        visits = VISITS_BEFORE_MAPPING if self.has_index else VISITS_BEFORE_PREPARING
        is_due = self.shared.visits[name] > visits
        return self.whole(part) if is_due and self._has_room(self._cost(part)) else None

    def whole(self, part: Part) -> LibraryBlock:
        with self.shared.lock:
            block = self.blocks.get(part.name) or super().whole(part)
            if part.name in self.shared.parts:
                self.blocks[part.name] = block
            return block

    def prepared(self, part: Part, view: View) -> Any:
        if part.name in self.shared.parts:
            return self.shared.parts[part.name]
        prepared = self.contents.stored_index(part, self.similarity)
        cost = self._cost(part) if prepared is not None else part.cut.peaks * PREPARED_BYTES_A_PEAK
        if prepared is None:
            prepared = self._prepare(view)
        if isinstance(self.contents, MemoryContents) or self._has_room(cost):
            self.shared.parts[part.name], self.shared.private_bytes[part.name] = prepared, cost
        return prepared

    def _cost(self, part: Part) -> int:
        """The private memory that the part is expected to take."""
        is_mapped = self.has_index and self.contents.is_on_disk
        return 0 if is_mapped else part.cut.peaks * PREPARED_BYTES_A_PEAK

    def _has_room(self, cost: int) -> bool:
        costs = [own for kept in [*self.others.values()] for own in [*kept.private_bytes.values()]]
        if not cost:
            return costs.count(0) < MOST_MAPPED_PARTS
        return sum(costs) + cost <= SHARE_OF_MEMORY * _memory()


class Keeper:
    """The prepared blocks of one library's contents, for the methods that were used last."""

    def __init__(self, contents: Contents, before: Keeper | None = None) -> None:
        """It takes over what was prepared `before` of the parts that the contents still have."""
        self.contents, self._lock = contents, RLock()
        self._prepared: dict[Any, Prepared] = {}
        if before and not isinstance(contents, MemoryContents):
            names = {part.name for part in contents.parts()}
            for key, old in [*before._prepared.items()]:
                costs = {name: n for name, n in [*old.private_bytes.items()] if name in names}
                self._prepared[key] = Prepared({name: old.parts[name] for name in costs}, costs)

    def blocks(self, similarity: Similarity, candidates: Candidates) -> KeptBlocks:
        key = type(similarity), similarity.identity()
        with self._lock:
            shared = _used(self._prepared, key, self._prepared.get(key) or Prepared())
            blocks = shared.by_candidates.get(candidates)
            if blocks is None:
                blocks = KeptBlocks(self.contents, similarity, candidates, shared, self._prepared)
                shared.by_candidates[candidates] = blocks
                _forget_oldest(shared.by_candidates, KEPT_CANDIDATES)
                _forget_oldest(self._prepared, KEPT_SIMILARITIES)
        return blocks

    def release(self) -> None:
        """Let go of all at once, where the garbage collector would take its time."""
        with self._lock:
            for shared in self._prepared.values():
                shared.by_candidates.clear()


def _used(kept: dict[Any, Prepared], key: Any, value: Prepared) -> Prepared:
    """Move it to the end, from which it is forgotten last."""
    kept.pop(key, None)
    kept[key] = value
    return value


def _forget_oldest(kept: dict[Any, Any], most: int) -> None:
    if len(kept) > most:
        oldest = kept.pop(next(iter(kept)))
        if isinstance(oldest, Prepared):
            oldest.by_candidates.clear()


@cache
def _memory() -> int:
    import psutil

    return int(psutil.virtual_memory().total)
