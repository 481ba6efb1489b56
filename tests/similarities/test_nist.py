import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import spectile
from spectile import Spectra
from spectile.matching.candidates import Candidates
from spectile.similarities.catalogue import similarity_named
from spectile.similarities.nist import match_factors
from tests.support import plain_nist
from tests.support.awkward_spectra import all_scores, assert_same, best_of
from tests.support.searching import nearest

SEEDS = st.integers(0, 2**32)
NAMES = st.sampled_from(["nist_identity", "nist_similarity"])
OPTIONS = st.fixed_dictionaries(
    {}, optional={"mz_min": st.sampled_from([1, 63]), "mz_max": st.sampled_from([64, 128, 600])}
)
REVERSE = st.sampled_from([{}, {}, {"reverse": True}, {"reverse": True, "reverse_penalty": 0.6}])


def ei_like(seed, count):
    """Faint peaks, runs across the ends of the 64-bit words, wide gaps, twins and empty spectra."""
    random, peaks = np.random.default_rng(seed), []
    masses = np.r_[14:17, 58:70, 104:107, 124:132, 250:260, 511:514, 1500, 2600]
    for _ in range(count):
        if peaks and random.random() < 0.1:
            peaks.append(peaks[random.integers(len(peaks))])
            continue
        size = random.choice([0, 1, 2, 5, 12, 30, 60])
        mz = random.choice(masses[random.choice([0, 3, 8, 15, 29]) :], size)
        mz = mz + random.choice([0, 0, 0.6, -0.3], size)
        peaks.append(np.column_stack((mz, random.choice([0, 1, 1, 1, 2, 7, 80, 500, 999], size))))
    return Spectra.from_peaks(peaks)


@pytest.mark.parametrize(
    ("name", "reverse", "factor"),
    [
        ("nist_identity", False, 885.6496),
        ("nist_identity", True, 910.4315),
        ("nist_similarity", False, 937.0302),
        ("nist_similarity", True, 973.1168),
    ],
)
def test_the_worked_example(name, reverse, factor):
    unknown = Spectra.from_peaks([[(50, 100), (51, 200), (52, 999), (60, 50)]])
    known = Spectra.from_peaks([[(50, 120), (51, 150), (52, 999), (70, 30)]])
    score = spectile.search(unknown, known, name, reverse=reverse).scores[0, 0]
    assert 1000 * score == pytest.approx(factor, abs=1e-4)


def test_all_sixty_values_of_nist_ms_search(shared):
    queries, library = (
        spectile.read(shared / "nist" / f"alkanes-{side}.msp") for side in ("queries", "library")
    )
    text = (shared / "nist" / "SRCRESLT.TXT").read_text()
    hits = np.array(re.findall(r" MF: (\d+); RMF: (\d+);.* Id: (\d+)", text), int)
    assert len(hits) == 30
    for column, reverse in enumerate((False, True)):
        scores, _ = all_scores(similarity_named("nist_identity", reverse=reverse), queries, library)
        ours = match_factors(scores[np.arange(30) // 10, hits[:, 2] - 1])
        np.testing.assert_array_equal(ours, hits[:, column])


def test_the_synthetic_values_of_mssearchr(shared):
    spectra = spectile.read(shared / "nist" / "synthetic.msp")
    rows = {int(name): row for row, name in enumerate(spectra.column("name"))}
    table = pl.read_csv(shared / "nist" / "synthetic-expected.csv").filter(keeps_zero_peaks=False)
    assert table.height == 300
    for (algorithm, direction, low, high), cases in table.group_by(
        "algorithm", "search", "mz_min", "mz_max"
    ):
        similarity = similarity_named(
            f"nist_{algorithm.split('_')[0]}",
            reverse=direction == "reverse",
            mz_min=low or 0,
            mz_max=high,
        )
        scores, _ = all_scores(similarity, spectra, spectra)
        ours = [scores[rows[q], rows[r]] for q, r in cases.select("query", "library").rows()]
        np.testing.assert_allclose(1000 * np.array(ours), cases["match_factor"], atol=1e-9)


@settings(max_examples=60)
@given(SEEDS, NAMES, OPTIONS, REVERSE)
def test_pair_scores_equal_the_plain_definition(seed, name, options, reverse):
    queries, library = ei_like(seed, 5), ei_like(seed + seed % 2, 7)
    scores, shared = all_scores(similarity_named(name, **options, **reverse), queries, library)
    unmatched = 1 - reverse.get("reverse_penalty", 1) if reverse else 1
    for q, r in np.ndindex(scores.shape):
        factor, count = plain_nist.match_factor(
            queries.peaks(q), library.peaks(r), name == "nist_identity", unmatched, **options
        )
        assert (1000 * scores[q, r], shared[q, r]) == (pytest.approx(factor, abs=1e-9), count)


@settings(max_examples=60)
@given(SEEDS, NAMES, OPTIONS, REVERSE, st.sampled_from([1, 4, 30, 400]))
def test_indexed_search_equals_pair_by_pair(seed, name, options, reverse, k):
    queries, library = ei_like(seed, 20), ei_like(seed + seed % 3, 250)
    similarity = similarity_named(name, **options, **reverse)
    scores, _ = all_scores(similarity, queries, library)
    assert_same(nearest(queries, library, similarity, Candidates(), k), best_of(scores, k))


@pytest.mark.filterwarnings("ignore:.*without a unit")
def test_real_spectra_are_searched_exactly(shared):
    library = spectile.read(shared / "gcms" / "pnnl-library.msp.gz")
    queries = spectile.read(shared / "gcms" / "massbank-ei-ri.msp.gz")[::20]
    for reverse in (False, True):
        similarity = similarity_named("nist_identity", reverse=reverse)
        scores, _ = all_scores(similarity, queries, library)
        assert_same(nearest(queries, library, similarity, Candidates(), 10), best_of(scores, 10))


def test_peaks_above_the_limit_are_left_out_with_a_warning():
    spectra = Spectra.from_peaks([[(50, 999), (1e9, 10)]])
    with pytest.warns(UserWarning, match="peaks above m/z 8,191"):
        hits = spectile.search(spectra, spectra, "nist_identity")
    assert hits.scores[0, 0] == pytest.approx(0.9995)
