"""A shortcut for MGF as programs write it, which takes a fraction of the general reader's time.

Tidy text has only records of `BEGIN IONS`, `KEY=value` lines, `mz intensity` lines and `END IONS`,
in that order, with blank lines between records. Anything else is left to the general reader,
which gives the same records for tidy text.
"""

import re

import numpy as np
import polars as pl

from spectile.arrays import Array, Ints, gather, offsets_of
from spectile.formats.readers.fields import SHARED_COLUMN, pivot
from spectile.formats.readers.records import Records
from spectile.metadata import COUNT_KEYS, squash

_BEGIN, _END = b"BEGIN IONS\n", b"END IONS\n"
_KEY = re.compile(r"(?!(?i:m/?z\s))[A-Za-z_][\w #()/-]*")
_PEAK = re.compile(rb"[0-9.]+([ \t])[0-9.eE+-]+\n")
_SEPARATOR = "\x1f"
_FIELD = pl.Schema({"key": pl.String, "value": pl.String})
_PAIR = pl.Schema({"mz": pl.Float64, "intensity": pl.Float64})


def read_tidy(text: str, file: str, first_line: int) -> tuple[Records, str] | None:
    """The whole records with which a text starts, and the rest; None unless they are tidy."""
    if not re.match(r"\n*BEGIN IONS\n", text):
        return None
    data = text.encode()
    stop = data.rfind(b"\n" + _END) + 1 + len(_END)
    if stop == len(_END):
        return None
    letters = np.frombuffer(data, np.uint8, stop)
    starts = np.append(0, np.flatnonzero(letters == ord("\n")) + 1)  # of each line, and the end
    initials = letters[starts[:-1]]
    numeric = (initials >= ord("0")) & (initials <= ord("9"))
    edges = np.flatnonzero(numeric[1:] != numeric[:-1]) + 1
    first_peaks, ends = edges[::2], edges[1::2]
    filled = np.flatnonzero(initials != ord("\n"))
    begins = filled[np.searchsorted(filled, np.append(0, ends[:-1] + 1)).clip(max=len(filled) - 1)]
    if not (
        len(ends)
        and ends[-1] == len(initials) - 1
        and (begins < first_peaks).all()
        and _all_start_with(letters, starts[begins], _BEGIN)
        and _all_start_with(letters, starts[ends], _END)
    ):
        return None
    peaks = _peaks(_joined(data, starts[first_peaks], starts[ends]))
    if peaks is None:
        return None
    field_lines = np.column_stack((begins + 1, first_peaks)).ravel()
    rows, _ = gather(field_lines, np.arange(0, len(field_lines), 2))
    lines = _joined(data, starts[begins + 1], starts[first_peaks])
    fields = _fields(lines, offsets_of(np.diff(starts)[rows]), first_peaks - begins - 1)
    if fields is None:
        return None
    places = pl.DataFrame({"line": begins + first_line}).select(
        file=pl.lit(file), record=pl.format("line {}", "line"), reason=pl.lit(None, pl.String)
    )
    mz, intensity = (column.to_numpy() for column in peaks)
    records = Records(mz, intensity, offsets_of(ends - first_peaks), fields, places)
    return records, data[stop:].decode()


def _all_start_with(letters: Array, places: Ints, word: bytes) -> bool:
    found = letters.take(places[:, None] + np.arange(len(word)), mode="clip")
    return bool((found == np.frombuffer(word, np.uint8)).all())


def _joined(data: bytes, starts: Ints, stops: Ints) -> bytes:
    return b"".join([data[a:b] for a, b in zip(starts.tolist(), stops.tolist(), strict=True)])


def _peaks(lines: bytes) -> pl.DataFrame | None:
    first = _PEAK.match(lines)
    peaks = _parsed(lines, first[1].decode(), _PAIR) if first else None
    return None if peaks is None or any(column.has_nulls() for column in peaks) else peaks


def _fields(lines: bytes, starts: Ints, counts: Ints) -> pl.DataFrame | None:
    """A row a record, from lines that start at these places, of which each record has so many."""
    letters = np.frombuffer(lines, np.uint8).copy()
    marks = np.append(np.flatnonzero(letters == ord("=")), len(letters))
    first_marks = marks[np.searchsorted(marks, starts[:-1])]
    if not lines or (first_marks >= starts[1:]).any() or _SEPARATOR.encode() in lines:
        return None
    letters[first_marks] = ord(_SEPARATOR)  # a value may have further equals signs
    fields = _parsed(letters.tobytes(), _SEPARATOR, _FIELD)
    if fields is None:
        return None
    records = np.repeat(np.arange(len(counts)), counts)
    table = pivot(fields.with_columns(record=records), len(counts))
    return table if all(map(_is_plain_key, table.columns)) else None


def _is_plain_key(key: str) -> bool:
    """Whether it is surely a field's name: no comment, no count, and no cover for other keys."""
    return bool(_KEY.fullmatch(key)) and squash(key) not in COUNT_KEYS and key != SHARED_COLUMN


def _parsed(lines: bytes, separator: str, schema: pl.Schema) -> pl.DataFrame | None:
    try:
        return pl.read_csv(
            lines,
            has_header=False,
            separator=separator,
            quote_char=None,
            schema=schema,
            empty_string_is_null=False,
        )
    except pl.exceptions.PolarsError:
        return None
