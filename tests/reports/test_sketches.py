"""The report's small drawings, read back from their SVG."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest

from spectile.identification.accepted import MarkedPeaks
from spectile.reports.sketches import (
    DRAWN_PEAKS,
    LIBRARY_COLOUR,
    QUERY_COLOUR,
    UNMATCHED_COLOUR,
    mirror_sketch,
    structure_sketch,
)


def stems(svg, colour):
    paths = [part.get("d") for part in ElementTree.fromstring(svg) if part.get("stroke") == colour]
    return sorted((int(x), int(h)) for x, h in re.findall(r"M(\d+) \d+v(-?\d+)", "".join(paths)))


def texts(svg):
    return [part.text for part in ElementTree.fromstring(svg) if part.text]


def test_a_mirror_has_each_peak_on_its_side_at_its_height():
    query = MarkedPeaks(np.array([[50.0, 25], [100.25, 100], [150, 4]]), np.array([1, 1, 0], bool))
    library = MarkedPeaks(np.array([[50.0, 9], [100.25, 9]]), np.array([True, True]))
    svg = mirror_sketch(query, library, 200.0)
    (first, low), (second, high) = stems(svg, QUERY_COLOUR)
    assert high == 2 * low < 0  # upwards, by square roots
    assert stems(svg, LIBRARY_COLOUR) == [(first, -high), (second, -high)]
    [(third, _)] = stems(svg, UNMATCHED_COLOUR)
    assert (third - first) / (second - first) == pytest.approx(100 / 50.25, rel=0.01)
    assert texts(svg).count("100.2500") == 2


def test_a_dense_spectrum_stays_small_and_keeps_its_faint_match():
    peaks = np.column_stack([np.linspace(50, 900, 50_000), np.arange(1, 50_001)])
    half = MarkedPeaks(peaks, np.arange(50_000) == 0)
    svg = mirror_sketch(half, half, np.nan)
    assert len(stems(svg, QUERY_COLOUR)) == 1
    assert len(stems(svg, UNMATCHED_COLOUR)) == 2 * (DRAWN_PEAKS - 1)
    assert len(svg) < 3500


@pytest.mark.parametrize(
    ("structure", "lines", "letters"),
    [
        ("c1ccccc1", 9, ""),
        ("CC#N", 4, "N"),
        ("NCC(=O)[O-]", 5, "HNOO⁻₂"),
        ("InChI=1S/H2O/h1H2", 0, "HO₂"),
    ],
)
def test_a_structure_has_its_bonds_and_atoms(structure, lines, letters):
    svg = structure_sketch(structure)
    assert ElementTree.fromstring(svg)[0].get("d").count("M") == lines
    assert "".join(sorted("".join(texts(svg)))) == letters


@pytest.mark.parametrize("structure", [None, "", "<b>", "C" * 300])
def test_what_cannot_be_drawn_gives_nothing(structure):
    assert structure_sketch(structure) is None
