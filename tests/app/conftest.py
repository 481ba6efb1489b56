import os
import shutil

import polars as pl
import pytest

from spectile.evaluation.simulation import simulate_spectra
from spectile.formats.writing import write_spectra
from spectile.spectra import Spectra
from tests.app.browser import LAPTOP, go_to, launch_chromium, running_app, upload

HOSTILE = ["<script>alert(1)</script>", "=1+1", '"><img src=x onerror=alert(1)> $a_{$']
PATIENCE_MS = int(os.environ.get("BROWSER_PATIENCE_MS", 120_000))  # kernels may have to compile


def _is_fault(line):
    """A report's frame also refuses the scripts that Playwright puts into every frame."""
    return line.type == "error" and "the document's frame is sandboxed" not in line.text


def changed(spectra, **columns):
    metadata = spectra.metadata.with_columns(**columns)
    return Spectra(spectra.mz, spectra.intensity, spectra.offsets, spectra.precursor_mz, metadata)


@pytest.fixture(scope="package")
def files(tmp_path_factory):
    """A folder with queries.mgf and library.msp, in which the first compounds have odd names.

    The queries have the ids 1 to 40 and names of their own.
    """
    folder, made = tmp_path_factory.mktemp("spectra"), simulate_spectra(40)
    names = pl.Series([*HOSTILE, *(f"compound {n}" for n in range(3, 40))])
    spectra = changed(made, name=names[[row // 3 for row in range(len(made))]])
    is_query = (spectra.metadata["collision_energy"] == 15).to_numpy()
    ids = pl.int_range(1, 41, eager=True).cast(pl.String)
    queries = changed(spectra[is_query], id=ids, name="sample peak " + ids)
    write_spectra(queries, folder / "queries.mgf")
    write_spectra(queries[:20], folder / "first half.mgf")
    write_spectra(queries[20:], folder / "second half.mgf")
    write_spectra(spectra[~is_query], folder / "library.msp")
    return folder


@pytest.fixture(scope="package")
def app(tmp_path_factory, home):
    """One app for these tests. It must log nothing, and leave no file behind."""
    pytest.importorskip("shiny")
    results, temporary = tmp_path_factory.mktemp("results"), tmp_path_factory.mktemp("temporary")
    log = tmp_path_factory.mktemp("log") / "stderr"
    options = "--results", results, "--max-upload", 1, "--keep", 0.1
    environment = os.environ | {"TMPDIR": str(temporary)}
    with log.open("w") as stderr, running_app(*options, env=environment, stderr=stderr) as running:
        running.results, running.temporary = results, temporary
        yield running
    assert "Traceback" not in log.read_text(), log.read_text()
    assert not list(temporary.glob("spectile-uploads-*"))


@pytest.fixture(scope="package")
def driver():
    api = pytest.importorskip("playwright.sync_api")
    api.expect.set_options(timeout=PATIENCE_MS)
    with api.sync_playwright() as running:
        yield running


@pytest.fixture(scope="package")
def browser(driver):
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on PATH")
    return launch_chromium(driver)


@pytest.fixture
def visit(browser):
    """Opens an address as a new visitor. No page may fail, run users' text or call elsewhere."""
    contexts, faults = [], []

    def open_page(url, viewport=LAPTOP, awaited="Identify spectra in a library"):
        contexts.append(browser.new_context(viewport=viewport))
        page, own = contexts[-1].new_page(), (url.split("?")[0], "data:")
        page.set_default_timeout(PATIENCE_MS)
        page.on("request", lambda asked: asked.url.startswith(own) or faults.append(asked.url))
        page.on("console", lambda line: _is_fault(line) and faults.append(line.text))
        page.on("dialog", lambda dialog: (faults.append("a script ran"), dialog.dismiss()))
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(url)
        page.get_by_text(awaited).first.wait_for()
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def page(visit, app, files):
    """A new visitor, with both files read."""
    page = visit(app.url)
    upload(page, queries=files / "queries.mgf", library=files / "library.msp")
    return page


@pytest.fixture
def searched(page):
    """The same after an open search, on the Search page."""
    go_to(page, "Search")
    page.select_option("#set_open", "true")
    page.click("#search")
    page.get_by_text("40 of 40 queries have a hit").wait_for()
    return page
