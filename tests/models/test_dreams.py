import argparse
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from spectile import InputError, Spectra
from spectile.models.dreams_files import is_dreams_checkpoint
from spectile.models.dreams_tokens import tokenise

torch = pytest.importorskip("torch")
from benchmarks.dreams import padded_embeddings, random_network  # noqa: E402
from spectile.models.dreams import Dreams, load_dreams  # noqa: E402
from spectile.models.dreams_network import Sizes  # noqa: E402

SMALL = Sizes(frequencies=50, fourier_widths=(8, 12), peak_width=4, layers=3, heads=2)


@pytest.fixture(scope="module")
def golden(shared):
    stored = json.loads((shared / "dreams" / "dreams_tiny_golden.json").read_text())
    records = stored["spectra"]
    peaks = [np.column_stack((record["mz"], record["intensity"])) for record in records]
    return Spectra.from_peaks(peaks, [record["precursor_mz"] for record in records]), stored


@pytest.fixture(scope="module")
def model():
    return Dreams(random_network(SMALL), peaks=6)


def checkpoint(path, extra=None, without=None, **options):
    """A one-layer checkpoint in the self-supervised layout."""
    shapes = {
        "fourier_enc.b": (1, 5),
        "ff_fourier.ff.0.weight": (6, 10),
        "ff_fourier.ff.0.bias": (6,),
        "ff_peak.ff.0.weight": (2, 2),
        "ff_peak.ff.0.bias": (2,),
        "transformer_encoder.atts.0.weights": (32, 8),
        "transformer_encoder.ffs.0.in_proj.weight": (32, 8),
        "transformer_encoder.ffs.0.out_proj.weight": (8, 32),
        **{f"transformer_encoder.scales.{k}.{p}": (8,) for k in "012" for p in ("weight", "bias")},
    }
    state = {name: torch.rand(shape) for name, shape in shapes.items() if name != without}
    arguments = argparse.Namespace(**{"n_heads": 2, "max_peaks_n": 7, "folder": path} | options)
    torch.save({"state_dict": state | (extra or {}), "hyper_parameters": {"args": arguments}}, path)
    return path


@pytest.mark.parametrize("batch_tokens", [1, 50, 130, None])
@pytest.mark.parametrize(
    ("file", "peaks", "expected"),
    [
        ("dreams_tiny.ckpt", None, "ssl_n60"),
        ("dreams_tiny.ckpt", 100, "ssl_n100"),
        ("dreams_tiny_embedding.ckpt", None, "embedding_n100"),
    ],
)
def test_embeddings_are_the_original_codes(shared, golden, file, peaks, expected, batch_tokens):
    spectra, stored = golden
    loaded = load_dreams(shared / "dreams" / file, peaks=peaks)
    embeddings = loaded.embed(spectra, batch_tokens)
    assert f"{loaded.kind}_n{loaded.peaks}" == expected
    assert embeddings.dtype == np.float32
    assert_allclose(embeddings, stored[expected], atol=1e-4, rtol=0)


def test_the_padded_oracle_and_torchs_default_product_agree_too(shared, golden, monkeypatch):
    spectra, stored = golden
    loaded = load_dreams(shared / "dreams" / "dreams_tiny.ckpt", "cpu")
    assert_allclose(padded_embeddings(loaded, spectra), stored["ssl_n60"], atol=1e-4, rtol=0)
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: False)
    assert_allclose(loaded.embed(spectra), stored["ssl_n60"], atol=1e-4, rtol=0)


def test_tokens_are_the_original_codes(golden):
    spectra, stored = golden
    tokens = tokenise(spectra, 60)
    padded = np.column_stack((tokens.mz, tokens.intensity)).repeat(tokens.copies.astype(int), 0)
    assert_allclose(padded.reshape(-1, 61, 2), stored["tokens_n60"], rtol=2e-7)


def test_ties_at_the_cut_keep_the_higher_mz():
    spectra = Spectra.from_peaks([[(10, 4), (20, 1), (30, 1), (40, 1)]], [50])
    assert_array_equal(tokenise(spectra, 3).mz, [50, 10, 30, 40])


peak = st.tuples(st.sampled_from([0, 77.04, 91.05]) | st.floats(1, 1500), st.integers(1, 4))


@settings(max_examples=40)
@given(st.lists(st.lists(peak, min_size=1, max_size=9), min_size=1, max_size=7), st.integers(1, 40))
def test_packing_equals_padding(model, peaks, batch_tokens):
    spectra = Spectra.from_peaks(peaks, 100.0 + 50.5 * np.arange(len(peaks)))
    expected = padded_embeddings(model, spectra)
    assert_allclose(model.embed(spectra, batch_tokens), expected, atol=1e-4, rtol=0)


def test_flagged_spectra_are_zero_and_disturb_no_other(model):
    good = [(50, 1), (60, 2)]
    spectra = Spectra.from_peaks(
        [[], good, [(50, 0)], good, [(1e300, 1)], good], [90, 90, 90, np.nan, 90, 1e40]
    )
    silent, huge = "no peak with an intensity above 0", "an m/z above 1,000,000"
    assert model.problems(spectra) == [silent, None, silent, "no precursor m/z", huge, huge]
    embeddings = model.embed(spectra)
    assert_array_equal(embeddings.any(axis=1), [False, True, False, False, False, False])
    assert_array_equal(embeddings[1], model.embed(spectra[1])[0])
    assert model.embed(spectra[:0]).shape == (0, 16)
    assert not model.embed(spectra[2:]).any()


def test_threads_can_load_a_users_own_model_at_once(tmp_path):
    path = checkpoint(tmp_path / "own.ckpt")
    with ThreadPoolExecutor(4) as pool:
        models = list(pool.map(load_dreams, [path] * 8))
    found = {(model.peaks, model.network.sizes.heads, model.dimensions) for model in models}
    assert found == {(7, 2, 8)}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"pre_norm": False}, "pre_norm = False"),
        ({"n_heads": 3}, "3 heads"),
        ({"rate": Fraction(1, 3)}, "fractions.Fraction.*could run code"),
        ({"without": "transformer_encoder.scales.2.bias"}, "not those of a DreaMS encoder"),
        ({"extra": {"head.ff.0.weight": torch.ones(2, 8)}}, "at most a linear head"),
        ({"max_peaks_n": 10**6}, "1 to 2,000 peaks"),
    ],
)
def test_other_models_are_refused_with_the_reason(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        load_dreams(checkpoint(tmp_path / "other.ckpt", **changes))


def test_weights_that_are_not_numbers_give_no_embeddings(tmp_path):
    path = checkpoint(tmp_path / "nan.ckpt", {"ff_peak.ff.0.bias": torch.full((2,), np.nan)})
    with pytest.raises(InputError, match="not finite"):
        load_dreams(path).embed(Spectra.from_peaks([[(50, 1)]], [90]))


def test_missing_and_cut_files_are_refused(tmp_path):
    path = checkpoint(tmp_path / "cut.ckpt")
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match="not downloaded in full"):
        load_dreams(path)
    with pytest.raises(InputError, match="no such file"):
        load_dreams(tmp_path / "absent.ckpt")


def test_checkpoints_are_told_from_other_files(shared):
    assert all(map(is_dreams_checkpoint, (shared / "dreams").glob("*.ckpt")))
    others = ["ms2deepscore/testmodel_v1.pt", "dreams/dreams_tiny_golden.json", "dreams", "absent"]
    assert not any(is_dreams_checkpoint(shared / name) for name in others)


def test_recognising_a_file_does_not_import_torch():
    code = "import sys, spectile.models.dreams_files; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
