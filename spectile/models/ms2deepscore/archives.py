"""Reading and writing torch files as plain data. No file runs code."""

import io
import json
import pickle
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from spectile.errors import InputError

Archive = dict[str, Any]

HDF5_SIGNATURE = b"\x89HDF"

# The package once stored a NumPy array among settings that inference does not need.
NUMPY_NAMES = (
    "numpy.ndarray",
    "numpy.dtype",
    "numpy.core.multiarray._reconstruct",
    "numpy._core.multiarray._reconstruct",
)
# torch keeps one list of allowed names for the whole process.
_LOADING = threading.Lock()


class _Skipped:
    """Stands in for a pickled array, so that NumPy never builds one from a file's bytes."""

    def __init__(self, *_arguments: object) -> None: ...

    def __setstate__(self, _state: object) -> None: ...


@contextmanager
def refusing(source: object, kind: str) -> Iterator[None]:
    """Turn whatever goes wrong with a file's contents into a message that names the file."""
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        cause = error.strerror if error.filename else "the file is damaged or incomplete"
        raise InputError(f"Cannot read {source}: {cause}.") from error
    except KeyError as error:
        raise InputError(f"{source} is not a usable {kind}: it lacks {error}.") from error
    except (ValueError, TypeError, IndexError, AttributeError, ArithmeticError) as error:
        raise InputError(f"{source} is not a usable {kind}: {error}.") from error


def read_archive(source: Path | bytes) -> Archive:
    """The dictionary in a torch file. Raises ValueError, for `refusing`, if there is none."""
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as stream:
        start = stream.read(4)
        if start == HDF5_SIGNATURE:
            raise ValueError("it is a Keras (HDF5) file; use a .pt or .onnx file of ms2deepscore 2")
        if not start.startswith((b"PK", pickle.PROTO)):
            raise ValueError("it is not a torch file")
        stream.seek(0)
        stand_ins: list[Any] = [(_Skipped, name) for name in NUMPY_NAMES]
        try:
            with _LOADING, torch.serialization.safe_globals(stand_ins), warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about pickle protocols
                archive = torch.load(stream, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            raise ValueError(
                "it holds pickled objects, which could run code. If you trust it, convert it with "
                "ms2deepscore.models.load_model(old, allow_legacy=True, convert_legacy_to=new)"
            ) from error
        except Exception as error:  # torch has no one error for bad bytes
            raise ValueError("the file is damaged or incomplete") from error
    if not isinstance(archive, dict):
        raise ValueError("it holds no settings and weights")
    return archive


def archive_bytes(archive: Archive) -> bytes:
    stream = io.BytesIO()
    torch.save(archive, stream)
    return stream.getvalue()


def package_contents(archive: Archive) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The settings and weights in any of the ms2deepscore package's layouts."""
    layout = str(archive.get("format"))
    if layout.startswith("ms2deepscore.") and layout != "ms2deepscore.safe.v1":
        raise ValueError(f"its format {layout!r} is newer than this spectile. Upgrade spectile")
    text = archive.get("settings_json") or archive.get("model_params_json")
    settings = json.loads(text) if text else archive.get("model_params")
    weights = archive.get("state_dict") or archive.get("model_state_dict")
    if not (isinstance(settings, dict) and isinstance(weights, dict)):
        raise ValueError("it was written by neither `spectile train` nor the ms2deepscore package")
    return settings, weights
