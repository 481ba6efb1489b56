from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import spectile
from spectile.models.ms2deepscore import model_bytes
from spectile.models.ms2deepscore.fields import Category
from spectile.models.sources import ModelSource
from spectile.reports import pairs
from spectile.storage.blocks import put_spectra
from spectile.storage.checkpoints import Checkpoint
from spectile.storage.models import put_model
from spectile.storage.results import Store
from spectile.tasks.embedding import Embed
from spectile.tasks.training import Train
from tests.support.siamese_examples import (
    annotated_spectra,
    random_model,
    random_spectra,
    small_recipe,
)


def stored_rows(store, spectra, column):
    return put_spectra(store, spectra, "spectra", [column])


def test_a_killed_training_resumes_to_the_same_model(tmp_path, monkeypatch):
    store = Store.open(tmp_path)
    training, validation = (stored_rows(store, part, "smiles") for part in annotated_spectra())
    job = Train(
        title="",
        training=training,
        validation=validation,
        recipe=small_recipe(),
        seed=0,
        device="cpu",
    )
    expected = job.compute(store)
    Checkpoint(store, job.key).remove()
    write, epochs = Checkpoint.write, []

    def killed_after_two(self, epoch, content):
        write(self, epoch, content)
        epochs.append(epoch)
        if epoch == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "write", killed_after_two)
    with pytest.raises(KeyboardInterrupt):
        job.compute(store)
    assert len(list(tmp_path.glob("checkpoints/*/zarr.json"))) == 1
    assert_array_equal(job.compute(store)["file"], expected["file"])
    assert epochs == [1, 2, 3]


def test_a_worker_needs_only_the_store_for_a_model_and_its_metadata(tmp_path):
    model = random_model()
    encoding = replace(
        model.encoding,
        fields=(Category("instrument_type", ("qtof",), ("orbitrap",)),),
        known_bins=np.arange(model.encoding.inputs - 1),
    )
    model, path = replace(model, encoding=encoding), tmp_path / "model.pt"
    path.write_bytes(model_bytes(model))
    store, spectra = Store.open(tmp_path / "store"), random_spectra(100)
    stored = put_model(store, path, ModelSource(str(path)).sha256)
    path.unlink()
    rows = stored_rows(store, spectra, *model.columns)
    found = Embed(title="", spectra=rows, model=stored, device="cpu").compute(store)["embeddings"]
    assert found.any(axis=1).all()
    assert_array_equal(found, model.embed(spectra))


def test_a_search_in_process_is_the_same_for_any_blocks(shared, tmp_path):
    (tmp_path / "model.pt").write_bytes(model_bytes(random_model()))
    models = {"ms2deepscore": tmp_path / "model.pt", "dreams": shared / "dreams/dreams_tiny.ckpt"}
    spectra = random_spectra(12)
    every = {"unseen_polarity": True}
    for name, model in models.items():
        whole = spectile.search(spectra, spectra, name, 3, model=model, **every)
        cut = spectile.search(
            spectra, spectra, name, 3, model=model, **every, block_size=5, workers=2
        )
        assert_array_equal(whole.rows[:, 0], np.arange(12))
        assert_array_equal(whole.scores[:, 0], 1)
        assert_array_equal(whole.scores, cut.scores)


def test_pairs_are_written_in_row_order_and_ids_stay_text(tmp_path, monkeypatch):
    monkeypatch.setattr(pairs, "PAIRS_AT_A_TIME", 8)

    def tile(query_rows, library_rows):
        numbers = dict.fromkeys(["median", "iqr", "tanimoto"], np.full(len(query_rows), np.nan))
        rows = {"query_row": query_rows, "library_row": library_rows}
        return {name: np.array(values, int) for name, values in rows.items()} | numbers

    strips = [[tile([0, 1, 2], [1, 0, 0]), tile([], []), tile([0, 2], [3, 2])], [tile([3], [0])]]
    ids = pl.Series(["=a", "b,", "c", "d"])
    assert pairs.write_pairs(tmp_path / "pairs.csv", strips, ids, ids) == 6
    found = [a + b for a, b, *_ in pl.read_csv(tmp_path / "pairs.csv").rows()]
    assert found == ["'=ab,", "'=ad", "b,'=a", "c'=a", "cc", "d'=a"]
