"""Tables with a row for each spectrum (MassSpecGym) or for each peak (PyCompound)."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from spectile.arrays import offsets_of
from spectile.errors import InputError
from spectile.formats.delimited import LINE, SURPLUS, read_delimited
from spectile.formats.files import read_bytes
from spectile.formats.readers.peaks import parse_peaks
from spectile.formats.readers.records import Records
from spectile.metadata import as_text, is_alias, squash

_MZ = ["mzs", "mzarray", "mzvalues", "masses", "mzratio", "fragmentmz", "productmz", "mz", "mass"]
_INTENSITY = ["intensities", "intensityarray", "intensityvalues", "intensity", "int", "abundance"]
_INTENSITY += ["relativeintensity", "relint", "libraryintensity", "height", "i"]
_PAIRS = ["peaks", "peaksjson", "msmsspectrum", "spectrum", "eispectrum"]
_WANTED = "`mzs` and `intensities`, or `id`, `mz` and `intensity`"
_BATCH_ROWS = 10_000


def _find(names: list[str], wanted: list[str]) -> str | None:
    return next((name for key in wanted for name in names if squash(name) == key), None)


def is_header(names: list[str]) -> bool:
    """Whether a table with these columns holds peaks."""
    if _find(names, _MZ) and _find(names, _INTENSITY):
        return True
    named = any(is_alias(name, field) for name in names for field in ("id", "name", "feature_id"))
    return named and _find(names, _PAIRS) is not None


def read(path: Path) -> Iterator[Records]:
    """The records of a delimited or Parquet table."""
    parquet = read_bytes(path, 4) == b"PAR1"
    table = _read_parquet(path) if parquet else read_delimited(path, is_header, _WANTED)
    mz, intensity = _find(table.columns, _MZ), _find(table.columns, _INTENSITY)
    pairs = _find(table.columns, _PAIRS)
    table = table.filter(~_is_decoration(mz or pairs or SURPLUS))
    if mz and intensity:
        several = r"[0-9][ ;|]+[0-9]|\.[0-9]*,|,.*,|\["
        sample = table[mz].head(1000)
        if squash(mz) in _MZ[:4] or sample.str.contains(several).sum() > len(sample) / 10:
            for rows in table.iter_slices(_BATCH_ROWS):
                yield _from_lists(path, rows.drop(mz, intensity), rows[mz], rows[intensity])
        elif table.height:
            yield _from_peak_rows(path, table.drop(mz, intensity), table[mz], table[intensity])
    elif pairs:
        for rows in table.iter_slices(_BATCH_ROWS):
            peaks = parse_peaks(rows.select(LINE, text=pairs).drop_nulls())
            lists = rows.select(LINE).join(
                peaks.group_by(LINE).agg("mz", "intensity"), LINE, "left", maintain_order="left"
            )
            yield _from_lists(path, rows.drop(pairs), lists["mz"], lists["intensity"])
    else:
        raise InputError(f"{path} has no columns {_WANTED}.")


def _is_decoration(mz: str) -> pl.Expr:
    """A row of units under the header, or of totals at the end."""
    line, label = pl.col(LINE), pl.nth(1).str.strip_chars().str.to_lowercase()
    units = pl.col(mz).str.contains(r"(?i)^\s*([(\[][^0-9]+[)\]]|-|m/z|da|th|amu)\s*$")
    units = units.fill_null(True) & ~label.str.contains(r"^\w").fill_null(False)
    totals = label.is_in(["total", "totals", "sum", "grand total"]) & (label != label.shift())
    totals &= ~pl.col(mz).str.contains(r"[0-9.]+[,;\s]+[0-9]+[.,]").fill_null(False)
    return ((units & (line == line.first())) | (totals & (line == line.last()))).fill_null(False)


def _read_parquet(path: Path) -> pl.DataFrame:
    try:
        table = pl.read_parquet(read_bytes(path))
        lists = pl.selectors.list().cast(pl.List(pl.String)).list.join(",", ignore_nulls=False)
        table = table.with_columns(lists).cast(pl.String)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{path} cannot be read as a Parquet table: {error}") from None
    return table.with_row_index(LINE, 1).with_columns(pl.lit(None, pl.String).alias(SURPLUS))


def _records(
    path: Path, rows: pl.DataFrame, peaks: pl.DataFrame, sizes: pl.Series, reason: pl.Series
) -> Records:
    surplus = pl.lit("it has more cells than the header; put quotes round cells with separators")
    places = rows.select(
        file=pl.lit(as_text(path)),
        record=pl.format("line {}", LINE),
        reason=pl.when(pl.col(SURPLUS).str.contains(r"\S")).then(surplus).otherwise(reason),
    )
    return Records(
        peaks["mz"].to_numpy(),
        peaks["intensity"].to_numpy(),
        offsets_of(sizes.to_numpy()),
        rows.drop(LINE, SURPLUS),
        places,
    )


def _number_lists(cells: pl.Series) -> pl.Series:
    """Cells such as `1.5,2.5`, `[1.5, 2.5]` or `1,5; 2,5` as lists; null marks a bad number."""
    if cells.dtype != pl.String:
        return cells
    lists = cells.str.split(",").cast(pl.List(pl.Float64), strict=False)
    if lists.explode().null_count() == cells.null_count():
        return lists
    cell = pl.first().str.strip_chars("[]() \t\n,;")
    # A comma is a decimal mark if something else stands between the numbers of any cell.
    decimal_comma = cell.str.contains(r"[0-9],[0-9]+[\s;|]+[0-9]|[0-9][\s;|]+[0-9]+,[0-9]").any()
    points = (
        pl.when(decimal_comma & ~cell.str.contains(r",\s|\."))
        .then(cell.str.replace_all(",", "."))
        .otherwise(cell)
    )
    numbers = points.str.extract_all(r"[^\s,;|]+").cast(pl.List(pl.Float64), strict=False)
    return cells.to_frame().select(numbers).to_series()


def _from_lists(path: Path, rows: pl.DataFrame, mz: pl.Series, intensity: pl.Series) -> Records:
    lists = pl.DataFrame({"mz": _number_lists(mz), "intensity": _number_lists(intensity)})
    sizes, others = (column.list.len().fill_null(0) for column in lists)
    reason = pl.select(
        pl.when(sizes != others).then(
            pl.format("it has {} m/z values but {} intensities", sizes, others)
        )
    ).to_series()
    sizes *= sizes == others
    peaks = pl.DataFrame(
        [column.filter(sizes > 0).explode().head(int(sizes.sum())) for column in lists]
    )
    return _records(path, rows, peaks, sizes, reason)


def _numbers(cells: pl.Series, decimal_comma: bool) -> pl.Series:
    """One number a cell, with thousands marks or not; null where there is none."""
    numbers = cells.cast(pl.Float64, strict=False)
    if not decimal_comma and not numbers.has_nulls():
        return numbers
    cells = cells.str.replace_all(r"[\s'\u2019]", "")
    mark = "." if decimal_comma else ","
    grouped = cells.str.contains(rf"^[1-9][0-9]{{0,2}}(\{mark}[0-9]{{3}})+($|[^0-9])")
    cells = cells.str.replace_all(mark, "", literal=True).zip_with(grouped.fill_null(False), cells)
    return cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def _has_decimal_commas(path: Path, lines: pl.Series, mz: pl.Series, intensity: pl.Series) -> bool:
    for cells in (mz, intensity):
        for mark, other in (",.", ".,"):
            # A thousands mark has one to three digits before it and three after it.
            decimal = (
                rf"\{other}.*\{mark}|\{mark}([0-9]{{1,2}}|[0-9]{{4,}})\b|(^0|[0-9]{{4}})\{mark}"
            )
            if cells.str.contains(decimal).any():
                return mark == ","
    if mz.str.contains(r"[.,]").any():
        return bool(mz.str.contains(",").any())
    doubtful = intensity.str.contains(r"^[^,]+,[^,]+$").arg_true()
    if len(doubtful) and not intensity.str.contains(",.*,").any():
        raise InputError(
            f"{path}, line {lines[doubtful[0]]}: the comma in {intensity[doubtful[0]]!r} may be a "
            "decimal mark or a thousands mark. Save the numbers with a decimal point."
        )
    return False


def _from_peak_rows(path: Path, rows: pl.DataFrame, mz: pl.Series, intensity: pl.Series) -> Records:
    comma = _has_decimal_commas(path, rows[LINE], mz, intensity)
    peaks = pl.DataFrame({"mz": _numbers(mz, comma), "intensity": _numbers(intensity, comma)})
    labels = [n for f in ("id", "feature_id", "name") for n in rows.columns if is_alias(n, f)]
    labels += [name for name in rows.columns if squash(name) in ("title", "scan", "scans")]
    settings = ("precursor_mz", "collision_energy", "adduct", "polarity", "ms_level")
    keys = labels + [name for name in rows.columns if any(is_alias(name, f) for f in settings)]
    # Spreadsheets often have these on a spectrum's first row only.
    label = pl.col(labels[0]).str.strip_chars().replace("", None) if labels else pl.lit("")
    run = rows.with_columns(label.forward_fill().rle_id().alias("#run"))["#run"]
    filled = pl.col(keys).str.strip_chars().replace("", None).forward_fill().backward_fill()
    rows = rows.with_columns(filled.over(run))
    key = pl.struct(keys) if keys else pl.col(LINE) * 0
    spectrum = rows.select(key.rle_id()).to_series()
    distinct = rows.select(key.n_unique()).item()
    # An id that comes back is another spectrum, unless the rows were sorted by another column.
    if spectrum[-1] >= max(2 * distinct - 1, rows.height // 3):
        spectrum = rows.select(pl.col(LINE).min().over(key)).to_series()
    order = np.argsort(spectrum.to_numpy(), kind="stable")
    unread = pl.format("line {} does not have an m/z and an intensity", LINE)
    bad = peaks["mz"].is_null() | peaks["intensity"].is_null()
    grouped = (
        rows.with_columns(pl.when(bad).then(unread).alias("#reason"))
        .group_by(spectrum.alias("#spectrum"), maintain_order=True)
        .agg(pl.all().drop_nulls().first(), pl.len().alias("#size"))
    )
    fields = _as_pycompound(grouped.drop("#spectrum", "#reason", "#size"), labels, path)
    return _records(path, fields, peaks[order], grouped["#size"], grouped["#reason"])


def _as_pycompound(fields: pl.DataFrame, labels: list[str], path: Path) -> pl.DataFrame:
    """In these tables the id also names the compound, and an adduct may be just `H` or `Na`."""
    if not any(is_alias(name, "name") for name in labels):
        name = pl.col(labels[0]) if labels else pl.lit(as_text(path.name).split(".")[0])
        fields = fields.with_columns(name=name)
    if adduct := _find(fields.columns, ["adduct"]):
        text = pl.col(adduct).str.replace(r"^(H|NH4|OH|Cl|K|Li|Na)$", "M+$1")
        if mode := next((name for name in fields.columns if is_alias(name, "polarity")), None):
            lost = (pl.col(adduct) == "H") & pl.col(mode).str.contains("(?i)^n")
            text = pl.when(lost).then(pl.lit("M-H")).otherwise(text)
        fields = fields.with_columns(text.alias(adduct))
    return fields
