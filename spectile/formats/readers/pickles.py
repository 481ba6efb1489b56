"""The pickled records of the fingerprint paper's authors, read without running any code."""

import io
import pickle
from collections.abc import Iterator, Sized
from pathlib import Path
from typing import Any, NoReturn

from spectile.errors import InputError
from spectile.formats.files import read_bytes
from spectile.formats.readers.records import Record, Records, batches

_KEYS = {"precursor_MZ_final": "precursor_mz", "formula_corrected": "precursor_formula"}
_PLAIN = (str, int, float)


# The unpickler written in C is faster, but one damaged index makes it fill all memory.
class _PlainUnpickler(pickle._Unpickler):
    """Without classes or functions, a pickle can build only containers, text and numbers."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(
            f"it refers to {module}.{name}, and only plain containers, text and numbers are allowed"
        )


def read(path: Path) -> Iterator[Records]:
    """The records in a pickled list of dictionaries, or in one dictionary."""
    data = read_bytes(path)
    try:
        content = _PlainUnpickler(io.BytesIO(data)).load()
    # A damaged pickle can raise nearly anything.
    except Exception as error:
        raise InputError(
            f"{path} cannot be read as a pickle: {str(error) or 'it is cut off'}."
        ) from None
    entries = content if isinstance(content, list | tuple) else [content]
    lists = [entry.get("peaks") for entry in entries if isinstance(entry, dict)]
    if sum(len(peaks) for peaks in lists if isinstance(peaks, Sized)) > len(data):
        raise InputError(f"{path} refers to more peaks than it has bytes, which is the limit.")
    return batches(path, (_record(f"record {n}", entry) for n, entry in enumerate(entries, 1)))


def _record(place: str, entry: Any) -> Record:
    if not isinstance(entry, dict):
        return Record(place, reason="it is not a dictionary")
    fields = {k: v for k, v in entry.items() if isinstance(k, str) and isinstance(v, _PLAIN)}
    for theirs, ours in _KEYS.items():
        if theirs in fields:
            fields[ours] = fields.pop(theirs)
    if "id_" in fields:
        fields["id"] = str(fields.pop("id_")).removesuffix(".pkl")
    try:
        peaks = entry["peaks"]
        mz = [float(peak["mz"]) for peak in peaks]
        intensity = [float(peak.get("intensity_norm", peak.get("intensity"))) for peak in peaks]
    except (LookupError, TypeError, ValueError, OverflowError):
        return Record(place, fields, reason="it has no `peaks` with `mz` and `intensity_norm`")
    return Record(place, fields, mz, intensity)
