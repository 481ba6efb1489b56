"""What every format's reader hands over: records as the file has them, not yet checked."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from spectile.arrays import Floats, Ints, offsets_of
from spectile.metadata import as_text, text_table

MAX_PEAKS = 2_000_000
TOO_MANY_PEAKS = f"it has over {MAX_PEAKS:,} peaks, the limit"
NO_PEAKS = "it has no peaks"
CUT_OFF = "the file is cut off"

_RUN_SIZE = 300_000  # in peaks; the fields of a record count as 25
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

    place: str
    fields: Mapping[str, Any] = field(default_factory=dict)
    mz: ArrayLike = ()
    intensity: ArrayLike = ()
    reason: str | None = None


def batches(path: Path, records: Iterable[Record]) -> Iterator[Records]:
    """Pack single records into runs."""
    checked = map(_as_arrays, records)
    while batch := list(islice(checked, 2000)):
        yield Records(
            np.concatenate([record.mz for record in batch]),
            np.concatenate([record.intensity for record in batch]),
            offsets_of([np.size(record.mz) for record in batch]),
            text_table(record.fields for record in batch),
            pl.DataFrame([(as_text(path), r.place, r.reason) for r in batch], PLACES, orient="row"),
        )


def enlarged(runs: Iterable[Records]) -> Iterator[Records]:
    """Join short runs, because each run costs some milliseconds whatever its length."""
    waiting: list[Records] = []
    for run in runs:
        waiting.append(run)
        if sum(len(run.mz) + 25 * run.places.height for run in waiting) >= _RUN_SIZE:
            yield _joined(waiting)
            waiting = []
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
    return Record(record.place, record.fields, mz, intensity, record.reason)
