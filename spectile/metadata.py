"""One vocabulary for the metadata of every format."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import polars as pl

from spectile.arrays import Floats
from spectile.chemistry.adducts import parse_adduct, signed_charge
from spectile.errors import InputError

MAX_FIELDS = 2000
# A declared number of peaks is checked, not kept.
COUNT_KEYS = frozenset(["numpeaks", "numberofpeaks"])

# Each field's other names, best first, without case, blanks or punctuation.
ALIASES = {
    "id": "accession spectrumid identifier db# massbankaccession  mgfid",
    "name": "compoundname compound chname metabolitename moleculename",
    "precursor_mz": "pepmass precursorionmz selectedionmz precursormass precursor precmz parent",
    "charge": "precursorcharge chargestate",
    "polarity": "ionmode ionizationmode ionisationmode ionpolarity scanpolarity mode",
    "adduct": "precursortype adducttype adductionname precursoradduct ion iontype ionization",
    "formula": "molecularformula chformula chemicalformula molformula formulasmiles",
    "precursor_formula": "ionformula",
    "smiles": "chsmiles canonicalsmiles isomericsmiles computedsmiles",
    "inchi": "chiupac inchicode metbinchi computedinchi",
    "inchikey": "inchiaux metbinchikey inchikeysmiles inchikeyinchi computedinchikey",
    "retention_time": "rtinseconds rtseconds rtsec rts retentiontimes retentiontimesec"
    " retentiontimeseconds rtinminutes rtminutes rtmin retentiontimemin retentiontimeminutes"
    " averagertmin rt scanstarttime",
    "retention_index": "ri kovatsindex kovatsri kovats averageri linearretentionindex lri",
    "ri_semistdnp": "semistdnp",
    "ri_stdnp": "stdnp",
    "ri_stdpolar": "stdpolar",
    "collision_energy": "ce collisionenergyev colenergy",
    "ms_level": "mstype spectrumtype",
    "instrument_type": "acinstrumenttype instrumentation sourceinstrument",
    "ionization": "ionisation ionsource ionizationtype",
    "feature_id": "rowid alignmentid peakid",
    "fold": "split",
}

# NIST's classes of column phase, each with its two spellings before a median index.
PHASE_FIELDS = {"ri_semistdnp": "SemiStdNP|s", "ri_stdnp": "StdNP|n", "ri_stdpolar": "StdPolar|p"}

_NUMBER = r"[0-9]+(?:[.,][0-9]*)?(?:[eE][+-]?[0-9]+)?"
_BLANK = ["", "N/A", "n/a", "#N/A"]
# A compound may be called "None", but a structure may not.
_NO_VALUE = ["NA", "na", "NaN", "nan", "null", "NULL", "None", "none", "-", "?", "n.a."]
_POLARITIES = {
    **dict.fromkeys(["positive", "pos", "p", "+", "1", "+1", "esi+"], "positive"),
    **dict.fromkeys(["negative", "neg", "n", "-", "-1", "esi-"], "negative"),
}
_IONIZATION = r"(?i)\b(EI|CI|ESI|APCI|APPI|MALDI|FAB|FD|FI|DART)\b"


@dataclass(frozen=True)
class Harmonised:
    """Metadata in the vocabulary, with how many rows each note applies to."""

    metadata: pl.DataFrame
    precursor_mz: Floats
    notes: Counter[str]


@lru_cache(maxsize=8192)
def squash(key: str) -> str:
    """A field's name without case, blanks or punctuation."""
    return re.sub(r"[\W_]+", "", key.lower().replace("#", "number"))


_KEYS = {field: [squash(k) for k in (field, *names.split())] for field, names in ALIASES.items()}
_FIELDS = {key: field for field, keys in _KEYS.items() for key in keys}


def field_of(key: str) -> str | None:
    """The field of the vocabulary that `key` names, if any."""
    return _FIELDS.get(squash(key))


def is_alias(key: str, field: str) -> bool:
    """Whether `key` is one of the names of a field of the vocabulary."""
    return squash(key) in _KEYS[field]


def column_name(key: str) -> str:
    """The name under which a field outside the vocabulary is kept."""
    return re.sub(r"[\W_]+", "_", key.lower().replace("#", " number")).strip("_") or "unnamed"


def check_field_count(count: int) -> None:
    """Refuse more fields than a table of metadata can sensibly hold."""
    if count > MAX_FIELDS:
        raise InputError(f"there are over {MAX_FIELDS:,} different field names, the limit")


def as_text(value: object) -> str:
    """`str`, without the lone surrogates that JSON and file names allow and a table does not."""
    text = str(value)
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def text_table(rows: Iterable[Mapping[Any, Any]]) -> pl.DataFrame:
    """Dictionaries as a table of text, which has a row for each even if all are empty."""
    texts = [{as_text(key): as_text(v) for key, v in row.items() if v is not None} for row in rows]
    keys = dict.fromkeys(["id", *(key for row in texts for key in row)])
    check_field_count(len(keys))
    columns = {key: [row.get(key) for row in texts] for key in keys}
    return pl.DataFrame(columns, schema=dict.fromkeys(keys, pl.String))


def harmonise(fields: pl.DataFrame, positions: pl.Series) -> Harmonised:
    """Put text columns, named as in a file, into the vocabulary; `positions` are last-resort ids.

    A value stays under its own name unless the vocabulary's column says the same.
    """
    rest = _tidy_columns(fields)
    keys = {name: squash(name) for name in rest}
    known: dict[str, pl.Series] = {}
    for field, aliases in _KEYS.items():
        for name in [name for alias in aliases for name in rest if keys[name] == alias]:
            values, understood = _parse(field, rest[name])
            _merge(known, field, values)
            said = understood & (values.is_null() | (values == known[field]))
            rest[name] = rest[name].set(said.fill_null(False), None)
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
    table = _complete(pl.DataFrame({"#": positions, **known, **others}), notes)
    return Harmonised(in_order(table), precursors.to_numpy(), +notes)


def in_order(table: pl.DataFrame) -> pl.DataFrame:
    """The id and the columns that hold anything, the vocabulary first."""
    filled = ["id", *(column.name for column in table if column.null_count() < len(column))]
    names = dict.fromkeys([*(field for field in ALIASES if field in filled), *filled])
    return table.select(list(names))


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
        values = values.set(values.is_in(_BLANK).fill_null(False), None).alias(name)
        while name in columns and (columns[name] != values).any():  # such as "M+H" and "M-H"
            name += "_other"
        _merge(columns, name, values.alias(name))
    # An intensity and a charge may follow the m/z.
    if "pepmass" in columns and columns["pepmass"].str.contains(r"\s").any():
        extras = rf"^\S+\s+(?<precursor_intensity>{_NUMBER})(?:\s+(?<precursor_charge>\S+))?$"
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
        index = text.str.extract(rf"(?i)\b(?:{names})\s*=\s*({_NUMBER})")
        _merge(columns, field, index.alias(field))


def _parse(field: str, text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """A column's values, and where they say all that the text does."""
    absent = text.is_in([] if field in ("id", "name") else _NO_VALUE)
    if field in ("precursor_mz", "retention_index", *PHASE_FIELDS):
        values = _first_number(text)
        absent |= (values == 0).fill_null(False) | text.str.starts_with("-")
        values = values.set((values == 0).fill_null(False), None)
    elif field == "retention_time":
        values = _seconds(text)
        absent |= text.str.starts_with("-")
    elif field == "collision_energy":
        values = _decimal(text.str.extract(rf"^[^0-9]*({_NUMBER})[^0-9]*$"))
        return values, absent | text.str.contains(rf"(?i)^{_NUMBER}\s*(e?V)?$")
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
            absent |= text.is_in(_BLANK)
        absent |= (field == "feature_id") & (text == "-1")
        values = text.set(absent.fill_null(False), None)
        if field == "inchi":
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
        values = _decimal(text.str.extract(rf"^[(\[]?\s*({_NUMBER})(?:$|[\s,;/)\]])"))
    return values.set(~values.is_finite().fill_null(True), None)


def _decimal(text: pl.Series) -> pl.Series:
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
    seconds = _decimal(text.str.extract(rf"^({_NUMBER})")) * scale.cast(pl.Float64)
    if not text.str.starts_with("PT").any():
        return seconds
    # mzXML has durations such as PT1M30S.
    hours, minutes, rest = (
        _decimal(text.str.extract(f"({_NUMBER}){u}")).fill_null(0) for u in "HMS"
    )
    return (3600 * hours + 60 * minutes + rest).zip_with(
        text.str.starts_with("PT").fill_null(False), seconds
    )


def _level(word: str) -> int | None:
    match = re.fullmatch(r"(?:ms)?\s?([1-9][0-9]?)(?:\.0)?", word.lower())
    return int(match[1]) if match else {"ms": 1, "ms/ms": 2, "msms": 2}.get(word.lower())


def _adduct(word: str) -> str | None:
    adduct = parse_adduct(word)
    return adduct.name if adduct else None


_WORDS: dict[str, tuple[Callable[[str], object], type[pl.DataType]]] = {
    "charge": (lambda word: signed_charge(word) or None, pl.Int64),
    "polarity": (lambda word: _POLARITIES.get(word.lower().split()[0]), pl.String),
    "adduct": (_adduct, pl.String),
    "ms_level": (_level, pl.Int64),
}


def _complete(table: pl.DataFrame, notes: Counter[str]) -> pl.DataFrame:
    """Fill the fields that follow from others, and settle the sign of the charge."""

    def column(name: str, dtype: type[pl.DataType] = pl.String) -> pl.Expr:
        return pl.col(name) if name in table.columns else pl.lit(None, dtype)

    def scan(name: str) -> pl.Expr:
        return pl.when(~column(name).is_in(["-1", "0"])).then(column(name))

    if "name" in table.columns:
        # GNPS libraries give the adduct only at the end of the name.
        name = pl.when(column("adduct").is_null()).then(pl.col("name"))
        endings = table.select(name.str.extract(r" (\[?[1-9]?M[+-]\S+)$").alias("ending"))
        from_name = _parse("adduct", endings.to_series())[0]
        table = table.with_columns(adduct=column("adduct").fill_null(from_name))
    charge, signs = column("charge", pl.Int64), {"positive": 1, "negative": -1}
    of_mode = column("polarity").replace_strict(signs, default=None, return_dtype=pl.Int64)
    ending = column("adduct").str.tail(1)
    of_adduct = ending.replace_strict({"+": 1, "-": -1}, default=None, return_dtype=pl.Int64)
    # Exporters write 1+ whatever the mode, so the charge has the last say.
    sign = pl.coalesce(of_mode, of_adduct, charge.sign())
    conflicts = {
        "have a charge whose sign conflicts with the ion mode or adduct; the sign was corrected": (
            charge.sign() != sign
        ),
        "have an adduct that conflicts with the ion mode; both were kept": of_adduct != sign,
    }
    notes.update(table.select(**{k: v.sum() for k, v in conflicts.items()}).row(0, named=True))
    source = pl.coalesce(column("ionization"), column("instrument_type"))
    source = source.str.replace(r"(?i)^electron (impact|ioni[sz]ation).*", "EI")
    source = source.str.replace(r"(?i)^electrospray.*", "ESI").str.extract(_IONIZATION)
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
        charge=charge.abs() * sign,
        polarity=pl.when(sign > 0).then(pl.lit("positive")).when(sign < 0).then(pl.lit("negative")),
        ionization=source.str.to_uppercase().fill_null(column("ionization")),
        # Feature finders that export for GNPS put the feature id under SCANS.
        feature_id=column("feature_id").fill_null(
            pl.when(column("id").is_null()).then(scan("scans"))
        ),
    ).drop("#")
