"""Hands each file to its format's reader, and gathers the spectra and what was left out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from importlib import import_module
from itertools import groupby
from pathlib import Path
from types import ModuleType
from typing import TypeAlias

import numpy as np
import polars as pl

from spectile.arrays import Floats, Ints, offsets_of
from spectile.errors import InputError
from spectile.formats.detection import format_of
from spectile.formats.readers.records import (
    CUT_OFF,
    Records,
    enlarged,
    refusal,
)
from spectile.formats.screening import screen
from spectile.metadata import as_text, check_field_count, in_order
from spectile.remarks import SKIPPED, Remarks, describe_skipped
from spectile.spectra import Spectra

# The module that reads each format, imported when it is needed.
_MODULES = {
    "mgf": "mgf",
    "msp": "msp",
    "massbank": "massbank",
    "ms": "sirius",
    "jcamp": "jcamp",
    "mzspeclib": "mzspeclib",
    "mzml": "mzml",
    "mzxml": "mzxml",
    "cdf": "andi",
    "json": "json_records",
    "pickle": "pickles",
    "table": "tables",
    "nplib1": "nplib1",
}

Inputs: TypeAlias = list[tuple[Path, str]]  # each with its format


@dataclass
class Collector:
    """What has been read so far."""

    several: bool
    names_files: bool
    names: dict[str, str]  # of the files that their last name does not tell apart
    # These grow in place, because joining parts at the end would need the memory twice.
    mz: bytearray = field(default_factory=bytearray)
    intensity: bytearray = field(default_factory=bytearray)
    sizes: list[Ints] = field(default_factory=list)
    precursors: list[Floats] = field(default_factory=list)
    metadata: list[pl.DataFrame] = field(default_factory=list)
    files: list[pl.Series] = field(default_factory=list)
    skipped: list[pl.DataFrame] = field(default_factory=list)
    notes: Counter[str] = field(default_factory=Counter)
    columns: set[str] = field(default_factory=set)
    rows: int = 0  # that are held now
    is_empty: bool = True  # and has always been

    @classmethod
    def of(cls, inputs: Inputs, names_files: bool = False) -> Collector:
        return cls(len(inputs) > 1, names_files or len(inputs) > 1, _distinct_names(inputs))

    @property
    def peaks(self) -> int:
        return len(self.mz) // 8

    def read(self, inputs: Inputs) -> Iterator[None]:
        """Read files with their formats. It pauses after each run of records."""
        for kind, group in groupby(inputs, key=lambda item: item[1]):
            alike = [path for path, _ in group]
            module = None
            if kind in _MODULES:
                module = import_module(f"spectile.formats.readers.{_MODULES[kind]}")
            if module and hasattr(module, "read_many"):  # small files are much faster together
                yield from self.take(alike, module.read_many(alike))
                continue
            for path in alike:
                if kind == "zarr":
                    yield from self._take_library(path)
                else:
                    yield from self.take([path], _records(path, module))

    def remarks(self, inputs: Inputs, passed: list[Path]) -> Remarks:
        """Once all is read. InputError if no spectrum was usable."""
        skipped = pl.concat([pl.DataFrame(schema=SKIPPED), *self.skipped])
        if self.is_empty:
            where = inputs[0][0] if len(inputs) == 1 else f"Each of the {len(inputs):,} files"
            reasons = "".join(f"\n  {line}" for line in _describe(skipped.head(5)))
            raise InputError(f"{where} holds no usable spectrum.{reasons}")
        notes = [f"{count:,} of the records {note}." for note, count in self.notes.items()]
        cut = skipped.filter(pl.col("reason").str.starts_with(CUT_OFF))["file"]
        for file in cut.unique(maintain_order=True):
            notes.append(f"{file} is cut off; only the spectra before the cut were read.")
        if passed:
            names = ", ".join(as_text(path.name) for path in passed[:5]) + ", ..." * (
                len(passed) > 5
            )
            notes.append(
                f"Passed over {len(passed):,} of the files, which hold no spectra: {names}."
            )
        return Remarks(tuple(notes), skipped)

    def _take_library(self, path: Path) -> Iterator[None]:
        from spectile.storage.library.loading import library_parts

        for spectra in library_parts(path):
            self.keep(spectra, spectra.column("file").fill_null(as_text(path)))
            yield

    def take(self, paths: list[Path], batches: Iterable[Records]) -> Iterator[None]:
        """Add the records of these files. Among several files, a bad one is skipped, not fatal."""
        seen: Counter[str] = Counter()
        try:
            for records in enlarged(batches):
                self._add(records, seen)
                yield
        except InputError as error:
            named = any(str(path) in str(error) for path in paths)
            if self.several and len(paths) == 1 and not seen:
                self._skip(paths[0], refusal(paths[0], error))
                return
            raise InputError(str(error) if named else f"{paths[0]}: {error}.") from None
        for path in paths:
            if as_text(path) not in seen and path.is_file():
                self._skip(path, "it has no records")

    def _skip(self, path: Path, reason: str) -> None:
        self.skipped.append(
            pl.DataFrame([(as_text(path), None, None, reason)], SKIPPED, orient="row")
        )

    def _add(self, records: Records, seen: Counter[str]) -> None:
        places = records.places
        if not places.height:
            return
        positions = []
        for count, file in places["file"].rle().struct.unnest().iter_rows():
            positions.append(np.arange(count) + seen[file] + 1)
            seen[file] += count
        screened = screen(records, pl.Series(np.concatenate(positions)))
        self.notes += screened.notes
        self.columns.update(screened.spectra.metadata.columns)
        check_field_count(len(self.columns))
        if screened.skipped.height:
            self.skipped.append(screened.skipped)
        if len(screened.spectra):
            self.keep(screened.spectra, screened.files)

    def keep(self, spectra: Spectra, files: pl.Series) -> None:
        metadata = spectra.metadata
        if self.names_files:
            names = files.replace_strict(self.names, default=files.str.replace(r"^.*[/\\]", ""))
            metadata = metadata.with_columns(file=spectra.column("file").fill_null(names))
        self.mz += spectra.mz.data
        self.intensity += spectra.intensity.data
        self.sizes.append(spectra.sizes)
        self.precursors.append(spectra.precursor_mz)
        self.metadata.append(metadata)
        self.files.append(files.alias("file"))
        self.rows, self.is_empty = self.rows + len(spectra), False

    def drained(self) -> Spectra:
        """The spectra that are held, which are then held no more."""
        spectra = Spectra(
            np.frombuffer(self.mz),
            np.frombuffer(self.intensity),
            offsets_of(np.concatenate(self.sizes)),
            np.concatenate(self.precursors),
            in_order(pl.concat(self.metadata, how="diagonal_relaxed")),
        )
        self.mz, self.intensity, self.rows = bytearray(), bytearray(), 0
        self.sizes, self.precursors, self.metadata, self.files = [], [], [], []
        return spectra


def _distinct_names(inputs: Iterable[tuple[Path, str]]) -> dict[str, str]:
    """For files of one name, their paths from the folder that holds them all."""
    namesakes: dict[str, set[Path]] = {}
    for path, _ in inputs:
        namesakes.setdefault(path.name, set()).add(path)
    names: dict[str, str] = {}
    for paths in (paths for paths in namesakes.values() if len(paths) > 1):
        folders = [set(path.absolute().parents) for path in paths]
        shared = len(set.intersection(*folders))
        names |= {as_text(p): as_text("/".join(p.absolute().parts[shared:])) for p in paths}
    return names


def _records(path: Path, module: ModuleType | None) -> Iterator[Records]:
    """A generator, so that a refusal is raised where the records are taken."""
    if module is None:
        format_of(path)  # raises, with the reason that the format is unknown
    else:
        yield from module.read(path)


def _describe(skipped: pl.DataFrame) -> list[str]:
    return [describe_skipped(*row) for row in skipped.iter_rows()]
