"""The sub-formula rule: token cosine + alpha x weighted Bray-Curtis similarity of formulas."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from spectile.arrays import Array, Floats, Ints, gather, offsets_of, row_of_each
from spectile.kernels import subformula
from spectile.prediction.tokens import Tokens, distinct, element_counts
from spectile.spectra.peaks import unit_weights

QUERIES_A_BATCH = 256


def are_offsets(offsets: Ints, size: int) -> bool:
    """Whether they can be those of a ragged array with this many values."""
    is_flat = offsets.ndim == 1 and len(offsets) > 0
    return bool(
        is_flat and offsets[0] == 0 <= np.diff(offsets).min(initial=0) and offsets[-1] == size
    )


class Rule(NamedTuple):
    w: float  # the weight of a heteroatom; carbon and hydrogen weigh 1
    alpha: float


class Rankings(NamedTuple):
    queries: Ints
    rows: Ints  # (queries, rules, k), by falling score and then rising row
    scores: Floats


@dataclass(frozen=True, eq=False)
class TokenLibrary:
    """A whole library's tokens. It cannot be tiled: its vocabulary decides a query's norm."""

    vocabulary: Array
    index: subformula.TokenIndex
    formulas: list[str]  # of the groups; none if these were given as numbers

    @classmethod
    def build(cls, tokens: Tokens, formulas: pl.Series) -> TokenLibrary:
        return cls.of_blocks(lambda: [tokens], formulas)

    @classmethod
    def of_blocks(
        cls, read_blocks: Callable[[], Iterable[Tokens]], formulas: pl.Series
    ) -> TokenLibrary:
        """The blocks are read twice, one at a time: to count the postings, and to fill them in."""
        names, formula_of = distinct(formulas)
        row_of = np.argsort(formula_of, kind="stable")
        slot_of = np.argsort(row_of)
        counted = [np.unique(block.tokens, return_counts=True) for block in read_blocks()]
        tokens, counts = map(np.concatenate, zip(*counted, strict=True))
        vocabulary, which = np.unique(tokens, return_inverse=True)
        starts = offsets_of(np.bincount(which, counts).astype(np.int64))
        index = subformula.TokenIndex(
            starts=starts,
            slots=np.empty(starts[-1], np.uint32),
            weights=np.empty(starts[-1]),
            groups=offsets_of(np.bincount(formula_of)),
            row_of=row_of,
            slot_of=slot_of,
            group_of=formula_of[row_of],
        )
        free, first_row = starts[:-1].copy(), 0
        for block, (own, own_counts) in zip(read_blocks(), counted, strict=True):
            order, places = np.argsort(block.tokens), np.searchsorted(vocabulary, own)
            postings = np.repeat(free[places] - offsets_of(own_counts)[:-1], own_counts)
            postings += np.arange(len(order))
            index.slots[postings] = slot_of[first_row + row_of_each(block.offsets)[order]]
            index.weights[postings] = unit_weights(block.weights, block.offsets)[order]
            free[places] += own_counts
            first_row += len(block.offsets) - 1
        return cls(vocabulary, index, names if formulas.dtype == pl.String else [])

    def is_sound(self) -> bool:
        """Whether the kernels, which trust their arrays, can be given one read from a file."""
        index, rows = self.index, len(self.index.row_of)
        return bool(
            are_offsets(index.starts, len(index.slots))
            and len(index.starts) == len(self.vocabulary) + 1
            and index.slots.dtype == np.uint32
            and index.slots.max(initial=0) < rows
            and index.weights.shape == index.slots.shape
            and index.weights.min(initial=0) >= 0
            and index.weights.max(initial=0) <= 1.001
            and are_offsets(index.groups, rows)
            and (np.diff(index.groups) > 0).all()
        )

    def known(self, queries: Tokens, rarity: bool = False) -> tuple[Ints, Floats, Ints]:
        """The queries as a ragged array of places in the vocabulary, with unit weights."""
        places = np.searchsorted(self.vocabulary, queries.tokens)
        inside = np.flatnonzero(places < len(self.vocabulary))
        # Tokens that no library spectrum has are dropped before the vector is normalised.
        known = inside[self.vocabulary[places[inside]] == queries.tokens[inside]]
        tokens, offsets = places[known], np.searchsorted(known, queries.offsets)
        weights = queries.weights[known]
        if rarity:
            holders = self.index.starts[tokens + 1] - self.index.starts[tokens]
            weights = weights * np.log1p(len(self.index.row_of) / holders)
        return tokens, unit_weights(weights, offsets), offsets

    def best_of_groups(self, queries: Tokens, rarity: bool = False) -> tuple[Floats, Ints]:
        """The best token cosine in each group, and its row: both (queries, groups).

        A group is the rows that `build` was given one formula, or any other label, for. With
        `rarity`, a query's token weighs more the fewer rows have it.
        """
        return subformula.group_best(self.index, *self.known(queries, rarity))

    def cosines(self, queries: Tokens, rarity: bool = False) -> Floats:
        """The token cosine with every row, where each row is a group of its own."""
        return subformula.slot_cosines(self.index, *self.known(queries, rarity))

    def rank(
        self, queries: Tokens, formulas: pl.Series, rules: Sequence[Rule], k: int
    ) -> Iterator[Rankings]:
        """The best k (or the whole library) under each rule, for a batch of queries at a time."""
        tokens, weights, offsets = self.known(queries)
        names, formula_of = distinct(formulas)
        counts = element_counts([*names, *self.formulas])[1].astype(float)
        library_counts = np.ascontiguousarray(counts[len(names) :].T)
        ws, weight_of = np.unique([float(rule.w) for rule in rules], return_inverse=True)
        alphas = np.array([rule.alpha for rule in rules], float)
        order = np.argsort(formula_of)
        for start in range(0, len(order), QUERIES_A_BATCH):
            batch = order[start : start + QUERIES_A_BATCH]
            picked, batch_offsets = gather(offsets, batch)
            rows, scores = subformula.rank(
                self.index,
                library_counts,
                tokens[picked],
                weights[picked],
                batch_offsets,
                counts[formula_of[batch]],
                ws,
                weight_of,
                alphas,
                min(k, len(self.index.row_of)),
            )
            yield Rankings(batch, rows, scores)
