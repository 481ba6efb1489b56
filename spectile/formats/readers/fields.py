"""Fields, listed one below the other, as a table with a row for each record."""

from collections.abc import Callable

import numpy as np
import polars as pl

from spectile.metadata import check_field_count, field_of

KEY, VALUE = pl.col("key"), pl.col("value")

# A column takes memory for every record, filled or not. So where there are very many names,
# the rare ones share one column.
_MANY_NAMES = 200
_MANY_CELLS = 1_000_000
_RARE_SHARE = 0.01
SHARED_COLUMN = "other_fields"


def translate(keys: pl.Series, function: Callable[[str], str | None]) -> pl.Series:
    """Apply a function to each distinct key."""
    distinct = keys.drop_nulls().unique()
    new = pl.Series([function(key) for key in distinct], dtype=pl.String)
    return new.gather(keys.cast(pl.Enum(distinct)).to_physical()).alias(keys.name)


def pivot(fields: pl.DataFrame, count: int) -> pl.DataFrame:
    """A row a record, from rows of `record`, `key` and `value`. A repeated key loses nothing."""
    keys = fields["key"].unique(maintain_order=True)
    if len(keys) > _MANY_NAMES and len(keys) * count > _MANY_CELLS:
        fields = _fold_rare_fields(fields, count)
    elif (table := _pivot_plain(fields, keys, count)) is not None:
        return table
    by_key = fields.partition_by("key", as_dict=True)
    check_field_count(len(by_key))
    columns = {"id": pl.repeat(None, count, dtype=pl.String, eager=True)}  # gives the height

    def put(key: str, rows: pl.DataFrame) -> None:
        values = rows["value"]
        if rows.height < count:
            places = np.full(count, rows.height)
            places[rows["record"].to_numpy()] = np.arange(rows.height)
            values = values.extend_constant(None, 1)[places]
        columns[key] = columns[key].fill_null(values) if key in columns else values

    for (written,), rows in by_key.items():
        key = str(written).strip()
        if not (first := np.diff(rows["record"].to_numpy(), prepend=-1) != 0).all():
            if field := field_of(key):
                put(key, rows.filter(first))
                key, rows = "synonyms" if field == "name" else f"other {key}", rows.filter(~first)
            joined = VALUE.str.strip_chars().str.join("; ")
            rows = rows.group_by("record", maintain_order=True).agg(joined)
        put(key, rows)
    return pl.DataFrame(columns)


def _pivot_plain(fields: pl.DataFrame, keys: pl.Series, count: int) -> pl.DataFrame | None:
    """The usual case, in half the time: no record repeats a key, and no key has outer blanks."""
    if not 0 < len(keys) <= _MANY_NAMES or (keys != keys.str.strip_chars()).any():
        return None
    absent = fields.height
    places = np.full((len(keys), count), absent, np.uint32)
    codes = fields["key"].cast(pl.Enum(keys)).to_physical().to_numpy()
    places[codes, fields["record"].to_numpy()] = np.arange(fields.height)
    if np.count_nonzero(places != absent) < fields.height:
        return None
    values = fields["value"].extend_constant(None, 1).rechunk()
    columns = {key: values.gather(rows) for key, rows in zip(keys, places, strict=True)}
    return pl.DataFrame({"id": pl.repeat(None, count, dtype=pl.String, eager=True)} | columns)


def _fold_rare_fields(fields: pl.DataFrame, count: int) -> pl.DataFrame:
    uses = fields["key"].value_counts()
    seldom = uses.filter(pl.col("count") < _RARE_SHARE * count)["key"]
    rare = KEY.is_in([key for key in seldom if not field_of(key) and not _is_used(key)])
    return fields.with_columns(
        key=pl.when(rare).then(pl.lit(SHARED_COLUMN)).otherwise(KEY),
        value=pl.when(rare).then(KEY + "=" + VALUE.str.strip_chars()).otherwise(VALUE),
    )


def _is_used(key: str) -> bool:
    """Whether reading depends on this field, though it is outside the vocabulary."""
    return key.strip().lower() in ("title", "scans", "deprecated", "comment", "comments", "#block")
