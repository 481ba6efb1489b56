"""Named functional groups and ring systems, as SMARTS."""

from functools import cache
from typing import Any, NamedTuple


class Group(NamedTuple):
    name: str
    smarts: str
    needs: str  # the fewest atoms, other than hydrogen, of a molecule that has it


_AMINE = "!$(N-[#6]=[O,S,N]);!$(N-[!#6]);!$(N-C#N)"
_SIX_RING = "[#6]1~[#6]~[#6]~[#6]2~[#6](~[#6]~1)"

GROUPS = (
    Group("alcohol", "[OX2H][CX4]", "CO"),
    Group("1,2-diol", "[OX2H][CX4][CX4][OX2H]", "C2O2"),
    Group("phenol", "[OX2H]c1ccccc1", "C6O"),
    Group("catechol", "[OX2H]c1ccccc1[OX2H]", "C6O2"),
    Group("ether", "[OX2;!$(O[#6]=[O,S,N]);!a]([#6])[#6]", "C2O"),
    Group("aromatic methoxy", "[CH3][OX2]c", "C4O"),
    Group("methylenedioxy", "[CH2]1OccO1", "C5O2"),
    Group("aldehyde", "[CX3H1](=O)[#6]", "C2O"),
    Group("ketone", "[#6][CX3](=O)[#6]", "C3O"),
    Group("carboxylic acid", "[CX3](=O)[OX2H1,OX1-]", "CO2"),
    Group("ester", "[#6][CX3](=O)[OX2][#6]", "C3O2"),
    Group("acetate ester", "[CH3]C(=O)O[#6]", "C3O2"),
    Group("lactone", "[#6][#6X3;R](=O)@[#8X2]", "C3O2"),
    Group("alkene", "[CX3]=[CX3]", "C2"),
    Group("chain of 8 or more CH2", "[CH2;R0][CH2][CH2][CH2][CH2][CH2][CH2][CH2;R0]", "C8"),
    Group("primary amine", f"[NX3H2;{_AMINE}][CX4]", "CN"),
    Group("secondary amine", f"[NX3H1;{_AMINE}]([CX4])[#6]", "C2N"),
    Group("tertiary amine", f"[NX3H0;{_AMINE}]([CX4])([#6])[#6]", "C3N"),
    Group("quaternary ammonium", "[NX4+;H0]([#6])([#6])([#6])[#6]", "C4N"),
    Group("aromatic amine", f"[NX3;{_AMINE}]c", "CN"),
    Group("amide", "[NX3][CX3](=O)[#6]", "C2NO"),
    Group("amino acid or peptide", "[NX3][CX4][CX3](=O)[OX2H1,OX1-,NX3]", "C2NO"),
    Group("urea", "[NX3][CX3](=O)[NX3]", "CN2O"),
    Group("carbamate", "[NX3][CX3](=O)[OX2]", "CNO2"),
    Group("guanidine", "[NX3][CX3](=[NX2,NX3+])[NX3]", "CN3"),
    Group("nitrile", "[NX1]#[CX2]", "CN"),
    Group("nitro", "[#6][NX3+](=O)[O-]", "CNO2"),
    Group("thioether", "[SX2;!a]([#6])[#6]", "C2S"),
    Group("sulfonamide", "[SX4](=O)(=O)[NX3]", "NO2S"),
    Group("sulfonic acid or sulfate", "[SX4](=O)(=O)[OX2H1,OX1-]", "O3S"),
    Group("phosphate", "[PX4](=O)([OX2,OX1-])([OX2,OX1-])[OX2,OX1-]", "O4P"),
    Group("phosphocholine", "[PX4]OCC[N+]([CH3])([CH3])[CH3]", "C5NOP"),
    Group("trifluoromethyl", "[CX4](F)(F)F", "CF3"),
    Group("aryl fluoride", "Fc", "CF"),
    Group("aryl chloride", "Clc", "CCl"),
    Group("alkyl chloride", "Cl[CX4]", "CCl"),
    Group("benzene ring", "c1ccccc1", "C6"),
    Group("naphthalene", "c1ccc2ccccc2c1", "C10"),
    Group("pyridine", "n1ccccc1", "C5N"),
    Group("pyrimidine", "n1cnccc1", "C4N2"),
    Group("1,3,5-triazine", "n1cncnc1", "C3N3"),
    Group("imidazole", "n1cncc1", "C3N2"),
    Group("pyrazole", "n1nccc1", "C3N2"),
    Group("triazole", "[$(n1ncnc1),$(n1nncc1)]", "C2N3"),
    Group("furan", "o1cccc1", "C4O"),
    Group("thiophene or thiazole", "s1c[c,n]cc1", "C3S"),
    Group("indole", "n1ccc2ccccc12", "C8N"),
    Group("quinoline or isoquinoline", "[$(n1cccc2ccccc12),$(n1ccc2ccccc2c1)]", "C9N"),
    Group("purine", "n1cnc2ncnc2c1", "C5N4"),
    Group("piperidine", "[NX3,NX4]1[CX4][CX4][CX4][CX4][CX4]1", "C5N"),
    Group("piperazine", "N1[CX4][CX4]N[CX4][CX4]1", "C4N2"),
    Group("pyranose sugar", "[OX2]1[CX4][CX4]([OX2])[CX4]([OX2])[CX4][CX4]1", "C5O3"),
    Group("coumarin", "O=c1ccc2ccccc2o1", "C9O2"),
    Group("flavonoid", "c1ccccc1-[#6]1~[#6]~[#6]~c2ccccc2~[#8]~1", "C15O"),
    Group("isoflavonoid", "c1ccccc1-[#6]1~[#6]~[#8]~c2ccccc2~[#6]~1", "C15O"),
    Group("cinnamoyl", "c1ccccc1[CH]=[CH]C=O", "C9O"),
    Group(
        "steroid",
        f"{_SIX_RING}~[#6]~[#6]~[#6]3~[#6]~2~[#6]~[#6]~[#6]4~[#6]~3~[#6]~[#6]~[#6]~4",
        "C17",
    ),
)


@cache
def _patterns() -> list[Any]:
    from rdkit import Chem

    return [Chem.MolFromSmarts(group.smarts) for group in GROUPS]


def groups_in(molecule: Any) -> list[bool]:
    """Whether it has each of GROUPS. A molecule that is None has none."""
    return [molecule is not None and molecule.HasSubstructMatch(one) for one in _patterns()]
