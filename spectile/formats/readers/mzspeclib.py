"""The text form of mzSpecLib: sections such as `<Spectrum=1>`, with `MS:...|name=value` lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from spectile.formats.files import numbered_lines
from spectile.formats.readers.records import CUT_OFF, DECOY, MISCOUNTED, Record, Records, batches

_SECTION = re.compile(r"<\s*(AttributeSet\s+)?(\w+)\s*(?:=\s*(.*?)|[^=>]*)\s*>", re.IGNORECASE)
_ATTRIBUTE = re.compile(r'(?:\[(\d+)\])?(\w+:\w+)\|"?(.*?)"?\s*=\s*(?:\w+:\d+\|)?(.*)')
# The names of terms change between versions of the vocabulary; their accessions do not.
_KEYS = {
    "MS:1003061": "name",
    "MS:1003208": "precursor_mz",
    "MS:1000744": "selected ion m/z",
    "MS:1002813": "adduct",
    "MS:1000041": "charge",
    "MS:1000465": "polarity",
    "MS:1000008": "ionization",
    "MS:1000866": "formula",
    "MS:1000868": "smiles",
    "MS:1003403": "inchi",
    "MS:1002894": "inchikey",
    "MS:1000894": "retentiontime",
    "MS:1000045": "collision_energy",
    "MS:1000044": "fragmentation_method",
    "MS:1000511": "ms_level",
    "MS:1000031": "instrument",
    "MS:1003059": "number of peaks",
}
_UNIT, _SET_NAME = "UO:0000000", "MS:1003212"
_OTHER_NAME, _OTHER_VALUE = "MS:1003275", "MS:1003276"
_UNITS = {"electronvolt": "eV", "percent": "%"}
_PRECURSORS = {"precursor_mz", "selected ion m/z"}
_THEORETICAL_MZ = "theoretical monoisotopic m/z"

_Attribute = tuple[str | None, str, str, str]  # its group, accession, name and value
_Sets = dict[tuple[str, str], list[_Attribute]]  # by kind of section, and name


@dataclass
class _Entry:
    line: int
    key: str
    sections: list[tuple[str, list[_Attribute]]] = field(default_factory=list)
    peaks: list[list[str]] = field(default_factory=list)
    fault: str | None = None


def read(path: Path) -> Iterator[Records]:
    """The spectra of a library, each with the attributes of its first analyte."""
    return batches(path, _records(path))


def _records(path: Path) -> Iterator[Record]:
    sets: _Sets = {}
    entry: _Entry | None = None
    attributes: list[_Attribute] = []  # of the section that is being read
    in_peaks = False
    for number, line in numbered_lines(path):
        line = line.strip()
        if not line or line.startswith("#"):
            continue
        if line.startswith("<") and (section := _SECTION.fullmatch(line)):
            is_set, kind, name = section[1], section[2].lower(), section[3] or ""
            attributes, in_peaks = [], kind == "peaks"
            if is_set:
                sets[kind, name] = attributes
                continue
            if kind in ("spectrum", "cluster", "mzspeclib"):
                if entry:
                    yield _record(entry, sets, is_last=False)
                entry = _Entry(number, name) if kind == "spectrum" else None
            if entry:
                entry.sections.append((kind, attributes))
        elif entry and in_peaks:
            entry.peaks.append(line.split(None, 2)[:2])
        elif attribute := _ATTRIBUTE.fullmatch(line):
            attributes.append((attribute[1], attribute[2], attribute[3], attribute[4].strip('"')))
        elif entry and not entry.fault:
            entry.fault = f"line {number} ({line[:40]!r}) is not an attribute"
    if entry:
        yield _record(entry, sets, is_last=True)


def _record(entry: _Entry, sets: _Sets, is_last: bool) -> Record:
    place, fields = f"line {entry.line}", {"id": entry.key}
    for kind in ("analyte", "spectrum"):
        if found := [attributes for each, attributes in entry.sections if each == kind]:
            names = ["all", *(value for _, term, _, value in found[0] if term == _SET_NAME)]
            for attributes in (*(sets.get((kind, name), []) for name in names), found[0]):
                fields |= _fields(attributes)
    if not fields.keys() & _PRECURSORS and _THEORETICAL_MZ in fields:
        fields["precursor_mz"] = fields.pop(_THEORETICAL_MZ)
    declared, found_peaks = fields.pop("number of peaks", ""), len(entry.peaks)
    due = int(declared) if declared.isdecimal() else max(found_peaks, 1)
    if is_last and found_peaks < due:
        return Record(place, fields, reason=f"{CUT_OFF} inside it")
    if "decoy" in fields.get("spectrum origin type", ""):
        return Record(place, fields, reason=DECOY)
    mz = [peak[0] for peak in entry.peaks]
    intensity = [peak[1] for peak in entry.peaks if len(peak) > 1]
    notes = (MISCOUNTED,) if found_peaks and found_peaks != due else ()
    return Record(place, fields, mz, intensity, entry.fault, notes)


def _fields(attributes: list[_Attribute]) -> dict[str, str]:
    """A group joins a value to its unit, or the name of a field of one's own to its value."""
    grouped = {(group, term): value for group, term, _, value in attributes if group}
    fields: dict[str, str] = {}
    for group, term, name, value in attributes:
        if term in (_UNIT, _SET_NAME, _OTHER_NAME):
            continue
        key = _KEYS.get(term, name)
        if term == _OTHER_VALUE:
            key = grouped.get((group or "", _OTHER_NAME), name)
        if unit := grouped.get((group or "", _UNIT)):
            value = f"{value} {_UNITS.get(unit, unit)}"
        fields[key] = f"{fields[key]}; {value}" if key in fields else value
    return fields
