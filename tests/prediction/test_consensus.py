"""The consensus predictor's parts, against brute force."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import spectile
from spectile.chemistry.formulas import monoisotopic_mass, parse_formula
from spectile.chemistry.molecules import formulas_and_fingerprints
from spectile.prediction import regression
from spectile.prediction.compounds import Compounds, View
from spectile.prediction.confidence import Calibration, cross_calibrated, hold_out
from spectile.prediction.consensus import Consensus
from spectile.prediction.fingerprints import SetBits, unpacked
from spectile.prediction.labels import complete_chemistry, with_likely_adducts
from spectile.prediction.opinions import best_cut
from spectile.prediction.perceptron import Perceptron
from spectile.prediction.subformula import TokenLibrary
from spectile.prediction.tokens import annotate, annotated_peaks, mass_tokens
from spectile.spectra import Spectra
from spectile.storage.array_trees import flatten, rebuild


@pytest.fixture(scope="module")
def spectra(simulated):
    read = spectile.read(simulated)
    chemistry = complete_chemistry(read, read.metadata["formula"], annotated=True)
    metadata = read.metadata.with_columns(chemistry)
    return Spectra(read.mz, read.intensity, read.offsets, read.precursor_mz, metadata)


@pytest.fixture(scope="module")
def packed(spectra):
    return formulas_and_fingerprints(spectra.metadata["smiles"])[1]


def dense(tokens, vocabulary):
    matrix = np.zeros((len(tokens.offsets) - 1, len(vocabulary)))
    rows = np.repeat(np.arange(len(matrix)), np.diff(tokens.offsets))
    np.add.at(matrix, (rows, np.searchsorted(vocabulary, tokens.tokens)), tokens.weights)
    return matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-300)


@pytest.mark.parametrize("tokenise", [annotate, mass_tokens])
def test_groups_best_and_merged_tokens_equal_dense_arithmetic(spectra, tokenise):
    tokens, groups = tokenise(spectra[:90]), np.arange(90) % 7
    vocabulary = np.unique(tokens.tokens)
    vectors = dense(tokens, vocabulary)
    cosines = vectors @ vectors.T
    best, rows = TokenLibrary.build(tokens, pl.Series(groups)).best_of_groups(tokens)
    expected = np.column_stack([cosines[:, groups == group].max(axis=1) for group in range(7)])
    assert_allclose(best, expected, atol=1e-12)
    assert_allclose(np.take_along_axis(cosines, rows, 1), expected, atol=1e-12)
    merged = np.sqrt([(vectors[groups == group] ** 2).sum(axis=0) for group in range(7)])
    merged /= np.linalg.norm(merged, axis=1, keepdims=True)
    assert_allclose(dense(tokens.merged(groups, 7), vocabulary), merged, atol=1e-12)


@given(st.lists(st.floats(0.01, 1), min_size=1, max_size=7), st.floats(0, 1))
def test_no_set_of_bits_beats_the_best_cut(probabilities, unlisted):
    ranked = sorted(probabilities, reverse=True)
    total = (1 + unlisted) * sum(ranked)
    sets = [some for size in range(len(ranked)) for some in combinations(ranked, size + 1)]
    best = max(sum(some) / (len(some) + total - sum(some)) for some in sets)
    [size], [expected] = best_cut(np.array([ranked]), unlisted)
    kept = sum(ranked[:size])
    assert expected == pytest.approx(best) == kept / (size + total - kept)


def test_the_perceptron_learns_what_no_line_can():
    points = np.random.default_rng(0).normal(5, 2, (2000, 2)).astype(np.float32)
    targets = np.abs(points[:, 0] - points[:, 1])
    model = Perceptron.fit(points, lambda rows, out: out - targets[rows], 500, 128, 0.02)
    assert np.std(model(points) - targets) < 0.1 * targets.std()


def predict(spectra, packed, with_formula, queries=None):
    library = Compounds.of(spectra[:300], packed, np.arange(300))
    view = View.of(library, with_formula)
    stored = rebuild(
        Consensus, flatten(Consensus.fit(library, view, spectra[300:375], packed[300:375]))
    )
    queries = spectra[375:] if queries is None else queries
    return library, stored.opinion(library, view, queries).prediction()


@pytest.mark.parametrize("with_formula", [True, False])
@pytest.mark.parametrize("band", [5000, 40])
def test_it_beats_the_nearest_neighbour(spectra, packed, with_formula, band, monkeypatch):
    monkeypatch.setattr(regression, "BAND", band)
    found, truth = predict(spectra, packed, with_formula)[1], unpacked(packed[375:])
    chosen, raw = np.zeros_like(truth), np.zeros(truth.shape)
    for row, (bits, size) in enumerate(zip(found.bits, found.sizes, strict=True)):
        chosen[row, bits[:size]], raw[row, bits] = 1, found.probabilities[row]

    def jaccard(bits):
        return (bits & truth).sum(axis=1) / (bits | truth).sum(axis=1)

    scored = found.scored(SetBits.of(packed[375:]).matrix())
    assert_allclose(scored.jaccard, jaccard(chosen))
    norms = np.linalg.norm(raw, axis=1) * np.sqrt(truth.sum(axis=1))
    assert_allclose(scored.cosine, (raw * truth).sum(axis=1) / norms)
    nearest = spectile.search(spectra[375:], spectra[:300], "modified_cosine", k=1).rows[:, 0]
    assert scored.jaccard.mean() > 1.1 * jaccard(unpacked(packed[nearest])).mean()


def test_without_formulas_none_is_read(spectra, packed):
    bare = Spectra(
        spectra.mz,
        spectra.intensity,
        spectra.offsets,
        spectra.precursor_mz,
        spectra.metadata.select("id"),
    )
    for ours, theirs in zip(*(predict(s, packed, False)[1] for s in (spectra, bare)), strict=True):
        assert_array_equal(ours, theirs)


@pytest.mark.parametrize("with_formula", [True, False])
def test_spectra_that_nothing_explains_still_get_a_prediction(spectra, packed, with_formula):
    peaks = [[(2000.5, 1.0)]] * len(spectra)
    blind = Spectra.from_peaks(peaks, spectra.precursor_mz, spectra.metadata)
    for library in (spectra, blind):
        found = predict(library, packed, with_formula, blind[:3])[1]
        assert np.isfinite(found.probabilities).all()
        assert (found.sizes > 0).all()


def test_annotated_peaks_add_up():
    ion = "C9H8BrClFIN2NaO2PS"  # more elements than one pass spells out
    fragments = ["C6H5", "C2H3IS", "CH2ClNaO2P", ion]

    def mass(formula):
        return sum(monoisotopic_mass(e) * n for e, n in parse_formula(formula).items()) - 0.000549

    peaks = [(mass(formula), 1.0) for formula in fragments] + [(50.5, 1.0)]
    table = annotated_peaks(
        Spectra.from_peaks([peaks], metadata=pl.DataFrame({"precursor_formula": [ion]}))
    )
    assert table["fragment"].to_list() == sorted(fragments, key=mass)
    assert table["error_ppm"].abs().max() < 0.1
    assert table["loss"][-1] == ""
    for fragment, loss in table.select("fragment", "loss")[:-1].iter_rows():
        assert parse_formula(fragment + loss) == parse_formula(ion)


def test_a_missing_adduct_is_found_from_the_precursor():
    metadata = pl.DataFrame({"adduct": [None, None, None, None, "[M+K]+"]})
    precursors = [195.0877, 217.0696, 193.0731, 300.0, 195.0877]
    spectra = Spectra.from_peaks([[(50, 1)]] * 5, precursors, metadata)
    found = with_likely_adducts(spectra, pl.Series(["C8H10N4O2"] * 5)).metadata["adduct"]
    assert found.to_list() == ["[M+H]+", "[M+Na]+", "[M-H]-", None, "[M+K]+"]


@given(st.lists(st.integers(1, 6), min_size=10, max_size=60), st.integers(0, 9))
def test_calibration_compounds_are_unseen(sizes, seed):
    compound_of = np.repeat(np.arange(len(sizes)), sizes)
    split, mocked = hold_out(np.arange(len(compound_of)), compound_of, seed)
    train, val, test = (set(compound_of[rows]) for rows in (split.train, split.val, split.test))
    assert sorted(split.rows) == list(range(len(compound_of)))
    assert len(test) >= 2
    assert not test & (train | val)
    assert val - train
    assert (val & train) or len(mocked)
    assert set(mocked) <= set(split.train)


def test_calibration_undoes_a_bias():
    random = np.random.default_rng(0)
    expected, compounds = random.uniform(0, 1, 5000), np.arange(5000) // 5
    real = expected**2 + random.normal(0, 0.05, 5000)
    assert np.abs(cross_calibrated(expected, real, compounds) - expected**2).mean() < 0.01
    assert (np.diff(Calibration.fit(expected, real, compounds)(np.linspace(0, 1))) >= 0).all()
