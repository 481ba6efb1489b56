"""Round trips, and the commands `convert` and `inspect`."""

import csv
import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import spectile
from spectile import Spectra
from spectile.cli import main
from spectile.formats.outputs import write_table
from spectile.formats.reading import read_files
from spectile.formats.writing import write_spectra
from spectile.metadata import in_order
from tests.support.spectra_cases import MGF, MSP, TWO, assert_same

SUFFIXES = ["mgf", "msp", "msp.gz", "tsv", "csv", "parquet", "zarr"]
WORDS = st.text("ab1 =:;,'\"#+-@\té\u03b2", min_size=1, max_size=8).filter(lambda w: w == w.strip())
NUMBERS = st.floats(1e-9, 1e18)
FIELDS = {
    "id": WORDS,
    "name": st.none() | WORDS,
    "retention_time": st.none() | NUMBERS,
    "collision_energy": st.none() | NUMBERS,
    "ms_level": st.none() | st.integers(1, 4),
    "lab_note": st.none() | WORDS,
}
ROWS = st.tuples(
    st.lists(st.tuples(NUMBERS, NUMBERS | st.just(0.0)), min_size=1, max_size=4),
    NUMBERS | st.just(np.nan),
    st.fixed_dictionaries(FIELDS),
)


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(rows=st.lists(ROWS, min_size=1, max_size=4))
@settings(max_examples=20)
def test_write_then_read_is_the_identity(tmp_path_factory, suffix, rows):
    peaks, precursors, fields = zip(*rows, strict=True)
    spectra = Spectra.from_peaks(peaks, precursors, in_order(pl.DataFrame(fields)))
    path = tmp_path_factory.getbasetemp() / f"identity.{suffix}"
    write_spectra(spectra, path)
    assert_same(spectile.read(path), spectra)


@pytest.mark.parametrize("suffix", ["mgf", "msp", "tsv"])
def test_real_files_lose_no_peak_or_field(shared, tmp_path, suffix):
    for path in sorted((shared / "formats").iterdir()):
        if path.name not in ("expected.json", "readw_0.99.mzML", "agilent_tic_only.cdf"):
            spectra = read_files(path).spectra
            write_spectra(spectra, tmp_path / f"copy.{suffix}")
            assert_same(read_files(tmp_path / f"copy.{suffix}").spectra, spectra)


def test_matchms_reads_what_is_written_and_takes_our_objects(tmp_path):
    from matchms.importing import load_from_mgf, load_from_msp

    metadata = TWO.metadata.with_columns(
        adduct=pl.lit("[M+H]+"), polarity=pl.lit("positive"), retention_time=12.5
    )
    intensity = [1e-7, 0, 3.5e21, 2]
    spectra = Spectra.from_arrays(TWO.mz, intensity, TWO.offsets, TWO.precursor_mz, metadata)
    assert_same(Spectra.from_matchms(spectra.to_matchms()), spectra)
    for suffix, load in (("mgf", load_from_mgf), ("msp", load_from_msp)):
        write_spectra(spectra, tmp_path / f"out.{suffix}")
        loaded = list(load(str(tmp_path / f"out.{suffix}")))
        assert loaded[0].get("ionmode") == "positive"
        assert_same(Spectra.from_matchms(loaded), spectra)


def test_msp_has_the_name_first_and_the_count_last(tmp_path):
    write_spectra(TWO, tmp_path / "out.msp")
    lines = (tmp_path / "out.msp").read_text(encoding="utf-8").split("\n\n")[1].splitlines()
    assert [lines[0], lines[-3]] == ["Name: theobromine", "Num Peaks: 2"]


def test_text_cannot_become_a_formula_but_numbers_stay(tmp_path):
    texts = ["=1+1", "@SUM(A1)", "-2+3", " +x", "-1.5", "[M-H]-"]
    write_table(pl.DataFrame({"=a": texts, "score": [-0.5] * 6}), tmp_path / "t.csv")
    first, second = zip(*csv.reader((tmp_path / "t.csv").read_text().splitlines()), strict=True)
    assert first == ("'=a", "'=1+1", "'@SUM(A1)", "'-2+3", "' +x", "-1.5", "[M-H]-")
    assert second[1] == "-0.5"


@pytest.fixture
def stored(tmp_path):
    write_spectra(TWO, tmp_path / "library.zarr")
    return tmp_path / "library.zarr"


def run(*arguments):
    return CliRunner().invoke(
        main, [str(argument) for argument in arguments], catch_exceptions=False
    )


def test_convert_appends_but_never_replaces_unasked(tmp_path, stored):
    source = tmp_path / "new.msp"
    source.write_text(MSP.replace("Charge", "Shelf"), encoding="utf-8")
    assert "--append" in run("convert", source, stored).output
    (tmp_path / "cut.mgf").write_text(MGF[:-20], encoding="utf-8")
    assert run("convert", source, tmp_path / "cut.mgf", stored, "--append").exit_code == 1
    assert "holds 4" in run("convert", source, stored, "--append").output
    assert spectile.read(stored).metadata["shelf"].to_list() == [None, None, "1", "1"]
    assert run("convert", source, stored, "--overwrite").exit_code == 0
    assert len(spectile.read(stored)) == 2


def test_convert_spares_inputs_and_other_folders(tmp_path):
    source = tmp_path / "in.mgf"
    source.write_text(MGF, encoding="utf-8")
    (tmp_path / "link.mgf").symlink_to(source)
    for given_input, output in (
        (source, source),
        (tmp_path, source),
        (source, tmp_path / "link.mgf"),
    ):
        result = run("convert", given_input, output, "--overwrite")
        assert (result.exit_code, "overwrite the input" in result.output) == (1, True)
    (tmp_path / "images.zarr" / "slide").mkdir(parents=True)
    assert (
        "not a spectile library"
        in run("convert", source, tmp_path / "images.zarr", "--overwrite").output
    )


def test_inspect_reports_duplicates_and_skipped_records(tmp_path):
    first = MGF.split("\n\n")[0] + "\n"
    extra = [first.replace("=a", "=copy"), first.replace("20.5", "21"), first.replace("20.5", "x")]
    (tmp_path / "in.mgf").write_text(MGF + "".join(extra), encoding="utf-8")
    report = json.loads(run("inspect", tmp_path / "in.mgf", "--json").output)
    assert (report["format"], report["spectra"], report["peaks"]) == ("mgf", 4, 8)
    assert (report["duplicates"], report["repeated_ids"]) == ([["a", "copy"]], {"a": 2})
    assert [record["record"] for record in report["skipped"]] == ["line 34"]
    assert "110.0713 x" in run("inspect", tmp_path / "in.mgf").output
