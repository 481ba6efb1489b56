"""Tables with a row for each spectrum (MassSpecGym) or for each peak (PyCompound)."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, islice
from pathlib import Path

import numpy as np
import polars as pl

from spectile.arrays import offsets_of
from spectile.errors import InputError
from spectile.formats.delimited import (
    LINE,
    SURPLUS,
    Header,
    find_header,
    read_delimited,
    rows_below,
)
from spectile.formats.files import read_bytes, read_text
from spectile.formats.readers.peak_rows import FILE, grouped
from spectile.formats.readers.peaks import parse_peaks
from spectile.formats.readers.records import Record, Records, batches, refusal
from spectile.metadata import MAX_FIELDS, as_text, is_alias, squash

_MZ_LISTS = ["mzs", "mzarray", "mzvalues", "masses"]
_MZ = [*_MZ_LISTS, "mzratio", "fragmentmz", "productmz", "mz", "mass"]
_INTENSITY = ["intensities", "intensityarray", "intensityvalues", "intensity", "int", "abundance"]
_INTENSITY += ["relativeintensity", "relint", "libraryintensity", "height", "i"]
_PAIRS = ["peaks", "peaksjson", "msmsspectrum", "spectrum", "eispectrum"]
_WANTED = "`mzs` and `intensities`, or `id`, `mz` and `intensity`"
_BATCH_ROWS = 10_000
_SMALL_BYTES = 100_000
_JOINED_FILES = 250
# Parquet; a line with an odd number of quotes; a line that may hold totals.
_NOT_JOINABLE = (
    r'\APAR1|(?m:^[^"\n]*+(?:"[^"\n]*+"[^"\n]*+)*+")|(?im:^[ "]*(?:grand )?(?:totals?|sum)\b)'
)


def _find(names: list[str], wanted: list[str]) -> str | None:
    return next((name for key in wanted for name in names if squash(name) == key), None)


def is_header(names: list[str]) -> bool:
    """Whether a table with these columns holds peaks."""
    if _find(names, _MZ) and _find(names, _INTENSITY):
        return True
    named = any(is_alias(name, field) for name in names for field in ("id", "name", "feature_id"))
    return named and _find(names, _PAIRS) is not None


def read_many(paths: list[Path]) -> Iterator[Records]:
    """The records of delimited or Parquet tables. Among several, a bad one is only skipped."""
    if len(paths) == 1:
        yield from _read(paths[0])
        return
    # A table costs milliseconds whatever its length, so small ones of one layout are joined.
    for header, alike in groupby(map(_small_table, paths), key=lambda table: table.header):
        while tables := list(islice(alike, _JOINED_FILES if header else 1)):
            yield from _read_together(tables)


def _read(path: Path) -> Iterator[Records]:
    parquet = read_bytes(path, 4) == b"PAR1"
    table = _read_parquet(path) if parquet else read_delimited(path, is_header, _WANTED)
    mz, pairs = _find(table.columns, _MZ), _find(table.columns, _PAIRS)
    if not (pairs or (mz and _find(table.columns, _INTENSITY))):
        raise InputError(f"{path} has no columns {_WANTED}.")
    table = table.filter(~_is_decoration(mz or pairs or SURPLUS))
    yield from _records_of(table.with_columns(pl.lit(as_text(path)).alias(FILE)))


def _records_of(table: pl.DataFrame) -> Iterator[Records]:
    mz, intensity = _find(table.columns, _MZ), _find(table.columns, _INTENSITY)
    if mz and intensity:
        several = r"[0-9][ ;|]+[0-9]|\.[0-9]*,|,.*,|\["
        sample = table[mz].head(1000)
        if squash(mz) in _MZ_LISTS or sample.str.contains(several).sum() > len(sample) / 10:
            for rows in table.iter_slices(_BATCH_ROWS):
                yield _from_lists(rows.drop(mz, intensity), rows[mz], rows[intensity])
        elif table.height:
            rows, peaks, notes = grouped(table.drop(mz, intensity), table[mz], table[intensity])
            records = _records(rows.drop("#size", "#reason"), peaks, rows["#size"], rows["#reason"])
            yield replace(records, notes=notes)
    elif pairs := _find(table.columns, _PAIRS):
        for rows in table.iter_slices(_BATCH_ROWS):
            peaks = parse_peaks(rows.select(LINE, text=pairs).drop_nulls())
            lists = rows.select(LINE).join(
                peaks.group_by(LINE).agg("mz", "intensity"), LINE, "left", maintain_order="left"
            )
            yield _from_lists(rows.drop(pairs), lists["mz"], lists["intensity"])


@dataclass(frozen=True)
class _SmallTable:
    path: Path
    header: Header | None = None  # None if the file must be read alone
    body: str = ""  # the lines below the header, each with its end


def _small_table(path: Path) -> _SmallTable:
    if path.stat().st_size > _SMALL_BYTES:
        return _SmallTable(path)
    try:
        text = read_text(path)
    except InputError:  # reading it alone will say why
        return _SmallTable(path)
    # Each line must be one row, and a row of totals is told by its place in its own file.
    if len(text) > _SMALL_BYTES or re.search(_NOT_JOINABLE, text):
        return _SmallTable(path)
    if header := find_header(text, is_header):
        body = "".join(text.split("\n", header[0] + 1)[header[0] + 1 :])
        return _SmallTable(path, header, body.removesuffix("\n") + "\n")
    return _SmallTable(path)


def _read_together(tables: list[_SmallTable]) -> Iterator[Records]:
    """Tables under one header, as one. Any whose numbers are not plain is read by itself."""
    joined = _joined(tables)
    if joined is None:
        for table in tables:
            yield from _read_or_skip(table.path)
        return
    mz, intensity = (_find(joined.columns, names) or SURPLUS for names in (_MZ, _INTENSITY))
    number = r"[0-9.eE+-]+"
    cell = rf"^{number}(,{number})*$" if squash(mz) in _MZ_LISTS else rf"^ *{number}$"
    plain = pl.all_horizontal(pl.col(mz, intensity).str.contains(cell).fill_null(False))
    alone = set(joined.filter(~plain)[FILE])
    for is_alone, run in groupby(tables, key=lambda table: as_text(table.path) in alone):
        if is_alone:
            for table in run:
                yield from _read_or_skip(table.path)
        else:
            files = [as_text(table.path) for table in run]
            yield from _records_of(joined.filter(pl.col(FILE).is_in(files)))


def _joined(tables: list[_SmallTable]) -> pl.DataFrame | None:
    """All rows, each with its FILE and its LINE there; None if the tables cannot be joined."""
    header, files = tables[0].header, [as_text(table.path) for table in tables]
    if header is None or len(set(files)) < max(len(files), 2) or len(header[2]) > MAX_FIELDS:
        return None
    if not (_find(header[2], _MZ) and _find(header[2], _INTENSITY)):
        return None
    text = "\n" * (header[0] + 1) + "".join(table.body for table in tables)
    try:
        rows = rows_below(tables[0].path, text, header)
    except InputError:
        return None
    starts = offsets_of([table.body.count("\n") for table in tables])
    lines = rows[LINE].to_numpy()
    owner = np.searchsorted(starts, lines - header[0] - 2, side="right") - 1
    return rows.with_columns(pl.Series(LINE, lines - starts[owner]), pl.Series(FILE, files)[owner])


def _read_or_skip(path: Path) -> Iterator[Records]:
    try:
        yield from _read(path)
    except InputError as error:
        yield from batches(path, [Record(None, reason=refusal(path, error))])


def _is_decoration(mz: str) -> pl.Expr:
    """A row of units under the header, or totals or a chat's code fence at the end."""
    line, label = pl.col(LINE), pl.nth(1).str.strip_chars().str.to_lowercase()
    units = pl.col(mz).str.contains(r"(?i)^\s*([(\[][^0-9]+[)\]]|-|m/z|da|th|amu)\s*$")
    units = units.fill_null(True) & ~label.str.contains(r"^\w").fill_null(False)
    totals = label.is_in(["total", "totals", "sum", "grand total"]) & (label != label.shift())
    totals &= ~pl.col(mz).str.contains(r"[0-9.]+[,;\s]+[0-9]+[.,]").fill_null(False)
    totals |= label == "```"
    return ((units & (line == line.first())) | (totals & (line == line.last()))).fill_null(False)


def _read_parquet(path: Path) -> pl.DataFrame:
    try:
        table = pl.read_parquet(read_bytes(path))
        lists = pl.selectors.list().cast(pl.List(pl.String)).list.join(",", ignore_nulls=False)
        table = table.with_columns(lists).cast(pl.String)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{path} cannot be read as a Parquet table: {error}") from None
    return table.with_row_index(LINE, 1).with_columns(pl.lit(None, pl.String).alias(SURPLUS))


def _records(
    rows: pl.DataFrame, peaks: pl.DataFrame, sizes: pl.Series, reason: pl.Series
) -> Records:
    surplus = pl.lit("it has more cells than the header; put quotes round cells with separators")
    places = rows.select(
        file=FILE,
        record=pl.format("line {}", LINE),
        reason=pl.when(pl.col(SURPLUS).str.contains(r"\S")).then(surplus).otherwise(reason),
    )
    return Records(
        peaks["mz"].to_numpy(),
        peaks["intensity"].to_numpy(),
        offsets_of(sizes.to_numpy()),
        rows.drop(FILE, LINE, SURPLUS),
        places,
    )


def _number_lists(cells: pl.Series) -> pl.Series:
    """Cells such as `1.5,2.5`, `[1.5, 2.5]` or `1,5; 2,5` as lists; null marks a bad number."""
    if cells.dtype != pl.String:
        return cells
    lists = cells.str.split(",").cast(pl.List(pl.Float64), strict=False)
    if lists.explode().null_count() == cells.null_count():
        return lists
    cell = pl.first().str.strip_chars("[]() \t\n,;")
    # A comma is a decimal mark if something else stands between the numbers of any cell.
    decimal_comma = cell.str.contains(r"[0-9],[0-9]+[\s;|]+[0-9]|[0-9][\s;|]+[0-9]+,[0-9]").any()
    points = (
        pl.when(decimal_comma & ~cell.str.contains(r",\s|\."))
        .then(cell.str.replace_all(",", "."))
        .otherwise(cell)
    )
    numbers = points.str.extract_all(r"[^\s,;|]+").cast(pl.List(pl.Float64), strict=False)
    return cells.to_frame().select(numbers).to_series()


def _from_lists(rows: pl.DataFrame, mz: pl.Series, intensity: pl.Series) -> Records:
    lists = pl.DataFrame({"mz": _number_lists(mz), "intensity": _number_lists(intensity)})
    sizes, others = (column.list.len().fill_null(0) for column in lists)
    reason = pl.select(
        pl.when(sizes != others).then(
            pl.format("it has {} m/z values but {} intensities", sizes, others)
        )
    ).to_series()
    sizes *= sizes == others
    peaks = pl.DataFrame(
        [column.filter(sizes > 0).explode().head(int(sizes.sum())) for column in lists]
    )
    return _records(rows, peaks, sizes, reason)
