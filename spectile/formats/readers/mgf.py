"""Mascot generic format: `KEY=value` lines and peaks between BEGIN IONS and END IONS."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from spectile.arrays import Ints, Mask
from spectile.formats.readers.fields import KEY, VALUE
from spectile.formats.readers.lines import PEAK, TEXT, read_records, split_fields
from spectile.formats.readers.records import Records
from spectile.formats.readers.tidy_mgf import read_tidy
from spectile.metadata import FILE_DEFAULT

_BEGIN, _END = pl.col("begin"), pl.col("end")


def read_many(paths: list[Path]) -> Iterator[Records]:
    """The records of MGF files."""
    defaults: dict[str, dict[str, str]] = {}  # field, then file: what stands above the first record
    for records in read_records(paths, partial(_label, defaults=defaults), shortcut=read_tidy):
        fields = records.fields
        for field, by_file in defaults.items():
            default = records.places["file"].replace_strict(by_file, default=None)
            fields = fields.with_columns(default.alias(FILE_DEFAULT + field))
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
    if (merged := _runs_into_another(outline, block)).any():
        fault = pl.lit("it runs into another record: a second precursor follows its peaks")
        outline = outline.with_columns(fault=pl.when(pl.Series(merged)).then(fault))
    return outline.with_columns(
        peak=pl.col("inside") & (PEAK | (stray & (among_peaks | mistyped)).fill_null(False)),
        value=pl.when(pl.col("inside") & ~mark).then(VALUE),
        # An empty record is still a record.
        name=pl.when(_BEGIN).then(pl.lit("begin")).when("inside").then("name"),
    )


def _runs_into_another(outline: pl.DataFrame, block: Ints) -> Mask:
    """The lines that give a record a second precursor, with peaks between it and the first."""
    rows = np.flatnonzero(outline["name"].eq_missing("precursor_mz").to_numpy())
    peaks_above = np.cumsum(outline["peak"].to_numpy())[rows]
    merged = np.zeros(outline.height, bool)
    merged[rows[1:]] = (np.diff(block[rows]) == 0) & (np.diff(peaks_above) > 0)
    return merged
