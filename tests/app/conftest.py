import os
import shutil
from types import SimpleNamespace

import polars as pl
import pytest

from spectile.evaluation.simulation import simulate_spectra
from spectile.formats.writing import write_spectra
from spectile.spectra import Spectra
from tests.app.browser import LAPTOP, chromium, running_app

HOSTILE = ["<script>alert(1)</script>", "=1+1", '"><img src=x onerror=alert(1)> $a_{$']
PATIENCE_MS = 120_000  # the first search may compile its kernels


@pytest.fixture(scope="package")
def files(tmp_path_factory):
    """A folder with queries.mgf and library.msp, in which the first compounds have odd names."""
    folder, made = tmp_path_factory.mktemp("spectra"), simulate_spectra(40)
    names = pl.Series([*HOSTILE, *(f"compound {n}" for n in range(3, 40))])
    metadata = made.metadata.with_columns(name=names[[row // 3 for row in range(len(made))]])
    spectra = Spectra(made.mz, made.intensity, made.offsets, made.precursor_mz, metadata)
    is_query = (metadata["collision_energy"] == 15).to_numpy()
    write_spectra(spectra[is_query], folder / "queries.mgf")
    write_spectra(spectra[~is_query], folder / "library.msp")
    return folder


@pytest.fixture(scope="package")
def app(tmp_path_factory, home):
    """One app for these tests. It must log nothing, and leave no file behind."""
    pytest.importorskip("shiny")
    results, temporary = tmp_path_factory.mktemp("results"), tmp_path_factory.mktemp("temporary")
    log = tmp_path_factory.mktemp("log") / "stderr"
    environment = os.environ | {"TMPDIR": str(temporary)}
    with (
        log.open("w") as stderr,
        running_app("--results", results, "--max-upload", 1, env=environment, stderr=stderr) as url,
    ):
        yield SimpleNamespace(url=url, base=url.split("?")[0], results=results, temporary=temporary)
    assert "Traceback" not in log.read_text(), log.read_text()
    assert not list(temporary.glob("spectile-uploads-*"))


@pytest.fixture(scope="package")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on PATH")
    pytest.importorskip("playwright.sync_api").expect.set_options(timeout=PATIENCE_MS)
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser):
    """Opens an address as a new visitor. No page may fail, run users' text or call elsewhere."""
    contexts, faults = [], []

    def open_page(url):
        contexts.append(browser.new_context(viewport=LAPTOP))
        page, own = contexts[-1].new_page(), (url.split("?")[0], "data:")
        page.set_default_timeout(PATIENCE_MS)
        page.on("request", lambda asked: asked.url.startswith(own) or faults.append(asked.url))
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("dialog", lambda dialog: (faults.append("a script ran"), dialog.dismiss()))
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(url)
        page.get_by_text("Identify spectra in a library").wait_for()
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
