"""A scheduler and two workers over TLS, with the store in a folder."""

import os
import re
import shutil
import signal
import weakref
from functools import reduce

import numpy as np
import pytest

import spectile
from spectile.matching.candidates import Candidates
from spectile.matching.tiles import LibraryBlock, blocks
from spectile.neighbours import Neighbours
from spectile.similarities.catalogue import similarity_named
from spectile.storage.blocks import put_blocks
from spectile.storage.results import Store
from spectile.tasks.searching import KEPT_LIBRARY_BLOCKS, Search
from tests.faults.conftest import tables
from tests.faults.rig import ROOT, free_port

slow = pytest.mark.slow


def test_a_worker_killed_inside_a_job_costs_that_job_alone(rig, api, benchmark, reference):
    rig.start_dask()
    rig.gate.hold_after(3)
    driver = rig.spectile(*benchmark, "--scheduler", rig.address, "--block-size", 64)
    os.kill(rig.await_held(driver), signal.SIGKILL)
    rig.gate.release()
    driver.end()
    assert tables(rig.folder / "results") == tables(reference)
    computed = rig.gate.marks("computed")
    assert computed.total() == len(computed) + 1
    assert api.task_states(driver.run_id) == ["Completed"] * len(computed)
    assert not driver.family()


def test_a_worker_keeps_few_indexed_blocks_and_reuses_them(simulated, tmp_path, monkeypatch):
    spectra, store = spectile.read(simulated), Store.open(tmp_path)
    library = put_blocks(store, spectra, blocks(len(spectra), 30), "library")
    queries = put_blocks(store, spectra, blocks(60, 20), "queries")
    prepare, alive, prepared = LibraryBlock.prepare, weakref.WeakValueDictionary(), []

    def counted(block, start, *others):
        alive[start] = indexed = prepare(block, start, *others)
        prepared.append(start)
        return indexed

    monkeypatch.setattr(LibraryBlock, "prepare", counted)
    common = {"similarity": similarity_named("cosine"), "candidates": Candidates(), "k": 5}
    found = [[] for _ in queries]
    for part in blocks(len(library), KEPT_LIBRARY_BLOCKS):
        for block, parts in zip(queries, found, strict=True):
            job = Search(title="", queries=(block.key,), library=tuple(library[part]), **common)
            parts.append(Neighbours(**job.compute(store)))
            assert len(alive) <= KEPT_LIBRARY_BLOCKS < len(library)
    assert prepared == [block.start for block in library]
    tiled = Neighbours.concatenate([reduce(Neighbours.merge, parts) for parts in found])
    whole = spectile.search(spectra[:60], spectra, "cosine", k=5)
    np.testing.assert_array_equal(tiled.rows, whole.rows)
    np.testing.assert_array_equal(tiled.scores, whole.scores)


@slow
def test_a_task_that_fails_for_good_stops_the_run_with_its_cause(rig, api, benchmark):
    rig.start_dask()
    rig.gate.fail_all()
    driver = rig.spectile(*benchmark, "--scheduler", rig.address).end(1)
    assert "'fingerprints, structures 0-" in driver.output
    assert "ZeroDivisionError: a fault that does not pass" in driver.output
    assert rig.gate.marks("computed").total() == 1
    assert api.task_states(driver.run_id) == ["Failed"]
    assert "a fault that does not pass" in api.run(driver.run_id)["state"]["message"]


@slow
def test_a_task_that_kills_every_worker_stops_the_run(rig, benchmark):
    rig.env["DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES"] = "1"
    rig.start_dask()
    rig.gate.hold_after(0)
    driver = rig.spectile(*benchmark, "--scheduler", rig.address)
    for _ in rig.workers:
        victim = rig.await_held(driver)
        next(rig.gate.folder.glob("held *")).unlink()
        os.kill(victim, signal.SIGKILL)
    assert "2 workers died on the task" in driver.end(1).output


@slow
def test_workers_that_pause_for_memory_stop_the_run(rig, benchmark):
    rig.start_dask()
    for worker in rig.workers:
        worker.stop()
    pausing = {"DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE": "0.8"}  # Dask's default
    rig.start_worker("--memory-limit", "10MB", **pausing).await_output("Pausing worker")
    driver = rig.spectile(*benchmark, "--scheduler", rig.address).end(1)
    assert "near its memory limit" in driver.output
    rig.start_worker("--memory-limit", "10MB").await_output("Registered to")
    rig.spectile("resume", driver.run_id).end()


@slow
def test_the_check_names_the_worker_at_fault(rig, benchmark):
    rig.start_dask()
    run = [*benchmark, "--scheduler", rig.address]
    rig.await_workers()
    unshared = rig.spectile(*run, "--store", "memory://store").end(1).output
    assert "cannot reach the store memory://store" in unshared
    assert "Other workers that failed: 1" in unshared

    shutil.copytree(ROOT / "spectile", rig.folder / "old/spectile")
    (rig.folder / "old/spectile/version.py").write_text('__version__ = "0.0.0"\n')
    path = f"{rig.folder / 'old'}{os.pathsep}{ROOT}"
    rig.start_worker("--name", "node-7", PYTHONPATH=path).await_output("Registered to")
    assert re.search(
        r"node-7 \(tls://\S+\) runs spectile 0\.0\.0", rig.spectile(*run).end(1).output
    )
    assert not rig.gate.marks("computed")

    without_certificates = rig.spectile(*run, DASK_CONFIG=str(rig.folder / "gate")).end(1)
    assert "needs the certificates" in without_certificates.output
    absent = rig.spectile(*benchmark, "--scheduler", f"tls://127.0.0.1:{free_port()}").end(1)
    assert "Cannot connect to the Dask scheduler" in absent.output
