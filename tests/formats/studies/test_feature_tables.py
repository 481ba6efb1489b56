"""Feature tables of each program, and as people save them."""

import csv

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spectile.errors import InputError
from spectile.formats.studies.edges import read_edges
from spectile.formats.studies.feature_tables import id_keys, read_feature_table
from spectile.formats.studies.sample_tables import match_names, read_sample_table

# The same two features in two samples.
MZMINE = """row ID,row m/z,row retention time,best ion,a.mzML Peak height,a.mzML Peak area,\
b.mzML Peak height,b.mzML Peak area,
3,195.0877,2.5,[M-H2O+H]+,1,1500.5,2,0,
17,300.1,10,,3,20000,4,7.25,
"""
MZMINE_FULL = """id,area,rt,mz_range:min,mz,ion_identities:ion_identities,\
spectral_db_matches:compound_name,datafile:a.mzML:mz,datafile:a.mzML:area,datafile:a.mzML:height,\
datafile:b.mzML:area
3,9,2.5,195.08,195.0877,[M-H2O+H]+,"1,3-x",195.1,1.5005E3,1,0
17,9,10,300,300.1,,,300.1,2.0E4,3,7.25
"""
MSDIAL = """\t\t\t\t\t\t\tClass\twt\tsolvent\twt\twt
\t\t\t\t\t\t\tFile type\tSample\tBlank\tNA\tNA
\t\t\t\t\t\t\tInjection order\t1\t2\tNA\tNA
\t\t\t\t\t\t\tBatch ID\t1\t1\tAverage\tStdev
Alignment ID\tAverage Rt(min)\tAverage Mz\tMetabolite name\tAdduct type\tPost curation result\t\
Fill %\tMS/MS spectrum\ta.mzML\tb.mzML\twt\twt
3\t2.5\t195.0877\tUnknown\t[M+H-H2O]+\t\t0.5\t50:1 60:2\t1500.5\t0\t1500.5\t0
17\t10\t300.1\t5"-x\t[M+H]+\tion correlated with 3\t1\tnull\t20000\t7.25\t20000\t0
"""
XCMS = """Row.names\tmzmed\tmzmin\tmzmax\trtmed\trtmin\trtmax\tnpeaks\tKO\tWT\tms_level\t\
a.mzML\tb.mzML
FT003\t195.0877\t195\t196\t150\t140\t160\t1\t1\t0\t1\t1500.5\t0
FT017\t300.1\t300\t301\t600\t590\t610\t3\t1\t1\t1\t20000\t7.25
"""
PLAIN = "feature,m/z,RT (min),a.mzML,b.mzML\n3,195.0877,2.5,1500.5,0\n17,300.1,10,20000,7.25\n"
ABUNDANCES = {"a.mzML": [1500.5, 20000], "b.mzML": [0, 7.25]}


@pytest.fixture
def written(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "table.csv").write_bytes(text.encode(encoding))
        return tmp_path / "table.csv"

    return write


@pytest.mark.parametrize(
    ("text", "program"),
    [
        (MZMINE, "mzmine"),
        (MZMINE_FULL, "mzmine"),
        (MSDIAL, "MS-DIAL"),
        (XCMS, "xcms"),
        (XCMS.replace("\t1\t", "\t1.0\t"), "xcms"),
        (MSDIAL.replace("\t0\n", "\t0\tseen\n").replace("wt\n3", "wt\tchecked\n3"), "MS-DIAL"),
        (PLAIN.replace(",", ", "), ""),
        (XCMS.removeprefix("Row.names\t"), "xcms"),
        (PLAIN, ""),
        (PLAIN.replace(",", ";").replace(".", ",").replace(",mzML", ".mzML"), ""),
        ("Liver, week 2,,,,\n,,,,\n" + PLAIN.replace("\n1", "\n\n1") + "Total,,,21500.5,7.25", ""),
        (PLAIN.replace("20000", '"20,000"').replace("1500.5", '"1,500.5"'), ""),
        (MZMINE.replace(",", ";").replace("\n", "\r\n").lower().replace("mzml", "mzML"), "mzmine"),
    ],
)
def test_every_layout_gives_the_same_table(written, text, program):
    table = read_feature_table(written(text))
    assert table.program == program
    assert table.abundances.to_dict(as_series=False) == ABUNDANCES
    assert id_keys(table.features["feature_id"]).to_list() == ["3", "17"]
    assert table.features["mz", "retention_time"].rows() == [(195.0877, 150), (300.1, 600)]
    assert table.times_in_seconds


@pytest.mark.parametrize("text", [MZMINE, MZMINE_FULL, MSDIAL])
def test_adducts_are_read_but_not_msdials_default(written, text):
    table = read_feature_table(written(text))
    assert table.features["adduct"].to_list() == ["[M+H-H2O]+", None]
    assert table.polarity == "positive"


def test_msdial_describes_its_samples_and_links_its_adducts(written):
    table = read_feature_table(written(MSDIAL.replace("ion correlated with", "adduct linked to")))
    assert table.attributes["Class", "File type"].rows() == [("wt", "Sample"), ("solvent", "Blank")]
    assert table.features["adduct"][1] == "[M+H]+"


@pytest.mark.parametrize("corner", ["", "id", "Sample", "filename"])
def test_the_spectra_tell_which_way_round_a_plain_table_is(written, corner):
    known = pl.Series(["3", "17", "99"])
    down = f"{corner},a.mzML,b.mzML\nLabel,x,y\n3,1500.5,0\n17,20000,7.25\n"
    across = f"{corner},Label,X3,X17\na.mzML,x,1500.5,20000\nb.mzML,y,0,7.25\n"
    for text in (down, across):
        table = read_feature_table(written(text), known)
        assert table.abundances.to_dict(as_series=False) == ABUNDANCES
        assert table.attributes.to_dict(as_series=False) == {"Label": ["x", "y"]}


def test_a_very_wide_table_is_read(written):
    ids = [str(number) for number in range(60_000)]
    text = "\n".join(",".join([name, *ids]) for name in ("filename", "a", "b"))
    assert read_feature_table(written(text)).abundances["b"].to_list() == list(range(60_000))


@settings(max_examples=25)
@given(
    st.lists(st.lists(st.none() | st.floats(0, 1e12), min_size=3, max_size=3), min_size=1),
    st.sampled_from([(",", "."), (";", ","), ("\t", ","), ("\t", "."), (",", ","), ("|", ".")]),
)
def test_numbers_survive_any_separator_and_decimal_mark(tmp_path_factory, rows, marks):
    path, (separator, mark) = tmp_path_factory.getbasetemp() / "numbers.csv", marks
    with path.open("w", newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(["id", "mz", "^s 1$", "s, 2", "s;3"])
        for number, row in enumerate(rows):
            cells = ["NA" if value is None else repr(value) for value in [100.25, *row]]
            writer.writerow([number, *(cell.replace(".", mark) for cell in cells)])
    assert read_feature_table(path).abundances.rows() == [tuple(row) for row in rows]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MZMINE.replace("20000", "2OOOO"), "line 3: '2OOOO' under 'a.mzML Peak area' is not a"),
        (PLAIN.replace("20000", "inf"), "line 3: 'inf' .* not a finite"),
        (PLAIN.replace("7.25", "7,25"), "line 3: it has more cells"),
        ("id;a;b\n1;1,234;5\n2;7;8\n", "line 2: '1,234' .* decimal comma"),
        (PLAIN.replace("\n17", "\n3"), "line 3: the feature id '3' occurs twice"),
        (PLAIN.replace("\n17", "\n"), "line 3: a feature has no id"),
        (PLAIN.replace("b.mzML", "a.mzML"), "the sample 'a.mzML' 2 times"),
        (MZMINE.replace("b.mzML", "a.mzML"), "the sample 'a.mzML Peak area' 2 times"),
        (MZMINE[:-12], "cut off"),
        (MZMINE.partition("\n")[0], "lists no feature"),
        ("filename\tgroup\na\tx\nb\ty\n", "no column of abundances"),
        ("", "not a table"),
        ("PK\x03\x04", "Save the table as CSV"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(written, text, message):
    with pytest.raises(InputError, match=message):
        read_feature_table(written(text))


def test_the_real_export_equals_a_plain_reading(shared):
    path = shared / "studies/dom-quant.csv"
    table = read_feature_table(path)
    with path.open() as file:
        rows = list(csv.DictReader(file))
    assert table.features["feature_id"].to_list() == [row["row ID"] for row in rows]
    assert table.features["adduct"].count() == sum(bool(row["best ion"]) for row in rows) == 401
    assert len(table.samples) == 13
    for sample in table.samples:
        expected = [float(row[f"{sample} Peak area"]) for row in rows]
        assert table.abundances[sample].to_list() == expected


def test_samples_are_found_under_other_spellings_but_never_guessed():
    samples = ["a.mzML", "B-1.raw", "X2.c", "d-1", "d_1", "e.mzML", "e.raw"]
    written = ["2-c.mzXML", "C:\\runs\\b-1.mzML", "a", "d 1", "e.raw"]
    assert match_names(samples, written) == [2, 1, 0, None, None, None, 4]


def test_the_column_that_names_the_samples_is_the_key(written):
    text = "Sample list for March\n\nsample;run;group\nliver;b;x\nkidney;a;y\nlung;c;y\n"
    table = read_sample_table(written(text, "utf-16"), ["a.mzML", "b.mzML", "z.mzML"])
    assert table.attributes.rows() == [("kidney", "y"), ("liver", "x"), (None, None)]
    assert (table.listed, table.others) == ([True, True, False], ["c"])
    with pytest.raises(InputError, match="None of the samples"):
        read_sample_table(written(text), ["q"])
    with pytest.raises(InputError, match="line 7: the sample 'a' is described twice"):
        read_sample_table(written(text + "skin;a;x\n"), ["a"])


def test_edges(written):
    text = "ID1;ID2;EdgeType;Score;Annotation\n3;17;MS1 annotation;2,5;[M+H]+ [M+Na]+\n4;5;;;\n"
    assert read_edges(written(text)).rows() == [
        ("3", "17", "MS1 annotation", 2.5, "[M+H]+ [M+Na]+"),
        ("4", "5", "given", None, None),
    ]
    with pytest.raises(InputError, match="no columns `ID1`"):
        read_edges(written(PLAIN))
