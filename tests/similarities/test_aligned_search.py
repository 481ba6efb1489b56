import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import spectile
from spectile import Spectra, search
from spectile.evaluation.accuracy import Truth
from spectile.matching.candidates import Candidates
from spectile.similarities.aligned import MEASURES
from spectile.similarities.catalogue import CATALOGUE, similarity_named
from spectile.similarities.indexed import IndexedSimilarity
from tests.support import plain_matching
from tests.support.awkward_spectra import all_scores, assert_same, awkward, best_of
from tests.support.searching import method_for, nearest

SEEDS = st.integers(0, 2**32)
PYCOMPOUND = {
    "int_min": "intensity_min",
    "int_max": "intensity_max",
    "wf_mz": "mz_power",
    "wf_intensity": "intensity_power",
    "LET_threshold": "entropy_threshold",
    "window_size_centroiding": "centroid_window",
    "window_size_matching": "tolerance",
    "entropy_dimension": "entropy_order",
    "high_quality_reference_library": "trust_library",
}


def translated(config):
    given = {"window_size_centroiding": 0.5, "window_size_matching": 0.5, "entropy_dimension": 1.1}
    given |= config["params"] | {"mode": config["mode"], "order": config["order"]}
    return {PYCOMPOUND.get(name, name): value for name, value in given.items()}


@st.composite
def methods(draw):
    def some(*values):
        return draw(st.sampled_from(values))

    mode = some("hrms", "hrms", "hrms", "nrms")
    letters = draw(st.lists(st.sampled_from("FWLN"), min_size=1, max_size=5))
    if mode == "hrms":
        place = draw(st.integers(0, len(letters)))
        letters.insert(place, "M")
        letters.insert(draw(st.integers(0, place)), some("C", ""))
    chosen = {
        "mode": mode,
        "order": "".join(letters),
        "mz_min": some(0, 0, 64.12),
        "mz_max": some(1e9, 1e9, 120.17),
        "intensity_min": some(0, 0, 0.0123, 3.21),
        "intensity_max": some(1e99, 1e99, 123.4),
        "mz_power": some(0, 0, 1.3, -1),
        "intensity_power": some(1, 0.5, 0, 2, -0.5),
        "entropy_threshold": some(0, 1.5, 3),
        "noise_threshold": some(0, 0.0123, 0.321),
        "centroid_window": some(0.01, 0.06, 0.1, "700ppm"),
        "tolerance": some(0.01, 0.05, 0.1, 1.1, "900ppm"),
        "entropy_order": some(0.9, 0.25, 1, 1.1, 2, 2.4, 3, 5),
        "normalisation": some("sum", "sum", "sum", "softmax"),
        "trust_library": some(False, True),
    }
    name = draw(st.sampled_from(MEASURES[:4]) | st.sampled_from(MEASURES) | st.just("mixture"))
    if name == "mixture":
        allowed = [m for m in MEASURES if m != "renyi" or chosen["entropy_order"] <= 1]
        parts = st.sampled_from(allowed[:4]) | st.sampled_from(allowed)
        chosen["weights"] = draw(st.dictionaries(parts, st.integers(1, 3), min_size=1, max_size=5))
    return name, chosen


@settings(max_examples=300)
@given(SEEDS, methods())
def test_pair_scores_equal_the_plain_definition(seed, method):
    name, chosen = method
    queries, library = awkward(seed, 6, ties=False), awkward(seed + seed % 2, 8, ties=False)
    ours, _ = all_scores(similarity_named(name, **chosen), queries, library)
    theirs = [
        [plain_matching.score(name, queries.peaks(q), library.peaks(r), chosen) for r in range(8)]
        for q in range(6)
    ]
    np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-9)


@settings(max_examples=500)
@given(SEEDS, methods(), st.sampled_from([1, 4, 30, 400]))
def test_indexed_search_equals_pair_by_pair(seed, method, k):
    queries, library = (
        awkward(seed, 20, ties=seed % 2),
        awkward(seed + seed % 3, 250, ties=seed % 2),
    )
    similarity = similarity_named(method[0], **method[1])
    scores, _ = all_scores(similarity, queries, library)
    assert_same(nearest(queries, library, similarity, Candidates(), k), best_of(scores, k))


@settings(max_examples=60)
@given(
    SEEDS,
    st.sampled_from(["cosine", "modified_cosine", "entropy", "hamming"]),
    st.fixed_dictionaries(
        {},
        optional={
            "precursor_tolerance": st.sampled_from([0, 0.05, 20, "400ppm"]),
            "open_without_precursor": st.booleans(),
            "same_polarity": st.just(True),
            "polarity": st.just("negative"),
            "adduct": st.just("M+Na"),
            "library_ids": st.just([str(n) for n in range(1, 900, 2)]),
            "min_score": st.sampled_from([0, 0.3, 1]),
            "min_matched_peaks": st.sampled_from([1, 3]),
        },
    ),
)
def test_an_excluded_spectrum_is_never_a_neighbour(seed, name, limits):
    queries, library = (
        Spectra(
            s.mz,
            s.intensity,
            s.offsets,
            np.where(np.arange(len(s)) % 9, s.precursor_mz, np.nan),
            s.metadata,
        )
        for s in (awkward(seed, 40), awkward(seed + 1, 900))
    )
    similarity = similarity_named(name, tolerance=0.1)
    scores, matches = all_scores(similarity, queries, library)
    ours, theirs = queries.precursor_mz[:, None], library.precursor_mz
    allowed = (scores >= limits.get("min_score", 0)) & (
        matches >= limits.get("min_matched_peaks", 0)
    )
    if name == "modified_cosine":
        allowed &= ~np.isnan(ours + theirs)
    if "precursor_tolerance" in limits:
        reach = plain_matching.window_at(limits["precursor_tolerance"], ours)
        opened = np.isnan(ours) & limits.get("open_without_precursor", False)
        allowed &= (np.abs(ours - theirs).round(9) <= reach) | opened
    signs = [
        s.metadata["polarity"].replace_strict({"positive": 1, "negative": -1}, default=0).to_numpy()
        for s in (queries, library)
    ]
    tests = {
        "same_polarity": signs[0][:, None] * signs[1] >= 0,
        "polarity": signs[1] < 0,
        "adduct": library.metadata["adduct"].eq_missing("[M+Na]+").to_numpy(),
        "library_ids": np.arange(900) % 2 == 0,
    }
    for limit in limits.keys() & tests.keys():
        allowed &= tests[limit]
    found = nearest(queries, library, similarity, Candidates(**limits), 7, block_size=600)
    assert_same(found, best_of(np.where(allowed, scores, -np.inf), 7))


@pytest.mark.parametrize(
    "name", [n for n, kind in CATALOGUE.items() if issubclass(kind, IndexedSimilarity)]
)
def test_every_peak_similarity_keeps_the_contract(name):
    spectra, similarity = awkward(5, 30), similarity_named(name, tolerance=0.1)
    assert similarity_named(name, **json.loads(json.dumps(similarity.settings()))) == similarity
    scores, matches = all_scores(similarity, spectra, spectra)
    assert ((scores >= 0) & (scores <= 1)).all()
    assert not scores[spectra.sizes == 0].any()
    for query, row in zip(range(30), np.argsort(-matches)[:, 1].tolist(), strict=True):
        alignment = similarity.align(spectra[query], spectra[row])
        assert (alignment.score, len(alignment.pairs)) == (scores[query, row], matches[query, row])
        gaps = (
            alignment.query[alignment.pairs[:, 0], 0] - alignment.library[alignment.pairs[:, 1], 0]
        )
        shift = spectra.precursor_mz[query] - spectra.precursor_mz[row]
        assert (np.minimum(abs(gaps), abs(gaps - shift)) <= 0.1 + 1e-9).all()


def test_pycompounds_scores(shared):
    golden = json.loads((shared / "library-matching" / "golden.json").read_text())
    names = ["aligned_cosine", *golden["measures"][1:]]
    for case in golden["cases"]:
        pair, config = golden["pairs"][case["pair"]], golden["configs"][case["config"]]
        sides = [
            Spectra.from_peaks([golden["spectra"][pair[s]]["peaks"]])
            for s in ("query", "reference")
        ]
        raw = dict(zip(names, case.get("scores") or case["corrected"], strict=True))
        expected = plain_matching.on_unit_scale(raw) if any(raw.values()) else raw
        found = {n: similarity_named(n, **translated(config)).align(*sides).score for n in names}
        assert found == pytest.approx(expected, abs=1e-9), case


@pytest.fixture(scope="module")
def sets(shared):
    return {
        data: [
            spectile.read(shared / "massbank" / f"{data}-{side}.{kind}.gz")
            for side in ("queries", "library")
        ]
        for data, kind in (("gcms", "msp"), ("lcms", "mgf"))
    }


def accuracies(sides, name, **chosen):
    correct = Truth.of(*sides).correct(
        np.arange(len(sides[0])), search(*sides, name, **chosen).neighbours
    )
    return [correct[:, :k].any(axis=1).mean() for k in (1, 5, 10)]


def test_published_accuracies(shared, sets):
    for row in json.loads((shared / "library-matching" / "accuracy.json").read_text())["results"]:
        name = row["measure"].replace("cosine", "aligned_cosine")
        found = accuracies(sets[row["data"]], name, **translated(row))
        assert found == pytest.approx([row["top1"], row["top5"], row["top10"]], abs=0.001)


def test_auto_gives_right_answers(sets):
    assert accuracies(sets["gcms"], "auto")[0] >= 0.72
    assert accuracies(sets["lcms"], "auto")[0] >= 0.85


def test_entropy_agrees_with_ms_entropy(massbank):
    import ms_entropy

    cleaned = [ms_entropy.clean_spectrum(massbank.peaks(row)) for row in range(5000, 5060)]
    spectra = Spectra.from_peaks(cleaned)
    ours, _ = all_scores(similarity_named("entropy", tolerance=0.02), spectra, spectra)
    theirs = [
        [
            ms_entropy.calculate_entropy_similarity(a.copy(), b.copy(), clean_spectra=False)
            for b in cleaned
        ]
        for a in cleaned
    ]
    assert (ours > 0.1).sum() > 200
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize(
    ("mz", "precursor", "ionization", "expected"),
    [
        (
            91.054,
            200.1,
            None,
            "entropy (accurate mass, within 0.01 Da, centroid_window 0.01 Da); identity",
        ),
        (
            91.054,
            np.nan,
            None,
            "entropy (accurate mass, within 0.01 Da, centroid_window 0.01 Da); open",
        ),
        (
            91,
            np.nan,
            None,
            "aligned_cosine (nominal mass, mz_power 1.3, intensity_power 0.53); open",
        ),
        (
            91.054,
            200.1,
            "EI",
            "aligned_cosine (nominal mass, mz_power 1.3, intensity_power 0.53); open",
        ),
        (91, 200.1, "ESI", "entropy (nominal mass); identity search, precursors within 0.7 Da"),
    ],
)
def test_the_peaks_decide_what_auto_does(mz, precursor, ionization, expected):
    metadata = pl.DataFrame({"ionization": [ionization]}, {"ionization": pl.String})
    spectra = Spectra.from_peaks([[(mz, 1)]], [precursor], metadata)
    assert method_for(spectra, spectra).describe().startswith(expected)
    assert method_for(spectra, spectra, open=True).candidates.precursor_tolerance is None
    named = method_for(spectra, spectra, "shannon").candidates
    assert named == Candidates(same_polarity="entropy" in expected)


def test_renyi_above_order_one_is_flagged():
    with pytest.warns(UserWarning, match="unbounded"):
        search(awkward(0, 3), awkward(1, 3), "renyi", entropy_order=2)
