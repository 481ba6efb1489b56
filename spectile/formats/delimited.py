"""Delimited text as a table, wherever its header is and whatever its separator."""

import csv
import re
from collections.abc import Callable
from pathlib import Path

import polars as pl

from spectile.errors import InputError
from spectile.formats.files import read_text
from spectile.formats.outputs import restore_text
from spectile.metadata import MAX_FIELDS, squash

LINE, SURPLUS = "#line", "#surplus"
_TITLE_LINES = 50

HeaderTest = Callable[[list[str]], bool]
Header = tuple[int, str, list[str]]  # the line's index, its separator and its cells


def find_header(text: str, is_header: HeaderTest) -> Header | None:
    """The index, separator and cells of the first line whose squashed cells pass the test."""
    for index, line in enumerate(text[:100_000].split("\n")[:_TITLE_LINES]):
        for separator in "\t,;| ":
            if separator in line:
                line = line.strip(" ")
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                if is_header([squash(cell) for cell in cells]):
                    return index, separator, [cell.strip() for cell in cells]
    return None


def read_delimited(
    path: Path, is_header: HeaderTest, wanted: str, most_columns: int = MAX_FIELDS
) -> pl.DataFrame:
    """The rows that hold anything, as text, with each one's LINE and any SURPLUS cell."""
    text = read_text(path)
    header = find_header(text, is_header)
    if header is None:
        raise InputError(f"{path} has no header row with {wanted}.")
    index, separator, cells = header
    if len(cells) > most_columns:
        raise InputError(f"{path} has over {most_columns:,} columns, the limit.")
    data = _numbered(text, header)
    del text
    return _table(path, data, index, separator, cells)


def rows_below(path: Path, text: str, header: Header) -> pl.DataFrame:
    """`read_delimited` for a text whose header is known."""
    return _table(path, _numbered(text, header), *header)


def column_names(cells: list[str]) -> list[str]:
    """A distinct name for each cell of a header."""
    names: dict[str, None] = {}
    for number, cell in enumerate(cells, 1):
        name = cell.lstrip("#^* ") or f"column {number}"
        while name in names:
            name = f"{name} {number}"
        names[name] = None
    return list(names)


def _numbered(text: str, header: Header) -> bytes:
    """The lines below the header, under a header of numbers with one more for SURPLUS."""
    index, separator, cells = header
    body = "".join(text.split("\n", index + 1)[index + 1 :])
    if separator == " ":
        body = re.sub(r"(?m)^ +| +(?= |$)", "", body)
    return (separator.join(map(str, range(len(cells) + 1))) + "\n" + body).encode()


def _table(path: Path, data: bytes, index: int, separator: str, cells: list[str]) -> pl.DataFrame:
    table = _parse(data, separator, '"')
    if table is None:  # quotes that do not pair up are part of the text
        table = _parse(data, separator, None)
    if table is None:
        raise InputError(f"{path} cannot be read as a table.")
    table.columns = [*column_names(cells), SURPLUS]
    filled = pl.any_horizontal(pl.all().exclude(LINE).str.contains(r"\S"))
    repeated_header = pl.all_horizontal(pl.nth(i + 1).eq_missing(c) for i, c in enumerate(cells))
    table = pl.DataFrame([restore_text(column) for column in table])
    return table.with_row_index(LINE, index + 2).filter(filled & ~repeated_header)


def _parse(data: bytes, separator: str, quote: str | None) -> pl.DataFrame | None:
    try:
        return pl.read_csv(
            data,
            separator=separator,
            quote_char=quote,
            infer_schema=False,
            truncate_ragged_lines=True,
        )
    except pl.exceptions.PolarsError:
        return None
