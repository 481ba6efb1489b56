"""The table of an ensemble's pairs, written in one order whatever the tiles were."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
import polars as pl

from spectile.arrays import Array
from spectile.evaluation.uncertainty import PAIR_SCHEMA
from spectile.formats.outputs import defuse
from spectile.replacing import replacing

PAIRS_AT_A_TIME = 2**20
_PAIR = np.dtype([(column.name, column.to_numpy().dtype) for column in PAIR_SCHEMA.to_frame()])

_NUMBERS = PAIR_SCHEMA.names()[2:]

Tile = Mapping[str, Array]


def write_pairs(
    path: Path, strips: Iterable[Iterable[Tile]], query_ids: pl.Series, library_ids: pl.Series
) -> int:
    """Write the pairs by query row, then library row, and count them.

    A strip is the tiles of one block of queries, by rising library row.
    """
    ours, theirs = (defuse(ids.to_frame()).to_series() for ids in (query_ids, library_ids))
    written, step = 0, max(PAIRS_AT_A_TIME // len(theirs), 1)
    with replacing(path) as draft, draft.open("wb") as stream:
        stream.write(b"query_id,library_id,median,iqr,tanimoto\n")
        for tiles in strips:
            for pairs in _by_query(tiles, step, draft.parent):
                columns = [ours[pairs["query_row"]], theirs[pairs["library_row"]]]
                columns += [pl.Series(pairs[name], nan_to_null=True) for name in _NUMBERS]
                table = pl.DataFrame({str(place): part for place, part in enumerate(columns)})
                table.write_csv(stream, include_header=False, float_precision=6)
                written += len(pairs)
    return written


def _by_query(tiles: Iterable[Tile], step: int, folder: Path) -> Iterator[Array]:
    """The pairs of `step` queries at a time. A strip waits on disk, since it can be any size."""
    pieces: dict[int, list[tuple[int, int]]] = {}
    with tempfile.TemporaryFile(dir=folder) as spill:
        for tile in tiles:
            pairs = np.rec.fromarrays([tile[name] for name in PAIR_SCHEMA], dtype=_PAIR)
            groups, starts = np.unique(tile["query_row"] // step, return_index=True)
            for group, part in zip(groups.tolist(), np.split(pairs, starts)[1:], strict=True):
                pieces.setdefault(group, []).append((spill.tell(), spill.write(part.tobytes())))
        for group in sorted(pieces):
            content = bytearray()
            for offset, size in pieces[group]:
                spill.seek(offset)
                content += spill.read(size)
            found = np.frombuffer(content, _PAIR)
            yield found[np.argsort(found["query_row"], kind="stable")]
