"""`identify`, and its measuring by `evaluate`, as users call them."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import spectile
from scripts.massbank_tasks import at_unit_resolution
from spectile import InputError, Spectra
from spectile.spectra.judging import judged
from tests.support.study_inputs import IN_LIBRARY, features, library, simulated


def identified(queries, references, **options):
    return spectile.identify.quietly(queries, references, workers=1, **options)


@cache
def usual():
    return identified(features(), library())


def right_and_wrong(table):
    named = table.drop_nulls("name")
    right = (named["name"] == "Compound " + named["feature_id"]).sum()
    return right, named.height - right


def test_present_compounds_are_named_and_the_others_get_a_reason(tmp_path):
    usual().save(tmp_path)
    table = pl.read_csv(
        tmp_path / "identifications.csv", schema_overrides={"feature_id": pl.String}
    )
    assert table["feature_id"].to_list() == features().column("id").to_list()
    right, wrong = right_and_wrong(table)
    assert right >= 10
    assert wrong <= 1
    assert (table["level"].is_null() == table["reason"].is_not_null()).all()
    candidates = pl.read_csv(tmp_path / "candidates.csv")
    assert not candidates.select("query_id", "inchikey").is_duplicated().any()
    totals = candidates.group_by("query_id").agg(pl.sum("probability", "absent_isomer"))
    assert (totals["probability"] + totals["absent_isomer"]).max() <= 1 + 1e-5
    assert usual().mass_error == pytest.approx(1.5, abs=0.6)


def test_another_error_rate_is_as_if_it_had_been_asked_for():
    asked = identified(features(), library(), fdr="20%").table()
    assert_frame_equal(usual().at(0.2).table(), asked)
    assert asked["name"].count() > usual().at(0.001).table()["name"].count()


@pytest.mark.parametrize("sort", ["ten standards", "names only", "unit resolution"])
def test_plain_libraries_work(sort):
    queries, references = features(), library()
    if sort == "ten standards":
        references = references[0:20:2]
    elif sort == "names only":
        references = replace(references, metadata=references.metadata.select("id", "name"))
    else:
        random = np.random.default_rng(0)
        queries, references = (at_unit_resolution(judged(s), random) for s in (queries, references))
    right, wrong = right_and_wrong(identified(queries, references, fdr=0.2).table())
    assert right >= 5
    assert wrong <= 2


def test_one_query_is_enough():
    best = usual().table().sort("q_value", nulls_last=True).row(0, named=True)
    assert identified(features()[best["query_row"]], library()).table()["name"][0] == best["name"]


def test_a_precursor_alone_is_never_accepted_even_in_itself():
    alone = Spectra.from_peaks([[(195.0877, 1)]], [195.0877], pl.DataFrame({"name": ["caffeine"]}))
    table = identified(alone, alone, fdr=1).table()
    assert table["level"][0] is None
    assert "precursor alone" in table["reason"][0]


def test_queries_without_any_candidate_keep_their_rows():
    queries = features()[:2].with_columns(precursor_mz=pl.Series([1999.9871, None]))
    result = identified(queries, library())
    assert result.candidates.is_empty()
    assert result.table()["reason"].str.contains("precursor").to_list() == [True, True]


def test_a_spectrum_with_only_a_name_is_no_rival_to_its_own_compound():
    bare = replace(library(), metadata=library().metadata.select("id", "name"))
    both = identified(features(), Spectra.concatenate([library(), bare]))
    assert both.candidates.height == usual().candidates.height


def test_a_shared_mass_error_changes_no_probability():
    shifted = features().with_columns(pl.col("precursor_mz") * (1 + 9e-6))
    chances = (
        result.table()["probability"][:IN_LIBRARY]
        for result in (usual(), identified(shifted, library()))
    )
    np.testing.assert_allclose(*chances, atol=0.02)


def test_a_file_without_a_polarity_takes_that_of_its_strong_matches():
    twin = library()[0].with_columns(
        polarity=pl.lit("negative"), inchikey=pl.lit("A" * 14), name=pl.lit("anion")
    )
    references = Spectra.concatenate([library(), twin])
    result = identified(features().with_columns(polarity=pl.lit(None, pl.String)), references)
    assert any("show it is positive" in note for note in result.notes)
    cation, anion = result.candidates.filter(query_row=0).head(2).rows(named=True)
    assert anion["name"] == "anion"
    assert anion["probability"] < cation["probability"] / 5


def test_another_adduct_counts_against_a_candidate():
    doubted = identified(features().with_columns(adduct=pl.lit("[M+K]+")), library()).table()
    assert (doubted["probability"] < usual().table()["probability"]).all()


def test_evaluate_gives_the_real_error_and_a_model_that_identify_takes(tmp_path):
    standards = simulated()[1::3]
    result = spectile.evaluate.quietly(standards, library(), refit=True, workers=1)
    row = result.identification.errors.filter(model="shipped", fdr=0.2, level="putative compound")
    table = identified(standards, library(), fdr=0.2).table()
    wrong = (table["inchikey"] != standards.column("inchikey")).sum()
    assert row.select("accepted", "wrong").row(0) == (table["name"].count(), wrong)
    result.write_files(tmp_path)
    refitted = identified(standards, library(), confidence=tmp_path / "confidence.json").table()
    assert 0 < (refitted["probability"] - table["probability"]).abs().max() < 0.3
    with pytest.raises(InputError, match="20 compounds"):
        spectile.evaluate.quietly(standards[:5], library(), refit=True, workers=1)


@pytest.mark.parametrize("fdr", [5, -0.1, "low"])
def test_an_error_rate_must_be_a_share(fdr):
    with pytest.raises(InputError, match="a share from 0 to 1"):
        identified(features(), library(), fdr=fdr)


@pytest.mark.slow
def test_the_flow_writes_the_same_tables_and_resumes(tmp_path, cli):
    spectile.write(features(), queries := tmp_path / "features.mgf")
    spectile.write(library(), references := tmp_path / "library.msp")
    identified(queries, references, out=tmp_path / "here")
    for out in ("first", "again"):
        places = "--store", tmp_path / "store.zarr", "--out", tmp_path / out, "--workers", 1
        done = cli("identify", queries, references, *places, check=True)
        for name in ("identifications.csv", "candidates.csv"):
            assert (tmp_path / out / name).read_text() == (tmp_path / "here" / name).read_text()
    assert "Tasks: 0 computed" in done.stdout
