"""The binary arrays of mzML and mzXML. A ValueError says why one cannot be read."""

import base64
import zlib
from collections.abc import Mapping

import numpy as np

from spectile.arrays import Array, Floats, Ints
from spectile.formats.readers.records import MAX_PEAKS, TOO_MANY_PEAKS

_DAMAGED = "its packed peaks are damaged"
_MAX_BYTES = 16 * MAX_PEAKS

_TYPES = {"MS:1000521": "<f4", "MS:1000523": "<f8", "MS:1000519": "<i4", "MS:1000522": "<i8"}
# Each term's compression, and the transform that came before it.
_PACKINGS: dict[str, tuple[str | None, str | None]] = {
    "MS:1000576": (None, None),
    "MS:1000574": ("zlib", None),
    "MS:1002312": (None, "numpress linear"),
    "MS:1002313": (None, "numpress integer"),
    "MS:1002314": (None, "numpress logarithm"),
    "MS:1002746": ("zlib", "numpress linear"),
    "MS:1002747": ("zlib", "numpress integer"),
    "MS:1002748": ("zlib", "numpress logarithm"),
    "MS:1003088": ("zlib", None),  # digits were cut off, which needs no undoing
    "MS:1003089": ("zlib", "delta prediction"),
    "MS:1003090": ("zlib", "linear prediction"),
    "MS:1003780": ("zstd", None),
    "MS:1003781": ("zstd", "shuffle"),
    "MS:1003782": ("zstd", "dictionary"),
    "MS:1003783": ("zstd", "numpress linear"),
    "MS:1003784": ("zstd", "numpress integer"),
    "MS:1003785": ("zstd", "numpress logarithm"),
}


def mzml_array(text: str | None, terms: Mapping[str, Mapping[str, str]], length: str) -> Array:
    """The numbers of a `binary` element, given its terms by accession and its declared length."""
    values = _decoded(text, terms, int(length) if length.strip().isdecimal() else 0)
    check_count(length, len(values))
    return values


def _decoded(text: str | None, terms: Mapping[str, Mapping[str, str]], length: int) -> Array:
    compression = transform = None
    for accession, term in terms.items():
        if accession in _PACKINGS:  # older files name zlib and Numpress in two terms
            compression = _PACKINGS[accession][0] or compression
            transform = _PACKINGS[accession][1] or transform
        elif term.get("name", "").endswith(("compression", "encoding")):
            raise ValueError(f"it uses {term['name']}; convert the file with zlib instead")
    data = unpack(text, compression)
    if not data:
        return np.empty(0)
    if transform and transform.startswith("numpress"):
        return _numpress(data, transform)
    dtype = next((dtype for accession, dtype in _TYPES.items() if accession in terms), None)
    if dtype is None:
        raise ValueError("its packed peaks have no known number type")
    if transform == "dictionary":
        return _from_dictionary(data, dtype, length)
    values = _numbers(data, dtype, shuffled=transform == "shuffle")
    if transform and transform.endswith("prediction"):
        from spectile.kernels.packed_numbers import undo_prediction

        values = values.copy()
        undo_prediction(values, transform == "linear prediction")
    return values


def unpack(text: str | None, compression: str | None) -> bytes:
    """The bytes of a base64 text, unpacked with `zlib`, `zstd` or nothing."""
    try:
        data = base64.b64decode("".join((text or "").split()), validate=True)
    except ValueError:
        raise ValueError(_DAMAGED) from None
    if compression and data:
        data = _from_zstd(data) if compression == "zstd" else _from_zlib(data)
    if len(data) > _MAX_BYTES:
        raise ValueError(TOO_MANY_PEAKS)
    return data


def check_count(declared: str | None, found: int) -> None:
    """ValueError if an array is not as long as the file says."""
    if declared and declared.strip() != str(found):
        raise ValueError(f"it declares {declared[:20]} peaks but holds {found}")


def _from_zlib(data: bytes) -> bytes:
    unpacker = zlib.decompressobj()
    try:
        data = unpacker.decompress(data, _MAX_BYTES + 1)
    except zlib.error:
        raise ValueError(_DAMAGED) from None
    if not unpacker.eof and len(data) <= _MAX_BYTES:
        raise ValueError(_DAMAGED)
    return data


def _from_zstd(data: bytes) -> bytes:
    import zstandard

    try:
        # A frame that states its size is given that much memory, whatever the limit.
        if zstandard.frame_content_size(data) > _MAX_BYTES:
            raise ValueError(TOO_MANY_PEAKS)
        return zstandard.decompress(data, _MAX_BYTES)
    except zstandard.ZstdError:
        raise ValueError(_DAMAGED) from None


def _numbers(data: bytes, dtype: str, shuffled: bool = False) -> Array:
    """Shuffled bytes are the first byte of every number, then the second of each, and so on."""
    width = np.dtype(dtype).itemsize
    if len(data) % width:
        raise ValueError("its packed peaks do not have the number type that it states")
    if shuffled:
        data = np.frombuffer(data, np.uint8).reshape(width, len(data) // width).T.tobytes()
    return np.frombuffer(data, dtype)


def _from_dictionary(data: bytes, dtype: str, length: int) -> Array:
    """Two 8-byte counts, then the distinct values and each number's index, both shuffled."""
    start, count = (int.from_bytes(data[at : at + 8], "little") for at in (0, 8))
    values = _numbers(data[16:start], dtype, shuffled=True)
    # Writers differ in the width of an index for exactly 256 values, so the length decides.
    width = (len(data) - start) // max(length, 1)
    if width not in (1, 2, 4, 8):
        raise ValueError(_DAMAGED)
    indices = _numbers(data[start:], f"<u{width}", shuffled=True)
    if len(values) != count or (indices >= count).any():
        raise ValueError(_DAMAGED)
    return values[indices]


def _numpress(data: bytes, method: str) -> Floats:
    """MS-Numpress (Teleman et al., 2014). Two of its methods start with a scale."""
    if method == "numpress integer":
        return _half_byte_integers(data).astype(np.float64)
    if len(data) < 8:
        raise ValueError(_DAMAGED)
    scale, data = np.frombuffer(data[:8], ">f8")[0], data[8:]
    if method == "numpress logarithm":
        if len(data) % 2:
            raise ValueError(_DAMAGED)
        with np.errstate(all="ignore"):
            return np.asarray(np.exp(np.frombuffer(data, "<u2") / scale) - 1)
    if len(data) < 8 and len(data) % 4:
        raise ValueError(_DAMAGED)
    # Two values are stored whole, and each other as its distance from the line through two.
    values = np.frombuffer(data[:8], "<u4").astype(np.int64)
    if len(values) == 2:
        residuals = _half_byte_integers(data[8:]).astype(np.int32)
        steps = values[1] - values[0] + np.cumsum(residuals, dtype=np.int64)
        values = np.concatenate((values, values[1] + np.cumsum(steps)))
    with np.errstate(all="ignore"):
        return np.asarray(values / scale)


def _half_byte_integers(data: bytes) -> Ints:
    from spectile.kernels.packed_numbers import numpress_integers

    packed = np.frombuffer(data, np.uint8)
    digits = np.column_stack((packed >> 4, packed & 15)).ravel()
    integers = np.empty(len(digits), np.int64)
    if (count := numpress_integers(digits, integers)) < 0:
        raise ValueError(_DAMAGED)
    return integers[:count]
