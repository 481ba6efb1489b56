"""`spectile ui` in headless Chromium. Set SCREENSHOT=docs/cluster-ui.png to renew the guide's."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from tests.faults.conftest import needs

pytestmark = [pytest.mark.slow, needs("chromium")]

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def test_the_ui_shows_an_earlier_run_its_cached_tasks_and_its_tables(rig, simulated):
    playwright = pytest.importorskip("playwright.sync_api")
    rig.env["SPECTILE_HOME"] = str(rig.folder / "home")
    rig.gate.hold_after(8)
    killed = rig.spectile("benchmark", simulated, gated=True)
    rig.await_held(killed)
    killed.kill()
    resumed = rig.spectile("resume", "last").end()
    assert not resumed.family()

    ui = rig.spectile("ui")
    ui.await_output("Ctrl-C")
    secret = Path(re.search(r"line in (.*)", ui.output)[1]).read_text()
    assert secret not in ui.output
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page, asked = browser.new_page(viewport={"width": 1200, "height": 1000}), []
        page.set_default_timeout(90_000)
        page.on("request", lambda request: asked.append(request.url))
        page.goto(re.search(r"http://\S+", resumed.output)[0])  # the link that the run printed
        page.locator("input[type=password]").fill(secret)
        page.keyboard.press("Enter")
        page.get_by_text("benchmark simulated.tsv to results").first.wait_for()

        page.get_by_role("tab", name="Task Runs").click()
        page.get_by_text("Newest to oldest").click()
        page.get_by_role("option", name="Oldest to newest").click()
        page.get_by_text("Cached", exact=True).first.wait_for()
        page.get_by_text(re.compile(r"^modified cosine, queries 0-\d+$")).first.wait_for()
        if screenshot := os.environ.get("SCREENSHOT"):
            page.wait_for_timeout(3000)  # for the timeline
            page.screenshot(path=screenshot)

        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("table-1-jaccard").first.click()
        page.get_by_role("cell", name="Modified cosine").first.wait_for()
        cells = page.get_by_role("row").nth(1).get_by_role("cell").all_inner_texts()
        assert re.search(r"\s+".join(map(re.escape, cells)), resumed.output)
    assert all(url.startswith(("http://127.0.0.1:", "data:", "blob:")) for url in asked)

    ui.send_signal(signal.SIGINT)
    assert not ui.end().family()
