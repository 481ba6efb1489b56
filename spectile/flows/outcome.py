"""What a flow hands back, and the record of its run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spectile.reports.records import write_record
from spectile.reports.tables import Table
from spectile.runtime.jobs import Jobs
from spectile.storage.results import DEFAULT_NAME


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
    results = {title: str(key) for key, title in jobs.titles.items()}
    write_record(folder, flow, {**resolved, "store": jobs.store.url, "results": results})
