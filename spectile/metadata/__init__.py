"""One vocabulary for the metadata of every format."""

from collections import Counter
from dataclasses import dataclass

import polars as pl

from spectile.arrays import Floats
from spectile.chemistry.ions import settle_ions
from spectile.metadata.values import (
    BLANK,
    NUMBER,
    by_distinct,
    decimal,
    ionization,
    is_one_of,
    parse_field,
    without,
)
from spectile.metadata.vocabulary import (
    ALIASES,
    COUNT_KEYS,
    FILE_DEFAULT,
    KEYS,
    MAX_FIELDS,
    PHASE_FIELDS,
    as_text,
    check_field_count,
    column_name,
    field_of,
    in_order,
    is_alias,
    squash,
    text_table,
)

__all__ = [
    "ALIASES",
    "COUNT_KEYS",
    "FILE_DEFAULT",
    "MAX_FIELDS",
    "PHASE_FIELDS",
    "Harmonised",
    "as_text",
    "check_field_count",
    "column_name",
    "field_of",
    "harmonise",
    "in_order",
    "is_alias",
    "squash",
    "text_table",
]


@dataclass(frozen=True)
class Harmonised:
    """Metadata in the vocabulary, with how many rows each note applies to."""

    metadata: pl.DataFrame
    precursor_mz: Floats
    notes: Counter[str]


def harmonise(fields: pl.DataFrame, positions: pl.Series) -> Harmonised:
    """Put text columns, named as in a file, into the vocabulary; `positions` are last-resort ids.

    A value stays under its own name unless the vocabulary's column says the same.
    """
    defaults = {field: FILE_DEFAULT + field for field in ("polarity", "charge")}
    written = _tidy_columns(fields.drop(defaults.values(), strict=False))
    rest = dict(written)
    keys = {name: squash(name) for name in rest}
    known: dict[str, pl.Series] = {}
    for field, name in _known_names(keys):
        values, understood = parse_field(field, rest[name])
        if field in known:
            understood &= values.is_null() | known[field].is_null() | (values == known[field])
        _merge(known, field, values)
        rest[name] = without(rest[name], understood)
    if "ms_level" in known and "precursor_mz" in known and (known["ms_level"] > 2).any():
        _take_last_precursors(known, written)
    notes: Counter[str] = Counter()
    for name, left in rest.items():
        if is_alias(name, "retention_time"):
            notes[f"have a retention time without a unit, kept as `{_kept(name)}`"] += left.count()
        elif is_alias(name, "precursor_mz") and "precursor_mz" in known:
            unread = left.is_not_null() & known["precursor_mz"].is_null()
            notes["have a precursor m/z that is not a number"] += int(unread.sum())
    precursors = known.pop("precursor_mz", pl.Series([None] * len(positions), dtype=pl.Float64))
    others: dict[str, pl.Series] = {}
    for name, left in rest.items():
        if keys[name] not in COUNT_KEYS:
            _merge(others, _kept(name), left)
    table = _complete(pl.DataFrame({"#": positions, **known, **others}))
    for field, name in defaults.items():
        if name in fields.columns:
            table = table.with_columns(
                parse_field(field, fields[name].str.strip_chars())[0].alias(name)
            )
    ions, conflicts = settle_ions(_ion_evidence(table, written), precursors.to_numpy())
    stated = pl.coalesce(ions["stated_polarity"], _column(table, "stated_polarity"))
    table = table.with_columns(*ions.drop("stated_polarity"), stated)
    table = table.drop(defaults.values(), strict=False)
    return Harmonised(in_order(table), precursors.to_numpy(), +notes + conflicts)


def _known_names(keys: dict[str, str]) -> list[tuple[str, str]]:
    """Each field of the vocabulary with each column that names it, the best name first."""
    names: dict[str, list[str]] = {}
    for name, key in keys.items():
        names.setdefault(key, []).append(name)
    return [(field, name) for field in KEYS for key in KEYS[field] for name in names.get(key, ())]


def _take_last_precursors(known: dict[str, pl.Series], written: dict[str, pl.Series]) -> None:
    """An MS3 record lists a precursor for each stage; its peaks are fragments of the last."""
    chain = r"^(?:[0-9]+\.[0-9]+\s*(?:[,/;]|-?>)\s*)+([0-9]+\.[0-9]+)$"
    for name, text in written.items():
        if is_alias(name, "precursor_mz"):
            last = without(decimal(text.str.extract(chain)), known["ms_level"].fill_null(0) < 3)
            known["precursor_mz"] = last.fill_null(known["precursor_mz"]).alias("precursor_mz")
            _merge(known, "precursor_chain", without(text, last.is_null()))


def _ion_evidence(table: pl.DataFrame, written: dict[str, pl.Series]) -> pl.DataFrame:
    """What `settle_ions` takes. `ESI-` and a filter's `FTMS - p` stand in for an ion mode."""
    signed = pl.lit(False)
    marks = [_column(table, "filter_string").str.extract(r"(?:^|\s)([+-]) [pc] ")]
    for name, text in written.items():
        if is_alias(name, "charge"):
            signed |= pl.lit(by_distinct(text, lambda word: word.str.contains("[+-]")))
        elif is_alias(name, "ionization"):
            marks.append(pl.lit(by_distinct(text, lambda word: word.str.extract("I ?([+-])$"))))
    mark = pl.coalesce(marks)
    of_marks = (
        pl.when(mark == "+").then(pl.lit("positive")).when(mark == "-").then(pl.lit("negative"))
    )
    return table.with_columns(
        _column(table, "adduct"),
        _column(table, "formula"),
        _column(table, "charge", pl.Int64),
        _column(table, "polarity").fill_null(of_marks),
        signed=signed,
        default_polarity=_column(table, FILE_DEFAULT + "polarity"),
        default_charge=_column(table, FILE_DEFAULT + "charge", pl.Int64),
    ).select(
        "adduct", "formula", "charge", "polarity", "signed", "default_polarity", "default_charge"
    )


def _column(table: pl.DataFrame, name: str, dtype: type[pl.DataType] = pl.String) -> pl.Expr:
    return pl.col(name) if name in table.columns else pl.lit(None, dtype).alias(name)


def _kept(name: str) -> str:
    """The column for leftover text, which must not pass for the field if it is written out."""
    return f"{name}_text" if field_of(name) and name not in ("retentiontime", "rt") else name


def _merge(columns: dict[str, pl.Series], name: str, values: pl.Series) -> None:
    columns[name] = columns[name].fill_null(values) if name in columns else values


def _tidy_columns(fields: pl.DataFrame) -> dict[str, pl.Series]:
    columns: dict[str, pl.Series] = {}
    for column in fields:
        name = column_name(column.name)
        # Only this spelling, which is ours and matchms's, implies seconds.
        if name == "retention_time" and column.name.lower() != name:
            name = "retentiontime"
        values = column.cast(pl.String).str.strip_chars()
        values = without(values, is_one_of(values, BLANK)).alias(name)
        while name in columns and (columns[name] != values).any():  # such as "M+H" and "M-H"
            name += "_other"
        _merge(columns, name, values.alias(name))
    # An intensity and a charge may follow the m/z.
    if "pepmass" in columns and columns["pepmass"].str.contains(r"\s").any():
        extras = rf"^\S+\s+(?<precursor_intensity>{NUMBER})(?:\s+(?<precursor_charge>\S+))?$"
        for extra in columns["pepmass"].str.extract_groups(extras).struct.unnest():
            _merge(columns, extra.name, extra)
    for name in [name for name in columns if is_alias(name, "retention_index")]:
        _split_phases(columns, columns[name])
    return columns


def _split_phases(columns: dict[str, pl.Series], text: pl.Series) -> None:
    """From `SemiStdNP=763/8/328 StdNP=755/6/291`, each phase's index."""
    if not text.str.contains("=", literal=True).any():
        return
    for field, names in PHASE_FIELDS.items():
        index = text.str.extract(rf"(?i)\b(?:{names})\s*=\s*({NUMBER})")
        _merge(columns, field, index.alias(field))


def _complete(table: pl.DataFrame) -> pl.DataFrame:
    """Fill the fields that follow from others."""

    def column(name: str, dtype: type[pl.DataType] = pl.String) -> pl.Expr:
        return _column(table, name, dtype)

    def scan(name: str) -> pl.Expr:
        return pl.when(~column(name).is_in(["-1", "0"])).then(column(name))

    if "name" in table.columns:
        # GNPS libraries give the adduct only at the end of the name.
        name = pl.when(column("adduct").is_null()).then(pl.col("name"))
        endings = table.select(name.str.extract(r" (\[?[1-9]?M[+-]\S+)$").alias("ending"))
        from_name = parse_field("adduct", endings.to_series())[0]
        table = table.with_columns(adduct=column("adduct").fill_null(from_name))
    source = table.with_columns(source=column("ionization").fill_null(column("instrument_type")))
    ids = [column("id"), column("feature_id"), column("title")]
    ids += [scan(name) for name in ("scans", "scan", "scan_number", "scannumber")]
    chosen = pl.coalesce(*ids, pl.col("#").cast(pl.String))
    return table.with_columns(
        id=chosen,
        # The 5 % phenyl phases are the usual ones, and the standard non-polar ones lie close.
        retention_index=pl.coalesce(
            column(name, pl.Float64) for name in ("retention_index", "ri_semistdnp", "ri_stdnp")
        ),
        title=pl.when(column("title") != chosen).then(column("title")),
        ionization=pl.coalesce(by_distinct(source["source"], ionization), column("ionization")),
        # Feature finders that export for GNPS put the feature id under SCANS.
        feature_id=column("feature_id").fill_null(
            pl.when(column("id").is_null()).then(scan("scans"))
        ),
    ).drop("#")
