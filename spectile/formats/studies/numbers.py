"""Cells as numbers, whichever decimal mark the whole table uses."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from spectile.errors import InputError
from spectile.formats.delimited import LINE
from spectile.formats.studies.sheets import place_of

ABSENT = [
    "na",
    "n/a",
    "#n/a",
    "n.a.",
    "nan",
    "null",
    "none",
    "nd",
    "n.d.",
    "nf",
    "n/f",
    "-",
    "<lod",
]

_SPACERS = r"[\s'\x{2019}]"
_NUMBER_LIKE = r"^[+\-\x{2212}]?[0-9.,\s'\x{2019}]*[0-9][.,]?([eE][+-]?[0-9]+)?$"
_EXPONENT = r"([eE][+-]?[0-9]+)?"
_GROUPED = r"[1-9][0-9]{0,2}(MARK[0-9]{3})+"


def filled(cells: pl.Series) -> pl.Series:
    """Null in place of the words that stand for no value."""
    return cells.set(cells.str.to_lowercase().is_in(ABSENT).fill_null(False), None)


def holds_numbers(cells: pl.Series) -> bool:
    """Whether at least half of the filled cells look like numbers. True if none is filled."""
    seen = filled(cells.drop_nulls().head(1000)).drop_nulls()
    return bool(2 * seen.str.contains(_NUMBER_LIKE).sum() >= len(seen))


def as_numbers(path: Path, rows: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """These columns of text as numbers. InputError names the first cell that is none."""
    if not columns:
        return pl.DataFrame()
    cells = pl.concat([rows[name] for name in columns], rechunk=True)
    values = cells.cast(pl.Float64, strict=False)

    def culprit(place: int) -> str:
        column, row = divmod(place, rows.height)
        return f"{place_of(path, rows[LINE][row])}: {cells[place][:60]!r} under {columns[column]!r}"

    if values.null_count() > cells.null_count():
        cells = filled(cells)
    if values.fill_nan(None).null_count() > cells.null_count():
        tidy = filled(cells).str.replace_all(_SPACERS, "").str.replace("\u2212", "-")
        mark = _decimal_mark(tidy)
        if mark is None:
            raise InputError(
                f"{culprit(tidy.str.contains(',').arg_true()[0])} may have a decimal comma or a "
                "comma between thousands. Save the table without separators of thousands, and "
                "with a decimal point."
            )
        values = _parsed(tidy, mark)
        if len(unread := (values.is_null() & tidy.is_not_null()).arg_true()):
            raise InputError(f"{culprit(unread[0])} is not a number. Correct or empty the cell.")
    if len(endless := values.is_infinite().arg_true()):
        raise InputError(f"{culprit(endless[0])} is not a finite number.")
    values = values.fill_nan(None)
    return pl.DataFrame(
        {name: values.slice(place * rows.height, rows.height) for place, name in enumerate(columns)}
    )


def _pattern(mark: str) -> str:
    """A number with this decimal mark, and perhaps the other between its thousands."""
    grouped = _GROUPED.replace("MARK", "," if mark == "." else r"\.")
    return rf"^[+-]?([0-9]*|{grouped})([{mark}][0-9]*)?{_EXPONENT}$"


def _decimal_mark(cells: pl.Series) -> str | None:
    """The mark under which more cells are numbers. None if the choice is open, and matters."""
    if not cells.str.contains(",", literal=True).any():
        return "."
    point, comma = (cells.str.contains(_pattern(mark)) for mark in ".,")
    if (point == comma).all() and (point & cells.str.contains(",", literal=True)).any():
        return None
    return "," if comma.sum() > point.sum() else "."


def _parsed(cells: pl.Series, mark: str) -> pl.Series:
    plain = cells.str.replace_all("," if mark == "." else ".", "", literal=True)
    values = plain.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return values.set(~cells.str.contains(_pattern(mark)).fill_null(True), None)
