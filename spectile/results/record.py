"""The account of a run, from which `settings.json` and the notes are made."""

import platform
from collections import Counter
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from spectile.formats.run_records import RECORD_VERSION
from spectile.metadata import as_text
from spectile.remarks import Remarks
from spectile.version import __version__

_PACKAGES = ("numpy", "numba", "rdkit", "matchms", "prefect", "distributed", "zarr")


@dataclass
class Record:
    """It is filled while the run goes on."""

    command: str
    settings: dict[str, Any] = field(default_factory=dict)  # as resolved
    inputs: list[Path] = field(default_factory=list)  # never to be replaced or removed
    findings: list[str] = field(default_factory=list)  # what was done and found
    remarks: Remarks = field(default_factory=Remarks)  # what may need the user's attention
    tasks: Counter[str] = field(default_factory=Counter)  # a flow's, by their last state

    def content(self) -> dict[str, Any]:
        """What `settings.json` holds, apart from the list of files."""
        versions = {"spectile": __version__, "python": platform.python_version()}
        versions |= {name: version(name) for name in _PACKAGES}
        start = {"format_version": RECORD_VERSION, "flow": self.command}
        notes = [*self.findings, *self.remarks.notes]
        return dict(_encodable({**start, **self.settings, "notes": notes, "versions": versions}))


def _encodable(value: Any) -> Any:
    """The value with each byte of a file's name that is not UTF-8 spelt out, as JSON needs."""
    if isinstance(value, str | Path):
        return as_text(value)
    if isinstance(value, dict):
        return {_encodable(key): _encodable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_encodable(item) for item in value]
    return value
