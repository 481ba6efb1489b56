"""Files of any format as one `Spectra`, with an account of what was left out."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from importlib import import_module
from itertools import groupby
from pathlib import Path
from types import ModuleType

import numpy as np
import polars as pl

from spectile.arrays import Floats, Ints, Mask, offsets_of, reduce_rows
from spectile.errors import InputError
from spectile.formats.detection import find_inputs, format_of, input_files
from spectile.formats.outputs import AnyPath
from spectile.formats.readers.records import (
    CUT_OFF,
    MAX_PEAKS,
    NO_PEAKS,
    TOO_MANY_PEAKS,
    Records,
    enlarged,
)
from spectile.metadata import as_text, check_field_count, harmonise, in_order
from spectile.spectra import Spectra

__all__ = ["Reading", "describe_skipped", "input_files", "read", "read_files"]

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
_SKIPPED = dict.fromkeys(["file", "record", "id", "reason"], pl.String)


@dataclass(frozen=True, eq=False)
class Reading:
    """Spectra, with what the user should know about their files."""

    spectra: Spectra
    skipped: pl.DataFrame  # file, record, id, reason: a row for each record left out
    notes: list[str]  # sentences to show the user
    formats: list[str]  # the formats met, in order
    survey_scans: Mask  # the MS1 scans of files that also hold fragment spectra

    def fragment_spectra(self) -> Reading:
        """Leave out the MS1 scans of files that also hold fragment spectra, and say so."""
        spectra, notes = self.spectra, list(self.notes)
        if count := int(self.survey_scans.sum()):
            spectra = spectra[~self.survey_scans]
            notes.append(f"Left out {count:,} MS1 scan{'s' * (count > 1)}.")
        if count := int((spectra.column("peak_type") == "profile").sum()):
            notes.append(
                f"{count:,} of the spectra are in profile mode; centroid them for sound scores."
            )
        return replace(
            self, spectra=spectra, notes=notes, survey_scans=np.zeros(len(spectra), bool)
        )

    def messages(self, most: int = 5) -> list[str]:
        """The notes, and the first skipped records with their reasons."""
        lines = [f"Skipped {line}." for line in _describe(self.skipped.head(most))]
        if (more := self.skipped.height - most) > 0:
            lines.append(f"Skipped {more:,} more; `spectile inspect` lists them all.")
        return [*self.notes, *lines]


def read(paths: AnyPath | Iterable[AnyPath]) -> Spectra:
    """Every spectrum that has peaks, from files or folders. Warns of records left out."""
    reading = read_files(paths)
    if messages := reading.messages():
        warnings.warn("\n".join(messages), stacklevel=2)
    return reading.spectra


def read_files(paths: AnyPath | Iterable[AnyPath]) -> Reading:
    """Read files or folders in order. InputError if they hold no usable spectrum."""
    inputs, passed = find_inputs(paths)
    if [kind for _, kind in inputs] == ["zarr"] and not passed:  # ready for use, without a copy
        spectra, files = _open_library(inputs[0][0])
        return Reading(
            spectra, pl.DataFrame(schema=_SKIPPED), [], ["zarr"], _survey_scans(spectra, files)
        )
    pile = _Pile(several=len(inputs) > 1)
    for kind, group in groupby(inputs, key=lambda item: item[1]):
        alike = [path for path, _ in group]
        module = None
        if kind in _MODULES:
            module = import_module(f"spectile.formats.readers.{_MODULES[kind]}")
        if module and hasattr(module, "read_many"):  # small files are much faster together
            pile.take(alike, module.read_many(alike))
            continue
        for path in alike:
            if kind == "zarr":
                pile.keep(*_open_library(path))
            else:
                pile.take([path], _records(path, module))
    skipped = pl.concat([pl.DataFrame(schema=_SKIPPED), *pile.skipped])
    if not pile.sizes:
        where = inputs[0][0] if len(inputs) == 1 else f"Each of the {len(inputs):,} files"
        reasons = "".join(f"\n  {line}" for line in _describe(skipped.head(5)))
        raise InputError(f"{where} holds no usable spectrum.{reasons}")
    notes = [f"{count:,} of the records {note}." for note, count in pile.notes.items()]
    cut = skipped.filter(pl.col("reason").str.starts_with(CUT_OFF))["file"].unique(
        maintain_order=True
    )
    notes += [f"{file} is cut off; only the spectra before the cut were read." for file in cut]
    if passed:
        names = ", ".join(path.name for path in passed[:5]) + ", ..." * (len(passed) > 5)
        notes.append(f"Passed over {len(passed):,} of the files, which hold no spectra: {names}.")
    spectra = pile.spectra()
    formats = list(dict.fromkeys(kind for _, kind in inputs))
    return Reading(spectra, skipped, notes, formats, _survey_scans(spectra, pl.concat(pile.files)))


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


def describe_skipped(file: str, record: str | None, id: str | None, reason: str) -> str:
    """A row of `Reading.skipped` as one line of printable text."""
    line = f"{file}{f', {record}' if record else ''}{f' (id {id[:60]!r})' if id else ''}: {reason}"
    return "".join(letter if letter.isprintable() else " " for letter in line)


def _describe(skipped: pl.DataFrame) -> list[str]:
    return [describe_skipped(*row) for row in skipped.iter_rows()]


def _survey_scans(spectra: Spectra, files: pl.Series) -> Mask:
    level = spectra.column("ms_level", pl.Int64)
    # An EI spectrum is a fragment spectrum at level 1.
    survey = level.eq_missing(1) & spectra.column("ionization").ne_missing("EI")
    if not survey.any():
        return survey.to_numpy()
    fragment = (level > 1).fill_null(pl.Series(np.isfinite(spectra.precursor_mz)))
    return (survey & files.is_in(files.filter(fragment).unique().implode())).to_numpy()


@dataclass
class _Pile:
    """What has been read so far."""

    several: bool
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
            pl.DataFrame([(as_text(path), None, None, as_text(reason))], _SKIPPED, orient="row")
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
            self.skipped.append(places.filter(~usable).select(list(_SKIPPED)))
            spectra = spectra[usable.to_numpy()]
        if len(spectra):
            arrays = spectra.mz, spectra.intensity, spectra.offsets, spectra.precursor_mz
            self.keep(Spectra.from_arrays(*arrays, spectra.metadata), places["file"].filter(usable))

    def keep(self, spectra: Spectra, files: pl.Series) -> None:
        metadata = spectra.metadata
        if self.several:
            names = files.str.replace(r"^.*[/\\]", "")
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
