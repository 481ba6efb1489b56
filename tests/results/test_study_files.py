"""What `identify` writes for a study: abundances, mzTab-M, GNPS's table and the report."""

import base64
import csv
import re
import shutil
import sys
from dataclasses import replace
from xml.etree import ElementTree

import polars as pl
import pytest
from click.testing import CliRunner
from pyteomics.mztab import MzTab

import spectile
from spectile.cli import main
from spectile.errors import InputError
from tests.support import study_inputs
from tests.support.mztab_rules import read_specification, validate
from tests.support.study_inputs import CONTAMINANTS, SAMPLES, WITHOUT_SPECTRUM

AWKWARD = '=1+1 | <script>"x",\ty'


@pytest.fixture(scope="module")
def specification(shared):
    return read_specification(shared / "interop/mzTab_m_2_0_schema.adoc")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    study_inputs.write_study(folder)
    files = "study.mgf standards.msp --table study_quant.csv --samples samples.tsv --out out"
    arguments = [word if word[0] == "-" else str(folder / word) for word in files.split()]
    done = CliRunner().invoke(main, ["identify", *arguments, "--workers", "1"])
    assert done.exit_code == 0, done.output
    return folder


def rows_of(path, delimiter=","):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def named_in(folder):
    rows = rows_of(folder / "out/identifications.csv")
    return {row["feature_id"]: row for row in rows if row["level"] == "putative compound"}


def test_abundances_have_every_feature_under_its_name(folder):
    rows, given = rows_of(folder / "out/abundances.csv"), rows_of(folder / "study_quant.csv")
    assert [row["feature_id"] for row in rows] == [row["row ID"] for row in given]
    for row, own in zip(rows, given, strict=True):
        areas = [float(own[f"{sample} Peak area"]) for sample in SAMPLES]
        assert [float(row[sample]) for sample in SAMPLES] == areas
        assert float(row["mean_treated"]) == pytest.approx(sum(areas[3:6]) / 3)
        assert (row["in_blank"] == "true") == (row["feature_id"] in CONTAMINANTS)
        assert row["name"] in ("", f"Compound {row['feature_id']}")
    assert {row["feature_id"] for row in rows if row["name"]} == named_in(folder).keys()
    assert len(named_in(folder)) >= 10
    assert rows[-1]["reason"] == "the feature has no fragment spectrum"
    assert [row["id"] for row in rows_of(folder / "out/unmatched.csv")] == [WITHOUT_SPECTRUM]


def test_the_tables_adduct_is_evidence(folder, tmp_path):
    def probabilities(adduct):
        quant = study_inputs.quant().with_columns(pl.lit(adduct, pl.String).alias("best ion"))
        quant.write_csv(tmp_path / "quant.csv")
        inputs = study_inputs.features(), study_inputs.library()
        found = spectile.identify(*inputs, table=tmp_path / "quant.csv", workers=1)
        return found.abundances["probability"].head(study_inputs.IN_LIBRARY)

    assert (probabilities("[M+Na]+") < probabilities("[M+H]+")).all()


def test_samples_need_a_table(folder):
    with pytest.raises(InputError, match="`samples` needs a `table`"):
        spectile.identify(folder / "study.mgf", folder / "standards.msp", samples=folder / "out")


def test_mztab_follows_the_specification(folder, specification):
    metadata, tables = validate(folder / "out/results.mztab", specification)
    assert [metadata[f"assay[{n}]"] for n in range(1, 8)] == list(SAMPLES)
    assert metadata["study_variable[2]-assay_refs"] == "assay[4]|assay[5]|assay[6]"
    for row in tables["SME"]:
        error = float(row["exp_mass_to_charge"]) / float(row["theoretical_mass_to_charge"]) - 1
        assert 1e6 * error == pytest.approx(float(row["opt_global_ppm_error"]), abs=0.02)
        assert row["adduct_ion"] == "[M+H]1+"


def test_pyteomics_reads_the_same_values_from_mztab(folder):
    parsed = MzTab(str(folder / "out/results.mztab"))
    assert parsed.variant == "M"
    molecules, features = parsed.small_molecule_table, parsed.small_molecule_feature_table
    abundances = pl.read_csv(folder / "out/abundances.csv")
    assert molecules["abundance_assay[4]"].tolist() == abundances["treated_1.mzML"].to_list()
    assert molecules["abundance_study_variable[1]"].tolist() == abundances["mean_control"].to_list()
    assert features["retention_time_in_seconds"].tolist() == abundances["retention_time"].to_list()
    named = molecules[molecules["reliability"] == 2]
    assert named["chemical_name"].tolist() == abundances["name"].drop_nulls().to_list()
    controls = abundances.select(pl.col("^control.*$")).to_numpy()
    variation = controls.std(axis=1, ddof=1) / controls.mean(axis=1)
    assert molecules["abundance_variation_study_variable[1]"].tolist() == pytest.approx(variation)


@pytest.mark.parametrize(
    ("old", "new", "rule"),
    [
        (r"MTD\tdatabase\[1\]-version.*\n", "", "mandatory"),
        (r"\[M\+H\]1\+", "M+H", "is no Regex"),
        (r"SMF\t1\t\d+", "SMF\t1\t999", "SME_ID_REFS"),
        (r"\tlib:", "\t", "prefix"),
        (r"\tsmiles\tinchi", "\tinchi\tsmiles", "columns"),
        (r"\[MS, MS:1001031, spectral library search, \]", "null", "may not be null"),
        (r"\tCompound 1\t", "\ta|b\t", "list lengths"),
    ],
)
def test_the_validator_can_fail(folder, specification, tmp_path, old, new, rule):
    text = (folder / "out/results.mztab").read_text()
    (tmp_path / "bad.mztab").write_text(re.sub(old, new, text))
    with pytest.raises(AssertionError, match=rule):
        validate(tmp_path / "bad.mztab", specification)


def test_the_gnps_table_has_the_real_columns(folder, shared):
    rows, named = rows_of(folder / "out/gnps.tsv", "\t"), named_in(folder)
    [real, *_] = rows_of(shared / "interop/gnps-library-hits.tsv", "\t")
    assert list(rows[0]) == [*real, "probability", "q_value"]
    assert [row["#Scan#"] for row in rows] == list(named)
    for row in rows:
        own = named[row["#Scan#"]]
        assert (row["Compound_Name"], row["SpectrumID"]) == (own["name"], own["library_id"])
        assert (row["Adduct"], row["IonMode"]) == (real["Adduct"], real["IonMode"])
        assert float(row["SpecMZ"]) - float(row["ExactMass"]) == pytest.approx(1.0073, abs=0.003)


def test_the_report_draws_every_accepted_match(folder):
    page = (folder / "out/report.html").read_text()
    accepted = [row for row in rows_of(folder / "out/identifications.csv") if row["level"]]
    drawings = re.findall(r'alt="([^"]*)" src="data:image/svg\+xml;base64,([^"]+)', page)
    assert [name for name, _ in drawings].count("Mirror plot") == len(accepted) > 0
    for _, content in drawings:
        assert ElementTree.fromstring(base64.b64decode(content)).tag.endswith("svg")
    assert 1 < float(re.search(r"lie \+([0-9.]+) ppm", page)[1]) < 2
    assert "Stereoisomers" in page
    assert len(page) < 20_000 + 5_000 * len(accepted)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_file_names_that_are_not_utf8(folder, tmp_path, specification):
    names = "study.mgf", "standards.msp", "study_quant.csv"
    queries, library, table = (shutil.copy(folder / n, tmp_path / f"\udce9{n}") for n in names)
    spectile.identify(queries, library, table=table, out=tmp_path / "out", workers=1)
    metadata, _ = validate(tmp_path / "out/results.mztab", specification)
    assert metadata["database[1]-uri"] == "file:///%E9standards.msp"


def test_of_too_many_matches_the_least_sure_are_drawn(monkeypatch):
    monkeypatch.setattr("spectile.reports.identification.DRAWN_MATCHES", 3)
    found = spectile.identify(study_inputs.features(), study_inputs.library(), workers=1)
    monkeypatch.setattr("spectile.reports.identification.MATCHES_A_FOLD", 2)
    page = found.page().html()
    drawn = re.findall(r"<h4>(\d+): ", page)
    assert page.count('loading="lazy" alt="Mirror plot"') == 1  # that of the closed fold
    least_sure = found.table().drop_nulls("level").sort("probability")["feature_id"][:3]
    assert sorted(drawn) == sorted(least_sure)


def test_isomers_and_awkward_names_stay_valid(tmp_path, specification):
    own = study_inputs.library().with_columns(name=pl.col("name") + AWKWARD)
    twins = own[:20].with_columns(
        id="twin " + pl.col("id"),
        name="Twin of " + pl.col("name"),
        inchikey="TWIN" + pl.col("inchikey").str.slice(4),
    )
    names = [f"{AWKWARD} {number}" for number in range(3)] + ["level"]
    table = pl.DataFrame({"id": ["1", "2", "77"], **dict.fromkeys(names, (1.5, None, 1e21))})
    table.write_csv(tmp_path / "t.csv")
    inputs = study_inputs.features(), spectile.Spectra.concatenate([own, twins])
    found = spectile.identify.quietly(*inputs, table=tmp_path / "t.csv", out=tmp_path, workers=1)
    metadata, tables = validate(tmp_path / "results.mztab", specification)
    assert metadata["study_variable[1]"] == "undefined"
    isomers = [row for row in tables["SML"] if row["reliability"] == "3"]
    assert len(isomers) == (found.table()["level"] == "isomers").sum() > 0
    assert any(row["chemical_name"].count("|") == 1 for row in isomers)
    assert len(tables["SML"]) == study_inputs.COMPOUNDS  # nothing gives the m/z of 77
    assert found.abundances["level (sample)"].to_list() == [1.5, None, 1e21]
    assert "<script>" not in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("shift", [0, 3.3])
def test_without_a_table_or_any_match_the_files_are_valid(tmp_path, specification, shift):
    queries = study_inputs.features()[:3]
    queries = replace(queries, precursor_mz=queries.precursor_mz + shift)
    spectile.identify.quietly(queries, study_inputs.library(), out=tmp_path, workers=1)
    _, tables = validate(tmp_path / "results.mztab", specification)
    assert (len(tables["SMF"]), bool(tables["SME"])) == (3, not shift)
    assert not (tmp_path / "abundances.csv").exists()
