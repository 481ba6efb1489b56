"""Output folders, as far as the app may see them."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from spectile.errors import InputError, check_version
from spectile.formats.outputs import restore_text
from spectile.formats.run_records import RECORD, RECORD_VERSION, read_record
from spectile.storage.results import DEFAULT_NAME

TABLES = {".csv": ",", ".tsv": "\t"}
DEEPEST = 3
MOST_FOLDERS = 5000  # looked into, so that a home directory takes a moment
MOST_ROWS = 1_000_000
MOST_PLOTS = 40
LARGEST_SHOWN = 20 * 10**6  # bytes of a plot or a record


def _walk(root: Path) -> Iterator[Path]:
    """The nearest folders first. Links are never followed."""
    level = [root]
    for _ in range(DEEPEST + 1):
        parents, level = level, []
        for folder in parents:
            yield folder
            names = next(os.walk(folder), ("", [], []))[1]
            inner = [folder / n for n in sorted(names) if n[0] != "." and n != DEFAULT_NAME]
            level += [path for path in inner if path.suffix != ".zarr" and not path.is_symlink()]


def _is_plain(path: Path) -> bool:
    return os.path.isfile(path) and not path.is_symlink()  # noqa: PTH113 (False where forbidden)


def find_outputs(root: Path) -> dict[str, str]:
    """The flow of each output folder in `root`, by its relative path."""
    records = (
        (folder, read_record(folder / RECORD)) for folder in islice(_walk(root), MOST_FOLDERS)
    )
    return {str(path.relative_to(root)): str(record["flow"]) for path, record in records if record}


@dataclass(frozen=True, eq=False)
class Output:
    name: str
    record: dict[str, Any]
    tables: dict[str, Path]
    plots: dict[str, bytes]

    @classmethod
    def open(cls, folder: Path, name: str) -> "Output":
        if (record := read_record(folder / RECORD)) is None:
            raise InputError(f"{name} has no {RECORD} from spectile, so it is no output folder.")
        check_version(name, record["format_version"], RECORD_VERSION)
        files = [path for path in sorted(folder.iterdir()) if _is_plain(path)]
        tables = {path.name: path for path in files if path.suffix in (*TABLES, ".parquet")}
        plots = [p for p in files if p.suffix == ".png" and p.stat().st_size <= LARGEST_SHOWN]
        return cls(name, record, tables, {p.name: p.read_bytes() for p in plots[:MOST_PLOTS]})

    def table(self, name: str) -> pl.DataFrame:
        """Its first MOST_ROWS rows, without the apostrophes that guard text in a spreadsheet."""
        path = self.tables[name]
        try:
            if path.suffix == ".parquet":
                return pl.read_parquet(path, n_rows=MOST_ROWS, glob=False).select(
                    ~pl.selectors.nested()
                )
            texts = pl.read_csv(
                path,
                separator=TABLES[path.suffix],
                n_rows=MOST_ROWS,
                infer_schema=False,
                glob=False,
            )
        except pl.exceptions.PolarsError as error:
            raise InputError(f"{name} is not a table: {str(error).splitlines()[0]}") from None
        return pl.DataFrame([_typed(column) for column in texts])


def _typed(column: pl.Series) -> pl.Series:
    """Numbers if all are, but ids stay text."""
    if column.name != "id" and not column.name.endswith("_id"):
        for kind in (pl.Int64, pl.Float64):
            if (numbers := column.cast(kind, strict=False)).null_count() == column.null_count():
                return numbers
    return restore_text(column)
