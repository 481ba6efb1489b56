"""Files of any format as one `Spectra`, with an account of what was left out."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from spectile.arrays import Ints, Mask
from spectile.errors import InputError
from spectile.formats.collecting import Collector
from spectile.formats.detection import find_inputs
from spectile.formats.outputs import AnyPath, as_paths
from spectile.metadata import as_text
from spectile.remarks import Remarks
from spectile.spectra import Spectra
from spectile.spectra.levels import profile_count, remarks_on_scans, survey_scans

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
        return ", ".join(map(as_text, self.paths)) or "the given spectra"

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
