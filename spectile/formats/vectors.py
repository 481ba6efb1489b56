"""A row of numbers for each spectrum's id, from NPZ, Zarr, Parquet or a text table."""

import zipfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from spectile.arrays import Array
from spectile.errors import InputError
from spectile.formats.delimited import LINE, SURPLUS, read_delimited
from spectile.formats.files import read_bytes
from spectile.formats.outputs import SEPARATORS
from spectile.metadata import squash
from spectile.storage.groups import arrays_in

_ID_NAMES = ("id", "ids", "identifier", "identifiers", "spectrumid", "spectrumids")
_MOST_COLUMNS = 10_000
# The decompressors raise RuntimeError.
_FAULTS = ValueError, EOFError, RuntimeError, zipfile.BadZipFile, pl.exceptions.PolarsError


class Vectors(NamedTuple):
    ids: list[str]
    values: Array  # (ids, numbers)


def read_vectors(source: str, what: str, array_names: Sequence[str]) -> Vectors:
    """`what` names the numbers in messages, and `array_names` tell their array from others."""
    if not Path(source).exists():
        raise InputError(f"{source} does not exist.")
    try:
        ids, values = _read(Path(source), array_names)
        fits = values.ndim == 2 and values.size and ids.shape == values.shape[:1]
        if not fits or values.dtype.kind not in "biuf":
            raise ValueError("it does not have one row of numbers for each id")
    except InputError:
        raise
    except _FAULTS as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        if "allow_pickle" in cause:
            cause = "it holds Python objects, which could run code; save ids with .astype(str)"
        raise InputError(
            f"Cannot read {what} from {source}: {cause}. Give an .npz or a Zarr group with the "
            f"arrays `ids` and `{array_names[0]}`, or a .parquet, .csv or .tsv table with an `id` "
            "column and then the numbers."
        ) from error
    texts = (i.decode(errors="replace") if isinstance(i, bytes) else str(i) for i in ids.tolist())
    return Vectors([text.strip() for text in texts], values)


def rows_by_id(ids: Iterable[str], values: Array, source: str, what: str) -> dict[str, int]:
    """Each id's first row. An id may come again only with the same numbers."""
    rows: dict[str, int] = {}
    for row, name in enumerate(ids):
        first = rows.setdefault(name, row)
        if first != row and (values[first] != values[row]).any():
            raise InputError(f"{source} has two different {what} for {name!r}.")
    return rows


def _read(path: Path, array_names: Sequence[str]) -> tuple[Array, Array]:
    if path.is_dir():
        return _from_arrays(arrays_in(path), array_names)
    if zipfile.is_zipfile(path):
        with np.load(path, allow_pickle=False) as arrays:
            return _from_arrays(arrays, array_names)
    if Path(path.name.lower().removesuffix(".gz")).suffix in SEPARATORS:
        return _from_text(path)
    if read_bytes(path, 4) != b"PAR1":
        raise ValueError("it is in none of the known formats")
    return _from_parquet(path, array_names)


def _from_arrays(arrays: Mapping[str, Any], array_names: Sequence[str]) -> tuple[Array, Array]:
    ids = _named(arrays, _ID_NAMES)
    values = _only([name for name in arrays if name != ids], array_names)
    return np.asarray(arrays[ids][...]), np.asarray(arrays[values][...])


def _from_parquet(path: Path, array_names: Sequence[str]) -> tuple[Array, Array]:
    table = pl.read_parquet(path, glob=False).drop("__index_level_0__", strict=False)
    ids, rest = _beside_ids(table)
    lists = [column.name for column in table if column.dtype in (pl.List, pl.Array)]
    if not lists:
        numbers = rest.select(pl.selectors.numeric() | pl.selectors.boolean())
        return ids.to_numpy(), numbers.to_numpy()
    column = table[_only(lists, array_names)]
    if column.dtype == pl.List:
        column = column.list.to_array(column.list.len().fill_null(0).to_numpy().max(initial=1))
    return ids.to_numpy(), column.to_numpy()


def _from_text(path: Path) -> tuple[Array, Array]:
    table = read_delimited(
        path, lambda names: not set(names).isdisjoint(_ID_NAMES), "`id`", _MOST_COLUMNS
    )
    lines = table[LINE]
    if len(long := table[SURPLUS].str.contains(r"\S").arg_true()):
        raise ValueError(f"line {lines[long[0]]} has more cells than the header")
    padding = [c.name for c in table if c.name.startswith("column ") and not c.count()]
    ids, cells = _beside_ids(table.drop(LINE, SURPLUS, *padding))
    texts = cells.select(pl.all().str.strip_chars(' \t"').str.replace(",", ".", literal=True))
    numbers = texts.cast(pl.Float32, strict=False)
    for text, number in zip(texts, numbers, strict=True):
        if number.has_nulls() and len(bad := (number.is_null() & (text != "")).arg_true()):
            row = bad[0]
            raise ValueError(f"line {lines[row]} has {cells[row, text.name]!r} for a number")
    return ids.to_numpy(), numbers.to_numpy()


def _beside_ids(table: pl.DataFrame) -> tuple[pl.Series, pl.DataFrame]:
    """The ids, and the columns after them; or before, since pandas writes an index last."""
    ids = table[_named(table.columns, _ID_NAMES)]
    after = table.columns[table.get_column_index(ids.name) + 1 :]
    return ids, table.select(table[name] for name in after) if after else table.drop(ids.name)


def _only(names: Sequence[str], wanted: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else _named(names, wanted)


def _named(names: Iterable[str], wanted: Sequence[str]) -> str:
    for name in names:
        if squash(name) in wanted:
            return name
    raise ValueError(f"nothing in it is called `{wanted[0]}`")
