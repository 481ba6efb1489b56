"""A stored library gives brute force's results, whatever its history and its indices."""

import logging
import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import spectile
from spectile import InputError, Library, Spectra
from spectile.cli import main
from spectile.matching import indexing, stored_contents
from spectile.similarities.catalogue import similarity_named
from spectile.similarities.greedy import Cosine
from spectile.storage.library.shards import StoredArray
from tests.support.awkward_spectra import all_scores, assert_same, best_of
from tests.support.libraries import assert_equal, references, shrink

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ALL, QUERIES = references(1, 1100), references(2, 24)
OPEN = {"tolerance": 0.05, "same_polarity": False, "workers": 1}


@pytest.fixture(autouse=True, scope="module")
def _tiny_segments():
    with pytest.MonkeyPatch.context() as patch:
        shrink(patch)
        yield


@pytest.fixture
def path(tmp_path):
    spectile.write(ALL, tmp_path / "l.zarr")
    return tmp_path / "l.zarr"


def brute_force(name, library, window=None, k=7, **own):
    similarity = similarity_named(name, tolerance=0.05, **own)
    scores, _ = all_scores(similarity, QUERIES, library)
    apart = np.abs(QUERIES.precursor_mz[:, None] - library.precursor_mz)
    if name == "modified_cosine":
        scores[np.isnan(apart)] = -np.inf
    if window is not None:
        scores[~(apart <= window + 1e-9)] = -np.inf
    return best_of(scores, k)


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@settings(max_examples=8)
@given(
    cuts=st.lists(st.integers(1, len(ALL) - 1), max_size=5, unique=True).map(sorted),
    indexed_after=st.integers(0, 6),
    name=st.sampled_from(["entropy", "modified_cosine"]),
)
def test_any_history_of_appends_gives_brute_force(tmp_path_factory, cuts, indexed_after, name):
    path, bounds = tmp_path_factory.mktemp("history") / "l.zarr", [*cuts, len(ALL)]
    spectile.write(ALL[: bounds[0]], path)
    library = Library(path)
    for number, (start, stop) in enumerate(pairwise(bounds)):
        if number == indexed_after:
            spectile.index(library, name, tolerance=0.05)
        spectile.search(QUERIES, library, name, **OPEN)  # what it keeps must not go stale
        assert library.append(ALL[start:stop]).total == stop
    assert_equal(spectile.read(path), ALL)
    assert set(library.indices()["state"]) <= {"current"}
    for window in (None, 0.05):
        expected = brute_force(name, ALL, window)
        for source in (path, library):
            found = spectile.search(QUERIES, source, name, 7, precursor_tolerance=window, **OPEN)
            assert_same(found, expected)


@pytest.mark.parametrize(
    ("name", "own"),
    [
        ("entropy", {}),
        ("entropy", {"reverse": True}),
        ("cosine", {}),
        ("aligned_cosine", {"mz_power": 1}),
        ("mixture", {"weights": "tsallis=1,shannon=1,jaccard=1"}),
        ("nist_identity", {}),
    ],
)
def test_a_stored_index_is_used_and_changes_no_result(path, name, own, monkeypatch):
    expected = brute_force(name, ALL, **own)
    spectile.index(path, name, tolerance=0.05, **own)
    kind = type(similarity_named(name))
    monkeypatch.setattr(kind, "prepare_library", None)
    monkeypatch.setattr(kind, "build_index", None)
    assert_same(spectile.search(QUERIES, path, name, 7, **OPEN, **own), expected)


@pytest.mark.parametrize(
    "options",
    [{}, {"open": True}, {"same_formula": True}, {"adduct": "[M+Na]+", "min_score": 0.9}],
)
def test_the_table_of_hits_is_that_of_the_same_spectra_in_memory(path, options):
    spectile.index(path)
    stored, loaded = (spectile.search(QUERIES, source, **options) for source in (path, ALL))
    assert stored.table().equals(loaded.table())
    assert stored.notes == loaded.notes


def test_single_queries_agree_before_and_after_blocks_are_kept(path):
    spectile.index(path, "entropy", tolerance=0.05)
    library, expected = Library(path), brute_force("entropy", ALL, 0.05)

    def search(row):
        found = spectile.search(
            QUERIES[row], library, "entropy", 7, precursor_tolerance=0.05, **OPEN
        )
        assert_same(found, expected[row : row + 1])

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(search, [*range(len(QUERIES))] * 2))


def test_a_window_reads_little_and_opening_nothing(tmp_path, monkeypatch):
    spread = ALL.with_columns(precursor_mz=100.0 + pl.int_range(pl.len()).shuffle(0))
    spread = spread.with_columns(precursor_resolution=pl.lit("accurate"))
    spectile.write(spread, tmp_path / "l.zarr")
    read, chunks = [], StoredArray.chunks

    def counted(array, numbers):
        read.append((array.name.rpartition("/")[2], len(numbers) * array.layout.chunk))
        return chunks(array, numbers)

    monkeypatch.setattr(StoredArray, "chunks", counted)
    library = Library(tmp_path / "l.zarr")
    assert not read
    assert spectile.search(spread[3], library).rows[0, 0] == 3
    assert 0 < sum(size for name, size in read if name == "mz") < len(ALL.mz) / 20
    assert sum(size for name, size in read if name == "precursor_mz") < len(ALL) / 5


def test_ms1_scans_are_left_out_as_in_memory(tmp_path):
    level = pl.when(pl.int_range(pl.len()) % 5 == 0).then(1).otherwise(2)
    scans = ALL[:400].with_columns(ms_level=level)
    spectile.write(scans[:390], tmp_path / "l.zarr")
    stored, loaded = Library(tmp_path / "l.zarr"), Library(scans)
    spectile.index(stored, "entropy", tolerance=0.05)
    stored.append(scans[390:])
    assert len(stored) == len(loaded) == 320
    assert_equal(stored.take(np.array([319, 0, 4, 4])), loaded.take(np.array([319, 0, 4, 4])))
    assert stored.column("id").equals(loaded.column("id"))
    for options in ({}, {"similarity": "entropy", **OPEN}):
        one, other = (spectile.search(QUERIES, own, **options) for own in (stored, loaded))
        assert_same(one, other)
        assert one.notes == other.notes


@pytest.mark.parametrize("fault", ["a flipped bit", "cut short", "swapped", "other code"])
def test_a_bad_index_is_never_trusted_and_is_renewed(path, fault, monkeypatch, caplog):
    spectile.index(path, "cosine", tolerance=0.05)
    first, second, *_ = sorted(path.glob("_indices/*/*.index"))
    content = bytearray(first.read_bytes())
    content[len(content) // 3] ^= 1
    if fault == "other code":
        for module in (indexing, stored_contents):
            monkeypatch.setattr(module, "code_digest", lambda embeds: "0" * 16)
        assert Library(path).indices()["state"].to_list() == ["stale"]
    else:
        bad = {"a flipped bit": content, "cut short": b"", "swapped": second.read_bytes()}
        first.write_bytes(bad[fault])
    with caplog.at_level(logging.WARNING):
        found = spectile.search(QUERIES, path, "cosine", 7, **OPEN)
    assert_same(found, brute_force("cosine", ALL))
    assert "`spectile index` renews it" in caplog.text + " ".join(found.cautions)
    files = len(list(path.glob("_indices/*/*")))
    spectile.index(path, "cosine", tolerance=0.05)
    assert len(list(path.glob("_indices/*/*"))) == files
    monkeypatch.setattr(Cosine, "prepare_library", None)
    assert_same(spectile.search(QUERIES, path, "cosine", 7, **OPEN), found)


def test_the_command_stores_lists_and_drops_indices(path, tmp_path):
    assert "has no index" in run("index", path, "--list").output
    assert "entropy" in run("index", path).output
    run("index", path, "--similarity", "cosine", "--tolerance", "5ppm")
    auto, cosine = run("index", path, "--list").output.splitlines()
    assert ("current" in auto, "5 ppm" in cosine) == (True, True)
    assert "has no index 'x'" in run("index", path, "--drop", "x").output
    assert run("index", path, "--drop", auto.split()[0]).output.splitlines() == [cosine]
    run("index", path, "--drop", "all")
    assert not list(path.glob("_indices/*/*"))
    spectile.write(ALL[1:9], tmp_path / "l.mgf")
    assert "Convert it first" in run("index", tmp_path / "l.mgf").output


def test_an_append_counts_copies_and_records_its_file(path, tmp_path):
    new = Spectra.concatenate([ALL[ALL.sizes > 0][:3], references(3, 20)])
    new = new[new.sizes > 0]
    known = {(ALL.peaks(row).tobytes(), str(ALL.precursor_mz[row])) for row in range(len(ALL))}
    copies = sum(
        (new.peaks(r).tobytes(), str(new.precursor_mz[r])) in known for r in range(len(new))
    )
    spectile.write(new, tmp_path / "new.mgf")
    assert f"already had {copies} " in run("convert", tmp_path / "new.mgf", path, "--append").output
    assert Library(path).column("file").to_list() == [None] * len(ALL) + ["new.mgf"] * len(new)
    in_memory = Library(ALL)
    assert in_memory.append(tmp_path / "new.mgf").already_held == copies
    assert_same(spectile.search(QUERIES, in_memory), spectile.search(QUERIES, path))


def test_a_result_outlives_an_append_and_a_library_can_be_pickled(path):
    library = Library(path)
    hits, copy = spectile.search(QUERIES, library), pickle.loads(pickle.dumps(library))
    spectile.write(ALL[::-1], path, overwrite=True)
    library.append(ALL[:1])
    assert hits.table().equals(spectile.search(QUERIES, ALL).table())
    assert (len(copy), len(library)) == (len(ALL), len(ALL) + 1)


def test_what_is_no_library_is_refused(tmp_path):
    (tmp_path / "other.zarr").mkdir()
    with pytest.raises(InputError, match="not a spectile library"):
        Library(tmp_path / "other.zarr")
    with pytest.raises(InputError, match="holds a credential"):
        Library("s3://key:secret@127.0.0.1/l.zarr")
