"""What each release stored still opens, and what a later one stores is refused."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xarray
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

import spectile
from spectile import InputError
from spectile.app.folders import SavedRun
from spectile.cli import main
from spectile.matching.configs import read_config
from spectile.models.ms2deepscore import load_model
from spectile.models.ms2deepscore.archives import archive_bytes, read_archive
from spectile.similarities.embedding_files import read_embeddings
from spectile.storage.keys import Key
from spectile.storage.results import Store
from tests.released.write import train_on

RELEASES = sorted(Path(__file__).parent.glob("[0-9]*"))
NEWER = "format version 99.*Upgrade spectile"


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request, tmp_path, monkeypatch):
    """A copy of a release's files, as the working folder. Gives its number."""
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "release"))
    return request.param.name


def make_newer(file, name):
    record = json.loads(Path(file).read_text())
    holder = record.get("attributes", record)
    assert name in holder
    holder[name] = 99
    Path(file).write_text(json.dumps(record))


def test_this_release_has_its_files():
    assert spectile.__version__ in [path.name for path in RELEASES]


def test_the_library_holds_its_source(release):
    stored, source = spectile.read("library.zarr"), spectile.read("library.mgf")
    for name in ("mz", "intensity", "offsets", "precursor_mz"):
        assert_array_equal(getattr(stored, name), getattr(source, name))
    assert stored.metadata.equals(source.metadata)


def test_the_store_and_the_matrix_hold_the_hits(release):
    hits, store = pl.read_csv("hits.csv"), Store.open("store.zarr", create=False)
    keys = ["/".join(path.parts[1:3]) for path in Path("store.zarr").glob("*/*/zarr.json")]
    results = {key: store.load(Key(key)) for key in keys}
    (best,) = (arrays for key, arrays in results.items() if key.startswith("neighbours/"))
    assert_array_equal(best["rows"].ravel(), hits["library_row"])
    blocks = sorted(len(arrays["id"]) for arrays in results.values() if "id" in arrays)
    # 0.1.0 copied the library into the store too.
    assert blocks == ([6, 48] if release == "0.1.0" else [6])
    matrix = xarray.open_zarr("scores.zarr", consolidated=False, chunks=None).load()
    assert np.isfinite(matrix["scores"]).all()
    assert_allclose(matrix["scores"].values[hits["query_row"], hits["library_row"]], hits["score"])
    assert matrix["library_id"].values[hits["library_row"]].tolist() == hits["library_id"].to_list()


def test_the_model_gives_the_stored_embeddings(release):
    queries = spectile.read("queries.mgf")
    stored = read_embeddings("stored", "embeddings.zarr").embed(queries)
    assert stored.any(axis=1).all()
    assert_allclose(load_model("model.pt", "cpu").embed(queries), stored, atol=1e-5)


def test_training_goes_on_from_the_checkpoint(release):
    library, epochs = spectile.read("library.mgf"), []
    resume = Path("checkpoint.pt").read_bytes()
    trained = train_on(library, resume=resume, on_epoch=lambda row, _: epochs.append(row.epoch))
    assert epochs == [2]
    assert_allclose(trained.model.embed(library), load_model("model.pt").embed(library), atol=1e-3)


def test_the_tuned_settings_are_the_recorded_ones(release):
    recorded = json.loads(Path("tuning/settings.json").read_text())["tuned"]
    used = spectile.search("queries.mgf", "library.zarr", config="tuning/best.toml").method
    assert {name: used.settings()[name] for name in recorded} == recorded


@pytest.mark.parametrize("release", RELEASES[1:], indirect=True, ids=lambda path: path.name)
def test_the_predictor_and_the_confidence_model_open(release):
    predicted = spectile.predict("queries.mgf", predictor="predictor.npz").table()
    stored = pl.read_parquet("predictions/predictions.parquet")
    assert predicted["predicted_bits"].equals(stored["predicted_bits"])
    named = spectile.identify(
        "queries.mgf", "library.zarr", confidence="evaluation/confidence.json"
    )
    assert named.candidates.filter(rank=1)["inchikey"].equals(
        spectile.read("queries.mgf").column("inchikey")
    )


@pytest.mark.parametrize(
    ("folder", "table", "rows"),
    [
        ("tuning", "trials.csv", 2),
        ("predictions", "predictions.parquet", 6),
        ("uncertainty", "tanimoto_bins.csv", 10),
    ],
)
def test_output_folders_open_with_every_table(release, folder, table, rows):
    output = SavedRun.open(Path(folder, "settings.json"), folder)
    assert {name: len(output.table(name)) for name in output.tables}[table] == rows
    make_newer(f"{folder}/settings.json", "format_version")
    with pytest.raises(InputError, match=NEWER):
        SavedRun.open(Path(folder, "settings.json"), folder)


@pytest.mark.parametrize(
    ("group", "mark", "command"),
    [
        ("library.zarr", "spectile_library", "search queries.mgf library.zarr"),
        ("library.zarr", "spectile_library", "convert queries.mgf library.zarr --append"),
        ("library.zarr", "spectile_library", "convert queries.mgf library.zarr --overwrite"),
        ("scores.zarr", "spectile_scores", "search queries.mgf library.mgf --all-scores GROUP"),
        ("store.zarr", "spectile_store", "store info store.zarr"),
        ("store.zarr", "spectile_store", "store prune store.zarr --older-than 0"),
    ],
)
def test_a_newer_group_is_refused_and_left_alone(release, group, mark, command):
    def contents():
        return {path: path.read_bytes() for path in Path(group).rglob("*") if path.is_file()}

    make_newer(f"{group}/zarr.json", mark)
    before = contents()
    result = CliRunner().invoke(main, command.replace("GROUP", group), catch_exceptions=False)
    assert result.exit_code == 1
    assert "format version 99" in result.output
    assert "Upgrade spectile" in result.output
    assert contents() == before


def test_newer_embeddings_settings_models_and_checkpoints_are_refused(release):
    make_newer("embeddings.zarr/zarr.json", "spectile_embeddings")
    with pytest.raises(InputError, match=NEWER):
        read_embeddings("stored", "embeddings.zarr")
    config = Path("tuning/best.toml")
    config.write_text(config.read_text().replace("format_version = 1", "format_version = 99"))
    with pytest.raises(InputError, match=NEWER):
        read_config(config)
    for path in (Path("model.pt"), Path("checkpoint.pt")):
        path.write_bytes(archive_bytes(read_archive(path) | {"version": 99}))
    with pytest.raises(InputError, match=NEWER):
        load_model("model.pt")
    with pytest.raises(InputError, match=NEWER):
        train_on(spectile.read("library.mgf"), resume=Path("checkpoint.pt").read_bytes())
