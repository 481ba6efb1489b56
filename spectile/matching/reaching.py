"""Which of a library's spectra some queries can reach, and the blocks that search just those."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from spectile.arrays import Ints
from spectile.matching.candidates import Candidates, Pools
from spectile.matching.contents import Contents, Part, View
from spectile.matching.tiles import LibraryBlock
from spectile.similarities.similarity import Similarity
from spectile.spectra import Spectra
from spectile.spectra.blocks import LIBRARY_BLOCK_PEAKS, LIBRARY_BLOCK_ROWS
from spectile.spectra.kinds import ABSENT, SORTS

# Below this share of a part, preparing only what is reached costs less than having it whole.
FEW, FEW_BESIDE_AN_INDEX = 1 / 2, 1 / 8
MARGIN = 1e-6  # Da, beyond any rounding of a window


@dataclass(frozen=True, eq=False)
class Blocks:
    """Makes a library's blocks for one similarity and its candidates. A subclass keeps them."""

    contents: Contents
    similarity: Similarity
    candidates: Candidates

    def whole(self, part: Part) -> LibraryBlock:
        view = self.contents.view(part.positions(), self.similarity)
        return LibraryBlock(view.rows, self.prepared(part, view), self.pools(view))

    def prepared(self, part: Part, view: View) -> Any:
        stored = self.contents.stored_index(part, self.similarity)
        return self._prepare(view) if stored is None else stored

    def kept(self, part: Part) -> LibraryBlock | None:
        """The whole part, if it is at hand or worth having whatever the queries reach."""
        return None

    def pools(self, view: View) -> Pools:
        pools = Pools.of(view.spectra, self.similarity, self.candidates)
        if view.left_out is not None:
            pools.flags[view.left_out] = 0
        return pools

    def for_queries(self, queries: Spectra, parts: Iterable[Part]) -> Iterator[LibraryBlock]:
        """Blocks that hold each candidate in these parts once."""
        few: list[Ints] = []
        rows = peaks = 0.0
        for part in self._likeliest_first(queries, self.near(queries, parts)):
            if (block := self.kept(part)) is not None:
                yield block
                continue
            positions, size = self._reached(queries, part), part.cut.stop - part.cut.start
            if len(positions) >= size * (FEW_BESIDE_AN_INDEX if self.has_index else FEW):
                yield self.whole(part)
            elif len(positions):
                few.append(positions)
                rows, peaks = rows + len(positions), peaks + part.cut.peaks * len(positions) / size
                if 2 * rows > LIBRARY_BLOCK_ROWS or 2 * peaks > LIBRARY_BLOCK_PEAKS:
                    yield from self._of_few(queries, few)
                    few, rows, peaks = [], 0, 0
        if few:
            yield from self._of_few(queries, few)

    def pool_sizes(self, queries: Spectra, parts: Iterable[Part]) -> Ints:
        """How many candidates each query has in these parts."""
        sizes, waiting = np.zeros(len(queries), np.int64), []
        near = self.near(queries, parts)
        for part in near:
            waiting.append(self._allowed(queries, part))
            if part is near[-1] or sum(map(len, waiting)) >= LIBRARY_BLOCK_ROWS // 2:
                view = self.contents.view(np.concatenate(waiting), self.similarity)
                sizes += self.pools(view).sizes(queries)
                waiting = []
        return sizes

    def near(self, queries: Spectra, parts: Iterable[Part]) -> list[Part]:
        """The parts that can hold a candidate, as far as their cuts tell."""
        candidates, precursors = self.candidates, queries.precursor_mz
        if candidates.sorts is not None:
            parts = [part for part in parts if not self._sorts.isdisjoint(part.cut.sorts)]
        window = candidates.precursor_tolerance
        if window is None or not len(precursors):
            return list(parts)
        low = high = precursors.item(0)
        if len(precursors) > 1:
            low, high = precursors.min(), precursors.max()
        if low != low:  # a query has no precursor
            return list(parts)
        low, high = low - window.at(low) - MARGIN, high + window.at(high) + MARGIN
        return [part for part in parts if part.cut.low <= high and low <= part.cut.high]

    def _likeliest_first(self, queries: Spectra, parts: list[Part]) -> list[Part]:
        """A query's best hits mostly share its precursor, and early ones spare the later work."""
        if len(parts) < 2 or len(queries) != 1:
            return parts
        precursor = queries.precursor_mz.item(0)
        return sorted(
            parts, key=lambda part: max(part.cut.low - precursor, precursor - part.cut.high)
        )

    @cached_property
    def has_index(self) -> bool:
        return self.contents.has_index(self.similarity)

    @cached_property
    def _sorts(self) -> frozenset[int]:
        return frozenset(self.candidates.sorts or ())

    @cached_property
    def _is_selective(self) -> bool:
        """Whether anything but a precursor window and the sorts can leave out most of a part."""
        mild: dict[str, Any] = {"same_polarity": False, "min_score": None, "min_matched_peaks": 0}
        window: dict[str, Any] = {"precursor_tolerance": None, "open_without_precursor": False}
        return replace(self.candidates, **mild, **window, sorts=None) != Candidates()

    def _allowed(self, queries: Spectra, part: Part) -> Ints:
        """The positions that the precursors and the sorts allow, which are cheap to read."""
        positions = self._in_windows(queries, part)
        if self.candidates.sorts is None or self._sorts.issuperset(part.cut.sorts):
            return positions
        return positions[np.isin(self.contents.sorts_at(positions), self.candidates.sorts)]

    def _in_windows(self, queries: Spectra, part: Part) -> Ints:
        candidates = self.candidates
        if self._sorts and all(SORTS[code].precursor == ABSENT for code in self._sorts):
            return part.positions()[part.cut.with_precursor :]
        window, precursors = candidates.precursor_tolerance, queries.precursor_mz
        is_known = np.isfinite(precursors)
        if window is None or (candidates.open_without_precursor and not is_known.all()):
            return part.positions()
        precursors = precursors[is_known]
        distance = window.at(precursors) + MARGIN
        return self.contents.within(part, precursors - distance, precursors + distance)

    def _reached(self, queries: Spectra, part: Part) -> Ints:
        positions = self._allowed(queries, part)
        is_many = len(positions) >= FEW * (part.cut.stop - part.cut.start)
        if is_many and self._is_selective and not self.has_index:
            view = self.contents.view(positions, self.similarity)
            return view.positions[self.pools(view).reached(queries)]
        return positions

    def _of_few(self, queries: Spectra, few: list[Ints]) -> Iterator[LibraryBlock]:
        view = self.contents.view(np.concatenate(few), self.similarity)
        pools = self.pools(view)
        if len(slots := pools.reached(queries)):
            if 2 * len(slots) < len(view.rows):
                view = self.contents.view(view.positions[slots], self.similarity)
                pools = self.pools(view)
            yield LibraryBlock(view.rows, self._prepare(view), pools)

    def _prepare(self, view: View) -> Any:
        return self.similarity.prepare_library(self.contents.loaded(view, self.similarity))
