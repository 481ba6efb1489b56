"""A run replaces or removes only a file that the user named, or that spectile wrote."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import spectile
from spectile import InputError
from spectile.cli import main
from spectile.code_digests import digest_of_files
from spectile.replacing import replacing

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

QUICK = {"setting": "cosine_no_formula_filter", "split": "random"}


def content(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture
def data(simulated, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spectile.write(simulated, "data.mgf")
    return "data.mgf"


def call(name, data, out):
    arguments = {
        "evaluate": ((data, data), {}),
        "tune": ((data, data), {"grid": "mz_power=0,1"}),
        "predict": ((data, data), {}),
        "benchmark": ((data,), {"split": "random"}),
        "train": ((data,), {"epochs": 1}),
    }
    return getattr(spectile, name)(*arguments[name][0], **arguments[name][1], out=out)


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("evaluate", "accuracy.csv"),
        ("evaluate", "settings.json"),
        ("tune", "best.toml"),
        ("predict", "neighbours.csv"),
        ("benchmark", "grid.csv"),
        ("benchmark", "random-ids.json"),
        ("train", "report.html"),
    ],
)
def test_a_users_file_stops_the_run_before_its_inputs_are_read(name, file, tmp_path):
    (tmp_path / file).write_text("mine")
    (unreadable := tmp_path / "data.mgf").write_text("BEGIN IONS\n")
    before = content(tmp_path)
    with pytest.raises(InputError, match=f"{file} would be replaced"):
        call(name, unreadable, tmp_path)
    assert content(tmp_path) == before


@pytest.mark.parametrize(("name", "file"), [("train", "test.mgf"), ("predict", "peaks.csv")])
def test_an_input_in_the_output_folder_is_refused(name, file, data):
    spectile.write(data, f"folder/{file}")
    before = content("folder")
    with pytest.raises(InputError, match="would overwrite the input"):
        call(name, "folder", "folder")
    assert content("folder") == before


def test_a_rerun_removes_only_what_its_predecessor_wrote(data):
    for name in ("candidates.csv", "comparisons.csv", "pairs.csv"):
        Path(name).write_text("mine")
    spectile.benchmark(data, split="random", out=".")
    assert Path("grid.csv").exists()
    spectile.benchmark(data, **QUICK, out=".")
    assert not Path("grid.csv").exists()
    spectile.evaluate(data, data, out=".")
    spectile.evaluate(data, data, out=".")
    assert Path("metrics.csv").exists()  # another command's
    spectile.benchmark(data, **QUICK, out=".")
    assert {Path(n).read_text() for n in ("candidates.csv", "comparisons.csv", "pairs.csv")} == {
        "mine"
    }
    Path("metrics.csv").write_text("edited")
    with pytest.raises(InputError, match=r"metrics\.csv would be replaced"):
        spectile.benchmark(data, **QUICK, out=".")


def test_a_failed_run_leaves_the_folder_wholly_its_predecessors(data, monkeypatch):
    spectile.benchmark(data, **QUICK, out="out")
    before = content("out")
    monkeypatch.setattr("spectile.reports.page.Report.write", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        spectile.benchmark(data, **QUICK, seed=1, out="out")
    assert content("out") == before


def test_a_folder_of_the_first_release_can_be_written_again(data):
    released = Path(__file__).parents[1] / "released" / "0.1.0"
    folder = next(path.parent for path in released.rglob("trials.csv"))
    shutil.copytree(folder, "out")
    spectile.tune(data, data, grid="mz_power=0,2", out="out")
    assert Path("out/trials.csv").read_bytes() != (folder / "trials.csv").read_bytes()


def test_an_append_keeps_the_users_files_in_the_library(data):
    spectile.write(data, "l.zarr")
    shutil.copy(data, "l.zarr/new.mgf")
    Path("l.zarr/README").write_text("mine")
    done = CliRunner().invoke(main, ["convert", "l.zarr/new.mgf", "l.zarr", "--append"])
    assert done.exit_code == 0, done.output
    assert len(spectile.read("l.zarr")) == 2 * len(spectile.read(data))
    assert Path("l.zarr/README").read_text() == "mine"
    assert Path("l.zarr/new.mgf").read_bytes() == Path(data).read_bytes()


def test_a_network_of_its_own_folder_runs_twice_under_a_name_with_brackets(data, cli):
    for cached in (0, 1):
        done = cli("network", ".", "--out", "run[1].graphml")
        assert done.returncode == 0, done.stderr
        assert f"{cached} Cached" in done.stdout
    assert Path("run[1]-files/report.html").exists()


def test_the_demo_spares_a_file_of_its_name(tmp_path):
    (tmp_path / "simulated.tsv").write_text("mine")
    done = CliRunner().invoke(main, ["demo", "--out", str(tmp_path)])
    assert "not the demo's own" in done.output
    assert (tmp_path / "simulated.tsv").read_text() == "mine"


WRITER = """
import sys, time
from spectile.replacing import replacing
with replacing(sys.argv[1]) as draft:
    draft.write_text("half")
    print(flush=True)
    time.sleep(60)
"""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_next_writer_clears_a_dead_writers_draft_but_not_a_live_ones(number, tmp_path):
    def write():
        with replacing(tmp_path / "b") as draft:
            draft.write_text("whole")

    command = [sys.executable, "-c", WRITER, tmp_path / "a"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        write()
        assert list(tmp_path.glob(".spectile-*/a"))
        writer.send_signal(number)
    write()
    assert [path.name for path in tmp_path.iterdir()] == ["b"]


def test_line_ends_do_not_change_the_codes_digest(tmp_path):
    digests = []
    for text in (b"a = 1\n", b"a = 1\r\n", b"a = 2\n"):
        (tmp_path / "code.py").write_bytes(text)
        digests.append(digest_of_files([tmp_path / "code.py"]))
    assert digests[0] == digests[1] != digests[2]
