"""What a flow hands back, and the record of its run."""

import platform
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import orjson

from spectile.flows.jobs import Jobs
from spectile.replacing import replacing
from spectile.reports.tables import Table
from spectile.storage.results import DEFAULT_NAME
from spectile.version import __version__

RECORD_VERSION = 1
_PACKAGES = ("numpy", "numba", "rdkit", "matchms", "prefect", "distributed", "zarr")


@dataclass(frozen=True)
class Outcome:
    tables: list[Table]
    notes: list[str]
    written: Path
    tasks: Counter[str]  # how many ended as Completed, and as Cached
    plots: Sequence[Path] = ()  # PNG files, shown in the UI beside the tables


def default_store(folder: Path) -> str:
    return str(folder / DEFAULT_NAME)


def write_run_record(folder: Path, jobs: Jobs, flow: str, resolved: dict[str, Any]) -> None:
    """`settings.json`: the resolved settings, the versions, and each result's place."""
    record = {
        "format_version": RECORD_VERSION,
        "flow": flow,
        **resolved,
        "versions": {
            "spectile": __version__,
            "python": platform.python_version(),
            **{name: version(name) for name in _PACKAGES},
        },
        "store": jobs.store.url,
        "results": {title: str(key) for key, title in jobs.titles.items()},
    }
    with replacing(folder / "settings.json") as draft:
        draft.write_bytes(orjson.dumps(record, option=orjson.OPT_INDENT_2) + b"\n")
