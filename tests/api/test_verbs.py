"""The verbs from Python: what they take, what they give, and that the commands give the same."""

import subprocess
import sys

import numpy as np
import orjson
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import spectile
from spectile import InputError
from spectile.similarities.greedy import Cosine

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# Keywords, the same as options, the name of --out, and the tables to compare.
CALLS = {
    "search": ({"top": 3}, ["--top", 3], "hits.csv", ["hits.csv"]),
    "evaluate": (
        {"similarity": ["auto", "cosine"]},
        ["--similarity", "auto,cosine"],
        "",
        ["accuracy.csv"],
    ),
    "tune": (
        {"grid": {"mz_power": [0, 1]}},
        ["--grid", "mz_power=0,1"],
        "",
        ["trials.csv", "best.toml"],
    ),
    "predict": (
        {"top_k": 3},
        ["--top-k", 3],
        "",
        ["predictions.csv", "analogues.csv", "peaks.csv"],
    ),
    "network": ({"min_matched_peaks": 2}, ["--min-matched-peaks", 2], "n.graphml", ["n.graphml"]),
    "benchmark": ({"split": "random"}, ["--split", "random"], "", ["metrics.csv", "tables.md"]),
}


@pytest.mark.parametrize("name", CALLS)
def test_python_the_command_and_the_flow_write_the_same(name, files, simulated, cli, tmp_path):
    keywords, options, out, compared = CALLS[name]
    inputs = [simulated] if name in ("network", "benchmark") else files
    result = getattr(spectile, name)(*inputs, **keywords)
    result.save(tmp_path / "python" / out)
    assert result.table().height
    assert "<table" in result._repr_html_()
    ways = {"flow": ["--store", tmp_path / "store"]}
    if getattr(spectile, name).in_process:
        ways["command"] = []
    for way, more in ways.items():
        done = cli(name, *inputs, *options, *more, "--out", tmp_path / way / out)
        assert done.returncode == 0, done.stderr
        assert ("Tasks:" in done.stdout) == (way == "flow")
        assert all(note in done.stdout + done.stderr for note in result.notes)
        for file in compared:
            assert (tmp_path / way / file).read_bytes() == (tmp_path / "python" / file).read_bytes()
        written = [
            sorted(path.relative_to(tmp_path / side) for path in (tmp_path / side).rglob("*"))
            for side in (way, "python")
        ]
        assert written[0] == written[1]


def test_every_kind_of_input_gives_the_same_hits(files):
    expected = spectile.search(*files, "cosine", 3, tolerance=0.1)
    queries, library = map(spectile.read, files)
    kept = spectile.Library(files[1])
    calls = [
        spectile.search(queries, library, Cosine(tolerance=0.1), k=3),
        spectile.search(
            queries.to_matchms(), iter(library.to_matchms()), Cosine(), 3, tolerance=0.1
        ),
        spectile.search(str(files[0]), kept, config=expected.method, top=3),
        spectile.search([files[0]], kept, config={"similarity": "cosine", "tolerance": 0.1}, top=3),
    ]
    for hits in calls:
        assert hits.method == expected.method
        assert_array_equal(hits.rows, expected.rows)
        assert hits.table()["score"].equals(expected.table()["score"])


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ((np.zeros((3, 2)),), {}, "paths, Spectra or matchms"),
        (({"mz": [1]},), {}, "not as dict"),
        ((3,), {}, "not as int"),
        ((None,), {}, "needs `queries`"),
        (("absent.mgf",), {}, "does not exist"),
        ((), {"similarity": len}, "Similarity object"),
        ((), {"tolerence": 1}, "Did you mean 'tolerance'"),
        ((), {"top": 0}, "top must be"),
        ((), {"config": "absent.toml"}, "`config` must be a settings file"),
        ((), {"scheduler": "tls://nowhere"}, "give a `store`"),
    ],
)
def test_anything_else_gets_a_clear_error(files, arguments, keywords, message):
    with pytest.raises(InputError, match=message):
        spectile.search(*(arguments or files[:1]), files[1], **keywords)


def test_ms1_scans_are_left_out_and_rows_count_the_spectra_as_given(files, tmp_path):
    spectra = spectile.read(files[0])[:6].with_columns(ms_level=pl.Series([1, 2, 2, 1, 2, 2]))
    spectile.write(spectra, tmp_path / "run.mgf")
    for source in (spectra, tmp_path / "run.mgf"):
        hits = spectile.search(source, source, "cosine", k=8)
        assert hits.rows.shape == (6, 8)
        assert hits.rows[:, 0].tolist() == [-1, 1, 2, -1, 4, 5]
        assert hits.table().filter(rank=1)["library_row"].to_list() == [1, 2, 4, 5]
        assert "Queries: Left out 2 MS1 scans." in hits.notes


def test_scores_of_pairs_and_of_the_matrix_are_those_of_the_search(files, tmp_path):
    queries, library = spectile.read(files[0])[:9], spectile.read(files[1])
    hits = spectile.search(queries, library, "modified_cosine", k=1)
    matrix = spectile.score(queries, library, "modified_cosine")
    assert_allclose(matrix.scores.max(axis=1), hits.scores[:, 0], rtol=1e-12)
    by_id = hits.table().select("query_id", "library_id").rows()
    for pairs in (by_id, list(enumerate(hits.rows[:, 0]))):
        table = spectile.score(queries, library, "modified_cosine", pairs=pairs).table()
        assert table["matched_peaks"].equals(hits.table()["matched_peaks"])
        assert_allclose(table["score"], hits.scores[:, 0], rtol=1e-12)
    matrix.save(tmp_path / "all.csv")
    assert pl.read_csv(tmp_path / "all.csv").shape == (9, len(library) + 1)
    with pytest.raises(InputError, match="row or id 9"):
        spectile.score(queries, library, pairs=[(9, 0)])


def test_spectra_can_be_filtered_changed_and_cleaned(files):
    spectra = spectile.read(files[0])
    heavy = spectra.filter(pl.col("precursor_mz") > 200)
    assert_array_equal(heavy.precursor_mz, spectra.precursor_mz[spectra.precursor_mz > 200])
    moved = spectra.with_columns(pl.col("precursor_mz") + 1, batch=pl.lit("a"))
    assert_array_equal(moved.precursor_mz, spectra.precursor_mz + 1)
    assert moved.metadata["batch"].unique().to_list() == ["a"]
    assert spectra.clean(max_peaks=3).sizes.max() == 3
    with pytest.raises(InputError, match="absent"):
        spectra.filter(pl.col("absent") > 1)


def test_a_search_records_its_resolved_settings(files, tmp_path):
    spectile.search(*files, out=tmp_path / "hits.csv")
    record = orjson.loads((tmp_path / "hits.settings.json").read_bytes())
    assert record["method"]["similarity"] == "entropy"
    assert record["queries"] == [str(files[0])]


HOST = """
import gc, logging, os, signal, sys
from dataclasses import dataclass
import numpy as np, threadpoolctl, spectile
from spectile.similarities.greedy import Cosine

@dataclass(frozen=True, kw_only=True)
class ByEnergy(Cosine):
    def weighed(self, spectra):
        cut = np.repeat(spectra.metadata["collision_energy"].to_numpy(), spectra.sizes) + CUT
        return super().weighed(spectra.keep_peaks(spectra.mz > cut))

def state():
    logger = logging.getLogger("spectile")
    threads = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()][:1]
    handler = signal.getsignal(signal.SIGTERM)
    return dict(os.environ), os.getcwd(), gc.get_freeze_count(), logger.level, handler, threads

queries, library = spectile.read(sys.argv[1]), spectile.read(sys.argv[2])
spectile.search(queries, library)
before = state()
spectile.benchmark(library, setting="cosine_no_formula_filter", split="random")
tables = []
for CUT, cached in ((50, 0), (50, 1), (90, 0)):
    flow = spectile.search(queries, library, ByEnergy(), store=sys.argv[3])
    assert flow.record.tasks["Cached"] == cached, flow.record.tasks
    assert flow.table().equals(spectile.search(queries, library, ByEnergy()).table())
    tables.append(flow.table())
assert not tables[0].equals(tables[2])
assert state() == before
assert not {"prefect", "distributed"} & sys.modules.keys()
"""


def test_a_flow_follows_a_users_code_and_columns_and_leaves_the_host_alone(files, server, tmp_path):
    command = [sys.executable, "-c", HOST, *map(str, files), str(tmp_path / "store")]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


PLUGIN = """
from dataclasses import dataclass
from spectile.parameters import setting
from spectile.similarities.greedy import Cosine

@dataclass(frozen=True, kw_only=True)
class HighMass(Cosine):
    cut: float = setting(100.0)

    def weighed(self, spectra):
        return super().weighed(spectra.keep_peaks(spectra.mz >= self.cut))
"""


def test_an_entry_point_brings_a_similarity_to_the_command(files, cli, tmp_path, monkeypatch):
    (tmp_path / "high_mass.py").write_text(PLUGIN)
    (about := tmp_path / "high_mass-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: high-mass\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[spectile.similarities]\nhigh=high_mass:HighMass\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    options = ["--similarity", "high", "--set", "cut=80", "--store", tmp_path / "store"]
    done = cli("search", *files, *options, "--out", tmp_path / "hits.parquet")
    assert done.returncode == 0, done.stderr
    expected = spectile.search(*files, "cosine", mz_min=80).table()
    assert pl.read_parquet(tmp_path / "hits.parquet")["score"].equals(expected["score"])
