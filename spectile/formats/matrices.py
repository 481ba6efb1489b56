"""A matrix of scores as Zarr or as a text table, written some queries at a time."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from spectile.arrays import Floats
from spectile.errors import InputError
from spectile.formats.outputs import SEPARATORS, defuse
from spectile.replacing import replacing


def check_matrix_name(path: Path) -> None:
    if path.suffix.lower() == ".zarr":
        from spectile.storage.groups import SCORES

        SCORES.require_replaceable(path)
    elif path.suffix.lower() not in SEPARATORS:
        raise InputError(f"{path}: the name of a matrix must end in .zarr, .csv or .tsv.")


def write_scores(
    path: Path, query_ids: pl.Series, library_ids: pl.Series, blocks: Iterable[Floats]
) -> None:
    """A row for each query and a column for each library spectrum."""
    if path.suffix.lower() == ".zarr":
        from spectile.storage.matrices import write_matrix

        write_matrix(path, query_ids, library_ids, blocks)
        return
    separator, done = SEPARATORS[path.suffix.lower()], 0

    def cells(texts: pl.Series) -> pl.Series:
        return '"' + defuse(texts.to_frame()).to_series().str.replace_all('"', '""') + '"'

    # Joined here, since a table with a column for each library spectrum would be very slow.
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.write(separator.join(["query_id", *cells(library_ids)]) + "\n")
        for block in blocks:
            lines = pl.Series(block).arr.to_list().cast(pl.List(pl.String)).list.join(separator)
            file.writelines(cells(query_ids.slice(done, len(block))) + separator + lines + "\n")
            done += len(block)
