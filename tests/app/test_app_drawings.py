"""What the app draws, without a browser."""

import numpy as np
import polars as pl
import pytest

from spectile.matching.measures import all_measures
from spectile.reports.mirror import Mirror
from spectile.reports.structures import pubchem_link, structure_svg
from spectile.similarities.catalogue import similarity_named
from spectile.spectra import Spectra
from tests.support.searching import pairing_of

QUERY = Spectra.from_peaks([[(100, 4), (150, 2), (200, 1)]])
REFERENCE = Spectra.from_peaks([[(100.004, 1), (180, 2)]])


def compound(**fields):
    return Spectra.from_peaks([[(1, 1)]], None, pl.DataFrame([fields]))


def test_a_zoomed_screen_places_and_describes_the_peaks_in_view():
    alignment = similarity_named("cosine").align(QUERY, REFERENCE)
    (panel,) = (
        Mirror(QUERY, REFERENCE, alignment, stages=["processed"], span=(90, 160)).screen().panels
    )
    left, top, right, bottom = panel["box"]
    x, y, texts = zip(*panel["peaks"], strict=True)
    assert texts == (
        "m/z 100, 100 %, matches 100.0040 (-40.0 ppm)",
        "m/z 150, 50 %",
        "m/z 100.0040, 50 %, matches 100 (-40.0 ppm)",
    )
    assert np.interp(x, (left, right), (90, 160)) == pytest.approx([100, 150, 100.004], abs=1e-3)
    heights = (top + bottom) / 2 - np.array(y)
    assert heights / heights[0] == pytest.approx([1, 0.5, -0.5], abs=1e-3)


def test_a_pair_without_a_peak_left_is_still_drawn():
    alignment = similarity_named("aligned_cosine", mz_min=500).align(QUERY, REFERENCE)
    raw, processed = Mirror(QUERY, REFERENCE, alignment).screen().panels
    assert (len(raw["peaks"]), processed["peaks"]) == (5, [])


def test_all_measures_share_the_settings_and_say_why_one_has_no_score():
    chosen = similarity_named("shannon", mz_max=190)
    measured = {
        m.name: m for m in all_measures(pairing_of(QUERY, REFERENCE), chosen, QUERY, REFERENCE)
    }
    assert measured["jaccard"].score == pytest.approx(1 / 3)
    assert measured["cosine"].score == pytest.approx(4 / np.sqrt(20 * 5))
    assert measured["modified_cosine"].score is None
    assert "precursor" in measured["modified_cosine"].reason


def test_a_structure_comes_from_the_smiles_or_else_the_inchi():
    assert b"<svg" in structure_svg(compound(smiles="n/a", inchi="InChI=1S/CH4O/c1-2/h2H,1H3"))
    assert structure_svg(compound(smiles="n/a")) is None
    assert structure_svg(compound(smiles="C" * 501)) is None


def test_a_name_stays_within_the_links_query():
    assert pubchem_link(compound(name='a&b/"c"')).endswith("/#query=a%26b%2F%22c%22")
    assert pubchem_link(compound(id="1")) is None
