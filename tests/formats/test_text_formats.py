"""Text files as people save and type them."""

import gzip
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import spectile
from spectile import InputError
from spectile.formats import files
from spectile.formats.detection import input_files
from spectile.formats.readers import lines, mgf
from spectile.formats.readers.tidy_mgf import read_tidy
from spectile.formats.reading import read_files
from spectile.formats.writing import write_spectra
from tests.support.spectra_cases import (
    MGF,
    MSP,
    PEAK_ROWS,
    SPECTRUM_ROWS,
    TEXTS,
    TWO,
    assert_same,
    many_spectra,
    read_content,
)

CHANGES = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "windows": lambda text: text.encode("cp1252"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "double spaced": lambda text: "\n" + text.replace("\n", "\n\n"),
    "trailing blanks": lambda text: text.replace("\n", "  \n"),
    "no final newline": str.rstrip,
    "no blank lines": lambda text: text.replace("\n\n", "\n"),
    "title": lambda text: "Spectra of plate 7\nExported: 2 March\n\n" + text,
    "other case": lambda text: re.sub(
        r"(?m)^[A-Z][A-Za-z# ]+(?=[:=]|$)|^id.*", lambda m: m[0].swapcase(), text
    ),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("kind", TEXTS)
def test_the_way_a_file_is_saved_changes_nothing(tmp_path, kind, change):
    reading = read_content(tmp_path, CHANGES[change](TEXTS[kind]))
    assert_same(reading.spectra, TWO)
    assert reading.messages() == []


@pytest.mark.parametrize("text", [MGF, MSP])
@pytest.mark.parametrize(
    "peaks",
    [
        "138.0662\t100\n110.0713   20.5",
        "110,0713 20,5\n138,0662 100",
        "110,0713;20,5\n138,0662;100",
        "110.0713,20.5\n138.0662, 100",
        "110.0713 20.5; 138.0662 100;",
        "110.0713 20.5, 138.0662 100",
        "110.0713 20.5 138.0662 100",
        "110.0713:20.5 138.0662:100",
        "(110.0713 20.5) (138.0662,100)",
        '110.0713 20.5 "C5H8N3=p-85 1.2ppm; 3 4"\n138.0662 100 "?"',
        "110.0713 20.5 C5H8N3+ 1.2\n138.0662 100 [M+H-57]+",
        "110.0713 20.5 y1; 138.0662 100 y2",
        "110.0713 20.5 1+\n1.380662E+2 1e2 1",
        "m/z intensity\n110.0713 20.5\n# checked\n138.0662 100",
    ],
)
def test_every_way_to_write_peaks(tmp_path, text, peaks):
    reading = read_content(tmp_path, text.replace("110.0713 20.5\n138.0662 100", peaks))
    assert_same(reading.spectra, TWO)


@pytest.mark.parametrize(
    "text",
    [
        re.sub("Num Peaks.*\n", "", MSP),
        re.sub("Num Peaks.*\n+", "", MSP).replace("\n\n", "\n"),
        re.sub("(Charge.*\n)(Num Peaks.*\n)", r"\2\1", MSP),
        re.sub("(Name.*\n)(DB#.*\n)", r"\2\1", MSP),
        re.sub("(Name.*\n)(DB#.*\n)", r"\2\1", MSP).replace("\n\n", "\n"),
        MSP.replace("theobromine", "theobro\nmine").replace(" acid", "\n acid"),
        "CHARGE=1+\n" + MGF.replace("CHARGE=1+\n", ""),
        MGF.replace("END IONS\n\nBEGIN IONS", "END IONS"),
        MGF.replace("END IONS\n\n", ""),
        SPECTRUM_ROWS.replace("\t", ";"),
        re.sub(r"([\d.]+),([\d.]+)", r'"[\1, \2]"', SPECTRUM_ROWS).replace("\t", ","),
        SPECTRUM_ROWS.replace(",", " ").replace(".", ","),
        PEAK_ROWS.replace("\t", ";").replace(".", ","),
        PEAK_ROWS.replace("\t", ",") + ",,,,,\nTotal,,510.2,157.75,,\n",
        PEAK_ROWS.replace("charge\n", "charge\n\t\t(Da)\t%\t\t\n"),
        re.sub(r"[^\t\n]+", r'"\g<0>"', PEAK_ROWS).replace("\t", ","),
        PEAK_ROWS.replace("a\tCafé acid\t138.0662\t100\t195.0877\t1", "\t\t138.0662\t100\t\t"),
        "\n".join(PEAK_ROWS.split("\n")[row] for row in (0, 1, 3, 2, 4)),
    ],
)
def test_other_layouts_give_the_same_spectra(tmp_path, text):
    assert_same(read_content(tmp_path, text).spectra, TWO)


@pytest.mark.parametrize("kind", TEXTS)
@pytest.mark.parametrize("value", ["2O.5", "nan", "-3", "1e999"])
def test_a_bad_record_is_named_and_the_rest_are_read(tmp_path, kind, value):
    reading = read_content(tmp_path, TEXTS[kind].replace("20.5", value))
    assert_same(reading.spectra, TWO[1])
    ((_, record, name, _),) = reading.skipped.rows()
    assert (record, name) == ("line 1" if kind in ("mgf", "msp") else "line 2", "a")
    with pytest.warns(UserWarning, match="Skipped .*spectra.txt"):
        spectile.read(tmp_path / "spectra.txt")


@pytest.mark.parametrize("text", [MGF, re.sub("Num Peaks.*\n", "", MSP)])
@pytest.mark.parametrize("line", ["11O.0713 20.5", "110.0713 20.5 1 0"])
def test_a_doubtful_first_peak_is_not_taken_for_something_else(tmp_path, text, line):
    reading = read_content(tmp_path, text.replace("110.0713 20.5", line))
    assert_same(reading.spectra, TWO[1])
    assert line in reading.skipped["reason"].item()


def test_an_ambiguous_comma_is_reported_with_its_line(tmp_path):
    reading = read_content(tmp_path, MGF.replace("20.5", "1,234"))
    assert "line 6 ('110.0713 1,234')" in reading.skipped["reason"][0]
    assert read_content(tmp_path, MGF.replace("20.5", "1,234.5")).spectra.intensity[0] == 1234.5
    with pytest.raises(InputError, match=r"line 3.*'1,234'"):
        read_content(tmp_path, "id;mz;intensity\na;43;12\na;57;1,234\n")


@pytest.mark.parametrize("text", [MGF, MSP])
def test_a_file_that_is_cut_off_says_so(tmp_path, text):
    reading = read_content(tmp_path, text[: text.index("138.0661")])
    assert_same(reading.spectra, TWO[0])
    assert "cut off" in reading.notes[0]
    with pytest.raises(InputError, match="cut off"):
        read_content(tmp_path, gzip.compress(text.encode())[:-20])


@pytest.mark.parametrize(
    "line",
    [
        'Comments: "precursor m/z=195.0877" "charge=3"',
        "Comment: Spec=x Parent=195.0877",
        "Synon: $:04195.0877",
    ],
)
def test_comments_fill_only_what_a_record_lacks(tmp_path, line):
    spectra = read_content(tmp_path, MSP.replace("PrecursorMZ: 195.0877", line)).spectra
    assert spectra.precursor_mz.tolist() == [195.0877, 181.072]
    assert spectra.metadata.select("id", "charge").row(0) == ("a", 1)


def test_a_wrong_peak_count_is_noted(tmp_path):
    reading = read_content(tmp_path, MSP.replace("Num Peaks: 2", "Num Peaks: 3", 1))
    assert_same(reading.spectra, TWO)
    assert "than they declare" in reading.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("id,mz,intensity", "no records"),
        ("Dear Ann,\nhello", "no spectra"),
        ("BEGIN IONS\nEND IONS", "no peaks"),
    ],
)
def test_a_file_without_spectra_is_an_error(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_content(tmp_path, content)


@pytest.mark.parametrize("suffix", ["mgf", "msp"])
def test_records_that_span_pieces_stay_whole(tmp_path, monkeypatch, suffix):
    spectra = many_spectra(40)
    write_spectra(spectra, tmp_path / f"many.{suffix}")
    monkeypatch.setattr(lines, "PIECE_BYTES", 700)
    monkeypatch.setattr(lines, "text_pieces", lambda path: files.text_pieces(path, 300))
    assert_same(spectile.read(tmp_path / f"many.{suffix}"), spectra)


def test_repeated_ids_stay_apart(tmp_path):
    rows = "".join(f"{name}\t{50 + peak}\t1\n" for name in "aba" for peak in range(5))
    spectra = read_content(tmp_path, "id\tmz_ratio\tintensity\n" + rows).spectra
    assert spectra.metadata["id"].to_list() == ["a", "b", "a"]
    assert len(read_content(tmp_path, MGF + MGF).spectra) == 4


def test_a_folder_is_read_in_order_of_name(tmp_path):
    (tmp_path / "sub").mkdir()
    contents = {"b.msp": MSP, "a.MGF": MGF, "sub/c.tsv": PEAK_ROWS, "d.mgf": "", "notes.txt": "Hi"}
    for name, text in contents.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    reading = read_files(tmp_path)
    assert [path.name for path in input_files(tmp_path)] == ["a.MGF", "b.msp", "d.mgf", "c.tsv"]
    assert reading.spectra.metadata["file"].to_list()[::2] == ["a.MGF", "b.msp", "c.tsv"]
    assert reading.skipped["reason"].to_list() == ["it is empty"]
    assert "notes.txt" in reading.notes[0]


def test_only_mixed_files_lose_their_ms1_scans(tmp_path):
    (tmp_path / "mixed.mgf").write_text(MGF.replace("TITLE=a", "MSLEVEL=1"), encoding="utf-8")
    (tmp_path / "pure.mgf").write_text(MGF.replace("CHARGE=1+", "MSLEVEL=1"), encoding="utf-8")
    fragments = read_files(tmp_path).fragment_spectra()
    assert fragments.spectra.metadata["id"].to_list() == ["b", "a", "b"]
    assert fragments.notes == ["Left out 1 MS1 scan."]


def test_a_gzip_bomb_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "ALWAYS_ALLOWED_BYTES", 1 << 16)
    with pytest.raises(InputError, match="limit"):
        read_content(tmp_path, gzip.compress(MGF.encode() + b"\n" * (1 << 22)))


def test_the_largest_real_spectra_are_read_and_endless_ones_refused(tmp_path, monkeypatch):
    text = "BEGIN IONS\n" + "".join(f"{50 + n / 1000} 1\n" for n in range(361_000)) + "END IONS\n"
    assert read_content(tmp_path, text).spectra.sizes.tolist() == [361_000]
    monkeypatch.setattr(lines, "MAX_PEAKS", 1000)
    with pytest.raises(InputError, match=r"line 1.*limit"):
        read_content(tmp_path, text)


MASSBANK = """\
ACCESSION: MSBNK-Lab-X{0}
CH$NAME: Caffeine
CH$NAME: Theine
AC$MASS_SPECTROMETRY: ION_MODE POSITIVE
AC$CHROMATOGRAPHY: RETENTION_TIME 2.5 min
MS$FOCUSED_ION: PRECURSOR_M/Z 195.0877
PK$ANNOTATION: m/z error(ppm)
  110.0713 0.4
PK$NUM_PEAK: 2
PK$PEAK: m/z int. rel.int.
  110.0713 2000 200
  138.0662 9990 999
//
"""


def test_massbank_records(tmp_path):
    reading = read_content(tmp_path, MASSBANK.format(1) + MASSBANK.format(2)[:-20])
    assert reading.spectra.peaks(0).tolist() == [[110.0713, 2000], [138.0662, 9990]]
    assert reading.spectra.metadata.row(0) == (
        "MSBNK-Lab-X1",
        "Caffeine",
        "positive",
        150,
        "Theine",
    )
    assert reading.skipped["id"].to_list() == ["MSBNK-Lab-X2"]


SIRIUS = """\
>compound {0}
>parentmass 195.0877
>ionization [M + H]+
#smiles CCO

>ms1peaks
195.0877 900

>collision 10
110.07131 10
138.0662 40

>collision 40
110.07129 300
83.06 150
"""


def test_each_sirius_block_is_a_spectrum_of_its_compound(tmp_path):
    spectra = read_content(tmp_path, SIRIUS.format("x") + SIRIUS.format("y")).spectra
    rows = spectra.metadata.select("name", "ms_level", "collision_energy", "adduct").rows()
    blocks = [(1, None), (2, 10), (2, 40)]
    assert rows == [(name, *block, "[M+H]+") for name in "xy" for block in blocks]
    assert (spectra.precursor_mz == 195.0877).all()


def test_nplib1_pools_the_scaled_ms2_blocks(tmp_path):
    (tmp_path / "spec_files").mkdir()
    (tmp_path / "spec_files" / "s1.ms").write_text(SIRIUS.format("x"))
    labels = "spec\tname\tformula\tsmiles\ns0\t\tCH4\tC\ns1\t\tC2H7N\tCCN\n"
    (tmp_path / "labels.tsv").write_text(labels)
    reading = read_files(tmp_path)
    assert np.array_equal(reading.spectra.peaks(0), [[83.06, 0.5], [110.07129, 1], [138.0662, 1]])
    assert reading.spectra.metadata.select("id", "name", "smiles").rows() == [("s1", "x", "CCN")]
    assert reading.skipped["id"].to_list() == ["s0"]


def test_a_table_that_is_too_wide_names_the_limit(tmp_path):
    header = ",".join(["id", "mz", "intensity", *(f"field {number}" for number in range(2000))])
    with pytest.raises(InputError, match="over 2,000 columns"):
        read_content(tmp_path, f"{header}\na,100,1\n")


_LINES = st.sampled_from(
    [
        *("BEGIN IONS", "END IONS", "END IONS\n\nBEGIN IONS", "", "TITLE=a=b", "NAME=é", "NAME="),
        *(
            "PEPMASS=195.1 30",
            "CHARGE=1-",
            "Num Peaks=1",
            "#NAME=x",
            "A:B=c",
            "wrapped",
            "=",
            "1=2",
        ),
        *("50 1", "60\t2", "70 3 1", "80 ", "80 4 ", "8O 4", "90 1e3", "90 nan", "90 -1", " 95 1"),
    ]
)


@given(st.lists(st.tuples(st.integers(0, 34), st.booleans(), _LINES), max_size=2))
@settings(max_examples=30)
def test_the_shortcut_for_tidy_mgf_changes_nothing(tmp_path_factory, edits):
    rows = (MGF + MGF).split("\n")
    for place, replaces, line in edits:
        rows[place : place + replaces] = [line]
    folder, text = tmp_path_factory.getbasetemp(), "\n".join(rows)
    assert edits or read_tidy(text, "file", 1)[0].places.height == 4
    quick = read_content(folder, text)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mgf, "read_tidy", lambda *_: None)
        general = read_content(folder, text)
    assert_same(quick.spectra, general.spectra)
    assert quick.messages() == general.messages()
