"""The page that shows any finished run: its report, and every row of its tables."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from htmltools import TagChild, tags
from shiny import reactive, req, ui

from spectile.app import widgets
from spectile.app.folders import MOST_ROWS, Listed, SavedRun, find_runs, open_upload
from spectile.app.grid import ROW, Grid, Sheet, grid_filter, grid_ui
from spectile.app.uploads import Receiver, Upload, file_control
from spectile.app.visit import Visit
from spectile.app.work import Work
from spectile.errors import InputError
from spectile.formats.run_records import RECORD
from spectile.reports.explorer import EXPLORER, network_data, with_statuses
from spectile.reports.page import REPORT
from spectile.reports.tables import Column
from spectile.results.result import Result

PAGES = {REPORT: "The report", EXPLORER: "The network"}


@dataclass(frozen=True, eq=False)
class _Rows:
    run: SavedRun
    name: str
    rows: pl.DataFrame


@dataclass(eq=False)
class _State:
    run: Work[SavedRun] = field(default_factory=Work)
    network: Work[dict[str, Any]] = field(default_factory=Work)
    rows: Work[_Rows] = field(default_factory=Work)
    view: reactive.Value[str] = field(default_factory=lambda: reactive.Value(""))  # a file's name


def results_ui() -> TagChild:
    choice = tags.div(
        ui.output_ui("folders"),
        widgets.link_button("Refresh", "refresh"),
        ui.output_ui("views"),
        file_control("output_files", "The files of a run, or their zip"),
        class_="bar spread",
    )
    tools = tags.div(
        grid_filter("cells", "Filter by id, text or number"),
        ui.output_ui("cells_status"),
        class_="bar",
    )
    return [
        choice,
        ui.output_ui("output_status"),
        widgets.when("table", tools, grid_ui("cells")),
        ui.output_ui("output"),
        ui.output_ui("output_command"),
    ]


def _views_of(run: SavedRun) -> dict[str, str]:
    is_network = {"nodes.csv", "edges.csv"} <= run.tables.keys()
    pages = {name: title for name, title in PAGES.items() if is_network or name != EXPLORER}
    return pages | {name: name for name in run.tables}


def _read(run: SavedRun, name: str) -> _Rows:
    return _Rows(run, name, run.table(name).with_row_index(ROW))


def _read_network(run: SavedRun) -> dict[str, Any]:
    """From its tables, since the app runs no page that it did not make."""
    try:
        return network_data(with_statuses(run.table("nodes.csv")), run.table("edges.csv"))
    except (pl.exceptions.PolarsError, TypeError):
        raise InputError("nodes.csv and edges.csv are not as `network` wrote them.") from None


def _save(result: Result, name: str, folder: Path) -> SavedRun:
    saved = Upload(folder, [], 0)
    result.save(saved.folder)
    return SavedRun.open(saved.folder / RECORD, name, saved)


class ResultsPage:
    def __init__(
        self, visit: Visit, receivers: dict[str, Receiver], root: Path, limit_mb: int
    ) -> None:
        self.visit, self.root = visit, root
        self.state, self.listing = (
            visit.workspace.kept("results", _State),
            Work[dict[str, Listed]](),
        )
        receivers["output_files"] = Receiver(
            self.state.run, partial(open_upload, limit_mb=limit_mb)
        )
        for effect in (self._list, self._open_first, self._read_table, self._read_network):
            reactive.effect(effect)
        visit.on("refresh")(self._refresh)
        visit.on("folder")(lambda: self._open(visit.text("folder")))
        visit.on("view")(lambda: self.state.view.set(visit.text("view")))
        Grid(visit, "cells", self._sheet, choosable=False)
        visit.flag("table", lambda: self.state.run.result() and self._view() not in PAGES)
        visit.shows("folders")(self._folders)
        visit.shows("views")(self._views)
        visit.shows("output_status")(self._status)
        visit.shows("cells_status")(self._table_status)
        visit.shows("output")(self._report)
        visit.shows("output_command")(self._command)

    def show(self, result: Result, name: str) -> None:
        """Open another page's result here."""
        self.state.view.set("")
        self.state.run.start(partial(_save, result, name, self.visit.workspace.folder))
        ui.update_navset("page", selected="results")

    def _list(self) -> None:
        """On coming to the page, so that a rerun never shows as the run before it."""
        req(self.visit.is_on("results"))
        with reactive.isolate():
            self._refresh()

    def _refresh(self) -> None:
        self.listing.start(partial(find_runs, self.root))
        run = self.state.run.result()
        if run and not run.is_current() and not self.state.run.busy():
            self.state.run.start(partial(SavedRun.open, run.path, run.name, run.upload))

    def _open_first(self) -> None:
        found = self.listing.result()
        with reactive.isolate():
            if found and not (self.state.run.result() or self.state.run.busy()):
                self._open(next(iter(found)))

    def _open(self, name: str) -> None:
        # The page only picks among the runs that the server found.
        if listed := (self.listing.result() or {}).get(name):
            self.state.view.set("")
            self.state.run.start(partial(SavedRun.open, listed.record, name))

    def _view(self) -> str:
        """The report or a table. A search's only table says more than its record."""
        run, view = widgets.needed(self.state.run.result()), self.state.view()
        if view in _views_of(run):
            return view
        return next(iter(run.tables), REPORT) if run.path.name != RECORD else REPORT

    def _read_table(self) -> None:
        run, view = widgets.needed(self.state.run.result()), self._view()
        with reactive.isolate():
            read = self.state.rows.result()
            if view in PAGES or (read and (read.run, read.name) == (run, view)):
                return
            self.state.rows.settle()
            if run.is_current():
                self.state.rows.start(partial(_read, run, view))
            else:
                self._refresh()

    def _read_network(self) -> None:
        req(self._view() == EXPLORER)
        self.state.network.settle()
        self.state.network.start(partial(_read_network, widgets.needed(self.state.run.result())))

    def _sheet(self) -> Sheet:
        read = widgets.needed(self.state.rows.result())
        columns = [Column(name, read.run.meaning(name)) for name in read.rows.drop(ROW).columns]
        return Sheet(read, read.rows, columns)

    def _folders(self) -> TagChild:
        found, run = self.listing.result() or {}, self.state.run.result()
        choices = {name: listed.title for name, listed in found.items()}
        if run and not run.upload and run.name in choices:
            return widgets.chooser("folder", "Run", choices, run.name)
        other = f"{run.name} ({run.record['flow']})" if run else "None found"
        return widgets.chooser("folder", "Run", {"": other} | choices, "")

    def _views(self) -> TagChild:
        choices = _views_of(widgets.needed(self.state.run.result()))
        return widgets.chooser("view", "Show", choices, self._view())

    def _status(self) -> TagChild:
        status = widgets.status(self.state.run, "Opening...")
        if self.state.run.result() or self.state.run.busy():
            return status
        welcome = widgets.welcome(
            "Look at a finished run",
            "The list holds the runs within the folder where the app was started, or the one "
            "given as --results. For any other, upload its files with settings.json, or their zip.",
        )
        return [status, welcome]

    def _table_status(self) -> TagChild:
        if (read := self.state.rows.result()) and read.rows.height == MOST_ROWS:
            return widgets.hint(f"Only the first {MOST_ROWS:,} rows are read.")
        return widgets.status(self.state.rows, "Reading...")

    def _report(self) -> TagChild:
        if self._view() == EXPLORER:
            data = self.state.network.result()
            return (
                widgets.explorer(data) if data else widgets.status(self.state.network, "Reading...")
            )
        req(self._view() == REPORT)
        return widgets.report_frame(widgets.needed(self.state.run.result()).report)

    def _command(self) -> TagChild:
        run = widgets.needed(self.state.run.result())
        req(not run.upload)
        return widgets.command_line(["app", "--results", str(run.path.parent)])
