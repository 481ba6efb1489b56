"""Searches of spectra of several sorts."""

from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import spectile
from spectile import Spectra
from spectile.errors import InputError
from spectile.formats.writing import write_spectra
from spectile.plans.jobs import ThreadJobs
from spectile.plans.searcher import JobSearcher
from spectile.reports.mirror import Mirror
from spectile.similarities.aligned import Aligned, Entropy
from spectile.similarities.greedy import ModifiedCosine

CAFFEINE = [(83.0604, 10), (110.0713, 30), (138.0662, 100), (195.0877, 60), (196.0911, 6)]
OPTIONS = {"workers": 1}


def spectra(*records):
    """From (id, peaks, precursor, fields)."""
    table = pl.DataFrame([{"id": id, **fields} for id, _, _, fields in records])
    precursors = [record[2] or np.nan for record in records]
    return Spectra.from_peaks([record[1] for record in records], precursors, table)


def hits(queries, library, *arguments, **options):
    return spectile.search.quietly(queries, library, *arguments, **OPTIONS, **options)


def mixture(random, count):
    """Spectra of every sort, whose sorts are given so that the oracle need not judge them."""
    records = []
    for number in range(count):
        kind = random.choice(["MS/MS", "MS/MS", "EI", "unknown"])
        fragments = random.choice(["accurate", "unit"])
        precursor = "none" if kind == "EI" else random.choice(["accurate", "unit", "none"])
        mz = random.choice(np.arange(50, 58), 4, replace=False) + random.choice([0.03, 0.06], 4)
        fields = {
            "spectrum_kind": str(kind),
            "fragment_resolution": str(fragments),
            "precursor_resolution": str(precursor),
            "polarity": str(random.choice(["positive", "positive", "negative"])),
        }
        value = None if precursor == "none" else random.choice([200.1, 200.11, 200.4, 201.3])
        records.append((str(number), np.c_[mz, random.uniform(1, 9, 4)], value, fields))
    return spectra(*records)


def expected_score(query, reference):
    """The table in docs/matching.md, for one pair; None for no candidate."""
    a, b = (side.table().row(0, named=True) for side in (query, reference))
    kinds, fragments, precursors, polarities = (
        {a[name], b[name]}
        for name in ("spectrum_kind", "fragment_resolution", "precursor_resolution", "polarity")
    )
    mode = "nrms" if "unit" in fragments else "hrms"
    if kinds == {"EI", "MS/MS"}:
        return None
    if "EI" in kinds:
        similarity = Aligned(mode=mode, mz_power=1.3, intensity_power=0.53)
    else:
        similarity, window = Entropy(mode=mode), 0.7 if "unit" in precursors else 0.01
        is_far = "none" not in precursors and (
            round(abs(a["precursor_mz"] - b["precursor_mz"]), 6) > window
        )
        if is_far or len(polarities) > 1:
            return None
    return similarity.align(query, reference).score


@settings(max_examples=2)
@given(st.integers(0, 10**6))
def test_a_mixed_search_equals_brute_force(seed):
    random = np.random.default_rng(seed)
    queries, library = mixture(random, 10), mixture(random, 24)
    found = hits(queries, library, k=24)
    matrix = spectile.score.quietly(queries, library).scores
    for query in range(len(queries)):
        scores = {row: expected_score(queries[query], library[row]) for row in range(len(library))}
        scores = {row: score for row, score in scores.items() if score is not None}
        places = found.rows[query] >= 0
        best = dict(zip(found.rows[query][places], found.scores[query][places], strict=True))
        assert best == pytest.approx(scores)
        assert list(best) == sorted(best, key=lambda row: (-best[row], row))
        assert matrix[query, list(best)] == pytest.approx(list(best.values()))


def test_jobs_and_a_stored_library_find_what_threads_do(tmp_path):
    random = np.random.default_rng(1)
    queries, library = mixture(random, 6), mixture(random, 16)
    expected = hits(queries, library, k=5)
    write_spectra(library, tmp_path / "library.zarr")
    assert hits(queries, tmp_path / "library.zarr", k=5).table().equals(expected.table())
    with ThreadJobs.open(1) as jobs:
        [found] = JobSearcher(jobs)(queries, expected.library, [expected.method], 5, "mixed")
    assert found.rows.tolist() == expected.rows.tolist()


def test_the_kinds_pair_only_if_asked():
    whole = [(round(mz), height) for mz, height in CAFFEINE]
    queries = spectra(("gc", whole, None, {"ionization": "EI"}))
    library = spectra(("lc", CAFFEINE, 195.0877, {}))
    for similarity in ("auto", "cosine"):
        result = hits(queries, library, similarity)
        assert "has only MS/MS" in result.table()["reason"][0]
        assert any("--no-same-kind" in note for note in result.cautions)
        assert hits(queries, library, similarity, same_kind=False).scores[0, 0] == pytest.approx(1)
    assert "Queries: 1 unit-resolution EI." in result.notes


def test_a_library_spectrum_without_a_precursor_is_not_hidden():
    library = spectra(("other", CAFFEINE, 300.1234, {}), ("bare", CAFFEINE, None, {}))
    query = spectra(("q", CAFFEINE, 195.0877, {}))
    result = hits(query, library)
    assert result.table()["library_id"].to_list() == ["bare"]
    assert any("1 of the library spectra have no precursor" in note for note in result.cautions)
    strict = hits(query, library, open_without_precursor=False)
    assert any("leaves them out" in note for note in strict.cautions)
    assert strict.rows[0, 0] == -1


def test_precursors_exactly_a_window_apart_are_within_it():
    values = np.round(np.arange(100.0123, 900, 7.7), 4)
    queries, library = (
        Spectra.from_peaks([CAFFEINE] * len(values), np.round(values + shift, 4))
        for shift in (0, 0.01)
    )
    options = {"k": 1, "precursor_tolerance": 0.01, "same_kind": False}
    for sides in ((queries, library), (library, queries)):
        assert hits(*sides, **options).rows[:, 0].tolist() == list(range(len(values)))


def test_an_accurate_query_skips_unit_resolution_spectra_of_another_formula():
    rounded = [(round(mz, 1), height) for mz, height in CAFFEINE]
    library = spectra(
        ("caffeine", rounded, 195.0, {"adduct": "[M+H]+", "formula": "C8H10N4O2"}),
        ("ferulic acid", rounded, 195.0, {"adduct": "[M+H]+", "formula": "C10H10O4"}),
        ("unnamed", rounded, 195.0, {"adduct": "[M+H]+"}),
    )
    found = hits(spectra(("q", CAFFEINE, 195.0877, {})), library).table()
    assert found["library_id"].to_list() == ["caffeine", "unnamed"]
    assert hits(library[0], library).table().height == 3


def test_a_named_similarity_is_open_but_keeps_the_polarity():
    query = spectra(("q", CAFFEINE, 195.0877, {"polarity": "positive"}))
    library = spectra(
        ("far", CAFFEINE, 300.1234, {"polarity": "positive"}),
        ("negative", CAFFEINE, 195.0877, {"polarity": "negative"}),
        ("near", CAFFEINE, 195.0881, {"polarity": "positive"}),
    )

    def found(**options):
        return hits(query, library, "cosine", **options).table()["library_id"].to_list()

    assert found() == ["far", "near"]
    assert found(open=False) == ["near"]
    assert found(same_polarity=False) == ["far", "negative", "near"]
    with pytest.raises(InputError, match="lifts the precursor window"):
        found(open=True, precursor_tolerance=0.01)


@pytest.mark.parametrize(
    ("precursor", "options", "cause"),
    [
        (400.1234, {}, "has its precursor within 0.01 Da"),
        (300.1234, {}, "within 0.01 Da has the opposite polarity"),
        (195.0877, {"adduct": "[M-H]-"}, "adduct filter"),
        (195.0877, {"library_ids": ["negative"]}, "listed ids"),
        (195.0877, {"min_matched_peaks": 9}, "minimum of matched peaks"),
        (195.0877, {"same_formula": True}, "no formula"),
        (None, {"open_without_precursor": False}, "no precursor m/z"),
        (None, {"similarity": "modified_cosine"}, "which modified_cosine needs"),
    ],
)
def test_the_reason_is_the_true_one(precursor, options, cause):
    library = spectra(
        ("positive", CAFFEINE, 195.0877, {"polarity": "positive", "adduct": "[M+H]+"}),
        ("negative", CAFFEINE, 300.1234, {"polarity": "negative", "adduct": "[M-H]-"}),
    )
    query = spectra(("q", CAFFEINE, precursor, {"polarity": "positive"}))
    assert cause in hits(query, library, **options).table()["reason"][0]


def test_a_row_describes_both_spectra():
    query = spectra(("q", CAFFEINE, 195.0887, {"name": "peak 1", "retention_time": 61.5}))
    fields = {"polarity": "positive", "collision_energy": 20.0, "instrument_type": "LC-ESI-QTOF"}
    row = hits(query, spectra(("l", CAFFEINE, 195.0877, fields))).table().row(0, named=True)
    expected = {
        "query_name": "peak 1",
        "query_precursor_mz": 195.0887,
        "retention_time": 61.5,
        "ppm_error": 5.13,
        "matched_peaks": 5,
        "matched_fragments": 3,
        "library_polarity": "positive",
        "library_collision_energy": "20",
        "library_instrument": "LC-ESI-QTOF",
    }
    assert {name: row[name] for name in expected} == expected


@pytest.mark.parametrize("similarity", ["auto", "cosine"])
def test_the_precursor_can_be_left_out(similarity):
    query = spectra(("q", [(91.0542, 1), (195.0877, 99)], 195.0877, {}))
    library = spectra(("l", [(77.0386, 1), (195.0877, 99)], 195.0877, {}))
    row = hits(query, library, similarity).table().row(0, named=True)
    assert (row["matched_peaks"], row["matched_fragments"]) == (1, 0)
    assert hits(query, library, similarity, remove_precursor=2).scores[0, 0] == 0


def test_binned_needs_a_fragment_in_its_range():
    heavy = spectra(("a", [(2100.1234, 1)], 1500.1234, {}), ("b", [(2200.1234, 1)], 1500.1234, {}))
    assert spectile.score.quietly(heavy, heavy, "binned").scores[0, 1] == 0


@pytest.mark.parametrize(
    ("queries", "library", "matched"),
    [
        ("30_ei_with_quant_ion_as_pepmass.mgf", "30_library.msp", [9, 9]),
        ("30_ei_with_quant_ion_as_pepmass.mgf", "30_library_with_molecular_ion.msp", [9, 9]),
        ("32_nominal_rounding.msp", "32_library.msp", [4]),
        ("29_negative_mode_unsigned_charge.mgf", "29_library.msp", [3, 3, 3]),
    ],
)
def test_reported_searches(shared, queries, library, matched):
    table = hits(shared / "cases" / queries, shared / "cases" / library).table()
    assert table["matched_peaks"].to_list() == matched
    assert table["score"].to_list() == pytest.approx([1] * len(matched))


@pytest.mark.parametrize(
    ("file", "options", "peaks", "difference"),
    [
        ("30_ei_with_quant_ion_as_pepmass.mgf", {}, 9, 74.05),
        ("30_ei_with_quant_ion_as_pepmass.mgf", {"mode": "nrms"}, 9, 74.05),
        ("33_doubly_charged_analogues.mgf", {}, 6, 14.0156),
        ("33_doubly_charged_analogues.mgf", {"similarity": "modified_cosine"}, 6, 14.0156),
        ("33_doubly_charged_analogues.mgf", {"mode": "nrms"}, 6, 14.0156),
    ],
)
def test_reported_networks(shared, file, options, peaks, difference):
    edges = spectile.network.quietly(shared / "cases" / file, **OPTIONS, **options).edges
    found = edges.select("score", "matched_peaks", "mass_difference").rows()
    assert found == [pytest.approx((1, peaks, difference))]


def test_modified_cosine_shifts_by_mz_unless_asked(shared):
    both = spectile.read(shared / "cases" / "33_doubly_charged_analogues.mgf")
    scores = [
        spectile.score.quietly(both, both, "modified_cosine", charge_aware=aware).scores[0, 1]
        for aware in (False, True)
    ]
    assert scores == pytest.approx([0.5, 1])


def test_an_alignment_keeps_the_library_mz_and_marks_shifts():
    query = spectra(("q", CAFFEINE, 195.0877, {}))
    moved = [(mz + 0.002, height) for mz, height in CAFFEINE]
    split = spectra(("l", [*moved, (138.0612, 5)], 195.0877, {}))
    merged = Aligned(centroid_window=None).align(query, split)
    assert merged.library[merged.pairs[:, 1], 0] == pytest.approx([mz for mz, _ in moved])
    heavier = [*CAFFEINE[:2], *((mz + 0.0364, height) for mz, height in CAFFEINE[2:])]
    shifted = ModifiedCosine().align(query, spectra(("l", heavier, 195.1241, {})))
    assert sorted(shifted.pairs[shifted.shifted, 0]) == [2, 3, 4]
    named = split.with_columns(name=pl.lit("bell\a"))
    screen = Mirror(query, named, merged).screen()
    assert ElementTree.fromstring(screen.svg).tag.endswith("svg")
    assert any("138.0682 (-14.5 ppm)" in peak[2] for peak in screen.panels[1]["peaks"])
