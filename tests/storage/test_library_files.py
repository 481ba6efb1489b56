"""A library's files: others can read them, damage is caught, and no reader sees half a change."""

import json
import os
import shutil
import stat
import sys
import threading
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import spectile
from spectile import InputError, Library, Spectra
from spectile.formats import streams
from spectile.formats.writing import write_batches
from spectile.storage.library import editing
from spectile.storage.library.folder import FolderWriter
from tests.support.libraries import assert_equal, references, shrink

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")

ALL = references(1, 300)
RELEASED = Path(__file__).parents[1] / "released" / "0.1.0"


@pytest.fixture(autouse=True)
def _tiny_segments(monkeypatch):
    shrink(monkeypatch)


@pytest.fixture
def path(tmp_path):
    spectile.write(ALL[:200], tmp_path / "l.zarr")
    return tmp_path / "l.zarr"


def segments_of(path):
    return json.loads((path / "zarr.json").read_text())["attributes"]["segments"]


def test_xarray_reads_every_segment(path):
    import xarray

    Library(path).append(ALL[200:220])
    ids, first_mz = [], []
    for group in segments_of(path):
        data = xarray.open_zarr(path, group=group, consolidated=False, chunks=None).load()
        order = data["position"].values
        ids += data["id_values"].values[data["id"].values[order]].tolist()
        starts, counts = data["peak_start"].values[order], data["peak_count"].values[order]
        first_mz += data["mz"].values[starts[counts > 0]].tolist()
    assert (len(segments_of(path)), ids) == (2, ALL.column("id")[:220].to_list())
    assert first_mz == ALL.mz[ALL.offsets[:220][ALL.sizes[:220] > 0]].tolist()


def test_columns_keep_their_names_values_and_types(tmp_path):
    columns = {
        "id": ["a", "", "é\0"],
        "row": [1, None, -(2**40)],
        "con": [True, None, False],
        "Name/..": [0.5, None, 1e300],
        "id_values": pl.Series([None] * 3, dtype=pl.String),
    }
    spectra = Spectra.from_peaks([[[1, 2]], [], [[3, 4]]], [9, np.nan, 5], pl.DataFrame(columns))
    spectile.write(spectra, tmp_path / "l.zarr")
    assert_equal(spectile.read(tmp_path / "l.zarr"), spectra)
    Library(tmp_path / "l.zarr").append(spectra[0].with_columns(row=pl.lit("x")))
    assert spectile.read(tmp_path / "l.zarr").column("row")[[0, 1, 3]].to_list() == ["1", None, "x"]


def test_damage_to_any_file_is_caught_or_harmless(path):
    caught = 0
    for file in [file for file in path.rglob("*") if file.is_file() and file.stat().st_size]:
        sound = file.read_bytes()
        flipped = bytearray(sound)
        flipped[len(sound) * 2 // 3] ^= 1
        for content in (flipped, sound[:-5], None):
            file.unlink() if content is None else file.write_bytes(content)
            try:
                assert_equal(spectile.read(path), ALL[:200])
            except InputError as error:
                assert "damaged" in str(error) or "not a spectile library" in str(error)  # noqa: PT017
                caught += 1
        file.write_bytes(sound)
    assert caught >= 3 * (7 + 2 * len(ALL.metadata.columns))


def test_a_newer_library_is_neither_read_nor_replaced(path):
    text = (path / "zarr.json").read_text()
    (path / "zarr.json").write_text(text.replace('library": 2', 'library": 3'))
    with pytest.raises(InputError, match="version 3"):
        Library(path)
    with pytest.raises(InputError, match="version 3"):
        spectile.write(ALL, path, overwrite=True)


def test_a_library_of_the_first_release_can_be_appended_to(tmp_path):
    path = shutil.copytree(RELEASED / "library.zarr", tmp_path / "l.zarr")
    (path / "notes.txt").write_text("mine")
    old, library = spectile.read(path), Library(path)
    before = spectile.search(old, library)
    assert library.append(old[:5]).already_held == 5
    assert_equal(spectile.read(path), Spectra.concatenate([old, old[:5]]))
    np.testing.assert_array_equal(spectile.search(old, path).rows[:, 0], before.rows[:, 0])
    names = {entry.name for entry in path.iterdir()} - {".lock"}
    assert names == {"zarr.json", "notes.txt", "_segments", "_versions", "_indices"}


def test_small_appends_are_joined_and_their_room_is_freed(path):
    library = Library(path)
    for row in range(200, 240):
        library.append(ALL[row])
    assert len(segments_of(path)) <= 4
    assert len(list(path.glob("_segments/*/"))) == len(segments_of(path))
    assert_equal(spectile.read(path), ALL[:240])


def test_an_open_library_keeps_its_version_until_it_is_closed(path):
    old = Library(path)
    spectile.write(ALL[200:], path, overwrite=True)
    assert_equal(old.take(np.arange(200)), ALL[:200])
    del old
    editing.tidy(path)
    assert len(list(path.glob("_segments/*/"))) == 1


def test_readers_see_whole_versions_while_two_writers_append(path):
    def append(rows):
        for row in rows:
            Library(path).append(ALL[row])

    writers = [threading.Thread(target=append, args=(range(200 + n, 216, 2),)) for n in (0, 1)]
    rows = {id: row for row, id in enumerate(ALL.column("id"))}
    for writer in writers:
        writer.start()
    while any(writer.is_alive() for writer in writers):
        seen = spectile.read(path)
        assert_equal(seen, ALL[[rows[id] for id in seen.column("id")]])
    assert sorted(spectile.read(path).column("id")) == sorted(ALL.column("id")[:216])


@pytest.mark.parametrize("first_release", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_kill_at_any_step_leaves_the_old_or_the_new_library(
    first_release, path, tmp_path, monkeypatch
):
    """A copy of the folder is what a kill would leave, since no clean-up has run on it."""
    if first_release:
        path = shutil.copytree(RELEASED / "library.zarr", tmp_path / "old.zarr")
    else:
        spectile.index(path, "cosine")
    old, copies = spectile.read(path), []
    new = Spectra.concatenate([old, old[:60]])

    def copying(act, every):
        calls = iter(range(10**6))

        def watched(*arguments, **keywords):
            act(*arguments, **keywords)
            if next(calls) % every == 0:
                copies.append(shutil.copytree(path, tmp_path / f"{len(copies)}.zarr"))

        return watched

    with monkeypatch.context() as patch:
        patch.setattr(FolderWriter, "write", copying(FolderWriter.write, 40))
        patch.setattr(editing, "move", copying(editing.move, 1))
        patch.setattr(editing.shutil, "rmtree", copying(shutil.rmtree, 12))
        Library(path).append(old[:60])
    sizes = set()
    for copy in copies:
        left = spectile.read(copy)
        assert_equal(left, old if len(left) == len(old) else new)
        sizes.add(len(left))
        assert Library(copy).append(old[:1]).total == len(left) + 1
        assert len(list(copy.glob("_segments/*/"))) == len(segments_of(copy))
        assert not (copy / "mz").exists()
    assert sizes == {len(old), len(new)}


def test_every_new_file_of_spectra_is_on_the_disk_before_the_swap(path, monkeypatch):
    spectile.index(path, "cosine")
    synced, swap = set(), editing.move

    def checked_swap(draft, target):
        new = set(path.glob("_segments/*/**/*")) - old
        assert new
        assert new | {draft} <= synced
        swap(draft, target)

    old = set(path.glob("_segments/*/**/*"))
    monkeypatch.setattr("spectile.storage.library.folder._sync", synced.add)
    monkeypatch.setattr(editing, "move", checked_swap)
    assert Library(path).append(ALL[200:]).total == len(ALL)


def test_a_failed_append_leaves_no_trace(path, monkeypatch):
    def fail(*_):
        raise OSError("disk full")

    before = set(path.glob("_segments/*"))
    monkeypatch.setattr(editing, "move", fail)
    with pytest.raises(OSError, match="disk full"):
        Library(path).append(ALL[200:])
    assert set(path.glob("_segments/*")) == before
    assert_equal(spectile.read(path), ALL[:200])


@posix
def test_what_one_member_of_a_group_writes_the_others_may_change(path):
    for entry in [path, *path.rglob("*")]:
        entry.chmod(0o770 if entry.is_dir() else 0o660)
    umask = os.umask(0o077)
    try:
        spectile.index(path)
        Library(path).append(ALL[200:])
    finally:
        os.umask(umask)
    for entry in path.rglob("*"):
        assert stat.S_IMODE(entry.stat().st_mode) == (0o770 if entry.is_dir() else 0o660), entry


def test_a_search_writes_nothing_to_the_library(path):
    spectile.index(path)
    before = {entry: entry.stat().st_mtime_ns for entry in [path, *path.rglob("*")]}
    spectile.search(ALL[:9], path, open=True).table()
    assert {entry: entry.stat().st_mtime_ns for entry in [path, *path.rglob("*")]} == before


@pytest.mark.parametrize("suffix", ["zarr", "mgf", "tsv"])
def test_a_stream_of_batches_writes_what_reading_at_once_gives(suffix, tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "BATCH_ROWS", 50)
    usable, files = ALL[ALL.sizes > 0], [tmp_path / name for name in ("a.mgf", "b.msp", "c.mgf")]
    spectile.write(usable[:100], files[0])
    spectile.write(usable[100:160].with_columns(name=pl.lit("late")), files[1])
    spectile.write(usable[160:], files[2])
    assert len(list(streams.SourceStream(files))) == 3
    write_batches(streams.SourceStream(files), tmp_path / f"stream.{suffix}")
    spectile.write(spectile.read(files), tmp_path / f"whole.{suffix}")
    assert_equal(*(spectile.read(tmp_path / f"{name}.{suffix}") for name in ("stream", "whole")))
