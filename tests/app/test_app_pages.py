"""Each page in a browser, against what its own command line gives."""

import json
import re
import shlex
import shutil
from pathlib import Path
from zipfile import ZipFile

import polars as pl
import pytest

import spectile
from spectile.formats.outputs import write_table
from spectile.results.record import Record
from tests.app.browser import go_to, running_app, upload
from tests.app.conftest import HOSTILE

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture
def page(visit, app, files):
    page = visit(app.url)
    upload(page, queries=files / "queries.mgf", library=files / "library.msp")
    return page


def saved(page, link):
    with page.expect_download() as download:
        page.click(f"#{link}")
    return Path(download.value.path())


def shown_command(page, output, last):
    code = page.locator(f"#{output} code")
    expect(code).to_contain_text(last)
    return shlex.split(code.inner_text())[1:]


def column(page, place, grid="hits"):
    return page.locator(f"#{grid} tbody td:nth-child({place})")


def test_search_click_plot_and_download(page, files, cli, app, tmp_path):
    assert not [path for path in app.temporary.rglob("*") if path.suffix in (".mgf", ".msp")]
    page.select_option("#set_open", "true")
    page.fill("#set_tolerance", "20 ppm")
    page.click("#search")
    expect(page.locator("#search_status")).to_contain_text("40 of 40 queries have a hit")

    command = shown_command(page, "search_command", "20 ppm")
    assert cli(*command, "--out", tmp_path / "hits.csv", cwd=files).returncode == 0
    assert saved(page, "hits_csv").read_bytes() == (tmp_path / "hits.csv").read_bytes()
    hits = pl.read_csv(tmp_path / "hits.csv")
    assert "'=1+1" in hits["name"]
    assert "=1+1" not in hits["name"]

    page.check("#best_only")
    expect(page.locator("#hits .pager")).to_contain_text("of 40")
    for place, name in enumerate(HOSTILE):
        expect(column(page, 3).nth(place)).to_have_text(name)
        column(page, 3).nth(place).click()
        expect(page.locator("#hit h6")).to_have_text(name)
    page.keyboard.press("ArrowDown")
    hit = hits.filter(rank=1).row(3, named=True)
    alt = f"Mirror plot of {hit['query_id']} against {hit['library_id']}"
    page.get_by_alt_text(alt, exact=True).wait_for()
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

    page.get_by_role("button", name="Score", exact=True).click()
    expect(column(page, 4).first).to_have_text(f"{hits['score'].max():.4f}")
    page.fill("#hits_filter", "=1+")
    expect(column(page, 3)).to_have_text(["=1+1"])

    page.get_by_text("Open in Compare").click()
    score = hits.filter(rank=1, name="'=1+1")["score"][0]
    expect(page.locator(".measures .best")).to_contain_text(f"{score:.4f}")
    page.get_by_text("Preprocessing and scoring").click()
    page.fill("#set_intensity_power", "0.3")
    query, library = (spectile.read(files / name) for name in ("queries.mgf", "library.msp"))
    row = hits.filter(rank=1, name="'=1+1")["library_row"][0]
    settings = {"tolerance": "20ppm", "intensity_power": 0.3}
    cosine = spectile.search(query[1], library[row], "cosine", 1, **settings).scores[0, 0]
    expect(page.locator(".measures tr").first).to_have_text(re.compile(rf"cosine\s+{cosine:.4f}"))
    command = shown_command(page, "compare_command", "0.3")
    printed = cli(*command, "--out", tmp_path / "mirror.png", cwd=files).stdout
    expect(page.locator(".measures .best")).to_contain_text(re.search(r"Score (\S+)", printed)[1])


def test_a_model_gives_any_hit_a_predicted_similarity(visit, files, tmp_path):
    pytest.importorskip("torch")
    from spectile.models.ms2deepscore.files import model_bytes
    from tests.support.siamese_examples import random_model

    (model := tmp_path / "model.pt").write_bytes(model_bytes(random_model()))
    queries, library = (spectile.read(files / name) for name in ("queries.mgf", "library.msp"))
    best = spectile.search(queries[0], library, k=1).rows[0]
    score = spectile.search(queries[0], library[best], "ms2deepscore", model=model).scores[0, 0]
    with running_app("--model", model, "--library", files / "library.msp") as url:
        page = visit(url)
        upload(page, queries=files / "queries.mgf")
        page.click("#search")
        expect(page.locator("#opinion")).to_contain_text(
            f"Predicted similarity {score:.3f}, IQR 0."
        )
        page.select_option("#similarity", "ms2deepscore")
        page.click("#search")
        expect(page.locator("#hits thead")).to_contain_text(re.compile("similarity.*IQR", re.S))
        page.goto("about:blank")


def test_tuning_equals_the_command_and_can_be_cancelled_used_and_opened(page, files, cli, app):
    page.select_option("#set_open", "true")
    page.fill("#set_tolerance", "10")  # so that the settings make a difference
    go_to(page, "Tune")
    for name in ("mz_power", "intensity_power"):
        page.fill(f"#grid_{name}", ", ".join(str(step / 20) for step in range(50)))
    page.get_by_role("spinbutton", name="Seed").fill("3")
    page.click("#tune")
    page.get_by_text("best top-1 accuracy so far").wait_for()
    page.click("#cancel")
    page.get_by_text(re.compile(r"Cancelled after [\d,]+ trials")).wait_for()
    expect(page.locator("#use")).to_be_hidden()

    page.get_by_label("Differential evolution").check()
    page.fill("#generations", "1")
    page.click("#tune")
    page.get_by_text("Accuracy on the held-out compounds").wait_for()
    command = shown_command(page, "tune_command", "--generations 1 --seed 3")
    folder = app.results / "tuning"
    assert cli(*command, "--workers", 1, "--out", folder, cwd=files).returncode == 0
    with ZipFile(saved(page, "zip")) as archive:
        for name in ("trials.csv", "accuracy.csv", "split.csv", "best.toml"):
            assert archive.read(f"tuning/{name}") == (folder / name).read_bytes()
    assert pl.read_csv(folder / "trials.csv")["top1"].n_unique() > 1

    tuned = page.locator("#findings li").first.inner_text().removeprefix("Tuned: ")
    page.click("#use")
    expect(page.locator("#method")).to_have_text(f"In use: {tuned[:-1]}")

    go_to(page, "Results")
    page.select_option("#folder", "tuning")
    expect(column(page, 1, "cells")).to_have_text(["tuned", "untuned"])
    page.get_by_alt_text("trials.png").wait_for()


def test_bad_input_gives_the_commands_message_and_visitors_are_apart(
    page, visit, app, cli, files, tmp_path
):
    page.fill("#set_tolerance", "wide")
    page.click("#search")
    expect(page.locator("#search_status")).to_contain_text("tolerance must be a distance")

    (tmp_path / "broken.mgf").write_text("BEGIN IONS\nTITLE=a\nEND IONS\n")
    page.set_input_files("#queries", tmp_path / "broken.mgf")
    message = cli("search", "broken.mgf", files / "library.msp", cwd=tmp_path).stderr
    expect(page.locator("#queries_status .problem")).to_have_text(message.removeprefix("Error: "))
    (tmp_path / "large.mgf").write_bytes(bytes(1_000_001))
    page.set_input_files("#library", tmp_path / "large.mgf")
    page.get_by_text("The limit is 1 MB").wait_for()
    expect(page.locator("#set_tolerance")).to_have_value("wide")
    expect(page.locator("#library_status")).to_contain_text("80 spectra in library.msp")

    other = visit(app.url)
    named = [{"name": "queries.mgf", "size": 1, "datapath": str(files / "queries.mgf")}]
    other.evaluate("files => Shiny.setInputValue('queries', files)", named)
    other.click("#search")
    expect(other.locator("#search_status")).to_contain_text("Upload the queries first")
    expect(other.locator("#library_status")).to_be_empty()
    other.click("#example")
    other.click("#search")
    expect(other.locator("#search_status")).to_contain_text("150 of 150 queries")
    expect(other.locator("#library_status")).to_contain_text("simulated spectra, not measured")
    assert (
        len(spectile.read(shutil.copy(saved(other, "queries_example"), tmp_path / "q.mgf"))) == 150
    )


def test_results_show_only_listed_or_uploaded_folders(visit, app, tmp_path):
    for folder, name in ((app.results / "a", HOSTILE[0]), (tmp_path, HOSTILE[1])):
        folder.mkdir(exist_ok=True)
        record = Record("evaluate", {"queries": HOSTILE[2]}).content()
        (folder / "settings.json").write_text(json.dumps(record))
        write_table(pl.DataFrame({HOSTILE[2]: [name]}), folder / "accuracy.csv")
    (app.results / "link").symlink_to(tmp_path)
    (app.results / "a" / "linked.csv").symlink_to(tmp_path / "accuracy.csv")
    page = visit(app.url)
    go_to(page, "Results")
    expect(column(page, 1, "cells")).to_have_text([HOSTILE[0]])
    expect(page.locator("#table option")).to_have_text(["accuracy.csv"])
    assert "link" not in page.locator("#folder").inner_text()

    for path in (str(tmp_path), "link"):
        page.evaluate("path => Shiny.setInputValue('folder', path)", path)
        expect(page.locator("#output_command")).to_contain_text("FOLDER")
    page.fill("#cells_filter", "no such row")
    page.get_by_text("No row matches").wait_for()
    expect(page.locator("#output_title")).to_have_text("a: spectile evaluate")

    page.fill("#cells_filter", "")
    page.set_input_files("#output_files", [tmp_path / "settings.json", tmp_path / "accuracy.csv"])
    expect(column(page, 1, "cells")).to_have_text([HOSTILE[1]])
    assert list(app.temporary.rglob("accuracy.csv"))
    page.goto("about:blank")
    for _ in range(200):
        if not list(app.temporary.rglob("accuracy.csv")):
            break
        page.wait_for_timeout(50)
    assert not list(app.temporary.rglob("accuracy.csv"))
