"""The raw search and Compare in a browser, against what their own commands give."""

import json
import re

import polars as pl
import pytest

import spectile
from spectile.formats.writing import write_spectra
from tests.app.browser import NARROW, column, go_to, run_command, saved, shown_command, upload
from tests.app.conftest import HOSTILE, changed

expect = pytest.importorskip("playwright.sync_api").expect


def test_hits_equal_the_commands_and_each_has_its_plot(searched, files, app, tmp_path):
    page = searched
    assert not [path for path in app.temporary.rglob("*") if path.suffix in (".mgf", ".msp")]
    command = shown_command(page, "search_command", "--open")
    run_command(command, files, "--out", tmp_path / "hits.csv")
    assert saved(page, "hits_csv").read_bytes() == (tmp_path / "hits.csv").read_bytes()
    hits = pl.read_csv(tmp_path / "hits.csv").filter(rank=1)
    assert hits["name"][1] == "'=1+1"

    page.check("#best_only")
    expect(page.locator("#hits .pager")).to_contain_text("of 40")
    for place, name in enumerate(HOSTILE):
        expect(column(page, "hits", "Compound").nth(place)).to_have_text(name)
        column(page, "hits", "Compound").nth(place).click()
        expect(page.locator("#hit h6")).to_have_text(name)
    page.keyboard.press("ArrowDown")
    hit = hits.row(3, named=True)
    page.get_by_alt_text(f"Mirror plot of 4 against {hit['library_id']}", exact=True).wait_for()
    page.get_by_alt_text("Structure").wait_for()
    link = page.get_by_role("link", name="PubChem").get_attribute("href")
    assert link == f"https://pubchem.ncbi.nlm.nih.gov/#query={hit['inchikey']}"

    plot = page.locator("#hit_plot .mirror")
    plot.scroll_into_view_if_needed()
    (panel,), box = json.loads(plot.get_attribute("data-panels")), plot.bounding_box()
    assert sum("matches" in text for *_, text in panel["peaks"]) == 2 * hit["matched_peaks"]
    x, y, text = panel["peaks"][0]
    page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
    expect(plot.locator(".tip")).to_have_text(text)
    page.mouse.down()
    page.mouse.move(box["x"] + (x - 0.1) * box["width"], box["y"] + 100)
    page.mouse.up()
    page.get_by_text("Double-click to see all peaks").wait_for()
    high = json.loads(plot.get_attribute("data-panels"))[0]["span"][1]
    assert high == pytest.approx(float(re.search(r"[\d.]+", text)[0]), abs=1)
    assert saved(page, "hit_plot_png").read_bytes().startswith(b"\x89PNG")


def test_filters_find_a_query_by_name_id_or_number_and_limits_are_understood(searched, files):
    page, queries = searched, spectile.read(files / "queries.mgf")
    hits = spectile.search(queries, files / "library.msp", open=True).table()
    typed = {"Sample Peak 3": "3", "7": "7", f"{queries.precursor_mz[11]:.3f}": "12"}
    for text, query in typed.items():
        page.fill("#hits_filter", text)
        rows = hits.filter(query_id=query).height
        expect(column(page, "hits", "Query")).to_have_text([query] * rows)

    page.fill("#hits_filter", "")
    page.fill("#least_score", ">0,6")
    passing = hits.filter(pl.col("score") > 0.6).height
    expect(page.locator("#hits .pager")).to_contain_text(re.compile(rf"of {passing}\b"))
    page.fill("#least_score", "high")
    page.get_by_text("The least score must be a number").wait_for()


def test_the_arrow_keys_cross_pages_and_sorting_stays_put(searched):
    page = searched
    page.set_viewport_size({"width": 1000, "height": 800})
    chosen, rows = page.locator("#hits .chosen"), page.locator("#hits .rows")
    page.get_by_role("button", name="Next").click()
    expect(chosen).to_have_attribute("data-value", "100")
    for key, row in (("ArrowDown", 101), ("ArrowUp", 100), ("ArrowUp", 99), ("ArrowDown", 100)):
        page.keyboard.press(key)
        expect(chosen).to_have_attribute("data-value", str(row))

    heading = page.locator("#hits th").last
    heading.scroll_into_view_if_needed()
    heading.get_by_role("button").click()
    expect(heading).to_have_attribute("aria-sort", "ascending")
    expect(heading).to_be_in_viewport()
    assert rows.evaluate("rows => rows.scrollLeft") > 100


def test_settings_are_followed_or_refused_and_show_their_units(page, files):
    go_to(page, "Search")
    method = page.locator("#method")
    page.select_option("#similarity", "cosine")
    page.select_option("#set_open", "false")
    expect(method).to_contain_text(re.compile("cosine.*precursors within"))
    page.select_option("#set_open", "true")
    page.fill("#set_precursor_tolerance", "5 ppm")
    expect(method.locator(".problem")).to_contain_text("precursor")
    page.fill("#set_precursor_tolerance", "")
    page.get_by_text("Preprocessing and scoring").click()
    page.fill("#set_max_peaks", "1e30")
    page.click("#search")
    expect(page.locator("#search_status .problem")).to_contain_text("max_peaks must be")

    labels = page.locator("aside .settings:has([id^=set_]) label:has(+ input[type=text])")
    without_unit = [text for text in labels.all_text_contents() if not re.search(r"\(|m/z", text)]
    assert without_unit == ["Adduct"]


def test_the_command_for_several_files_and_listed_ids_runs(page, files, tmp_path):
    go_to(page, "Search")
    page.set_input_files("#queries", [files / "first half.mgf", files / "second half.mgf"])
    ids = spectile.read(files / "library.msp").metadata["id"].gather([0, 70])
    page.get_by_text("Candidates", exact=True).click()
    page.fill("#set_library_ids", ", ".join(ids))
    page.click("#search")
    page.get_by_text("2 of 40 queries have a hit").wait_for()
    command = shown_command(page, "search_command", "second half.mgf")
    run_command(command, files, "--out", tmp_path / "hits.csv")
    assert saved(page, "hits_csv").read_bytes() == (tmp_path / "hits.csv").read_bytes()


def test_long_ids_stay_distinct_and_a_narrow_window_is_usable(visit, app, files, tmp_path):
    queries = spectile.read(files / "queries.mgf")
    start, end = (
        "20240131_QExactive_plasma_batch07_positive.raw controllerType=0 scan=",
        " FTMS" * 9,
    )
    write_spectra(changed(queries, id=start + pl.col("id") + end), tmp_path / "long.mgf")
    page = visit(app.url, NARROW)
    upload(page, queries=tmp_path / "long.mgf", library=files / "library.msp")
    go_to(page, "Search")
    page.click("#search")
    page.check("#best_only")
    cells = column(page, "hits", "Query")
    expect(cells).to_have_count(40)
    assert len(set(cells.all_inner_texts())) == 40
    assert cells.evaluate_all("all => all.every(c => c.scrollWidth <= c.clientWidth)")
    assert cells.first.bounding_box()["width"] < NARROW["width"] / 2

    expect(page.locator("#example")).to_be_hidden()
    assert page.locator("#hit_plot img").bounding_box()["width"] > 0.9 * NARROW["width"]
    assert page.evaluate("document.documentElement.scrollWidth") <= NARROW["width"]
    page.get_by_text("Files and settings").click()
    expect(page.locator("#example")).to_be_visible()


def test_compare_opens_a_hit_as_it_was_scored_and_then_follows_the_settings(
    searched, files, tmp_path
):
    page, score = searched, searched.locator(".measures .best")
    page.fill("#hits_filter", "5")
    column(page, "hits", "Rank").filter(has_text="2").nth(0).wait_for()
    expect(column(page, "hits", "Query").first).to_have_text("5")
    column(page, "hits", "Rank").nth(1).click()
    found = column(page, "hits", "Score").nth(1).inner_text()
    page.select_option("#similarity", "jaccard")
    page.get_by_text("This result is old").wait_for()
    page.get_by_text("Open in Compare").click()
    expect(score).to_contain_text(re.compile(rf"entropy\s+{found}"))

    page.select_option("#similarity", "cosine")
    expect(score).to_contain_text("cosine")
    command = shown_command(page, "compare_command", "cosine")
    assert command[command.index("--query-id") + 1] == "#5"
    printed = run_command(command, files, "--out", tmp_path / "mirror.png")
    expect(score).to_contain_text(re.search(r"Score (\S+)", printed)[1])

    page.select_option("#upper_from", "library")
    page.select_option("#lower_from", "queries")
    expect(page.locator("#upper .pager")).to_contain_text("of 80")
    first = spectile.read(files / "library.msp").metadata["id"][0]
    page.get_by_alt_text(f"Mirror plot of {first} against 1", exact=True).wait_for()
    drawing = saved(page, "pair_plot_svg").read_text()
    assert f"Library {first}" in drawing
    assert "Query 1: sample peak 1" in drawing
