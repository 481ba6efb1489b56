"""Fitting recovers known probabilities, and a model's file gives the model back."""

import json
from functools import cache

import numpy as np
import polars as pl
import pytest

from spectile import InputError
from spectile.identification.confidence import ConfidenceModel, probabilities, shipped_path
from spectile.identification.fitting import Examples, Schedule, fit_model, refit_model

QUICK = Schedule(hidden=(8,), networks=1, steps=500, rate=0.03, decay=0.01)


def drawn(queries, seed, shift=0.0):
    """Two candidates a query, whose outcomes have the log-odds 2x + shift and y - 1."""
    random = np.random.default_rng(seed)
    x, y = random.normal(size=(2, queries, 2))
    odds = np.column_stack([np.exp(2 * x + shift), np.exp(y - 1), np.ones(queries)])
    chances = odds / odds.sum(axis=1, keepdims=True)
    outcomes = random.multinomial(1, chances).astype(bool)
    evidence = pl.DataFrame({"x": x.ravel(), "y": y.ravel()})
    labels = outcomes[:, :2].ravel(), outcomes[:, 2:4].ravel()
    examples = Examples(evidence, 2 * np.arange(queries + 1), *labels, np.ones(queries))
    return examples, np.column_stack([chances[:, :2].ravel(), chances[:, 2:4].ravel()])


@cache
def fitted():
    return fit_model(drawn(8000, 0)[0], "test", "Simulated.", QUICK)


def distance(model, examples, truth):
    stated = probabilities(model.log_odds(examples.evidence), examples.offsets)
    return np.abs(stated - truth).mean()


def test_fitting_recovers_the_true_probabilities():
    assert distance(fitted(), *drawn(1000, 1)) < 0.02


def test_fitting_again_writes_the_same_file_which_gives_the_same_odds(tmp_path):
    fitted().save(first := tmp_path / "first.json")
    fit_model(drawn(8000, 0)[0], "test", "Simulated.", QUICK).save(second := tmp_path / "b.json")
    assert first.read_bytes() == second.read_bytes()
    evidence = drawn(50, 2)[0].evidence
    loaded = ConfidenceModel.load(first)
    np.testing.assert_array_equal(loaded.log_odds(evidence), fitted().log_odds(evidence))


def test_refitting_moves_further_with_more_examples():
    few, many = (refit_model(fitted(), drawn(count, 3, shift=-2)[0]) for count in (30, 5000))
    held_out = drawn(1000, 4, shift=-2)
    assert distance(many, *held_out) < distance(few, *held_out) < distance(fitted(), *held_out)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "version 2"),
        ({"format": "other"}, "not a confidence model"),
        ({"networks": []}, "not a confidence model"),
        ({"low": [0]}, "not a confidence model"),
        ({"networks": [[{"weights": [[1]], "biases": [1]}]]}, "not a confidence model"),
    ],
)
def test_a_file_that_is_no_sound_model_is_refused(tmp_path, change, message):
    path = tmp_path / "model.json"
    path.write_text(json.dumps(json.loads(shipped_path("msms").read_text()) | change))
    with pytest.raises(InputError, match=message):
        ConfidenceModel.load(path)
