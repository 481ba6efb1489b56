"""A feature table: how much of each feature each sample holds."""

from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from spectile.chemistry.adducts import parse_adduct
from spectile.errors import InputError
from spectile.formats.delimited import LINE
from spectile.formats.studies.feature_layouts import (
    ID_NAMES,
    MZ_NAMES,
    Layout,
    is_exported,
    layout_of,
)
from spectile.formats.studies.numbers import as_numbers, filled, holds_numbers
from spectile.formats.studies.sample_tables import SAMPLE_NAMES
from spectile.formats.studies.sheets import Sheet, named, place_of, refuse_repeats
from spectile.metadata import squash

# In a plain table, these stand among the features and describe the samples.
_ATTRIBUTES = "group class label condition treatment type sampletype batch injectionorder order"
_MADE_ID = "#id"
_FOOTERS = ("total", "sum", "mean", "average")
_GUESSED_IONS = ["[M+H]+", "[M-H]-"]
_DECORATED_ID = (
    r"(?i)^(?:ft|f|x|id|row|feature)?[ _]?0*([0-9]+)(?:\.0+|[_/][0-9]+\.[0-9]+[_/m].*)?$"
)


@dataclass(frozen=True, eq=False)
class FeatureTable:
    path: Path
    program: str  # that wrote it; empty for a plain table
    # A row for each feature: `feature_id`, `mz`, `retention_time`, `adduct` and `ion_group`.
    features: pl.DataFrame
    abundances: pl.DataFrame  # the same rows, and a column for each sample under its own name
    attributes: pl.DataFrame  # what the table itself says of its samples, with a row for each
    times_in_seconds: bool  # False where the table does not give their unit
    polarity: str | None  # if all its adducts agree
    unused: list[str]  # the columns of a plain table that were not taken for samples

    @property
    def samples(self) -> list[str]:
        return self.abundances.columns


def id_keys(ids: pl.Series) -> pl.Series:
    """The number in `FT0017`, `X17`, `17.0` or `17_195.0877_3.52`; any other id in lower case."""
    return ids.str.extract(_DECORATED_ID).fill_null(ids.str.to_lowercase())


def read_feature_table(path: Path, known_ids: pl.Series | None = None) -> FeatureTable:
    """The table of mzmine, MS-DIAL or xcms, or a plain one.

    `known_ids` are the spectra's feature ids, which tell which way round a plain table is.
    """
    sheet = Sheet.read(path, f"{ID_NAMES} {MZ_NAMES}".split())
    if _has_a_row_for_each_sample(sheet, known_ids):
        key = named(sheet.names, SAMPLE_NAMES)
        rows = sheet.transposed(sheet.names.index(key) if key else 0)
    else:
        rows = sheet.rows()
    layout = layout_of(sheet, rows)
    if not layout.samples:
        raise InputError(
            f"{path} has no column of abundances. Give the feature table that was exported with "
            "the spectra: a feature id, and a number for each sample."
        )
    refuse_repeats(path, _headings(sheet, rows, layout))
    if not layout.id:
        position = [rows[name] for name in (layout.mz, layout.time) if name]
        rows = rows.with_columns(pl.concat_str(position, separator="/").alias(_MADE_ID))
        layout = replace(layout, id=_MADE_ID)
    rows, attributes = _without_attributes(rows, layout)
    rows = _feature_rows(path, rows, layout)
    described = [name for name in (layout.mz, layout.time) if name]
    numbers = as_numbers(path, rows, [*described, *layout.samples])
    adducts = _adducts(rows, layout)
    nothing = pl.lit(None, pl.Float64)
    features = numbers.select(
        feature_id=rows[layout.id],
        mz=numbers[layout.mz] if layout.mz else nothing,
        retention_time=numbers[layout.time] * (layout.seconds or 1) if layout.time else nothing,
        adduct=_evident(adducts, rows, layout),
        ion_group=filled(rows[layout.ion_group]) if layout.ion_group else pl.lit(None, pl.String),
    )
    signs = "".join(adducts.drop_nulls().str.tail(1).unique())
    return FeatureTable(
        path,
        layout.program,
        features,
        pl.DataFrame({sample: numbers[column] for column, sample in layout.samples.items()}),
        pl.DataFrame(attributes, dict.fromkeys(attributes, pl.String)),
        layout.seconds is not None,
        {"+": "positive", "-": "negative"}.get(signs),
        [] if layout.program else layout.unused(rows.columns),
    )


def _has_a_row_for_each_sample(sheet: Sheet, known_ids: pl.Series | None) -> bool:
    names = sheet.names
    if is_exported(names) or named(names, MZ_NAMES):
        return False
    if known_ids is not None:
        known = id_keys(known_ids).drop_nulls().implode()
        across, down = (
            id_keys(ids).is_in(known).sum() for ids in (pl.Series(names), sheet.first_column())
        )
        if across != down:
            return bool(across > down)
    return bool(named(names, SAMPLE_NAMES)) and not named(names, ID_NAMES)


def _headings(sheet: Sheet, rows: pl.DataFrame, layout: Layout) -> list[str]:
    """The headings of the samples as the file has them, before repeats were told apart."""
    if layout.program == "MS-DIAL" or rows[LINE].is_null().all():
        return list(layout.samples.values())
    written = dict(zip(sheet.names, sheet.header, strict=True))
    of_samples = {written[column] for column in layout.samples}
    return [cell for cell in sheet.header if cell in of_samples]


def _without_attributes(
    rows: pl.DataFrame, layout: Layout
) -> tuple[pl.DataFrame, dict[str, list[str]]]:
    """Split off the rows of a plain table that describe the samples, such as their groups."""
    if layout.program:
        return rows, layout.attributes
    cells = rows.select(list(layout.samples))
    has_words = pl.any_horizontal(pl.all().str.contains(r"[^0-9\s.,eE+-]"))
    words = cells.select(has_words).to_series()
    attributes, places = {}, []
    for place, (name, worded) in enumerate(zip(rows[layout.id], words, strict=True)):
        key = squash(name or "")
        is_named = key in _ATTRIBUTES.split() or key.startswith("attribute")
        if name and (is_named or (worded and _is_all_text(cells.row(place), name))):
            attributes[name] = list(cells.row(place))
            places.append(place)
    return rows.filter(~pl.int_range(pl.len()).is_in(places)), attributes


def _is_all_text(cells: tuple[str | None, ...], name: str) -> bool:
    return not name.isdigit() and not holds_numbers(pl.Series(cells, dtype=pl.String))


def _feature_rows(path: Path, rows: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """The rows without footers and exact repeats. Each must have an id of its own."""
    ids = pl.col(layout.id)
    has_values = pl.any_horizontal(pl.nth(i).is_not_null() for i in _places(rows, layout))
    is_remark = ids.str.contains(r"\s|^\W+$") & ~has_values
    is_footer = ids.str.to_lowercase().str.strip_chars(":").is_in(_FOOTERS)
    rows = rows.filter(~(is_remark | is_footer).fill_null(False), ids.is_not_null() | has_values)
    if rows.height and _holds_units(rows[0], layout):
        rows = rows[1:]
    if (nameless := rows.filter(ids.is_null())).height:
        raise InputError(f"{place_of(path, nameless[LINE][0])}: a feature has no id.")
    if rows[layout.id].is_duplicated().any():
        rows = rows.unique(rows.columns[1:], keep="first", maintain_order=True)
    if (repeated := rows.filter(~ids.is_first_distinct())).height:
        raise InputError(
            f"{place_of(path, repeated[LINE][0])}: the feature id {repeated[layout.id][0]!r} "
            "occurs twice, with different values. Give each feature an id of its own."
        )
    if not rows.height:
        raise InputError(f"{path} lists no feature.")
    return rows


def _holds_units(row: pl.DataFrame, layout: Layout) -> bool:
    cells = pl.Series([row[layout.id][0], *(row[0, place] for place in _places(row, layout))])
    return not cells.cast(pl.String).str.contains("[0-9]").any()


def _places(rows: pl.DataFrame, layout: Layout) -> list[int]:
    """Of the columns that hold a feature's numbers. By name, polars would read some as patterns."""
    return [i for i, name in enumerate(rows.columns) if name in layout.samples or name == layout.mz]


def _adducts(rows: pl.DataFrame, layout: Layout) -> pl.Series:
    if not layout.adduct:
        return pl.repeat(None, rows.height, dtype=pl.String, eager=True)
    written = rows[layout.adduct]
    names = {text: _adduct_name(text) for text in written.drop_nulls().unique()}
    return written.replace_strict(names, default=None, return_dtype=pl.String)


def _adduct_name(text: str) -> str | None:
    """CAMERA writes the neutral mass after each adduct, and several where it is in doubt."""
    ions = [word for word in text.split() if "M" in word]
    adduct = parse_adduct(text) or (parse_adduct(ions[0]) if len(ions) == 1 else None)
    return adduct.name if adduct else None


def _evident(adducts: pl.Series, rows: pl.DataFrame, layout: Layout) -> pl.Series:
    """Without the adducts that MS-DIAL gives to every feature of which it knows nothing."""
    if layout.adduct_links is None:
        return adducts
    guessed = adducts.is_in(_GUESSED_IONS).fill_null(False)
    if layout.adduct_links:
        guessed &= ~rows[layout.adduct_links].str.contains("adduct linked").fill_null(False)
    return adducts.set(guessed, None)
