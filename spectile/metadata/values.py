"""The values of fields, from text as people and programs write it."""

import re
from collections.abc import Callable

import polars as pl

from spectile.chemistry.adducts import readings_of, signed_charge
from spectile.metadata.vocabulary import PHASE_FIELDS, squash

NUMBER = r"[0-9]+(?:[.,][0-9]*)?(?:[eE][+-]?[0-9]+)?"
BLANK = ["", "N/A", "n/a", "#N/A"]
# A compound may be called "None", but a structure may not.
_NO_VALUE = ["NA", "na", "NaN", "nan", "null", "NULL", "None", "none", "-", "?", "n.a."]
_POLARITIES = {
    **dict.fromkeys(["positive", "pos", "p", "+", "1", "+1", "esi+"], "positive"),
    **dict.fromkeys(["negative", "neg", "n", "-", "-1", "esi-"], "negative"),
}
_IONIZATION = r"(?i)\b(EI|CI|ESI|APCI|APPI|MALDI|FAB|FD|FI|DART)\b"


def without(values: pl.Series, rows: pl.Series) -> pl.Series:
    """The values, null in the marked rows."""
    return values.set(rows.fill_null(False), None) if rows.any() else values


def is_one_of(text: pl.Series, words: list[str]) -> pl.Series:
    """As `is_in`, for short words. Most columns have no text so short, which is quick to see."""
    short = text.str.len_bytes() <= max(map(len, words), default=0)
    return text.is_in(words) if short.any() else short


def by_distinct(text: pl.Series, function: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Apply a function of a column to each distinct text once."""
    words = text.drop_nulls().unique()
    return function(words).gather(text.cast(pl.Enum(words)).to_physical()).alias(text.name)


def parse_field(field: str, text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """A column's values, and where they say all that the text does."""
    if field in (*_WORDS, "collision_energy") and text.count() > text.n_unique():
        words = text.drop_nulls().unique()
        rows = text.cast(pl.Enum(words)).to_physical()
        values, understood = parse_field(field, words)
        return values.gather(rows), understood.gather(rows)
    absent = is_one_of(text, [] if field in ("id", "name") else _NO_VALUE)
    if field in ("precursor_mz", "retention_index", *PHASE_FIELDS):
        values = _first_number(text)
        absent |= (values == 0).fill_null(False) | text.str.starts_with("-")
        values = values.set((values == 0).fill_null(False), None)
    elif field == "retention_time":
        values = _seconds(text)
        absent |= text.str.starts_with("-")
    elif field == "collision_energy":
        values = decimal(text.str.extract(rf"^[^0-9]*({NUMBER})[^0-9]*$"))
        return values, absent | text.str.contains(rf"(?i)^{NUMBER}\s*(e?V)?$")
    elif field in _WORDS:
        reader, dtype = _WORDS[field]
        words = text.unique().drop_nulls()
        meanings = pl.Series([reader(word) for word in words], dtype=dtype)
        values = text.replace_strict(words, meanings, default=None, return_dtype=dtype).cast(dtype)
        if field == "adduct" and squash(text.name) in ("adduct", "precursortype"):
            values = values.fill_null(text.set(absent.fill_null(False), None))
        absent |= text.is_in(["0", "0+", "0.0"])
    else:
        if field in ("smiles", "inchi"):
            text = text.str.strip_chars('"')
            absent |= is_one_of(text, BLANK)
        elif field == "feature_id":
            absent |= text == "-1"
        values = without(text, absent)
        if field == "name":  # macOS stores an accent apart from its letter
            values = values.str.normalize("NFC")
        elif field == "inchi":
            values = values.str.replace(r"^(?:InChI=)*1", "InChI=1")
        elif field == "inchikey":
            values = values.str.strip_prefix("InChIKey=")
            if squash(text.name) == "inchiaux":
                values = values.str.extract(r"^([A-Z]{14}-[A-Z]{10}-[A-Z])$")
    return values, absent | values.is_not_null()


def _first_number(text: pl.Series) -> pl.Series:
    """The number in `195.0877`, `195,0877 5400`, `(195.0877, None)` or `1,195.0877`."""
    values = text.cast(pl.Float64, strict=False)
    if values.null_count() > text.null_count():
        text = text.str.replace(r"^([0-9]),([0-9]{3}\.[0-9]+)$", "$1$2")
        values = decimal(text.str.extract(rf"^[(\[]?\s*({NUMBER})(?:$|[\s,;/)\]])"))
    return values.set(~values.is_finite().fill_null(True), None)


def decimal(text: pl.Series) -> pl.Series:
    """Numbers with a decimal point or comma."""
    return text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def _seconds(text: pl.Series) -> pl.Series:
    key = squash(text.name)
    implied = None
    if "min" in key:
        implied = 60.0
    elif "sec" in key or key.endswith("s") or text.name == "retention_time":
        implied = 1.0
    unit = text.str.extract(r"(?i)[0-9\s(](m|s)(?:in|ec|\b)").str.to_lowercase()
    scale = unit.replace_strict({"m": 60.0, "s": 1.0}, default=implied, return_dtype=pl.Float64)
    seconds = decimal(text.str.extract(rf"^({NUMBER})")) * scale.cast(pl.Float64)
    if not text.str.starts_with("PT").any():
        return seconds
    # mzXML has durations such as PT1M30S.
    hours, minutes, rest = (decimal(text.str.extract(f"({NUMBER}){u}")).fill_null(0) for u in "HMS")
    return (3600 * hours + 60 * minutes + rest).zip_with(
        text.str.starts_with("PT").fill_null(False), seconds
    )


def _level(word: str) -> int | None:
    match = re.fullmatch(r"(?:ms)?\s?([1-9][0-9]?)(?:\.0)?", word.lower())
    return int(match[1]) if match else {"ms": 1, "ms/ms": 2, "msms": 2}.get(word.lower())


def _adduct(word: str) -> str | None:
    """Its name; or the text, if other fields must decide between several ions."""
    readings = readings_of(word)
    if len(readings) > 1:
        return word
    return readings[0].name if readings else None


_WORDS: dict[str, tuple[Callable[[str], object], type[pl.DataType]]] = {
    "charge": (lambda word: signed_charge(word) or None, pl.Int64),
    "polarity": (lambda word: _POLARITIES.get(word.lower().split()[0]), pl.String),
    "adduct": (_adduct, pl.String),
    "ms_level": (_level, pl.Int64),
}


def ionization(text: pl.Series) -> pl.Series:
    """The abbreviation, such as EI, in a source or an instrument type."""
    text = text.str.replace(r"(?i)^electron (impact|ioni[sz]ation).*", "EI")
    text = text.str.replace(r"(?i)^(nano|micro)?electrospra.*", "ESI")
    return text.str.extract(_IONIZATION).str.to_uppercase()
