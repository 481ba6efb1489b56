"""Mascot generic format: `KEY=value` lines and peaks between BEGIN IONS and END IONS."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from spectile.formats.readers.lines import KEY, PEAK, TEXT, VALUE, read_records, split_fields
from spectile.formats.readers.records import Records
from spectile.metadata import field_of

_BEGIN, _END = pl.col("begin"), pl.col("end")


def read_many(paths: list[Path]) -> Iterator[Records]:
    """The records of MGF files."""
    defaults: dict[str, dict[str, str]] = {}  # field, then file: what stands above the first record
    for records in read_records(paths, lambda outline: _label(outline, defaults)):
        fields = records.fields
        for field, by_file in defaults.items():
            own = [fields[key] for key in fields.columns if field_of(key) == field]
            default = records.places["file"].replace_strict(by_file, default=None)
            fields = fields.with_columns(pl.coalesce(*own, default).alias(field))
        yield replace(records, fields=fields)


def _label(outline: pl.DataFrame, defaults: dict[str, dict[str, str]]) -> pl.DataFrame:
    outline = split_fields(outline, "=", ":")
    word = pl.when(KEY.is_null() & ~PEAK).then(TEXT)
    outline = outline.with_columns(
        begin=word.str.contains(r"(?i)^begin\s*(?:i|io|ion|ions)?$").fill_null(False),
        end=word.str.contains(r"(?i)^end\s+ions$").fill_null(False),
    )
    begin, end, first, run = (outline[name].to_numpy() for name in ("begin", "end", "first", "run"))
    # What follows END IONS is a record too, if BEGIN IONS was lost.
    start = begin | first | np.roll(end, 1)
    block = np.cumsum(start)
    ended = np.isin(block, block[end], kind="table")
    inside = ended | np.isin(block, block[begin | (run > 0)], kind="table")
    outline = outline.with_columns(start=start, open=~ended, inside=inside)
    header = outline.filter(~pl.col("inside") & pl.col("name").is_in(["charge", "polarity"]))
    for file, field, value in header.select("file", "name", "value").iter_rows():
        defaults.setdefault(field, {})[file] = value
    mark = _BEGIN | _END
    among_peaks = pl.when(PEAK | KEY.is_not_null() | mark).then(PEAK).forward_fill()
    stray = KEY.is_null() & VALUE.is_not_null() & ~mark
    mistyped = pl.when(stray).then(TEXT).str.contains(r"^\S+\s+[0-9.,]+$")
    return outline.with_columns(
        peak=pl.col("inside") & (PEAK | (stray & (among_peaks | mistyped)).fill_null(False)),
        value=pl.when(pl.col("inside") & ~mark).then(VALUE),
        # An empty record is still a record.
        name=pl.when(_BEGIN).then(pl.lit("begin")).when("inside").then("name"),
    )
