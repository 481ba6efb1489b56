"""`top="all"`, and other searches whose memory must follow their hits."""

import tracemalloc
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

import spectile
from spectile import InputError, SpectileError
from spectile.matching import hit_lists, searcher
from spectile.similarities.catalogue import similarity_named
from tests.support.awkward_spectra import all_scores, assert_same, best_of
from tests.support.libraries import references

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LIBRARY, QUERIES = references(1, 700), references(2, 30)
COSINE = {"similarity": "cosine", "tolerance": 0.05, "same_polarity": False, "workers": 1}


@pytest.fixture
def _shallow(monkeypatch):
    """Several rounds of deepening, each in several runs of queries."""
    monkeypatch.setattr(hit_lists, "PLACES_AT_A_TIME", 100)
    monkeypatch.setattr(hit_lists, "DEEPENING", 4)
    monkeypatch.setattr("spectile.results.hits.HITS_A_BLOCK", 2000)


@pytest.mark.usefixtures("_shallow")
@pytest.mark.parametrize("least", [None, 0.4])
def test_all_gives_every_hit_above_the_minimum(least):
    scores, _ = all_scores(similarity_named("cosine", tolerance=0.05), QUERIES, LIBRARY)
    scores[(scores == 0) | (scores < (least or 0))] = -np.inf
    counts = np.isfinite(scores).sum(axis=1)
    found = spectile.search(QUERIES, LIBRARY, k=None, min_score=least, **COSINE)
    assert counts.min() == 0 < 16 < counts.max()
    assert_same(found, best_of(scores, counts.max()))
    wide = spectile.search(QUERIES, LIBRARY, k=256, min_score=least, **COSINE)
    assert found.table().filter(rank=1).equals(wide.table().filter(rank=1))
    assert found.table()["score"].count() == counts.sum()


def test_a_deep_search_gives_what_a_plain_one_does(request):
    plain = spectile.search(QUERIES, LIBRARY, k=300, **COSINE)
    request.getfixturevalue("_shallow")
    deep = spectile.search(QUERIES, LIBRARY, k=300, **COSINE)
    assert isinstance(deep.neighbours, hit_lists.HitLists)
    assert deep.table().equals(plain.table())
    assert_same(deep, plain)


def test_memory_follows_the_hits_and_not_their_limit(monkeypatch):
    monkeypatch.setattr(hit_lists, "PLACES_AT_A_TIME", 2**14)
    many = QUERIES[np.arange(3000) % len(QUERIES)]
    tracemalloc.start()
    spectile.search(many, LIBRARY, k=700, min_score=0.999, **COSINE)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * 700 * 16 / 4


def test_running_out_of_memory_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(searcher, "SURELY_FREE_BYTES", 0)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=10_000))
    with pytest.raises(InputError, match="GB of memory"):
        spectile.search(QUERIES, LIBRARY, k="all", **COSINE)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: np.empty(2**60, np.uint8))
    with pytest.raises(SpectileError, match="ran out of memory"):
        spectile.search(QUERIES, LIBRARY, **COSINE)
