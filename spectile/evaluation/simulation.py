"""Toy fragment spectra for the demo and the tests. They are no model of real fragmentation."""

from itertools import combinations, islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from rdkit import Chem, RDConfig
from rdkit.Chem.rdMolDescriptors import CalcMolFormula

from spectile.arrays import Floats
from spectile.chemistry.formulas import monoisotopic_mass
from spectile.chemistry.molecules import molecules
from spectile.spectra import Spectra

PROTON = 1.00727646688
COLLISION_ENERGIES = (15.0, 30.0, 45.0)
_ELEMENTS = {"C", "N", "O", "S", "P", "F", "Cl", "Br"}


def _is_ordinary(molecule: Any) -> bool:
    return (
        molecule is not None
        and 12 <= molecule.GetNumAtoms() <= 35
        and len(Chem.GetMolFrags(molecule)) == 1
        and Chem.GetFormalCharge(molecule) == 0
        and all(atom.GetSymbol() in _ELEMENTS for atom in molecule.GetAtoms())
    )


def _fragments(molecule: Any) -> tuple[float, Floats, Floats]:
    """The molecule's mass, and the mass and ease of each piece that one or two cuts give."""
    hydrogen = monoisotopic_mass("H")
    atoms = list(molecule.GetAtoms())
    masses = np.array(
        [monoisotopic_mass(a.GetSymbol()) + a.GetTotalNumHs() * hydrogen for a in atoms]
    )
    distances = Chem.GetDistanceMatrix(molecule)
    sides = []
    for bond in molecule.GetBonds():
        if not bond.IsInRing() and bond.GetBondType() == Chem.BondType.SINGLE:
            ends = bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()
            ease = 0.3 if all(atoms[end].GetSymbol() == "C" for end in ends) else 1.0
            first = distances[ends[0]] < distances[ends[1]]
            sides += [(first, ease), (~first, ease)]
    middles = [(a & b, 0.15 * x * y) for (a, x), (b, y) in combinations(sides, 2) if (a | b).all()]
    pieces = {round(masses[piece].sum(), 6): ease for piece, ease in middles + sides}
    return float(masses.sum()), np.array(list(pieces)), np.array(list(pieces.values()))


def simulate_spectra(compounds: int, seed: int = 0) -> Spectra:
    """[M+H]+ spectra at three energies of the first molecules in the NCI list that RDKit ships."""
    lines = Path(RDConfig.RDDataDir, "NCI", "first_5K.smi").read_text().splitlines()
    listed = molecules(line.split()[0] for line in lines)
    random = np.random.default_rng(seed)
    peaks, precursors, records = [], [], []
    for molecule in islice(filter(_is_ordinary, listed), compounds):
        whole, masses, ease = _fragments(molecule)
        # A piece keeps the proton, and gains or loses a hydrogen where its bond broke.
        mz = masses + PROTON + random.choice([-1, 1], len(masses)) * monoisotopic_mass("H")
        structure = Chem.MolToSmiles(molecule), Chem.MolToInchiKey(molecule)
        for energy in COLLISION_ENERGIES:
            heights = ease * np.exp(-np.abs(mz / whole - (1 - energy / 70)) * 4)
            table = np.array([[whole + PROTON, 5 / energy], *zip(mz, heights, strict=True)])
            table[:, 0] *= 1 + random.normal(0, 3e-6, len(table))
            table[:, 1] *= random.lognormal(0, 0.5, len(table))
            table[:, 1] *= 100 / table[:, 1].max()
            peaks.append(table[(table[:, 1] > 1) & (table[:, 0] > 40)].round(5))
            precursors.append(round(whole + PROTON, 5))
            name = f"simulated-{len(peaks)}"
            records.append(
                (name, *structure, CalcMolFormula(molecule), "[M+H]+", "positive", energy)
            )
    columns = ["id", "smiles", "inchikey", "formula", "adduct", "polarity", "collision_energy"]
    return Spectra.from_peaks(peaks, precursors, pl.DataFrame(records, columns, orient="row"))
