"""Checking, repairing and deduplicating a library."""

import itertools
import json
import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import spectile
from spectile import Spectra
from spectile.cli import main
from spectile.formats.curation import Deduplicator, check, repair
from spectile.formats.reading import read_files
from spectile.metadata import harmonise, text_table
from tests.support.spectra_cases import MGF, assert_same, many_spectra

KEY, ISOMER = "RYYVLZVUVIJVGH-UHFFFAOYSA-N", "LPHGQDQBBGAPDZ-UHFFFAOYSA-N"
SMILES = "Cn1cnc2c1c(=O)n(C)c(=O)n2C"
INCHI = "InChI=1S/C8H10N4O2/c1-10-4-9-6-5(10)7(13)12(3)8(14)11(6)2/h4H,1-3H3"
CAFFEINE = {
    "smiles": SMILES,
    "inchikey": KEY,
    "formula": "C8H10N4O2",
    "adduct": "[M+H]+",
    "precursor_mz": 195.0877,
}
CHOLINE = {"smiles": "C[N+](C)(C)CCO", "formula": "C5H14NO", "precursor_mz": 104.107}
CHOLINE |= {"inchikey": "OEYIOHPDSNJKLS-UHFFFAOYSA-N", "adduct": "[M]+"}


def record(peak=138.0662, **fields):
    read = harmonise(text_table([CAFFEINE | fields]), pl.Series([1]))
    return Spectra.from_peaks([[(peak, 1)]], read.precursor_mz, read.metadata)


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize(
    "fields",
    [
        {},
        CHOLINE,
        {"precursor_mz": 195},
        {"precursor_mz": 195.2},
        {"inchikey": KEY[:14], "inchi": INCHI},
        {"adduct": "[M+H+i]+", "precursor_mz": 196.091},
        {"adduct": None, "precursor_mz": 109, "ionization": "EI"},
        {"ms_level": 3, "precursor_mz": 138.0662},
    ],
)
def test_a_sound_record_has_no_fault(fields):
    assert check(record(**fields)).is_empty()


@pytest.mark.parametrize(
    ("fields", "fault", "changes"),
    [
        ({"adduct": "[M+Na]+"}, "wrong adduct", {"adduct": "[M+H]+"}),
        (CHOLINE | {"adduct": "[M+H]+"}, "wrong adduct", {"adduct": "[M]+"}),
        ({"adduct": None, "polarity": "P"}, "missing adduct", {"adduct": "[M+H]+"}),
        ({"precursor_mz": None}, "missing precursor", {"precursor_mz": "195.08765"}),
        (
            {"precursor_mz": 194.0804, "peak": 195.088},
            "neutral mass as precursor",
            {"precursor_mz": "195.08765"},
        ),
        ({"formula": "C8H11N4O2"}, "wrong formula", {"formula": "C8H10N4O2"}),
        ({"formula": None}, "missing formula", {"formula": "C8H10N4O2"}),
        ({"inchikey": None}, "missing key", {"inchikey": KEY}),
        ({"inchikey": ISOMER, "inchi": INCHI}, "wrong key", {"inchikey": KEY}),
        (
            {"smiles": "C1C(", "inchi": INCHI},
            "bad structure",
            {"smiles": "Cn1c(=O)c2c(ncn2C)n(C)c1=O"},
        ),
        ({"inchi": "InChI=1S/CH4/h1H4"}, "two structures", {"inchi": INCHI}),
        (
            {"smiles": f"{SMILES}.OC(=O)C=CC(=O)O"},
            "salt",
            {"smiles": "Cn1c(=O)c2c(ncn2C)n(C)c1=O"},
        ),
        ({"polarity": "N"}, "mode against adduct", {"stated_polarity": None}),
        # Each of these may be mended in two ways.
        ({"inchikey": ISOMER}, "wrong key", {}),
        ({"precursor_mz": 194.0804}, "neutral mass as precursor", {}),
        ({"precursor_mz": 195.1277}, "inexact precursor", {}),
        ({"precursor_mz": 300.1234}, "precursor against adduct", {}),
        ({"precursor_mz": 177.0771, "peak": 195.088}, "precursor against adduct", {}),
        ({"formula": "C7H8N4O2", "precursor_mz": 181.072}, "formula against structure", {}),
        ({"smiles": "*CC"}, "bad structure", {}),
    ],
)
def test_a_fault_is_named_and_mended_only_if_unambiguous(fields, fault, changes):
    spectra = record(**fields)
    assert check(spectra).select("fault", "repairable").rows() == [(fault, bool(changes))]
    mended, listed = repair(spectra)
    assert dict(listed.select("field", "new").rows()) == changes
    assert check(mended)["fault"].to_list() == ([] if changes else [fault])
    if not changes:
        assert_same(mended, spectra)


def test_a_key_is_not_replaced_by_that_of_a_wrong_isomer(shared):
    spectra = read_files(shared / "outside" / "recetox-pesticides.msp.gz")
    spirodiclofen = spectra.spectra.filter(name="Spirodiclofen")
    assert check(spirodiclofen).select("fault", "repairable").rows() == [("wrong key", False)]


def test_a_profile_is_named_and_centroided():
    mz = np.arange(137, 139, 0.1)
    spectra = Spectra.from_peaks([np.column_stack((mz, np.exp(-(((mz - 138.05) / 0.3) ** 2))))])
    assert check(spectra)["fault"].to_list() == ["profile"]
    assert repair(spectra)[0].peaks(0) == pytest.approx(np.array([[138.05, 1]]))


def test_copies_are_dropped_across_batches_of_any_size():
    random = np.random.default_rng(0)
    rows = random.integers(0, 60, 200)
    spectra, deduplicator = many_spectra(60)[rows], Deduplicator()
    cuts = [0, *np.sort(random.integers(0, 200, 25)), 200]
    parts = [deduplicator.unique(spectra[a:b]) for a, b in itertools.pairwise(cuts)]
    assert_same(Spectra.concatenate(parts), many_spectra(60)[list(dict.fromkeys(rows))])


def test_the_same_peaks_under_another_compound_are_no_copy():
    spectra = many_spectra(1)[[0, 0]].with_columns(inchikey=pl.Series([KEY, ISOMER]))
    assert len(Deduplicator().unique(spectra)) == 2
    assert check(spectra)["fault"].to_list() == ["shared peaks"]


def test_the_dirty_library(shared, tmp_path):
    dirty, clean = shared / "cases" / "50_dirty_library.msp", tmp_path / "clean.zarr"
    faults = json.loads(run("inspect", dirty, "--check", "--json"))["faults"]
    named = {(found["name"].removeprefix("caffeine "), found["fault"]) for found in faults}
    assert named >= {
        ("wrong adduct", "wrong adduct"),
        ("neutral mass as precursor", "neutral mass as precursor"),
        ("wrong key", "wrong key"),
        ("smiles only", "missing key"),
        ("no precursor", "missing precursor"),
        ("metformin HCl", "salt"),
        ("bad smiles", "bad structure"),
        ("mode conflict", "mode against adduct"),
        ("ok", "duplicate"),
    }
    assert 0 not in {found["row"] for found in faults}
    listed = run("convert", dirty, clean, "--repair", "--deduplicate")
    assert "2 (caffeine wrong adduct): wrong adduct: adduct [M+Na]+ -> [M+H]+" in listed
    caffeine = spectile.read(clean).filter(pl.col("name") != "bad smiles", inchikey=KEY)
    assert caffeine.precursor_mz == pytest.approx([195.0877] * 7, abs=1e-4)
    assert "in 1 of 9 spectra" in run("inspect", clean, "--check")
    assert "holds 9" in run("convert", dirty, clean, "--append", "--repair", "--deduplicate")


def test_a_withdrawn_record_does_not_stop_an_append(shared, tmp_path):
    run("convert", shared / "cases" / "25_library.msp", tmp_path / "own.zarr")
    withdrawn = shared / "cases" / "27_deprecated_record.txt"
    assert "holds 2" in run("convert", withdrawn, tmp_path / "own.zarr", "--append")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such file names")
def test_odd_names_print_safely_under_any_locale(tmp_path):
    text = MGF.replace("TITLE=a", "TITLE=\u03b2\x1b[2J") * 2
    (tmp_path / os.fsdecode(b"caf\xe9\x1b[2J.mgf")).write_text(text[:-5], encoding="utf-8")
    (tmp_path / os.fsdecode(b"caf\xe9\x1b[2J.raw")).touch()
    command = [sys.executable, "-m", "spectile", "inspect", "--check", tmp_path]
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(command, capture_output=True, env=env, check=True)
    assert b"\\u03b2" in done.stdout
    assert b"\x1b" not in done.stdout + done.stderr
