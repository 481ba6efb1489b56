"""MassBank records: `TAG: SUBTAG value` lines, peaks under PK$PEAK, and `//` at the end."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from spectile.formats.readers.fields import KEY, VALUE, translate
from spectile.formats.readers.lines import FIRST, TEXT, name_keys, read_records
from spectile.formats.readers.records import Records

_TAG = pl.col("tag")
_WITH_SUBTAGS = ["AC$MASS_SPECTROMETRY", "AC$CHROMATOGRAPHY", "MS$FOCUSED_ION", "CH$LINK"]
# This retention time is not in seconds unless it says so.
_KEYS = {"RETENTION_TIME": "RetentionTime", "IUPAC": "InChI", "NUM_PEAK": "Num Peaks"}


def read_many(paths: list[Path]) -> Iterator[Records]:
    """The records of MassBank files, which may hold one or many."""
    return read_records(paths, _label)


def as_plain_fields(lines: pl.Expr) -> pl.Expr:
    """MassBank's tagged lines as `Key: value`, for the MSP files that have them."""
    tags = "|".join(_WITH_SUBTAGS).replace("$", r"\$")
    lines = lines.str.replace(rf"(?i)^(?:{tags})\s*:\s*(\S+)\s*", "AC$$$1: ")
    for tag, key in _KEYS.items():
        lines = lines.str.replace(rf"(?i)^[A-Z]{{2}}\${tag}\s*:", f"{key}:")
    return lines.str.replace(r"(?i)^(?:AC|CH|MS|PK|SP)\$", "")


def _label(outline: pl.DataFrame) -> pl.DataFrame:
    outline = outline.with_columns(
        tag=TEXT.str.extract(r"^([A-Za-z][A-Za-z_$]*)\s*:").str.to_uppercase(),
        value=TEXT.str.splitn(":", 2).struct.field("field_1").str.strip_chars(),
        end=TEXT == "//",
    )
    end = pl.col("end")
    subtag = VALUE.str.splitn(" ", 2).struct
    nested = _TAG.is_in(_WITH_SUBTAGS)
    section = pl.when(end | FIRST).then(_TAG.fill_null("")).otherwise(_TAG).forward_fill()
    outline = outline.with_columns(
        key=pl.when(nested).then(subtag.field("field_0")).otherwise(_TAG),
        value=pl.when(nested)
        .then(subtag.field("field_1"))
        .when(_TAG.is_not_null() & ~_TAG.is_in(["PK$PEAK", "PK$ANNOTATION"]))
        .then(VALUE),
        peak=section.eq_missing("PK$PEAK") & _TAG.is_null() & (TEXT != "N/A"),
        start=_TAG.eq_missing("ACCESSION") | end.shift(fill_value=False) | FIRST,
    )
    outline = outline.with_columns(
        key=translate(outline["key"], _key), open=~end.any().over(pl.col("start").cum_sum())
    )
    return name_keys(outline.with_columns(key=pl.when(VALUE.is_not_null()).then(KEY)))


def _key(tag: str) -> str:
    bare = tag.upper().rpartition("$")[2]
    return _KEYS.get(bare, bare)
