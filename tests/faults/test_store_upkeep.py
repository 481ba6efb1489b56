"""The store on its own: damage, failures, credentials and pruning."""

import os
import resource
import threading
import time
from dataclasses import replace

import numpy as np
import pytest
import xarray
import zarr
from click.testing import CliRunner

from spectile.cli import main
from spectile.errors import InputError
from spectile.storage import activity
from spectile.storage.files import Files, StoreError, refuse_credentials
from spectile.storage.pruning import contents, prune
from spectile.storage.results import DamagedResultError, Store

DAY = 86400


@pytest.fixture
def store(tmp_path):
    return Store.open(tmp_path / "store.zarr")


def put(store, number):
    return store.put("numbers", {"values": np.full(100, number)}, "numbers")


def age(folder, seconds):
    for path in folder.rglob("*"):
        os.utime(path, (time.time() - seconds,) * 2, follow_symlinks=False)


def files_in(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("damage", [None, b"", b"[]", b"\xff" * 50])
def test_damage_to_any_file_is_seen_and_mended(store, tmp_path, damage):
    key = put(store, 7)
    for path in files_in(tmp_path / "store.zarr" / key):
        path.unlink() if damage is None else path.write_bytes(damage)
        with pytest.raises(DamagedResultError):
            store.load(key)
        assert store.load(put(store, 7))["values"].tolist() == [7] * 100


def test_a_write_that_finds_no_room_leaves_nothing_and_succeeds_once_there_is(
    tmp_path, monkeypatch
):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    monkeypatch.setattr(time, "sleep", lambda _: resource.setrlimit(resource.RLIMIT_FSIZE, usual))
    monkeypatch.setattr("logging.Logger.warning", lambda *_: None)  # its file has no room either
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, usual[1]))
    try:
        with pytest.raises(StoreError, match="File too large"):
            Files(str(tmp_path), delays=()).write("chunk", bytes(1000))
        assert not files_in(tmp_path)
        Files(str(tmp_path)).write("chunk", bytes(1000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert [path.stat().st_size for path in files_in(tmp_path)] == [1000]


@pytest.mark.parametrize(
    "url",
    [
        "s3://id:hunter2@bucket/store",
        "s3://id:hunter2/with+slash@bucket/store",
        "simplecache::sftp://me:hunter2@127.0.0.1/store",
        "https://127.0.0.1/store?X-Amz-Signature=hunter2",
        "az://container/store?sv=1&sig=hunter2",
    ],
)
def test_a_credential_in_an_address_is_refused_without_being_repeated(url):
    with pytest.raises(InputError, match="credential") as refusal:
        Store.open(url)
    assert "hunter2" not in str(refusal.value)


def test_ordinary_addresses_are_not_taken_for_credentials():
    for text in ["s3://bucket/me@lab/store", "tls://127.0.0.1:8786", "/data/a:b@c/key?sig"]:
        assert refuse_credentials("store", text) is None


def test_other_stores_are_refused(tmp_path):
    record = tmp_path / "zarr.json"
    for text, message in [
        ('{"zarr_format": 3, "node_type": "group"}', "no store of results"),
        ('{"attributes": {"spectile_store": 99}}', "version 99"),
    ]:
        record.write_text(text)
        with pytest.raises(InputError, match=message):
            Store.open(tmp_path)
        assert record.read_text() == text
    with pytest.raises(StoreError, match="Not a directory"):
        Store.open(record)
    with pytest.raises(InputError, match="Cannot open"):
        Store.open("s4://bucket")


def test_a_group_of_zarr_2_is_not_hidden(tmp_path):
    zarr.create_group(tmp_path, zarr_format=2)
    with pytest.raises(InputError, match="no store of results"):
        Store.open(tmp_path)
    assert not (tmp_path / "zarr.json").exists()


@pytest.mark.filterwarnings("error")
def test_a_store_in_use_opens_in_zarr_and_xarray_without_a_warning(store):
    with activity.running(store.files) as run:
        key = put(replace(store, run=run), 7)
        assert key in dict(zarr.open_group(store.url, mode="r").members(max_depth=None))
        tree = xarray.open_datatree(store.url, engine="zarr", consolidated=False)
        assert tree[key]["values"].sum() == 700


def test_pruning_goes_by_the_last_use(store, tmp_path):
    old, reused = put(store, 1), put(store, 2)
    age(tmp_path, 40 * DAY)
    with activity.running(store.files) as run:
        replace(store, run=run).load(reused)
    assert [result.key for result in prune(store, 30 * DAY, dry_run=True)[0]] == [old]
    assert store.holds(old)
    prune(store, 30 * DAY)
    assert not (tmp_path / "store.zarr" / old).exists()
    assert store.holds(reused)


def test_pruning_spares_what_a_live_run_has_used_but_not_a_dead_one(store, tmp_path):
    unused, used = put(store, 1), put(store, 2)
    age(tmp_path, 60)
    with activity.running(store.files) as run:
        own = replace(store, run=run)
        assert own.holds(used)
        made = put(own, 3)
        assert prune(store, 0)[1] == 1
        assert [store.holds(key) for key in (unused, used, made)] == [False, True, True]
        age(tmp_path, activity.STALE_SECONDS + 1)
        assert prune(store, 0)[1] == 0
        assert not contents(store).results


def test_a_run_waits_for_a_pruning_that_began_first(store):
    key, answers = put(store, 1), []
    with activity.running(store.files) as run:
        asker = threading.Thread(target=lambda: answers.append(replace(store, run=run).holds(key)))
        with activity.pruning(store.files):
            asker.start()
            asker.join(0.3)
            store.files.remove(f"{key}/zarr.json")
            with pytest.raises(StoreError, match="already"):
                prune(store, 0)
        asker.join()
    assert answers == [False]


def test_pruning_removes_no_file_that_is_not_ours(store, tmp_path):
    root, key = tmp_path / "store.zarr", put(store, 1)
    alike = f"numbers/{'a' * 32}"
    names = ["thesis.tex", f"{key}/notes.txt", f"{key}/values/c/mine", "activity/used/mine"]
    names += [f"{alike}/zarr.json", f"{alike}/values/c/0", f"draft.{'b' * 32}.partial"]
    foreign = {*(root / name for name in names), tmp_path / "outside/c/0"}
    for path in foreign:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("{}")
    (root / key / "link").symlink_to(tmp_path / "outside")
    (draft := root / f"{key}/values/c/0.{'c' * 32}.partial").touch()
    age(tmp_path, DAY)
    shown = CliRunner().invoke(main, ["store", "info", str(tmp_path)]).output
    assert f"leaves alone: {len(names)} " in shown
    pruned = CliRunner().invoke(main, ["store", "prune", str(root), "--older-than", "0"])
    assert "Removed 1 result" in pruned.output
    records = {root / folder / "zarr.json" for folder in ("", "activity", "numbers")}
    assert files_in(tmp_path) - foreign == records
    assert foreign <= files_in(tmp_path)
    assert not draft.exists()


def test_a_folder_that_is_no_store_is_left_alone(tmp_path):
    refused = CliRunner().invoke(main, ["store", "prune", str(tmp_path)])
    assert refused.exit_code == 1
    assert not list(tmp_path.iterdir())
