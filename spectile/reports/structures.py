"""A spectrum's compound: its structure as a drawing, and its place in PubChem."""

from urllib.parse import quote

from rdkit.Chem import rdDepictor
from rdkit.Chem.Draw import rdMolDraw2D

from spectile.chemistry.compounds import STRUCTURE_COLUMNS
from spectile.chemistry.molecules import molecules
from spectile.spectra import Spectra

MOST_ATOMS = 500  # laying out more takes seconds, and shows nothing at this size


def structure_svg(spectrum: Spectra, size: tuple[int, int] = (280, 170)) -> bytes | None:
    """From its SMILES, else its InChI. None if neither gives a molecule that can be drawn."""
    parsed = list(molecules(spectrum.column(name)[0] for name in STRUCTURE_COLUMNS))
    molecule = next((m for m in parsed if m is not None), None)
    if molecule is None or molecule.GetNumAtoms() > MOST_ATOMS:
        return None
    rdDepictor.Compute2DCoords(molecule, useRingTemplates=True)  # or bridged rings overlap
    drawing = rdMolDraw2D.MolDraw2DSVG(*size)
    drawing.drawOptions().useAvalonAtomPalette()
    rdMolDraw2D.PrepareAndDrawMolecule(drawing, molecule)
    drawing.FinishDrawing()
    return str(drawing.GetDrawingText()).encode()


def pubchem_link(spectrum: Spectra) -> str | None:
    """The address of a search for its InChIKey, else its SMILES or name. Nothing is fetched."""
    known = (spectrum.column(name)[0] for name in ("inchikey", "smiles", "name"))
    term = next(filter(None, known), None)
    return f"https://pubchem.ncbi.nlm.nih.gov/#query={quote(term, safe='')}" if term else None
