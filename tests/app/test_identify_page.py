"""The first page in a browser, against `spectile identify`."""

import re

import polars as pl
import pytest

import spectile
from spectile.formats.writing import write_spectra
from tests.app.browser import column, run_command, saved, shown_command, upload
from tests.support.study_inputs import write_study

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    write_study(folder := tmp_path_factory.mktemp("study"))
    return folder


def test_a_study_is_named_at_any_error_rate_with_evidence_and_abundances(
    visit, app, study, tmp_path
):
    page = visit(app.url)
    page.get_by_text("Feature table, samples and ladder").click()
    tables = {"table": study / "study_quant.csv", "samples": study / "samples.tsv"}
    upload(page, queries=study / "study.mgf", library=study / "standards.msp", **tables)
    page.click("#identify")
    page.check("#accepted_only")
    result = spectile.identify.quietly(study / "study.mgf", study / "standards.msp", **tables)
    accepted = {fdr: result.at(fdr).table()["level"].count() for fdr in (0.05, 0)}
    assert accepted[0] < accepted[0.05]
    expect(page.locator("#features tbody tr")).to_have_count(accepted[0.05])
    page.fill("#fdr", "0")
    expect(page.locator("#features tbody tr")).to_have_count(accepted[0])
    expect(page.locator("#identify_old")).to_be_empty()

    page.get_by_role("slider", name="Error rate").fill("20")
    command = shown_command(page, "identify_command", "--fdr 0.2")
    run_command(command, study, "--out", tmp_path)
    written = (tmp_path / "identifications.csv").read_bytes()
    assert saved(page, "features_csv").read_bytes() == written

    feature = result.at(0.2).table().drop_nulls("name").row(5, named=True)
    page.fill("#features_filter", feature["query_id"])
    expect(page.locator("#verdict")).to_contain_text(f"{feature['query_id']}: {feature['name']},")
    expect(column(page, "candidates", "Score").first).to_have_text(f"{feature['score']:.3f}")
    page.get_by_alt_text(
        f"Mirror plot of {feature['query_id']} against {feature['library_id']}"
    ).wait_for()
    page.get_by_alt_text("Structure").wait_for()
    means = result.abundances.filter(feature_id=feature["feature_id"]).select(pl.col("^mean_.*$"))
    expect(page.locator("#abundances td.number")).to_have_text([f"{n:.3g}" for n in means.row(0)])

    page.get_by_text("Show the report").click()
    page.frame_locator("#output iframe").get_by_text("At an error rate of 20 %").wait_for()


def test_a_feature_without_a_name_gets_formulas_and_analogues(visit, app, files, tmp_path):
    page, library = visit(app.url), spectile.read(files / "library.msp")
    query, formulas = library[20], library.column("formula")
    write_spectra(library[(formulas != formulas[20]).to_numpy()], tmp_path / "others.msp")
    upload(page, library=tmp_path / "others.msp")
    page.get_by_label("Pasted peaks").check()
    page.fill("#precursor", str(query.precursor_mz[0]))
    page.select_option("#pasted_polarity", "positive")
    page.fill("#peaks", "\n".join(f"{mz} {intensity}" for mz, intensity in query.peaks(0)))
    expect(page.locator("#verdict")).to_contain_text("not named")
    expect(page.locator("#unknown td").first).to_have_text(query.column("formula")[0])
    page.get_by_text("Find analogues and substructures").click()
    expect(page.locator("#unknown figcaption").first).to_contain_text("Tanimoto")


def test_a_family_is_explored_in_the_app_and_from_a_file(visit, app, files, tmp_path):
    page = visit(app.url)
    upload(page, queries=files / "library.msp", library=files / "queries.mgf")
    page.click("#identify")
    edges = spectile.network.quietly(files / "library.msp", workers=1).edges
    start = edges["source"][0]
    linked = edges.filter((pl.col("source") == start) | (pl.col("target") == start))
    page.fill("#features_filter", start)
    expect(page.locator("#verdict")).to_contain_text(f"{start}:")
    page.get_by_text("Link the queries into a network").click()
    family = edges.filter(component=edges["component"][0])
    expect(page.locator("#family line")).to_have_count(family.height)
    expect(page.locator("#family .about td button")).to_have_count(linked.height)

    page.locator("#family .about td button").first.click()
    other = page.locator("#family dd").first.inner_text()
    assert other in {*linked["source"], *linked["target"]} - {start}
    page.get_by_text("Show this feature").click()
    expect(page.locator("#verdict")).to_contain_text(f"{other}:")

    offline = saved(page, "explorer").rename(tmp_path / "explorer.html")
    page = visit(offline.as_uri(), awaited="Molecular network of library.msp")
    page.get_by_role("searchbox").fill(start)
    expect(page.locator("line")).to_have_count(family.height)
    expect(page.locator("dd").first).to_have_text(start)


def test_pasted_peaks_are_answered_without_a_click_and_replace_nothing(page, files):
    page.click("#identify")
    expect(page.locator("#identify_status")).to_contain_text("of 40 features")
    page.fill("#features_filter", "sample peak 3")
    expect(column(page, "features", "Query")).to_have_text(["3"])
    query = spectile.read(files / "queries.mgf")[9]
    page.get_by_label("Pasted peaks").check()
    page.fill("#precursor", str(query.precursor_mz[0]).replace(".", ","))
    page.fill("#peaks", "m/z\tIntensity\n" + "\n".join(f"{a}\t{b}" for a, b in query.peaks(0)))
    expect(column(page, "candidates", "Candidate").first).to_have_text("compound 9")
    expect(page.locator("#identify_status")).to_contain_text(re.compile("of 1 feature"))
    expect(page.locator("#verdict")).to_contain_text("pasted:")
    page.get_by_label("Files", exact=True).check()
    expect(page.locator("#identify_status")).to_contain_text("of 40 features")
    expect(page.locator("#identify_old")).to_be_empty()
