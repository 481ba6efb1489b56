"""A spectral library as a Zarr group, which opens without parsing.

`mz` and `intensity` run along the dimension `peak`; `peak_count`, `precursor_mz` and the metadata
along `spectrum`. A text column holds positions in `<column>_values`, with -1 for no value.
"""

import re
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec

from spectile.arrays import Array, offsets_of
from spectile.errors import InputError
from spectile.spectra import Spectra
from spectile.storage.groups import LIBRARY

_CHUNK = 1 << 20


def write_library(spectra: Spectra, path: str | PathLike[str]) -> None:
    """Write a library, whole or not at all. Only another library may be replaced."""
    with LIBRARY.writing(Path(path)) as group:
        _put(group, "mz", spectra.mz, "peak")
        _put(group, "intensity", spectra.intensity, "peak")
        _put(group, "peak_count", spectra.sizes, "spectrum")
        _put(group, "precursor_mz", spectra.precursor_mz, "spectrum")
        columns = [_put_column(group, index, c) for index, c in enumerate(spectra.metadata)]
        group.attrs["columns"] = columns


def append_library(spectra: Spectra, path: str | PathLike[str]) -> int:
    """Add spectra at the end of a library, all or nothing. Returns its new size."""
    from filelock import FileLock

    path = Path(path).resolve()
    LIBRARY.open(path)
    with FileLock(path.with_name(f".{path.name}.lock")):
        joined = Spectra.concatenate([open_library(path), spectra])
        write_library(joined, path)
    return len(joined)


def open_library(path: str | PathLike[str]) -> Spectra:
    """Load a library. InputError if any of it is damaged or missing."""
    group = LIBRARY.open(Path(path))
    try:
        mz, intensity, sizes, precursors = (
            _get(group, name) for name in ("mz", "intensity", "peak_count", "precursor_mz")
        )
        columns: Any = group.attrs["columns"]
        metadata = pl.DataFrame([_get_column(group, **column) for column in columns])
        if not (
            len(mz) == len(intensity) == sizes.sum()
            and len(sizes) == len(precursors) == len(metadata)
        ):
            raise ValueError("its arrays differ in length")
    except (ValueError, LookupError, TypeError, RuntimeError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{path} is damaged ({error}). Convert its sources again.") from error
    return Spectra(mz, intensity, offsets_of(sizes), precursors, metadata)


def _put(group: zarr.Group, name: str, values: Array, dimension: str) -> None:
    array = group.create_array(
        name,
        shape=values.shape,
        dtype=str if values.dtype.kind == "T" else values.dtype,
        chunks=(min(max(len(values), 1), _CHUNK),),
        fill_value={"f": np.nan, "i": -1, "T": ""}[values.dtype.kind],
        compressors=[BloscCodec(cname="lz4", shuffle="noshuffle"), Crc32cCodec()],
        dimension_names=[dimension],
        config={"write_empty_chunks": True},  # so that a missing chunk always means damage
    )
    array[:] = values


def _get(group: zarr.Group, name: str) -> Array:
    array = group[name]
    if not isinstance(array, zarr.Array) or array.nchunks_initialized != array.nchunks:
        raise ValueError(f"part of {name} is missing")
    return np.asarray(array[:])


def _put_column(group: zarr.Group, index: int, column: pl.Series) -> dict[str, str]:
    safe = re.fullmatch(
        r"(?!field_\d|peak$|spectrum$)[a-z]\w{0,60}(?<!_values)", column.name, re.ASCII
    )
    name = column.name if safe and column.name not in group else f"field_{index}"
    kind = "integer" if column.dtype.is_integer() else "real" if column.dtype.is_float() else "text"
    if kind == "text":
        column = column.cast(pl.String)
        distinct = column.drop_nulls().unique(maintain_order=True)
        codes = column.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).fill_null(-1)
        _put(group, name, codes.to_numpy(), "spectrum")
        texts = np.array(distinct.to_list(), np.dtypes.StringDType())
        _put(group, f"{name}_values", texts, f"{name}_value")
    else:
        _put(group, name, column.cast(pl.Float64).to_numpy(), "spectrum")
    return {"column": column.name, "array": name, "kind": kind}


def _get_column(group: zarr.Group, column: str, array: str, kind: str) -> pl.Series:
    stored = pl.Series(column, _get(group, array), nan_to_null=True)
    if kind != "text":
        return stored.cast(pl.Int64 if kind == "integer" else pl.Float64)
    # Position -1 picks the null at the end.
    texts = [*_get(group, f"{array}_values").tolist(), None]
    return pl.Series(column, texts, pl.String).gather(stored)
