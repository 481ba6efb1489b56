"""The pages that show reports."""

import json
import re
import shutil
from zipfile import ZipFile

import polars as pl
import pytest

import spectile
from spectile.formats.outputs import write_table
from spectile.formats.writing import write_spectra
from spectile.results.record import Record
from tests.app.browser import column, go_to, saved, upload
from tests.app.conftest import HOSTILE

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture
def tuning(page, files, tmp_path):
    """The Tune page, with queries that are named by their compounds."""
    library = spectile.read(files / "library.msp")
    write_spectra(library[::2], tmp_path / "standards.mgf")
    write_spectra(library[1::2], tmp_path / "others.msp")
    upload(page, queries=tmp_path / "standards.mgf", library=tmp_path / "others.msp")
    go_to(page, "Tune")
    page.select_option("#set_open", "true")
    page.fill("#set_tolerance", "10")  # so that the settings make a difference
    return page


def test_a_cancelled_tuning_can_be_used_saved_and_opened(tuning, files, tmp_path):
    page, report = tuning, tuning.frame_locator("#findings iframe")
    page.fill("#grid_mz_power", "0,25, 0,5")
    page.click("#tune")
    expect(page.locator("#tune_status .problem")).to_contain_text("0,25")
    for name in ("mz_power", "intensity_power"):
        page.fill(f"#grid_{name}", ", ".join(str(step / 50) for step in range(90)))
    page.dblclick("#tune")
    page.get_by_text("best top-1 accuracy so far").wait_for()
    page.reload()
    page.get_by_text("best top-1 accuracy so far").wait_for()
    page.click("#cancel")
    report.get_by_text("Accuracy on the held-out compounds").wait_for()
    expect(report.locator("body")).to_contain_text(re.compile("stopped", re.I))

    archive = shutil.copy(saved(page, "zip"), tmp_path / "tuning.zip")
    with ZipFile(archive) as packed:
        assert packed.read("tuning/best.toml") == saved(page, "best").read_bytes()
        assert 0 < pl.read_csv(packed.read("tuning/trials.csv")).height < 90**2
        assert str(tmp_path.parent) not in packed.read("tuning/settings.json").decode()
    tuned = report.get_by_text(re.compile("^Tuned: ")).inner_text().removeprefix("Tuned: ")
    page.click("#use")
    expect(page.locator("#method")).to_have_text(f"In use: {tuned[:-1]}")

    go_to(page, "Tune")
    upload(page, queries=files / "first half.mgf")
    expect(page.locator("#tune_old")).to_contain_text("files have changed")
    expect(page.locator("#use")).to_be_hidden()
    go_to(page, "Results")
    page.set_input_files("#output_files", archive)
    page.frame_locator("#output iframe").get_by_text("Queries: standards.mgf").wait_for()


def test_results_show_the_report_and_follow_a_rerun(visit, app, files):
    folder, library = app.results / "evaluation", spectile.read(files / "library.msp")
    spectile.evaluate.quietly(library[::2], library[1:40:2], "cosine", out=folder, workers=1)
    page = visit(app.url)
    go_to(page, "Results")
    page.select_option("#folder", "evaluation")
    report = page.frame_locator("#output iframe")
    report.get_by_text("20 of the queries are of a compound that the library lacks").wait_for()
    plot = report.get_by_role("img").first
    width, picture = plot.bounding_box()["width"], plot.get_attribute("src")
    plot.click()
    assert plot.bounding_box()["width"] > 1.3 * width

    spectile.evaluate.quietly(library[::2], library[1::2], "jaccard", out=folder, workers=1)
    page.get_by_role("button", name="Refresh").click()
    expect(plot).not_to_have_attribute("src", picture)
    expect(page.locator("#view option").nth(1)).to_have_text("accuracy.csv")
    page.select_option("#view", "accuracy.csv")
    expect(column(page, "cells", "method").first).to_have_text("jaccard")


def test_results_show_only_listed_or_uploaded_runs_and_run_none_of_them(visit, app, tmp_path):
    for folder, name in ((app.results / "a", HOSTILE[0]), (tmp_path, HOSTILE[1])):
        folder.mkdir(exist_ok=True)
        record = Record("evaluate", {"queries": HOSTILE[2]}).content()
        (folder / "settings.json").write_text(json.dumps(record))
        write_table(pl.DataFrame({"name": [name]}), folder / "accuracy.csv")
    (app.results / "link").symlink_to(tmp_path)
    (app.results / "a" / "linked.csv").symlink_to(tmp_path / "accuracy.csv")
    page = visit(app.url)
    go_to(page, "Results")
    page.frame_locator("#output iframe").get_by_text(f"Queries: {HOSTILE[2]}").wait_for()
    expect(page.locator("#output iframe")).to_have_attribute("sandbox", "")
    expect(page.locator("#view option")).to_have_text(["The report", "accuracy.csv"])
    assert "link" not in page.locator("#folder").inner_text()
    for path in (str(tmp_path), "link"):
        page.evaluate("path => send('folder', path)", path)
    page.select_option("#view", "accuracy.csv")
    expect(column(page, "cells", "name")).to_have_text([HOSTILE[0]])

    page.set_input_files("#output_files", tmp_path / "accuracy.csv")
    page.get_by_text("The upload has no settings.json").wait_for()
    expect(column(page, "cells", "name")).to_have_text([HOSTILE[0]])
    page.set_input_files("#output_files", [tmp_path / "settings.json", tmp_path / "accuracy.csv"])
    expect(column(page, "cells", "name")).to_have_text([HOSTILE[1]])
