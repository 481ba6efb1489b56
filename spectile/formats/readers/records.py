"""What every format's reader hands over: records as the file has them, not yet checked."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from spectile.arrays import Floats, Ints, offsets_of
from spectile.errors import InputError
from spectile.formats.readers.fields import pivot
from spectile.metadata import as_text

MAX_PEAKS = 2_000_000
TOO_MANY_PEAKS = f"it has over {MAX_PEAKS:,} peaks, the limit"
NO_PEAKS = "it has no peaks"
NO_MASS_SPECTRUM = "it is not a mass spectrum"
WITHDRAWN = "its makers have withdrawn it"
DECOY = "it is a decoy, not the spectrum of a compound"
CUT_OFF = "the file is cut off"
MISCOUNTED = "have another number of peaks than they declare"

_RUN_SIZE = 750_000  # in peaks
_FIELDS_SIZE = 25  # a record's fields count as this many peaks
_FIELDS = pl.Schema({"record": pl.Int64, "key": pl.String, "value": pl.String})
PLACES = dict.fromkeys(["file", "record", "reason"], pl.String)


@dataclass(frozen=True, eq=False)
class Records:
    """A run of records in file order."""

    mz: Floats
    intensity: Floats
    offsets: Ints
    fields: pl.DataFrame  # a row a record, with the file's own names
    places: pl.DataFrame  # a row a record: its file, where it is there, and why it is unusable
    notes: Mapping[str, int] = field(default_factory=dict)  # "have ...": how many spectra


@dataclass(frozen=True)
class Record:
    """One record, for formats that are read one at a time."""

    place: str | None  # None stands for a whole file that cannot be read
    fields: Mapping[str, Any] = field(default_factory=dict)
    mz: ArrayLike = ()
    intensity: ArrayLike = ()
    reason: str | None = None
    notes: tuple[str, ...] = ()  # as in `Records.notes`


def batches(path: Path, records: Iterable[Record]) -> Iterator[Records]:
    """Pack single records into runs."""
    batch: list[Record] = []
    size = 0
    for record in map(_as_arrays, records):
        batch.append(record)
        size += np.size(record.mz) + _FIELDS_SIZE
        if size >= _RUN_SIZE:
            yield _packed(path, batch)
            batch, size = [], 0
    if batch:
        yield _packed(path, batch)


def is_damage(reasons: pl.Series) -> pl.Series:
    """Whether each skipped record may have held a spectrum that its owner wants."""
    return ~reasons.str.contains(f"^(?:{NO_PEAKS}|{NO_MASS_SPECTRUM}|{WITHDRAWN}|{DECOY})")


def refusal(path: Path, error: InputError) -> str:
    """The error of a file that cannot be read, as the reason for skipping it."""
    reason = str(error).removeprefix(str(path)).strip(":,. ")
    return as_text(f"it {reason}" if reason.startswith(("is ", "has ", "holds ")) else reason)


def _packed(path: Path, batch: list[Record]) -> Records:
    file = as_text(path)
    fields = [
        (row, as_text(key), as_text(value))
        for row, record in enumerate(batch)
        for key, value in record.fields.items()
        if value is not None
    ]
    return Records(
        np.concatenate([record.mz for record in batch]),
        np.concatenate([record.intensity for record in batch]),
        offsets_of([np.size(record.mz) for record in batch]),
        pivot(pl.DataFrame(fields, _FIELDS, orient="row"), len(batch)),
        pl.DataFrame([(file, r.place, r.reason) for r in batch], PLACES, orient="row"),
        Counter(note for record in batch for note in record.notes),
    )


def enlarged(runs: Iterable[Records]) -> Iterator[Records]:
    """Join short runs, because each run costs some milliseconds whatever its length."""
    waiting: list[Records] = []
    size = 0
    for run in runs:
        waiting.append(run)
        size += len(run.mz) + _FIELDS_SIZE * run.places.height
        if size >= _RUN_SIZE:
            yield _joined(waiting)
            waiting, size = [], 0
    if waiting:
        yield _joined(waiting)


def _joined(runs: list[Records]) -> Records:
    if len(runs) == 1:
        return runs[0]
    return Records(
        np.concatenate([run.mz for run in runs]),
        np.concatenate([run.intensity for run in runs]),
        offsets_of(np.concatenate([np.diff(run.offsets) for run in runs])),
        pl.concat([run.fields for run in runs], how="diagonal", rechunk=True),
        pl.concat([run.places for run in runs], rechunk=True),
        sum((Counter(run.notes) for run in runs), Counter()),
    )


def _as_arrays(record: Record) -> Record:
    try:
        mz, intensity = np.asarray([record.mz, record.intensity], np.float64).reshape(2, -1)
    except (ValueError, TypeError, OverflowError):
        reason = "its peaks are not pairs of numbers"
        return Record(record.place, record.fields, reason=record.reason or reason)
    return Record(record.place, record.fields, mz, intensity, record.reason, record.notes)
