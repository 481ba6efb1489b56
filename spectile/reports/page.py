"""`report.html`: one file that needs no other, runs no script and asks no server for anything."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any

import polars as pl

from spectile.replacing import replacing
from spectile.reports.names import without_folders
from spectile.reports.sections import Part, Picture, Row, Section
from spectile.reports.tables import Table

REPORT = "report.html"
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
LISTED_SKIPS = 200
LISTED_VALUES = 30

_TITLES = {
    "benchmark": "Nearest-neighbour fingerprint prediction",
    "evaluate": "Identification accuracy",
    "identify": "Identified compounds",
    "network": "Molecular network",
    "predict": "Predictions for unknown compounds",
    "search": "Library search",
    "train": "MS2DeepScore training",
    "tune": "Tuning of library matching",
    "uncertainty": "MS2DeepScore uncertainty",
}
# What a record holds beside the settings of its run.
_NOT_SETTINGS = (
    *("format_version", "flow", "remark", "notes", "main_table", "columns"),
    *("store", "results", "files", "other_files", "arriving_files"),
)
_INPUTS = ("queries", "spectra", "library", "table", "samples", "ladder")


@dataclass(frozen=True)
class Report:
    """A run as a page: its inputs, what it found, its warnings, `parts`, and its settings."""

    record: Mapping[str, Any]  # as in settings.json
    parts: Sequence[Part] = ()
    findings: Sequence[str] = ()
    cautions: Sequence[str] = ()
    skipped: pl.DataFrame | None = None
    inputs: Sequence[Path] = ()  # absolute paths, of which only the names are shown

    @property
    def title(self) -> str:
        return title_of(self.record["flow"])

    def html(self) -> str:
        given = {name: value for name, value in self.record.items() if name not in _NOT_SETTINGS}
        named = [Path(text) for text in _texts(given) if Path(text).is_absolute()]
        markup = _Markup(without_folders([*self.inputs, *named]))
        style = files("spectile.reports").joinpath("static/report.css").read_text("utf-8")
        settings = Table("", ["Name", "Value"], list(_settings(given)), labels=2)
        ending = [*self._skipped(), Section("Settings and versions", [settings], folded=True)]
        lines = [
            '<!doctype html>\n<html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">',
            f"<style>\n{style}</style>",
            f"<title>{escape(self.title)} - spectile</title><h1>{escape(self.title)}</h1>",
            f'<p class="inputs">{markup.text(self._inputs())}</p>',
            markup.items(filter(None, [self.record.get("remark"), *self.findings]), "findings"),
            markup.items(self._cautions(), "cautions"),
            *(markup.part(part) for part in [*self.parts, *ending]),
            "</html>\n",
        ]
        return "\n".join(filter(None, lines))

    def write(self, path: Path) -> None:
        with replacing(path) as draft:
            draft.write_text(self.html(), "utf-8", "backslashreplace")  # for files' names

    def _inputs(self) -> str:
        given = [name for name in _INPUTS if any(_texts(self.record.get(name)))]
        return " ".join(f"{name.capitalize()}: {_value(self.record[name])}." for name in given)

    def _cautions(self) -> list[str]:
        if self.skipped is None or not self.skipped.height:
            return list(self.cautions)
        count = self.skipped.height
        records = "1 record was" if count == 1 else f"{count:,} records were"
        return [*self.cautions, f"{records} skipped. The end of this page says why."]

    def _skipped(self) -> list[Part]:
        if self.skipped is None:
            return []
        if not self.skipped.height:
            return [Section("Skipped", ["Nothing was skipped."])]
        listed = self.skipped.head(LISTED_SKIPS).cast(pl.String).fill_null("")
        title = f"Skipped: {self.skipped.height:,}"
        if self.skipped.height > LISTED_SKIPS:
            title += f", of which these are the first {LISTED_SKIPS}"
        header = [name.capitalize() for name in listed.columns]
        return [Table(title, header, [list(row) for row in listed.rows()], len(header))]


def title_of(verb: str) -> str:
    return _TITLES.get(verb, verb.capitalize())


def part_html(part: Part) -> str:
    """One part by itself, for a notebook or the app."""
    return _Markup().part(part)


@dataclass(frozen=True)
class _Markup:
    """Parts as HTML. Every text passes through `text`."""

    shorten: Callable[[str], str] = str
    folded: bool = False

    def text(self, text: str) -> str:
        return escape(self.shorten(text))

    def items(self, sentences: Iterable[str], kind: str) -> str:
        items = "".join(f"<li>{self.text(sentence)}</li>" for sentence in sentences)
        return f'<ul class="{kind}">{items}</ul>' if items else ""

    def part(self, part: Part, level: int = 2) -> str:
        if isinstance(part, str):
            return f"<p>{self.text(part)}</p>"
        if isinstance(part, Table):
            return self._table(part, level)
        if isinstance(part, Picture):
            return self._picture(part)
        if isinstance(part, Row):
            inner = "".join(self.part(item, level) for item in part.parts)
            return f'<div class="row">{inner}</div>'
        heading = self._heading(part.title, level)
        within = replace(self, folded=True) if part.folded else self
        inner = "\n".join(within.part(item, level + 1) for item in part.parts)
        if part.folded:
            return f"<details><summary>{heading}</summary>{inner}</details>"
        return f"<section>{heading}{inner}</section>"

    def _heading(self, title: str, level: int) -> str:
        tag = f"h{min(level, 6)}"
        return f"<{tag}>{self.text(title)}</{tag}>" if title else ""

    def _picture(self, picture: Picture) -> str:
        # The style sheet enlarges the picture while its hidden box is ticked.
        name = self.text(picture.name or picture.caption)
        # A browser takes milliseconds to load each SVG, even one that is not shown.
        lazy = ' loading="lazy"' if self.folded else ""
        image = f'<img{lazy} alt="{name}" src="{picture.address}">'
        caption = picture.caption and f"<figcaption>{self.text(picture.caption)}</figcaption>"
        return f'<figure><label><input type="checkbox">{image}</label>{caption}</figure>'

    def _table(self, table: Table, level: int) -> str:
        head = "".join(self._head(table, column) for column in range(len(table.header)))
        body = "\n".join(
            "<tr>" + "".join(self._cell(table, row, column) for column in range(len(cells)))
            for row, cells in enumerate(table.rows)
        )
        meanings = "".join(
            f"<dt>{self.text(heading)}</dt><dd>{self.text(meaning)}</dd>"
            for heading, meaning in table.meanings.items()
            if meaning
        )
        return "".join(
            [
                f'<div class="table">{self._heading(table.title, level)}',
                f"<p>{self.text(table.caption)}</p>" if table.caption else "",
                f'<div class="cells"><table><thead><tr>{head}<tbody>{body}</table></div>',
                f"<dl>{meanings}</dl>" if meanings else "",
                "</div>",
            ]
        )

    def _head(self, table: Table, column: int) -> str:
        heading = table.header[column]
        marks = ' class="words"' if table.holds_words(column) else ""
        if meaning := table.meanings.get(heading):
            marks += f' title="{self.text(meaning)}"'
        return f"<th{marks}>{self.text(heading)}</th>"

    def _cell(self, table: Table, row: int, column: int) -> str:
        kinds = ["words"] if table.holds_words(column) else []
        if (row, column) in table.best:
            kinds.append("best")
        content = self.text(table.rows[row][column])
        if picture := table.pictures.get((row, column)):
            content = self._picture(picture) + content
        marks = f' class="{" ".join(kinds)}"' if kinds else ""
        return f"<td{marks}>{content}</td>"


def _texts(value: Any) -> Iterator[str]:
    """Every text within nested settings."""
    if isinstance(value, str | Path):
        yield str(value)
    elif isinstance(value, Mapping):
        for item in value.values():
            yield from _texts(item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}={_value(item)}" for name, item in value.items())
    if isinstance(value, list):
        listed = ", ".join(map(_value, value[:LISTED_VALUES]))
        more = len(value) - LISTED_VALUES
        return f"{listed} and {more:,} more" if more > 0 else listed
    return "none" if value is None else str(value)


def _settings(record: Mapping[str, Any]) -> Iterator[list[str]]:
    for name, value in record.items():
        if value in ({}, []):
            continue
        if isinstance(value, dict) and any(isinstance(item, dict) for item in value.values()):
            yield from ([f"{name}: {key}", _value(item)] for key, item in value.items())
        else:
            yield [name, _value(value)]
