import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import spectile
from spectile.cli import main
from spectile.matching.candidates import Candidates
from spectile.similarities.catalogue import similarity_named
from spectile.storage.blocks import metadata_arrays, metadata_in
from tests.support import gcms_inputs as inputs
from tests.support.awkward_spectra import all_scores, assert_same, awkward, best_of
from tests.support.searching import nearest


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, write in inputs.WRITERS.items():
        write(tmp_path / name)


def run(line):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@settings(max_examples=30)
@given(
    st.integers(0, 2**32),
    st.sampled_from(["nist_identity", "cosine", "entropy"]),
    st.sampled_from([0, 10, 300]),
    st.sampled_from([None, 20]),
)
def test_the_window_is_exact(seed, name, tolerance, precursor_tolerance):
    random, sides, indices = np.random.default_rng(seed), [], []
    for count in (30, 700):
        indices.append(
            np.where(random.random(count) < 0.2, np.nan, 10 * random.integers(80, 140, count))
        )
        column = pl.Series(indices[-1], nan_to_null=True)
        sides.append(awkward(seed + count, count).with_columns(retention_index=column))
    similarity = similarity_named(name)
    scores, _ = all_scores(similarity, *sides)
    excluded = abs(indices[0][:, None] - indices[1]) > tolerance
    if precursor_tolerance:
        excluded |= abs(sides[0].precursor_mz[:, None] - sides[1].precursor_mz) > 20
    candidates = Candidates(ri_tolerance=tolerance, precursor_tolerance=precursor_tolerance)
    expected = best_of(np.where(excluded, -np.inf, scores), 7)
    assert_same(nearest(*sides, similarity, candidates, 7, block_size=500), expected)
    sizes = spectile.Library(sides[1]).pool_sizes(sides[0], similarity, candidates)
    np.testing.assert_array_equal(sizes, np.sum(~excluded, axis=1))


def test_search_with_a_ladder_and_a_window(files):
    run("search gc-run.msp ei-library.msp --ladder alkanes.csv --ri-tolerance 40 --top 2")
    hits = pl.read_csv("hits.csv")
    perylene = hits.filter(query_id="peak20").row(by_predicate=pl.col("rank") == 1, named=True)
    assert (perylene["name"], perylene["library_retention_index"]) == ("Perylene", 2886)
    assert perylene["ri_difference"] == pytest.approx(perylene["retention_index"] - 2886)
    assert hits["ri_difference"].abs().max() <= 40
    assert hits.filter(outside_ladder="before")["query_id"].unique().to_list() == ["peak1"]
    reason = hits.filter(query_id="peak12")["reason"].item()
    assert reason == "every library spectrum lies outside the retention-index window"


def test_a_window_that_does_nothing_or_rejects_all_is_explained(files):
    with pytest.warns(UserWarning, match="No query has a retention index"):
        spectile.search("gc-run.msp", "ei-library.msp", ri_tolerance=20)
    on_fames = inputs.library().with_columns(pl.col("retention_index") - 315)
    hits = spectile.search.quietly("gc-run.msp", on_fames, ladder="alkanes.csv", ri_tolerance=20)
    assert any("median ri_difference is +33" in note for note in hits.cautions)


def test_the_phase_decides_the_window(shared):
    library = spectile.read(shared / "cases" / "45_nist_forms.msp")[0]
    about = pl.DataFrame({"retention_index": [1040.0]})
    query = spectile.Spectra.from_peaks([library.peaks(0)], metadata=about)
    assert spectile.search(query, library, ri_tolerance=5).rows[0, 0] == -1
    table = spectile.search(query, library, ri_tolerance=5, phase="polar").table()
    assert table.select("library_retention_index", "ri_difference").row(0) == (1042, -2)


def test_convert_writes_the_indices(files):
    output = run("convert gc-run.msp indexed.msp --ladder alkanes.csv")
    assert "Computed 20 retention indices from alkanes.csv" in output
    written = spectile.read("indexed.msp")
    assert written.column("retention_index")[-1] == pytest.approx(5 + 1.01 * 2886, abs=5)
    assert written.column("outside_ladder").drop_nulls().to_list() == ["before"]
    refused = CliRunner().invoke(
        main, ["convert", "gc-run.msp", "alkanes.csv", "--ladder", "alkanes.csv", "--overwrite"]
    )
    assert refused.exit_code
    assert pl.read_csv("alkanes.csv").columns == ["Carbons", "RT (min)"]


def test_a_raw_run_keeps_its_times_and_gets_advice(shared):
    scans = spectile.read(shared / "formats" / "agilent_gcms.cdf")[:60]
    with pytest.warns(UserWarning, match="Deconvolve the run first"):
        table = spectile.search(scans, inputs.library(), k=1).table()
    assert table["retention_time"].to_list() == scans.column("retention_time").to_list()


def test_stored_blocks_hold_the_indices():
    library = inputs.library().with_columns(ri_stdpolar=1.5)
    stored = metadata_in(metadata_arrays(library))
    assert stored["retention_index", "ri_stdpolar"].equals(
        library.metadata["retention_index", "ri_stdpolar"]
    )


@pytest.mark.slow
def test_a_flow_applies_the_window_as_threads_do(files, cli):
    line = "search gc-run.msp ei-library.msp --similarity nist_identity"
    line += " --ladder alkanes.csv --ri-tolerance 40"
    run(line)
    done = cli(*line.split(), "--out", "flow.csv", "--store", "store.zarr", "--workers", "1")
    assert done.returncode == 0, done.stderr
    assert pl.read_csv("flow.csv").equals(pl.read_csv("hits.csv"))
