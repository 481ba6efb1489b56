"""The pieces that the pages share. Users' text enters a page only as the text of a tag."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

import orjson
from htmltools import HTML, Tag, TagAttrs, TagChild, tags
from shiny import ui
from shiny.types import SilentException

from spectile.app.work import Work
from spectile.reports.page import POLICY, part_html
from spectile.reports.sections import Part, Picture

# Marks a control that the scripts in static/ serve, and that Shiny leaves alone.
UNBOUND: TagAttrs = {"data-shiny-no-bind-input": ""}
SHOWN_WARNINGS = 3

Value = TypeVar("Value")


def downloads(title: str, links: Mapping[str, str]) -> Tag:
    return tags.span(
        title, *(ui.download_link(*link) for link in links.items()), class_="downloads"
    )


def link_button(text: str, control: str, value: object = 1, disabled: bool = False) -> Tag:
    """A button that looks like a link, and sends its value as an event of `control`."""
    sends: TagAttrs = {"data-input": control, "data-value": str(value)}
    return tags.button(sends, text, type="button", class_="link", disabled=disabled)


def chooser(control: str, label: str, choices: Mapping[str, str], chosen: str) -> Tag:
    """A list whose state the server keeps. A choice is an event of `control`."""
    options = (
        tags.option(text, value=key, selected=key == chosen) for key, text in choices.items()
    )
    box = tags.select(UNBOUND, {"data-choice": control}, *options, id=control, class_="form-select")
    return tags.label(label, box, class_="chooser")


def problem(message: str) -> Tag | None:
    return tags.div(message, class_="problem", role="alert") if message else None


def warnings(lines: Sequence[str]) -> Tag | None:
    """The first are always in view."""
    if not lines:
        return None
    first, rest = lines[:SHOWN_WARNINGS], lines[SHOWN_WARNINGS:]
    more = folded(f"{len(rest):,} more", *map(tags.div, rest)) if rest else None
    return tags.div(*map(tags.div, first), more, class_="warning")


def working(doing: str) -> Tag:
    spinner = tags.span(class_="spinner-border spinner-border-sm")
    return tags.div(spinner, f" {doing}", class_="working", role="status")


def status(work: Work[Any], doing: str) -> Tag | None:
    return working(doing) if work.busy() else problem(work.error())


def hint(*text: TagChild) -> Tag:
    return tags.div(*text, class_="hint")


def welcome(title: str, text: str) -> Tag:
    return tags.div(tags.h5(title), tags.p(text), class_="welcome")


def folded(title: TagChild, *contents: TagChild, name: str | None = None) -> Tag:
    """With a `name`, it is as open after a reload as it was."""
    return tags.details(tags.summary(title), *contents, id=name)


def notes(lines: Sequence[str]) -> Tag | None:
    return tags.ul(*map(tags.li, lines), class_="notes") if lines else None


def command_line(words: Iterable[str], title: str = "In a terminal") -> Tag:
    copy = tags.button("Copy", type="button", class_="link copy")
    line = tags.code(shlex.join(["spectile", *words]))
    return tags.div(tags.span(title), line, copy, class_="command")


def image(picture: Picture) -> Tag:
    return tags.img(src=picture.address, alt=picture.name or picture.caption, draggable="false")


def report_part(part: Part) -> Tag:
    return tags.div(HTML(part_html(part)), class_="report-part")


def report_frame(page: str) -> Tag:
    """A whole report. It may be an uploaded one, so it can run nothing and load nothing."""
    policy = f'<!doctype html><meta http-equiv="Content-Security-Policy" content="{POLICY}">'
    return tags.iframe(srcdoc=policy + page, sandbox="", title="The report", class_="report")


def explorer(data: Mapping[str, Any], chosen: int | None = None, opens: str = "") -> Tag:
    """A network. With a `chosen` node it is one family, and opening a node is an event."""
    about: TagAttrs = {"data-network": orjson.dumps(data).decode(), "data-opens": opens}
    if chosen is not None:
        about["data-chosen"] = str(chosen)
    return tags.div(about, class_="explorer")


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
