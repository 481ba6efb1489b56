"""Bytes and text from a plain or gzipped file, within the size limit."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any

from charset_normalizer import from_bytes

from spectile.errors import InputError

# Spectra shrink 3 to 30 times; only a file made to exhaust memory shrinks much more.
MAX_RATIO = 100
ALWAYS_ALLOWED_BYTES = 256 << 20
MAX_UNPACKED_BYTES = 32 << 30
PIECE_BYTES = 2_000_000

_ENCODINGS = ["utf_16", "utf_8", "cp1252"]


class _Unpacked(io.RawIOBase):
    """A gzip file's content, with its faults as our errors."""

    def __init__(self, path: Path) -> None:
        self.path, self.packed = path, path.open("rb")
        self.stream = gzip.GzipFile(fileobj=self.packed)
        allowed = max(MAX_RATIO * path.stat().st_size, ALWAYS_ALLOWED_BYTES)
        self.limit = min(allowed, MAX_UNPACKED_BYTES)
        self.measured = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count = self.stream.readinto(buffer)
            size = self._known_size()
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            problem = "cut off" if isinstance(error, EOFError) else "damaged"
            raise InputError(f"{self.path}: the gzip file is {problem}. Copy it again.") from None
        if size > self.limit:
            raise InputError(
                f"{self.path} unpacks to over {self.limit >> 20:,} MiB, the limit for a gzip file "
                "of its size. If you trust it, unpack it first."
            )
        return count

    def _known_size(self) -> int:
        """Bytes so far; for a file that starts out suspiciously dense, all up to the limit."""
        size = self.stream.tell()
        if self.measured or size < MAX_RATIO * self.packed.tell():
            return size
        self.measured = True
        with gzip.GzipFile(self.path) as ahead:  # far quicker than parsing up to the limit
            return ahead.seek(self.limit + 1)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(PIECE_BYTES), b""))

    def close(self) -> None:
        self.packed.close()
        super().close()


def open_bytes(path: Path) -> IO[bytes]:
    """The file's content, unpacked if it is gzipped, whatever its name."""
    with path.open("rb") as stream:
        packed = stream.read(2) == b"\x1f\x8b"
    return io.BufferedReader(_Unpacked(path)) if packed else path.open("rb")


def read_bytes(path: Path, size: int = -1) -> bytes:
    """The file's content, or its first `size` bytes."""
    with open_bytes(path) as stream:
        return stream.read(size)


def text_pieces(path: Path, size: int = PIECE_BYTES) -> Iterator[str]:
    """The file's text in runs of whole lines, about `size` bytes each, with `\\n` line ends."""
    with open_bytes(path) as stream:
        while data := stream.read(size):
            # UTF-16 cannot be cut at a newline byte.
            wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            text = _decode(data + (stream.read() if wide else stream.readline()), path)
            yield text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Each line of the file without its end, and its number from 1."""
    pieces = (piece.removesuffix("\n").split("\n") for piece in text_pieces(path))
    return enumerate(chain.from_iterable(pieces), 1)


def read_text(path: Path) -> str:
    """The whole text of the file, with `\\n` line ends."""
    return "".join(text_pieces(path))


def _decode(data: bytes, path: Path) -> str:
    # SMILES and peak lists look like noise to the detector, so only validity may count.
    matches = from_bytes(
        data,
        cp_isolation=_ENCODINGS,
        threshold=float("inf"),
        steps=1,
        chunk_size=16,
        preemptive_behaviour=False,
    )
    if not matches:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252.")
    return str(min(matches, key=lambda match: _ENCODINGS.index(match.encoding)))
