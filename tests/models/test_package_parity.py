"""Files that the ms2deepscore package writes, against that package's own results."""

import json

import matchms
import numpy as np
import pytest
import torch
from ms2deepscore import MS2DeepScoreEvaluated, SettingsMS2Deepscore
from ms2deepscore import models as theirs
from ms2deepscore.SettingsMS2Deepscore import SettingsEmbeddingEvaluator
from numpy.testing import assert_allclose, assert_array_equal

import spectile
from spectile import InputError, Spectra
from spectile.models.ms2deepscore import load_evaluator, load_model, model_bytes
from spectile.similarities.catalogue import similarity_named
from tests.support.siamese_examples import random_model, random_spectra

METADATA = [
    (
        "CategoricalToBinary",
        {
            "metadata_field": "ionmode",
            "entries_becoming_one": "positive",
            "entries_becoming_zero": "negative",
        },
    ),
    ("StandardScaler", {"metadata_field": "precursor_mz", "mean": 400, "standard_deviation": 1000}),
    ("OneHotEncoder", {"metadata_field": "instrument_type", "entries_becoming_one": "Orbitrap"}),
]
SPECTRA = random_spectra(40)


def as_matchms(spectra):
    converted = []
    for row, fields in enumerate(spectra.metadata.iter_rows(named=True)):
        mz, intensity = spectra.peaks(row).T
        metadata = {
            "precursor_mz": float(spectra.precursor_mz[row]),
            "ionmode": fields.get("polarity"),
            "instrument_type": fields.get("instrument_type"),
        }
        converted.append(matchms.Spectrum(mz, intensity / intensity.max(), metadata, False))
    return converted


def package_model(path, **settings):
    torch.manual_seed(0)
    small = {"base_dims": (50, 33), "embedding_dim": 20, "max_mz": 180}
    model = theirs.SiameseSpectralModel(SettingsMS2Deepscore(**small | settings))
    # As large as after training, so that every input moves the embedding.
    model.encoder.dense_layers[0][0].weight.data.normal_(0, 0.5)
    model.save(path)
    return model


def assert_same_embeddings(path, oracle, spectra=SPECTRA):
    expected = oracle.compute_embedding_array(as_matchms(spectra), device="cpu", progress_bar=False)
    assert_allclose(load_model(path, "cpu").embed(spectra), expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"additional_metadata": METADATA},
        {"additional_metadata": METADATA[::-1], "base_dims": (64,)},
        {"activation_function": "lrelu", "base_dims": (20, 30, 40), "dropout_rate": 0.3},
        {"activation_function": "sigmoid", "intensity_scaling": 1.0},
        {"activation_function": "tanh", "min_mz": 25, "mz_bin_width": 5.0},
    ],
)
def test_embeddings_equal_the_package(tmp_path, settings):
    oracle = package_model(tmp_path / "model.pt", **settings)
    assert_same_embeddings(tmp_path / "model.pt", oracle)
    (tmp_path / "ours.pt").write_bytes(model_bytes(load_model(tmp_path / "model.pt")))
    assert_same_embeddings(tmp_path / "ours.pt", oracle)


def test_peaks_on_the_edges_of_bins(tmp_path):
    edges = [[[round(mz / 10, 1), 1], [99.95, 0.5]] for mz in (99, 100, *range(101, 400, 7), 1800)]
    oracle = package_model(tmp_path / "model.pt")
    assert_same_embeddings(tmp_path / "model.pt", oracle, Spectra.from_peaks(edges))


def test_the_packages_test_model_on_real_spectra(shared):
    path = shared / "ms2deepscore" / "testmodel_v1.pt"
    spectra = spectile.read(shared / "massbank" / "ms2.tsv.gz")[::200]
    model = load_model(path)
    flagged = np.array([problem is not None for problem in model.problems(spectra)])
    assert_array_equal(flagged, spectra.mz[spectra.offsets[:-1]] >= 200)
    assert flagged.any()
    assert model.has_dropout
    assert_same_embeddings(path, theirs.load_model(path), spectra[~flagged])


@pytest.mark.parametrize("layout", ["model_params", "model_params_json", "arrays"])
def test_older_layouts(tmp_path, layout):
    oracle = package_model(tmp_path / "new.pt", additional_metadata=METADATA)
    settings = oracle.model_settings.get_dict() | {"since_removed": 1}
    del settings["activation_function"]
    stored = {
        "model_params": {"model_params": settings},
        "model_params_json": {"model_params_json": json.dumps(settings)},
        "arrays": {"model_params": settings | {"same_prob_bins": np.array([(0, 0.5), (0.5, 1)])}},
    }[layout]
    torch.save(stored | {"model_state_dict": oracle.state_dict()}, tmp_path / "old.pt")
    assert_same_embeddings(tmp_path / "old.pt", oracle)


@pytest.mark.filterwarnings("ignore")
def test_onnx_export(tmp_path):
    oracle = package_model(tmp_path / "model.pt", additional_metadata=METADATA)
    oracle.export_to_onnx(tmp_path, "model")
    assert_same_embeddings(tmp_path / "model.onnx", oracle)


def test_missing_metadata_is_flagged(tmp_path):
    package_model(tmp_path / "model.pt", additional_metadata=METADATA)
    metadata = SPECTRA.metadata[:3].drop("instrument_type")
    metadata[0, "polarity"] = None
    spectra = Spectra.from_peaks([[[50, 1]]] * 3, [300, np.nan, 300], metadata)
    model = load_model(tmp_path / "model.pt")
    assert model.problems(spectra) == [
        "the model needs polarity positive or negative",
        "the model needs a number for precursor_mz",
        None,
    ]
    assert model.embed(spectra).any(axis=1).tolist() == [False, False, True]


def test_a_learned_binning_layer_is_refused(tmp_path):
    package_model(tmp_path / "model.pt", train_binning_layer=True, max_mz=20)
    with pytest.raises(InputError, match=r"model\.pt.*binning layer"):
        load_model(tmp_path / "model.pt")


@pytest.mark.parametrize(("depth", "degree"), [(2, 1), (3, 2), (7, 3)])
def test_evaluator_equals_the_package(tmp_path, depth, degree):
    model = package_model(tmp_path / "model.pt")
    settings = SettingsEmbeddingEvaluator(evaluator_depth=depth, evaluator_num_filters=6)
    network = theirs.EmbeddingEvaluationModel(settings)
    network(torch.randn(30, 1, 20))  # moves batch norm's statistics
    network.fc.bias.data.fill_(0.6)
    network.save(tmp_path / "evaluator.pt")
    random = np.random.default_rng(0)
    regression = theirs.LinearModel(degree)
    regression.fit(random.random((30, 2)), random.random(30))
    regression.save(tmp_path / "regression.json")
    oracle = MS2DeepScoreEvaluated(model, network, regression, progress_bar=False)
    spectra = as_matchms(SPECTRA[:11])

    evaluator = load_evaluator(tmp_path / "evaluator.pt", tmp_path / "regression.json", "cpu")
    embeddings = load_model(tmp_path / "model.pt").embed(SPECTRA[:11])
    errors = evaluator.errors(embeddings)
    expected = oracle.get_embedding_evaluations(torch.from_numpy(embeddings)[:, None]).detach()
    assert errors.std() > 1e-4
    assert_allclose(errors, expected[:, 0], atol=1e-5)
    assert_array_equal(evaluator.errors(embeddings[3:]), errors[3:])
    for row in (1, 2):
        pair = oracle.pair(spectra[0], spectra[row])["predicted_absolute_error"]
        assert_allclose(evaluator.pair_errors(errors[:, None], errors)[0, row], pair, atol=1e-5)


def test_evaluator_alone_and_mistaken_for_a_model(tmp_path):
    package_model(tmp_path / "model.pt")
    theirs.EmbeddingEvaluationModel(SettingsEmbeddingEvaluator()).save(tmp_path / "evaluator.pt")
    evaluator = load_evaluator(tmp_path / "evaluator.pt")
    assert evaluator.pair_errors(0.1, 0.7) == pytest.approx(0.5)
    assert np.isnan(evaluator.errors(np.zeros((1, 20), np.float32))).all()
    with pytest.raises(InputError, match="--evaluator"):
        load_model(tmp_path / "evaluator.pt")
    with pytest.raises(InputError, match="--model"):
        load_evaluator(tmp_path / "model.pt")
    with pytest.raises(InputError, match="regression"):
        load_evaluator(tmp_path / "evaluator.pt", tmp_path / "model.pt")


def test_a_hit_of_a_model_without_dropout_gets_the_evaluators_error_and_no_iqr(tmp_path):
    files = {"model": tmp_path / "model.pt", "evaluator": tmp_path / "evaluator.pt"}
    files["model"].write_bytes(model_bytes(model := random_model(dropout=0.0)))
    settings = SettingsEmbeddingEvaluator(evaluator_depth=3, evaluator_num_filters=6)
    network = theirs.EmbeddingEvaluationModel(settings).eval()
    network.fc.bias.data.fill_(0.6)
    network.save(files["evaluator"])
    squares = network(torch.from_numpy(model.embed(SPECTRA[:6]))[:, None]).detach().numpy()[:, 0]
    first, second = np.array([5, 0, 5]), np.array([1, 2, 3])
    found = similarity_named("ms2deepscore", **files).hit_columns(SPECTRA, SPECTRA, first, second)
    assert list(found) == ["predicted_error"]
    assert_allclose(found["predicted_error"] ** 2, (squares[first] + squares[second]) / 2, 1e-5)
