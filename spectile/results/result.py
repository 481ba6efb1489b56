"""What every result can do."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import polars as pl

from spectile.errors import FileInUseError
from spectile.formats.outputs import AnyPath, write_table
from spectile.formats.run_records import RECORD
from spectile.replacing import draft_folder
from spectile.reports.page import REPORT, Report, part_html
from spectile.reports.sections import Part, Picture
from spectile.reports.tables import Column, Table
from spectile.results.destination import Destination
from spectile.results.record import Record

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SKIPPED_FILE = "skipped.csv"
REPORTED_ROWS = 20
ROWS_ABOVE_PLOTS = 40


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(ABC):
    """A verb's tables and plots, with the record of its run."""

    record: Record

    # What `write_files` and `figures` always give. A verb claims these before it starts work.
    # The first holds the main table.
    FILES: ClassVar[tuple[str, ...]] = ()
    # The main table's columns, explained. A report begins with the first rows of these.
    COLUMNS: ClassVar[tuple[Column, ...]] = ()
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

    def sections(self, plots: Mapping[str, Picture]) -> list[Part]:
        """The body of the report, the main table first. `plots` are the drawn `figures`."""
        summaries = self.summaries()
        short = [table for table in summaries if len(table.rows) <= ROWS_ABOVE_PLOTS]
        long = [table for table in summaries if len(table.rows) > ROWS_ABOVE_PLOTS]
        main = [self._first_rows()] if self.COLUMNS else []
        return [*main, *short, *plots.values(), *long]

    def page(self, plots: Mapping[str, Picture] | None = None) -> Report:
        """What `report.html` and the app show. Without `plots`, it draws the figures."""
        return self._page(self.sections(self._plots() if plots is None else plots))

    def save(self, path: AnyPath) -> None:
        """Write what the command writes with this `--out`, whole or not at all."""
        self.write(Path(path).expanduser())

    @classmethod
    def destination(cls, path: Path) -> Destination:
        """Where `save` writes. InputError for a name that cannot be used."""
        return Destination(path / RECORD)

    def write(self, path: Path) -> list[Path]:
        """`save`, which also gives the plots' files.

        If a file was opened in a spreadsheet during the work, the result goes to a free name.
        """
        try:
            return self._write(path)
        except FileInUseError as error:
            names = (path.absolute().with_stem(f"{path.absolute().stem}-{n}") for n in count(2))
            self._write(free := next(name for name in names if not name.exists()))
            raise FileInUseError(f"{error} The result is in {free} instead.") from None

    def _write(self, path: Path) -> list[Path]:
        destination, inputs = self.destination(path), self.record.inputs
        destination.check((), inputs)
        destination.folder.mkdir(parents=True, exist_ok=True)
        with draft_folder(destination.folder) as draft:
            self.write_files(draft)
            plots = self._write_folder(draft) if self.HAS_FOLDER else []
            destination.check([file.name for file in draft.iterdir()], inputs)
            self.write_named(path)
            destination.commit(draft, self.record.content() | self._guide(), inputs)
        return [destination.folder / name for name in plots]

    def write_files(self, folder: Path) -> None:  # noqa: B027 (a result may have none)
        """Write the files that lie beside the record, into an empty folder."""

    def write_named(self, path: Path) -> None:  # noqa: B027
        """Write the file that the user named, if `--out` is a file."""

    def write_report(self, path: Path, tables: Sequence[Table], plots: dict[str, bytes]) -> None:
        """Write a report of these tables and PNG files, in place of `sections`."""
        pictures = [Picture.png(png, name=f"Plot of {name}") for name, png in plots.items()]
        self._page([*tables, *pictures]).write(path)

    def _page(self, parts: Sequence[Part]) -> Report:
        record = self.record
        findings, cautions = record.findings, record.remarks.notes
        return Report(record.content(), parts, findings, cautions, self.skipped, record.inputs)

    def _first_rows(self) -> Table:
        table, caption = self.table(), ""
        if table.height > REPORTED_ROWS:
            caption = f"The first {REPORTED_ROWS} of {table.height:,} rows."
            if self.FILES:
                caption += f" {self.FILES[0]} has them all."
        return Table.of("Results", table.head(REPORTED_ROWS), self.COLUMNS, caption)

    def _guide(self) -> dict[str, Any]:
        """What the record says of the tables, for those who read the folder later."""
        guide: dict[str, Any] = {}
        if self.FILES:
            guide["main_table"] = self.FILES[0]
        if self.COLUMNS:
            guide["columns"] = {column.name: column.meaning for column in self.COLUMNS}
        return guide

    def _plots(self) -> dict[str, Picture]:
        return {
            name: Picture.of(figure, name=f"Plot of {name.replace('_', ' ')}")
            for name, figure in self.figures().items()
        }

    def _write_folder(self, folder: Path) -> list[str]:
        plots = self._plots()
        for name, plot in plots.items():
            (folder / f"{name}.png").write_bytes(plot.content)
        write_table(self.skipped, folder / SKIPPED_FILE)
        self.page(plots).write(folder / REPORT)
        return [f"{name}.png" for name in plots]

    def __repr__(self) -> str:
        return "\n".join([f"<{type(self).__name__}>", *self.notes])

    def _repr_html_(self) -> str:
        notes = "".join(f"<li>{escape(note)}</li>" for note in self.notes)
        summaries = "".join(map(part_html, self.summaries()))
        return f"<ul>{notes}</ul>{summaries}{self.table()._repr_html_()}"


def record_beside(path: Path) -> Path:
    """The record of a result that is one file: `hits.settings.json` for `hits.csv`."""
    return path.with_name(f"{path.stem}.{RECORD}")
