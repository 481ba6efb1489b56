"""Finished runs on disk, as far as the app may see them."""

import os
import shutil
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any
from zipfile import BadZipFile, ZipFile

import polars as pl

from spectile.app.uploads import MOST_FILES, Upload
from spectile.errors import InputError, check_version
from spectile.formats.outputs import restore_text
from spectile.formats.run_records import RECORD, RECORD_VERSION, read_record
from spectile.reports.page import REPORT, Report
from spectile.reports.sections import Picture
from spectile.storage.results import DEFAULT_NAME

SEPARATORS = {".csv": ",", ".tsv": "\t"}
TABLES = (*SEPARATORS, ".parquet")
DEEPEST = 3
MOST_FOLDERS = 5000  # looked into, so that a home directory takes a moment
MOST_ROWS = 1_000_000
MOST_PLOTS = 40
LARGEST_SHOWN = 100 * 10**6  # bytes of a report or a plot
# For the records that do not name their main table.
_MAIN_TABLES = {
    "benchmark": "metrics.csv",
    "evaluate": "accuracy.csv",
    "network": "nodes.csv",
    "predict": "predictions.csv",
    "tune": "trials.csv",
    "uncertainty": "curve.csv",
}


def _walk(root: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder with its files' names, the nearest first. Links are never followed."""
    level = [root]
    for _ in range(DEEPEST + 1):
        parents, level = level, []
        for folder in parents:
            _, folders, files = next(os.walk(folder), ("", [], []))
            yield folder, files
            inner = [folder / n for n in sorted(folders) if n[0] != "." and n != DEFAULT_NAME]
            level += [path for path in inner if path.suffix != ".zarr" and not path.is_symlink()]


def _is_plain(path: Path) -> bool:
    return os.path.isfile(path) and not path.is_symlink()  # noqa: PTH113 (False where forbidden)


def _is_record(name: str) -> bool:
    """`settings.json` of a folder, or `hits.settings.json` beside one table."""
    return name == RECORD or name.endswith(f".{RECORD}")


@dataclass(frozen=True)
class Listed:
    record: Path
    title: str


def find_runs(root: Path) -> dict[str, Listed]:
    """The runs below `root`, by the relative path of their folder or table; the newest first."""
    found = []
    for folder, names in islice(_walk(root), MOST_FOLDERS):
        for path in (folder / name for name in names if _is_record(name)):
            if record := read_record(path):
                name = (folder.relative_to(root) / path.name.removesuffix(RECORD)[:-1]).as_posix()
                listed = Listed(path, f"{name} ({record['flow']})")
                found.append((-path.stat().st_mtime, name, listed))
    return {name: listed for _, name, listed in sorted(found, key=lambda run: run[:2])}


@dataclass(frozen=True, eq=False)
class SavedRun:
    """A run's record and report as they were at one moment, and where its tables lie."""

    name: str
    path: Path  # of the record
    stamp: int  # when that was written
    record: dict[str, Any]
    report: str
    tables: dict[str, Path]  # the main one first
    upload: Upload | None = None  # which lives as long as this

    @classmethod
    def open(cls, path: Path, name: str, upload: Upload | None = None) -> "SavedRun":
        if (record := read_record(path)) is None:
            raise InputError(f"{name} has no {RECORD} from spectile, so it is no finished run.")
        check_version(name, record["format_version"], RECORD_VERSION)
        stamp, files = path.stat().st_mtime_ns, _files_of(path, record)
        main = record.get("main_table") or _MAIN_TABLES.get(str(record["flow"]))
        tables = [name for name, file in files.items() if file.suffix in TABLES]
        tables.sort(key=lambda table: (table != main, table == "skipped.csv"))
        report = _report(record, files)
        return cls(name, path, stamp, record, report, {n: files[n] for n in tables}, upload)

    def is_current(self) -> bool:
        """False once a command has written there again."""
        return _is_plain(self.path) and self.path.stat().st_mtime_ns == self.stamp

    def meaning(self, column: str) -> str:
        meanings = self.record.get("columns")
        return str(meanings.get(column, "")) if isinstance(meanings, dict) else ""

    def table(self, name: str) -> pl.DataFrame:
        """Its first MOST_ROWS rows, without the apostrophes that guard text in a spreadsheet."""
        path = self.tables[name]
        try:
            if path.suffix == ".parquet":
                table = pl.read_parquet(path, n_rows=MOST_ROWS, glob=False)
                return table.select(~pl.selectors.nested())
            texts = pl.read_csv(
                path,
                separator=SEPARATORS[path.suffix],
                n_rows=MOST_ROWS,
                infer_schema=False,
                glob=False,
            )
        except pl.exceptions.PolarsError as error:
            raise InputError(f"{name} is not a table: {str(error).splitlines()[0]}") from None
        return pl.DataFrame([_typed(column) for column in texts])


def _files_of(path: Path, record: dict[str, Any]) -> dict[str, Path]:
    """The files that a record lists or is named after. A folder's record of 0.1.0 lists none."""
    listed, stem = record.get("files"), path.name.removesuffix(f".{RECORD}")

    def is_own(file: Path) -> bool:
        if isinstance(listed, dict):
            return file.name in listed or file.stem == stem
        return path.name == RECORD or file.stem == stem

    return {f.name: f for f in sorted(path.parent.iterdir()) if is_own(f) and _is_plain(f)}


def _report(record: dict[str, Any], files: dict[str, Path]) -> str:
    """The run's own report; without one, its notes, plots and settings in the same form."""
    shown = {name: path for name, path in files.items() if path.stat().st_size <= LARGEST_SHOWN}
    if REPORT in shown:
        return shown[REPORT].read_text("utf-8", "replace")
    plots = [path for path in shown.values() if path.suffix == ".png"][:MOST_PLOTS]
    pictures = [Picture.png(path.read_bytes(), path.name) for path in plots]
    notes = record["notes"] if isinstance(record.get("notes"), list) else []
    cautions = [f"{REPORT} is too large to show here. Open it from the folder."]
    own = record | {"flow": str(record["flow"]), "remark": str(record.get("remark") or "")}
    return Report(own, pictures, list(map(str, notes)), cautions if REPORT in files else []).html()


def _typed(column: pl.Series) -> pl.Series:
    """Numbers if all are, but ids stay text."""
    if column.name not in ("id", "node", "source", "target") and not column.name.endswith("_id"):
        for kind in (pl.Int64, pl.Float64):
            if (numbers := column.cast(kind, strict=False)).null_count() == column.null_count():
                return numbers
    return restore_text(column)


def open_upload(upload: Upload, limit_mb: int) -> SavedRun:
    """A run's files, or a zip of its folder."""
    name = "The upload"
    if len(upload.paths) == 1 and upload.paths[0].suffix.lower() == ".zip":
        name = upload.names[0]
        _unpack(upload.paths[0], limit_mb)
    records = (path.name for path in upload.folder.iterdir() if _is_record(path.name))
    return SavedRun.open(upload.folder / min(records, key=len, default=RECORD), name, upload)


def _unpack(path: Path, limit_mb: int) -> None:
    """Put the files that lie beside the zip's topmost record in the zip's place."""
    try:
        with ZipFile(path) as archive:
            members = {PurePosixPath(item.filename): item for item in archive.infolist()}
            records = [name for name in members if _is_record(name.name) and name.name[0] != "."]
            folder = min((name.parent for name in records), key=lambda f: f.parts, default=None)
            own = {
                name.name: item
                for name, item in members.items()
                if name.parent == folder and name.suffix in (*TABLES, ".json", ".html", ".png")
            }
            size = sum(item.file_size for item in own.values())
            if size > limit_mb * 10**6 or len(own) > MOST_FILES:
                raise InputError(f"{path.name} unpacks to more than the limit of {limit_mb:,} MB.")
            for name, item in own.items():
                with archive.open(item) as packed, path.with_name(name).open("wb") as file:
                    shutil.copyfileobj(packed, file)
    except InputError:
        raise
    except (BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise InputError(f"{path.name} cannot be unpacked: {error}.") from None
    path.unlink()
