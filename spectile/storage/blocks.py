"""Blocks of spectra in the store, so that workers never need the driver's files."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from spectile.arrays import Array
from spectile.spectra import Spectra
from spectile.spectra.kinds import KIND_COLUMNS
from spectile.spectra.retention import INDEX_COLUMNS
from spectile.storage.keys import Key
from spectile.storage.results import Arrays, Store

# The metadata of every block. A column that no job reads can change without a job being redone.
COLUMNS = ("id", "polarity", "adduct", "formula", "precursor_formula", *KIND_COLUMNS)
_FURTHER = "further_metadata"
_ARRAYS = ("mz", "intensity", "offsets", "precursor_mz")


class Block(NamedTuple):
    key: Key
    start: int
    stop: int

    @property
    def span(self) -> str:
        return f"{self.start:,}-{self.stop - 1:,}"


def text_array(texts: Iterable[str | None]) -> Array:
    """Texts as Zarr stores them; a missing one is empty."""
    return np.array([text or "" for text in texts], np.dtypes.StringDType())


def text_series(name: str, texts: Array) -> pl.Series:
    """Undo `text_array`."""
    return pl.Series(name, texts.tolist(), pl.String).replace("", None)


def put_blocks(
    store: Store, spectra: Spectra, blocks: Iterable[slice], title: str, columns: Iterable[str] = ()
) -> list[Block]:
    """Store each block's peaks and COLUMNS, and any further `columns` that its jobs read."""
    stored, columns = [], list(columns)
    for rows in blocks:
        part = spectra[rows]
        arrays = {name: getattr(part, name) for name in _ARRAYS} | metadata_arrays(part, columns)
        key = store.put("spectra", arrays, f"{title} {rows.start:,}-{rows.stop - 1:,}")
        stored.append(Block(key, rows.start, rows.stop))
    return stored


def put_spectra(store: Store, spectra: Spectra, title: str, columns: Iterable[str] = ()) -> Key:
    """Store spectra as one block."""
    return put_blocks(store, spectra, [slice(0, len(spectra))], title, columns)[0].key


def load_spectra(store: Store, key: Key) -> Spectra:
    arrays = store.load(key)
    mz, intensity, offsets, precursor_mz = (arrays[name] for name in _ARRAYS)
    return Spectra(mz, intensity, offsets, precursor_mz, metadata_in(arrays))


def metadata_arrays(spectra: Spectra, columns: Iterable[str] = ()) -> dict[str, Array]:
    """COLUMNS as arrays of text. Others, and the indices, are one Arrow file with their types."""
    arrays = {name: text_array(spectra.column(name).to_list()) for name in COLUMNS}
    present = set(spectra.metadata.columns) - set(COLUMNS)
    if further := sorted(present.intersection([*columns, *INDEX_COLUMNS])):
        # The oldest layout has no shared buffers, so equal tables give equal bytes and keys.
        file = spectra.metadata[further].write_ipc(None, compat_level=pl.CompatLevel.oldest())
        arrays[_FURTHER] = np.frombuffer(file.getvalue(), np.uint8)
    return arrays


def metadata_in(arrays: Arrays) -> pl.DataFrame:
    """Undo `metadata_arrays`."""
    metadata = pl.DataFrame([text_series(name, arrays[name]) for name in COLUMNS if name in arrays])
    if _FURTHER in arrays:
        return metadata.hstack(pl.read_ipc(arrays[_FURTHER].tobytes()))
    return metadata
