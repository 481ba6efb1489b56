from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import random_array

from spectile import InputError, Spectra
from spectile.chemistry.tanimoto import path_fingerprints, tanimoto_matrix
from spectile.models.ms2deepscore import (
    RECIPES,
    load_model,
    model_bytes,
    pairs,
    recipe_named,
    train,
)
from spectile.models.ms2deepscore.augmentation import draw_augmented
from spectile.models.ms2deepscore.examples import fit_encoding
from spectile.models.ms2deepscore.learner import Learner
from spectile.models.ms2deepscore.recipes import Augmentation
from tests.support.siamese_examples import annotated_spectra, small_recipe

TRAINING, VALIDATION = annotated_spectra()


def labels_of(spectra):
    bits, _ = path_fingerprints(spectra.column("smiles"))
    return tanimoto_matrix(bits, bits)


def bins_of(labels):
    return np.searchsorted(np.arange(1, 10) / 10, labels, side="left")


@pytest.mark.parametrize("name", RECIPES)
def test_training_beats_any_constant_on_new_compounds(name, tmp_path):
    trained = train(TRAINING, VALIDATION, small_recipe(name, least_steps=80, widths=(64, 128, 64)))
    (tmp_path / "model.pt").write_bytes(model_bytes(trained.model))
    model = load_model(tmp_path / "model.pt")
    members = np.array([model.embed_member(VALIDATION, member, 0) for member in range(4)])
    units = members / np.linalg.norm(members, axis=2, keepdims=True)
    above = np.triu_indices(len(VALIDATION), 1)
    labels = labels_of(VALIDATION)[above]
    squares = (np.einsum("aid,bjd->ij", units, units)[above] / 16 - labels) ** 2
    binned = np.mean([squares[bins_of(labels) == b].mean() ** 0.5 for b in set(bins_of(labels))])
    assert trained.best.validation_rmse == pytest.approx(squares.mean() ** 0.5, abs=1e-5)
    assert trained.best.validation_rmse_binned == pytest.approx(binned, abs=1e-5)
    assert binned < 0.2  # a constant cannot get below 0.25
    assert model.polarity == "positive"


@pytest.mark.parametrize("name", RECIPES)
def test_resuming_from_any_epoch_gives_the_same_model(name):
    recipe, checkpoints = small_recipe(name), []
    whole = train(TRAINING, VALIDATION, recipe, on_epoch=lambda _, data: checkpoints.append(data))
    assert len(checkpoints) == 3
    for done, checkpoint in enumerate(checkpoints, start=1):
        rows = []
        resumed = train(
            TRAINING,
            VALIDATION,
            recipe,
            resume=checkpoint,
            on_epoch=lambda row, _, rows=rows: rows.append(row),
        )
        assert tuple(rows) == whole.curve[done:]
        assert resumed.curve == whole.curve
        assert model_bytes(resumed.model) == model_bytes(whole.model)
    assert train(TRAINING, VALIDATION, recipe, seed=1).curve != whole.curve


def test_early_stopping_keeps_the_best_epoch_also_after_resuming():
    # With the wrong structures, validation cannot go on improving.
    shuffled = replace(
        VALIDATION, metadata=VALIDATION.metadata.sample(fraction=1, shuffle=True, seed=0)
    )
    recipe, checkpoints = small_recipe(epochs=40, patience=2, anneal=False), []
    trained = train(TRAINING, shuffled, recipe, on_epoch=lambda _, data: checkpoints.append(data))
    assert len(trained.curve) == trained.best.epoch + 2 < 40
    shorter = train(TRAINING, shuffled, replace(recipe, epochs=trained.best.epoch))
    resumed = train(TRAINING, shuffled, recipe, resume=checkpoints[-2])
    for other in (shorter, resumed):
        assert_array_equal(other.model.embed(VALIDATION), trained.model.embed(VALIDATION))


def test_a_checkpoint_of_another_run_is_refused(tmp_path):
    recipe, saved = small_recipe(epochs=1), []
    trained = train(TRAINING, VALIDATION, recipe, on_epoch=lambda _, data: saved.append(data))
    call = {"training": TRAINING, "validation": VALIDATION, "recipe": recipe, "resume": saved[0]}
    for change in ({"seed": 1}, {"training": TRAINING[1:]}, {"recipe": small_recipe()}):
        with pytest.raises(InputError, match="other spectra, another recipe or seed"):
            train(**call | change)
    for resume, cause in ((saved[0][:999], "damaged"), (model_bytes(trained.model), "a model")):
        with pytest.raises(InputError, match=cause):
            train(**call | {"resume": resume})
    (tmp_path / "checkpoint.pt").write_bytes(saved[0])
    with pytest.raises(InputError, match="checkpoint of a training run"):
        load_model(tmp_path / "checkpoint.pt")


def test_unusable_spectra_are_counted_and_change_nothing():
    metadata = pl.DataFrame({"smiles": [None, "?", "CCO", "CCO"]})
    peaks = [[[50, 1]], [[50, 1]], [], TRAINING.peaks(0)]
    bad = Spectra.from_peaks(peaks, [99, 99, 99, np.nan], metadata)
    recipe = small_recipe(epochs=1)
    trained = train(Spectra.concatenate([bad, TRAINING]), VALIDATION, recipe)
    assert trained.skipped["no usable InChI or SMILES"] == 2
    assert trained.skipped["the model needs a precursor m/z"] == 1
    assert trained.skipped.total() == 4
    assert trained.curve == train(TRAINING, VALIDATION, recipe).curve
    with pytest.raises(InputError, match=r"training spectra.*2 left out: no usable InChI"):
        train(bad, VALIDATION, recipe)
    with pytest.raises(InputError, match="no validation spectra"):
        train(TRAINING, VALIDATION[:0], recipe)


def test_a_library_without_precursors_trains_on_fragments():
    bare = [
        replace(part, precursor_mz=part.precursor_mz * np.nan) for part in (TRAINING, VALIDATION)
    ]
    trained = train(*bare, small_recipe(epochs=1))
    assert not trained.skipped
    assert not any(trained.model.problems(bare[1]))


@pytest.mark.parametrize("candidates", [60, 30_000])
def test_pairs_are_balanced_over_the_bins(candidates, monkeypatch):
    monkeypatch.setattr(pairs, "MOST_CANDIDATES", candidates)
    bits, _ = path_fingerprints(TRAINING.column("smiles")[::2])
    random = np.random.default_rng(0)
    first, second = (
        pairs.find_partners(bits, np.ones(150), random).draw(5000, random).reshape(2, -1)
    )
    counts = np.bincount(bins_of(tanimoto_matrix(bits, bits)[first, second]))
    assert counts.tolist() == [500] * 10


def test_each_bin_has_its_share_of_the_loss():
    labels, shares = labels_of(TRAINING), np.arange(1, 11) / 55
    weights = pairs.pair_weights(labels, shares, all_pairs=True)
    assert_allclose(np.bincount(bins_of(labels).ravel(), weights.ravel()), shares, rtol=1e-5)
    assert not weights.diagonal().any()
    edges = np.array([0, 1 / 10, 101 / 1000, 3 / 10, 21 / 30, 1])
    assert pairs.tanimoto_bins(edges).tolist() == [0, 0, 1, 2, 6, 9]


def test_augmentation_stays_within_its_limits():
    encoding, examples = fit_encoding(TRAINING[::2], RECIPES["default"])
    fields, random = encoding.field_inputs, np.random.default_rng(0)
    compounds = np.flatnonzero(examples.sizes == 1)
    before = examples.draw(compounds, random).toarray()
    settings = Augmentation(removal=1, removal_below=0.9, blending=1)
    after = draw_augmented(examples, compounds, fields, settings, random).toarray()
    assert_array_equal(after[:, :fields], before[:, :fields])
    before, after = before[:, fields:], after[:, fields:]
    ratios = after[before >= 0.9] / before[before >= 0.9]
    assert 0.8 <= ratios.min() < 0.82 < 1.18 < ratios.max() <= 1.2
    assert (after[(before > 0) & (before < 0.9)] < 0.1).mean() == pytest.approx(0.5, abs=0.1)
    noise = np.where(before == 0, after, 0)
    assert 5 < (noise > 0).sum(axis=1).max() <= 10
    assert noise.max() <= 0.04  # two noise peaks may share a bin


def test_the_sparse_update_equals_dense_adagrad():
    recipe, random = small_recipe("paper"), np.random.default_rng(0)
    learner = Learner(recipe, *fit_encoding(TRAINING, recipe), torch.device("cpu"), random)
    table = learner.network.weights["weight.0"]
    expected, squares = table.numpy().copy(), 0
    for _ in range(2):
        inputs = random_array((64, len(table)), density=0.005, dtype=np.float32, rng=random).tocsr()
        above = random.standard_normal((64, table.shape[1]), np.float32)
        learner._update_first_layer(inputs, torch.from_numpy(above), 0.1)
        gradient = inputs.toarray().T @ above
        squares += (gradient**2).mean(axis=1, keepdims=True)
        expected -= 0.1 * gradient / (np.sqrt(squares) + 1e-9)
    assert_allclose(table, expected, atol=1e-5)


def test_recipes_by_name():
    assert recipe_named(" Paper").encoding.inputs == 10_000
    with pytest.raises(InputError, match="Did you mean 'paper'"):
        recipe_named("papers")
