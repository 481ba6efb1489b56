"""Which row of a feature table each spectrum belongs to."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl

from spectile.arrays import Floats, Ints, Mask, gather, offsets_of, row_of_each
from spectile.errors import InputError
from spectile.formats.studies.feature_tables import FeatureTable, id_keys
from spectile.spectra import Spectra
from spectile.spectra.peaks import selected_precursors

# An id is believed unless the two differ by more than this. An instrument may record the middle
# of its isolation window, and fragment a broad peak far from its apex.
ID_MZ_LIMIT, ID_SECONDS_LIMIT = 0.5, 120.0
# Without ids, a spectrum belongs to the nearest feature within these.
MZ_WINDOW, SECONDS_WINDOW = 0.01, 12.0
_TIME_UNITS = (1.0, 60.0)


@dataclass(frozen=True, eq=False)
class Links:
    rows: Ints  # (spectra,) in the table; -1 for none
    reasons: pl.Series  # (spectra,) why there is none
    by: str  # what they were linked by
    seconds: float | None  # in the unit of the table's retention times; None if nothing tells


def link_spectra(spectra: Spectra, table: FeatureTable) -> Links:
    """By feature id; if they share none, by m/z and retention time; else by the spectra's ids.

    InputError if the table is not of these spectra.
    """
    feature_ids = spectra.column("feature_id").cast(pl.String)
    if (rows_of_ids(feature_ids, table.features["feature_id"]) >= 0).any():
        return _by_id(spectra, feature_ids, table)
    ids = feature_ids.fill_null(spectra.column("id"))
    return _by_position(spectra, table) or _by_id(spectra, ids, table)


def rows_of_ids(ids: pl.Series, listed: pl.Series) -> Ints:
    """The place of each id among distinct ones, or -1. `FT0017` is `17`, unless both are listed."""

    def places(wanted: pl.Series, keys: pl.Series) -> pl.Series:
        rows = keys.is_unique().arg_true()
        return wanted.replace_strict(keys[rows], rows, default=None, return_dtype=pl.Int64)

    found = places(ids, listed).cast(pl.Int64)
    found = found.fill_null(places(id_keys(ids), id_keys(listed)).cast(pl.Int64))
    return found.fill_null(-1).to_numpy().astype(np.int64)


def _by_id(spectra: Spectra, ids: pl.Series, table: FeatureTable) -> Links:
    features = table.features
    rows = rows_of_ids(ids, features["feature_id"])
    listed = rows >= 0
    if not listed.any():
        raise InputError(
            f"No spectrum's feature id, such as {ids.drop_nulls()[0]!r}, is in {table.path}, whose "
            f"first is {features['feature_id'][0]!r}. Export the spectra and the table from the "
            "same feature list."
        )
    mz = np.where(listed, features["mz"].to_numpy()[rows], np.nan)
    times = np.where(listed, features["retention_time"].to_numpy()[rows], np.nan)
    own_times = spectra.column("retention_time", pl.Float64).to_numpy()
    seconds = 1.0 if table.times_in_seconds else _unit_of(times, own_times)
    other_mz = np.abs(mz - selected_precursors(spectra)) > ID_MZ_LIMIT
    other_time = np.abs(times * (seconds or np.nan) - own_times) > ID_SECONDS_LIMIT
    _refuse_another_export(table, rows, other_mz | other_time)
    reasons = pl.DataFrame({"id": ids, "mz": mz}).select(
        pl.when(pl.col("id").is_null())
        .then(pl.lit("it has no feature id"))
        .when(pl.Series(~listed))
        .then(pl.lit("it is not in the feature table"))
        .when(pl.Series(other_mz))
        .then(pl.format("the table's feature of this id has m/z {}", pl.col("mz").round(4)))
    )
    return Links(np.where(other_mz, -1, rows), reasons.to_series(), "feature id", seconds)


def _refuse_another_export(table: FeatureTable, rows: Ints, conflicts: Mask) -> None:
    """Two exports number their features alike, so equal ids alone prove nothing."""
    shared = len(np.unique(rows[rows >= 0]))
    differing = shared - len(np.unique(rows[(rows >= 0) & ~conflicts]))
    if 2 * differing > shared:
        first = table.features["feature_id"][int(rows[conflicts][0])]
        raise InputError(
            f"{table.path} does not belong to these spectra: {differing:,} of the {shared:,} "
            f"feature ids that they share, such as {first!r}, have another m/z or retention time "
            "there. Export the spectra and the table from the same feature list."
        )


def _unit_of(times: Floats, seconds: Floats) -> float | None:
    """The unit in which the table's times are nearest to the spectra's."""
    known = np.isfinite(times) & np.isfinite(seconds)
    if not known.any():
        return None
    return min(_TIME_UNITS, key=lambda unit: np.median(abs(unit * times - seconds)[known]))


def _by_position(spectra: Spectra, table: FeatureTable) -> Links | None:
    """A time without a unit is tried as minutes and as seconds."""
    own_times = spectra.column("retention_time", pl.Float64)
    own_units: tuple[float, ...] = (1.0,)
    if not own_times.count():
        text = spectra.column("retentiontime").fill_null(spectra.column("rt"))
        own_times, own_units = text.cast(pl.Float64, strict=False), _TIME_UNITS
    mz, times = (table.features[name].to_numpy() for name in ("mz", "retention_time"))
    pairs = _near_in_mz(spectra.precursor_mz, mz)
    attempts = []
    for own_unit, unit in product(own_units, (1.0,) if table.times_in_seconds else _TIME_UNITS):
        if own_unit == unit == 1 and len(own_units) > 1 and not table.times_in_seconds:
            continue  # in seconds, all of a run in minutes would lie within the window
        lags = abs(own_times.to_numpy()[pairs[0]] * own_unit - times[pairs[1]] * unit)
        shifts = abs(spectra.precursor_mz[pairs[0]] - mz[pairs[1]])
        near = np.flatnonzero(lags <= SECONDS_WINDOW)
        distances = np.hypot(lags / SECONDS_WINDOW, shifts / MZ_WINDOW)[near]
        near = near[np.argsort(distances, kind="stable")]
        linked, first = np.unique(pairs[0][near], return_index=True)
        rows = np.full(len(spectra), -1, np.int64)
        rows[linked] = pairs[1][near][first]
        is_known = table.times_in_seconds or len(own_units) == 1
        attempts.append((len(linked), rows, unit if is_known else None))
    count, rows, seconds = max(attempts, key=lambda attempt: attempt[0])
    if not count:
        return None
    reason = f"no feature is within {MZ_WINDOW} Da and {SECONDS_WINDOW:g} s of it"
    reasons = pl.select(pl.when(pl.Series(rows < 0)).then(pl.lit(reason))).to_series()
    return Links(rows, reasons, "m/z and retention time", seconds)


def _near_in_mz(precursors: Floats, mz: Floats) -> tuple[Ints, Ints]:
    """The spectrum and the feature of each pair within the window."""
    order = np.argsort(mz, kind="stable")[: np.isfinite(mz).sum()]
    starts = np.searchsorted(mz[order], precursors - MZ_WINDOW)
    ends = np.searchsorted(mz[order], precursors + MZ_WINDOW, side="right")
    spans = np.column_stack([starts, ends]).ravel()
    places, _ = gather(spans, np.arange(0, len(spans), 2))
    return row_of_each(offsets_of(ends - starts)), order[places]
