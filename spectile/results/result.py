"""What every result can do."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import polars as pl

from spectile.formats.outputs import AnyPath, write_table
from spectile.formats.run_records import RECORD
from spectile.replacing import draft_folder
from spectile.reports.page import REPORT, table_html, write_report
from spectile.reports.tables import Table
from spectile.results.destination import Destination
from spectile.results.record import Record

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SKIPPED_FILE = "skipped.csv"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(ABC):
    """A verb's tables and plots, with the record of its run."""

    record: Record

    # What `write_files` and `figures` always give. A verb claims these before it starts work.
    FILES: ClassVar[tuple[str, ...]] = ()
    # False for a result that is one file, beside which only its record is written.
    HAS_FOLDER: ClassVar[bool] = True

    @abstractmethod
    def table(self) -> pl.DataFrame:
        """The main table."""

    @property
    def notes(self) -> list[str]:
        """What was done and found, and what was left out."""
        return [*self.record.findings, *self.cautions]

    @property
    def cautions(self) -> list[str]:
        """Those of the notes that may need the user's attention."""
        if self.HAS_FOLDER:
            return self.record.remarks.messages(rest=f"{SKIPPED_FILE} says why")
        return self.record.remarks.messages()

    @property
    def skipped(self) -> pl.DataFrame:
        """`file, record, id, reason` of each record that was left out."""
        return self.record.remarks.skipped

    def summaries(self) -> list[Table]:
        """Small tables for people, as the command prints them."""
        return []

    def figures(self) -> "dict[str, Figure]":
        """The plots, by the name of their file without `.png`."""
        return {}

    def save(self, path: AnyPath) -> None:
        """Write what the command writes with this `--out`, whole or not at all."""
        self.write(Path(path).expanduser())

    @classmethod
    def destination(cls, path: Path) -> Destination:
        """Where `save` writes. InputError for a name that cannot be used."""
        return Destination(path / RECORD)

    def write(self, path: Path) -> list[Path]:
        """`save`, which also gives the plots' files."""
        destination, inputs = self.destination(path), self.record.inputs
        destination.check((), inputs)
        destination.folder.mkdir(parents=True, exist_ok=True)
        with draft_folder(destination.folder) as draft:
            self.write_files(draft)
            plots = self._write_folder(draft) if self.HAS_FOLDER else []
            destination.check([file.name for file in draft.iterdir()], inputs)
            self.write_named(path)
            destination.commit(draft, self.record.content(), inputs)
        return [destination.folder / name for name in plots]

    def write_files(self, folder: Path) -> None:  # noqa: B027 (a result may have none)
        """Write the files that lie beside the record, into an empty folder."""

    def write_named(self, path: Path) -> None:  # noqa: B027
        """Write the file that the user named, if `--out` is a file."""

    def write_report(self, path: Path, tables: Sequence[Table], plots: dict[str, bytes]) -> None:
        """Write `report.html`, with PNG files by name."""
        notes = [*self.record.findings, *self.record.remarks.notes]
        write_report(path, self.record.content(), tables, plots, notes, self.skipped)

    def _write_folder(self, folder: Path) -> list[str]:
        plots = {}
        if figures := self.figures():
            from spectile.reports.figures import figure_bytes

            plots = {name: figure_bytes(figure, "png") for name, figure in figures.items()}
        for name, content in plots.items():
            (folder / f"{name}.png").write_bytes(content)
        write_table(self.skipped, folder / SKIPPED_FILE)
        self.write_report(folder / REPORT, self.summaries(), plots)
        return [f"{name}.png" for name in plots]

    def __repr__(self) -> str:
        return "\n".join([f"<{type(self).__name__}>", *self.notes])

    def _repr_html_(self) -> str:
        notes = "".join(f"<li>{escape(note)}</li>" for note in self.notes)
        summaries = "".join(map(table_html, self.summaries()))
        return f"<ul>{notes}</ul>{summaries}{self.table()._repr_html_()}"


def record_beside(path: Path) -> Path:
    """The record of a result that is one file: `hits.settings.json` for `hits.csv`."""
    return path.with_name(f"{path.stem}.{RECORD}")
