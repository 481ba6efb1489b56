"""Slips, reloads and changes lose nothing, and nothing old looks current."""

import pytest

from tests.app.browser import column, go_to, shown_command, upload

expect = pytest.importorskip("playwright.sync_api").expect


def test_a_result_keeps_its_command_through_changes_slips_and_a_reload(searched, files, tmp_path):
    page, old = searched, searched.locator("#search_old")
    command = shown_command(page, "search_command", "--open")
    column(page, "hits", "Rank").nth(2).click()
    page.fill("#set_tolerance", "wide")
    page.click("#search")
    expect(page.locator("#search_status")).to_contain_text("tolerance must be a distance")
    page.fill("#set_tolerance", "20 ppm")
    expect(old).to_contain_text("settings have changed")

    (tmp_path / "broken.mgf").write_text("BEGIN IONS\nTITLE=a\nEND IONS\n")
    page.set_input_files("#queries", tmp_path / "broken.mgf")
    expect(page.locator("#queries_status")).to_contain_text("broken.mgf holds no usable spectrum")
    expect(page.locator("#queries_status")).to_contain_text("Still in use: 40 spectra in queries")
    (tmp_path / "large.mgf").write_bytes(bytes(1_000_001))
    page.set_input_files("#library", tmp_path / "large.mgf")
    page.get_by_text("The limit is 1 MB").wait_for()

    page.reload()
    expect(page.locator("#set_tolerance")).to_have_value("20 ppm")
    expect(page.locator("#library_status")).to_contain_text("80 spectra in library.msp")
    expect(page.locator("#hits .chosen")).to_have_attribute("data-value", "2")
    expect(old).to_contain_text("settings have changed")
    page.fill("#set_tolerance", "")
    expect(old).to_be_empty()

    upload(page, queries=files / "first half.mgf")
    expect(old).to_contain_text("of queries.mgf in library.msp, and the files have changed")
    assert shown_command(page, "search_command", "--open") == command
    page.fill("#hits_filter", "33")
    page.get_by_alt_text("Mirror plot of 33 against").wait_for()


def test_a_search_waits_for_an_upload_and_a_cut_off_file_is_a_warning(page, files, tmp_path):
    content, held = (files / "queries.mgf").read_text(), []
    (tmp_path / "cut.mgf").write_text(content[: content.index("END IONS") + 60])
    go_to(page, "Search")
    page.route("**/upload/*", lambda route: held.append(route))
    with page.expect_request("**/upload/*"):
        page.set_input_files("#queries", tmp_path / "cut.mgf")
    page.click("#search")
    page.get_by_text("Waiting for the files").wait_for()
    held[0].continue_()
    expect(page.locator("#search_status")).to_contain_text("1 of 2 queries have a hit")
    expect(page.locator("#queries_status").get_by_text("cut.mgf is cut off")).to_be_visible()


def test_work_is_one_tabs_alone_and_is_deleted_in_time(page, visit, app, files, tmp_path):
    other = page.context.new_page()
    other.add_init_script("""sessionStorage.controls = '{"values": [["workspace", "guess"]]}'""")
    other.goto(app.url)
    other.get_by_text("This tab's files and results are gone").wait_for()
    named = [{"name": "queries.mgf", "size": 1, "datapath": str(files / "queries.mgf")}]
    other.evaluate("files => Shiny.setInputValue('queries', files)", named)
    other.click("#identify")
    expect(other.locator("#identify_status")).to_contain_text("Upload the queries first")
    assert other.input_value("#workspace") not in ("guess", page.input_value("#workspace"))

    (tmp_path / "private.csv").write_text("id,a\n1,2\n")
    upload(page, table=tmp_path / "private.csv")
    page.goto("about:blank")
    assert list(app.temporary.rglob("private.csv"))
    for _ in range(600):
        if not list(app.temporary.rglob("private.csv")):
            break
        page.wait_for_timeout(100)
    page.goto(app.url)
    page.get_by_text("This tab's files and results are gone").wait_for()
    assert not list(app.temporary.rglob("private.csv"))
    expect(page.locator("#queries_status")).to_be_empty()
