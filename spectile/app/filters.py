"""Finding a table's rows by what is typed into one box."""

import re
from dataclasses import dataclass

import polars as pl

from spectile.errors import InputError
from spectile.parameters import number

# What a row is of, as against what it was matched with.
_IDS = ("query_id", "feature_id", "id", "node")
_NAMES = ("query_name",)
_NUMBER = re.compile(r"-?\d{1,15}(?:[.,](\d{0,15}))?")
_STRUCTURES = re.compile("smiles|inchi$")  # in which any short text occurs by chance


@dataclass(frozen=True)
class Found:
    """`rows` are the best reading of a filter, and `all_rows` the widest."""

    rows: pl.DataFrame
    all_rows: pl.DataFrame


def filtered(table: pl.DataFrame, text: str, columns: list[str]) -> Found:
    """The rows that have each word of `text` in one of these columns, in any letter case.

    If the text is a query's id or name, or else a part of one, those queries' rows are meant.
    """
    if not text:
        return Found(table, table)
    searched = {name: table.schema[name] for name in columns if not _STRUCTURES.search(name)}
    matching = table.filter(_has(word, searched) for word in text.split())
    ids, names = ([name for name in own if name in searched] for own in (_IDS, _NAMES))
    whole = f"(?i)^{pl.escape_regex(text)}$"
    readings = [(ids, whole), (names, whole)]
    if not _NUMBER.fullmatch(text):
        readings.append(([*ids, *names], f"(?i){pl.escape_regex(text)}"))
    for own, pattern in readings:
        is_meant = (pl.col(name).cast(pl.String).str.contains(pattern) for name in own)
        if (rows := matching.filter(pl.any_horizontal(pl.lit(False), *is_meant))).height:
            return Found(rows, matching)
    return Found(matching, matching)


def _has(word: str, columns: dict[str, pl.DataType]) -> pl.Expr:
    pattern, tests = f"(?i){pl.escape_regex(word)}", [pl.lit(False)]
    if typed := _NUMBER.fullmatch(word):
        decimals = len(typed[1] or "")
        # 7 is not in 170, but 120.04 is the start of 120.0444.
        pattern = rf"(?:^|\D){pl.escape_regex(word)}" + ("" if decimals else r"(?:\D|$)")
        numeric = (name for name, kind in columns.items() if kind.is_numeric())
        tests += [_reads_as(pl.col(name), word, decimals) for name in numeric]
    texts = (name for name, kind in columns.items() if kind == pl.String)
    return pl.any_horizontal(*tests, *(pl.col(name).str.contains(pattern) for name in texts))


def _reads_as(column: pl.Expr, word: str, decimals: int) -> pl.Expr:
    """Whether a number begins with these digits, or rounds to these decimals."""
    size, step = abs(float(word.replace(",", "."))), 10.0**-decimals
    values = column.cast(pl.Float64) * (-1 if word.startswith("-") else 1)
    lowest = max(size - step / 2, 0) if decimals else size
    return values.is_between(lowest, size + step * (1 - 1e-6), closed="left")


def at_least(column: str, text: str) -> pl.Expr:
    """The rows that pass a typed limit, such as `0.9`, `>0.9` or `90 %`."""
    if not text:
        return pl.lit(True)
    sign, digits, percent = re.findall(r"(?s)^(>=|≥|>|)(.*?)(%?)$", text)[0]
    try:
        limit = number(digits) / (100 if percent else 1)
    except ValueError:
        raise InputError(
            f"The least {column} must be a number such as 0.7, not {text!r}."
        ) from None
    return pl.col(column) > limit if sign == ">" else pl.col(column) >= limit
