"""Inputs that were once misread, each of which stands for a kind of fault."""

import os
import sys

import numpy as np
import pytest
from lxml import etree

import spectile
from spectile import InputError
from spectile.formats.reading import read_files
from spectile.formats.writing import write_spectra
from spectile.reports.figures import figure_bytes
from tests.support.spectra_cases import MGF, MSP, PEAK_ROWS, TWO, assert_same, read_content

ADDUCTS = "[M+H]+ [M-H]- [M+FA-H]- [M+2H]2+ [M-2H]2- [M+NH4]+ [M]+ [M+H]+ [M+H-H2O]+ [M+Fe-2H]+"
ADDUCTS += " [M+Fe-2H]+ [M+Ca-H]+ [M-H2O]+ [M+Hac-H]-"
CASES = {
    "25_selected_ion_outside_window.mzML": {"precursor_mz": [195.0877], "note": "isolation window"},
    "27_deprecated_record.txt": {"name": ["Caffeine"], "skipped": "withdrawn"},
    "28_massbank_tags_in_msp.msp": {
        "sizes": [3, 2],
        "retention_index": [1061.5, 1077.2],
        "name": ["Lactic acid 2TMS", "Glycolic acid 2TMS"],
        "formula": ["C9H22O3Si2", "C8H20O3Si2"],
        "note": "retention time without a unit",
    },
    "29_negative_mode_unsigned_charge.mgf": {"polarity": [None] * 3, "charge": [1, 1, None]},
    "34_adduct_spellings.msp": {"adduct": ADDUCTS.split()},
    "40_zstd.mzML": {"mz": [110.0713, 138.0662, 195.0877], "intensity": [30, 100, 60]},
    "41_jcamp.jdx": {
        "name": ["Toluene"],
        "formula": ["C7H8"],
        "mz": [39, 65, 91, 92],
        "intensity": [1000, 1200, 9999, 7000],
    },
    "44_damaged_peak_line.mgf": {"id": ["good"], "skipped": "69.0447]4419902"},
    "45_nist_forms.msp": {
        "ri_semistdnp": [763, None],
        "ri_stdnp": [755, None],
        "ri_stdpolar": [1042, None],
        "precursor_mz": [np.nan, 138.0662],
    },
    "46_numpress_one_peak.mzML": {"sizes": [1, 1, 2], "mz": [100.5, 100.5, 100, 138]},
    "47_precursors.mzML": {
        "precursor_mz": [195.0877, 195.1, 138.07, 138.07, 137.02, 195.1, 195.1],
        "charge": [None, None, None, None, 1, None, None],
        "polarity": [None] * 7,
        "fragmentation_method": ["HCD"] * 7,
        "sizes": [2] * 7,
    },
    "48_profile.mzXML": {"mz": [138.066], "intensity": [10_000], "note": "centroided"},
}


@pytest.mark.parametrize("name", CASES)
def test_case_gives_the_right_values(shared, name):
    reading, expected = read_files(shared / "cases" / name), dict(CASES[name])
    note, reason = expected.pop("note", None), expected.pop("skipped", None)
    assert [note in each for each in reading.notes] == [True] * bool(note)
    assert [reason in each for each in reading.skipped["reason"]] == [True] * bool(reason)
    for key, values in expected.items():
        found = list(getattr(reading.spectra, key, reading.spectra.column(key)))
        is_array = key in ("mz", "intensity", "precursor_mz")
        assert found == (pytest.approx(values, rel=1e-6, nan_ok=True) if is_array else values), key


@pytest.mark.parametrize(
    ("queries", "library", "hits"),
    [
        ("25_selected_ion_outside_window.mzML", "25_library.msp", ["L1"]),
        ("25_library.msp", "27_deprecated_record.txt", ["MSBNK-Example-EX000002"]),
        ("29_negative_mode_unsigned_charge.mgf", "29_library.msp", ["N1"] * 3),
    ],
)
def test_case_finds_its_compound(shared, queries, library, hits):
    found = spectile.search(shared / "cases" / queries, shared / "cases" / library, workers=1)
    assert found.table()["library_id"].to_list() == hits
    assert found.table()["score"].min() > 0.99


@pytest.mark.parametrize("suffix", ["mgf", "msp"])
def test_converting_invents_no_ion_mode(tmp_path, suffix):
    write_spectra(read_content(tmp_path, MGF).spectra, tmp_path / f"out.{suffix}")
    assert "mode" not in (tmp_path / f"out.{suffix}").read_text("utf-8").lower()


@pytest.mark.parametrize("text", [MGF, MSP])
@pytest.mark.parametrize("mark", " \t,;:|()[]{}=")
@pytest.mark.parametrize("line", ["110.07{}13 20.5", "110.0713 2{}0.5"])
def test_a_stray_mark_in_a_peak_never_makes_another_peak(tmp_path, text, mark, line):
    reading = read_content(tmp_path, text.replace("110.0713 20.5", line.format(mark)))
    assert_same(reading.spectra, TWO[1])
    assert reading.skipped["id"].to_list() == ["a"]


def test_lines_or_records_that_ran_together_are_skipped(tmp_path):
    lines = MGF.replace("110.0713 20.5\n", "83.06 7\n110.0713 20")
    assert "third number" in read_content(tmp_path, lines).skipped["reason"].item()
    records = MGF.replace("END IONS\n\nBEGIN IONS\n", "") + MGF
    reading = read_content(tmp_path, records)
    assert_same(reading.spectra, TWO)
    assert "runs into another record" in reading.skipped["reason"].item()


@pytest.mark.parametrize("head", ["Name: x\nNum Peaks: 3\n", ">compound x\n>ms2\n"])
@pytest.mark.parametrize("last", ["70.5 125.7", "70.5 125.", "70.5 12", "70.5 1e", "70.5"])
def test_a_cut_inside_the_last_number_is_seen(tmp_path, head, last):
    text = f"{head}50.5 10.00\n60.5 20.25\n"
    text = f"{text}70.5 1.00\n\n{text}"
    whole, cut = read_content(tmp_path, text + "70.5 125.75"), read_content(tmp_path, text + last)
    assert whole.messages() == []
    assert len(cut.spectra) == len(whole.spectra) - 1
    assert "cut off" in cut.notes[0]


@pytest.mark.parametrize("peaks", ["39 107; 92 776;", "(39 107) (92 776)"])
def test_a_cut_before_the_closing_mark_of_the_last_peak_is_seen(tmp_path, peaks):
    text = f"Name: x\nNum Peaks: 2\n{peaks}\n\n" * 2
    assert read_content(tmp_path, text.strip()).messages() == []
    cut = read_content(tmp_path, text[: text.rindex("6")])
    assert (len(cut.spectra), "cut off" in cut.notes[0]) == (1, True)


@pytest.mark.parametrize(
    ("own", "polarity", "charge", "note"),
    [
        ("", "positive", 2, None),
        ("IONMODE=negative\nCHARGE=1", "negative", -1, None),
        ("CHARGE=1-", "negative", -1, "in a file of positive mode"),
        ("ADDUCT=[M-2H]2-", "negative", -2, "conflicts with the ion mode"),
        ("ADDUCT=[M+H]+", "positive", 1, "conflicts with the adduct"),
    ],
)
def test_a_record_overrules_the_default_of_its_file(tmp_path, own, polarity, charge, note):
    text = f"IONMODE=positive\nCHARGE=2+\nBEGIN IONS\nPEPMASS=200\n{own}\n100 1\nEND IONS\n"
    reading = read_content(tmp_path, text)
    assert reading.spectra.metadata.select("polarity", "charge").row(0) == (polarity, charge)
    assert [note in each for each in reading.notes] == [True] * bool(note)


@pytest.mark.parametrize("name", ["CAFÉ ACID", "Cafe\u0301 acid", "Café  acid"])
def test_the_typing_of_a_name_does_not_split_a_spectrum(tmp_path, name):
    rows = PEAK_ROWS.replace(
        "Café acid\t138.0662\t100\t195.0877", f"{name}\t138.0662\t100\t195.08770"
    )
    reading = read_content(tmp_path, rows)
    assert_same(reading.spectra, TWO)
    assert reading.messages() == []


def test_another_name_under_one_id_is_noted(tmp_path):
    reading = read_content(tmp_path, PEAK_ROWS.replace("Café acid\t138", "Tea acid\t138"))
    assert reading.spectra.sizes.tolist() == [1, 1, 2]
    assert "another name" in reading.notes[0]


def test_an_id_in_another_letter_case_is_noted(tmp_path):
    reading = read_content(tmp_path, PEAK_ROWS.replace("a\tCafé acid\t138", "A\tCafé acid\t138"))
    assert reading.spectra.metadata["id"].to_list() == ["a", "A", "b"]
    assert "letter case" in reading.notes[0]


def test_small_tables_read_together_as_they_do_alone(tmp_path):
    sorted_by_mz = "\n".join(PEAK_ROWS.split("\n")[row] for row in (0, 1, 3, 2, 4))
    texts = [
        *(PEAK_ROWS, PEAK_ROWS, sorted_by_mz, PEAK_ROWS.replace("\n", "\n\n")),
        *(PEAK_ROWS.replace("20.5", "2O.5"), PEAK_ROWS.replace("20.5", "-1"), PEAK_ROWS),
        *(PEAK_ROWS.replace(".", ","), PEAK_ROWS + "Total\t\t510.2\t157.75\n", PEAK_ROWS),
        *(PEAK_ROWS.replace("Café", '"Café'), PEAK_ROWS.replace("a\tCafé acid\t110", "\t\t110")),
        *(PEAK_ROWS, "mz,intensity\n50,1\n60,2", "mz,intensity\n50,3\n"),
    ]
    paths = [tmp_path / f"{number:02}.csv" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text, encoding="utf-8")
    (tmp_path / "99.csv").write_text("id;mz;intensity\na;43;12\na;57;1,234\n")
    alone, together = [read_files(path) for path in paths], read_files(tmp_path)
    expected = spectile.Spectra.concatenate([one.spectra for one in alone])
    assert_same(without_file(together.spectra), expected)
    assert together.skipped.rows()[:-1] == [row for one in alone for row in one.skipped.rows()]
    assert "decimal mark" in together.skipped["reason"][-1]


def without_file(spectra):
    arrays = spectra.mz, spectra.intensity, spectra.offsets, spectra.precursor_mz
    return spectile.Spectra(*arrays, spectra.metadata.drop("file"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\x81", "a picture"),
        (b"\xff\xd8\xff\xe0\0\x10JFIF\x81", "a picture"),
        (b"%PDF-1.7\n", "a PDF"),
        (b"\xfd7zXZ\0", "Unpack"),
        (bytes(range(256)), "binary file"),
        ("<!DOCTYPE html>\n<html>Sign in</html>", "a web page"),
        ("<mzML><run><chromatogram id='TIC'/></run></mzML>", "only chromatograms"),
    ],
)
def test_what_holds_no_spectra_is_called_what_it_is(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read_content(tmp_path, content, "spectra.mgf")


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege on Windows")
def test_what_several_links_lead_to_is_read_once(tmp_path):
    for level in range(12):  # each links to the next twice, which makes 4,096 ways down
        (tmp_path / str(level)).mkdir()
        for name in "ab":
            (tmp_path / str(level) / name).symlink_to(tmp_path / str(level + 1))
    (tmp_path / "12").mkdir()
    (tmp_path / "12" / "x.mgf").write_text(MGF, encoding="utf-8")
    (tmp_path / "12" / "y.mgf").symlink_to("x.mgf")
    assert_same(read_files(tmp_path / "0").spectra, TWO)


def test_files_of_one_name_are_told_apart(tmp_path):
    for name in ("A/x.mgf", "B/x.mgf", "B/y.mgf"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(MGF, encoding="utf-8")
    files = read_files(tmp_path).spectra.metadata["file"]
    assert files.to_list()[::2] == ["A/x.mgf", "B/x.mgf", "y.mgf"]


def test_very_many_rare_fields_share_a_column(tmp_path):
    record = "BEGIN IONS\nTITLE={0}\nLAB=x\nF{1}=v\n100 1\nEND IONS\n"
    text = "".join(record.format(number, number % 1900) for number in range(5000))
    metadata = read_content(tmp_path, text).spectra.metadata
    assert metadata.row(1901, named=True) == {"id": "1901", "lab": "x", "other_fields": "F1=v"}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such file names")
def test_a_file_name_that_is_not_utf_8_is_searched_and_reported(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9.mgf")
    path.write_text(MGF.replace("NAME=theo", "NAME=\x01\x1b[2Jtheo"), encoding="utf-8")
    spectile.search(path, path, workers=1).save(tmp_path / "hits.csv")
    (record,) = tmp_path.glob("*settings.json")
    assert "caf\\\\udce9.mgf" in record.read_text("utf-8")
    plot = spectile.plot_mirror(path, path, query_id="b")
    assert etree.fromstring(figure_bytes(plot, "svg")).tag.endswith("svg")
