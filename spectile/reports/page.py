"""`report.html`: one file that needs no other, runs no script and asks no server for anything."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

import polars as pl

from spectile.replacing import replacing
from spectile.reports.tables import Table

REPORT = "report.html"
LISTED_SKIPS = 200
ROWS_ABOVE_PLOTS = 40

_TITLES = {
    "benchmark": "Nearest-neighbour fingerprint prediction",
    "evaluate": "Identification accuracy",
    "network": "Molecular network",
    "predict": "Predicted fingerprints",
    "search": "Library search",
    "train": "MS2DeepScore training",
    "tune": "Tuning of library matching",
    "uncertainty": "MS2DeepScore uncertainty",
}
_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #111; max-width: 66rem; margin: 2rem auto;
  padding: 0 1rem }
h2 { font-size: 1.1rem; margin: 2rem 0 .5rem; break-after: avoid }
div { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .8rem; text-align: right; vertical-align: top;
  border-bottom: 1px solid #ddd }
th { border-bottom: 2px solid #555 }
.words { text-align: left; overflow-wrap: break-word; max-width: 44rem }
.best { font-weight: bold; background: #dcebf7 }
img { display: block; max-width: 100%; max-height: 36rem; margin: 1.5rem 0 }
tr, img { break-inside: avoid }
li { overflow-wrap: anywhere }
</style>
"""


def table_html(table: Table) -> str:
    def cells(tag: str, row: int, texts: Sequence[str]) -> str:
        kinds = (
            "words" * (column < table.labels) + " best" * ((row, column) in table.best)
            for column in range(len(texts))
        )
        found = zip(kinds, texts, strict=True)
        return "<tr>" + "".join(f'<{tag} class="{k}">{escape(t)}</{tag}>' for k, t in found)

    body = "\n".join(cells("td", row, texts) for row, texts in enumerate(table.rows))
    head = cells("th", -1, table.header)
    return f"<h2>{escape(table.title)}</h2><div><table><thead>{head}<tbody>{body}</table></div>"


def _image(name: str, png: bytes) -> str:
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return f'<img alt="Plot of {escape(name.replace("_", " "))}" src="{source}">'


def _skipped(skipped: pl.DataFrame) -> str:
    if not skipped.height:
        return "<h2>Skipped</h2><p>Nothing was skipped.</p>"
    listed = skipped.head(LISTED_SKIPS).cast(pl.String).fill_null("")
    title = f"Skipped: {skipped.height:,}"
    title += f", of which these are the first {LISTED_SKIPS}" * (skipped.height > LISTED_SKIPS)
    header = [name.capitalize() for name in listed.columns]
    return table_html(Table(title, header, [list(row) for row in listed.rows()], len(header)))


def _settings(record: Mapping[str, Any]) -> Iterator[list[str]]:
    def text(value: Any) -> str:
        if isinstance(value, dict):
            return ", ".join(f"{name}={text(item)}" for name, item in value.items())
        if isinstance(value, list):
            return ", ".join(map(text, value[:30])) + ", ..." * (len(value) > 30)
        return "none" if value is None else str(value)

    for name, value in record.items():
        if isinstance(value, dict) and any(isinstance(item, dict) for item in value.values()):
            yield from ([f"{name}: {key}", text(item)] for key, item in value.items())
        elif name not in (
            "format_version",
            "flow",
            "results",
            "remark",
            "notes",
            "files",
        ) and value not in (
            {},
            [],
        ):
            yield [name, text(value)]


def write_report(
    path: Path,
    record: Mapping[str, Any],
    tables: Sequence[Table],
    plots: Mapping[str, bytes],
    notes: Sequence[str],
    skipped: pl.DataFrame | None,
) -> None:
    """`record` is a run's settings and versions, and `plots` are PNG files by name."""
    title = escape(_TITLES.get(record["flow"], record["flow"].capitalize()))
    remarks = [*filter(None, [record.get("remark")]), *notes]
    parts = [
        f"{_HEAD}<title>{title} - spectile</title><h1>{title}</h1>",
        "<ul>" + "".join(f"<li>{escape(remark)}" for remark in remarks) + "</ul>",
        *(table_html(table) for table in tables if len(table.rows) <= ROWS_ABOVE_PLOTS),
        *(_image(name, png) for name, png in plots.items()),
        *(table_html(table) for table in tables if len(table.rows) > ROWS_ABOVE_PLOTS),
        "" if skipped is None else _skipped(skipped),
        table_html(Table("Settings and versions", ["Name", "Value"], list(_settings(record)), 2)),
    ]
    with replacing(path) as draft:
        draft.write_text("\n".join(parts) + "\n</html>\n", "utf-8")
