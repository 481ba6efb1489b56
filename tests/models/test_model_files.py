import argparse
import io

import pytest
import torch
from numpy.testing import assert_array_equal

from spectile import InputError
from spectile.models.ms2deepscore import load_model, model_bytes
from spectile.models.ms2deepscore.archives import archive_bytes
from tests.support.siamese_examples import random_model, random_spectra

GOOD = model_bytes(random_model(widths=(4, 4, 4)))


def changed(**changes):
    return archive_bytes(torch.load(io.BytesIO(GOOD), weights_only=True) | changes)


def with_weight(name, value):
    return changed(weights=torch.load(io.BytesIO(GOOD))["weights"] | {name: value})


@pytest.mark.parametrize("name", ["paper", "default"])
def test_a_saved_model_gives_the_same_embeddings(tmp_path, name):
    model, spectra = random_model(name), random_spectra(20)
    (tmp_path / "model.pt").write_bytes(model_bytes(model))
    loaded = load_model(tmp_path / "model.pt", "cpu")
    assert loaded.polarity == "positive"
    assert_array_equal(loaded.embed(spectra), model.embed(spectra))
    assert_array_equal(loaded.embed_member(spectra, 1, 2), model.embed_member(spectra, 1, 2))


REFUSED = {
    "empty.pt": (b"", "not a torch file"),
    "page.pt": (b"<html>Not found</html>", "not a torch file"),
    "page.onnx": (b"<html>Not found</html>", "not an ONNX file"),
    "keras.hdf5": (b"\x89HDF\r\n\x1a\n", "Keras"),
    "cut.pt": (GOOD[: len(GOOD) // 2], "damaged or incomplete"),
    "objects.pt": (archive_bytes({"model_params": argparse.Namespace()}), "pickled objects"),
    "tensor.pt": (archive_bytes(torch.zeros(3)), "no settings and weights"),
    "other.pt": (archive_bytes({"state_dict": {}}), "written by neither"),
    "theirs.pt": (archive_bytes({"format": "ms2deepscore.safe.v2"}), "Upgrade spectile"),
    "bins.pt": (changed(grids=[{"low": 0, "high": 1000, "width": 1e-9}]), "bins"),
    "known.pt": (changed(known_bins=torch.arange(10_000) + 5), "bins"),
    "activation.pt": (changed(activation="gelu"), "gelu"),
    "shape.pt": (with_weight("weight.1", torch.zeros(5, 4)), "shapes"),
    "nan.pt": (with_weight("bias.1", torch.full((4,), torch.nan)), "not finite"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_file_is_refused_by_name(tmp_path, name):
    contents, cause = REFUSED[name]
    (tmp_path / name).write_bytes(contents)
    with pytest.raises(InputError, match=f"{name} is not a usable .*{cause}"):
        load_model(tmp_path / name)


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    for path in (tmp_path / "absent.pt", tmp_path):
        with pytest.raises(InputError, match="Cannot read"):
            load_model(path)
