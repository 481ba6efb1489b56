"""The store and the outputs under the rules of NFS and Windows, imitated on a local folder."""

import errno
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from fsspec.implementations.local import LocalFileSystem

import spectile
from spectile import SpectileError, replacing
from spectile.storage import models
from spectile.storage.files import Files
from spectile.storage.keys import key_of_text
from spectile.storage.results import Store

KEY, ARRAYS = key_of_text("things", "one"), {"values": np.arange(3)}


def test_a_result_that_another_nfs_client_just_wrote_is_found(tmp_path, monkeypatch):
    store, missing, read, touch = Store.open(tmp_path), set(), LocalFileSystem.cat_file, Path.touch

    def remembering_read(system, path):
        for step in reversed([Path(path), *Path(path).parents]):
            if step in missing or not step.exists():
                missing.add(step)
                raise FileNotFoundError(errno.ENOENT, "missing", path)
        return read(system, path)

    def changing_the_folder(path):
        if missing.isdisjoint(path.parents):
            touch(path)
            missing.difference_update(path.parent.iterdir())

    with monkeypatch.context() as driver:
        driver.setattr(LocalFileSystem, "cat_file", remembering_read)
        assert not store.holds(KEY)
    store.save(KEY, ARRAYS, "by a worker")
    monkeypatch.setattr(LocalFileSystem, "cat_file", remembering_read)
    monkeypatch.setattr(Path, "touch", changing_the_folder)
    assert not store.holds(KEY)
    assert store.load(KEY)["values"].tolist() == [0, 1, 2]


def test_no_name_in_the_store_is_written_twice(tmp_path, monkeypatch):
    store, written, write = Store.open(tmp_path), Counter(), Files.write
    monkeypatch.setattr(Files, "write", lambda *given: (written.update(given[1:2]), write(*given)))
    for name in "abc":
        store.save(key_of_text("things", name), ARRAYS, name)
    assert set(written.values()) == {1}


@pytest.fixture
def open_elsewhere(monkeypatch):
    """How many more times Windows denies access to each file name."""
    denials, replace, open_file = Counter(), Path.replace, Path.open

    def deny(path):
        if denials[path.name] > 0 and ".spectile-" not in str(path):
            denials[path.name] -= 1
            raise PermissionError(errno.EACCES, "Access is denied")

    def denied_open(path, mode="r", *others, **named):
        if "+" in mode:
            deny(path)
        return open_file(path, mode, *others, **named)

    monkeypatch.setattr(replacing, "LOCKS_OPEN_FILES", True)
    monkeypatch.setattr(replacing, "WAITS", (0, 0, 0))
    monkeypatch.setattr(Path, "replace", lambda draft, to: deny(to) or replace(draft, to))
    monkeypatch.setattr(Path, "open", denied_open)
    return denials


def test_a_save_waits_for_a_file_that_is_open_for_a_moment(tmp_path, open_elsewhere):
    store = Store.open(tmp_path)
    open_elsewhere["zarr.json"] = 2
    store.save(KEY, ARRAYS, "")
    assert store.holds(KEY)


def test_hits_that_are_open_in_a_spreadsheet_cost_no_work(simulated, tmp_path, open_elsewhere):
    hits = spectile.search(simulated, simulated, out=tmp_path / "hits.csv")
    open_elsewhere["hits.csv"] = 100
    with pytest.raises(SpectileError, match=r"open in another program.*hits-2\.csv instead"):
        hits.save(tmp_path / "hits.csv")
    assert (tmp_path / "hits-2.csv").read_bytes() == (tmp_path / "hits.csv").read_bytes()
    with pytest.raises(SpectileError, match=r"read-only\.$"):  # before the search
        spectile.search(simulated, simulated, out=tmp_path / "hits.csv")


def test_a_model_is_stored_in_parts_and_its_copy_is_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(models, "PART_BYTES", 100)
    (path := tmp_path / "model.pt").write_bytes(content := bytes(range(250)))
    stored = models.put_model(store := Store.open(tmp_path / "store"), path, "another checksum")
    with stored.file(store) as copy:
        assert (len(stored.parts), copy.read_bytes()) == (3, content)
    assert not copy.exists()
