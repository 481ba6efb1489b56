"""Embeddings that were computed beforehand, with their spectra's ids."""

from pathlib import Path

import numpy as np

from spectile.errors import InputError
from spectile.formats.vectors import read_vectors, rows_by_id
from spectile.similarities.dense import Precomputed


def read_embeddings(name: str, source: str) -> Precomputed:
    """The similarity, called `name`, of the embeddings in a file."""
    ids, values = read_vectors(source, "embeddings", ("embeddings", "embedding"))
    with np.errstate(over="ignore"):
        embeddings = np.ascontiguousarray(values, np.float32)
    if len(bad := np.flatnonzero(~np.isfinite(embeddings).all(axis=1))):
        raise InputError(f"{source}: the embedding of {ids[bad[0]]!r} has a missing number.")
    rows = rows_by_id(ids, embeddings, source, "embeddings")
    path = str(Path(source).absolute())
    return Precomputed(name=name, file=path, rows=rows, embeddings=embeddings)
