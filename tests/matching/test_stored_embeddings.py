"""A library stores a model's embeddings as it stores any index."""

import pytest

import spectile
from spectile import Library
from tests.support.awkward_spectra import assert_same

pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_each_spectrum_is_embedded_once_and_another_model_is_not_served(tmp_path, monkeypatch):
    from spectile.models.ms2deepscore import Model, model_bytes
    from tests.support.siamese_examples import random_model, random_spectra

    spectra, model, path = random_spectra(90), tmp_path / "model.pt", tmp_path / "l.zarr"
    model.write_bytes(model_bytes(random_model()))
    options = {"similarity": "ms2deepscore", "model": model, "device": "cpu"}
    expected, embedded, embed = spectile.search(spectra[:7], spectra, **options), [], Model.embed

    def counted(network, given, *others, **named):
        embedded.append(len(given))
        return embed(network, given, *others, **named)

    monkeypatch.setattr(Model, "embed", counted)
    spectile.write(spectra[:60], path)
    spectile.index(path, **options)
    Library(path).append(spectra[60:])  # which joins the two segments
    assert_same(spectile.search(spectra[:7], path, **options), expected)
    assert embedded == [60, 30, 7]

    model.write_bytes(model_bytes(random_model(widths=(40, 30, 21))))
    assert_same(*(spectile.search(spectra[:7], own, **options) for own in (path, spectra)))
    assert "not brought up to date" in Library(path).append(spectra[:1]).notes[0]
