"""Field names, adducts, formulas and splits."""

import polars as pl
import pytest

from spectile import InputError
from spectile.chemistry.adducts import parse_adduct
from spectile.chemistry.formulas import ELEMENTS, format_formula, monoisotopic_mass, parse_formula
from spectile.formats.splits import read_split
from spectile.metadata import harmonise, text_table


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
