"""`evaluate` and `tune`: shared candidates, copies, floors and settings files."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import spectile
from spectile import Spectra
from spectile.errors import StopEarlyError
from spectile.evaluation.experiments import Experiment
from spectile.evaluation.simulation import simulate_spectra
from spectile.evaluation.tuning import Space, Tuning
from spectile.matching.configs import write_config
from spectile.matching.searcher import ThreadSearcher
from tests.support.searching import pairing_of


@pytest.fixture(scope="module")
def sides():
    spectra = simulate_spectra(60)
    return spectra[::3], spectra[1::3]


def evaluate(*arguments, **options):
    return spectile.evaluate.quietly(*arguments, workers=1, **options)


def test_methods_share_the_first_ones_candidates(sides):
    def windows(*similarities, **options):
        methods = evaluate(*sides, similarities, **options).methods.values()
        return [str(method.candidates.precursor_tolerance) for method in methods]

    assert windows("auto", "cosine") == ["0.01 Da"] * 2
    assert windows("cosine", "auto") == ["None"] * 2
    own = [{"similarity": "auto"}, {"similarity": "cosine", "open": True}, {"similarity": "dice"}]
    assert windows(config=own) == ["0.01 Da", "None", "0.01 Da"]
    table = evaluate(*sides, ["auto", "entropy"]).table()
    assert table["top1"].n_unique() == 1
    assert table["candidates"].str.contains("within 0.01 Da").all()


def test_a_copy_under_another_id_is_left_out(sides):
    is_telling = sides[0].sizes >= 3
    queries, library = sides[0][is_telling][:40], sides[1][is_telling][10:]
    copies = replace(queries, mz=queries.mz.round(3), intensity=7 * queries.intensity).with_columns(
        id="copy of " + pl.col("id")
    )
    leaky = Spectra.concatenate([copies, library, copies])
    clean, result = evaluate(queries, library), evaluate(queries, leaky)
    assert result.by_query["copies_left_out"].to_list() == [2] * 40
    assert result.by_query["in_library"].to_list() == [False] * 10 + [True] * 30
    assert not (result.by_query["library_id"] == "copy of " + result.by_query["query_id"]).any()
    assert any("40 of the queries are in the library themselves" in n for n in result.notes)
    row = result.table().row(0, named=True)
    assert row["top10"] == clean.table()["top10"][0]
    assert row["top1_present"] == pytest.approx(row["top1"] * 40 / 30, abs=1e-5)
    assert evaluate(queries, leaky, keep_copies=True).table()["top1"][0] == 1


def test_the_floor_ranks_by_precursor_alone():
    def named(names, precursors, peak):
        peaks = [[(peak + 10.0123 * place, 1), (91.0542, 5)] for place in range(len(names))]
        return Spectra.from_peaks(peaks, precursors, pl.DataFrame({"name": names}))

    library = named(["a", "b", "c"], [200.1001, 200.1051, 300.1001], 50.0123)
    queries = named(["a", "b", "c", "d"], [200.1011, 200.1011, 300.2001, 300.1001], 51.0123)
    for similarity in ("auto", "cosine"):
        row = evaluate(queries, library, similarity).table().row(0, named=True)
        assert (row["top1_precursor_alone"], row["top5_precursor_alone"]) == (0.25, 0.5)


@pytest.mark.slow
def test_casmi_copies_are_found_in_massbank(shared, massbank):
    queries = spectile.read(shared / "outside" / "casmi2016-leaks.mgf.gz")
    library = massbank.filter(pl.col("id").str.contains("CASMI_2016"))
    assert (evaluate(queries, library).by_query["copies_left_out"] > 0).sum() == 208


def experiment(sides, grid, fixed=None):
    tuning = Tuning(pairing_of(*sides), fixed or {}, Space.parse(grid, [], 0))
    return Experiment.plan(tuning, 0.5, 0)


def test_a_trial_changes_only_what_is_tuned(sides):
    tuned = experiment(sides, ["mz_power=0,1", "similarity=entropy,jaccard"]).run(
        ThreadSearcher(), 0
    )
    methods = [method for method, _ in tuned.trials]
    assert len(methods) == 4  # the untuned method is also a point of this grid
    assert methods[0].layer() == {"open": False}
    assert len({method.candidates for method in methods}) == 1
    assert "noise" in tuned.verdict or "No trial beat" in tuned.verdict


def test_a_clear_gain_is_called_one(sides):
    tuned = experiment(sides, ["mz_max=1000"], {"mz_max": 1}).run(ThreadSearcher(), 0)
    assert [accuracy > 0 for _, accuracy in tuned.trials] == [False, True]
    assert "more than noise" in tuned.verdict


def test_tuning_can_be_stopped_early(sides):
    def stop(trial):
        raise StopEarlyError

    tuned = experiment(sides, ["mz_power=1,2,3"]).run(ThreadSearcher(), 0, stop)
    assert len(tuned.trials) == 1
    assert "No trial beat" in tuned.verdict


OLD_FILE = """format_version = 1
similarity = "entropy"
mode = "hrms"
entropy_threshold = 0.0
mz_power = 0.5
precursor_tolerance = 0.01
open_without_precursor = true
same_polarity = true
min_score = "none"
min_matched_peaks = 0
"""


@pytest.mark.parametrize("release", ["this", "0.1.0"])
def test_a_tuned_file_serves_other_commands(sides, tmp_path, release):
    path = tmp_path / "best.toml"
    point = {"mz_power": "0.5", "entropy_threshold": "2"}
    write_config(experiment(sides, ["mz_power=0.5"]).tuning.method(point), path)
    if release == "0.1.0":
        path.write_text(OLD_FILE)
    cosine = spectile.search.quietly(*sides, "cosine", config=path, workers=1).method
    assert (cosine.similarity.mz_power, str(cosine.candidates.precursor_tolerance)) == (
        0.5,
        "0.01 Da",
    )
    linking = spectile.network.quietly(sides[0], config=path, workers=1).method
    limits = linking.candidates
    assert (limits.precursor_tolerance, limits.min_score, limits.min_matched_peaks) == (
        None,
        0.7,
        6,
    )
    assert linking.similarity.mz_power == 0.5


def test_a_tuned_file_follows_the_resolution_of_other_spectra(sides, tmp_path):
    write_config(experiment(sides, ["mz_power=1"]).tuning.method({"mz_power": 1}), tmp_path / "b")
    rounded = replace(
        sides[0], mz=sides[0].mz.round(1), precursor_mz=np.round(sides[0].precursor_mz)
    )
    method = spectile.search.quietly(rounded, sides[1], config=tmp_path / "b", workers=1).method
    assert (method.similarity.mode, method.similarity.mz_power) == ("nrms", 1)
    assert method.candidates.precursor_tolerance.size == 0.7
