"""The result of `embed`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from spectile.arrays import Singles
from spectile.errors import InputError
from spectile.results.destination import Destination
from spectile.results.result import Result, record_beside
from spectile.storage.blocks import text_array
from spectile.storage.embeddings import write_embeddings
from spectile.storage.groups import EMBEDDINGS
from spectile.storage.keys import Key
from spectile.storage.results import Store


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Embeddings(Result):
    """A learned model's vector for each spectrum. That of a flagged spectrum is all zeros."""

    about: pl.DataFrame  # id, problem and perhaps predicted_error
    dimensions: int
    attributes: dict[str, Any]
    store: Store
    keys: list[Key]

    HAS_FOLDER = False

    @cached_property
    def values(self) -> Singles:
        """(spectra, dimensions)"""
        return np.concatenate(list(self._parts()))

    def table(self) -> pl.DataFrame:
        """`id`, `problem`, `predicted_error` if there was an evaluator, and `embedding`."""
        return self.about.with_columns(embedding=pl.Series(self.values))

    @classmethod
    def destination(cls, path: Path) -> Destination:
        """The Zarr group, with its record beside it."""
        if path.suffix.lower() != ".zarr":
            raise InputError(f"{path}: the name for embeddings must end in .zarr.")
        EMBEDDINGS.require_replaceable(path)
        return Destination(record_beside(path), (path,))

    def write_named(self, path: Path) -> None:
        columns = {
            column.name: text_array(column) if column.dtype == pl.String else column.to_numpy()
            for column in self.about
        }
        write_embeddings(path, columns, self._parts(), self.dimensions, self.attributes)

    def _parts(self) -> Iterator[Singles]:
        return (self.store.load(key)["embeddings"] for key in self.keys)
