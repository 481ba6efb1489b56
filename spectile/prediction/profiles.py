"""Queries or whole compounds, as the consensus predictor compares them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import polars as pl

from spectile.arrays import Floats, Ints
from spectile.prediction.tokens import Tokens, element_counts

ELEMENTS = ("C", "H", "N", "O", "S", "P", "F", "Cl", "Br", "I")


class Profiles(NamedTuple):
    halves: tuple[Tokens, ...]  # fragments and losses
    precursors: Floats
    counts: Floats | None  # of ELEMENTS and then of all other atoms; None without formulas

    def part(self, rows: Ints) -> Profiles:
        counts = None if self.counts is None else self.counts[rows]
        return Profiles(tuple(half[rows] for half in self.halves), self.precursors[rows], counts)


def usual_counts(formulas: pl.Series) -> Floats:
    """The same columns for any formulas, unlike `element_counts`."""
    elements, counts = element_counts(formulas.to_list())
    usual = counts @ np.equal.outer(elements, ELEMENTS)
    return np.column_stack((usual, counts.sum(axis=1) - usual.sum(axis=1))).astype(float)


def traits(counts: Floats) -> Floats:
    """The counts, with the rings and double bonds in place of hydrogen."""
    carbon, hydrogen, nitrogen, _, _, phosphorus, *halogens, _ = counts.T
    unsaturation = carbon + 1 + (nitrogen + phosphorus - hydrogen - sum(halogens)) / 2
    return np.column_stack((carbon, unsaturation, counts[:, 2:]))
