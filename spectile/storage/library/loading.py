"""A whole library in memory, whatever its format."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from spectile.arrays import Array, Ints, offsets_of
from spectile.errors import InputError
from spectile.spectra import Spectra
from spectile.storage.library.folder import Folder
from spectile.storage.library.selections import Selection
from spectile.storage.library.versions import MARK, Version, open_version, root_attributes

if TYPE_CHECKING:
    import zarr

PEAKS_IN_A_PART = 2**22


def load_library(address: str | PathLike[str]) -> Spectra:
    """InputError if any of it is damaged or missing."""
    found = open_any(Folder.at(address))
    if isinstance(found, Spectra):
        return found
    return _as_given(found, np.arange(len(found)))


def library_parts(address: str | PathLike[str]) -> Iterator[Spectra]:
    """The library's spectra in order, a part at a time."""
    found = open_any(Folder.at(address))
    if isinstance(found, Spectra):
        yield found
        return
    for segment in found.segments:
        rows = np.arange(segment.entry.spectra) + segment.first_row
        for part in np.array_split(rows, max(segment.entry.peaks // PEAKS_IN_A_PART, 1)):
            yield _as_given(found, part)


def _as_given(version: Version, rows: Ints) -> Spectra:
    manifest = version.manifest
    return Selection(version, rows).load(n for n in manifest.columns if n not in manifest.derived)


def open_any(folder: Folder) -> Version | Spectra:
    """The current version, or else all the spectra of a library of format 1."""
    while (version := open_version(folder)) is None:
        try:
            spectra = _load_format_1(folder)
        except InputError:
            if root_attributes(folder)[MARK] == 1:
                raise
        else:
            # Otherwise an append has meanwhile begun to remove these arrays.
            if root_attributes(folder)[MARK] == 1:
                return spectra
    return version


def _load_format_1(folder: Folder) -> Spectra:
    """One Zarr group with the arrays of a segment, in the order of the rows."""
    import zarr

    where: str | Path = folder.path or folder.address
    try:
        group = zarr.open_group(where, mode="r", zarr_format=3, use_consolidated=False)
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
        raise folder.damaged(error) from error
    return Spectra(mz, intensity, offsets_of(sizes), precursors, metadata)


def _get(group: "zarr.Group", name: str) -> Array:
    array: Any = group[name]
    if not hasattr(array, "nchunks") or array.nchunks_initialized != array.nchunks:
        raise ValueError(f"part of {name} is missing")
    return np.asarray(array[:])


def _get_column(group: "zarr.Group", column: str, array: str, kind: str) -> pl.Series:
    stored = pl.Series(column, _get(group, array), nan_to_null=True)
    if kind != "text":
        return stored.cast(pl.Int64 if kind == "integer" else pl.Float64)
    # Position -1 picks the null at the end.
    texts = [*_get(group, f"{array}_values").tolist(), None]
    return pl.Series(column, texts, pl.String).gather(stored)
