"""What RDKit derives from a structure: formula, InChIKey, scaffold and Morgan fingerprint."""

from collections.abc import Callable, Container, Iterable, Iterator
from typing import Any

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem import rdFingerprintGenerator, rdMolDescriptors

from spectile.arrays import Array

MORGAN_RADIUS = 2
MORGAN_BITS = 4096
# RDKit's time and stack grow fast with size. Insulin's SMILES has 1,400 characters.
MAX_STRUCTURE_LENGTH = 10_000


def molecules(structures: Iterable[str | None]) -> Iterator[Any]:
    """The molecule of each SMILES or InChI, or None where it is missing or does not parse."""
    with rdBase.BlockLogs():
        for structure in structures:
            text = (structure or "").strip().strip("\"'")
            if not 0 < len(text) <= MAX_STRUCTURE_LENGTH:
                yield None
            elif text.lower().startswith(("inchi=", "1s/", "1/")):
                yield Chem.MolFromInchi("InChI=" + text.split("=", 1)[-1])
            else:
                yield Chem.MolFromSmiles(text)


def packed_fingerprint(generator: Any, molecule: Any) -> Array:
    """An RDKit generator's bits as uint64 words; none are set for a molecule that is None."""
    if molecule is None:
        return np.zeros(generator.GetOptions().fpSize // 64, np.uint64)
    return np.packbits(generator.GetFingerprintAsNumPy(molecule), bitorder="little").view(np.uint64)


def formulas_and_fingerprints(structures: Iterable[str | None]) -> tuple[list[str], Array]:
    """Each structure's formula ("" if it is unusable) and packed Morgan fingerprint."""
    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=MORGAN_RADIUS, fpSize=MORGAN_BITS)
    formulas, fingerprints = [], []
    for molecule in molecules(structures):
        formulas.append("" if molecule is None else rdMolDescriptors.CalcMolFormula(molecule))
        fingerprints.append(packed_fingerprint(morgan, molecule))
    return formulas, np.array(fingerprints, np.uint64).reshape(-1, MORGAN_BITS // 64)


def _scaffold(molecule: Any) -> str:
    """The Bemis-Murcko scaffold, without stereochemistry; "" for a molecule with no ring."""
    return str(Chem.MolToSmiles(Chem.MurckoDecompose(molecule), isomericSmiles=False))


IDENTIFIERS: dict[str, Callable[[Any], str]] = {
    "formula": rdMolDescriptors.CalcMolFormula,
    "inchikey": Chem.MolToInchiKey,
    "scaffold": _scaffold,
}


def identifiers(structures: Iterable[str | None], kind: str) -> list[str]:
    """Each structure's `formula`, `inchikey` or `scaffold`; "" where there is none."""
    describe = IDENTIFIERS[kind]
    return ["" if molecule is None else describe(molecule) for molecule in molecules(structures)]


def bonds_with_bits(molecule: Any, bits: Container[int]) -> list[int]:
    """The bonds of the molecule's pieces that set one of these Morgan bits."""
    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=MORGAN_RADIUS, fpSize=MORGAN_BITS)
    origins = rdFingerprintGenerator.AdditionalOutput()
    origins.AllocateBitInfoMap()
    morgan.GetFingerprint(molecule, additionalOutput=origins)
    bonds = {
        bond
        for bit, pieces in origins.GetBitInfoMap().items()
        if bit in bits
        for centre, radius in pieces
        for bond in Chem.FindAtomEnvironmentOfRadiusN(molecule, radius, centre)
    }
    return sorted(bonds)
