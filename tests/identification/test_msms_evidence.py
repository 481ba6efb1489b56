"""The evidence for MS/MS, against ms_entropy and against formulas written out."""

import ms_entropy
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spectile import Library, Spectra
from spectile.identification.msms import MsmsIdentifier
from spectile.matching.searcher import ThreadSearcher

CAFFEINE = 195.08765
FIELDS = {
    "polarity": "positive",
    "spectrum_kind": "MS/MS",
    "fragment_resolution": "accurate",
    "precursor_resolution": "accurate",
}
peak_lists = st.dictionaries(st.integers(50, 65), st.integers(10, 1000), min_size=1).map(
    lambda peaks: np.array(sorted((mass + 0.05, height) for mass, height in peaks.items()))
)


def spectra_of(*peaks, precursor=CAFFEINE, **fields):
    columns = {name: [value] * len(peaks) for name, value in (FIELDS | fields).items()}
    return Spectra.from_peaks(peaks, [precursor] * len(peaks), pl.DataFrame(columns))


def evidence_of(query, *references, precursor=CAFFEINE):
    library = spectra_of(*references, name="caffeine", formula="C8H10N4O2", adduct="[M+H]+")
    identifier = MsmsIdentifier()
    queries = spectra_of(query, precursor=precursor)
    evidence = identifier.evidence(
        identifier.shortlist(queries, Library(library), ThreadSearcher())
    )
    return evidence.inputs.row(0, named=True) | evidence.shown.row(0, named=True)


def entropy_similarity(first, second):
    return ms_entropy.calculate_entropy_similarity(first, second, noise_threshold=0)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(query=peak_lists, references=st.lists(peak_lists, min_size=1, max_size=3))
def test_a_compound_scores_as_its_best_spectrum(query, references):
    scores = [entropy_similarity(query, reference) for reference in references]
    shared = np.isin(query[:, 0], np.concatenate(references)[:, 0])
    evidence = evidence_of(query, *references)
    assert evidence["score"] == pytest.approx(max(scores), abs=1e-4)
    assert evidence["mean_entropy"] == pytest.approx(np.mean(scores), abs=1e-4)
    explained = query[shared, 1].sum() / query[:, 1].sum()
    assert evidence["joint_explained"] == pytest.approx(explained, abs=1e-5)


def test_the_precursor_is_no_fragment():
    evidence = evidence_of([(70.3, 5), (CAFFEINE, 999)], [(138.0662, 5), (CAFFEINE, 999)])
    assert (evidence["score"], evidence["matched_fragments"]) == (0, 0)


def test_the_reverse_score_forgives_only_peaks_of_the_query():
    clean = [(110.0713, 100), (138.0662, 100)]
    mixed = [(91.0542, 100), (105.0699, 100), *clean]
    forgiven, missing = evidence_of(mixed, clean), evidence_of(clean, mixed)
    own, other = 0.25 / (0.5 + 0.4 * 0.5), 0.5
    term = (own + other) * np.log2(own + other) - own * np.log2(own) - other * np.log2(other)
    assert forgiven["reverse_score"] == pytest.approx(term, abs=1e-5)
    assert (forgiven["explained_intensity"], forgiven["matched_fragments"]) == (0.5, 2)
    assert missing["reverse_score"] == pytest.approx(missing["score"], abs=1e-5)


def test_unmatched_peaks_are_split_by_the_formula():
    evidence = evidence_of([(110.0713, 200), (120.5, 100), (138.0662, 700)], [(138.0662, 1)])
    assert evidence["foreign_share"] == pytest.approx(0.1)
    assert evidence["fitting_share"] ** 2 == pytest.approx(0.2)


def test_the_mass_error_is_from_the_formula():
    peaks = [(138.0662, 1)]
    evidence = evidence_of(peaks, peaks, precursor=CAFFEINE * (1 + 8e-6))
    assert evidence["ppm_error"] == pytest.approx(8, abs=0.05)


def test_the_alignment_shows_the_pair_that_was_scored():
    query = np.array([(83.06, 30), (110.0713, 200), (138.0662, 700)])
    reference = np.array([(69.04, 50), (110.072, 90), (138.067, 500)])
    alignment = MsmsIdentifier().align(spectra_of(query), spectra_of(reference))
    assert alignment.pairs.tolist() == [[1, 1], [2, 2]]
    assert alignment.score == pytest.approx(entropy_similarity(query, reference), abs=1e-4)
