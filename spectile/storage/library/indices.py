"""Files of prepared blocks. They are a cache: one that is not exactly right counts as absent.

| CRC of the rest | size of the header | header: its name, and each array's place | arrays |
"""

import mmap
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from google_crc32c import extend

from spectile.arrays import Array
from spectile.replacing import move
from spectile.storage.library.folder import Folder, FolderWriter

INDICES = "_indices"
INDEX_FILE = re.compile(r"(?P<segment>[0-9a-f]{16})-\d+-(?P<code>[0-9a-f]{16})\.index(\.partial)?")
ALIGNMENT = 64


def index_name(index: str, segment: str, block: int, code: str) -> str:
    return f"{INDICES}/{index}/{segment}-{block}-{code}.index"


def write_index(writer: FolderWriter, name: str, arrays: Mapping[str, Array]) -> None:
    places, parts, size = {}, [], 0
    for key, values in arrays.items():
        content = np.ascontiguousarray(values).reshape(-1).view(np.uint8).data
        places[key] = values.dtype.str, values.shape, size
        parts += [content, memoryview(bytes(-len(content) % ALIGNMENT))]
        size += len(content) + len(parts[-1])
    header = orjson.dumps({"name": name, "arrays": places})
    header += b" " * (-(len(header) + 8) % ALIGNMENT)
    parts.insert(0, memoryview(len(header).to_bytes(4, "little") + header))
    draft = writer.root / f"{name}.partial"
    writer.write(draft, [_checksum(parts).to_bytes(4, "little"), *parts], is_cache=True)
    move(draft, writer.root / name)


def read_index(folder: Folder, name: str) -> dict[str, Array] | None:
    """The arrays, mapped if the file is on disk. None if it is absent; ValueError if damaged."""
    content: Any
    try:
        if folder.path:
            with (folder.path / name).open("rb") as file:
                # Arrays that cannot be written would make numba compile each kernel again.
                content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        else:
            content = bytearray(folder.read(name))
    except OSError:
        return None
    if _checksum([memoryview(content)[4:]]) != int.from_bytes(content[:4], "little"):
        raise ValueError("its checksum does not match")
    start = 8 + int.from_bytes(content[4:8], "little")
    header = orjson.loads(content[8:start])
    if header["name"] != name:
        raise ValueError("it belongs to another block")
    return {
        key: np.frombuffer(content, dtype, int(np.prod(shape)), start + place).reshape(shape)
        for key, (dtype, shape, place) in header["arrays"].items()
    }


def index_files(root: Path, index: str) -> Iterator[tuple[Path, re.Match[str]]]:
    """An index's files, each with its `segment` and `code`."""
    with suppress(FileNotFoundError):
        for file in (root / INDICES / index).iterdir():
            if named := INDEX_FILE.fullmatch(file.name):
                yield file, named


def _checksum(parts: list[memoryview]) -> int:
    checksum = 0
    for part in parts:
        checksum = extend(checksum, part)
    return checksum
