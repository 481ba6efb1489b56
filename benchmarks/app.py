"""How long the app takes to answer in Chromium, on the MassBank LC-MS set. Wall time."""

import statistics
import time

from playwright.sync_api import sync_playwright

import spectile
from benchmarks.timing import DATA
from tests.app.browser import LAPTOP, go_to, launch_chromium, running_app, upload

FILES = {role: DATA / "massbank" / f"lcms-{role}.mgf.gz" for role in ("queries", "library")}
REPEATS = 5

# From a click or a typed value until the selector finds a new element, and that is painted.
CLICK_AND_WAIT = """async ([target, awaited]) => {
  const frame = () => new Promise(requestAnimationFrame);
  const old = document.querySelector(awaited), start = performance.now();
  if (Array.isArray(target)) $(target[0]).val(target[1]).trigger("change");
  else document.querySelector(target).click();
  while ([old, null].includes(document.querySelector(awaited))) await frame();
  await document.querySelector(awaited).decode?.();
  await frame();
  return (performance.now() - start) / 1000;
}"""


def api_seconds(**settings):
    queries, library = map(spectile.read, FILES.values())
    times = []
    for _ in range(REPEATS + 1):
        start = time.perf_counter()
        spectile.search(queries, library, **settings)
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def click_seconds(page, targets, awaited):
    times = []
    for target in targets:
        times.append(page.evaluate(CLICK_AND_WAIT, [target, awaited]))
        page.wait_for_timeout(1000)  # whatever else the click set off ends before the next
    return statistics.median(times)


def show(case, seconds, limit):
    verdict = "met" if seconds < limit else "MISSED"
    print(f"{case:<56} {seconds:6.2f} s  (target {limit:.2f} s: {verdict})", flush=True)


def measure_identify(page):
    page.click("#identify")
    page.wait_for_selector("#candidate_plot img", timeout=120_000)
    rows = [f"#features tbody tr:nth-child({2 + row})" for row in range(REPEATS)]
    show("Identify: click to plot", click_seconds(page, rows, "#candidate_plot img"), 0.5)
    rates = [("#fdr", str(6 + step)) for step in range(REPEATS)]
    show("Identify: error rate to list", click_seconds(page, rates, "#features table"), 0.5)

    page.get_by_label("Pasted peaks").check()
    queries, pasted = spectile.read(FILES["queries"]), []
    for row in range(REPEATS):
        peaks = "\n".join(f"{mz} {intensity}" for mz, intensity in queries.peaks(row))
        record = f"BEGIN IONS\nPEPMASS={queries.precursor_mz[row]}\n{peaks}\nEND IONS"
        pasted.append(("#peaks", record))
    show("Identify: pasted peaks to answer", click_seconds(page, pasted, "#features table"), 1)
    page.get_by_label("Files", exact=True).check()


def measure(page, api):
    table, plot = "#hits table", "#hit_plot img"
    search = click_seconds(page, ["#search"] * REPEATS, table)
    hits = page.locator("#hits .pager span").inner_text().split()[-1]
    show(f"{hits} rows: Search to table (API {api:.2f} s)", search, api + 1)
    rows = [f"#hits tbody tr:nth-child({2 + row})" for row in range(REPEATS)]
    show(f"{hits} rows: click to plot", click_seconds(page, rows, plot), 0.5)
    headings = [f"#hits th:nth-child({1 + place}) button" for place in range(REPEATS)]
    show(f"{hits} rows: sort", click_seconds(page, headings, table), 0.5)
    turns = ["#hits .next"] * REPEATS
    show(f"{hits} rows: next page", click_seconds(page, turns, table), 0.5)


def main():
    identity, wide = api_seconds(), api_seconds(k=45, open=True)
    with running_app("--library", FILES["library"]) as app, sync_playwright() as driver:
        page = launch_chromium(driver).new_page(viewport=LAPTOP)
        page.goto(app.url)
        page.get_by_text("Identify spectra in a library").wait_for()
        upload(page, queries=FILES["queries"])
        measure_identify(page)
        go_to(page, "Search")
        measure(page, identity)
        page.fill("#top", "45")
        page.select_option("#set_open", "true")
        page.wait_for_timeout(1000)
        measure(page, wide)


if __name__ == "__main__":
    main()
