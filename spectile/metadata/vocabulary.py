"""The names of fields."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

import polars as pl

from spectile.errors import InputError

MAX_FIELDS = 2000
# A declared number of peaks is checked, not kept.
COUNT_KEYS = frozenset(["numpeaks", "numberofpeaks"])

# Before a field's name: the value that the file gives for all of its records.
FILE_DEFAULT = "#default "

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
    "retention_index": "ri kovatsindex kovatsrti kovatsri kovats averageri"
    " linearretentionindex lri",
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


@lru_cache(maxsize=8192)
def squash(key: str) -> str:
    """A field's name without case, blanks or punctuation."""
    return re.sub(r"[\W_]+", "", key.lower().replace("#", "number"))


KEYS = {field: [squash(k) for k in (field, *names.split())] for field, names in ALIASES.items()}
_FIELDS = {key: field for field, keys in KEYS.items() for key in keys}


def field_of(key: str) -> str | None:
    """The field of the vocabulary that `key` names, if any."""
    return _FIELDS.get(squash(key))


def is_alias(key: str, field: str) -> bool:
    """Whether `key` is one of the names of a field of the vocabulary."""
    return squash(key) in KEYS[field]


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


def in_order(table: pl.DataFrame) -> pl.DataFrame:
    """The id and the columns that hold anything, the vocabulary first."""
    filled = ["id", *(column.name for column in table if column.null_count() < len(column))]
    names = dict.fromkeys([*(field for field in ALIASES if field in filled), *filled])
    return table.select(list(names))
