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


def record_of(command: str, resolved: Mapping[str, Any]) -> dict[str, Any]:
    versions = {"spectile": __version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in _PACKAGES}
    return {"format_version": RECORD_VERSION, "flow": command, **resolved, "versions": versions}


def write_record(folder: Path, command: str, resolved: Mapping[str, Any]) -> None:
    text = orjson.dumps(record_of(command, resolved), option=orjson.OPT_INDENT_2)
    with replacing(folder / "settings.json") as draft:
        draft.write_bytes(text + b"\n")
