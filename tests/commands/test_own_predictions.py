"""The benchmark with our predictors, a researcher's predictions and the count of duplicates."""

import json

import numpy as np
import polars as pl
import pytest
import zarr
from numpy.testing import assert_array_equal

import spectile
from spectile.baselines.settings import models_named, settings_named
from spectile.chemistry.molecules import formulas_and_fingerprints
from spectile.errors import InputError
from spectile.formats.probabilities import read_probabilities
from spectile.prediction.fingerprints import unpacked

SETTINGS = (
    "consensus,consensus_no_formula,consensus_inferred_formula,constant,"
    "cosine_no_formula_filter,subformula_only"
)
IDS = ["a", "b", "17"]
VALUES = np.random.default_rng(0).random((3, 8)).astype(np.float32)


@pytest.fixture(scope="module")
def folder(simulated, tmp_path_factory):
    """Test rows 375 to 449, of which the last two repeat a training spectrum's peaks."""
    folder = tmp_path_factory.mktemp("own")
    table = pl.read_csv(simulated, separator="\t", infer_schema=False)
    ids = table[:, 0]
    copies = table[:2].with_columns(ids[-2:])
    table = pl.concat([table[:-2], copies])
    table.write_csv(folder / "data.tsv", separator="\t")
    labels = [name for name in ("smiles", "inchi", "inchikey") if name in table.columns]
    order = np.append(np.arange(375), 375 + np.random.default_rng(0).permutation(75))
    table.with_columns(table[labels][order]).write_csv(folder / "permuted.tsv", separator="\t")
    split = {"train": ids[:300], "val": ids[300:375], "test": ids[375:]}
    (folder / "split-s.json").write_text(json.dumps({k: v.to_list() for k, v in split.items()}))
    truth = unpacked(formulas_and_fingerprints(table["smiles"])[1])
    np.savez(folder / "perfect-s.npz", ids=ids[::-1].to_list(), probabilities=truth[::-1])
    np.savez(folder / "faint.npz", ids=ids.to_list(), probabilities=0.4 * truth)
    np.savez(folder / "short.npz", ids=ids[:-1].to_list(), probabilities=truth[:-1])
    return folder


def run(cli, folder, data, out, *more):
    arguments = ["--split", "split-s.json", "--setting", SETTINGS, "--workers", 1, "--out", out]
    return cli("benchmark", data, *arguments, *more, cwd=folder)


@pytest.fixture(scope="module")
def results(cli, folder):
    models = ["--predictions", "perfect=perfect-{split}.npz", "--predictions", "faint=faint.npz"]
    done = run(cli, folder, "data.tsv", "out", *models)
    assert done.returncode == 0, done.stderr
    return folder / "out"


def test_permuted_test_labels_change_no_prediction(cli, folder, results):
    assert run(cli, folder, "permuted.tsv", "permuted", "--block-size", 200).returncode == 0
    ours, theirs = (
        pl.read_parquet(f / "predictions.parquet") for f in (results, folder / "permuted")
    )
    ours = ours.filter(pl.col("setting").is_in(SETTINGS.split(",")))
    same = ["setting", "id", "predicted_bits", "neighbour_ids", "neighbour_scores"]
    assert ours.height == 6 * 75
    assert ours[same].equals(theirs[same])
    assert theirs["jaccard"].mean() < 0.8 * ours["jaccard"].mean()


def test_models_stand_in_the_same_tables(results):
    metrics = pl.read_csv(results / "metrics.csv")
    assert metrics.group_by("subset").agg(pl.col("n").n_unique())["n"].to_list() == [1, 1, 1]
    whole = {row["setting"]: row for row in metrics.filter(subset="all").iter_rows(named=True)}
    assert list(whole)[-4:] == ["consensus_inferred_formula", "consensus", "perfect", "faint"]
    assert (whole["perfect"]["jaccard"], whole["perfect"]["cosine"]) == (1, 1)
    assert (whole["faint"]["jaccard"], whole["faint"]["cosine"]) == (0, 1)
    assert "Table 5" in (results / "tables.md").read_text()

    best = max(SETTINGS.split(","), key=lambda name: whole[name]["jaccard"])
    compared = pl.read_csv(results / "comparisons.csv").filter(subset="all", metric="jaccard")
    assert compared["baseline"].to_list() == [best, best]
    # Against a constant, the paired interval mirrors the baseline's own.
    ends = [whole[best][name] for name in ("jaccard", "jaccard_high", "jaccard_low")]
    for row, level in enumerate((1, 0)):
        found = compared.select("difference", "low", "high").row(row)
        assert found == pytest.approx([level - end for end in ends], abs=2e-6)


def test_the_constant_fingerprint_is_the_best_on_validation(folder, results):
    smiles = pl.read_csv(folder / "data.tsv", separator="\t")["smiles"]
    truth = unpacked(formulas_and_fingerprints(smiles)[1]).astype(bool)
    frequencies = truth[:300].mean(axis=0)
    order = np.argsort(-frequencies, kind="stable")

    def jaccard(size, rows):
        chosen = np.isin(np.arange(4096), order[:size])
        return np.mean((rows & chosen).sum(axis=1) / (rows | chosen).sum(axis=1))

    size = max(range(1, 100), key=lambda size: jaccard(size, truth[300:375]))
    cosines = truth[375:] @ frequencies / np.sqrt(truth[375:].sum(axis=1) * sum(frequencies**2))
    found = pl.read_csv(results / "metrics.csv").filter(setting="constant", subset="all")
    expected = jaccard(size, truth[375:]), cosines.mean()
    assert found.select("jaccard", "cosine").row(0) == pytest.approx(expected, abs=1e-6)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_model_gets_its_own_cut_and_a_baseline_that_knows_no_more(folder):
    def benchmark(file, **more):
        settings = ["constant", "subformula_only"]
        given = {"split": folder / "split-s.json", "predictions": {"mine": folder / file}}
        return spectile.benchmark(folder / "data.tsv", setting=settings, **given, **more).tables

    tables = benchmark("faint.npz", cut="validation", assumption="no_formula")
    assert tables["metrics"].filter(setting="mine", subset="all")["jaccard"].to_list() == [1]
    assert tables["comparisons"]["baseline", "cut"].unique().rows() == [("constant", 0.4)]
    with np.load(folder / "faint.npz") as file:
        np.savez(folder / "test-only.npz", **{name: file[name][375:] for name in file})
    with pytest.raises(InputError, match="has 0 of the 75"):
        benchmark("test-only.npz", cut="validation")
    with pytest.raises(InputError, match="no model of"):
        benchmark("faint.npz", assumption="yours=formula")


def test_the_audit_counts_duplicates(results):
    assert pl.read_csv(results / "audit.csv")["duplicates"].to_list() == [2]


def test_a_missing_id_is_an_error(cli, folder, results):
    done = run(cli, folder, "data.tsv", "out", "--predictions", "short=short.npz")
    assert done.returncode == 1
    assert "missing 1 of the 75 test spectra" in done.stderr


def test_consensus_runs_when_asked_for():
    ours = {"consensus", "consensus_no_formula", "consensus_inferred_formula"}
    names = [{setting.name for setting in settings_named(asked)} for asked in ([], ["all"])]
    assert names[1] - names[0] == ours


@pytest.mark.parametrize("entries", [["file.npz"], ["=f"], ["consensus=f"], ["a=f", "a=g"]])
def test_a_model_needs_a_name_of_its_own(entries):
    with pytest.raises(InputError, match="--predictions"):
        models_named(entries)


def test_every_layout_reads_alike(tmp_path):
    np.savez(tmp_path / "a.npz", id=np.array(IDS, "S"), anything=VALUES)
    pl.DataFrame({"ID": IDS, "p": VALUES.tolist()}).write_parquet(tmp_path / "b.parquet")
    pl.DataFrame({"id": IDS, "p": VALUES}).write_parquet(tmp_path / "c.parquet")
    pl.DataFrame(VALUES).with_columns(identifier=pl.Series(IDS)).write_parquet(
        tmp_path / "d.parquet"
    )
    wide = pl.DataFrame({"": range(3), "id": IDS}).hstack(pl.DataFrame(VALUES))
    wide.write_csv(tmp_path / "f.csv", separator=";", decimal_comma=True, include_bom=True)
    group = zarr.create_group(tmp_path / "e.zarr")
    group.create_array("ids", shape=3, dtype=str)[:] = IDS
    group.create_array("probabilities", data=VALUES)
    for path in tmp_path.iterdir():
        read = read_probabilities(str(path), 8)
        assert_array_equal(read.values[read.rows(IDS[::-1], "s")], VALUES[::-1])


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"ids": IDS, "probabilities": VALUES - 1}, "between 0 and 1"),
        ({"ids": IDS, "probabilities": VALUES * np.nan}, "between 0 and 1"),
        ({"ids": IDS, "probabilities": VALUES[:, :4]}, "4 numbers for each id"),
        ({"ids": IDS[:2], "probabilities": VALUES}, "one row of numbers for each id"),
        ({"ids": ["a", "a", "b"], "probabilities": VALUES}, "two different predictions for 'a'"),
        ({"ids": np.array(IDS, object), "probabilities": VALUES}, "could run code"),
        ({"probabilities": VALUES}, "called `id`"),
    ],
)
def test_faulty_predictions_are_refused(tmp_path, arrays, cause):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=cause):
        read_probabilities(str(tmp_path / "a.npz"), 8)


def test_other_files_are_refused(tmp_path):
    (tmp_path / "a.npz").write_text("id,p\n")
    pl.DataFrame({"id": IDS, "p": [[0.1], [0.1, 0.2], None]}).write_parquet(tmp_path / "b.parquet")
    for path in (tmp_path, *tmp_path.iterdir()):
        with pytest.raises(InputError, match="Cannot read predictions"):
            read_probabilities(str(path), 8)
