"""Metadata beyond what every stored block of spectra has, for the few jobs that read it."""

from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from spectile.spectra import Spectra
from spectile.storage.blocks import COLUMNS, text_array, text_series
from spectile.storage.keys import Key
from spectile.storage.results import Store


def put_columns(store: Store, spectra: Spectra, names: Iterable[str], title: str) -> Key | None:
    """None if the blocks have all of these columns."""
    if not (names := [name for name in names if name not in COLUMNS]):
        return None
    # Numbered, since a model's file may give a column any name.
    arrays = {
        f"column_{place}": text_array(spectra.column(name).cast(pl.String).to_list())
        for place, name in enumerate(names)
    }
    return store.put("metadata", {"names": text_array(names), **arrays}, title)


def with_columns(store: Store, spectra: Spectra, key: Key | None) -> Spectra:
    if key is None:
        return spectra
    arrays = store.load(key)
    names = enumerate(arrays["names"].tolist())
    columns = [text_series(name, arrays[f"column_{place}"]) for place, name in names]
    return replace(spectra, metadata=spectra.metadata.with_columns(columns))
