"""The spectra that a model can learn from, encoded and grouped by compound."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, vstack

from spectile.arrays import Ints, Mask, offsets_of
from spectile.chemistry.tanimoto import Bits, structure_fingerprints
from spectile.errors import InputError
from spectile.models.ms2deepscore.encoding import Encoding
from spectile.models.ms2deepscore.recipes import Recipe
from spectile.spectra import Spectra

NO_STRUCTURE = "no usable InChI or SMILES"


@dataclass(frozen=True, eq=False)
class Examples:
    """Structures with one fingerprint are one compound, because no label tells them apart."""

    spectra: Spectra
    inputs: csr_array  # (spectra, inputs)
    compounds: Ints  # (spectra,), rows of `fingerprints`
    fingerprints: Bits
    skipped: Counter[str]  # the spectra left out, by reason

    @cached_property
    def sizes(self) -> Ints:
        """The number of spectra of each compound."""
        return np.bincount(self.compounds)

    def draw(self, compounds: Ints, random: np.random.Generator) -> csr_array:
        """The inputs of a random spectrum of each compound."""
        rows, offsets = self._by_compound
        return self.inputs[rows[offsets[compounds] + random.integers(self.sizes[compounds])]]

    @cached_property
    def _by_compound(self) -> tuple[Ints, Ints]:
        return np.argsort(self.compounds, kind="stable"), offsets_of(self.sizes)


def gather_examples(spectra: Spectra, encoding: Encoding, role: str) -> Examples:
    """Leave out the spectra without a structure, and those that the model cannot read."""
    return _examples(spectra, *structure_fingerprints(spectra), encoding, role)


def fit_encoding(spectra: Spectra, recipe: Recipe) -> tuple[Encoding, Examples]:
    """The recipe's encoding, narrowed to what the training spectra can teach, and those spectra."""
    encoding, labels = recipe.encoding, structure_fingerprints(spectra)
    if 2 * np.isnan(spectra.precursor_mz).sum() > len(spectra):
        # As in GC-MS. Learning from the few that have a precursor would waste the rest.
        fragments = tuple(grid for grid in encoding.grids if not grid.losses)
        encoding = replace(encoding, grids=fragments, fields=())
    examples = _examples(spectra, *labels, encoding, "training")
    if not recipe.least_compounds:
        return encoding, examples
    rows = np.arange(len(examples.compounds))
    membership = csr_array((np.ones(len(rows), np.float32), (examples.compounds, rows)))
    users = np.bincount((membership @ examples.inputs).indices, minlength=encoding.inputs)
    # A small library has few bins in common, and needs them all.
    least = min(recipe.least_compounds, 1 + len(examples.fingerprints) // 500)
    encoding = encoding.keeping(users >= least)
    return encoding, _examples(spectra, *labels, encoding, "training")


def _examples(
    spectra: Spectra, bits: Bits, usable: Mask, encoding: Encoding, role: str
) -> Examples:
    if not len(spectra):
        raise InputError(f"There are no {role} spectra.")
    _, matrices, blocks = zip(*encoding.blocks(spectra), strict=True)
    reasons = [*encoding.reasons, NO_STRUCTURE]
    faults = np.where(usable, np.concatenate(blocks), len(reasons) - 1)
    skipped = Counter(str(reasons[fault]) for fault in faults[faults > 0])
    rows = np.flatnonzero(faults == 0)
    whole = bits[rows].view(f"V{bits.shape[1] * bits.itemsize}").ravel()
    _, first, compounds = np.unique(whole, return_index=True, return_inverse=True)
    if len(first) < 2:
        causes = "".join(f" {count:,} left out: {reason}." for reason, count in skipped.items())
        raise InputError(
            f"The {role} spectra must cover at least 2 compounds, but cover {len(first)}.{causes}"
        )
    inputs = vstack(matrices, format="csr")[rows]
    return Examples(spectra[rows], inputs, compounds, bits[rows[first]], skipped)
