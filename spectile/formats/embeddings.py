"""Embeddings that were computed beforehand, with their spectra's ids."""

import zipfile
from pathlib import Path

import numpy as np
import polars as pl

from spectile.arrays import Array
from spectile.errors import InputError
from spectile.formats.outputs import SEPARATORS, restore_text
from spectile.similarities.dense import Precomputed
from spectile.storage.embeddings import open_embeddings

_ID_NAMES = ("id", "ids", "identifier", "identifiers")
_LAYOUTS = (
    "Give the .zarr of `spectile embed`, an .npz with the arrays `ids` and `embeddings`, or a "
    ".parquet, .csv or .tsv table with an `id` column and then the numbers."
)


def read_embeddings(name: str, source: str) -> Precomputed:
    """The similarity, called `name`, of the embeddings in a file."""
    path = Path(source)
    if not path.exists():
        raise InputError(f"{source} does not exist.")
    try:
        ids, values = _read(path)
        with np.errstate(over="ignore"):
            embeddings = np.asarray(values, np.float32)
        if embeddings.ndim != 2 or not embeddings.size or ids.shape != (len(embeddings),):
            raise ValueError("it does not have one row of numbers for each id")
    except InputError:
        raise
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile, pl.exceptions.PolarsError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"Cannot read embeddings from {source}: {cause}. {_LAYOUTS}") from error
    names = [(text.decode() if isinstance(text, bytes) else str(text)) for text in ids.tolist()]
    if len(bad := np.flatnonzero(~np.isfinite(embeddings).all(axis=1))):
        raise InputError(f"{source}: the embedding of {names[bad[0]]!r} has a missing number.")
    rows: dict[str, int] = {}
    for row, text in enumerate(names):
        first = rows.setdefault(text.strip(), row)
        if first != row and (embeddings[first] != embeddings[row]).any():
            raise InputError(f"{source} has two different embeddings for {text!r}.")
    return Precomputed(name=name, source=str(path.absolute()), rows=rows, embeddings=embeddings)


def _read(path: Path) -> tuple[Array, Array]:
    suffix = path.suffix.lower()
    if path.is_dir():
        return open_embeddings(path)
    if suffix == ".npz":
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as arrays:
            return arrays[_id_name(arrays.files)], arrays["embeddings"]
    if suffix == ".parquet":
        table = pl.read_parquet(path, glob=False)
    elif suffix in SEPARATORS:
        table = pl.read_csv(path, separator=SEPARATORS[suffix], infer_schema=False, glob=False)
    else:
        raise ValueError("its kind is not known")
    place = table.columns.index(_id_name(table.columns))
    numbers = table[:, place + 1 :]
    if numbers.width == 1 and numbers.dtypes[0].is_nested():
        values = np.stack(list(numbers.to_series().to_numpy()))
    else:
        values = numbers.cast(pl.Float32).to_numpy()
    ids = restore_text(table[:, place].cast(pl.String))
    return ids.to_numpy(), values


def _id_name(names: list[str]) -> str:
    for name in names:
        if name.strip().lower() in _ID_NAMES:
            return name
    raise ValueError("it has no ids")
