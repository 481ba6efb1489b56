"""The kind and the resolution of spectra, on real files whose instruments are known."""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from spectile.formats.reading import read_files, read_fragments
from spectile.spectra import Spectra
from spectile.spectra.judging import judged
from spectile.spectra.kinds import KIND_COLUMNS, SORTS, sort_codes
from spectile.spectra.peaks import nominal_masses

ACCURATE = [(72.0444, 30), (110.0713, 40), (138.0662, 100), (195.0877, 60)]
ROUNDED = [(72.1, 30), (110.0, 40), (138.1, 100), (195.2, 60)]
WHOLE = [(72, 30), (110, 40), (138, 100), (195, 60)]


def sorts_of(spectra):
    return [tuple(SORTS[code]) for code in sort_codes(judged(spectra))]


@pytest.mark.parametrize(
    ("peaks", "precursor", "fields", "expected"),
    [
        (ACCURATE, 195.0877, {}, ("MS/MS", "accurate", "accurate")),
        (ACCURATE, 195.0, {}, ("MS/MS", "accurate", "unit")),
        (ACCURATE, None, {}, ("unknown", "accurate", "none")),
        (ACCURATE, None, {"adduct": "[M+H]+"}, ("MS/MS", "accurate", "none")),
        (ACCURATE, 195.0877, {"instrument_type": "LC-ESI-QQ"}, ("MS/MS", "unit", "unit")),
        (ACCURATE, 195.0877, {"instrument": "Q Exactive"}, ("MS/MS", "accurate", "accurate")),
        (ACCURATE, None, {"modelion": "138.07"}, ("EI", "unit", "none")),
        (ACCURATE, None, {"instrument_type": "GC-EI-Orbitrap"}, ("EI", "accurate", "none")),
        (ROUNDED, 195.1, {"adduct": "[M+H]+"}, ("MS/MS", "unit", "unit")),
        (ROUNDED, 195.0877, {"ms_level": 2, "formula": "C8H10N4O2"}, ("MS/MS", "unit", "accurate")),
        ([*ACCURATE, (391.4712, 9)], 195.0877, {}, ("MS/MS", "accurate", "accurate")),  # noise
        ([*ACCURATE, (80.2712, 90)], 195.0901, {}, ("MS/MS", "accurate", "accurate")),
        (WHOLE, None, {}, ("EI", "unit", "none")),
        (WHOLE, None, {"ionization": "ESI"}, ("MS/MS", "unit", "none")),
        (WHOLE, 195.1, {}, ("unknown", "unit", "unit")),
        (WHOLE, 195.1, {"name": "Alanine, 2TMS"}, ("EI", "unit", "unit")),
        (WHOLE, 138.0, {}, ("EI", "unit", "unit")),  # a quantifier ion
        (WHOLE, 138.0, {"charge": 2, "ms_level": 2}, ("MS/MS", "unit", "unit")),
        (WHOLE, None, {"spectrum_kind": "ms/ms"}, ("MS/MS", "unit", "none")),
        (
            ACCURATE,
            195.0877,
            {"instrument": "LTQ Orbitrap XL", "filter_string": "ITMS + c ESI d Full ms2 195.09"},
            ("MS/MS", "unit", "accurate"),
        ),
        (
            ACCURATE,
            195.0877,
            {"mass_analyzer": "Ion Trap", "filter_string": "FTMS + c ESI d Full ms2 195.09"},
            ("MS/MS", "accurate", "accurate"),
        ),
    ],
)
def test_one_spectrum(peaks, precursor, fields, expected):
    table = pl.DataFrame([{"id": "a", **fields}])
    assert sorts_of(Spectra.from_peaks([peaks], [precursor or np.nan], table)) == [expected]


def test_an_ion_trap_with_many_digits_is_known_by_its_mass_defects():
    random = np.random.default_rng(0)
    carbons = random.integers(4, 20, (40, 8))
    exact = 12.0 * carbons + 1.007825 * (carbons + 1)
    heights = random.uniform(10, 100, exact.shape)
    for error, resolution in ((0.001, "accurate"), (0.15, "unit")):
        peaks = np.stack([exact + random.normal(0, error, exact.shape), heights], axis=2)
        spectra = Spectra.from_peaks(peaks, np.full(40, 301.1412))
        assert {sort[1] for sort in sorts_of(spectra)} == {resolution}


def test_ei_with_decimals_and_no_field_is_known_by_its_runs_of_peaks(shared):
    ei = read_files(shared / "gcms" / "pnnl-fames.msl").spectra
    measured = Spectra.from_arrays(ei.mz * 1.00061 + 0.0013, ei.intensity, ei.offsets)
    assert set(sorts_of(measured)) == {("EI", "unit", "none")}


def test_a_file_sways_only_its_own_spectra():
    doubtful = [(91.05, 100)]
    table = pl.DataFrame({"file": ["a"] * 3 + ["b"] * 3})
    spectra = Spectra.from_peaks([ROUNDED, ROUNDED, doubtful, ACCURATE, ACCURATE, doubtful])
    found = sorts_of(replace(spectra, metadata=spectra.metadata.hstack(table)))
    assert [found[2][1], found[5][1]] == ["unit", "accurate"]


def test_a_judgement_is_kept_and_only_gaps_are_filled():
    first = judged(Spectra.from_peaks([WHOLE]))
    assert judged(first) is first
    both = judged(Spectra.concatenate([first, Spectra.from_peaks([ACCURATE], [195.0877])]))
    assert both.metadata.select(KIND_COLUMNS).rows() == [
        ("EI", "unit", "none"),
        ("MS/MS", "accurate", "accurate"),
    ]
    assert len(judged(first[:0])) == 0


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("formats/agilent_gcms.cdf", ("EI", "unit", "none")),
        ("formats/golm.msp", ("EI", "unit", "none")),
        ("formats/agilent.mgf", ("MS/MS", "accurate", "accurate")),
        ("formats/msdial_lcms.mgf", ("MS/MS", "accurate", "accurate")),
        ("formats/thermorawfileparser.mzML", ("MS/MS", "accurate", "accurate")),
        ("gcms/recetox-deconvolved-ri.msp", ("EI", "accurate", "none")),
        ("outside/recetox-pesticides.msp.gz", ("MS/MS", "accurate", "accurate")),
        ("cases/30_ei_with_quant_ion_as_pepmass.mgf", ("EI", "unit", "unit")),
    ],
)
def test_real_files(shared, file, expected):
    assert set(sorts_of(read_fragments(shared / file).spectra)) == {expected}


@pytest.mark.slow
def test_massbank_is_judged_without_its_instrument_fields(massbank):
    instruments = massbank.column("instrument_type")
    bare = judged(replace(massbank, metadata=massbank.metadata.select("id", "adduct")))
    found = bare.column("fragment_resolution")
    quadrupoles = Counter(found.filter(instruments.str.ends_with("QQ")))
    accurate = Counter(found.filter(instruments.str.contains("QTOF|QFT")))
    assert quadrupoles["unit"] > 0.9 * quadrupoles.total()
    assert accurate["accurate"] > 0.999 * accurate.total()
    assert "EI" not in bare.column("spectrum_kind")


def test_heavy_ions_round_to_their_nominal_mass():
    # Two alkane ions, a doubly charged ion, decachlorobiphenyl, and a whole mass.
    found = nominal_masses(np.array([57.07, 506.58, 52.5, 497.68, 1200.0]))
    assert found.tolist() == [57, 506, 53, 498, 1200]


def test_files_of_one_name_are_told_apart(tmp_path):
    for name in ("A/x.mgf", "B/x.mgf", "B/y.mgf"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("BEGIN IONS\n50 1\nEND IONS\n")
    files = read_files([tmp_path / "A", tmp_path / "B"]).spectra.column("file")
    assert files.to_list() == ["A/x.mgf", "B/x.mgf", "y.mgf"]


def test_signs_of_gc_count_alone_and_in_a_file():
    names, indices = ["Glycine (3TMS)", "ATMS", None, None], [None, 0.0, -1.0, 1061.5]
    table = pl.DataFrame({"name": names, "retention_index": indices})
    spectra = Spectra.from_peaks([ACCURATE] * 4, [195.0877] * 4, table)
    alone = [sorts_of(spectra[row])[0] for row in range(4)]
    assert [sort[0] for sort in alone] == ["EI", "MS/MS", "MS/MS", "EI"]
    assert sorts_of(spectra) == alone
