"""The error on held-out compounds, which picks the best epoch."""

import numpy as np

from spectile.arrays import Ints
from spectile.chemistry.tanimoto import tanimoto_matrix
from spectile.models.ms2deepscore.examples import Examples
from spectile.models.ms2deepscore.model import Model
from spectile.models.ms2deepscore.pairs import BINS, tanimoto_bins

MOST_SPECTRA = 3000
MEMBERS = 4


class Validation:
    """All pairs of a fixed sample of the validation spectra."""

    def __init__(self, examples: Examples, random: np.random.Generator) -> None:
        rows = np.sort(random.permutation(len(examples.compounds))[:MOST_SPECTRA])
        bits = examples.fingerprints[examples.compounds[rows]]
        self.spectra = examples.spectra[rows]
        self.pairs = np.tri(len(rows), k=-1, dtype=bool)
        self.labels = tanimoto_matrix(bits, bits)[self.pairs]
        self.bins: Ints = tanimoto_bins(self.labels).astype(np.int64)
        self.counts = np.bincount(self.bins, minlength=BINS)

    def errors(self, model: Model) -> tuple[float, float]:
        """The RMSE of all pairs, and the mean RMSE of the bins that have pairs.

        A pair's score is the mean of a small ensemble's cosines: that is close to their median,
        and is one product of the members' mean unit vectors.
        """
        members = np.stack(
            [model.embed_member(self.spectra, member, 0) for member in range(MEMBERS)]
            if model.has_dropout
            else [model.embed(self.spectra)]
        )
        lengths = np.linalg.norm(members, axis=2, keepdims=True)
        means = (members / np.maximum(lengths, 1e-12)).mean(axis=0)
        squares = np.bincount(self.bins, ((means @ means.T)[self.pairs] - self.labels) ** 2, BINS)
        filled = self.counts > 0
        binned = np.sqrt(squares[filled] / self.counts[filled]).mean()
        return float(np.sqrt(squares.sum() / self.counts.sum())), float(binned)
