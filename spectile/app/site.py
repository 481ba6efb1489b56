"""The whole app: its pages, its visitors and its server."""

import socket
import threading
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import uvicorn
from htmltools import Tag, tags
from shiny import App, Inputs, Outputs, Session, reactive, ui
from starlette.applications import Starlette
from starlette.routing import Mount, Route

from spectile.api.identify import identify
from spectile.api.search import search
from spectile.app import widgets
from spectile.app.access import Gate
from spectile.app.compare import ComparePage, compare_ui
from spectile.app.data import Data, data_ui
from spectile.app.form import Form, Menu
from spectile.app.identify import IdentifyPage, identify_settings_ui, identify_ui
from spectile.app.results import ResultsPage, results_ui
from spectile.app.search import SearchPage, search_ui
from spectile.app.sources import Source, example
from spectile.app.tune import TunePage, tune_ui
from spectile.app.uploads import Uploads
from spectile.app.visit import Visit
from spectile.app.workspaces import Workspaces
from spectile.errors import InputError
from spectile.reports.mirror import Mirror

STATIC = Path(__file__).parent / "static"
OF_REPORTS = Path(__file__).parents[1] / "reports" / "static"
SCRIPTS = ("memory", "uploads", "grid", "mirror", "app")
WARMING_QUERIES = 32
_LOST = (
    "The connection to spectile is lost: the app has stopped, or the forwarded port has closed. "
    "While the app still runs, it keeps your work. "
)
_EXPIRED = (
    "This tab's files and results are gone, because the app was restarted or their time ran out."
)


@dataclass(frozen=True)
class Site:
    """What whoever starts the app decides. No page can change it."""

    token: str
    library: Source | None
    server_settings: Mapping[str, str]
    results: Path
    max_upload_mb: int
    keep_minutes: float
    workers: int


def _page(site: Site, menu: Menu) -> Tag:
    head = ui.head_content(
        tags.link(rel="stylesheet", href="static/app.css"),
        tags.link(rel="stylesheet", href="reports/explorer.css"),
        tags.script(src="reports/explorer.js", defer=True),
        tags.link(rel="icon", href="data:,"),
        *(tags.script(src=f"static/{name}.js", defer=True) for name in SCRIPTS),
    )
    panel = tags.aside(
        widgets.folded(
            "Files and settings",
            data_ui(site.max_upload_mb, site.keep_minutes),
            tags.hr(),
            ui.panel_conditional("input.page == 'identify'", identify_settings_ui()),
            ui.panel_conditional("input.page != 'identify'", menu.ui()),
            name="panel",
        )
    )
    pages = ui.navset_underline(
        ui.nav_control(tags.span("spectile", class_="brand")),
        ui.nav_panel("Identify", identify_ui(), value="identify"),
        ui.nav_panel("Search", search_ui(), value="search"),
        ui.nav_panel("Compare", compare_ui(), value="compare"),
        ui.nav_panel("Tune", tune_ui(menu), value="tune"),
        ui.nav_panel("Results", results_ui(), value="results"),
        header=panel,
        id="page",
    )
    return ui.page_bootstrap(
        head,
        ui.busy_indicators.use(spinners=False, pulse=False, fade=False),
        _lost_connection(),
        tags.div(ui.input_text("workspace", None), hidden=True),
        tags.div(pages, class_="site"),
        title="spectile",
        lang="en",
    )


def _lost_connection() -> Tag:
    reload = tags.button("Reload", type="button", class_="link reload")
    return tags.div(_LOST, reload, id="lost", class_="problem", role="alert", hidden=True)


def create_app(site: Site) -> Gate:
    menu, folder = Menu(site.server_settings), TemporaryDirectory(prefix="spectile-uploads-")
    uploads = Uploads(site.max_upload_mb)
    workspaces = Workspaces(Path(folder.name), site.keep_minutes)

    def serve_page(inputs: Inputs, _outputs: Outputs, session: Session) -> None:
        with reactive.isolate():
            key = str(inputs.workspace())
        visit = Visit(session, workspaces.open(key), site.workers)
        receivers = uploads.serve(visit)
        session.on_ended(lambda: workspaces.close(visit.workspace))
        if key != visit.workspace.key:
            ui.update_text("workspace", value=visit.workspace.key)
            if key:
                ui.notification_show(_EXPIRED, duration=20, type="warning")
        data = Data(visit, receivers, site.library)
        form = Form(visit, menu, data)
        compare = ComparePage(visit, data, form)
        results = ResultsPage(visit, receivers, site.results, site.max_upload_mb)
        IdentifyPage(visit, data, menu, compare.open, results.show)
        SearchPage(visit, data, form, compare.open)
        TunePage(visit, data, form)

    @asynccontextmanager
    async def lifespan(_app: Starlette) -> AsyncIterator[None]:
        with folder:
            yield
            workspaces.delete_all()

    pages = App(
        _page(site, menu), serve_page, static_assets={"/static": STATIC, "/reports": OF_REPORTS}
    )
    routes = [Route("/upload/{job}", uploads.receive, methods=["POST"]), Mount("/", pages)]
    return Gate(Starlette(routes=routes, lifespan=lifespan), site.token)


def _warm_up(site: Site) -> None:
    """Index the server's library, and load kernels and fonts, while the visitor chooses files."""
    library = (site.library or example("library")).library
    rows = np.unique(np.linspace(0, len(library) - 1, WARMING_QUERIES).astype(np.int64))
    queries = library.take(rows)
    with suppress(InputError):  # a visitor's own run will say what is wrong
        identify.quietly(queries, library, workers=site.workers).table()
        hits = search.quietly(queries, library, top=1, workers=site.workers)
        alignment = hits.method.similarity.align(queries[0], queries[0])
        Mirror(queries[0], queries[0], alignment).screen()


def serve(site: Site, app: Gate, listener: socket.socket) -> None:
    """Until Ctrl-C. Requests are not logged, since an address holds the token."""
    threading.Thread(target=_warm_up, args=[site], daemon=True).start()
    config = uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=2)
    uvicorn.Server(config).run([listener])
