"""Joining spectra, features and samples."""

import numpy as np
import polars as pl
import pytest

import spectile
from spectile.errors import InputError
from spectile.identification.studies.groups import Design
from spectile.identification.studies.study import Study
from spectile.spectra import Spectra

TABLE = """row ID,row m/z,row retention time,best ion,c1 Peak area,c2 Peak area,t1 Peak area,\
t2 Peak area,water Peak area
1,100.05,1,[M-H]-,10,20,0,,4
2,200.1,2,,10,20,10,20,6
3,300.15,3,,0,0,0,0,9
4,300.151,5,,1,2,3,4,0
"""
SAMPLES = """filename\tgroup\ttype
c1.mzML\tcontrol\tsample
c2.mzML\tControl\tsample
t1.mzML\ttreated\tsample
t2.mzML\ttreated\tsample
water.mzML\t\tSolvent blank
lost.mzML\ttreated\tsample
"""


def spectra(precursors, **columns):
    return Spectra.from_peaks([[(50, 1)]] * len(precursors), precursors, pl.DataFrame(columns))


@pytest.fixture
def read(tmp_path):
    def read(queries, table=TABLE, samples=SAMPLES, groups=()):
        (tmp_path / "quant.csv").write_text(table)
        (tmp_path / "samples.tsv").write_text(samples)
        return Study.read(queries, tmp_path / "quant.csv", tmp_path / "samples.tsv", groups)

    return read


def test_means_blanks_and_what_is_unmatched(read):
    ids = ["2", "1", "1", "9", "4", None]
    study = read(spectra([200.1, 100.05, 100.05, 500, 444, 90], feature_id=ids, charge=[1] * 6))
    assert study.links.rows.tolist() == [1, 0, 0, -1, -1, -1]
    quantities = study.quantities(taken=["c1"])
    assert quantities["c1 (sample)", "t2"].rows() == [(10, None), (10, 20), (0, 0), (1, 4)]
    assert quantities["mean_control"].to_list() == [15, 15, 0, 1.5]
    assert quantities["mean_treated"].to_list() == [0, 15, 0, 3.5]
    # Against the mean of all samples, the blank would explain the first too.
    assert quantities["in_blank"].to_list() == [False, True, True, False]
    assert quantities["blank_share"].to_list() == [0.2667, 0.4, 1, 0]
    assert study.unmatched["kind", "id"].rows() == [
        *[("spectrum", "9"), ("spectrum", "4"), ("spectrum", "6")],
        *[("sample", "lost.mzML"), ("feature", "3"), ("feature", "4")],
    ]
    assert "m/z 300.151" in study.unmatched["reason"][1]
    assert "9, 4, 6" in study.cautions()[0]
    assert study.spectra.metadata["adduct", "polarity", "charge", "retention_time"].rows()[:2] == [
        (None, "negative", -1, 120),
        ("[M-H]-", "negative", -1, 60),
    ]


@pytest.mark.parametrize(
    "other",
    [
        spectra([150.0, 250.0, 300.15], feature_id=["1", "2", "3"]),
        spectra([100.05, 200.1], feature_id=["1", "2"], retention_time=[500.0, 900.0]),
        spectra([100.05], feature_id=["77"]),
    ],
)
def test_the_table_of_another_export_is_refused(read, other):
    with pytest.raises(InputError, match="from the same feature list"):
        read(other)


@pytest.mark.parametrize(
    "times", [{"retention_time": [301.0, 179, 60, 60]}, {"retentiontime": ["5", "3", "1", "1"]}]
)
def test_spectra_without_feature_ids_are_matched_by_mz_and_time(read, times):
    study = read(spectra([300.15, 300.151, 100.052, 200.1], **times))
    assert study.spectra.column("feature_id").to_list() == ["4", "3", "1", None]


def test_a_table_without_ids_is_matched_by_mz_and_time(read):
    queries = spectra([300.15, 100.05], feature_id=["1", "2"], retention_time=[181.0, 60])
    study = read(queries, "mz,rt,c1\nDa,min,\n100.05,1,5\n300.15,3,6\n")
    assert study.links.rows.tolist() == [1, 0]
    assert study.table.features["feature_id", "retention_time"].row(1) == ("300.15/3", 180)


@pytest.mark.parametrize("times", [(2, 10), (120, 600)])
def test_the_spectra_tell_the_unit_of_a_plain_tables_times(read, times):
    table = "id,rt,c1\nFT01,{},5\nFT02,{},6\n".format(*times)
    study = read(spectra([100.0], feature_id=["1"], retention_time=[118.0]), table)
    assert study.table.features["retention_time"].to_list() == [120, 600]
    study = read(spectra([100.0], feature_id=["1"]), table)
    assert study.table.features["retention_time"].to_list() == [None, None]


def test_which_columns_make_groups():
    names = ["a", "b", "c", "d", "e", "f"]
    table = pl.DataFrame(
        {
            "kind": ["sample"] * 5 + ["blank"],
            "batch": list("112233"),
            "age": ["30", "30", "41", "52", "63", "NA"],
            "platelets": ["fat", "fat", "lean", "lean", "lean", "NA"],
        }
    )
    design = Design.of(names, [table])
    assert list(design.groupings) == ["platelets", "kind"]
    assert design.main == {"fat": [0, 1], "lean": [2, 3, 4]}
    assert list(Design.of(names, [table], ["Batch"]).groupings) == ["batch"]
    gnps = table.rename({"kind": "ATTRIBUTE_kind"})
    assert list(Design.of(names, [gnps]).groupings) == ["kind"]
    with pytest.raises(InputError, match=r"no column 'sex'\. Choose from: kind, batch"):
        Design.of(names, [table], ["sex"])


@pytest.mark.parametrize(
    ("names", "columns", "blanks"),
    [
        ("a b c", {"type": ["Process_Blank", "non-blank", "blanket"]}, [0]),
        ("a b c", {"blank": ["no", "Yes", None]}, [1]),
        ("a b c", {"blank_id": ["blank1", "blank1", None], "site": ["x", "y", "Blank"]}, [2]),
        ("a BLK_1 MeOHBlank2", {}, [1, 2]),
        ("a_blank b c", {"type": ["sample", "sample", "blank"]}, [2]),
        ("a b c", {"type": ["x", "y", "z"]}, []),
    ],
)
def test_which_samples_are_blanks(names, columns, blanks):
    design = Design.of(names.split(), [pl.DataFrame(columns)])
    assert np.flatnonzero(design.blanks).tolist() == blanks


def test_a_standard_does_not_lift_a_feature_above_the_blank():
    design = Design.of(["a", "b", "c"], [pl.DataFrame({"type": ["Sample", "Standard", "Blank"]})])
    assert design.blank_shares(np.array([[10.0, 1000, 10]])).tolist() == [1]


@pytest.mark.filterwarnings("ignore:Skipped")
def test_the_real_study_against_pandas(shared):
    import pandas as pd

    folder = shared / "studies"
    study = Study.read(
        spectile.read(folder / "dom.mgf.gz"), folder / "dom-quant.csv", folder / "dom-samples.txt"
    )
    samples = pd.read_csv(folder / "dom-samples.txt", sep="\t")
    areas = pd.read_csv(folder / "dom-quant.csv")[samples["filename"] + " Peak area"]
    means = areas.T.groupby(samples["ATTRIBUTE_Sample"].to_numpy()).mean().T
    quantities = study.quantities()
    for group in means:
        np.testing.assert_allclose(quantities[f"mean_{group}"], means[group], rtol=1e-9)
    explained = 3 * means["PPL"] > means.drop(columns="PPL").max(axis=1)
    assert quantities["in_blank"].to_list() == explained.to_list()
    assert (study.links.rows >= 0).all()
