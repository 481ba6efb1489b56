"""Centroiding, against the humps that a profile was drawn from."""

import numpy as np
import polars as pl
import pytest

from spectile import Spectra
from spectile.spectra.profiles import centroided
from tests.support.spectra_cases import assert_same, read_content

HEIGHTS = np.array([1000.0, 300, 40, 700])


def profile(centres, width, step, random, noise=0.0):
    """Gaussian humps on a grid that widens with m/z, without the points at zero."""
    grid = 100 * np.exp(np.arange(0, 0.5, step / 100) + random.uniform(0, step / 100))
    humps = HEIGHTS * np.exp(-0.5 * ((grid[:, None] - centres) / (width * centres / 100)) ** 2)
    signal = humps.sum(axis=1) * random.normal(1, noise, len(grid))
    return np.column_stack((grid, signal))[signal > 0.5]


def centroid_all(spectra):
    return centroided(spectra, np.ones(len(spectra), bool))


def spectra_of(peaks, peak_type):
    types = pl.Series("peak_type", [peak_type] * len(peaks), pl.String)
    return Spectra.from_peaks(peaks, metadata=types.to_frame())


@pytest.mark.parametrize("peak_type", ["profile", None])
@pytest.mark.parametrize(
    ("width", "step", "neighbour", "noise"),
    [(0.0005, 0.0004, 0.004, 0), (0.004, 0.001, 0.03, 0.04), (0.12, 0.07, 1, 0.02)],
    ids=["orbitrap", "time of flight", "ion trap"],
)
def test_each_hump_becomes_one_peak(peak_type, width, step, neighbour, noise):
    random = np.random.default_rng(0)
    centres = np.array([110.0713, 110.0713 + neighbour, 124.05, 138.0662])
    profiles = [profile(centres, width, step, random, noise) for _ in range(5)]
    spectra, rows = centroid_all(spectra_of(profiles, peak_type))
    assert (len(rows), set(spectra.column("peak_type"))) == (5, {"centroid"})
    assert spectra.mz == pytest.approx(np.tile(centres, 5), abs=width / 15)
    assert spectra.intensity == pytest.approx(np.tile(HEIGHTS, 5), rel=0.001 + 3 * noise)


def test_centroids_stay_as_they_are():
    random = np.random.default_rng(0)
    dense = np.column_stack((100 + 0.01 * np.arange(1200), random.uniform(1, 100, 1200)))
    nominal = np.column_stack((np.arange(40, 80), 100 - abs(np.arange(-20, 20))))
    unmarked = spectra_of([dense, nominal, random.uniform(50, 500, (300, 2)), []], None)
    assert_same(centroid_all(unmarked)[0], unmarked)
    wrongly_marked = centroid_all(spectra_of([nominal], "profile"))[0]
    assert wrongly_marked.peaks(0).tolist() == nominal.tolist()


def test_an_unmarked_raw_trace_is_centroided_on_reading(tmp_path):
    points = profile(np.array([110, 120, 130, 140]), 0.004, 0.002, np.random.default_rng(0))
    lines = "".join(f"{mz} {height}\n" for mz, height in points)
    text = f"BEGIN IONS\n100 0\n{lines}END IONS\nBEGIN IONS\n{lines}END IONS\n"
    assert read_content(tmp_path, text).spectra.sizes.tolist() == [4, len(points)]


def test_only_the_two_sources_of_profiles_in_massbank_pass_for_such(massbank):
    ids = massbank.metadata["id"][centroid_all(massbank)[1]]
    assert set(ids.str.split("-").list.get(1)) == {"RIKEN_IMS", "RIKEN_NPDepo"}
