import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rdkit import Chem, DataStructs

from spectile import Spectra
from spectile.chemistry.tanimoto import path_fingerprints, structure_fingerprints, tanimoto_matrix

SMILES = ["CC1Cc2cccc(O)c2C(=O)O1", "Cn1cnc2c1c(=O)n(C)c(=O)n2C", "CCO", "CC(=O)Oc1ccccc1C(=O)O"]


def test_labels_equal_rdkit():
    theirs = [Chem.RDKFingerprint(Chem.MolFromSmiles(smiles), fpSize=2048) for smiles in SMILES]
    expected = [DataStructs.BulkTanimotoSimilarity(one, theirs) for one in theirs]
    bits, usable = path_fingerprints(SMILES)
    assert usable.all()
    np.testing.assert_array_equal(tanimoto_matrix(bits, bits), expected)


def test_inchi_as_people_write_it_gives_the_fingerprint_of_the_smiles():
    inchi = Chem.MolToInchi(Chem.MolFromSmiles(SMILES[3]))
    bits, usable = path_fingerprints([SMILES[3], inchi, f' "{inchi}"', inchi[6:]])
    assert usable.all()
    assert (bits == bits[0]).all()


def test_unusable_structures_are_flagged_quietly(capfd):
    bits, usable = path_fingerprints([None, "", "N/A", "InChI=1S/nonsense", "[Na+]", "CCO"])
    assert usable.tolist() == [False] * 5 + [True]
    assert not bits[:5].any()
    assert capfd.readouterr().err == ""
    assert path_fingerprints([])[0].shape == (0, 32)


@given(words=st.integers(1, 70), rows=st.integers(0, 5), columns=st.integers(0, 300))
def test_any_number_of_words(words, rows, columns):
    bits = np.random.default_rng(words).random((rows + columns, 64 * words)) < 0.02
    packed = np.packbits(bits, axis=1).view(np.uint64)
    left, right = bits[:rows, None], bits[None, rows:]
    expected = (left & right).sum(axis=2) / np.maximum((left | right).sum(axis=2), 1)
    np.testing.assert_array_equal(tanimoto_matrix(packed[:rows], packed[rows:]), expected)


def test_different_lengths_are_refused():
    with pytest.raises(ValueError, match="differ in length"):
        tanimoto_matrix(np.zeros((1, 2), np.uint64), np.zeros((1, 3), np.uint64))


def test_a_spectrum_is_labelled_by_its_inchi_or_else_its_smiles():
    ethanol = "InChI=1S/C2H6O/c1-2-3/h3H,2H2,1H3"
    metadata = pl.DataFrame({"inchi": [ethanol, "?", None], "smiles": [SMILES[0], SMILES[1], None]})
    bits, usable = structure_fingerprints(Spectra.from_peaks([[]] * 3, metadata=metadata))
    assert usable.tolist() == [True, True, False]
    np.testing.assert_array_equal(bits, path_fingerprints(["CCO", SMILES[1], None])[0])
