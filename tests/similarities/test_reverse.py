import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import spectile
from spectile import Spectra
from spectile.errors import InputError
from spectile.matching.candidates import Candidates
from spectile.similarities.aligned import MEASURES
from spectile.similarities.catalogue import similarity_named
from tests.support.awkward_spectra import all_scores, assert_same, awkward, best_of
from tests.support.searching import nearest

SEEDS = st.integers(0, 2**32)
PENALTIES = st.sampled_from([0, 0.6, 1])
GREEDY = ["cosine", "modified_cosine", "neutral_loss", "binned"]


def greedy_pairs(query, library, rank):
    """One to one within 0.11, by falling `rank` of the two intensities."""
    near = [(i, j) for i, j in np.argwhere(abs(query[:, :1] - library[:, 0]) <= 0.11).tolist()]
    pairs = []
    for i, j in sorted(near, key=lambda pair: -rank(query[pair[0], 1], library[pair[1], 1])):
        if all(i != a and j != b for a, b in pairs):
            pairs.append((i, j))
    return np.array(pairs, int).reshape(-1, 2).T


def plain_cosine(query, library, penalty):
    i, j = greedy_pairs(query, library, np.multiply)
    q, v = query[:, 1], library[:, 1]
    kept = q[i].sum() + (1 - penalty) * np.delete(q, i).sum()
    return np.sqrt(q[i] * v[j]).sum() / np.sqrt(kept * v.sum()) if len(i) else 0


def plain_entropy(query, library, penalty):
    def weighted(peaks):
        p = peaks[:, 1] / peaks[:, 1].sum()
        p = p ** min(0.25 - 0.25 * (p * np.log(p)).sum(), 1)
        return np.column_stack((peaks[:, 0], p / p.sum()))

    query, library = weighted(query), weighted(library)
    i, j = greedy_pairs(query, library, np.add)
    u, v = query[i, 1], library[j, 1]
    u = u / (u.sum() + (1 - penalty) * np.delete(query[:, 1], i).sum() or 1)
    return ((u + v) * np.log2(u + v) - u * np.log2(u) - v * np.log2(v)).sum() / 2


@pytest.mark.parametrize("name", ["cosine", "aligned_cosine"])
@pytest.mark.parametrize(("penalty", "expected"), [(0, 0.1199), (0.6, 0.1626), (1, 0.2446)])
def test_the_worked_example(name, penalty, expected):
    query = Spectra.from_peaks([[(50, 8), (70, 100), (80, 50), (100, 50)]])
    library = Spectra.from_peaks([[(55, 38), (80, 66), (90, 999)]])
    hits = spectile.search(
        query, library, name, intensity_power=0.5, reverse=True, reverse_penalty=penalty
    )
    assert hits.scores[0, 0] == pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize("name", ["cosine", "entropy", "nist_similarity", "tsallis", "jaccard"])
def test_it_is_the_query_whose_extra_peaks_are_forgiven(name):
    clean = Spectra.from_peaks([[(50, 10), (80, 66), (90, 99)]])
    mixed = Spectra.from_peaks([[(50, 10), (60, 70), (80, 66), (90, 99), (95, 40)]])
    assert spectile.search(mixed, clean, name, reverse=True).scores[0, 0] > 0.997
    forward = spectile.search(clean, mixed, name).scores[0, 0]
    assert spectile.search(clean, mixed, name, reverse=True).scores[0, 0] == pytest.approx(forward)
    assert forward < 0.9


@settings(max_examples=40)
@given(SEEDS, PENALTIES)
def test_cosine_and_entropy_equal_their_definitions(seed, penalty):
    queries, library = (awkward(seed + side, 8, ties=False) for side in (0, 1))
    queries, library = (side.keep_peaks(side.intensity > 0) for side in (queries, library))
    for name, power, plain in (("cosine", 0.5, plain_cosine), ("entropy", 1, plain_entropy)):
        similarity = similarity_named(
            name, tolerance=0.11, intensity_power=power, reverse=True, reverse_penalty=penalty
        )
        scores, _ = all_scores(similarity, queries, library)
        for q, r in np.ndindex(scores.shape):
            expected = plain(queries.peaks(q), library.peaks(r), penalty)
            assert scores[q, r] == pytest.approx(expected, abs=1e-9)


@settings(max_examples=40)
@given(SEEDS, st.sampled_from(MEASURES))
def test_an_aligned_measure_scores_as_if_the_unmatched_peaks_were_gone(seed, name):
    queries, library = (awkward(seed + side, 5, step=1, ties=False) for side in (0, 1))
    chosen = {"mode": "nrms", "mz_power": 1, "intensity_power": 0.5}
    scores, _ = all_scores(similarity_named(name, reverse=True, **chosen), queries, library)
    for q, r in np.ndindex(scores.shape):
        query, known = queries[q], library[r]
        query = query.keep_peaks(np.isin(query.mz, known.mz[known.intensity > 0]))
        expected, _ = all_scores(similarity_named(name, **chosen), query, known)
        assert scores[q, r] == pytest.approx(expected[0, 0], abs=1e-7)


@settings(max_examples=120)
@given(
    SEEDS,
    st.sampled_from([*GREEDY, "entropy", *MEASURES[:2] * 2, *MEASURES[2:5], "hamming", "mixture"]),
    PENALTIES,
    st.sampled_from([1, 0.5, 0, 2, -0.5]),
    st.sampled_from([0.01, 0.1, 1.1, "900ppm"]),
    st.sampled_from([1, 4, 30, 400]),
)
def test_indexed_search_equals_pair_by_pair(seed, name, penalty, power, tolerance, k):
    queries, library = awkward(seed, 20, ties=seed % 2), awkward(seed + 1, 250, ties=seed % 2)
    queries, library = (side.keep_peaks(side.intensity > 0) for side in (queries, library))
    chosen = {"tolerance": tolerance, "intensity_power": power, "reverse_penalty": penalty}
    if name not in GREEDY and seed % 5 == 0:
        chosen["mode"] = "nrms"
    similarity = similarity_named(name, reverse=True, **chosen)
    scores, _ = all_scores(similarity, queries, library)
    assert_same(nearest(queries, library, similarity, Candidates(), k), best_of(scores, k))


def test_a_penalty_without_the_switch_is_refused():
    with pytest.raises(InputError, match="Add --reverse"):
        similarity_named("cosine", reverse_penalty=0.6)
