"""Kernel ridge regression over a library's compounds, as weights that serve for any target."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from spectile.arrays import Floats, Ints, Singles
from spectile.matching.tiles import blocks

RIDGE = 0.3
BAND = 5000  # compounds in one regression, whose time grows with the cube of this
ROWS_A_BATCH = 256


@dataclass(frozen=True, eq=False)
class Regression:
    """A large library is cut into bands of precursor m/z, each with a regression of its own."""

    bands: list[Ints]  # each one's compounds
    edges: Floats  # the lowest precursor m/z of each band but the first
    factors: list[Singles]  # Cholesky's, in LAPACK's rectangular full packed form

    @classmethod
    def fit(cls, precursors: Floats, kernel: Callable[[Ints, Ints], Singles]) -> Regression:
        """`kernel` compares some compounds with others."""
        order = np.argsort(precursors, kind="stable")
        bands, factors = np.array_split(order, -(-len(order) // BAND)), []
        for band in bands:
            gram = np.empty((len(band), len(band)), np.float32)
            for part in blocks(len(band), ROWS_A_BATCH):
                gram[part] = kernel(band[part], band)
            gram[np.diag_indices(len(band))] += RIDGE
            factor, failure = lapack.spftrf(len(band), lapack.strttf(gram.T)[0], overwrite_a=True)
            if failure:
                raise np.linalg.LinAlgError("The kernel is not positive definite.")
            factors.append(factor)
        return cls(bands, precursors[[band[0] for band in bands[1:]]], factors)

    def weights(self, kernel: Singles, precursors: Floats) -> Singles:
        """(queries, compounds), like `kernel`. An estimate is mean + weights @ (targets - mean)."""
        weights = np.zeros_like(kernel)
        band_of = np.searchsorted(self.edges, precursors, "right")
        for place in np.unique(band_of):
            band = self.bands[place]
            cells = np.ix_(band_of == place, band)
            weights[cells] = lapack.spftrs(len(band), self.factors[place], kernel[cells].T)[0].T
        return weights
