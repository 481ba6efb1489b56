"""Field names, adducts, formulas and splits."""

import polars as pl
import pytest

from spectile import InputError
from spectile.chemistry.adducts import parse_adduct
from spectile.chemistry.formulas import ELEMENTS, format_formula, monoisotopic_mass, parse_formula
from spectile.formats.splits import read_split
from spectile.metadata import harmonise, text_table
from spectile.parameters import checked


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ({"SCANS": "3", "TITLE": "t", "FEATURE_ID": "f", "DB#": "d"}, {"id": "d", "title": "t"}),
        ({"SCANS": "3", "TITLE": "t", "FEATURE_ID": "f"}, {"id": "f", "feature_id": "f"}),
        ({"SCANS": "3", "TITLE": "t"}, {"id": "t", "feature_id": "3"}),
        ({"SCANS": "3", "FEATURE_ID": "-1"}, {"id": "3"}),
        (
            {"SCANS": "-1", "Name": "None", "SMILES": "n/a"},
            {"id": "7", "name": "None", "smiles": None},
        ),
        ({"RTINMINUTES": "1,5"}, {"retention_time": 90}),
        ({"RT (min)": "2"}, {"retention_time": 120}),
        ({"retention time": "0.5 min"}, {"retention_time": 30}),
        ({"RETENTIONTIME": "6.5"}, {"retention_time": None, "retentiontime": "6.5"}),
        ({"CHARGE": "2+", "ION": "M-2H"}, {"charge": -2, "polarity": "negative"}),
        ({"CHARGE": "1+"}, {"charge": 1, "polarity": None}),
        ({"CHARGE": "1-"}, {"charge": -1, "polarity": "negative"}),
        ({"CHARGE": "1", "ADDUCT": "M+2H"}, {"charge": 2, "adduct": "[M+2H]2+"}),
        ({"IONIZATION": "ESI-"}, {"ionization": "ESI", "polarity": "negative"}),
        ({"filter_string": "FTMS - p ESI d Full ms2"}, {"polarity": "negative"}),
        ({"ADDUCT": "M"}, {"adduct": "M", "polarity": None}),
        ({"ADDUCT": "M", "IONMODE": "N"}, {"adduct": "[M]-"}),
        ({"ADDUCT": "[M+H-99]+"}, {"adduct": "[M+H-99]+", "polarity": "positive"}),
        (
            {"ADDUCT": "M-H", "IONMODE": "Positive"},
            {"polarity": "negative", "stated_polarity": "positive"},
        ),
        # The formula and the precursor refute an adduct, or choose among its readings.
        (
            {"ADDUCT": "M+H", "IONMODE": "N", "FORMULA": "C7H6O3", "PEPMASS": "137.0244"},
            {"polarity": "negative", "adduct": "[M+H]+"},
        ),
        ({"ADDUCT": "M+Fe", "FORMULA": "C6H6", "PEPMASS": "133.98"}, {"adduct": "[M+Fe]+"}),
        ({"ADDUCT": "M+Fe", "FORMULA": "C6H6", "PEPMASS": "66.99"}, {"adduct": "[M+Fe]2+"}),
        ({"NAME": "Rutin M+Na"}, {"adduct": "[M+Na]+", "name": "Rutin M+Na"}),
        ({"Precursor_type": "cation"}, {"adduct": "cation"}),
        ({"CE": "35 %"}, {"collision_energy": 35, "ce_text": "35 %"}),
        (
            {"Spectrum_type": "MS2", "Instrument_type": "GC-EI-TOF"},
            {"ms_level": 2, "ionization": "EI"},
        ),
        ({"M+H": "195", "M-H": "193"}, {"m_h": "195", "m_h_other": "193"}),
        ({"PEPMASS": "195,1\t5400 2+"}, {"precursor_intensity": "5400", "charge": 2}),
        ({"Freezer Shelf": " 4 "}, {"freezer_shelf": "4"}),
    ],
)
def test_fields_take_their_place_in_the_vocabulary(written, expected):
    row = harmonise(text_table([written]), pl.Series([7])).metadata.row(0, named=True)
    assert {key: row.get(key) for key in expected} == expected


def test_a_charge_against_the_mode_is_reported():
    fields = text_table([{"CHARGE": "1+", "IONMODE": mode} for mode in ("N", "Positive")])
    ((note, count),) = harmonise(fields, pl.Series([1, 2])).notes.items()
    assert ("conflicts" in note, count) == (True, 1)


@pytest.mark.parametrize(
    ("spellings", "name", "ion"),
    [
        (["M+H", "[M + H]+", "[M+H]1+", "(m+h)+", "[M+H]", "M+H+"], "[M+H]+", "C2H7O"),
        (["M-H2O+H", "[M+H-H2O]+"], "[M+H-H2O]+", "C2H5"),
        (["[M+HCOO]-", "M+FA-H", "[M-H+HCOOH]\u2212"], "[M+FA-H]-", "C3H7O3"),
        (["2M+Na", "[2M+NA]+"], "[2M+Na]+", "C4H12NaO2"),
        (["M+2H", "[M+2H]++", "[M+H+H]+2"], "[M+2H]2+", "C2H8O"),
        (["[M]+*", "M+"], "[M]+", "C2H6O"),
        (["M+Cl"], "[M+Cl]-", "C2H6ClO"),
    ],
)
def test_spellings_of_an_adduct_agree(spellings, name, ion):
    (adduct,) = {parse_adduct(text) for text in spellings}
    assert (adduct.name, format_formula(adduct.ion_formula(parse_formula("C2H5OH")))) == (name, ion)


# Each ion of glucose, C6H12O6, with its m/z from a table of atomic masses.
@pytest.mark.parametrize(
    ("spellings", "name", "mz"),
    [
        ("[M+H+i]+", "[M+H+i]+", 182.0740),  # NIST
        ("[M+H+2i]+ [M+2i+H]+", "[M+H+2i]+", 183.0774),
        ("[M+I]-", "[M+I]-", 306.9684),
        ("[Cat]+", "[Cat]+", 180.0628),
        ("[M+H-C2H4O2]+", "[M+H-C2H4O2]+", 121.0495),
        ("[M+H-CO]+", "[M+H-CO]+", 153.0757),
        ("[M+CHO2]- [M+FA]- M+FA [M+HCOOH-H]1-", "[M+FA-H]-", 225.0616),
        ("M+Ac-H [M+Ac]- [M+CH3COO]- [M+Hac-H]- M+OAc", "[M+Hac-H]-", 239.0772),  # MS-DIAL
        ("[M+Na-2H]- M-2H+Na", "[M+Na-2H]-", 201.0381),
        ("[M-C6H10O5-H]-", "[M-H-C6H10O5]-", 17.0033),
        ("M+2Na] M+2Na [M+Na+Na]2+ M+2Na2+", "[M+2Na]2+", 113.0209),  # GNPS
        ("M+H-H20 [M+H]+[-H2O] [M-H2O+H]1+", "[M+H-H2O]+", 163.0601),
        ("M-2H2O+H [M+H-(H2O)2]+ [M+H-2(H2O)]+", "[M+H-2H2O]+", 145.0495),
        ("M-2H+Fe M+Fe3+-2H+", "[M+Fe-2H]+", 233.9821),
        ("[2M+H+CH3CN]", "[2M+ACN+H]+", 402.1606),
        ("M+H;1+ [M+H]1+", "[M+H]+", 181.0707),  # Bruker
        ("[M+H+H]2+ M+2H+ [M+2H]\u00b2\u207a", "[M+2H]2+", 91.0390),
        ("[M]+. [M-e]+ M+\u2022", "[M]+", 180.0628),
    ],
)
def test_each_program_s_notation_gives_its_ion(spellings, name, mz):
    (adduct,) = {parse_adduct(text) for text in [*spellings.split(), name]}
    assert (adduct.name, adduct.mz(180.063388)) == (name, pytest.approx(mz, abs=1e-4))


@pytest.mark.parametrize(
    "text", ["[M+13C+H]+", "[M+H-C02]+", "[M+H-Ac]+", "M-H+", "M+Na2", "M+nH", "[M+H-18.01]+"]
)
def test_a_doubtful_adduct_is_not_read(text):
    assert parse_adduct(text) is None


def test_letter_case_makes_no_other_element():
    assert dict(parse_adduct("[M+H-CS]+").change) == {"C": -1, "H": 1, "S": -1}


def test_impossible_adducts():
    assert [parse_adduct(text) for text in ("", "M", "[M+Xx]+", "ESI")] == [None] * 4
    with pytest.raises(InputError, match="loses more O"):
        parse_adduct("M+H-H2O").ion_formula({"C": 6, "H": 6})


@pytest.mark.parametrize(
    ("text", "hill"),
    [("[C21H43N2O3]+", "C21H43N2O3"), ("C2H4(OH)2", "C2H6O2"), ("HCl", "ClH"), ("BrCH3-", "CH3Br")],
)
def test_formulas(text, hill):
    assert format_formula(parse_formula(text)) == hill


@pytest.mark.parametrize("text", ["", "caffeine", "C6Xx", "C2(H4", "C2)H", "12"])
def test_what_is_not_a_formula(text):
    with pytest.raises(InputError):
        parse_formula(text)


def test_masses_agree_with_rdkit():
    from rdkit import Chem

    for element in ELEMENTS - {"D"}:
        expected = Chem.GetPeriodicTable().GetMostCommonIsotopeMass(element)
        assert monoisotopic_mass(element) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        '{"train": ["b.pkl", "a"], "valid": [3], "test": ["d"]}',
        "name\tsplit\nb\ttrain\n3\tval\nd\tTest\na\ttrain\n",
    ],
)
def test_splits_keep_their_order_and_cannot_leak(tmp_path, text):
    (tmp_path / "split").write_text(text)
    assert read_split(tmp_path / "split") == {"train": ["b", "a"], "val": ["3"], "test": ["d"]}
    (tmp_path / "split").write_text(text.replace('"d"', '"a"').replace("\nd", "\na"))
    with pytest.raises(InputError, match="'a' is in both"):
        read_split(tmp_path / "split")


@pytest.mark.parametrize(
    ("name", "texts", "value"),
    [
        ("max_peaks", ["1,000", "1.000", "1 000", "1'000", "1e3", "1000"], 1000),
        ("intensity_max", ["1,234,567.5", "1.234.567,5", "1 234 567,5", "1234567,5"], 1234567.5),
        ("mz_max", ["1.500", "1,5", "1,5000"], 1.5),
        ("noise_threshold", ["0,005", ".005"], 0.005),
    ],
)
def test_options_take_numbers_as_people_type_them(name, texts, value):
    assert {checked(name, text) for text in texts} == {value}


def test_an_option_with_an_ambiguous_comma_is_refused():
    with pytest.raises(InputError, match=r"as 1500 or as 1\.500"):
        checked("mz_max", "1,500")
