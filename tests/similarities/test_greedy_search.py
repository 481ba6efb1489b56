from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import spectile
from spectile import InputError, Neighbours, Spectra, search
from spectile.baselines.matchms_oracle import matchms_scores
from spectile.matching.tiles import score_pairs
from spectile.similarities.catalogue import similarity_named
from tests.support.awkward_spectra import all_scores, assert_same, awkward, best_of

SEEDS = st.integers(0, 2**32)
ALL_PAIRS = {"same_polarity": False, "same_kind": False}
MATCHMS = ["cosine", "modified_cosine", "neutral_loss"]
POWERS = st.sampled_from([{}, {"intensity_power": 0.5}, {"mz_power": 2}, {"intensity_power": 0}])


def plain(spectra):
    return [(spectra.peaks(row), mz) for row, mz in enumerate(spectra.precursor_mz.tolist())]


@settings(max_examples=40)
@given(SEEDS, st.sampled_from(MATCHMS), st.sampled_from([0, 0.05, 0.1, 1, 20]), POWERS)
def test_pair_scores_equal_matchms(seed, name, tolerance, powers):
    # matchms divides by zero where only peaks of intensity 0 match.
    queries, library = (
        s.keep_peaks(s.intensity > 0) for s in (awkward(seed, 80), awkward(seed + 1, 80))
    )
    similarity = similarity_named(name, tolerance=tolerance, **powers)
    ours = score_pairs(similarity, queries, library, np.arange(80), np.arange(80))[0]
    theirs = matchms_scores(name, similarity.settings(), plain(library), plain(queries))
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-12)


@pytest.mark.parametrize("size", [63, 64, 65, 1024, 2000])
def test_long_spectra_equal_matchms(size):
    """On both sides of the sieve's word and of the counting sort's limit, with near ties."""
    random = np.random.default_rng(0)
    heights = random.integers(1, 9, (2, size)) + 1e-9 * random.integers(0, 3, (2, size))
    peaks = [np.column_stack((random.uniform(50, 50 + size / 8, size), own)) for own in heights]
    spectra = Spectra.from_peaks(peaks, [310, 324])
    similarity = similarity_named("modified_cosine", tolerance=0.1)
    ours = score_pairs(similarity, spectra, spectra, np.array([0]), np.array([1]))[0]
    theirs = matchms_scores(
        similarity.name, similarity.settings(), plain(spectra[1]), plain(spectra[0])
    )
    assert ours == pytest.approx(theirs, abs=1e-12)


@pytest.mark.parametrize("far", [327.68, 1e6, 1e12, 1e15])
def test_far_peaks_and_precursors_equal_matchms(far):
    """The sieve's cells wrap around, and rounding there may exceed the tolerance."""
    near = awkward(1, 60)
    near = near.keep_peaks(near.intensity > 0)
    moved = replace(near, mz=near.mz + far, precursor_mz=near.precursor_mz + far)
    similarity, rows = similarity_named("modified_cosine", tolerance=0.01), np.arange(60)
    for queries, library in ((near, moved), (moved, near), (moved, moved)):
        theirs = matchms_scores(
            similarity.name, similarity.settings(), plain(library), plain(queries)
        )
        ours = score_pairs(similarity, queries, library, rows, rows)[0]
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-12)


@settings(max_examples=120)
@given(
    SEEDS,
    st.sampled_from([*MATCHMS, "binned"]),
    st.sampled_from([0, 0.05, 0.1, 1, 900, "500ppm"]),
    POWERS,
    st.sampled_from([1, 3, 10, 60, 900]),
    st.sampled_from([5, 260, 800]),
)
def test_search_equals_brute_force(seed, name, tolerance, powers, k, size):
    queries, library = (
        awkward(seed, 45, ties=seed % 2),
        awkward(seed + seed % 3, size, ties=seed % 2),
    )
    scores, _ = all_scores(similarity_named(name, tolerance=tolerance, **powers), queries, library)
    found = search(queries, library, name, k, tolerance=tolerance, **powers, **ALL_PAIRS)
    assert_same(found, best_of(scores, k))


@pytest.mark.parametrize("name", [*MATCHMS, "binned", "entropy", "shannon", "mixture"])
def test_search_of_real_spectra_equals_brute_force(massbank, name):
    queries, library = massbank[::2500], massbank[1::5]
    scores, _ = all_scores(similarity_named(name, tolerance=0.1), queries, library)
    assert_same(search(queries, library, name, 10, tolerance=0.1, **ALL_PAIRS), best_of(scores, 10))


@settings(max_examples=25)
@given(
    SEEDS,
    st.sampled_from([*MATCHMS, "binned", "shannon"]),
    st.sampled_from([7, 64, 230]),
    st.integers(1, 3),
)
def test_blocks_and_workers_change_nothing(seed, name, size, workers):
    queries, library = awkward(seed, 70), awkward(seed + 1, 500)
    tiled = search(queries, library, name, 5, tolerance=0.1, block_size=size, workers=workers)
    assert_same(tiled, search(queries, library, name, 5, tolerance=0.1))


@given(SEEDS)
def test_merging_is_the_search_of_the_joined_library(seed):
    scores = np.random.default_rng(seed).integers(0, 4, (5, 12)).astype(float)
    owner = np.arange(12) % 3
    a, b, c = (best_of(np.where(owner == part, scores, -np.inf), 6) for part in range(3))
    assert_same(a.merge(b).merge(c), best_of(scores, 6))
    assert_same(c.merge(a.merge(b)), best_of(scores, 6))


def test_binned_is_the_cosine_of_dense_vectors():
    spectra = awkward(3, 60, step=0.11)
    vectors = np.zeros((60, 8000))
    for row, vector in enumerate(vectors):
        mz, intensity = spectra.peaks(row).T
        if intensity.any():
            np.add.at(vector, (mz * 4).astype(int), 100 * intensity / intensity.max())
            vector[int(spectra.precursor_mz[row] * 4)] += 100
            vector /= np.linalg.norm(vector)
    scores, _ = all_scores(similarity_named("binned"), spectra, spectra)
    np.testing.assert_allclose(scores, vectors @ vectors.T, atol=1e-12)


def test_max_peaks_keeps_the_lower_mz_of_equal_intensities():
    query = Spectra.from_peaks([[(50, 1), (60, 1), (70, 1), (80, 2)]])
    library = Spectra.from_peaks([[(70, 1), (80, 2)], [(50, 1), (80, 2)]])
    found = search(query, library, "cosine", 2, max_peaks=2)
    assert found.rows.tolist() == [[1, 0]]
    assert found.scores[0] == pytest.approx([1, 0.8])


def test_ppm_is_of_the_querys_mz():
    query = Spectra.from_peaks([[(100, 1), (1000, 1)]])
    library = Spectra.from_peaks([[(100.009, 1)], [(1000.009, 1)]])
    for name in ("cosine", "aligned_cosine"):
        assert search(query, library, name, 2, tolerance="10 ppm").scores[0] == pytest.approx(
            [0.5**0.5, 0]
        )


def test_a_spectrum_without_a_precursor_is_named_and_is_no_neighbour():
    spectra = Spectra.from_peaks([[(50, 1)]] * 3, [100, np.nan, 100])
    with pytest.warns(UserWarning, match="'2': no precursor"):
        found = search(spectra, spectra, "modified_cosine", 3)
    assert found.rows.tolist() == [[0, 2, -1], [-1, -1, -1], [0, 2, -1]]


def test_matchms_lists_and_empty_inputs_are_accepted():
    spectra = awkward(1, 12)
    listed = spectra.to_matchms()
    assert_same(*(search(side, side, "cosine", **ALL_PAIRS) for side in (listed, spectra)))
    assert_same(search(spectra, spectra[:0], "cosine", 2), Neighbours.unfilled(12, 2))
    assert search(spectra[:0], spectra, k=2).rows.shape == (0, 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"similarity": "cosin"}, "Did you mean 'cosine'"),
        ({"tolerence": 1}, "Did you mean 'tolerance'"),
        ({"tolerance": -1}, "tolerance must be"),
        ({"k": 0}, "k must be"),
        ({"k": 10**10}, "exceed the limit"),
        ({"similarity": "cosine", "order": "M"}, "cosine has no setting 'order'"),
        ({"similarity": "cosine", "mz_power": 900}, "no finite weight"),
        ({"order": "MC"}, "may follow M"),
        ({"order": "FW", "mode": "hrms"}, "lacks M"),
        ({"order": "CM", "mode": "nrms"}, "has C or M"),
        ({"mz_min": 9, "mz_max": 5}, "is above mz_max"),
        ({"similarity": "mixture", "entropy_order": 1.1}, "cannot join a mixture"),
        ({"similarity": "mixture", "weights": "jacard=1"}, "Did you mean 'jaccard'"),
        ({"adduct": "[M+K]+"}, r"It has adduct: \[M\+H\]\+"),
    ],
)
def test_bad_settings_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        search(awkward(0, 9), awkward(1, 9), **arguments)


@pytest.mark.parametrize(
    ("case", "name", "tolerance", "pair", "score", "matches"),
    [
        ("16_all_zero_intensity", "cosine", 0.1, (0, 1), 0, 0),
        ("16_all_zero_intensity", "shannon", 0.1, (0, 1), 0, 0),
        ("18_shift_within_tolerance", "modified_cosine", 0.1, (0, 1), 0.64, 1),
        ("19_greedy_against_optimal", "cosine", 0.1, (0, 1), 0.64, 1),
        ("20_entropy_one_to_one", "entropy", 0.02, (0, 1), 0.688722, 1),
        ("21_dense_self_match", "cosine", 0.1, (0, 0), 1, 1200),
    ],
)
def test_reported_cases(shared, case, name, tolerance, pair, score, matches):
    spectra = spectile.read(shared / "cases" / f"{case}.mgf")
    scores, counts = all_scores(similarity_named(name, tolerance=tolerance), spectra, spectra)
    assert (scores[pair], counts[pair]) == (pytest.approx(score, abs=1e-6), matches)
