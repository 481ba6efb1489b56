"""SIRIUS `.ms` files: a compound's `>key value` lines, then a spectrum for each block of peaks."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from spectile.arrays import offsets_of
from spectile.formats.readers.fields import KEY, VALUE, translate
from spectile.formats.readers.lines import FIRST, TEXT, name_keys, read_records
from spectile.formats.readers.records import Records

# A bare time is in seconds here.
_KEYS = {"parentmass": "precursor_mz", "rt": "retention_time", "retention": "retention_time"}
_BLOCKS = ["ms1", "ms1peaks", "ms1merged", "ms2", "ms2peaks", "ms2merged", "collision", "energy"]


def read_many(paths: list[Path]) -> Iterator[Records]:
    """The blocks of `.ms` files, each with the fields of its compound."""
    return map(_share_fields, read_records(paths, _label, whole_files=True))


def _label(outline: pl.DataFrame) -> pl.DataFrame:
    # MIST and others keep fields in comments, such as "#smiles CCO".
    parts = TEXT.str.extract_groups(r"^(?:>\s*|#)([A-Za-z]\S*)\s*(.*)$").struct
    outline = outline.with_columns(key=parts.field("1").str.to_lowercase(), value=parts.field("2"))
    block = KEY.is_in(_BLOCKS) & TEXT.str.starts_with(">")
    headed = pl.when(KEY.is_not_null() | FIRST).then(KEY.is_not_null()).forward_fill()
    outline = outline.with_columns(
        start=block | (KEY == "compound"),
        peak=~TEXT.str.contains("^[>#]") & (headed | (pl.col("run") > 0)),
        value=pl.when(block).then(KEY + " " + VALUE).otherwise(VALUE),
        key=pl.when(block)
        .then(pl.lit("#block"))
        .otherwise(translate(outline["key"], lambda key: _KEYS.get(key, key))),
    )
    return name_keys(outline)


def _share_fields(records: Records) -> Records:
    """Hand each compound's fields to its blocks, and drop the record that only held them."""
    fields, file = records.fields, records.places["file"]
    block = fields.get_column("#block", default=pl.Series([None] * fields.height, dtype=pl.String))
    compound = (block.is_null() | file.ne_missing(file.shift())).cum_sum()
    fields = fields.drop("#block", strict=False)
    fields = fields.with_columns(pl.all().drop_nulls().first().over(compound))
    own = {
        "ms_level": block.str.extract("^ms([12])").fill_null("2"),
        "collision_energy": block.str.extract(r"^(?:collision|energy) (.+)"),
    }
    fields = fields.with_columns(
        values.fill_null(fields[key]).alias(key) if key in fields else values.alias(key)
        for key, values in own.items()
    )
    sizes = np.diff(records.offsets)
    keep = (block.is_not_null() | compound.is_unique()).to_numpy() | (sizes > 0)
    return replace(
        records,
        offsets=offsets_of(sizes[keep]),
        fields=fields.filter(keep),
        places=records.places.filter(keep),
    )
