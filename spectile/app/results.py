"""The page that shows the output folder of any flow."""

from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from htmltools import TagChild, tags
from shiny import Session, reactive, req, ui

from spectile.app import widgets
from spectile.app.folders import MOST_ROWS, Output, find_outputs
from spectile.app.form import as_text
from spectile.app.grid import ROW, Grid, grid_filter, grid_ui
from spectile.app.uploads import Receiver, Upload
from spectile.app.work import Work

# The table that a flow's reader wants first.
_LEADING = ("accuracy.csv", "summary.csv", "table", "metrics", "history")


def results_ui() -> TagChild:
    choice = tags.div(
        ui.input_select("folder", "Output folder", {}, width="auto"),
        ui.input_action_link("refresh", "Refresh"),
        ui.input_file("output_files", "or upload its files", multiple=True, width="auto"),
        class_="bar spread",
    )
    tables = tags.div(
        ui.input_select("table", "Table", {}, width="auto"),
        grid_filter("cells", "Filter by any text"),
        ui.output_ui("table_status"),
        class_="bar",
    )
    return [
        choice,
        ui.output_ui("output_title"),
        widgets.when("tables", tables, grid_ui("cells")),
        ui.output_ui("output"),
        ui.output_ui("output_command"),
    ]


def _settings(value: Any) -> TagChild:
    if isinstance(value, dict):
        return widgets.facts((str(name), _settings(inner)) for name, inner in value.items())
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        return [_settings(item) for item in value]
    return ", ".join(map(str, value)) if isinstance(value, list) else as_text(value)


def serve_results(session: Session, receivers: dict[str, Receiver], root: Path) -> None:
    inputs = session.input
    listing, opened, table = Work[dict[str, str]](), Work[Output](), Work[pl.DataFrame]()
    uploaded: list[Upload] = []

    @reactive.effect
    def _list() -> None:
        inputs.refresh()
        req(inputs.page() == "Results")
        listing.start(partial(find_outputs, root))

    @reactive.effect
    def _offer() -> None:
        found = widgets.needed(listing.result())
        choices = {name: f"{name} ({flow})" for name, flow in found.items()}
        with reactive.isolate():
            kept = (
                inputs.folder() if inputs.folder() in found or uploaded else next(iter(found), "")
            )
        first = {"": "Choose..." if found else "None found"}
        ui.update_select("folder", choices=first | choices, selected=kept or "")

    def forget_upload() -> None:
        while uploaded:
            uploaded.pop().delete()

    @reactive.effect
    @reactive.event(inputs.folder)
    def _open() -> None:
        # The page only picks among the folders that the server found.
        if (name := inputs.folder()) in (listing.result() or {}):
            forget_upload()
            opened.start(partial(Output.open, root / name, name))

    def receive(upload: Upload) -> None:
        forget_upload()
        uploaded.append(upload)
        ui.update_select("folder", selected="")
        opened.start(partial(Output.open, upload.folder, "The upload"))

    receivers["output_files"] = receive

    @reactive.effect
    def _offer_tables() -> None:
        names = sorted(
            widgets.needed(opened.result()).tables, key=lambda n: not n.startswith(_LEADING)
        )
        ui.update_select("table", choices=names, selected=next(iter(names), None))

    @reactive.effect
    def _read_table() -> None:
        output, name = opened.result(), inputs.table()
        if output and name in output.tables:
            return table.start(partial(output.table, name))
        return table.settle()

    Grid(session, "cells", lambda: widgets.needed(table.result()).with_row_index(ROW))
    widgets.flag(session, "tables", lambda: (output := opened.result()) and output.tables)

    @widgets.shows(session, "table_status")
    def _table_status() -> TagChild:
        if (rows := table.result()) is not None and rows.height == MOST_ROWS:
            return widgets.hint(f"Only the first {MOST_ROWS:,} rows are read.")
        return widgets.status(table, "Reading...")

    @widgets.shows(session, "output_title")
    def _title() -> TagChild:
        if output := opened.result():
            return tags.h5(f"{output.name}: spectile {output.record['flow']}")
        return widgets.status(opened, "Opening...") or widgets.welcome(
            "Look at a finished run",
            "The list holds the output folders within the folder where the app was started, or "
            "the one given as --results. For any other, upload its files, with settings.json.",
        )

    @widgets.shows(session, "output")
    def _output() -> TagChild:
        output = widgets.needed(opened.result())
        plots = [
            tags.figure(widgets.picture(plot, "png", name), tags.figcaption(name, class_="hint"))
            for name, plot in output.plots.items()
        ]
        record = {name: value for name, value in output.record.items() if name != "results"}
        return [
            tags.div(*plots, class_="plots"),
            widgets.folded("Settings and versions", _settings(record)),
        ]

    @widgets.shows(session, "output_command")
    def _command() -> TagChild:
        folder = inputs.folder() if inputs.folder() in (listing.result() or {}) else None
        return widgets.command_line(
            ["app", "--results", str(root / folder) if folder else "FOLDER"]
        )
