"""A table whose columns the user names, so that only its shape tells where its header is."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Self

import polars as pl

from spectile.errors import InputError
from spectile.formats.delimited import LINE, SURPLUS, column_names, rows_below
from spectile.formats.files import read_bytes, read_text
from spectile.formats.outputs import restore_text
from spectile.metadata import squash

MAX_COLUMNS = 50_000  # mzmine's full table has about 17 for each sample
SEPARATORS = "\t;,| "
LINES_SEEN = 60  # in search of the header
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_NUMBER = re.compile(r"[+-]?[0-9][0-9.,]*([eE][+-]?[0-9]+)?")


@dataclass(frozen=True)
class Sheet:
    path: Path
    text: str
    separator: str
    above: list[list[str]]  # the cells of the lines before the header
    header: list[str]

    @classmethod
    def read(cls, path: Path, telling_names: Iterable[str] = ()) -> Self:
        """The header is the first full line; or a later one with one of these squashed names."""
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a table in it.")
        if read_bytes(path, 4) in _WORKBOOKS:
            raise InputError(f"{path} is a workbook or an archive. Save the table as CSV.")
        text = read_text(path)
        lines = text.split("\n", LINES_SEEN)[:LINES_SEEN]
        split = {each: list(_split(path, lines, each)) for each in SEPARATORS if each in text}
        fitness = {each: _fitness(rows) for each, rows in split.items()}
        if any(alike > 1 for each, (alike, _) in fitness.items() if each != " "):
            fitness.pop(" ", None)  # any text has blanks
        separator = max(fitness, key=lambda each: fitness[each], default="")
        if not separator or not fitness[separator][0]:
            raise InputError(f"{path} is not a table: it needs a header and two or more columns.")
        rows = split[separator]
        index = _header_index(rows, set(telling_names))
        header, below = rows[index], [row for row in rows[index + 1 :] if any(row)]
        if below and all(len(row) == len(header) + 1 and row[-1] for row in below):
            header = ["", *header]  # R gives the column of row names no heading
        return cls(path, text, separator, rows[:index], header)

    @property
    def names(self) -> list[str]:
        """A distinct name for each column."""
        return column_names(restore_text(pl.Series(self.header, dtype=pl.String)).to_list())

    def first_column(self) -> pl.Series:
        """The first cell of each line below the header, without reading the others."""
        cells = [line.partition(self.separator)[0].strip('" ') for line in self._lines()]
        return pl.Series(cells, dtype=pl.String)

    def rows(self) -> pl.DataFrame:
        """The rows as text, with each one's LINE. An empty cell is null."""
        if len(self.header) > MAX_COLUMNS:
            raise InputError(f"{self.path} has over {MAX_COLUMNS:,} columns, the limit.")
        self._refuse_cut_off()
        rows = rows_below(self.path, self.text, (len(self.above), self.separator, self.header))
        if (long := rows.filter(pl.col(SURPLUS).str.contains(r"\S"))).height:
            raise self._too_long(long[LINE][0])
        rows = rows.drop(SURPLUS)
        rows.columns = [LINE, *self.names]
        return _trimmed(rows)

    def transposed(self, key: int) -> pl.DataFrame:
        """A row for each column, and a column for each row, named by its cell number `key`.

        The first column has the header's cells. LINE is null, since a row is no line.
        """
        self._refuse_cut_off()
        names = [self.header[key]]
        columns = [pl.Series(_without(self.header, key), dtype=pl.String)]
        lines = _split(self.path, self._lines(), self.separator)
        for number, cells in enumerate(lines, len(self.above) + 2):
            if any(cells[len(self.header) :]):
                raise self._too_long(number)
            if any(cells[1:]) and cells != self.header:
                cells = [cell for cell, _ in zip_longest(cells, self.header, fillvalue="")]
                names.append(cells[key])
                columns.append(pl.Series(_without(cells[: len(self.header)], key), dtype=pl.String))
        if len(names) > MAX_COLUMNS:
            raise InputError(f"{self.path} has over {MAX_COLUMNS:,} samples, the limit.")
        refuse_repeats(self.path, names[1:])
        rows = pl.DataFrame(dict(zip(column_names(names), columns, strict=True)))
        return _trimmed(rows.select(pl.lit(None, pl.UInt32).alias(LINE), pl.all()))

    def _lines(self) -> list[str]:
        return self.text.split("\n")[len(self.above) + 1 :]

    def _too_long(self, line: int) -> InputError:
        return InputError(
            f"{self.path}, line {line}: it has more cells than the header. Put quotes around a "
            f"cell that holds {self.separator!r}."
        )

    def _refuse_cut_off(self) -> None:
        """A last line that has no end, and fewer cells than each line before it."""
        *before, last = _split(self.path, self.text.rsplit("\n", 4)[-4:], self.separator)
        is_short = all(len(last) < len(self.header) <= len(cells) for cells in before)
        if before and len(last) > 1 and is_short and _NUMBER.fullmatch(last[1]):
            raise InputError(f"{self.path} is cut off in its last line. Copy or export it again.")


def refuse_repeats(path: Path, samples: Iterable[str]) -> None:
    for name, count in Counter(filter(None, samples)).items():
        if count > 1:
            raise InputError(f"{path} has the sample {name!r} {count} times. Rename or remove one.")


def place_of(path: Path, line: int | None) -> str:
    return f"{path}, line {line}" if line else str(path)


def named(names: Iterable[str], spellings: str) -> str | None:
    """The column with the first of these squashed spellings that any has."""
    by_spelling = {squash(name): name for name in reversed(list(names)) if name != LINE}
    return next((by_spelling[word] for word in spellings.split() if word in by_spelling), None)


def _without(cells: list[str], place: int) -> list[str]:
    return cells[:place] + cells[place + 1 :]


def _trimmed(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))


def _split(path: Path, lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    for line in lines:
        if '"' in line or separator == " ":
            try:
                cells = next(
                    csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True)
                )
            except csv.Error:  # a cell of over 128 KB, so this is not the separator
                cells = [line]
        else:
            cells = line.split(separator)
        yield [cell.strip() for cell in cells]


def _fitness(rows: list[list[str]]) -> tuple[int, int]:
    """How many lines have the usual number of cells, or one fewer; then how many are numbers."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    alike = max((count + widths[width - 1] for width, count in list(widths.items())), default=0)
    return alike, sum(bool(_NUMBER.fullmatch(cell)) for row in rows for cell in row[:100])


def _header_index(rows: list[list[str]], telling_names: set[str]) -> int:
    # The corner may be empty, and a title fills the corner alone.
    filled = [sum(map(bool, row[1:])) for row in rows]
    most = max(filled)
    for index, row in enumerate(rows):
        if 2 * filled[index] >= max(most, 1) and telling_names & set(map(squash, row[:100])):
            return index
    return next((index for index, count in enumerate(filled) if count >= max(most - 1, 1)), 0)
