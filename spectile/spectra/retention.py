"""Retention indices: from times and a ladder, and a library's for a column phase."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import polars as pl

from spectile.arrays import Floats
from spectile.chemistry.compounds import Described
from spectile.errors import InputError
from spectile.metadata import PHASE_FIELDS, in_order, is_alias
from spectile.spectra import Spectra

INDEX = "retention_index"
OUTSIDE = "outside_ladder"  # "before" or "after", where an index is extrapolated
INDEX_COLUMNS = (INDEX, *PHASE_FIELDS)
UNITS = {"seconds": 1.0, "minutes": 60.0}
# A time this many times earlier than the first marker, or later than the last, is of no such run.
FARTHEST = 2.0
FEWEST_RAW_SCANS = 50


@dataclass(frozen=True)
class Times:
    """Retention times as a file gives them; NaN where it has none."""

    values: Floats
    unit: str | None  # a key of UNITS, unless the file does not say

    @classmethod
    def of(cls, spectra: Spectra) -> "Times":
        """Readers leave a time without a unit as text, under the file's own name for it."""
        seconds = numbers_in(spectra.column("retention_time"))
        names = [name for name in spectra.metadata.columns if name != "retention_time"]
        bare = np.full(len(spectra), np.nan)
        for name in names:
            if is_alias(name, "retention_time"):
                bare = np.where(np.isnan(bare), numbers_in(spectra.metadata[name]), bare)
        if np.isfinite(bare).sum() > np.isfinite(seconds).sum():
            return cls(bare, None)
        return cls(seconds, "seconds")


@dataclass(frozen=True)
class Ladder:
    """Markers of known index, measured with the same temperature programme as the samples."""

    name: str  # for messages
    times: Times  # rising
    indices: Floats  # rising
    scale: str  # such as "alkane"

    def index_at(self, times: Floats) -> Floats:
        """Van den Dool and Kratz's index, for times in the ladder's unit.

        Outside the ladder, its first or last segment is extended.
        """
        own = self.times.values
        segments = (np.searchsorted(own, times, side="right") - 1).clip(0, len(own) - 2)
        slopes = np.diff(self.indices) / np.diff(own)
        return np.asarray(self.indices[segments] + slopes[segments] * (times - own[segments]))

    def describe(self) -> str:
        first, last = self.indices[[0, -1]]
        return f"{len(self.indices)} markers, {first:.7g} to {last:.7g} on the {self.scale} scale"


@dataclass(frozen=True)
class Indexed:
    """Spectra with indices from a ladder, and what to tell the user."""

    spectra: Spectra
    finding: str
    cautions: list[str]


def with_indices(spectra: Spectra, ladder: Ladder) -> Indexed:
    """Each spectrum that has a time gets its index from the ladder, in place of any that it had."""
    times = Times.of(spectra)
    timed = np.isfinite(times.values)
    if not timed.any():
        raise InputError(
            f"No spectrum has a retention time, so the ladder {ladder.name} can give no index. "
            "Export the spectra with their times, or leave out --ladder."
        )
    unit, ladder_unit = _settle_units(times, ladder)
    # Rounded, so that a marker's own time in the other unit is not outside by a last digit.
    values = (times.values * _factor(unit, ladder_unit)).round(9)
    indices = ladder.index_at(values).round(6)
    indices[indices <= 0] = np.nan
    before, after = values < ladder.times.values[0], values > ladder.times.values[-1]
    own = numbers_in(spectra.column(INDEX))
    metadata = spectra.metadata.with_columns(
        pl.Series(INDEX, np.where(timed, indices, own), nan_to_null=True),
        pl.when(pl.Series(before))
        .then(pl.lit("before"))
        .when(pl.Series(after))
        .then(pl.lit("after"))
        .alias(OUTSIDE),
    )
    units = "both have times in the same unit"
    if unit:
        seconds = pl.Series("retention_time", times.values * UNITS[unit], nan_to_null=True)
        metadata = metadata.with_columns(seconds.round(6))
        units = f"the spectra's times are in {unit} and the ladder's in {ladder_unit}"
    cautions = []
    counts = {"before": before.sum(), "after": after.sum()}
    if outside := [f"{count:,} {side}" for side, count in counts.items() if count]:
        cautions.append(
            f"Indices outside the ladder are extrapolated: {' and '.join(outside)} it. "
            f"The column `{OUTSIDE}` marks them."
        )
    if not timed.all():
        cautions.append(
            f"{(~timed).sum():,} of the spectra have no retention time, and keep any index that "
            "they had."
        )
    finding = (
        f"Computed {np.isfinite(indices).sum():,} retention indices from {ladder.name} "
        f"({ladder.describe()}; {units})."
    )
    return Indexed(replace(spectra, metadata=in_order(metadata)), finding, cautions)


def retention_indices(spectra: Described, phase: str | None = None) -> Floats:
    """Each spectrum's index, or NaN. Where it has one for each phase, `phase` chooses."""
    indices = numbers_in(spectra.column(INDEX))
    if phase is None:
        return indices
    by_phase = {field: numbers_in(spectra.column(field)) for field in PHASE_FIELDS}
    names_phases = np.isfinite(list(by_phase.values())).any(axis=0)
    return np.where(names_phases, by_phase[f"ri_{phase}"], indices)


def raw_run_note(spectra: Spectra) -> str | None:
    """What to tell a user whose spectra are the scans of a GC-MS run, and not compounds."""
    if len(spectra) < FEWEST_RAW_SCANS or np.isfinite(spectra.precursor_mz).mean() > 0.5:
        return None
    steps = np.diff(Times.of(spectra).values)
    if not (steps > 0).any():
        return None
    # A scan follows the last at a fixed interval, which deconvolved compounds never do.
    interval = np.median(steps[steps > 0])
    if np.mean(np.abs(steps - interval) < 0.2 * interval) < 0.8:
        return None
    return (
        f"The {len(spectra):,} queries are the scans of a raw run, not compounds: most hold only "
        "background, and one compound fills many. Deconvolve the run first with AMDIS, MS-DIAL or "
        "mzmine, and use the MSP or MGF file that it exports."
    )


def numbers_in(column: pl.Series) -> Floats:
    """A column of numbers or of their texts; NaN for anything else, and for what is negative."""
    if column.dtype == pl.String:
        column = column.str.strip_chars().str.replace(",", ".", literal=True)
    values = column.cast(pl.Float64, strict=False).to_numpy()
    return np.where(np.isfinite(values) & (values >= 0), values, np.nan)


def _settle_units(times: Times, ladder: Ladder) -> tuple[str | None, str | None]:
    """The units of the times and of the ladder; None for both if they only prove to be alike."""
    values, (first, last) = times.values[np.isfinite(times.values)], ladder.times.values[[0, -1]]

    def share(units: tuple[str | None, str | None], margin: float) -> float:
        scaled = values * _factor(*units)
        return float(np.mean((scaled >= first / margin) & (scaled <= last * margin)))

    stated = times.unit, ladder.times.unit
    every: list[tuple[str | None, str | None]] = list(product(UNITS, UNITS))
    choices = [
        units for units in every if stated[0] in (None, units[0]) and stated[1] in (None, units[1])
    ]
    if stated == (None, None):
        choices = [stated, *(units for units in choices if units[0] != units[1])]
    best = max(share(units, 1) for units in choices)
    fitting = [u for u in choices if share(u, FARTHEST) >= 0.5 and share(u, 1) >= best / 3]
    if len(fitting) == 1:
        return fitting[0]
    facts = (
        f"The spectra's times run from {values.min():g} to {values.max():g} "
        f"({times.unit or 'no unit'}), and those of {ladder.name} from {first:g} to {last:g} "
        f"({ladder.times.unit or 'no unit'})."
    )
    if fitting:
        raise InputError(
            f"{facts} That fits both minutes and seconds. State the units: head the ladder's "
            "column 'RT (min)' or 'RT (s)', and write 'min' or 's' after the spectra's times."
        )
    if len(choices) == 1 and max(share(units, FARTHEST) for units in every) < 0.5:
        return stated  # no other units would do better
    raise InputError(
        f"{facts} Most of the spectra would elute far outside the ladder. Check that the units are "
        "as stated, and that the ladder was run with the same method."
    )


def _factor(unit: str | None, ladder_unit: str | None) -> float:
    return UNITS[unit] / UNITS[ladder_unit] if unit and ladder_unit else 1.0
