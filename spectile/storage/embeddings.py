"""Embeddings in Zarr: blocks in the store, and the group that `spectile embed` writes."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from spectile.arrays import Array, Singles
from spectile.spectra import EMBEDDING_COLUMN, Spectra
from spectile.storage.blocks import metadata_arrays, metadata_in
from spectile.storage.groups import EMBEDDINGS
from spectile.storage.keys import Key
from spectile.storage.results import CHUNK_VALUES, Store


def embedded_arrays(
    spectra: Spectra, embeddings: Singles, columns: Iterable[str] = ()
) -> dict[str, Array]:
    """A block's embeddings, with all that pools of candidates are made from."""
    metadata = metadata_arrays(spectra, columns)
    return {"embeddings": embeddings, "precursor_mz": spectra.precursor_mz, **metadata}


def load_embedded(store: Store, key: Key) -> Spectra:
    """Spectra without peaks that carry their embeddings."""
    arrays = store.load(key)
    metadata = metadata_in(arrays).with_columns(pl.Series(EMBEDDING_COLUMN, arrays["embeddings"]))
    none, offsets = np.empty(0), np.zeros(len(metadata) + 1, np.int64)
    return Spectra(none, none, offsets, arrays["precursor_mz"], metadata)


def write_embeddings(
    path: Path,
    columns: Mapping[str, Array],
    parts: Iterable[Singles],
    dimensions: int,
    attributes: Mapping[str, Any],
) -> None:
    """Write `embeddings` a block at a time, beside the `columns`. Whole or not at all."""
    with EMBEDDINGS.writing(path) as group:
        group.attrs.update(attributes)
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
