"""mzML 1.1. Terms are known by their accessions, so no ontology is needed."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from lxml import etree

from spectile.arrays import Array
from spectile.errors import InputError
from spectile.formats.readers.records import Record, Records, batches
from spectile.formats.readers.xml_elements import Element, check_count, unpack, xml_records

Terms = dict[str, dict[str, str]]  # a cvParam's attributes, by accession

_VALUES = {
    "MS:1000511": "ms_level",
    "MS:1000796": "title",
    "MS:1000512": "filter_string",
    "MS:1000744": "precursor_mz",
    "MS:1000827": "isolation_window_target_mz",
    "MS:1000041": "charge",
    "MS:1000042": "precursor_intensity",
    "MS:1000045": "collision_energy",
    "MS:1000285": "total_ion_current",
    "MS:1000927": "ion_injection_time",
    "MS:1002476": "drift_time",
    "MS:1002815": "inverse_reduced_ion_mobility",
}
_FLAGS = {
    "MS:1000579": ("ms_level", "1"),
    "MS:1000130": ("polarity", "positive"),
    "MS:1000129": ("polarity", "negative"),
    "MS:1000127": ("peak_type", "centroid"),
    "MS:1000128": ("peak_type", "profile"),
    "MS:1000133": ("fragmentation_method", "CID"),
    "MS:1000422": ("fragmentation_method", "HCD"),
    "MS:1000598": ("fragmentation_method", "ETD"),
}
_SOURCES = {"MS:1000389": "EI", "MS:1000073": "ESI", "MS:1000398": "ESI", "MS:1000070": "APCI"}
_SECONDS = {"UO:0000010": 1, "UO:0000031": 60, "MS:1000038": 60, "UO:0000028": 0.001}
_TYPES = {"MS:1000521": "<f4", "MS:1000523": "<f8", "MS:1000519": "<i4", "MS:1000522": "<i8"}
_NUMPRESS = {"MS:1002312": "linear", "MS:1002313": "pic", "MS:1002314": "slof"}
_ZLIB_NUMPRESS = {"MS:1002746": "linear", "MS:1002747": "pic", "MS:1002748": "slof"}
# pynumpress aborts the process on an array that ends inside a number, so the layout is checked
# first, in hexadecimal digits. An integer's first digit says how many more follow.
_INTEGERS = "(?:8|0.{8}|" + "|".join(f"[{n:x}{n + 8:x}].{{{8 - n}}}" for n in range(1, 8)) + ")*+0?"
_NUMPRESS_LAYOUTS = {
    "pic": _INTEGERS,
    "linear": ".{16}|.{24}|.{32}" + _INTEGERS,
    "slof": ".{16}(?:.{4})*+",
}
_ZLIB, _UNCOMPRESSED = "MS:1000574", "MS:1000576"
_MZ, _INTENSITY, _TIME = "MS:1000514", "MS:1000515", "MS:1000016"


def read(path: Path) -> Iterator[Records]:
    """The spectra of an mzML file."""
    groups: dict[str, Terms] = {}
    shared: dict[str, str] = {}

    def record_of(element: Element) -> Record | None:
        tag = etree.QName(element)
        if "0.9" in (tag.namespace or ""):
            raise InputError(f"{path} is a draft of mzML from before 1.0. Convert it to mzML 1.1.")
        if tag.localname == "referenceableParamGroup":
            groups[element.get("id")] = _terms(element, {})
        elif tag.localname == "source":
            shared.update(
                ("ionization", _SOURCES[t]) for t in _terms(element, groups) if t in _SOURCES
            )
        elif tag.localname == "spectrum":
            return _spectrum(element, groups, shared)
        return None

    tags = ["referenceableParamGroup", "source", "spectrum", "chromatogram"]
    return batches(path, xml_records(path, tags, record_of))


def _terms(element: Element, groups: dict[str, Terms]) -> Terms:
    """The terms below an element. The first of a kind counts: MS3 lists its own precursor first."""
    terms: Terms = {}
    for child in element.iter("{*}cvParam", "{*}referenceableParamGroupRef"):
        if (accession := child.get("accession")) is None:
            terms = groups.get(child.get("ref"), {}) | terms
        elif accession not in terms:
            terms[accession] = dict(child.attrib)
    return terms


def _spectrum(element: Element, groups: dict[str, Terms], shared: dict[str, str]) -> Record:
    terms, place = _terms(element, groups), f"line {element.sourceline}"
    fields = {"id": element.get("id"), **shared}
    fields.update(flag for term, flag in _FLAGS.items() if term in terms)
    fields.update((key, terms[term].get("value")) for term, key in _VALUES.items() if term in terms)
    fields.setdefault("precursor_mz", fields.get("isolation_window_target_mz"))
    arrays: dict[str, Array] = {}
    try:
        if time := terms.get(_TIME):
            fields.update(_retention_time(time))
        for array in element.iter("{*}binaryDataArray"):
            own = _terms(array, groups)
            for kind in own.keys() & {_MZ, _INTENSITY}:
                arrays[kind] = _decode(array.findtext("{*}binary"), own)
                declared = array.get("arrayLength", element.get("defaultArrayLength"))
                check_count(declared, len(arrays[kind]))
    except ValueError as error:
        return Record(place, fields, reason=str(error))
    if arrays and _MZ not in arrays:
        return Record(place, fields, reason="it is not a mass spectrum: it has no m/z array")
    return Record(place, fields, arrays.get(_MZ, ()), arrays.get(_INTENSITY, ()))


def _retention_time(term: dict[str, str]) -> dict[str, object]:
    text = term.get("value", "")
    try:
        return {"retention_time": float(text) * _SECONDS[term.get("unitAccession", "")]}
    except (KeyError, ValueError):
        return {"scan_start_time": f"{text} {term.get('unitName', '')}"}


def _decode(text: str | None, terms: Terms) -> Array:
    methods = _NUMPRESS | _ZLIB_NUMPRESS
    for accession, term in terms.items():
        if "compression" in term.get("name", "") and accession not in (
            *methods,
            _ZLIB,
            _UNCOMPRESSED,
        ):
            raise ValueError(f"it uses {term['name']}; convert the file with zlib instead")
    data = unpack(text, compressed=bool(terms.keys() & {_ZLIB, *_ZLIB_NUMPRESS}))
    for accession in terms.keys() & methods.keys():
        return _numpress(data, methods[accession])
    dtype = next((dtype for accession, dtype in _TYPES.items() if accession in terms), None)
    if dtype is None or len(data) % np.dtype(dtype).itemsize:
        raise ValueError("its packed peaks do not have the number type that it states")
    return np.frombuffer(data, dtype)


def _numpress(data: bytes, method: str) -> Array:
    import pynumpress

    if not data:
        return np.empty(0)
    if not re.fullmatch(_NUMPRESS_LAYOUTS[method], data.hex()):
        raise ValueError("its Numpress peaks are damaged")
    return np.asarray(getattr(pynumpress, f"decode_{method}")(np.frombuffer(data, np.uint8).copy()))
