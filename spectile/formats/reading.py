"""Files of any format as one `Spectra`, with an account of what was left out."""

from __future__ import annotations

import os
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from itertools import groupby
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from spectile.arrays import Floats, Ints, Mask, offsets_of, reduce_rows
from spectile.errors import InputError
from spectile.formats.detection import find_inputs, format_of
from spectile.formats.outputs import AnyPath, as_paths
from spectile.formats.readers.records import (
    CUT_OFF,
    MAX_PEAKS,
    NO_PEAKS,
    TOO_MANY_PEAKS,
    Records,
    enlarged,
)
from spectile.metadata import as_text, check_field_count, harmonise, in_order
from spectile.remarks import SKIPPED, Remarks, describe_skipped
from spectile.spectra import Spectra
from spectile.spectra.levels import profile_count, remarks_on_scans, survey_scans

# The module that reads each format, imported when it is needed.
_MODULES = {
    "mgf": "mgf",
    "msp": "msp",
    "massbank": "massbank",
    "ms": "sirius",
    "mzml": "mzml",
    "mzxml": "mzxml",
    "cdf": "andi",
    "json": "json_records",
    "pickle": "pickles",
    "table": "tables",
    "nplib1": "nplib1",
}

# Paths, or spectra that are already in memory: `Spectra`, a `Reading` or matchms spectra.
Source: TypeAlias = "AnyPath | Spectra | Reading | Iterable[Any]"
Inputs: TypeAlias = list[tuple[Path, str]]  # each with its format


@dataclass(frozen=True, eq=False)
class Reading:
    """Spectra, with what the user should know about their files."""

    spectra: Spectra
    remarks: Remarks
    formats: list[str]  # the formats met, in order
    survey_scans: Mask  # the MS1 scans of files that also hold fragment spectra
    paths: tuple[Path, ...] = ()  # as they were given
    kept: Mask | None = None  # which of the source's spectra these are, if not all

    @classmethod
    def of(cls, spectra: Spectra) -> Reading:
        """Spectra in memory, none of which is to be left out."""
        return cls(spectra, Remarks(), [], np.zeros(len(spectra), bool))

    @property
    def skipped(self) -> pl.DataFrame:
        """`file, record, id, reason`: a row for each record that was left out."""
        return self.remarks.skipped

    @property
    def notes(self) -> list[str]:
        return list(self.remarks.notes)

    @property
    def name(self) -> str:
        """What to call these spectra in a message."""
        return ", ".join(map(str, self.paths)) or "the given spectra"

    def fragment_spectra(self) -> Reading:
        """Leave out the MS1 scans of files that also hold fragment spectra, and say so.

        The others are `judged`, here, where each is seen with the rest of its file.
        """
        from spectile.spectra.judging import judged

        spectra, kept = self.spectra, self.kept
        if left_out := np.count_nonzero(self.survey_scans):
            kept = ~self.survey_scans
            spectra = spectra[kept]
        profiles, spectra = profile_count(spectra), judged(spectra)
        if spectra is self.spectra and not profiles:
            return self
        remarks = self.remarks + remarks_on_scans(int(left_out), profiles)
        none = np.zeros(len(spectra), bool)
        return replace(self, spectra=spectra, remarks=remarks, survey_scans=none, kept=kept)

    def source_rows(self, rows: Ints) -> Ints:
        """Rows of `spectra`, counted as in the source. -1 stays -1."""
        return rows if self.kept is None else np.append(np.flatnonzero(self.kept), -1)[rows]

    def row_of(self, source_row: int) -> int:
        """Undo `source_rows` for one row."""
        return source_row if self.kept is None else int(self.kept[:source_row].sum())

    def messages(self) -> list[str]:
        """The notes, and the first skipped records with their reasons."""
        return self.remarks.messages()


def read_source(source: Source) -> Reading:
    """Paths are read, and spectra in memory are taken as they are."""
    found = paths_or_reading(source)
    return found if isinstance(found, Reading) else read_files(found)


def paths_or_reading(source: Source) -> list[AnyPath] | Reading:
    if isinstance(source, Reading):
        return source
    if isinstance(source, Spectra):
        return Reading(source, Remarks(), [], survey_scans(source))
    if isinstance(source, str | os.PathLike):
        return [source]
    is_list = isinstance(source, Iterable) and not isinstance(source, bytes | Mapping)
    items: list[Any] = list(source) if is_list else [source]
    if items and all(isinstance(item, str | os.PathLike) for item in items):
        return items
    if items and all(isinstance(item, Spectra) for item in items):
        return read_source(Spectra.concatenate(items))
    if source is None or not all(item is None or _is_matchms(item) for item in items):
        raise InputError(
            f"Spectra must be given as paths, Spectra or matchms spectra, not as {_sort_of(source)}"
            ". Spectra.from_peaks packs arrays of peaks."
        )
    return read_source(Spectra.from_matchms(items))


def read_fragments(source: Source) -> Reading:
    """The spectra that can be compared: `read_source` without MS1 scans."""
    return read_source(source).fragment_spectra()


def _is_matchms(item: object) -> bool:
    return any(kind.__module__.startswith("matchms.") for kind in type(item).__mro__)


def _sort_of(source: object) -> str:
    if isinstance(source, list | tuple):
        return f"a list of {' and '.join(sorted({type(item).__name__ for item in source}))}"
    return type(source).__name__


def read(paths: Source) -> Spectra:
    """Every spectrum that has peaks, from files or folders. Warns of records left out."""
    reading = read_source(paths)
    if messages := reading.messages():
        warnings.warn("\n".join(messages), stacklevel=2)
    return reading.spectra


def read_files(paths: AnyPath | Iterable[AnyPath]) -> Reading:
    """Read files or folders in order. InputError if they hold no usable spectrum."""
    given = tuple(as_paths(paths))
    inputs, passed = find_inputs(given)
    if [kind for _, kind in inputs] == ["zarr"] and not passed:  # ready for use, without a copy
        from spectile.storage.library.loading import load_library

        spectra = load_library(inputs[0][0])
        return Reading(spectra, Remarks(), ["zarr"], survey_scans(spectra), given)
    collector = Collector.of(inputs)
    for _ in collector.read(inputs):
        pass
    remarks, files = collector.remarks(inputs, passed), pl.concat(collector.files)
    spectra = collector.drained()
    formats = list(dict.fromkeys(kind for _, kind in inputs))
    return Reading(spectra, remarks, formats, survey_scans(spectra, files), given)


def _distinct_names(inputs: Iterable[tuple[Path, str]]) -> dict[str, str]:
    """For files of one name, their paths from the folder that holds them all."""
    namesakes: dict[str, set[Path]] = {}
    for path, _ in inputs:
        namesakes.setdefault(path.name, set()).add(path)
    names = {}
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
            names = ", ".join(path.name for path in passed[:5]) + ", ..." * (len(passed) > 5)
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
                self._skip(paths[0], str(error).removeprefix(str(paths[0])).strip(":,. "))
                return
            raise InputError(str(error) if named else f"{paths[0]}: {error}.") from None
        for path in paths:
            if as_text(path) not in seen and path.is_file():
                self._skip(path, "it has no records")

    def _skip(self, path: Path, reason: str) -> None:
        reason = f"it {reason}" if reason.startswith(("is ", "has ", "holds ")) else reason
        self.skipped.append(
            pl.DataFrame([(as_text(path), None, None, as_text(reason))], SKIPPED, orient="row")
        )

    def _add(self, records: Records, seen: Counter[str]) -> None:
        places = records.places
        if not places.height:
            return
        positions = []
        for count, file in places["file"].rle().struct.unnest().iter_rows():
            positions.append(np.arange(count) + seen[file] + 1)
            seen[file] += count
        harmonised = harmonise(records.fields, pl.Series(np.concatenate(positions)))
        self.notes += harmonised.notes + Counter(records.notes)
        table = harmonised.metadata
        self.columns.update(table.columns)
        check_field_count(len(self.columns))
        spectra = Spectra(
            records.mz, records.intensity, records.offsets, harmonised.precursor_mz, table
        )
        places = places.with_columns(id=table["id"], reason=_reasons(spectra, places["reason"]))
        usable = places["reason"].is_null()
        if not usable.all():
            self.skipped.append(places.filter(~usable).select(list(SKIPPED)))
            spectra = spectra[usable.to_numpy()]
        if len(spectra):
            arrays = spectra.mz, spectra.intensity, spectra.offsets, spectra.precursor_mz
            self.keep(Spectra.from_arrays(*arrays, spectra.metadata), places["file"].filter(usable))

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


def _reasons(spectra: Spectra, given: pl.Series) -> pl.Expr:
    """Why each record is unusable, or null."""

    def any_peak(marked: Mask) -> pl.Series:
        return pl.Series(reduce_rows(np.logical_or, marked, spectra.offsets))

    finite = np.isfinite(spectra.mz) & np.isfinite(spectra.intensity)
    faults = {
        NO_PEAKS: pl.Series(spectra.sizes == 0),
        TOO_MANY_PEAKS: pl.Series(spectra.sizes > MAX_PEAKS),
        "one of its peaks is not a number": any_peak(~finite),
        "one of its peaks is negative": any_peak((spectra.mz < 0) | (spectra.intensity < 0)),
    }
    return pl.coalesce(given, *(pl.when(rows).then(pl.lit(why)) for why, rows in faults.items()))
