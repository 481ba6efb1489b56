from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from torch import nn

from spectile import InputError, Spectra
from spectile.kernels.layers import PATCH_ROWS, fill_product, pack_columns
from spectile.models.ms2deepscore import RECIPES, encoding
from spectile.models.ms2deepscore.encoding import Encoding, Grid
from spectile.models.ms2deepscore.fields import Knots
from tests.support.siamese_examples import random_model, random_spectra

SPECTRA = random_spectra(600)
MODELS = [
    random_model("paper"),
    random_model("default"),
    random_model("paper", (301, 303, 50, 307), activation="sigmoid", output="tanh"),
]


def dense_inputs(encoding, spectra):
    return next(encoding.blocks(spectra))[1].toarray()


def paper_vector(peaks):
    """The paper's preprocessing, one peak at a time."""
    base = peaks[:, 1].max()
    strong = sorted((peak for peak in peaks if peak[1] / base >= 0.001), key=lambda peak: -peak[1])
    vector = np.zeros(10_000, np.float32)
    for mz, intensity in strong[:1000]:
        if 10 <= mz < 1000:
            place = int((mz - 10) / 0.099)
            vector[place] = max(vector[place], np.sqrt(intensity / base))
    return vector


@settings(max_examples=20)
@given(size=st.integers(1, 2500), decades=st.integers(1, 5))
def test_paper_inputs(size, decades):
    random = np.random.default_rng(size)
    # Rounded, so that peaks tie at the limit of 1,000.
    intensity = np.round(10 ** random.uniform(0, decades, size))
    spectra = Spectra.from_peaks([np.column_stack((random.uniform(0, 1100, size), intensity))])
    inputs = dense_inputs(RECIPES["paper"].encoding, spectra)
    assert_allclose(inputs[0], paper_vector(spectra.peaks(0)), rtol=1e-6)


def test_losses_knots_and_known_bins():
    spectra = Spectra.from_peaks([[[1.5, 4], [4.5, 100], [4.6, 25], [9, 1]]], [6.25])
    full = Encoding((Grid(0, 5, 1), Grid(0, 3, 1, losses=True)), (Knots(0, 5, 3),))
    assert_allclose(dense_inputs(full, spectra), [[0, 0.75, 0.25, 0, 0.2, 0, 0, 1, 0, 1, 0]])
    narrow = full.keeping(np.isin(np.arange(11), [4, 5, 9]))
    assert_allclose(dense_inputs(narrow, spectra), [[0, 0.75, 0.25, 0.2, 0, 1]])


@settings(max_examples=30)
@given(patches=st.integers(0, 3), inputs=st.integers(1, 70), outputs=st.integers(1, 70))
def test_product_kernel(patches, inputs, outputs):
    random = np.random.default_rng(0)
    rows = random.random((patches * PATCH_ROWS, inputs), np.float32)
    weights = random.random((inputs, outputs), np.float32)
    panels = pack_columns(weights)
    out = np.empty((len(rows), panels.shape[0] * panels.shape[2]), np.float32)
    fill_product(rows, panels, out)
    assert_allclose(out[:, :outputs], rows @ weights, rtol=1e-5)


def test_paper_network_equals_plain_torch_layers():
    model, layers = MODELS[0], []
    weights = model.network.weights
    for layer in range(3):
        linear = nn.Linear(*weights[f"weight.{layer}"].shape)
        linear.weight.data, linear.bias.data = (
            weights[f"weight.{layer}"].T,
            weights[f"bias.{layer}"],
        )
        layers += [linear, nn.ReLU()]
        if layer < 2:
            norm = nn.BatchNorm1d(linear.out_features)
            norm.weight.data, norm.bias.data = weights[f"scale.{layer}"], weights[f"shift.{layer}"]
            norm.running_mean = weights[f"mean.{layer}"]
            norm.running_var = weights[f"variance.{layer}"]
            layers.append(norm)
    inputs = torch.tensor(np.array([paper_vector(SPECTRA.peaks(row)) for row in range(30)]))
    expected = nn.Sequential(*layers).eval()(inputs).detach()
    assert_allclose(model.embed(SPECTRA[:30]), expected, atol=1e-5)


@pytest.mark.parametrize("model", MODELS)
@settings(max_examples=8)
@given(cuts=st.lists(st.integers(0, len(SPECTRA)), min_size=1, max_size=4))
def test_blocks_do_not_change_a_bit(model, cuts):
    blocks = list(pairwise([0, *sorted(cuts), len(SPECTRA)]))
    plain = [model.embed(SPECTRA[start:stop]) for start, stop in blocks]
    member = [model.embed_member(SPECTRA[start:stop], 3, 7, start) for start, stop in blocks]
    assert_array_equal(np.concatenate(plain), model.embed(SPECTRA))
    assert_array_equal(np.concatenate(member), model.embed_member(SPECTRA, 3, 7))


@pytest.mark.parametrize("model", MODELS)
def test_threads_do_not_change_a_bit(model, monkeypatch):
    expected = [model.embed_member(SPECTRA, member, 0) for member in range(4)]
    monkeypatch.setattr(encoding, "BLOCK", 101)
    threads = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        with ThreadPoolExecutor(2) as pool:
            found = list(pool.map(lambda member: model.embed_member(SPECTRA, member, 0), range(4)))
    finally:
        torch.set_num_threads(threads)
    assert_array_equal(found, expected)


def test_dropout_has_its_rate_and_place_and_is_independent():
    model = random_model(widths=(30, 50, 50))
    # The last layer passes the second hidden layer's units through, all of them positive.
    model.network.weights.update(
        {"weight.2": torch.eye(50), "bias.2": torch.zeros(50), "shift.1": torch.full((50,), 5.0)}
    )
    same = SPECTRA[[0] * 400]
    streams = [(0, 0), (0, 1), (1, 0)]
    factors = np.array([model.embed_member(same, *stream) for stream in streams]) / model.embed(
        same
    )
    kept = factors > 0
    assert_allclose(factors[kept], 1.25, rtol=1e-6)
    assert kept.mean() == pytest.approx(0.8, abs=0.01)
    assert abs(np.corrcoef(kept.reshape(3, -1)) - np.eye(3)).max() < 0.03
    assert len(np.unique(kept[0], axis=0)) == len(same)


@pytest.mark.parametrize("settings", [{"dropout": 0.0}, {"widths": (20, 10)}])
def test_an_ensemble_needs_active_dropout(settings):
    model = random_model(**settings)
    assert not model.has_dropout
    with pytest.raises(InputError, match="no active dropout"):
        model.embed_member(SPECTRA, 0, 0)


def test_spectra_without_a_peak_in_range_are_zero_vectors():
    spectra = Spectra.from_peaks([[], [[5, 1], [1000, 1]], [[50, 0]], [[50, 1]]])
    model = MODELS[0]
    assert model.problems(spectra) == ["no peak in the model's range (m/z 10 to 1000)"] * 3 + [None]
    for embeddings in (model.embed(spectra), model.embed_member(spectra, 0, 0)):
        assert embeddings.any(axis=1).tolist() == [False, False, False, True]
    assert MODELS[1].problems(spectra)[3] == "the model needs a precursor m/z"
    heavy = Spectra.from_peaks([[[1200, 1], [1218, 1]], [[200, 1]]], [1218, 218])
    assert MODELS[1].embed(heavy).any(axis=1).tolist() == [False, True]
    assert model.embed(spectra[:0]).shape == (0, model.dimensions)


def test_the_unit_of_intensity_does_not_matter():
    scaled = replace(SPECTRA, intensity=SPECTRA.intensity * 4096)
    assert_array_equal(MODELS[1].embed(scaled), MODELS[1].embed(SPECTRA))


def test_other_polarity():
    assert_array_equal(MODELS[0].other_polarity(SPECTRA), SPECTRA.column("polarity") == "negative")
    assert not MODELS[0].other_polarity(Spectra.from_peaks([[[50, 1]]])).any()
    assert not replace(MODELS[0], polarity=None).other_polarity(SPECTRA).any()
