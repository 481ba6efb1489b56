"""Changing a library: new files are written beside the old, and one swap makes them count."""

from __future__ import annotations

import logging
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import orjson
import polars as pl
from filelock import FileLock, Timeout

from spectile.arrays import cut_rows
from spectile.errors import InputError
from spectile.metadata import ALIASES
from spectile.replacing import move, replacing
from spectile.spectra import Spectra
from spectile.spectra.judging import judged
from spectile.spectra.kinds import KIND_COLUMNS
from spectile.spectra.levels import survey_scans
from spectile.spectra.summary import stacked, summarise
from spectile.storage.library.folder import Folder, FolderWriter, is_url
from spectile.storage.library.indices import INDICES, index_files
from spectile.storage.library.loading import open_any
from spectile.storage.library.segments import SEGMENTS, Entry, kind_of, write_segment
from spectile.storage.library.selections import Selection
from spectile.storage.library.versions import (
    FORMAT_VERSION,
    MARK,
    VERSIONS,
    Manifest,
    Version,
    open_version,
    remove_unless_leased,
    root_attributes,
    version_id,
)

LOCK = ".lock"
SILENT_WAIT_SECONDS = 3
# A segment is sorted in memory, which takes about twice its size.
SEGMENT_ROWS = 2**20
SEGMENT_BYTES = 360 * 2**20
# An append also rewrites the last segments, so that few small ones ever exist. It takes one that
# is tiny or not many times larger than itself, but never so much that it becomes slow.
TINY_SEGMENT = 4096
GROWTH = 4
MOST_REWRITTEN_ROWS = 2**16
MOST_REWRITTEN_PEAKS = 2**21

_GROUP = {"zarr_format": 3, "node_type": "group"}


class Edit:
    """The next version of a library. Nothing of it shows until `commit`."""

    def __init__(self, writer: FolderWriter, base: Version | None, manifest: Manifest) -> None:
        self.writer, self.base, self.manifest = writer, base, manifest

    def version(self) -> Version:
        """The library as it would be now."""
        return Version(Folder(str(self.writer.root)), self.manifest)

    def add(self, batches: Iterable[Spectra]) -> int:
        """Add spectra at the end, with no more than a segment of them in memory. How many."""
        added = 0

        def described() -> Iterator[Spectra]:
            nonlocal added
            for given in batches:
                batch = _judged_apart(given)
                self._describe(batch, given.metadata.columns)
                added += len(batch)
                yield batch

        for parts in _segments_of(described()):
            self._absorb_small_segments(parts)
            entry = write_segment(self.writer, parts)
            self.manifest = replace(self.manifest, segments=(*self.manifest.segments, entry))
        return added

    def log(self, sources: Sequence[str], spectra: int) -> None:
        time = datetime.now(UTC).isoformat(timespec="seconds")
        line = {"time": time, "spectra": spectra, "sources": list(sources)}
        self.manifest = replace(self.manifest, history=(*self.manifest.history, line))

    def compact(self) -> None:
        """Join each run of neighbouring segments that is small enough to be one."""
        version = self.version()
        runs: list[tuple[int, list[Entry]]] = []
        for segment in version.segments:
            if runs and _fit_together([*runs[-1][1], segment.entry], len(self.manifest.columns)):
                runs[-1][1].append(segment.entry)
            else:
                runs.append((segment.first_row, [segment.entry]))
        entries = []
        for first_row, run in runs:
            if len(run) > 1:
                rows = first_row + np.arange(sum(entry.spectra for entry in run))
                run = [write_segment(self.writer, [Selection(version, rows).load()])]
            entries += run
        self.manifest = replace(self.manifest, segments=tuple(entries))

    def commit(self) -> None:
        root, content = self.writer.root, self.manifest.to_bytes()
        id = version_id(content)
        if self.base is not None and id == self.base.id:
            return
        if self.base is None:
            for group in (SEGMENTS, VERSIONS, INDICES):
                self._put(root / group / "zarr.json", orjson.dumps(_GROUP))
        if not (root / VERSIONS / f"{id}.json").exists():  # a reader may hold an equal version
            self._put(root / VERSIONS / f"{id}.json", content)
        groups = [f"{SEGMENTS}/{entry.name}" for entry in self.manifest.segments]
        attributes = {MARK: FORMAT_VERSION, "version": id, "segments": groups}
        record = orjson.dumps(_GROUP | {"attributes": attributes}, option=orjson.OPT_INDENT_2)
        self._put(root / "zarr.json", record)

    def _put(self, path: Path, content: bytes) -> None:
        """Whole or not at all, and only after all that was written before it."""
        draft = self.writer.root / VERSIONS / "next.partial"
        draft.unlink(missing_ok=True)
        self.writer.make_folder(path.parent)
        self.writer.write(draft, [content])
        self.writer.sync()
        move(draft, path)
        self.writer.sync(path.parent)

    def _describe(self, batch: Spectra, given: list[str]) -> None:
        columns = dict(self.manifest.columns)
        for column in batch.metadata:
            kinds = {kind_of(column), columns.get(column.name, kind_of(column))}
            if len(kinds) == 1:
                columns[column.name] = kinds.pop()
            else:
                columns[column.name] = "real" if kinds == {"integer", "real"} else "text"
        if self.manifest.columns and len(columns) > len(self.manifest.columns):
            order = [name for name in ALIASES if name in columns] + list(columns)
            columns = {name: columns[name] for name in order}
        summary = stacked([pl.DataFrame(self.manifest.summary), summarise(batch)])
        derived = self.manifest.derived if self.manifest.columns else KIND_COLUMNS
        self.manifest = replace(
            self.manifest,
            columns=columns,
            derived=tuple(name for name in derived if name not in given),
            summary=summary.to_dict(as_series=False),
        )

    def _absorb_small_segments(self, parts: list[Spectra]) -> None:
        """Move the spectra of the last segments to the front of `parts`, if they are few."""
        kept, size = list(self.manifest.segments), sum(map(len, parts))
        rows = peaks = 0
        while kept and kept[-1].spectra <= max(GROWTH * (size + rows), TINY_SEGMENT):
            if rows + kept[-1].spectra > MOST_REWRITTEN_ROWS:
                break
            if peaks + kept[-1].peaks > MOST_REWRITTEN_PEAKS:
                break
            rows, peaks = rows + kept[-1].spectra, peaks + kept.pop().peaks
        if rows:
            version = self.version()
            parts.insert(0, Selection(version, np.arange(-rows, 0) + len(version)).load())
            self.manifest = replace(self.manifest, segments=tuple(kept))


def _judged_apart(spectra: Spectra) -> Spectra:
    """MS1 scans are left out of searches, so they must not sway how the others are judged."""
    if not (is_survey := survey_scans(spectra)).any():
        return judged(spectra)
    both = Spectra.concatenate([judged(spectra[~is_survey]), judged(spectra[is_survey])])
    return both[np.argsort(np.argsort(is_survey, kind="stable"))]


def _bytes_of(rows: int, peaks: int, columns: int) -> int:
    """In memory, without long texts."""
    return 16 * (peaks + rows * columns)


def _fit_together(entries: Sequence[Entry], columns: int) -> bool:
    rows, peaks = sum(own.spectra for own in entries), sum(own.peaks for own in entries)
    # With room for texts, whose size is not known here.
    return rows <= SEGMENT_ROWS and _bytes_of(rows, peaks, 2 * columns) <= SEGMENT_BYTES


def _segments_of(batches: Iterable[Spectra]) -> Iterator[list[Spectra]]:
    """The same spectra, grouped into segments. Each list is emptied once it has been used."""
    parts: list[Spectra] = []
    rows = size = 0
    for batch in batches:
        for cut in cut_rows(batch.offsets, max(SEGMENT_ROWS // 16, 1), SEGMENT_BYTES // 256):
            part = batch[cut]
            own = _bytes_of(len(part), len(part.mz), part.metadata.width)
            own += int(part.metadata.estimated_size())
            if parts and (rows + len(part) > SEGMENT_ROWS or size + own > SEGMENT_BYTES):
                yield parts
                parts.clear()
                rows = size = 0
            parts.append(part)
            rows, size = rows + len(part), size + own
    if parts:
        yield parts


@contextmanager
def editing(address: str | os.PathLike[str], anew: bool = False) -> Iterator[Edit]:
    """An edit, which is committed if the block succeeds. Writers wait for each other.

    With `anew` it starts empty, and the library need not exist. Only another library, or an empty
    folder, may be replaced. A user's own files in the folder stay.
    """
    if is_url(address):
        raise InputError(f"{address} can only be read. Change a copy on disk, and upload that.")
    root = Path(address).resolve()
    if anew and not (root.exists() and (root.is_file() or any(root.iterdir()))):
        with replacing(root) as draft:
            draft.mkdir()
            if root.exists():
                shutil.copymode(root, draft)
            edit = Edit(FolderWriter(draft), None, Manifest())
            yield edit
            edit.commit()
        return
    folder = Folder(str(root))
    root_attributes(folder)
    if not os.access(root, os.W_OK):
        raise InputError(f"{root} is read-only for you. Ask its owner, or change a copy.")
    writer = FolderWriter(root)
    with _lock(writer):
        try:
            edit = _begin(writer, folder, anew)
            yield edit
            edit.commit()
            edit.base = None
        finally:
            _remove_unused(root)


def _begin(writer: FolderWriter, folder: Folder, anew: bool) -> Edit:
    attributes = root_attributes(folder)
    retired = _arrays_of_format_1(attributes) if attributes[MARK] == 1 else ()
    if anew:
        return Edit(writer, None, Manifest(retired=retired))
    found = open_any(folder)
    if isinstance(found, Version):
        left = tuple(name for name in found.manifest.retired if (writer.root / name).exists())
        return Edit(writer, found, replace(found.manifest, retired=left))
    edit = Edit(writer, None, Manifest(retired=retired))
    edit.add([found])
    return edit


def _arrays_of_format_1(attributes: dict[str, list[dict[str, str]]]) -> tuple[str, ...]:
    names = ["mz", "intensity", "peak_count", "precursor_mz"]
    for column in attributes.get("columns", ()):
        names.append(column["array"])
        if column["kind"] == "text":
            names.append(f"{column['array']}_values")
    return tuple(name for name in names if re.fullmatch(r"[a-z]\w*", name))


@contextmanager
def _lock(writer: FolderWriter, waits: bool = True) -> Iterator[None]:
    """Timeout if another writer holds it and this one does not wait."""
    path, mode = writer.root / LOCK, writer.file_mode | 0o600
    lock = FileLock(path, mode=mode)
    try:
        lock.acquire(timeout=SILENT_WAIT_SECONDS if waits else 0)
    except Timeout:
        if not waits:
            raise
        logging.getLogger("spectile").warning("Waiting for another writer of %s.", writer.root)
        lock.acquire()
    try:
        writer.share(path, mode)
        yield
    finally:
        lock.release()


def tidy(address: str | os.PathLike[str]) -> None:
    """Free the room of versions that nobody reads any more, unless a writer is at work."""
    writer = FolderWriter(Path(address))
    with suppress(Timeout), _lock(writer, waits=False):
        _remove_unused(writer.root)


def _remove_unused(root: Path) -> None:
    """Remove our files that no open version needs, those of killed writers too."""
    try:
        current = open_version(Folder(str(root)))
    except InputError:
        return
    # A library of format 1 has no version, so whatever is found was left by a killed writer.
    newest, id = (Manifest(), "") if current is None else (current.manifest, current.id)
    manifests = [newest]
    for file in (root / VERSIONS).glob(f"{'[0-9a-f]' * 24}.json"):
        if file.stem != id and not remove_unless_leased(file):
            with suppress(OSError, ValueError, KeyError, TypeError):
                manifests.append(Manifest.from_bytes(file.read_bytes()))
    segments = {entry.name for manifest in manifests for entry in manifest.segments}
    for folder in (root / SEGMENTS).glob("[0-9a-f]" * 16):
        if folder.name not in segments:
            shutil.rmtree(folder, ignore_errors=True)
    for folder in (root / INDICES).glob("[0-9a-f]" * 16):
        for file, named in index_files(root, folder.name):
            is_used = folder.name in newest.indices and named["segment"] in segments
            if not is_used or file.suffix == ".partial":
                _quietly(file.unlink)
        _quietly(folder.rmdir)
    for name in newest.retired:
        if _is_remnant(root / name):
            shutil.rmtree(root / name, ignore_errors=True)


def _is_remnant(folder: Path) -> bool:
    """Whether it holds nothing but a Zarr array, and so is no folder that a user made since."""
    return folder.is_dir() and {entry.name for entry in folder.iterdir()} <= {"zarr.json", "c"}


def _quietly(remove: Callable[[], None]) -> None:
    with suppress(OSError):  # Windows keeps a file that is mapped; the next writer tries again
        remove()


def write_library(
    batches: Iterable[Spectra], path: str | os.PathLike[str], sources: Sequence[str] = ()
) -> int:
    """Write a library, whole or not at all, and give its size. Only a library may be replaced."""
    with editing(path, anew=True) as edit:
        count = edit.add(batches)
        edit.log(sources, count)
    return count
