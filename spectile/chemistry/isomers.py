"""Structures that an EI spectrum cannot tell from their isomers."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from spectile.arrays import Mask
from spectile.chemistry.molecules import molecules


def have_ring_isomers(structures: Iterable[str | None]) -> Mask:
    """Whether moving a group or a ring around an aromatic ring gives another compound.

    Such isomers, like the xylenes or anthracene and phenanthrene, fragment alike.
    """
    found = [molecule is not None and _has_any(molecule) for molecule in molecules(structures)]
    return np.array(found, bool)


def _has_any(molecule: Any) -> bool:
    rings = molecule.GetRingInfo()
    aromatic = [
        [molecule.GetAtomWithIdx(index) for index in ring]
        for ring in rings.AtomRings()
        if all(molecule.GetAtomWithIdx(index).GetIsAromatic() for index in ring)
    ]
    fused_rings = 0
    for atoms in aromatic:
        is_shared = [rings.NumAtomRings(atom.GetIdx()) > 1 for atom in atoms]
        fused_rings += any(is_shared)
        groups = sum(a.GetDegree() > 2 and not s for a, s in zip(atoms, is_shared, strict=True))
        # A heteroatom or a fused ring makes the places differ, as a first group does.
        is_marked = any(is_shared) or any(atom.GetSymbol() != "C" for atom in atoms)
        if groups + is_marked >= 2 and any(atom.GetTotalNumHs() for atom in atoms):
            return True
    return fused_rings >= 3
