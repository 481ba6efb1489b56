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

        reading = self
        if count := int(self.survey_scans.sum()):
            scans = "scan" if count == 1 else "scans"
            reading = replace(
                self,
                spectra=self.spectra[~self.survey_scans],
                remarks=self.remarks + Remarks.noting(f"Left out {count:,} MS1 {scans}."),
                survey_scans=np.zeros(len(self.spectra) - count, bool),
                kept=~self.survey_scans,
            )
        if "peak_type" in reading.spectra.metadata.columns and (
            count := int((reading.spectra.column("peak_type") == "profile").sum())
        ):
            note = f"{count:,} of the spectra are in profile mode; centroid them for sound scores."
            reading = replace(reading, remarks=reading.remarks + Remarks.noting(note))
        spectra = judged(reading.spectra)
        return reading if spectra is reading.spectra else replace(reading, spectra=spectra)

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
    if isinstance(source, Reading):
        return source
    if isinstance(source, Spectra):
        files = source.column("file").fill_null("")
        return Reading(source, Remarks(), [], _survey_scans(source, files))
    if isinstance(source, str | os.PathLike):
        return read_files(source)
    is_list = isinstance(source, Iterable) and not isinstance(source, bytes | Mapping)
    items: list[Any] = list(source) if is_list else [source]
    if items and all(isinstance(item, str | os.PathLike) for item in items):
        return read_files(items)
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
        spectra, files = _open_library(inputs[0][0])
        return Reading(spectra, Remarks(), ["zarr"], _survey_scans(spectra, files), given)
    collector = _Collector(several=len(inputs) > 1, names=_distinct_names(inputs))
    for kind, group in groupby(inputs, key=lambda item: item[1]):
        alike = [path for path, _ in group]
        module = None
        if kind in _MODULES:
            module = import_module(f"spectile.formats.readers.{_MODULES[kind]}")
        if module and hasattr(module, "read_many"):  # small files are much faster together
            collector.take(alike, module.read_many(alike))
            continue
        for path in alike:
            if kind == "zarr":
                collector.keep(*_open_library(path))
            else:
                collector.take([path], _records(path, module))
    skipped = pl.concat([pl.DataFrame(schema=SKIPPED), *collector.skipped])
    if not collector.sizes:
        where = inputs[0][0] if len(inputs) == 1 else f"Each of the {len(inputs):,} files"
        reasons = "".join(f"\n  {line}" for line in _describe(skipped.head(5)))
        raise InputError(f"{where} holds no usable spectrum.{reasons}")
    notes = [f"{count:,} of the records {note}." for note, count in collector.notes.items()]
    cut = skipped.filter(pl.col("reason").str.starts_with(CUT_OFF))["file"].unique(
        maintain_order=True
    )
    notes += [f"{file} is cut off; only the spectra before the cut were read." for file in cut]
    if passed:
        names = ", ".join(path.name for path in passed[:5]) + ", ..." * (len(passed) > 5)
        notes.append(f"Passed over {len(passed):,} of the files, which hold no spectra: {names}.")
    spectra = collector.spectra()
    formats = list(dict.fromkeys(kind for _, kind in inputs))
    survey_scans = _survey_scans(spectra, pl.concat(collector.files))
    return Reading(spectra, Remarks(tuple(notes), skipped), formats, survey_scans, given)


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


def _open_library(path: Path) -> tuple[Spectra, pl.Series]:
    """A library's spectra, and the file that each came from."""
    from spectile.storage.library import open_library

    spectra = open_library(path)
    return spectra, spectra.column("file").fill_null(as_text(path))


def _records(path: Path, module: ModuleType | None) -> Iterator[Records]:
    """A generator, so that a refusal is raised where the records are taken."""
    if module is None:
        format_of(path)  # raises, with the reason that the format is unknown
    else:
        yield from module.read(path)


def _describe(skipped: pl.DataFrame) -> list[str]:
    return [describe_skipped(*row) for row in skipped.iter_rows()]


def _survey_scans(spectra: Spectra, files: pl.Series) -> Mask:
    if "ms_level" not in spectra.metadata.columns:
        return np.zeros(len(spectra), bool)
    level = spectra.metadata["ms_level"].cast(pl.Int64, strict=False)
    # An EI spectrum is a fragment spectrum at level 1.
    survey = level.eq_missing(1) & spectra.column("ionization").ne_missing("EI")
    if not survey.any():
        return survey.to_numpy()
    fragment = (level > 1).fill_null(pl.Series(np.isfinite(spectra.precursor_mz)))
    return (survey & files.is_in(files.filter(fragment).unique().implode())).to_numpy()


@dataclass
class _Collector:
    """What has been read so far."""

    several: bool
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

    def take(self, paths: list[Path], batches: Iterable[Records]) -> None:
        """Add the records of these files. Among several files, a bad one is skipped, not fatal."""
        seen: Counter[str] = Counter()
        try:
            for records in enlarged(batches):
                self._add(records, seen)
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
        if self.several:
            names = files.replace_strict(self.names, default=files.str.replace(r"^.*[/\\]", ""))
            metadata = metadata.with_columns(file=spectra.column("file").fill_null(names))
        self.mz += spectra.mz.data
        self.intensity += spectra.intensity.data
        self.sizes.append(spectra.sizes)
        self.precursors.append(spectra.precursor_mz)
        self.metadata.append(metadata)
        self.files.append(files.alias("file"))

    def spectra(self) -> Spectra:
        return Spectra(
            np.frombuffer(self.mz),
            np.frombuffer(self.intensity),
            offsets_of(np.concatenate(self.sizes)),
            np.concatenate(self.precursors),
            in_order(pl.concat(self.metadata, how="diagonal_relaxed")),
        )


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
