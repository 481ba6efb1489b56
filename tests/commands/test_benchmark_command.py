import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xarray

import spectile
from spectile.evaluation.splitting import Split
from spectile.formats.splits import read_split

FEW = ["--setting", "modified_cosine_subformula_match", "--setting", "subformula_only"]


def tasks(done):
    """How many were computed, and how many Cached."""
    assert done.returncode == 0, done.stderr
    return tuple(map(int, re.search(r"Tasks: (\d+) computed, (\d+) Cached", done.stdout).groups()))


def test_the_published_tables(cli, shared, tmp_path):
    folder = shared / "massbank"
    expected = json.loads((folder / "expected-tables.json").read_text())["splits"]
    splits = [word for name in expected for word in ("--split", folder / f"split-{name}.json")]
    tasks(cli("benchmark", folder / "ms2.tsv.gz", *splits, "--out", tmp_path))
    metrics, audit = (pl.read_csv(tmp_path / f"{name}.csv") for name in ("metrics", "audit"))
    for name, tables in expected.items():
        found = audit.filter(split=name).row(0, named=True)
        wanted = tables["sizes"] | tables["audit"]
        assert {key: found[key] for key in wanted} == pytest.approx(wanted, abs=0.0005)
        for setting, means in tables["settings"].items():
            found = metrics.filter(split=name, setting=setting, subset="all").row(0, named=True)
            assert {key: found[key] for key in means} == pytest.approx(means, abs=0.002), setting
            assert found["jaccard_low"] < found["jaccard"] < found["jaccard_high"]


@pytest.fixture(scope="module")
def first_run(cli, simulated, tmp_path_factory):
    """A table with folds, no formulas, and five spectra that cannot be used."""
    folder = tmp_path_factory.mktemp("benchmark")
    table = pl.read_csv(simulated, separator="\t", infer_schema=False).drop("formula", "inchikey")
    table = table.with_columns(fold=pl.Series(["train", "train", "val", "train", "Test"] * 90))
    faults = [
        ("smiles", None),
        ("smiles", "C1CC"),
        ("adduct", None),
        ("precursor_mz", None),
        ("fold", "?x"),
    ]
    for row, (column, value) in enumerate(faults):
        table[row, column] = value
    table.write_csv(folder / "data.tsv", separator="\t")
    arguments = ["benchmark", folder / "data.tsv", "--split", "fold", *FEW, "--out", folder / "out"]
    return folder, arguments, tasks(cli(*arguments))[0]


def test_unusable_spectra_are_listed(first_run):
    out = first_run[0] / "out"
    reasons = dict(pl.read_csv(out / "skipped.csv").select("id", "reason").iter_rows())
    causes = ["no SMILES", "RDKit cannot read", "no adduct", "no precursor", "fold is not known"]
    assert len(reasons) == len(causes)
    for number, cause in enumerate(causes, 1):
        assert cause in reasons[f"simulated-{number}"]
    assert sum(pl.read_csv(out / "audit.csv").select("train", "val", "test").row(0)) == 445


def test_the_outputs_agree_with_each_other(first_run):
    out = first_run[0] / "out"
    predictions, metrics = (
        pl.read_parquet(out / "predictions.parquet"),
        pl.read_csv(out / "metrics.csv"),
    )
    for setting, mean in predictions.group_by("setting").agg(pl.col("jaccard").mean()).iter_rows():
        assert metrics.filter(setting=setting, subset="all")["jaccard"][0] == pytest.approx(
            mean, abs=1e-6
        )
    table = pl.read_csv(first_run[0] / "data.tsv", separator="\t")
    assert set(predictions["neighbour_ids"].explode()) <= set(
        table.filter(fold="train")["identifier"]
    )
    assert pl.read_csv(out / "grid.csv").height == 2 * 1080
    assert (out / "tables.md").read_text().count("## Table") == 4


def test_xarray_opens_every_stored_result(first_run):
    record = json.loads((first_run[0] / "out" / "settings.json").read_text())
    tree = xarray.open_datatree(record["store"], engine="zarr", consolidated=False)
    key = record["results"]["modified cosine within formula, queries 0-88"]
    assert dict(tree[key]["rows"].sizes) == {"query": 89, "rank": 10}
    assert {"spectra", "tokens", "neighbours"} <= set(tree.children)


def test_a_rerun_redoes_only_what_is_damaged(cli, first_run):
    folder, arguments, computed = first_run
    before = (folder / "out" / "metrics.csv").read_bytes()
    store = folder / "out" / "store.zarr"
    min(store.glob("neighbours/*/rows/c/0/0")).unlink()
    min(store.glob("tokens/*/weights/c/0")).write_bytes(b"damaged")
    min(store.glob("spectra/*/mz/c/0")).write_bytes(b"")
    assert tasks(cli(*arguments, "--workers", 1)) == (2, computed - 2)
    assert (folder / "out" / "metrics.csv").read_bytes() == before


def test_block_size_changes_no_table(cli, first_run, tmp_path):
    folder, arguments, computed = first_run
    assert sum(tasks(cli(*arguments, "--out", tmp_path, "--block-size", 50))) > computed
    for name in ("metrics.csv", "grid.csv", "predictions.csv"):
        assert (tmp_path / name).read_bytes() == (folder / "out" / name).read_bytes()


def test_test_labels_reach_no_choice(cli, first_run, tmp_path):
    folder, _, computed = first_run
    table = pl.read_csv(folder / "data.tsv", separator="\t", infer_schema=False)
    test = pl.col("fold") == "Test"
    table = table.with_columns(
        smiles=pl.when(test).then(pl.col("smiles") + ".O").otherwise("smiles")
    )
    table.write_csv(tmp_path / "data.tsv", separator="\t")
    store = folder / "out" / "store.zarr"
    done = cli(
        "benchmark",
        tmp_path / "data.tsv",
        "--split",
        "fold",
        *FEW,
        "--out",
        tmp_path,
        "--store",
        store,
    )
    assert tasks(done)[0] < computed
    old, new = (
        json.loads((out / "settings.json").read_text())["results"]
        for out in (folder / "out", tmp_path)
    )
    assert old["grid, validation 0-88"] == new["grid, validation 0-88"]
    assert (tmp_path / "metrics.csv").read_bytes() != (folder / "out" / "metrics.csv").read_bytes()


def test_a_wrong_kernel_stops_the_run(cli, simulated, tmp_path):
    shutil.copytree(Path(spectile.__file__).parent, tmp_path / "spectile")
    kernel = tmp_path / "spectile" / "kernels" / "greedy.py"
    kernel.write_text(kernel.read_text().replace("min(score, 1.0)", "min(score * (1 + 1e-8), 1.0)"))
    environment = os.environ | {
        "PYTHONPATH": str(tmp_path),
        "NUMBA_CACHE_DIR": str(tmp_path / "cache"),
    }
    arguments = ["benchmark", simulated, "--setting", "cosine_no_formula_filter", "--out", "out"]
    done = cli(*arguments, cwd=tmp_path, env=environment)
    assert done.returncode == 1
    assert "The guard stopped the run: cosine of the query" in done.stderr
    assert not (tmp_path / "out" / "metrics.csv").exists()
    assert not (tmp_path / "out" / "store.zarr" / "neighbours").exists()


def test_the_demo_says_that_it_is_simulated(cli, tmp_path):
    done = cli("demo", "--out", tmp_path)
    assert tasks(done)[0] > 20
    assert "simulated" in done.stdout
    assert "simulated" in (tmp_path / "tables.md").read_text()
    assert pl.read_csv(tmp_path / "metrics.csv").height == 2 * (13 + 1) * 3  # and the floor
    leakage = dict(pl.read_csv(tmp_path / "audit.csv").select("split", "leakage").iter_rows())
    assert leakage["scaffold"] == 0
    assert leakage["random"] > 0.8
    tested = pl.read_csv(tmp_path / "predictions.csv").filter(split="scaffold")["id"]
    assert set(read_split(tmp_path / "scaffold-ids.json")["test"]) == set(tested)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--setting", "subformula"], "Did you mean 'subformula_only'"),
        (["--split", "scafold"], "scafold is none of these"),
        (["--split", "fold"], "has no `fold` column"),
    ],
)
def test_slips_are_named(cli, simulated, tmp_path, arguments, message):
    done = cli("benchmark", simulated, *arguments, "--out", tmp_path)
    assert done.returncode == 1
    assert message in done.stderr


def test_groups_stay_whole_and_the_seed_decides():
    groups, usable = np.random.default_rng(0).zipf(1.3, 3000), np.arange(3000) % 10 > 0
    split, other = Split.of_groups(groups, usable, 1), Split.of_groups(groups, usable, 2)
    assert sorted(split.rows) == np.flatnonzero(usable).tolist()
    assert sum(len(set(groups[rows])) for rows in (split.train, split.val, split.test)) == len(
        set(groups[usable])
    )
    assert len(split.test) == len(split.val) == 405
    assert (
        split.test.tolist()
        == Split.of_groups(groups, usable, 1).test.tolist()
        != other.test.tolist()
    )
