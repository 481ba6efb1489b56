"""`settings.json`: what it takes to tell how an output folder was made."""

import platform
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import orjson

from spectile.replacing import replacing
from spectile.version import __version__

RECORD_VERSION = 1
_PACKAGES = ("numpy", "numba", "rdkit", "matchms", "prefect", "distributed", "zarr")


def write_record(folder: Path, command: str, resolved: Mapping[str, Any]) -> None:
    record = {
        "format_version": RECORD_VERSION,
        "flow": command,
        **resolved,
        "versions": {
            "spectile": __version__,
            "python": platform.python_version(),
            **{name: version(name) for name in _PACKAGES},
        },
    }
    with replacing(folder / "settings.json") as draft:
        draft.write_bytes(orjson.dumps(record, option=orjson.OPT_INDENT_2) + b"\n")
