"""The sub-formula rule's hyperparameter grid, and the choice among its points (note S5)."""

from typing import NamedTuple

import numpy as np
import polars as pl

from spectile.arrays import Ints, Mask
from spectile.kernels.consensus import UNIT, grid_jaccards
from spectile.prediction.fingerprints import SetBits
from spectile.prediction.subformula import Rule, TokenLibrary
from spectile.prediction.tokens import Tokens

WS = (1.0, 2.0, 4.0, 8.0, 16.0)
ALPHAS = (0.0, 0.25, 0.5, 1.0, 2.0, 4.0)
TEMPERATURES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5)  # the kernel takes exactly six
KS = (1, 3, 5, 10, 20, 50)
# With alpha = 0, w has no effect; T and k only reweight a ranking.
RULES = [Rule(w, alpha) for alpha in ALPHAS for w in (WS if alpha else WS[:1])]


class Choice(NamedTuple):
    w: float
    alpha: float
    T: float
    k: int


def jaccard_sums(
    queries: Tokens,
    formulas: pl.Series,
    library: TokenLibrary,
    fingerprints: SetBits,
    query_structures: Ints,
    library_structures: Ints,
    unmatched: Mask,
) -> Ints:
    """Jaccard x UNIT summed over the `unmatched` queries and over all: (2, rules, T, k)."""
    sums = np.zeros((2, len(RULES), len(TEMPERATURES), len(KS)), np.int64)
    for batch, rows, scores in library.rank(queries, formulas, RULES, max(KS)):
        # NumPy's exponential is vectorised, and numba's is not.
        weights = (scores - scores[:, :, :1])[..., None] * (1 / np.array(TEMPERATURES))
        jaccards = grid_jaccards(
            library_structures[rows],
            np.exp(weights, out=weights),
            query_structures[batch],
            *fingerprints,
            np.array(KS),
        )
        sums += jaccards[unmatched[batch]].sum(axis=0), jaccards.sum(axis=0)
    return sums


def grid_table(sums: Ints, count: int) -> pl.DataFrame:
    """All the points with their mean Jaccard over `count` validation spectra, the choice first."""
    points = [
        (w, alpha, temperature, k, round(float(total) / UNIT / count, 6))
        for w in WS
        for alpha in ALPHAS
        for temperature, row in zip(
            TEMPERATURES, sums[RULES.index(Rule(w if alpha else WS[0], alpha))], strict=True
        )
        for k, total in zip(KS, row, strict=True)
    ]
    return (
        pl.DataFrame(points, [*Choice._fields, "val_jaccard"], orient="row")
        .with_columns(n_val=count)
        .sort("val_jaccard", "k", "T", "alpha", "w", descending=[True, False, True, False, False])
    )


def choice_of(grid: pl.DataFrame) -> Choice:
    return Choice(*grid.select(Choice._fields).row(0))
