"""Tables with a row for each peak, as PyCompound and spreadsheets have them."""

from pathlib import Path

import numpy as np
import polars as pl

from spectile.errors import InputError
from spectile.formats.delimited import LINE
from spectile.metadata import is_alias, squash

FILE = "#file"  # the column that says where a row came from
_SETTINGS = ("precursor_mz", "collision_energy", "adduct", "polarity", "ms_level")
_RENAMED = "have the id of the spectrum above them but another name, and were kept apart from it"
_RECASED = "have the id of the spectrum above them in another letter case, and were kept apart"


def grouped(
    rows: pl.DataFrame, mz: pl.Series, intensity: pl.Series
) -> tuple[pl.DataFrame, pl.DataFrame, dict[str, int]]:
    """A row for each spectrum, with `#size` and `#reason`; the peaks in that order; and notes."""
    comma = _has_decimal_commas(rows[FILE][0], rows[LINE], mz, intensity)
    peaks = pl.DataFrame({"mz": _numbers(mz, comma), "intensity": _numbers(intensity, comma)})
    labels = [n for f in ("id", "feature_id", "name") for n in rows.columns if is_alias(n, f)]
    labels += [name for name in rows.columns if squash(name) in ("title", "scan", "scans")]
    settings = [name for name in rows.columns if any(is_alias(name, f) for f in _SETTINGS)]
    keys = labels + settings
    rows = _filled_in(rows, keys, labels)
    compared = rows.select(FILE, *(_comparable(key, labels, settings) for key in keys))
    spectrum = _spectrum_of_each(compared)
    unread = pl.format("line {} does not have an m/z and an intensity", LINE)
    bad = peaks["mz"].is_null() | peaks["intensity"].is_null()
    spectra = (
        rows.with_columns(pl.when(bad).then(unread).alias("#reason"))
        .group_by(spectrum.alias("#spectrum"), maintain_order=True)
        .agg(pl.all().drop_nulls().first(), pl.len().alias("#size"))
    )
    notes = _doubtful_splits(compared.filter(spectrum.is_first_distinct()))
    order = np.argsort(spectrum.to_numpy(), kind="stable")
    return _as_pycompound(spectra.drop("#spectrum"), labels), peaks[order], notes


def _filled_in(rows: pl.DataFrame, keys: list[str], labels: list[str]) -> pl.DataFrame:
    """Spreadsheets often have a spectrum's fields on its first row only."""
    rows = rows.with_columns(pl.col(keys).str.strip_chars().replace("", None))
    if not any(rows[key].has_nulls() for key in keys):
        return rows
    label = pl.col(labels[0]).forward_fill().over(FILE) if labels else pl.lit("")
    run = rows.select(pl.struct(FILE, label=label).rle_id()).to_series()
    return rows.with_columns(pl.col(keys).forward_fill().backward_fill().over(run))


def _comparable(key: str, labels: list[str], settings: list[str]) -> pl.Expr:
    """A field without the differences that typing makes. An id keeps its letter case."""
    text = pl.col(key).str.normalize("NFKC")
    if key in labels[:1] and not is_alias(key, "name"):
        return text
    text = text.str.to_lowercase().str.replace_all(r"\s+", " ")
    if key not in settings:
        return text
    number = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return number.cast(pl.String).fill_null(text)


def _spectrum_of_each(compared: pl.DataFrame) -> pl.Series:
    """For each row, the first row of its spectrum.

    An id that comes back is another spectrum, unless the file was sorted by another column.
    """
    key, row = pl.struct(compared.columns), pl.col("#row")
    table = compared.with_row_index("#row").select(
        FILE, row, starts=key.rle_id().is_first_distinct(), first=row.min().over(key)
    )
    runs, distinct = pl.col("starts").sum(), (pl.col("first") == row).sum()
    interleaved = ((runs >= 2 * distinct) & (runs > pl.len() // 3)).over(FILE)
    of_run = pl.when("starts").then(row).forward_fill()
    return table.select(pl.when(interleaved).then("first").otherwise(of_run)).to_series()


def _doubtful_splits(spectra: pl.DataFrame) -> dict[str, int]:
    """Notes on spectra that differ from the one above only in their name, or in their id's case."""
    ids = [name for name in spectra.columns if is_alias(name, "id")]
    if not ids:
        return {}
    names = [name for name in spectra.columns if is_alias(name, "name")]
    nameless = pl.struct(pl.exclude(names))
    caseless = pl.struct(pl.col(ids).str.to_lowercase(), pl.exclude(ids))
    counts = spectra.select(
        (nameless == nameless.shift()).sum().alias(_RENAMED),
        (caseless == caseless.shift()).sum().alias(_RECASED),
    )
    return counts.row(0, named=True)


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


def _has_decimal_commas(path: str, lines: pl.Series, mz: pl.Series, intensity: pl.Series) -> bool:
    if not (mz.str.contains(",", literal=True) | intensity.str.contains(",", literal=True)).any():
        return False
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


def _as_pycompound(fields: pl.DataFrame, labels: list[str]) -> pl.DataFrame:
    """In these tables the id also names the compound, and an adduct may be just `H` or `Na`."""
    if labels and not any(is_alias(name, "name") for name in labels):
        fields = fields.with_columns(name=pl.col(labels[0]))
    elif not labels:
        stems = [Path(file).name.split(".")[0] for file in fields[FILE]]
        fields = fields.with_columns(name=pl.Series(stems))
    if adduct := next((name for name in fields.columns if squash(name) == "adduct"), None):
        text = pl.col(adduct).str.replace(r"^(H|NH4|OH|Cl|K|Li|Na)$", "M+$1")
        if mode := next((name for name in fields.columns if is_alias(name, "polarity")), None):
            lost = (pl.col(adduct) == "H") & pl.col(mode).str.contains("(?i)^n")
            text = pl.when(lost).then(pl.lit("M-H")).otherwise(text)
        fields = fields.with_columns(text.alias(adduct))
    return fields
