"""The pieces that the pages share. Users' text enters a page only as the text of a tag."""

import asyncio
import shlex
from base64 import b64encode
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from typing import Any, TypeVar

from htmltools import Tag, TagChild, tags
from shiny import Session, render, ui
from shiny.types import SilentException

from spectile.app.work import Work
from spectile.reports.tables import Table

View = Callable[[], TagChild]
Value = TypeVar("Value")


def _named(function: Callable[[], Value]) -> Callable[[], Value]:
    """Shiny takes a function's name as an id, which that of a lambda cannot be."""

    def view() -> Value:
        return function()

    return view


def shows(session: Session, name: str) -> Callable[[View], object]:
    """Make a function the view of `ui.output_ui(name)`."""
    return lambda view: session.output(id=name)(render.ui(_named(view)))


def offer(
    session: Session, name: str, file: str, prepare: Callable[[], Callable[[], bytes]]
) -> None:
    """Serve the link `name`. `prepare` reads the page's state; what it returns runs on a thread."""

    async def contents() -> AsyncIterator[bytes]:
        yield await asyncio.to_thread(prepare())

    session.output(id=name, suspend_when_hidden=False)(
        render.download_link(filename=file)(contents)
    )


def downloads(title: str, links: dict[str, str]) -> Tag:
    return tags.span(
        title, *(ui.download_link(*link) for link in links.items()), class_="downloads"
    )


def problem(message: str) -> Tag | None:
    return tags.div(message, class_="problem", role="alert") if message else None


def status(work: Work[Any], doing: str) -> Tag | None:
    if work.busy():
        spinner = tags.span(class_="spinner-border spinner-border-sm")
        return tags.div(spinner, f" {doing}", class_="working", role="status")
    return problem(work.error())


def hint(*text: TagChild) -> Tag:
    return tags.div(*text, class_="hint")


def welcome(title: str, text: str) -> Tag:
    return tags.div(tags.h5(title), tags.p(text), class_="welcome")


def folded(title: str, *contents: TagChild) -> Tag:
    return tags.details(tags.summary(title), *contents)


def notes(lines: Sequence[str]) -> Tag | None:
    return tags.ul(*map(tags.li, lines), class_="notes") if lines else None


def command_line(words: Iterable[str]) -> Tag:
    copy = tags.button("Copy", type="button", class_="btn btn-sm btn-link copy")
    line = tags.code(shlex.join(["spectile", *words]))
    return tags.div(tags.span("In a terminal"), line, copy, class_="command")


def picture(contents: bytes, kind: str, description: str) -> Tag:
    """As an image, in which not even an SVG can run or load anything."""
    media = "svg+xml" if kind == "svg" else kind
    source = f"data:image/{media};base64,{b64encode(contents).decode()}"
    return tags.img(src=source, alt=description, draggable="false")


def small_table(table: Table) -> Tag:
    def cell(tag: Callable[..., Tag], text: str, row: int, column: int) -> Tag:
        styles = ["number"] * (column >= table.labels) + ["best"] * ((row, column) in table.best)
        return tag(text, class_=" ".join(styles))

    head = tags.tr(*(cell(tags.th, text, -1, place) for place, text in enumerate(table.header)))
    body = [
        tags.tr(*(cell(tags.td, text, row, place) for place, text in enumerate(cells)))
        for row, cells in enumerate(table.rows)
    ]
    whole = tags.table(tags.thead(head), tags.tbody(*body), class_="table table-sm")
    return tags.div(tags.h6(table.title), whole, class_="small-table")


def facts(pairs: Iterable[tuple[str, TagChild]]) -> Tag:
    return tags.dl(*((tags.dt(name), tags.dd(value)) for name, value in pairs), class_="facts")


def needed(value: Value | None) -> Value:
    """The value. Without one, whatever needs it waits in silence."""
    if value is None:
        raise SilentException
    return value


def when(name: str, *contents: TagChild) -> Tag:
    """Contents that show while the flag of this name is up."""
    return ui.panel_conditional(f"output.is_{name} == 'yes'", *contents)


def flag(session: Session, name: str, condition: Callable[[], object]) -> None:
    text = render.text(_named(lambda: "yes" if condition() else "no"))
    session.output(id=f"is_{name}", suspend_when_hidden=False)(text)
