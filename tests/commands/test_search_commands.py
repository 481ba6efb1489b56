import subprocess
import sys
import tomllib

import numpy as np
import polars as pl
import pytest
import xarray
from click.testing import CliRunner

import spectile
from spectile.cli import SUMMARIES, main
from spectile.errors import InputError
from spectile.evaluation.truth import Truth
from spectile.evaluation.tuning import Space, Tuning
from spectile.formats.writing import write_spectra
from spectile.parameters import measure_weights
from tests.support.searching import pairing_of


def here(*arguments):
    """A command that needs no server, in this process."""
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def files(simulated, tmp_path_factory):
    folder, spectra = tmp_path_factory.mktemp("search"), spectile.read(simulated)
    write_spectra(spectra[2::3], folder / "queries.mgf")
    write_spectra(spectra[0::3], folder / "library.msp")
    return folder / "queries.mgf", folder / "library.msp"


def test_hits_are_the_apis(files, tmp_path):
    options = ["--similarity", "modified-cosine", "--top", 4, "--tolerance", "20ppm"]
    for name in ("all.zarr", "all.csv"):
        done = here(
            "search",
            *files,
            "--out",
            tmp_path / "h.parquet",
            *options,
            "--all-scores",
            tmp_path / name,
        )
        assert "modified_cosine (within 20 ppm); open search" in done.output
    queries, library = map(spectile.read, files)
    best = spectile.search(queries, library, "modified_cosine", 4, tolerance="20ppm")
    hits = pl.read_parquet(tmp_path / "h.parquet")
    assert hits.columns[:5] == ["query_id", "rank", "library_id", "score", "matched_peaks"]
    assert hits["score"].to_list() == best.scores.ravel().tolist()
    assert hits["library_id"].to_list() == library.metadata["id"][best.rows.ravel()].to_list()
    matrix = xarray.open_zarr(tmp_path / "all.zarr", consolidated=False)["scores"].to_numpy()
    np.testing.assert_array_equal(np.take_along_axis(matrix, best.rows, 1), best.scores)
    np.testing.assert_array_equal(
        pl.read_csv(tmp_path / "all.csv").drop("query_id").to_numpy(), matrix
    )


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_hits_written_in_parts_are_the_same(files, tmp_path, monkeypatch, suffix):
    queries = tmp_path / "queries.mgf"
    unmatched = "BEGIN IONS\nTITLE=far\nPEPMASS=5000\n60 1\nEND IONS\n"
    queries.write_text(unmatched * 3 + files[0].read_text() + "BEGIN IONS\nTITLE=no\nEND IONS\n")
    whole, parts = tmp_path / f"whole.{suffix}", tmp_path / f"parts.{suffix}"
    here("search", queries, files[1], "--out", whole)
    monkeypatch.setattr("spectile.results.hits.HITS_A_BLOCK", 30)
    assert "of 154 queries" in here("search", queries, files[1], "--out", parts).output
    read = getattr(pl, f"read_{suffix}")
    assert read(parts).equals(read(whole))


def test_the_flow_writes_the_same_hits(cli, files, tmp_path):
    here("search", *files, "--open", "--out", tmp_path / "here.csv")
    done = cli(
        "search",
        *files,
        "--open",
        "--out",
        tmp_path / "flow.csv",
        "--store",
        tmp_path / "s",
        "--block-size",
        35,
    )
    assert "Tasks: 10 computed" in done.stdout
    assert (tmp_path / "flow.csv").read_bytes() == (tmp_path / "here.csv").read_bytes()


def test_every_query_has_a_row_and_text_stays_text(tmp_path):
    records = {
        "=1+1": "PEPMASS=200.1\n91.05 1",
        "far": "PEPMASS=300.1\n91.05 1",
        "unlike": "PEPMASS=200.1\n55.05 1",
        "flat": "PEPMASS=200.1\n91.05 0",
        "negative": "PEPMASS=200.1\nCHARGE=1-\n91.05 1",
        "no precursor": "91.05 1",
        "empty": "PEPMASS=200.1",
    }
    text = "".join(
        f"BEGIN IONS\nTITLE={name}\n{body}\nEND IONS\n" for name, body in records.items()
    )
    (tmp_path / "q.mgf").write_text(text)
    (tmp_path / "l.msp").write_text(
        "Name: @x\nPrecursorMZ: 200.1\nIon_mode: P\nNum Peaks: 1\n91.05 9\n"
    )
    here("search", tmp_path / "q.mgf", tmp_path / "l.msp", "--out", tmp_path / "h.csv")
    hits = pl.read_csv(tmp_path / "h.csv")
    assert hits["query_id"].to_list() == ["'=1+1", *list(records)[1:]]
    assert hits["name"].to_list() == ["'@x", None, None, None, None, "'@x", None]
    causes = ["no candidate", "scores 0", "intensities are zero", "opposite polarity", "no peaks"]
    for reason, cause in zip(hits["reason"].drop_nulls(), causes, strict=True):
        assert cause in reason


def test_a_file_of_ids_limits_the_library(files, tmp_path):
    (tmp_path / "ids.txt").write_bytes("simulated-1,\r\n\r\n simulated-4 \r\nx".encode("utf-8-sig"))
    done = here(
        "search",
        *files,
        "--open",
        "--library-ids",
        tmp_path / "ids.txt",
        "--out",
        tmp_path / "h.csv",
    )
    assert "lacks 1 of the listed ids, such as 'x'" in done.output
    assert set(pl.read_csv(tmp_path / "h.csv")["library_id"].drop_nulls()) == {
        "simulated-1",
        "simulated-4",
    }


def test_no_input_is_overwritten(simulated):
    before = simulated.read_bytes()
    assert (
        "would overwrite the input"
        in here("search", simulated, simulated, "--out", simulated).output
    )
    assert simulated.read_bytes() == before


def test_accuracy_compares_keys_or_else_whole_names():
    def labelled(keys, names):
        table = pl.DataFrame(
            {"inchikey": keys, "name": names}, dict.fromkeys(["inchikey", "name"], pl.String)
        )
        return spectile.Spectra.from_peaks([[(1, 1)]] * len(keys), None, table)

    a, b = "A" * 14, "B" * 14
    queries = labelled([f"{a}-X", None, None], ["one", "Ethanol", None])
    library = labelled([f"{a}-Y", b, None, b, None], ["other", "one", "Methanol", "ethanol", None])
    rows, scores = np.tile(np.arange(5), (3, 1)), np.ones((3, 5))
    truth = Truth.of(queries, library)
    assert np.argwhere(truth.correct(np.arange(3), spectile.Neighbours(rows, scores))).tolist() == [
        [0, 0],
        [1, 3],
    ]
    assert not truth.correct(np.arange(3), spectile.Neighbours(rows, 0 * scores)).any()
    assert truth.labelled.tolist() == [True, True, False]


def test_tuning_selects_on_some_compounds_and_measures_on_the_others(cli, files, tmp_path):
    grid = [
        "--grid",
        "measure=aligned_cosine,cosine",
        "--grid",
        "intensity_power=3,0.3",
        "--grid",
        "order=MW,WM",
    ]
    done = cli("tune", *files, *grid, "--out", tmp_path, "--open", "--intensity-power", 4)
    assert done.returncode == 0, done.stderr
    trials, best = (
        pl.read_csv(tmp_path / "trials.csv"),
        tomllib.loads((tmp_path / "best.toml").read_text()),
    )
    assert trials.columns == ["trial", "similarity", "intensity_power", "order", "top1"]
    assert trials["intensity_power"].to_list() == [4] + [3, 3, 0.3, 0.3] * 2
    assert best["intensity_power"] == 0.3

    queries, sets = spectile.read(files[0]), pl.read_csv(tmp_path / "split.csv")["set"]
    held_out = pl.read_csv(tmp_path / "accuracy.csv").filter(method="tuned")["top1"][0]
    for name, expected in (("selection", trials["top1"].max()), ("held_out", held_out)):
        write_spectra(queries[(sets == name).to_numpy()], part := tmp_path / f"{name}.mgf")
        here(
            "evaluate", part, files[1], "--config", tmp_path / "best.toml", "--out", tmp_path / name
        )
        assert pl.read_csv(tmp_path / name / "accuracy.csv")["top1"].to_list() == [expected]


def test_evolution_is_seeded_resumes_and_keeps_renyi_bounded(cli, files, tmp_path):
    arguments = [
        "tune",
        *files,
        "--similarity",
        "renyi",
        "--evolve",
        "entropy_order=0.5:3",
        "--out",
        tmp_path,
    ]
    assert "0 Cached" in cli(*arguments, "--generations", 1).stdout
    first = pl.read_csv(tmp_path / "trials.csv")
    assert first.height == 31
    assert first["entropy_order"].max() < 1
    assert "Tasks: 0 computed" in cli(*arguments, "--generations", 1, "--workers", 1).stdout
    assert pl.read_csv(tmp_path / "trials.csv").equals(first)


def test_evolution_finds_a_known_optimum(files):
    space = Space.parse([], ["mz_power=0:3", "tolerance=1ppm:50ppm"], 15)
    tried = []

    def objective(points, _):
        heights = [
            -abs(p["mz_power"] - 1.3) - abs(float(p["tolerance"][:-3]) - 20) / 20 for p in points
        ]
        tried.extend(heights)
        return np.array(heights)

    Tuning(pairing_of(*map(spectile.read, files)), {"similarity": "shannon"}, space).explore(
        objective, 15, 0
    )
    assert max(tried) > -0.02


@pytest.mark.parametrize(
    ("grid", "evolve", "message"),
    [
        (["mz_powr=1"], [], "Did you mean 'mz_power'"),
        (["mz_power=a"], [], "mz_power must be a number"),
        ([], ["mz_power=3:1"], "LOW below HIGH"),
        ([], ["order=M:W"], "no continuous number"),
        (["mz_power=1"], ["mz_power=0:1"], "in both"),
        ([], ["tolerance=0.002:20ppm"], "one unit"),
        ([], ["tolerance=5ppm:0.02"], "one unit"),
        (["max_peaks=1,000"], [], "semicolons"),
        (["mz_power=0,25, 0,5"], [], "semicolons"),
        ([], [], "Say what to tune"),
        (
            [f"{n}={','.join(map(str, range(99)))}" for n in ("mz_min", "mz_power", "mz_max")],
            [],
            "limit",
        ),
    ],
)
def test_a_bad_space_is_refused(grid, evolve, message):
    with pytest.raises(InputError, match=message):
        Space.parse(grid, evolve, 3)


@pytest.mark.parametrize(
    "text",
    [
        '{"Cosine": 0.5, "Shannon": 2}',
        "cosine=0,5;shannon=2",
        "cosine=0.5, shannon=2",
        "cosine:.5+shannon:2",
    ],
)
def test_weights_as_people_type_them(text):
    assert measure_weights(text) == (("aligned_cosine", 0.5), ("shannon", 2))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format_version = 2", "Upgrade spectile"),
        ("mz_powr = 1", "'mz_power'"),
        ("order = M", "line 1"),
    ],
)
def test_a_bad_settings_file_is_named(files, tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text + "\n")
    done = here("search", *files, "--config", tmp_path / "bad.toml", "--out", tmp_path / "h.csv")
    assert done.exit_code == 1
    assert "bad.toml" in done.output
    assert message in done.output


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_the_plot_shows_the_best_hit(files, tmp_path, suffix, start):
    done = here("plot", *files, "--query-id", "simulated-6", "--out", tmp_path / f"m.{suffix}")
    assert f"Score {spectile.search(*map(spectile.read, files)).scores[1, 0]:.4f}" in done.output
    assert (tmp_path / f"m.{suffix}").read_bytes().startswith(start)


def test_convert_applies_only_the_steps_asked_for(tmp_path):
    (tmp_path / "in.mgf").write_text("BEGIN IONS\n50 1\n100 16\n100.005 16\n200 100\nEND IONS\n")
    here(
        "convert",
        tmp_path / "in.mgf",
        tmp_path / "a.mgf",
        "--noise-threshold",
        0.1,
        "--intensity-power",
        0.5,
    )
    here("convert", tmp_path / "in.mgf", tmp_path / "b.mgf", "--order", "CF", "--mz-max", 150)
    assert spectile.read(tmp_path / "a.mgf").peaks(0).tolist() == [
        [100, 4],
        [100.005, 4],
        [200, 10],
    ]
    np.testing.assert_allclose(
        spectile.read(tmp_path / "b.mgf").peaks(0), [[50, 1], [100.0025, 32]]
    )


@pytest.mark.parametrize("name", SUMMARIES)
def test_every_command_has_help(name):
    assert "Options:" in here(name, "--help").output


def test_importing_and_help_load_no_heavy_library():
    program = (
        "import sys, spectile, spectile.cli; spectile.cli.main(['--help'], standalone_mode=False);"
        "assert 'numpy' not in sys.modules; spectile.search, spectile.read;"
        "assert not {'prefect', 'torch', 'matchms', 'distributed'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).stderr == b""
