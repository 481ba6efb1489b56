"""A trained model, and the embeddings that it gives."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from spectile.arrays import Array, Ints, Mask, Singles
from spectile.errors import InputError
from spectile.models.ms2deepscore.encoding import Encoding
from spectile.models.ms2deepscore.network import Network, sparse_product
from spectile.spectra import Spectra

# Every batch is padded to this many rows: it fills the kernel's patches, and a GPU picks its
# order of summation by shape.
BATCH = 256


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Turns spectra into embeddings. It never changes, so threads may share it.

    On the CPU a spectrum's embedding is the same to the bit for any block and thread count.
    """

    encoding: Encoding
    network: Network
    polarity: str | None = None  # of the training spectra, if they had only one

    def __repr__(self) -> str:
        layers = "-".join(map(str, (self.encoding.inputs, *self.network.widths)))
        return f"<MS2DeepScore model: {layers}, dropout {self.network.dropout:g}>"

    @property
    def dimensions(self) -> int:
        """The length of an embedding."""
        return self.network.widths[-1]

    @property
    def columns(self) -> list[str]:
        """The metadata columns that it reads."""
        names = {getattr(field, "name", "precursor_mz") for field in self.encoding.fields}
        return sorted(names - {"precursor_mz"})

    @property
    def has_dropout(self) -> bool:
        """Whether an ensemble's members differ. The first hidden layer never has dropout."""
        return self.network.dropout > 0 and len(self.network.widths) > 2

    def require_dropout(self) -> None:
        """Refuse an ensemble whose members would all be the same."""
        if not self.has_dropout:
            cause = "it has one hidden layer" if self.network.dropout else "its dropout rate is 0"
            raise InputError(
                f"This model has no active dropout ({cause}), so it cannot give an IQR. Train one "
                "with `spectile train`, or give this model's embedding evaluator to `spectile "
                "search` or `spectile embed` with --evaluator."
            )

    def problems(self, spectra: Spectra) -> list[str | None]:
        """For each spectrum, why it cannot be embedded, or None."""
        reasons = self.encoding.reasons
        return [reasons[fault] for *_, block in self.encoding.blocks(spectra) for fault in block]

    def other_polarity(self, spectra: Spectra) -> Mask:
        """The spectra whose polarity the model never saw. They are embedded all the same."""
        if self.polarity is None:
            return np.zeros(len(spectra), bool)
        return (spectra.column("polarity") != self.polarity).fill_null(False).to_numpy()

    def embed(self, spectra: Spectra) -> Singles:
        """(spectra, dimensions) embeddings, not normalised; zeros for a spectrum with a problem."""
        return self._embed(spectra, None, np.arange(len(spectra)))

    def embed_member(
        self, spectra: Spectra, member: int, seed: int, first_row: int | Ints = 0
    ) -> Singles:
        """Embeddings with dropout on and batch norm frozen: one member of the ensemble.

        `first_row` is where these spectra start in the whole input, or each one's row there. A
        spectrum's masks depend only on the seed, the member and its row.
        """
        self.require_dropout()
        rows = np.asarray(first_row if np.ndim(first_row) else first_row + np.arange(len(spectra)))
        if min(seed, member, rows.min(initial=0)) < 0:
            raise InputError("The seed, the member and the first row cannot be negative.")
        return self._embed(spectra, (seed, member), rows)

    def _embed(self, spectra: Spectra, stream: tuple[int, int] | None, rows: Ints) -> Singles:
        embeddings = np.empty((len(spectra), self.dimensions), np.float32)
        for start, inputs, faults in self.encoding.blocks(spectra):
            inputs.resize((len(faults) + -len(faults) % BATCH, inputs.shape[1]))
            block = embeddings[start : start + len(faults)]
            for row in range(0, len(faults), BATCH):
                draws = partial(_draws, stream, rows[start + row :][:BATCH]) if stream else None
                first = sparse_product(inputs[row : row + BATCH], self.network.weights["weight.0"])
                batch = self.network.finish(first, draws).cpu().numpy()
                block[row : row + BATCH] = batch[: len(faults) - row]
            block[faults > 0] = 0
        return embeddings


def _draws(stream: tuple[int, int], rows: Ints, layer: int, width: int) -> Array:
    """A batch's part of one long random sequence in which each row has a fixed place."""
    seed, member = stream
    words_a_row = -(-width // 4)
    sequence = np.random.PCG64(np.random.SeedSequence(seed, spawn_key=(member, layer)))
    words, position = np.zeros((BATCH, words_a_row), np.uint64), 0
    for start, stop in pairwise([0, *(np.flatnonzero(np.diff(rows) != 1) + 1), len(rows)]):
        sequence.advance((int(rows[start]) - position) * words_a_row)
        words[start:stop] = sequence.random_raw((stop - start, words_a_row))
        position = int(rows[stop - 1]) + 1
    return words.view(np.uint16)[:, :width]
