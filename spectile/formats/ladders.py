"""A retention-index ladder, from a table of its markers or from their spectra."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from spectile.arrays import Floats, reduce_rows
from spectile.chemistry.markers import (
    ALKANE,
    FAME,
    Marker,
    marker_named,
    marker_of_formula,
    marker_of_peaks,
)
from spectile.errors import InputError
from spectile.formats.delimited import LINE, SURPLUS, read_delimited
from spectile.formats.detection import format_of
from spectile.formats.outputs import AnyPath
from spectile.formats.reading import read_files
from spectile.metadata import squash
from spectile.spectra import Spectra
from spectile.spectra.retention import UNITS, Ladder, Times, numbers_in, retention_indices

_UNIT = "(?:in)?(?:min|mins|minutes?|s|secs?|seconds?)?"
_HEADINGS = {
    "time": re.compile(f"(?:average|mean)?(?:rt|tr|time|ret(?:ention)?time|retention){_UNIT}"),
    "index": re.compile("ri|lri|index|retentionindex|retindex|kovats(?:index|ri)?|fiehn(?:ri)?"),
    "carbons": re.compile(
        "[cn]|cn|nc|num|cnum(?:ber)?|(?:n|num|numberof|noof)?carbons?(?:num|number|no|count|atoms)?"
        "|chainlength"
    ),
    "name": re.compile("(?:compound)?name|compound|n?alkanes?|fames?|marker|standard|analyte"),
}
_WANTED = "a retention time and a carbon number, name or index, such as 'Carbons,RT (min)'"
# Fiehn's scale has the times of the FAMEs in milliseconds.
_LOWEST_FIEHN_INDEX = 100_000


@dataclass(frozen=True)
class _Markers:
    """What a file lists, in its own order."""

    places: list[str]  # for messages
    times: Times
    indices: Floats  # NaN where unknown
    series: set[str]


def read_ladder(path: AnyPath) -> Ladder:
    """A marker's index is the one given, or else 100 x its carbons: a FAME's are its acid's."""
    path = Path(path)
    markers = _from_spectra(path) if _holds_spectra(path) else _from_table(path)
    usable = np.flatnonzero(np.isfinite(markers.times.values + markers.indices))
    if len(usable) < 2:
        raise InputError(
            f"{path} is no ladder: that needs at least two alkanes or FAMEs with retention times, "
            f"and it has {len(usable)}."
        )
    if len(markers.series) > 1:
        raise InputError(f"{path} mixes alkanes and FAMEs, whose scales differ. Keep one series.")
    rows = usable[np.argsort(markers.indices[usable], kind="stable")]
    times, indices = markers.times.values[rows], markers.indices[rows]
    repeated = np.append(False, (np.diff(times) == 0) & (np.diff(indices) == 0))
    rows, times, indices = rows[~repeated], times[~repeated], indices[~repeated]
    if len(wrong := np.flatnonzero((np.diff(times) <= 0) | (np.diff(indices) == 0))):
        one, other = (
            f"{markers.places[rows[at]]} has index {indices[at]:.7g} at time {times[at]:g}"
            for at in (wrong[0], wrong[0] + 1)
        )
        raise InputError(
            f"{path}: {one}, but {other}. Each marker must be listed once, and elute after the "
            "one before."
        )
    if len(rows) < 2:
        raise InputError(f"{path} is no ladder: all its rows are one marker.")
    scale = "Fiehn" if indices[0] > _LOWEST_FIEHN_INDEX else next(iter(markers.series), ALKANE)
    return Ladder(path.name, Times(times, markers.times.unit), indices, scale)


def _holds_spectra(path: Path) -> bool:
    try:
        return format_of(path) != "table"
    except InputError:
        return False


def _role(heading: str) -> str | None:
    return next((role for role, names in _HEADINGS.items() if names.fullmatch(heading)), None)


def _is_header(cells: list[str]) -> bool:
    roles = set(map(_role, cells)) - {None}
    return "time" in roles and len(roles) > 1


def _from_table(path: Path) -> _Markers:
    table = read_delimited(path, _is_header, _WANTED)
    places = [f"line {line}" for line in table[LINE]]
    if (surplus := table[SURPLUS].str.contains(r"\S")).any():
        raise InputError(
            f"{path}, {places[surplus.arg_true()[0]]}: it has more cells than the header. With "
            "decimal commas, separate the columns by semicolons or tabs."
        )
    columns: dict[str | None, pl.Series] = {}
    for column in table.drop(LINE, SURPLUS):
        columns.setdefault(_role(squash(column.name)), column.str.strip_chars())
    empty = pl.repeat(None, table.height, dtype=pl.String, eager=True)
    given, carbons, names = (columns.get(role, empty) for role in ("index", "carbons", "name"))
    named = [marker_named(name or "") for name in names]
    counted = [marker_named(text or "") for text in carbons]
    indices = _first_known(numbers_in(given), _indices_of(counted), _indices_of(named))
    times = _table_times(path, columns["time"], places)
    if len(unknown := np.flatnonzero(np.isnan(indices) & np.isfinite(times.values))):
        row = int(unknown[0])
        label = carbons[row] or given[row] or names[row] or ""
        raise InputError(
            f"{path}, {places[row]}: {label!r} is no carbon number, index, n-alkane or FAME."
        )
    series = {marker.series for marker in named + counted if marker and marker.series}
    if any("fame" in squash(name) for name in table.columns):
        series = series or {FAME}
    return _Markers(places, times, indices, series)


def _table_times(path: Path, column: pl.Series, places: list[str]) -> Times:
    """A marker that was not found may have no time. A unit stands in the heading or the cells."""
    parts = column.str.extract_groups(
        r"(?i)^(?<number>[0-9.,]+(?:e[+-]?[0-9]+)?)\s*(?<unit>m|s)?[a-z]*\.?$"
    ).struct
    values = numbers_in(parts["number"])
    has_digits = column.str.contains(r"\d").fill_null(False).to_numpy()
    if len(wrong := np.flatnonzero(np.isnan(values) & has_digits)):
        row = int(wrong[0])
        raise InputError(f"{path}, {places[row]}: {column[row]!r} is no retention time.")
    values[values == 0] = np.nan
    letters = set(parts["unit"].str.to_lowercase().drop_nulls())
    letters |= set(re.findall(r"(m(?=in)|s(?=ec|$))[a-z]*$", squash(column.name))[:1])
    if len(letters) > 1:
        raise InputError(f"{path} gives times in both minutes and seconds. Use one unit.")
    return Times(values, next((unit for unit in UNITS if unit[0] in letters), None))


def _from_spectra(path: Path) -> _Markers:
    """Spectra of anything but the markers are passed over."""
    spectra = read_files(path).spectra
    times = Times.of(spectra)
    if np.isnan(times.values).all():
        raise InputError(
            f"{path} is no ladder: that is spectra with retention times, or a table whose header "
            f"row names {_WANTED}."
        )
    labels = zip(spectra.column("name"), spectra.column("formula"), strict=True)
    found = [marker_named(name or "") or marker_of_formula(text or "") for name, text in labels]
    # A bare number or "C0012" may be no more than a feature's label.
    found = [marker if marker and marker.series else None for marker in found]
    indices = _first_known(retention_indices(spectra), _indices_of(found))
    if sum(marker is not None for marker in found) >= 2:
        indices[[marker is None for marker in found]] = np.nan
    elif np.isfinite(indices).sum() < 2:
        found = _recognised(spectra)
        indices = _indices_of(found)
    places = [
        f"spectrum {name!r}" for name in spectra.column("name").fill_null(spectra.column("id"))
    ]
    return _Markers(places, times, indices, {marker.series for marker in found if marker})


def _recognised(spectra: Spectra) -> list[Marker | None]:
    """The markers that the peaks show, each at its most intense spectrum."""
    found = [marker_of_peaks(spectra.peaks(row)) for row in range(len(spectra))]
    apexes: dict[Marker | None, int] = {}
    for row in np.argsort(-reduce_rows(np.add, spectra.intensity, spectra.offsets), kind="stable"):
        apexes.setdefault(found[row], int(row))
    series = [marker.series for marker in apexes if marker]
    main = max((ALKANE, FAME), key=series.count)
    return [
        marker if marker and marker.series == main and apexes[marker] == row else None
        for row, marker in enumerate(found)
    ]


def _indices_of(markers: list[Marker | None]) -> Floats:
    return np.array([100.0 * marker.carbons if marker else np.nan for marker in markers])


def _first_known(*choices: Floats) -> Floats:
    known = choices[0].copy()
    for values in choices[1:]:
        known = np.where(known > 0, known, values)
    return known
