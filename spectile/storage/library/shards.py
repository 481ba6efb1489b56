"""One-dimensional Zarr arrays, each a single shard of small chunks with checksums.

    c.0:  | (start, size) of each chunk, CRC | chunk 0, CRC | chunk 1, CRC | ...

This is Zarr's own sharding codec, so Zarr reads it. We do not go through Zarr, which takes a
millisecond for each access where a search needs thousands.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson
from google_crc32c import value as crc32c
from numcodecs import VLenUTF8, blosc

from spectile.arrays import Array, Ints, covered, offsets_of
from spectile.storage.library.folder import Folder, FolderWriter

TEXT = "string"
CRC_BYTES = 4
MOST_CHUNKS_A_READ = 256
# A request to a URL costs as much as this many bytes, so shorter gaps are read along.
REMOTE_GAP = 2**20

_LITTLE_ENDIAN = {"name": "bytes", "configuration": {"endian": "little"}}
_CRC = {"name": "crc32c"}


class Layout(NamedTuple):
    """What a segment's record says of an array."""

    dtype: str
    length: int
    chunk: int
    checksum: int  # of the shard's index, which ties the file to this segment

    @property
    def chunks(self) -> int:
        return -(-self.length // self.chunk)


def write_array(
    writer: FolderWriter, folder: Path, values: Array, dimension: str, chunk: int
) -> Layout:
    """Texts are an array of objects."""
    dtype = TEXT if values.dtype == object else values.dtype.name
    chunk = max(min(chunk, len(values)), 1)
    fill: Any = {"O": "", "f": np.nan, "i": -1, "u": 0}[values.dtype.kind]
    parts = [_encoded(values[at : at + chunk], chunk, fill) for at in range(0, len(values), chunk)]
    sizes = np.array([len(part) for part in parts], np.int64)
    starts = offsets_of(sizes)[:-1] + 16 * len(parts) + CRC_BYTES
    index = np.column_stack((starts, sizes)).astype("<u8").tobytes()
    if parts:
        writer.write(folder / "c.0", [_with_crc(index), *parts])
    layout = Layout(dtype, len(values), chunk, crc32c(index))
    record = _zarr_record(layout, dimension, "NaN" if values.dtype.kind == "f" else fill)
    writer.write(folder / "zarr.json", [orjson.dumps(record)])
    return layout


def _encoded(values: Array, chunk: int, fill: Any) -> bytes:
    if len(values) < chunk:
        values = np.append(values, np.full(chunk - len(values), fill, values.dtype))
    if values.dtype == object:
        return _with_crc(blosc.compress(VLenUTF8().encode(values), b"lz4", 5, blosc.NOSHUFFLE))
    return _with_crc(blosc.compress(values, b"lz4", 5, blosc.SHUFFLE, values.nbytes))


def _with_crc(content: bytes) -> bytes:
    checksum: int = crc32c(content)
    return content + checksum.to_bytes(CRC_BYTES, "little")


def _checked(content: bytes) -> bytes:
    body = content[:-CRC_BYTES]
    if not body or crc32c(body) != int.from_bytes(content[-CRC_BYTES:], "little"):
        raise ValueError("a checksum does not match")
    return body


def _zarr_record(layout: Layout, dimension: str, fill: Any) -> dict[str, Any]:
    is_text = layout.dtype == TEXT
    compression = {
        "cname": "lz4",
        "clevel": 5,
        "shuffle": "noshuffle" if is_text else "shuffle",
        "typesize": 1 if is_text else np.dtype(layout.dtype).itemsize,
        "blocksize": 0,
    }
    sharding = {
        "chunk_shape": [layout.chunk],
        "codecs": [
            {"name": "vlen-utf8", "configuration": {}} if is_text else _LITTLE_ENDIAN,
            {"name": "blosc", "configuration": compression},
            _CRC,
        ],
        "index_codecs": [_LITTLE_ENDIAN, _CRC],
        "index_location": "start",
    }
    shard = max(layout.chunks, 1) * layout.chunk
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": [layout.length],
        "data_type": layout.dtype,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [shard]}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
        "fill_value": fill,
        "codecs": [{"name": "sharding_indexed", "configuration": sharding}],
        "dimension_names": [dimension],
    }


class StoredArray:
    """Reads only the chunks that it is asked for. InputError if one is damaged or missing."""

    def __init__(self, folder: Folder, name: str, layout: Layout) -> None:
        self.folder, self.name, self.layout = folder, name, layout
        self.dtype = np.dtype(object if layout.dtype == TEXT else layout.dtype)

    def __len__(self) -> int:
        return self.layout.length

    def read(self, start: int = 0, stop: int | None = None) -> Array:
        chunk, stop = self.layout.chunk, len(self) if stop is None else stop
        first = start // chunk
        values = self.chunks(np.arange(first, -(-stop // chunk)))
        return values[start - first * chunk : stop - first * chunk]

    def take(self, places: Ints) -> Array:
        values, moved = self.around(places, places + 1)
        return values[moved]

    def around(self, starts: Ints, stops: Ints) -> tuple[Array, Ints]:
        """The chunks that hold some runs of values, joined, and where each run starts in them."""
        chunk = self.layout.chunk
        if len(starts) and not (starts.min() >= 0 and stops.max() <= len(self)):
            raise self.folder.damaged(f"{self.name} is too short")
        first = starts // chunk
        numbers = covered(first, -(-stops // chunk), self.layout.chunks)
        passed_over = np.zeros(self.layout.chunks + 1, np.int64)
        passed_over[numbers] = numbers - np.arange(len(numbers))
        return self.chunks(numbers), starts - passed_over[first] * chunk

    def chunks(self, numbers: Ints) -> Array:
        """These chunks, whose numbers rise, one after the other."""
        values = np.empty((len(numbers), self.layout.chunk), self.dtype)
        try:
            for own, content in zip(values, self._contents(numbers), strict=True):
                if self.layout.dtype == TEXT:
                    own[:] = VLenUTF8().decode(blosc.decompress(_checked(content)))
                else:
                    blosc.decompress(_checked(content), own)
        except FileNotFoundError:
            raise self.folder.damaged(f"{self.name} is missing") from None
        except (ValueError, RuntimeError) as error:
            raise self.folder.damaged(f"in {self.name}, {error}") from None
        return values.ravel()

    @cached_property
    def _bounds(self) -> list[int]:
        """Where each chunk starts in the file, and where the last one ends."""
        with self.folder.ranges(f"{self.name}/c.0") as read:
            index = _checked(read(0, 16 * self.layout.chunks + CRC_BYTES))
        if crc32c(index) != self.layout.checksum:
            raise ValueError("the file is another array's")
        table = np.frombuffer(index, "<u8").reshape(-1, 2)
        return [*table[:, 0].tolist(), int(table[-1].sum())]

    def _contents(self, numbers: Ints) -> Iterator[bytes]:
        if not len(numbers):
            return
        bounds, wanted = self._bounds, numbers.tolist()
        gap, cuts = 0 if self.folder.path else REMOTE_GAP, [0]
        for place, (last, number) in enumerate(pairwise(wanted), 1):
            if bounds[number] - bounds[last + 1] > gap or place - cuts[-1] >= MOST_CHUNKS_A_READ:
                cuts.append(place)
        with self.folder.ranges(f"{self.name}/c.0") as read:
            for start, stop in pairwise([*cuts, len(wanted)]):
                base = bounds[wanted[start]]
                run = read(base, bounds[wanted[stop - 1] + 1])
                for number in wanted[start:stop]:
                    yield run[bounds[number] - base : bounds[number + 1] - base]
