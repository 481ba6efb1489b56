"""NIST's MSP and its dialects: `Key: value` lines, a peak count, then peaks."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from spectile.formats.readers.fields import KEY, VALUE, pivot, translate
from spectile.formats.readers.lines import FIRST, PEAK, TEXT, read_records, split_fields
from spectile.formats.readers.massbank import as_plain_fields
from spectile.formats.readers.records import Records
from spectile.metadata import column_name, field_of, squash

_NAME = pl.col("name")
# "key=value", key="value" or key=value
_COMMENT_ITEM = r'"[^"=]{1,40}=[^"]*"|\w+="[^"]*"|\w+=[^\s;|"]+'
_ITEMS = {"comment": _COMMENT_ITEM, "comments": _COMMENT_ITEM, "synon": r"\$:[0-9]{2}[^;]+"}
# NIST's older libraries keep fields in synonyms, such as "$:04 195.0877".
_TAGS = {
    "$:03": "adduct",
    "$:04": "precursor_mz",
    "$:05": "collision_energy",
    "$:06": "instrument_type",
    "$:10": "ionization",
    "$:11": "polarity",
    "$:28": "inchikey",
}


def read_many(paths: list[Path]) -> Iterator[Records]:
    """The records of MSP files."""
    for records in read_records(paths, _label):
        yield replace(records, fields=_with_comment_items(records.fields))


def _label(outline: pl.DataFrame) -> pl.DataFrame:
    if outline["text"].str.starts_with("MS:").any():  # mzVault: "MS:1000864|Formula = C8H11NO"
        text = (
            TEXT.str.replace(r"^MS:[0-9]+\|((?:Posi|Nega)tive) scan$", "Polarity=$1")
            .str.replace(r"^MS:[0-9]+\|([^=]+ ionization)$", "Ionization=$1")
            .str.replace(r"^MS:[0-9]+\|([^=]+)$", "Terms=$1")
            .str.replace(r"^MS:[0-9]+\|", "")
        )
        outline = outline.with_columns(text=text)
    if outline["text"].str.contains("$", literal=True).any():
        outline = outline.with_columns(text=as_plain_fields(TEXT))
    outline = split_fields(outline, ":", "=")
    # A name wrapped before "1,3,7-trimethyl" starts like a peak, but stands between fields.
    between = (_NAME.shift() != "count") & ~_NAME.shift(-1).is_in(["name", "id"])
    wrapped = (PEAK & (pl.col("run") == 0) & between & ~pl.col("after_blank").shift(-1)).fill_null(
        False
    )
    outline = outline.with_columns(
        peak=PEAK & ~wrapped, value=pl.when(wrapped).then(TEXT).otherwise(VALUE)
    )
    stray = KEY.is_null() & VALUE.is_not_null() & ~PEAK
    in_list = pl.when(~stray | FIRST).then(PEAK | _NAME.eq_missing("count")).forward_fill()
    title = pl.when(~stray | pl.col("after_blank") | FIRST).then(stray).forward_fill()
    mistyped = pl.when(stray).then(TEXT).str.contains(r"^[0-9]\S*\s+[0-9.,]+$").fill_null(False)
    outline = outline.with_columns(
        peak=PEAK | (stray & (in_list | mistyped) & ~title), value=pl.when(~title).then(VALUE)
    )
    return outline.with_columns(start=_starts(outline))


def _starts(outline: pl.DataFrame) -> pl.Series:
    """Where records begin. Blank lines, the name and the count may each be missing."""
    leading = KEY.filter(_NAME != "other").first() == KEY
    empty = (_NAME == "count") & (VALUE.str.strip_chars() == "0")
    kind = pl.when(PEAK | empty).then(pl.lit("peak")).otherwise(_NAME)
    events = outline.with_row_index().select(
        "index", FIRST, "after_blank", kind=kind, leads=leading
    )
    kind = pl.col("kind")
    marks = kind.is_in(["name", "id", "count"]) | pl.col("after_blank") | pl.col("leads")
    events = events.filter(FIRST | marks | ((kind == "peak") & kind.ne_missing(kind.shift())))
    starts = np.zeros(outline.height, bool)
    seen: set[str] = set()
    for index, first, after_blank, name, leads in events.iter_rows():
        if first or name in ("peak", None):
            starts_here = first
        elif "peak" in seen:
            starts_here = after_blank or leads or name in ("name", "id")
            starts_here = starts_here or (name == "count" and name in seen)
        elif name == "name":
            repeated = name in seen and ("count" in seen or (after_blank and leads))
            starts_here = repeated or (after_blank and seen <= {"other", None})
        else:
            starts_here = False
        if starts_here:
            starts[index], seen = True, set()
        seen.add(name)
    return pl.Series(starts)


def _with_comment_items(fields: pl.DataFrame) -> pl.DataFrame:
    """Take the fields that a record lacks from its comments and tagged synonyms."""
    lists = [
        pl.col(key).str.extract_all(_ITEMS[squash(key)]).alias("text")
        for key in fields.columns
        if squash(key) in _ITEMS
    ]
    if not lists:
        return fields
    numbered = fields.with_row_index("#record")
    items = pl.concat(numbered.select(texts, record="#record").explode("text") for texts in lists)
    items = items.drop_nulls().sort("record", maintain_order=True)
    if items["text"].str.starts_with("$:").any():
        items = items.with_columns(TEXT.str.replace(r"^\$:[0-9]{2}", "$0="))
    halves = TEXT.str.splitn("=", 2).struct

    items = items.select(
        "record",
        key=halves.field("field_0").str.strip_chars('"'),
        value=halves.field("field_1").str.strip_chars('"'),
    )
    items = items.with_columns(key=translate(items["key"], _comment_key)).drop_nulls("key")
    found = pivot(items.unique(["record", "key"], keep="first", maintain_order=True), fields.height)
    columns = []
    for column in found:
        own = [key for key in fields.columns if field_of(key) == field_of(column.name)]
        lacking = pl.all_horizontal(True, *(pl.col(key).is_null() for key in own))
        kept = pl.col(column.name) if column.name in own else None
        columns.append(pl.when(lacking).then(column).otherwise(kept).alias(column.name))
    return fields.with_columns(columns)


def _comment_key(key: str) -> str | None:
    key = _TAGS.get(key, key)
    vague = squash(key) in ("id", "name", "mode", "ion", "compound", "fold", "split")
    if vague or not field_of(key):
        return None
    # Spelt with an underscore, a time without a unit would pass for seconds.
    return squash(key) if field_of(key) == "retention_time" else column_name(key)
