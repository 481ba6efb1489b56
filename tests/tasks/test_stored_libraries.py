"""A flow gives workers the address of a `.zarr` library, and never its spectra."""

from contextlib import contextmanager

import pytest
from hypothesis import given
from hypothesis import strategies as st

import spectile
from spectile.api.search import search
from spectile.matching.stored_contents import StoredContents
from spectile.matching.tiles import blocks
from spectile.plans.jobs import ThreadJobs
from spectile.plans.stored_libraries import tile_shape
from spectile.plans.tiles import MOST_TASKS, QUERY_BLOCK_ROWS
from spectile.similarities.greedy import Cosine
from spectile.storage.results import Store
from spectile.tasks.searching import KEPT_LIBRARY_BLOCKS
from tests.support.awkward_spectra import assert_same
from tests.support.libraries import references, shrink

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ALL, QUERIES = references(1, 1500), references(2, 60)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("library") / "l.zarr"
    with pytest.MonkeyPatch.context() as patch:
        shrink(patch)
        spectile.write(ALL, path)
    return path


def as_jobs(library, store, similarity=None, **settings):
    """The plan and the jobs of a flow, on one worker."""

    @contextmanager
    def open_jobs():
        with ThreadJobs.open(1) as jobs:
            jobs.store = Store.open(store)
            yield jobs

    given = {"queries": QUERIES, "library": library, "similarity": similarity, "block_size": 2}
    return search.run_here(search.arguments(given | {"settings": settings}), open_jobs=open_jobs)


def test_the_driver_copies_nothing_and_a_worker_indexes_a_block_once(path, tmp_path, monkeypatch):
    expected, prepared, prepare = (
        spectile.search(QUERIES, ALL, "cosine"),
        [],
        Cosine.prepare_library,
    )

    def counted(similarity, spectra):
        prepared.append(len(spectra))
        return prepare(similarity, spectra)

    monkeypatch.setattr(Cosine, "prepare_library", counted)
    monkeypatch.setattr(StoredContents, "spectra", None)
    found = as_jobs(path, tmp_path / "store.zarr", "cosine")
    assert_same(found, expected)
    assert sum(prepared) == len(ALL)
    assert len(found.record.settings["results"]) > len(prepared) > KEPT_LIBRARY_BLOCKS


def test_workers_read_a_library_and_its_index_from_a_url(path, tmp_path):
    spectile.index(path)
    assert spectile.Library(path.as_uri()).indices()["state"].to_list() == ["current"]
    found = as_jobs(path.as_uri(), tmp_path / "store.zarr")
    assert found.table().equals(spectile.search(QUERIES, ALL).table())


@given(queries=st.integers(1, 10**7), parts=st.integers(1, 10**4), is_narrow=st.booleans())
def test_no_plan_makes_a_worker_come_back_to_a_part_that_it_has_dropped(queries, parts, is_narrow):
    query_blocks = len(blocks(queries, QUERY_BLOCK_ROWS))
    height, width = tile_shape(query_blocks, queries, parts, is_narrow)
    runs = len(blocks(query_blocks, height))
    assert runs == 1 or width <= KEPT_LIBRARY_BLOCKS
    assert runs * len(blocks(parts, width)) <= max(MOST_TASKS, query_blocks)


@pytest.mark.slow
def test_a_real_flow_gives_the_same_hits(path, tmp_path, server):
    found = spectile.search(QUERIES, spectile.Library(path), k=None, store=tmp_path / "s.zarr")
    assert found.table().equals(spectile.search(QUERIES, ALL, k=None).table())
