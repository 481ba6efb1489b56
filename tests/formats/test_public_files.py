"""Real files from many writers, against the values recorded beside them."""

import json

import numpy as np
import pytest

from spectile import InputError
from spectile.chemistry.adducts import parse_adduct
from spectile.formats.reading import read_files
from spectile.formats.splits import read_split
from tests.conftest import SHARED_DATA

_LIST = SHARED_DATA / "formats" / "expected.json"
EXPECTED = json.loads(_LIST.read_text())["files"] if _LIST.exists() else {}
REFUSED = {"readw_0.99.mzML": "draft of mzML", "agilent_tic_only.cdf": "holds no spectra"}
COLUMNS = {"identifier": "id", "rt_seconds": "retention_time"}


def check_spectrum(spectra, row, expected):
    found = spectra.metadata.row(row, named=True)
    peaks = spectra.peaks(row)
    for key, value in expected.items():
        if key == "precursor_mz":
            assert spectra.precursor_mz[row] == pytest.approx(value or np.nan, nan_ok=True)
        elif key == "n_peaks":
            assert len(peaks) == value
        elif key == "first_peak":
            assert np.isclose(peaks, value).all(axis=1).any()
        elif key == "lowest_mz_peak":
            assert peaks[0] == pytest.approx(value)
        elif key == "adduct":
            assert found[key] == parse_adduct(value).name
        else:
            assert found[COLUMNS.get(key, key)] == pytest.approx(value, abs=1e-3)


@pytest.mark.parametrize("name", [name for name in EXPECTED if name not in REFUSED])
def test_file_gives_the_recorded_values(shared, name):
    expected, reading = EXPECTED[name], read_files(shared / "formats" / name)
    spectra = reading.spectra
    assert reading.formats == [expected["format"].replace("massspecgym", "table")]
    assert len(spectra) == expected["spectra_with_peaks"]
    assert len(spectra) + reading.skipped.height == expected["records"]
    assert len(spectra.mz) == expected["total_peaks"]
    assert (spectra.intensity == 0).sum() == expected["zero_intensity_peaks"]
    assert spectra.mz.sum() == pytest.approx(expected["sum_mz"], rel=1e-5)
    assert spectra.intensity.sum() == pytest.approx(expected["sum_intensity"], rel=1e-5)
    check_spectrum(spectra, 0, expected["first_spectrum"])
    for level, counts in expected.get("by_ms_level", {}).items():
        sizes = spectra.sizes[spectra.metadata["ms_level"].to_numpy() == int(level)]
        assert {"spectra": len(sizes), "peaks": sizes.sum()} == counts
    if "first_ms2_spectrum" in expected:
        check_spectrum(reading.fragment_spectra().spectra, 0, expected["first_ms2_spectrum"])


@pytest.mark.parametrize("name", REFUSED)
def test_file_is_refused_with_the_cause(shared, name):
    with pytest.raises(InputError, match=REFUSED[name]):
        read_files(shared / "formats" / name)


def test_nplib1_has_a_spectrum_for_each_id_of_its_split(shared):
    spectra = read_files(shared / "formats" / "nplib1").spectra
    split = read_split(shared / "formats" / "nplib1" / "splits" / "example.tsv")
    assert sorted(spectra.metadata["id"]) == sorted(name for ids in split.values() for name in ids)
    assert np.isfinite(spectra.precursor_mz).all()
    assert not spectra.metadata["smiles"].has_nulls()


CASES = {
    "01_decimal_comma.mgf": {"precursor_mz": [195.0877, 181.072]},
    "02_pepmass_as_text.msp": {"precursor_mz": [195.0877], "charge": [1], "sizes": [2]},
    "04_fields_after_count.msp": {"precursor_mz": [195.0877], "formula": ["C8H10N4O2"]},
    "05_wrapped_name.msp": {"name": ["1,3,7-trimethylpurine-2,6-dione (long systematic name)"]},
    "06_comment_items.msp": {
        "smiles": ["CC(=O)O"],
        "inchi": ["InChI=1S/C2H4O2/c1-2(3)4/h1H3,(H,3,4)"],
    },
    "08_bracket_and_colon_pairs.msp": {"sizes": [3, 2], "retention_index": [1100.5, None]},
    "10_mona_record.json": {"name": ["caffeine"], "sizes": [2], "precursor_mz": [195.0877]},
    "11_scan_metadata.mzML": {
        "polarity": ["negative"],
        "retention_time": [90],
        "collision_energy": [20],
        "precursor_mz": [137.0244],
    },
    "13_charge_against_mode.mgf": {"polarity": ["negative"], "charge": [-1]},
    "14_missing_precursor.mgf": {"id": ["a", "b", "c"]},
    "15_scans_as_feature_id.mgf": {"feature_id": ["17", "42"], "sizes": [3, 1]},
    "24_duplicate_rows.tsv": {"id": ["X1", "X2", "X3"]},
}


@pytest.mark.parametrize("name", CASES)
def test_reported_fault_does_not_happen(shared, name):
    spectra = read_files(shared / "cases" / name).spectra
    for key, values in CASES[name].items():
        assert list(getattr(spectra, key, spectra.column(key))) == values
