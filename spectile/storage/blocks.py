"""Blocks of spectra in the store, so that workers never need the driver's files."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from spectile.arrays import Array
from spectile.spectra import Spectra
from spectile.storage.keys import Key
from spectile.storage.results import Store

# All the metadata that a task reads. Any other can change without a task being redone.
COLUMNS = ("id", "polarity", "adduct", "formula", "precursor_formula")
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


def put_blocks(store: Store, spectra: Spectra, blocks: Iterable[slice], title: str) -> list[Block]:
    stored = []
    for rows in blocks:
        part = spectra[rows]
        arrays = {name: getattr(part, name) for name in _ARRAYS}
        arrays |= {name: text_array(part.column(name).to_list()) for name in COLUMNS}
        key = store.put("spectra", arrays, f"{title} {rows.start:,}-{rows.stop - 1:,}")
        stored.append(Block(key, rows.start, rows.stop))
    return stored


def load_spectra(store: Store, key: Key) -> Spectra:
    arrays = store.load(key)
    metadata = pl.DataFrame([text_series(name, arrays[name]) for name in COLUMNS])
    mz, intensity, offsets, precursor_mz = (arrays[name] for name in _ARRAYS)
    return Spectra(mz, intensity, offsets, precursor_mz, metadata)
