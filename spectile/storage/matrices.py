"""A whole matrix of scores as a Zarr group, written a block of queries at a time."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

from spectile.arrays import Floats
from spectile.storage.blocks import text_array
from spectile.storage.groups import SCORES

CHUNK_SCORES = 2**21
CHUNK_COLUMNS = 2**16


def write_matrix(
    path: Path, query_ids: pl.Series, library_ids: pl.Series, blocks: Iterable[Floats]
) -> None:
    """`scores` (query, library), `query_id` and `library_id`. A block has whole rows."""
    rows, done = max(CHUNK_SCORES // len(library_ids), 1), 0
    with SCORES.writing(path) as group:
        for side, ids in (("query", query_ids), ("library", library_ids)):
            array = group.create_array(
                f"{side}_id", shape=ids.shape, dtype=str, dimension_names=[side]
            )
            array[:] = text_array(ids)
        scores = group.create_array(
            "scores",
            shape=(len(query_ids), len(library_ids)),
            chunks=(min(rows, len(query_ids)), min(len(library_ids), CHUNK_COLUMNS)),
            dtype=np.float64,
            fill_value=np.nan,
            dimension_names=["query", "library"],
        )
        for block in blocks:
            scores[done : done + len(block)] = block
            done += len(block)
