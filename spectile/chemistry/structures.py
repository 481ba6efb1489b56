"""What a library's record can be checked against: the facts of one structure, and of its parts."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from rdkit import Chem, rdBase
from rdkit.Chem import rdMolDescriptors
from rdkit.Chem.MolStandardize import rdMolStandardize

from spectile.chemistry.adducts import ELECTRON_MASS
from spectile.chemistry.compounds import BLOCK_LETTERS
from spectile.chemistry.molecules import molecules


@dataclass(frozen=True)
class Structure:
    smiles: str
    inchi: str
    inchikey: str
    formula: str  # with D for deuterium, and without other isotopes or a charge
    mass: float  # of its atoms, isotopes included
    charge: int
    labelled: bool  # with isotopes that the formula does not show
    parts: tuple[Structure, ...] = ()  # of a salt or mixture: those with carbon, neutralised

    @property
    def compound(self) -> str:
        return self.inchikey[:BLOCK_LETTERS]


@lru_cache(maxsize=50_000)
def structure_of(text: str) -> Structure | None:
    """The facts of a SMILES or InChI; None unless it is one definite molecule or salt."""
    (molecule,) = molecules([text])
    with rdBase.BlockLogs():
        return None if molecule is None else _described(molecule)


def _described(molecule: Any) -> Structure | None:
    inchi = Chem.MolToInchi(molecule)
    if not inchi:  # as for a structure with R groups
        return None
    smiles = Chem.MolToSmiles(molecule)
    formula = rdMolDescriptors.CalcMolFormula(molecule, separateIsotopes=True)
    if labelled := "[" in formula or "T" in formula.replace("Ti", "").replace("Te", ""):
        formula = rdMolDescriptors.CalcMolFormula(molecule)
    charge = Chem.GetFormalCharge(molecule)
    return Structure(
        smiles=smiles,
        inchi=inchi,
        inchikey=Chem.InchiToInchiKey(inchi),
        formula=formula.replace("-", "+").partition("+")[0],
        mass=rdMolDescriptors.CalcExactMolWt(molecule) + charge * ELECTRON_MASS,
        charge=charge,
        labelled=labelled,
        parts=_organic_parts(molecule) if "." in smiles else (),
    )


def _organic_parts(salt: Any) -> tuple[Structure, ...]:
    uncharger = rdMolStandardize.Uncharger()
    fragments = Chem.GetMolFrags(salt, asMols=True, sanitizeFrags=False)
    organic = [part for part in fragments if any(a.GetAtomicNum() == 6 for a in part.GetAtoms())]
    parts = (structure_of(Chem.MolToSmiles(uncharger.uncharge(part))) for part in organic)
    return tuple(dict.fromkeys(part for part in parts if part))
