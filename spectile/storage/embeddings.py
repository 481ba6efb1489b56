"""Embeddings in Zarr: blocks in the store, and the group that `spectile embed` writes."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import zarr

from spectile.arrays import Array, Singles
from spectile.errors import InputError
from spectile.replacing import replacing
from spectile.similarities.dense import EMBEDDING_COLUMN
from spectile.spectra import Spectra
from spectile.storage.blocks import COLUMNS, text_array, text_series
from spectile.storage.keys import Key
from spectile.storage.results import CHUNK_VALUES, Store

VERSION = 1
_MARK = "spectile_embeddings"


def embedded_arrays(spectra: Spectra, embeddings: Singles) -> dict[str, Array]:
    """A block's embeddings, with all that pools of candidates are made from."""
    texts = {name: text_array(spectra.column(name).to_list()) for name in COLUMNS}
    return {"embeddings": embeddings, "precursor_mz": spectra.precursor_mz, **texts}


def load_embedded(store: Store, key: Key) -> Spectra:
    """Spectra without peaks that carry their embeddings."""
    arrays = store.load(key)
    columns = [text_series(name, arrays[name]) for name in COLUMNS]
    metadata = pl.DataFrame([*columns, pl.Series(EMBEDDING_COLUMN, arrays["embeddings"])])
    none, offsets = np.empty(0), np.zeros(len(metadata) + 1, np.int64)
    return Spectra(none, none, offsets, arrays["precursor_mz"], metadata)


def require_replaceable(path: Path) -> None:
    """Only earlier embeddings, or an empty folder, may be replaced."""
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        _open_group(path)


def write_embeddings(
    path: Path,
    columns: Mapping[str, Array],
    parts: Iterable[Singles],
    dimensions: int,
    attributes: Mapping[str, Any],
) -> None:
    """Write `embeddings` a block at a time, beside the `columns`. Whole or not at all."""
    require_replaceable(path)
    with replacing(path) as draft:
        group = zarr.create_group(draft, zarr_format=3, attributes={_MARK: VERSION, **attributes})
        for name, values in columns.items():
            dtype = str if values.dtype.kind == "T" else values.dtype
            layout: Any = {"shape": values.shape, "dtype": dtype, "dimension_names": ["spectrum"]}
            group.create_array(name, **layout)[:] = values
        array = group.create_array(
            "embeddings",
            shape=(0, dimensions),
            dtype=np.float32,
            chunks=(max(CHUNK_VALUES // 4 // dimensions, 1), dimensions),
            fill_value=np.nan,  # so that a missing chunk is noticed
            dimension_names=["spectrum", "feature"],
        )
        for part in parts:
            array.append(part)


def open_embeddings(path: Path) -> tuple[Array, Array]:
    """The ids and the embeddings."""
    group: Any = _open_group(path)
    return group["id"][:], group["embeddings"][:]


def _open_group(path: Path) -> zarr.Group:
    try:
        group = zarr.open_group(path, mode="r", zarr_format=3, use_consolidated=False)
        version = group.attrs[_MARK]
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} was not written by `spectile embed`. Name another.") from error
    if version != VERSION:
        raise InputError(
            f"{path} holds embeddings of format version {version}, and this spectile reads "
            f"version {VERSION}. Upgrade spectile."
        )
    return group
