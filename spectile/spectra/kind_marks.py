"""What a record's fields say about the instrument that measured it."""

import re
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import polars as pl

from spectile.arrays import Ints, Mask
from spectile.spectra import Spectra
from spectile.spectra.kinds import coded

# A record's marks are the bits of one number.
SAYS_EI = 1
SAYS_SOFT = 2  # an ion source that leaves the molecule whole
SUGGESTS_GC = 4  # such as a retention index
SUGGESTS_MSMS = 8  # such as a collision energy
SCAN_IS_UNIT = 16  # the filter string names this very scan's analyser
SCAN_IS_ACCURATE = 32
UNIT_ANALYSER = 64  # a quadrupole or an ion trap
ACCURATE_ANALYSER = 128
HYBRID = 256  # an ion trap with an FT analyser; either may have measured the fragments
HAS_COMPOUND = 512  # so that the precursor was probably calculated
HAS_ADDUCT = 1024

_SOFT = r"(?i)\b(n?ESI|NSI|APCI|APPI|MALDI|FAB|DART|[NP]?CI|FD|FI|LC|LCMS)\b|electrospray"
_ACCURATE = (
    r"(?i)orbitrap|exactive|exploris|astral|\bq?ft|ft-?(ms|icr)|fourier|\bq+-?tof|ittof|tripletof"
    r"|timstof|maxis|synapt|quadrupole.*time-of-flight"
)
_HYBRID = r"(?i)itft|tribrid|fusion|lumos|(ltq|trap).*(orbitrap|\bft)|orbitrap (elite|velos|xl)"
_UNIT = (
    r"(?i)\b(q{1,3}|q?it|lit|lcq|ltq|tsq|msd|tq[dms]?|hct|amazon|esquire)\b|q-?trap|ion.?trap"
    r"|quadrupole|(triple|single).?quad|quattro"
)
_DERIVATIVE = r"(?:^|[^A-Za-z])(?:TMS|TBDMS|MEOX)\b"
_HAS_VALUE = r"^[0.]*[^-0.]"  # exporters write 0 or -1 for none
# Fields that only programs for GC-MS write.
_GC_FIELDS = re.compile(r"retention_index.*|model_?ion|quant_?(mass|ion)|column_?type")


@lru_cache(maxsize=1024)
def _of_instrument(text: str) -> int:
    text = text.replace("_", " ")
    marks = SUGGESTS_GC if re.search(r"(?i)\bGC", text) else 0
    if re.search(_HYBRID, text):
        marks |= HYBRID
    elif re.search(_ACCURATE, text):
        marks |= ACCURATE_ANALYSER
    elif re.search(_UNIT, text) and not re.search(r"(?i)tof|time.of.flight", text):
        marks |= UNIT_ANALYSER
    return marks | _of_ion_source(text)


@lru_cache(maxsize=1024)
def _of_ion_source(text: str) -> int:
    if re.search(r"\bEI\b|(?i:electron (impact|ioni[sz]ation))", text):
        return SAYS_EI
    return SAYS_SOFT if re.search(_SOFT, text) else 0


def _of_filter_string(text: str) -> int:
    marks = _of_ion_source(text[:30])  # the rest differs for each scan
    if text.startswith(("FTMS", "ASTMS")):
        marks |= SCAN_IS_ACCURATE
    elif re.search(r"^(ITMS|SQMS|TQMS)|\b(Q[13]MS|SRM)\b", text):
        marks |= SCAN_IS_UNIT
    return marks


def _of_adduct(text: str) -> int:
    # Some EI libraries give the molecular ion as their adduct.
    return 0 if re.fullmatch(r"\[?M\]?[+*.]*", text) else SUGGESTS_MSMS | HAS_ADDUCT


_COMPOUND_FIELDS = ("formula", "smiles", "inchi", "inchikey")
_READERS: dict[str, Callable[[str], int]] = {
    "ionization": _of_ion_source,
    "instrument_type": _of_instrument,
    "instrument": _of_instrument,
    "mass_analyzer": _of_instrument,
    "filter_string": _of_filter_string,
    "adduct": _of_adduct,
    "ms_level": lambda level: SUGGESTS_MSMS if level not in ("0", "1") else 0,
    "collision_energy": lambda energy: 0 if energy in ("70", "70.0") else SUGGESTS_MSMS,
}


def marks_of(spectra: Spectra) -> Ints:
    """The marks of each spectrum."""
    marks, metadata = np.zeros(len(spectra), np.int64), spectra.metadata
    for name in metadata.columns:
        if name in _COMPOUND_FIELDS:
            column = metadata.get_column(name)
            marks |= HAS_COMPOUND * (column.is_not_null().to_numpy() if column.has_nulls() else 1)
        elif name == "name":
            marks |= SUGGESTS_GC * _contain(metadata.get_column(name), _DERIVATIVE)
        elif name in _READERS:
            marks |= coded(metadata.get_column(name), _text_reader(name))
        elif _GC_FIELDS.fullmatch(name):
            marks |= SUGGESTS_GC * _contain(metadata.get_column(name), _HAS_VALUE)
    return marks


def _text_reader(field: str) -> Callable[[object], int]:
    return lambda value: _READERS[field](str(value))


def _contain(column: pl.Series, pattern: str) -> Mask:
    """For columns whose values mostly differ. With one query, polars would cost the most."""
    if len(column) == 1:
        return coded(column, lambda value: bool(re.search(pattern, str(value)))) > 0
    return column.cast(pl.String).str.contains(pattern).fill_null(False).to_numpy()
