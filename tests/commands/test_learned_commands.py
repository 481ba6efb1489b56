"""The commands, run in this process so that torch and Prefect are imported once."""

import hashlib
import json
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import polars as pl
import pytest
import zarr
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

import spectile
from spectile.chemistry.tanimoto import structure_fingerprints, tanimoto_matrix
from spectile.cli import main
from spectile.formats.writing import write_spectra
from spectile.models.dreams import load_dreams
from spectile.models.ms2deepscore import load_model, model_bytes
from spectile.plans.jobs import ThreadJobs
from spectile.plans.searcher import JobSearcher
from spectile.similarities.catalogue import similarity_named
from spectile.tasks import embedding
from tests.support.siamese_examples import random_model, random_spectra

TABLES = ("curve.csv", "curve_bins.csv", "tanimoto_bins.csv", "summary.json", "pairs.csv")


@pytest.fixture(scope="module")
def run(server):
    def invoke(*arguments, fails=False):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert bool(result.exit_code) == fails, result.output
        return result.output

    return invoke


@pytest.fixture(scope="module")
def trained(run, simulated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    run("train", simulated, "--epochs", 2, "--workers", 1, "--out", folder)
    return folder


def ensemble(run, trained, out, *options):
    model = ("--model", trained / "model.pt", "--members", 3, "--max-iqr", 1)
    return run("uncertainty", trained / "test.mgf", *model, "--out", out, *options)


def plain_quartiles(first, second):
    """Each pair's three quartiles, from (members, spectra, dimensions) embeddings."""
    first, second = (side / np.linalg.norm(side, axis=2, keepdims=True) for side in (first, second))
    return np.percentile(np.einsum("aid,bjd->abij", first, second), [25, 50, 75], axis=(0, 1))


def test_training_holds_out_whole_compounds(trained, simulated):
    everything, test = spectile.read(simulated), spectile.read(trained / "test.mgf")
    of_test_compounds = everything.metadata.join(test.metadata, "smiles", how="semi")
    assert 50 < len(test) < 80
    assert of_test_compounds["id"].to_list() == test.metadata["id"].to_list()
    assert load_model(trained / "model.pt").has_dropout
    curve = pl.read_csv(trained / "learning_curve.csv")
    assert (curve["epoch"].to_list(), curve["kept"].sum()) == ([1, 2], 1)
    assert not list((trained / "store.zarr" / "checkpoints").glob("*/*"))


def test_the_tables_are_right_whatever_the_blocks_and_resume(run, trained, tmp_path):
    whole, cut = tmp_path / "whole", tmp_path / "cut"
    ensemble(run, trained, whole, "--workers", 1)
    spectra, model = spectile.read(trained / "test.mgf"), load_model(trained / "model.pt")
    members = np.stack([model.embed_member(spectra, member, 0) for member in range(3)])
    first, second = np.triu_indices(len(spectra), 1)
    low, median, high = plain_quartiles(members, members)[:, first, second]
    bits = structure_fingerprints(spectra)[0]
    labels = tanimoto_matrix(bits, bits)[first, second]
    pairs = pl.read_csv(whole / "pairs.csv")
    assert_array_equal(pairs["library_id"], spectra.metadata["id"][second])
    assert_allclose(pairs[:, 2:].to_numpy().T, [median, high - low, labels], atol=3e-6)
    rmse = np.sqrt(np.mean((median - labels) ** 2))
    assert pl.read_csv(whole / "curve.csv")["rmse"][-1] == pytest.approx(rmse, abs=1e-5)

    assert "11 computed" in ensemble(run, trained, cut, "--workers", 2, "--block-size", 40)
    for kind in ("embeddings", "pairs"):
        shutil.rmtree(min((cut / "store.zarr" / kind).glob("*/")))
    assert "2 computed, 9 Cached" in ensemble(run, trained, cut, "--block-size", 40)
    for name in (*TABLES, "threshold.png", "predictions.png", "tsne.png"):
        assert (cut / name).read_bytes() == (whole / name).read_bytes(), name


def test_without_structures_pairs_get_the_iqr_that_a_search_gives(run, tmp_path):
    model = tmp_path / "model.pt"
    model.write_bytes(model_bytes(random_model()))
    paths = [tmp_path / "queries.mgf", tmp_path / "library.mgf"]
    beyond = spectile.Spectra.from_peaks([[(1500, 1)]], [1600], pl.DataFrame({"id": ["=far"]}))
    write_spectra(random_spectra(5), paths[0])
    write_spectra(spectile.Spectra.concatenate([beyond, random_spectra(9, seed=1)]), paths[1])
    said = run("uncertainty", *paths, "--model", model, "--members", 3, "--out", tmp_path)
    assert "no error was measured" in said
    assert "not trained on the polarity" in said
    assert pl.read_csv(tmp_path / "skipped.csv")["id"].to_list() == ["'=far"]
    iqr = pl.read_csv(tmp_path / "pairs.csv")["iqr"].to_numpy().reshape(5, 9)
    similarity = similarity_named("ms2deepscore", model=model, members=3)
    rows = np.array([4, 0, 2, 4]), np.array([9, 1, 5, 2])
    found = similarity.hit_columns(*map(spectile.read, paths), *rows)["iqr"]
    assert_allclose(found, iqr[rows[0], rows[1] - 1], atol=2e-6)
    assert found.min() > 0


def test_a_search_leaves_out_a_polarity_that_the_model_never_saw(tmp_path):
    (model := tmp_path / "model.pt").write_bytes(model_bytes(random_model()))
    spectra = random_spectra(8)
    is_negative = (spectra.column("polarity") == "negative").fill_null(False).to_numpy()
    assert 0 < is_negative.sum() < 8
    options = {"model": model, "members": 2, "k": 8, "workers": 1}
    found = spectile.search.quietly(spectra, spectra, "ms2deepscore", **options)
    assert (found.rows >= 0).sum(axis=1).tolist() == (~is_negative * (~is_negative).sum()).tolist()
    assert "never saw negative" in found.table()["reason"].drop_nulls()[0]
    with ThreadJobs.open(1) as jobs:
        [as_jobs] = JobSearcher(jobs)(found.queries.spectra, found.library, [found.method], 8, "t")
    assert_array_equal(as_jobs.rows, found.rows)
    asked = spectile.search.quietly(
        spectra, spectra, "ms2deepscore", unseen_polarity=True, **options
    )
    assert (asked.rows >= 0).all()


def test_a_model_without_dropout_is_refused(run, simulated, tmp_path):
    (tmp_path / "model.pt").write_bytes(model_bytes(random_model(dropout=0.0)))
    options = ("--model", tmp_path / "model.pt", "--out", tmp_path / "out")
    assert "no active dropout" in run("uncertainty", simulated, *options, fails=True)
    assert not (tmp_path / "out").exists()


def test_the_published_model_is_downloaded_once(run, simulated, tmp_path, monkeypatch):
    content = model_bytes(random_model())
    (tmp_path / "ms2deepscore_model.pt").write_bytes(content)
    command = ("embed", simulated, "--model", "ms2deepscore", "--out", tmp_path / "e.zarr")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as mirror:
        threading.Thread(target=mirror.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("SPECTILE_MIRROR", f"http://127.0.0.1:{mirror.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        run(*command, "--block-size", 200)
        mirror.shutdown()
    assert "0 computed" in run(*command, "--block-size", 200)
    group, spectra = zarr.open_group(tmp_path / "e.zarr"), spectile.read(simulated)
    assert_array_equal(group["embeddings"][:], random_model().embed(spectra))
    assert group["id"][:].tolist() == spectra.metadata["id"].to_list()
    assert group.attrs["model_sha256"] == hashlib.sha256(content).hexdigest()


def test_embed_replaces_nothing_but_embeddings(run, trained, simulated, tmp_path):
    write_spectra(random_spectra(3), tmp_path / "library.zarr")
    options = ("--model", trained / "model.pt", "--out", tmp_path / "library.zarr")
    assert "not written by" in run("embed", simulated, *options, fails=True)
    assert len(spectile.read(tmp_path / "library.zarr")) == 3


def test_dreams_fills_the_benchmark_from_a_model_or_its_vectors(run, shared, simulated, tmp_path):
    model, vectors = shared / "dreams" / "dreams_tiny.ckpt", tmp_path / "e.zarr"
    run("embed", simulated, "--model", model, "--out", vectors)
    expected = load_dreams(model, "cpu").embed(spectile.read(simulated))
    assert_allclose(zarr.open_group(vectors)["embeddings"][:], expected, atol=1e-5)
    command = ("benchmark", simulated, "--setting", "dreams_no_formula_filter")
    assert "--dreams-model" in run(*command, fails=True)
    run(*command, "--dreams-model", model, "--block-size", 100, "--out", tmp_path / "a")
    run(*command, "--dreams-embeddings", vectors, "--out", tmp_path / "b")
    a, b = (pl.read_csv(tmp_path / name / "predictions.csv") for name in "ab")
    assert_allclose(a["nearest_score"], b["nearest_score"], atol=2e-6)
    assert (a["nearest_id"] == b["nearest_id"]).mean() > 0.95
    record = json.loads((tmp_path / "a" / "settings.json").read_text())
    checksum = hashlib.sha256(model.read_bytes()).hexdigest()
    assert any(key.startswith(f"embeddings/{checksum[:8]}") for key in record["results"].values())


@pytest.mark.parametrize("command", ["train", "embed --model x", "uncertainty --model x"])
def test_without_torch_commands_say_how_to_install_it(command, simulated, tmp_path):
    code = "import sys; sys.modules['torch'] = None; from spectile.cli import main; main()"
    arguments = [sys.executable, "-c", code, *command.split(), simulated]
    done = subprocess.run(arguments, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 1
    assert done.stderr.startswith("Error: This needs torch")
    assert 'pip install ".[deep]"' in done.stderr


def test_python_gives_what_the_commands_give(run, simulated, trained, tmp_path):
    model, spectra = trained / "model.pt", trained / "test.mgf"
    assert spectile.train(simulated, epochs=2).file == model.read_bytes()
    run("embed", spectra, "--model", model, "--out", tmp_path / "e.zarr")
    stored = zarr.open_group(tmp_path / "e.zarr", mode="r")["embeddings"][:]
    assert np.array_equal(spectile.embed(spectra, model).values, stored)
    assert (tmp_path / "e.settings.json").exists()
    options = ["--model", model, "--members", 2, "--max-iqr", 2]
    run("uncertainty", spectra, *options, "--out", tmp_path / "command")
    result = spectile.uncertainty(spectra, model=model, members=2, max_iqr=2, out=tmp_path / "own")
    for name in ("curve.csv", "pairs.csv"):
        assert (tmp_path / "own" / name).read_bytes() == (tmp_path / "command" / name).read_bytes()
    assert result.pairs().height == pl.read_csv(tmp_path / "own" / "pairs.csv").height


def test_a_driver_needs_no_gpu_for_workers_that_have_one(trained, monkeypatch):
    """The jobs' own loading is sent to the CPU, as a stand-in for a worker's card."""
    load = embedding.load_either
    monkeypatch.setattr(embedding, "load_either", lambda path, _device: load(path, "cpu"))
    given = dict.fromkeys(["queries", "library"], trained / "test.mgf")
    given["similarity"] = "ms2deepscore"

    def table(device):
        settings = {"model": trained / "model.pt", "device": device}
        arguments = spectile.search.arguments(given | {"settings": settings})
        return spectile.search.run_here(arguments, open_jobs=lambda: ThreadJobs.open(1)).table()

    assert table("cuda:9").equals(table("cpu"))
