"""A model's predicted fingerprints: ids, and a probability for each bit."""

from __future__ import annotations

import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from spectile.arrays import Array, Ints
from spectile.errors import InputError
from spectile.storage.foreign import foreign_arrays

_ID_NAMES = ("id", "ids", "identifier", "identifiers", "spectrum_id", "spectrum_ids")
_VALUE_NAMES = ("probabilities", "probability", "probs", "predictions", "fingerprints")
_LAYOUTS = (
    "Give an .npz or a Zarr group with the arrays `ids` and `probabilities`, or a .parquet table "
    "with an `id` column and either a column of lists or a column for each bit."
)


@dataclass(frozen=True, eq=False)
class Probabilities:
    source: str
    row_of: Mapping[str, int]
    values: Array  # (ids, bits)

    def rows(self, ids: Sequence[str], split: str) -> Ints:
        """The row of each test spectrum."""
        if missing := [name for name in ids if name not in self.row_of]:
            raise InputError(
                f"{self.source} is missing {len(missing):,} of the {len(ids):,} test spectra of "
                f"the split {split}, such as {', '.join(map(repr, missing[:5]))}. A smaller test "
                "set would not be comparable, so predict them all."
            )
        return np.array([self.row_of[name] for name in ids], np.int64)


def read_probabilities(source: str, bits: int) -> Probabilities:
    if not Path(source).exists():
        raise InputError(f"{source} does not exist.")
    try:
        ids, values = _read(Path(source))
        if values.ndim != 2 or ids.shape != values.shape[:1] or values.dtype.kind not in "biuf":
            raise ValueError("it does not have one row of numbers for each id")
    except (ValueError, EOFError, zipfile.BadZipFile, pl.exceptions.PolarsError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        if "allow_pickle" in cause:
            cause = "it holds Python objects, which could run code; save ids with .astype(str)"
        raise InputError(f"Cannot read predictions from {source}: {cause}. {_LAYOUTS}") from error
    if values.shape[1] != bits:
        raise InputError(
            f"{source} has {values.shape[1]:,} numbers for each id, and the benchmark's Morgan "
            f"fingerprints (radius 2) have {bits:,} bits."
        )
    names = [
        text.decode(errors="replace") if isinstance(text, bytes) else str(text)
        for text in ids.tolist()
    ]
    if len(bad := np.flatnonzero(~((values.min(axis=1) >= 0) & (values.max(axis=1) <= 1)))):
        raise InputError(
            f"{source}: the probabilities of {names[bad[0]]!r} are not all between 0 and 1. "
            "Fill in missing numbers, and pass logits through a sigmoid."
        )
    row_of: dict[str, int] = {}
    for row, name in enumerate(names):
        first = row_of.setdefault(name.strip().removesuffix(".pkl"), row)
        if first != row and (values[first] != values[row]).any():
            raise InputError(f"{source} has two different predictions for {name!r}.")
    return Probabilities(source, row_of, values)


def _read(path: Path) -> tuple[Array, Array]:
    if path.is_dir():
        return _pair(foreign_arrays(path))
    if zipfile.is_zipfile(path):
        with np.load(path, allow_pickle=False) as arrays:
            return _pair(arrays)
    table = pl.read_parquet(path, glob=False)
    ids = table[_named(table.columns, _ID_NAMES)]
    lists = [column.name for column in table if column.dtype in (pl.List, pl.Array)]
    if not lists:
        numbers = pl.selectors.numeric() | pl.selectors.boolean()
        return ids.to_numpy(), table.drop(ids.name, "__index_level_0__", strict=False).select(
            numbers
        ).to_numpy()
    column = table[lists[0] if len(lists) == 1 else _named(lists, _VALUE_NAMES)]
    if column.dtype == pl.List:
        column = column.list.to_array(column.list.len().fill_null(0).to_numpy().max(initial=1))
    return ids.to_numpy(), column.to_numpy()


def _pair(arrays: Mapping[str, Any]) -> tuple[Array, Array]:
    ids = _named(arrays, _ID_NAMES)
    others = [name for name in arrays if name != ids]
    values = others[0] if len(others) == 1 else _named(others, _VALUE_NAMES)
    return np.asarray(arrays[ids]), np.asarray(arrays[values])


def _named(names: Iterable[str], wanted: Sequence[str]) -> str:
    for name in names:
        if name.strip().lower() in wanted:
            return name
    raise ValueError(f"nothing in it is called `{wanted[0]}`")
