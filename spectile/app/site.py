"""The whole app: its pages, its visitors and its server."""

import socket
import threading
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn
from htmltools import Tag, tags
from shiny import App, Inputs, Outputs, Session, ui
from starlette.applications import Starlette
from starlette.routing import Mount, Route

from spectile.app.access import Gate
from spectile.app.compare import compare_ui, serve_compare
from spectile.app.data import Data, Source, data_ui, example
from spectile.app.form import Form, Menu
from spectile.app.identify import Search, identify_ui, serve_identify
from spectile.app.results import results_ui, serve_results
from spectile.app.tune import serve_tune, tune_ui
from spectile.app.uploads import Uploads
from spectile.reports.mirror import Mirror

STATIC = Path(__file__).parent / "static"


@dataclass(frozen=True)
class Site:
    """What whoever starts the app decides. No page can change it."""

    token: str
    library: Source | None
    server_settings: Mapping[str, str]
    results: Path
    max_upload_mb: int
    workers: int


def _page(site: Site, menu: Menu) -> Tag:
    head = ui.head_content(
        tags.link(rel="stylesheet", href="static/app.css"),
        tags.link(rel="icon", href="data:,"),
        tags.script(src="static/app.js", defer=True),
    )
    return ui.page_navbar(
        ui.nav_panel("Identify", identify_ui()),
        ui.nav_panel("Compare", compare_ui()),
        ui.nav_panel("Tune", tune_ui(menu)),
        ui.nav_panel("Results", results_ui()),
        sidebar=ui.sidebar(
            data_ui(site.max_upload_mb), tags.hr(), menu.ui(), width=300, gap=6, open="always"
        ),
        header=[head, ui.busy_indicators.use(spinners=False, pulse=False, fade=False)],
        title="spectile",
        id="page",
        lang="en",
    )


def create_app(site: Site) -> Gate:
    menu, folder = Menu(site.server_settings), TemporaryDirectory(prefix="spectile-uploads-")
    uploads = Uploads(Path(folder.name), site.max_upload_mb)

    def visit(_inputs: Inputs, _outputs: Outputs, session: Session) -> None:
        receivers = uploads.serve(session)
        data = Data(session, receivers, site.library)
        form = Form(session, menu, data)
        serve_identify(session, data, form, site.workers, serve_compare(session, data, form))
        serve_tune(session, data, form, site.workers)
        serve_results(session, receivers, site.results)

    @asynccontextmanager
    async def lifespan(_app: Starlette) -> AsyncIterator[None]:
        with folder:
            yield

    pages = App(_page(site, menu), visit, static_assets={"/static": STATIC})
    routes = [Route("/upload/{job}", uploads.receive, methods=["POST"]), Mount("/", pages)]
    return Gate(Starlette(routes=routes, lifespan=lifespan), site.token)


def _warm_up() -> None:
    """Load the kernels and the fonts while the visitor is still choosing files."""
    queries, library = example("queries").reading, example("library").library
    method = Search.run(queries, library, 1).method
    query, reference = queries.spectra[0], library.spectra[0]
    Mirror(query, reference, method.similarity.align(query, reference)).screen()


def serve(app: Gate, listener: socket.socket) -> None:
    """Until Ctrl-C. Requests are not logged, since an address holds the token."""
    threading.Thread(target=_warm_up, daemon=True).start()
    config = uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=2)
    uvicorn.Server(config).run([listener])
