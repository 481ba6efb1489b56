"""`Predictor`: its tables against RDKit, and its file."""

import zipfile

import numpy as np
import polars as pl
import pytest
from rdkit import Chem, DataStructs
from rdkit.Chem import Descriptors

import spectile
from spectile import InputError
from spectile.chemistry.formulas import parse_formula
from spectile.chemistry.groups import GROUPS, groups_in
from spectile.chemistry.molecules import bonds_with_bits, formulas_and_fingerprints
from spectile.chemistry.tanimoto import path_fingerprints
from spectile.prediction import examples
from spectile.prediction.differences import formula_difference
from spectile.prediction.examples import prepared_queries
from spectile.prediction.fingerprints import SetBits, unpacked
from spectile.prediction.plain_ions import as_plain_ions
from spectile.prediction.predictor import read_spectra
from spectile.prediction.tables import NO_FRAGMENTS, NOISE
from spectile.similarities.dense import Precomputed

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def spectra(simulated):
    """In a random order of compounds, so that the last are like the first."""
    rows = np.random.default_rng(0).permutation(np.arange(450).reshape(-1, 3))
    return spectile.read(simulated)[rows.ravel()]


@pytest.fixture(scope="module")
def predictor(spectra):
    return spectile.Predictor.fit(spectra[:390])


@pytest.fixture(scope="module")
def saved(predictor, tmp_path_factory):
    predictor.save(path := tmp_path_factory.mktemp("predictor") / "simulated.predictor")
    return path


@pytest.fixture(scope="module")
def tables(predictor, spectra):
    return predictor.predict(spectra[390:], formula=False).tables


def tanimoto(first, second):
    paths = (Chem.RDKFingerprint(Chem.MolFromSmiles(smiles)) for smiles in (first, second))
    return DataStructs.TanimotoSimilarity(*paths)


def test_the_verb_a_loaded_predictor_and_more_threads_give_the_same(saved, spectra, tables):
    queries = spectra[390:]
    others = [
        spectile.Predictor.load(saved).predict(queries, formula=False, workers=2).tables,
        spectile.predict(queries, predictor=saved, formula=False).tables,
        spectile.predict(queries, spectra[:390], formula=False).tables,
    ]
    for other in others:
        assert other.keys() == tables.keys()
        assert all(other[name].equals(table) for name, table in tables.items())


def test_no_answer_comes_from_a_querys_own_structure(predictor, spectra, tables):
    bare = spectra[390:].with_columns(pl.col("smiles", "inchikey", "formula").reverse())
    for name, table in predictor.predict(bare, formula=False).tables.items():
        assert table.equals(tables[name])


def test_analogues_beat_the_modified_cosine_and_their_tanimoto_is_honest(spectra, tables):
    best, truths = tables["analogues"].filter(rank=1), spectra[390:].column("smiles")
    real = np.array(list(map(tanimoto, truths, best["smiles"])))
    rows = spectile.search(spectra[390:], spectra[:390], "modified_cosine", k=1).rows[:, 0]
    assert real.mean() > np.mean(list(map(tanimoto, truths, spectra.column("smiles")[rows])))
    assert abs(best["predicted_tanimoto"].mean() - real.mean()) < 0.1


def test_differences_are_those_of_the_neutral_molecules(predictor, spectra):
    analogues = predictor.predict(spectra[390:396]).tables["analogues"]
    for row in analogues.iter_rows(named=True):
        pair = spectra.column("smiles")[390 + row["query_row"]], row["smiles"]
        query, analogue = (Descriptors.ExactMolWt(Chem.MolFromSmiles(text)) for text in pair)
        assert row["mass_difference"] == pytest.approx(query - analogue, abs=2e-4)
    assert formula_difference("C7H7Cl", "C6H8O") == "plus CCl, minus HO"
    assert formula_difference("C2H6O", "C2H6O") == "none"


def test_substructures_beat_their_frequencies(spectra, tables):
    table, smiles = tables["substructures"], spectra.column("smiles")
    molecules = [Chem.MolFromSmiles(text) for text in smiles]
    has = {
        g.name: [m.HasSubstructMatch(Chem.MolFromSmarts(g.smarts)) for m in molecules]
        for g in GROUPS
    }
    pairs = table.select("substructure", "query_row").rows()
    real = np.array([has[name][390 + row] for name, row in pairs])
    usual = np.array([np.mean(has[name][:390]) for name, _ in pairs])
    assert table.height == 60 * len(GROUPS)
    assert np.mean((table["probability"].to_numpy() - real) ** 2) < 0.8 * np.mean(
        (usual - real) ** 2
    )


def test_a_given_formula_rules_out_groups_that_need_other_atoms(predictor, spectra):
    queries = spectra[390:].filter(~pl.col("formula").str.contains("N"))
    table = predictor.predict(queries).tables["substructures"]
    assert table.filter(substructure="amide")["probability"].to_list() == [0] * len(queries) != []


KNOWN = {
    "CC(=O)Oc1ccccc1C(=O)O": {"carboxylic acid", "ester", "acetate ester", "benzene ring"},
    "Cn1cnc2c1c(=O)n(C)c(=O)n2C": {"pyrimidine", "imidazole", "purine"},
    "CC12CCC3C(CCC4=CC(=O)CCC34C)C1CCC2O": {"alcohol", "ketone", "alkene", "steroid"},
    "O=c1cc(-c2ccc(O)c(O)c2)oc2ccccc12": {"phenol", "catechol", "benzene ring", "flavonoid"},
    "CCNc1nc(Cl)nc(N)n1": {"secondary amine", "aromatic amine", "aryl chloride", "1,3,5-triazine"},
    "OCC1OC(O)C(O)C(O)C1O": {"alcohol", "1,2-diol", "ether", "pyranose sugar"},
}


@pytest.mark.parametrize("smiles", KNOWN)
def test_groups_of_well_known_compounds(smiles):
    found = groups_in(Chem.MolFromSmiles(smiles))
    assert {group.name for group, has in zip(GROUPS, found, strict=True) if has} == KNOWN[smiles]


def test_no_group_needs_more_atoms_than_a_compound_with_it_has(spectra):
    for smiles, formula in spectra.metadata["smiles", "formula"].unique().rows():
        atoms = parse_formula(formula)
        for group, has in zip(GROUPS, groups_in(Chem.MolFromSmiles(smiles)), strict=True):
            needs = parse_formula(group.needs).items()
            assert not has or all(atoms.get(element, 0) >= n for element, n in needs), group.name


def test_only_the_shared_part_of_an_analogue_is_shaded():
    bits = SetBits.of(formulas_and_fingerprints(["c1ccccc1CCO"])[1]).bits.tolist()
    analogue = Chem.MolFromSmiles("c1ccccc1CCS(=O)(=O)N")
    bonds = [analogue.GetBondWithIdx(bond) for bond in bonds_with_bits(analogue, set(bits))]
    assert sum(bond.GetIsAromatic() for bond in bonds) == 6
    assert all(bond.GetEndAtom().GetSymbol() == "C" for bond in bonds)


def test_random_peaks_are_flagged_and_stay_at_the_floor(predictor, spectra, tables):
    random, precursors = np.random.default_rng(5), spectra.precursor_mz[390:]
    peaks = [np.column_stack((random.uniform(50, mz, 25), random.random(25))) for mz in precursors]
    peaks[0] = [(precursors[0], 1.0)]
    table = predictor.predict(spectile.Spectra.from_peaks(peaks, precursors)).table()
    assert table["flag"][0] == NO_FRAGMENTS
    assert (table["flag"] == NOISE).sum() >= 55
    assert table["confidence"].median() < predictor.calibrations.floor + 0.01
    assert tables["predictions"]["flag"].count() <= 3


def test_a_large_library_is_thinned_evenly(spectra, monkeypatch):
    monkeypatch.setattr(examples, "MOST_SPECTRA", 40)
    thinned, remarks = examples.examples_of(read_spectra(spectra[:90]))
    assert sorted(thinned.spectra.column("compound").unique_counts()) == [1] * 20 + [2] * 10
    assert "used 40 of the 90" in remarks.notes[0]


def changed(saved, path, change):
    with np.load(saved) as file:
        arrays = dict(file)
    change(arrays)
    with path.open("wb") as file:
        np.savez(file, **arrays)
    return path


SLOTS = "tree.reference.by_masses.by_spectrum.index.slots"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda arrays: arrays.update(spectile_predictor=np.array([2])), "format version 2"),
        (lambda arrays: arrays.pop("spectile_predictor"), "no whole predictor"),
        (lambda arrays: arrays.pop(SLOTS), "damaged"),
        (lambda arrays: arrays.update({SLOTS: arrays[SLOTS] + 10**6}), "damaged"),
        (lambda arrays: arrays.update({SLOTS: np.array([print], object)}), "damaged"),
    ],
)
def test_a_faulty_file_is_refused(saved, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        spectile.Predictor.load(changed(saved, tmp_path / "faulty", change))


def test_a_cut_or_altered_file_is_refused(saved, tmp_path):
    content = bytearray(saved.read_bytes())
    (tmp_path / "cut").write_bytes(content[:-500])
    with zipfile.ZipFile(saved) as archive:
        content[archive.getinfo(f"{SLOTS}.npy").header_offset + 2000] ^= 1
    (tmp_path / "altered").write_bytes(content)
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match=r"no whole predictor|damaged"):
            spectile.Predictor.load(path)


def test_saving_replaces_only_a_predictor(predictor, saved, spectra, tmp_path):
    predictor.save(saved)
    (path := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="is no predictor"):
        spectile.predict(spectra[:1], spectra, save_predictor=path)
    assert path.read_text() == "mine"


def test_a_library_or_a_predictor_is_needed_but_not_both(saved, spectra):
    with pytest.raises(InputError, match="needs a library"):
        spectile.predict(spectra)
    with pytest.raises(InputError, match="not both"):
        spectile.predict(spectra, spectra, predictor=saved)


def test_candidates_fit_the_precursor_unless_that_is_lifted(predictor, tmp_path):
    caffeine, isomer, choline = (
        "Cn1cnc2c1c(=O)n(C)c(=O)n2C",
        "CCCn1c(=O)[nH]c(=O)c2[nH]cnc21",
        "C[N+](C)(C)CCO",
    )
    (listed := tmp_path / "list.smi").write_text("\n".join([caffeine, isomer, choline, "CCO"]))
    precursors = [195.0877, 217.0696, 193.0731, 104.1070, 195.0977, 195.0, 195.0877]
    metadata = pl.DataFrame({"polarity": [None] * 6 + ["negative"]})
    queries = spectile.Spectra.from_peaks([[(60.0808, 1)]] * 7, precursors, metadata)
    result = spectile.predict(queries, predictor=predictor, candidates=listed)
    assert result.table()["candidates"].to_list() == [2, 2, 2, 1, 0, 2, 0]
    adducts = result.tables["candidates"].filter(rank=1)["adduct"]
    assert adducts.to_list() == ["[M+H]+", "[M+Na]+", "[M-H]-", "[M]+", "[M+H]+"]
    lifted = spectile.predict(queries, predictor=predictor, candidates=listed, any_mass=True)
    assert lifted.table()["candidates"].to_list() == [4] * 7


def test_a_model_that_knows_the_structures_improves_the_analogues(predictor, spectra, tables):
    """The weights are learnt: embeddings of the true fingerprints count, and random ones do not."""
    ids, bits = spectra.column("id"), unpacked(path_fingerprints(spectra.column("smiles"))[0])
    queries = prepared_queries(read_spectra(spectra[390:]), use_formula=False)[0]
    answered, errors = predictor.answer(queries, 10.0), {}
    noise = np.random.default_rng(0).normal(size=(len(ids), 16))
    for name, embeddings in {"knowing": bits, "random": noise, "none": None}.items():
        model = None
        if embeddings is not None:
            rows, values = {id: row for row, id in enumerate(ids)}, embeddings.astype(np.float32)
            model = Precomputed(name=name, file=name, rows=rows, embeddings=values)
        best = predictor.named(queries, answered, model)["analogues"].filter(rank=1)
        real = list(map(tanimoto, queries.column("smiles"), best["smiles"]))
        errors[name] = np.abs(best["predicted_tanimoto"].to_numpy() - real).mean()
    assert errors["knowing"] < 0.7 * errors["none"]
    assert errors["random"] < 1.3 * errors["none"]


@pytest.mark.slow
def test_ms2deepscore_adds_its_score_and_iqr(predictor, spectra, shared):
    pytest.importorskip("torch")
    [model] = (shared / "ms2deepscore").glob("*.pt")
    table = spectile.predict(spectra[390:393], predictor=predictor, model=model).tables["analogues"]
    pairs = table["query_id", "library_id"].rows()
    scores = spectile.score(spectra, spectra, "ms2deepscore", model=model, pairs=pairs).table()
    assert table["ms2deepscore"].to_list() == pytest.approx(scores["score"].to_list(), abs=1e-3)
    assert table.filter(query_row=0)["predicted_tanimoto"].is_sorted(descending=True)


def test_an_adduct_reads_as_its_plain_ion():
    peaks = [[(107.0491, 1), (203.0526, 2), (325.0894, 3)], [(121.0295, 1), (301.0929, 2)]]
    metadata = {
        "formula": ["C13H18O8"] * 2,
        "precursor_formula": ["C13H18NaO8", "C14H19O10"],
        "polarity": ["positive", "negative"],
    }
    spectra = spectile.Spectra.from_peaks(peaks, [325.0894, 347.0984], pl.DataFrame(metadata))
    plain = as_plain_ions(spectra)
    assert plain.column("precursor_formula").to_list() == ["C13H19O8", "C13H17O8"]
    assert plain.precursor_mz == pytest.approx([303.1074, 301.0929], abs=1e-4)
    assert plain.mz == pytest.approx([107.0491, 181.0707, 303.1074, 121.0295, 301.0929], abs=1e-4)
