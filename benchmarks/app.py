"""How long the app takes to answer in Chromium, on the MassBank LC-MS set. Wall time."""

import statistics
import time

import spectile
from benchmarks.timing import DATA
from tests.app.browser import LAPTOP, chromium, running_app, upload

FILES = {role: DATA / "massbank" / f"lcms-{role}.mgf.gz" for role in ("queries", "library")}
REPEATS = 5

# From the click until the selector finds a new element, and the frame with it is painted.
CLICK_AND_WAIT = """async ([target, awaited]) => {
  const frame = () => new Promise(requestAnimationFrame);
  const old = document.querySelector(awaited), start = performance.now();
  document.querySelector(target).click();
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


def measure(page, api):
    table, plot = "#hits table", "#hit_plot img"
    search = click_seconds(page, ["#search"] * REPEATS, table)
    hits = page.locator("#hits .pager span").inner_text().split()[-1]
    show(f"{hits} rows: Search to table (API {api:.2f} s)", search, api + 1)
    rows = [f"#hits tbody tr:nth-child({2 + row})" for row in range(REPEATS)]
    show(f"{hits} rows: click to plot", click_seconds(page, rows, plot), 0.5)
    headings = [f"#hits th:nth-child({1 + place}) button" for place in range(REPEATS)]
    show(f"{hits} rows: sort", click_seconds(page, headings, table), 0.5)
    turns = ["#hits .pager button:last-child"] * REPEATS
    show(f"{hits} rows: next page", click_seconds(page, turns, table), 0.5)


def main():
    identity, wide = api_seconds(), api_seconds(k=25, open=True)
    with running_app() as address, chromium() as browser:
        page = browser.new_page(viewport=LAPTOP)
        page.goto(address)
        page.get_by_text("Identify spectra in a library").wait_for()
        upload(page, **FILES)
        measure(page, identity)
        page.fill("#top", "25")
        page.select_option("#set_open", "true")
        page.wait_for_timeout(1000)
        measure(page, wide)


if __name__ == "__main__":
    main()
