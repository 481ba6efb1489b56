"""Tanimoto similarity of packed fingerprints, and the path fingerprints that label pairs."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import DTypeLike, NDArray

from spectile.arrays import Array, Mask
from spectile.chemistry.compounds import Described, structures_of
from spectile.kernels.bits import fill_tanimoto

Bits = NDArray[np.uint64]

PATH_BITS = 2048


def path_fingerprints(structures: Iterable[str | None]) -> tuple[Bits, Mask]:
    """RDKit path (Daylight-like) fingerprints, (structures, 32), and which are usable.

    A structure is an InChI or a SMILES. One that is missing, does not parse or sets no bit
    (a lone atom has no path) is a row of zeros. Repeated structures are computed once.
    """
    from rdkit.Chem.rdFingerprintGenerator import GetRDKitFPGenerator

    from spectile.chemistry.molecules import molecules, packed_fingerprint

    distinct: dict[str | None, int] = {}
    rows = [distinct.setdefault(structure, len(distinct)) for structure in structures]
    generator = GetRDKitFPGenerator(fpSize=PATH_BITS)
    packed = [packed_fingerprint(generator, molecule) for molecule in molecules(distinct)]
    words = np.array(packed, np.uint64).reshape(-1, PATH_BITS // 64)[rows]
    return words, np.asarray(words.any(axis=1))


def structure_fingerprints(spectra: Described) -> tuple[Bits, Mask]:
    """Each spectrum's path fingerprint, from its InChI or else its SMILES, and which have one.

    Here alone the InChI comes first, as in the ms2deepscore package: it fixes the tautomer.
    """
    bits, usable = path_fingerprints(spectra.column("inchi"))
    rest = np.flatnonzero(~usable)
    bits[rest], usable[rest] = path_fingerprints(structures_of(spectra).gather(rest))
    return bits, usable


def tanimoto_matrix(left: Bits, right: Bits, dtype: DTypeLike = np.float64) -> Array:
    """Tanimoto of every left row with every right row; 0 where neither has a bit.

    Both are (rows, words) arrays with the same number of 64-bit words.
    """
    if left.shape[1] != right.shape[1]:
        raise ValueError("The fingerprints differ in length.")
    scores = np.empty((len(left), len(right)), dtype)
    fill_tanimoto(_plain(left), _plain(right), scores)
    return scores


def _plain(words: Bits) -> Bits:
    # One layout, so that the kernel compiles once.
    return np.require(words, np.uint64, ["C", "W"])
