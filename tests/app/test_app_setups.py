"""The app as laboratories set it up: with a library or a model, remotely, in Firefox."""

import re
import shutil
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import pytest

import spectile
from tests.app.browser import (
    go_to,
    run_command,
    running_app,
    saved,
    shown_command,
    upload,
)
from tests.app.conftest import PATIENCE_MS
from tests.app.firefox import ARROW_DOWN, running_firefox
from tests.faults.rig import Rig

expect = pytest.importorskip("playwright.sync_api").expect


@contextmanager
def forwarded(url):
    """The same address through another port, which passes bytes on as `ssh -L` does."""
    home = urlsplit(url).port

    def pump(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_WR)

    class Forward(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", home)) as far:
                threading.Thread(target=pump, args=(self.request, far), daemon=True).start()
                pump(far, self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Forward) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield url.replace(f":{home}/", f":{server.server_address[1]}/")
        server.shutdown()


def test_a_forwarded_port_carries_uploads_downloads_and_a_reload(visit, app, files):
    with forwarded(app.url) as url:
        page = visit(url)
        upload(page, queries=files / "queries.mgf", library=files / "library.msp")
        page.click("#identify")
        page.get_by_text("of 40 features named").wait_for()
        page.reload()
        assert len(saved(page, "features_csv").read_text().splitlines()) == 41
        page.goto("about:blank")


def test_a_standing_library_serves_every_visitor_until_the_server_stops(visit, files, tmp_path):
    run_command(["convert", "library.msp", str(tmp_path / "library.zarr")], files)
    with running_app("--library", tmp_path / "library.zarr") as app:
        first, second = visit(app.url), visit(app.url)
        upload(first, queries=files / "queries.mgf", library=files / "first half.mgf")
        upload(second, queries=files / "second half.mgf")
        second.click("#identify")
        expect(second.locator("#identify_status")).to_contain_text("of 20 features")
        second.get_by_alt_text("Mirror plot").wait_for()
        expect(second.locator("#library_status")).to_contain_text("80 spectra in library.zarr")

        first.get_by_text("Use the server's library").click()
        go_to(first, "Search")
        first.click("#search")
        first.get_by_text("40 of 40 queries have a hit").wait_for()
        command = shown_command(first, "search_command", "library.zarr")
        run_command(command, files, "--out", tmp_path / "hits.csv")
        assert saved(first, "hits_csv").read_bytes() == (tmp_path / "hits.csv").read_bytes()
        expect(first.locator("#lost")).to_be_hidden()
    expect(first.get_by_text("The connection to spectile is lost")).to_be_visible()
    expect(first.locator("#shiny-disconnected-overlay")).to_be_hidden()
    expect(first.locator("#hits .rows")).to_be_visible()


@pytest.mark.slow
def test_a_model_gives_any_hit_a_predicted_similarity(visit, files, tmp_path):
    pytest.importorskip("torch")
    from spectile.models.ms2deepscore.files import model_bytes
    from tests.support.siamese_examples import random_model

    (model := tmp_path / "model.pt").write_bytes(model_bytes(random_model()))
    queries, library = (spectile.read(files / name) for name in ("queries.mgf", "library.msp"))
    best = spectile.search(queries[0], library, k=1).rows[0]
    score = spectile.search(queries[0], library[best], "ms2deepscore", model=model).scores[0, 0]
    with running_app("--model", model, "--library", files / "library.msp") as app:
        page = visit(app.url)
        upload(page, queries=files / "queries.mgf")
        go_to(page, "Search")
        page.click("#search")
        opinion = page.locator("#hit_opinion")
        expect(opinion).to_contain_text(f"Predicted similarity {score:.3f}, IQR 0.")
        page.select_option("#similarity", "ms2deepscore")
        page.click("#search")
        expect(page.locator("#hits thead")).to_contain_text(re.compile("similarity.*IQR", re.S))
        page.goto("about:blank")


@pytest.mark.slow
def test_firefox_identifies_plots_and_keeps_its_work(app, files, tmp_path):
    if not shutil.which("firefox-esr"):
        pytest.skip("firefox-esr is not on PATH")
    with running_firefox(tmp_path, PATIENCE_MS / 1000) as firefox:
        firefox.do("browsingContext.navigate", url=app.url, wait="complete")
        firefox.find("h5", "Identify spectra in a library")
        firefox.upload("#queries", files / "library.msp")
        firefox.upload("#library", files / "queries.mgf")
        firefox.click("#identify")
        firefox.click("#features td")
        firefox.press(ARROW_DOWN)
        second = firefox.text("#features tbody tr:nth-child(2) td")
        plot = f"img[alt^='Mirror plot of {second} against']"
        firefox.find(plot)
        firefox.find("#candidate img[alt=Structure]")
        firefox.click("[data-input=link]")
        firefox.find("#family a", "explorer.html")
        firefox.click("#accepted_only")
        firefox.do("browsingContext.reload", wait="complete")
        firefox.find("#accepted_only:checked")
        firefox.find("#identify_status b", "of 80 features named")
        firefox.click("[data-input=identify_report]")
        firefox.find("iframe[srcdoc*='Identified compounds']")
        assert not firefox.errors


@pytest.mark.slow
def test_an_outside_prefect_server_gets_the_commands_runs_and_none_of_the_apps(
    visit, files, server, tmp_path
):
    with Rig(tmp_path) as rig:
        api = rig.start_prefect()
        with running_app("--results", tmp_path, env=rig.env) as app:
            page = visit(app.url)
            upload(page, queries=files / "queries.mgf", library=files / "library.msp")
            go_to(page, "Tune")
            page.click("#tune")
            trials = saved(page, "trials").read_bytes()
            assert not api.ask("POST", "/flow_runs/filter")

            command = shown_command(page, "tune_command", "--grid")
            rig.spectile(*command, "--workers", 1, "--out", tmp_path / "tuning", cwd=files).end()
            (run,) = api.ask("POST", "/flow_runs/filter")
            assert run["state_type"] == "COMPLETED"
            assert (tmp_path / "tuning" / "trials.csv").read_bytes() == trials
            go_to(page, "Results")
            page.frame_locator("#output iframe").get_by_text("held-out compounds").first.wait_for()
            assert rig.env["PREFECT_API_AUTH_STRING"] not in page.content()
