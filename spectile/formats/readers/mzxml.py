"""mzXML, with flat or nested scans."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from lxml import etree

from spectile.formats.readers.packed_arrays import check_count, unpack
from spectile.formats.readers.records import Record, Records, batches
from spectile.formats.readers.xml_elements import Element, xml_records

_SCAN = {
    "num": "scan",
    "msLevel": "ms_level",
    "polarity": "polarity",
    "retentionTime": "rt",
    "collisionEnergy": "collision_energy",
    "filterLine": "filter_string",
    "totIonCurrent": "total_ion_current",
}
_PRECURSOR = {
    "precursorCharge": "charge",
    "precursorIntensity": "precursor_intensity",
    "activationMethod": "fragmentation_method",
}
_INSTRUMENT = {
    "msModel": "instrument",
    "msIonisation": "ionization",
    "msMassAnalyzer": "mass_analyzer",
}
_PEAK_TYPES = {"0": "profile", "false": "profile", "1": "centroid", "true": "centroid"}


def read(path: Path) -> Iterator[Records]:
    """The scans of an mzXML file."""
    instruments: dict[str | None, dict[str, str]] = {}  # by id; None is the first
    processing: dict[str, str] = {}

    def record_of(element: Element) -> Record | None:
        tag = etree.QName(element).localname
        if tag == "msInstrument":
            parts = {key: element.find(f"{{*}}{part}") for part, key in _INSTRUMENT.items()}
            fields = {key: part.get("value") for key, part in parts.items() if part is not None}
            instruments[element.get("msInstrumentID") or element.get("id")] = fields
            instruments.setdefault(None, fields)
        elif tag == "dataProcessing":
            processing.update(_peak_type(element))
        # A scan's peaks come before the scans nested in it, which keeps the file's order.
        elif tag == "peaks":
            if (scan := element.getparent()) is None:
                return None
            instrument = instruments.get(scan.get("msInstrumentID")) or instruments.get(None, {})
            return _scan(scan, element, instrument | processing | _peak_type(scan))
        elif element.find("{*}peaks") is None:
            return Record(f"line {element.sourceline}", {"scan": element.get("num")})
        return None

    tags = ["msInstrument", "dataProcessing", "peaks", "scan"]
    return batches(path, xml_records(path, tags, record_of))


def _peak_type(element: Element) -> dict[str, str]:
    peak_type = _PEAK_TYPES.get(element.get("centroided"))
    return {"peak_type": peak_type} if peak_type else {}


def _scan(scan: Element, peaks: Element, shared: dict[str, str]) -> Record:
    place = f"line {scan.sourceline}"
    fields = shared | {key: scan.get(attribute) for attribute, key in _SCAN.items()}
    if (precursor := scan.find("{*}precursorMz")) is not None:
        fields["precursor_mz"] = precursor.text
        fields.update((key, precursor.get(attribute)) for attribute, key in _PRECURSOR.items())
    try:
        if peaks.get("contentType", "m/z-int") != "m/z-int":
            raise ValueError("its peaks are not stored as m/z and intensity pairs")
        data = unpack(peaks.text, "zlib" if peaks.get("compressionType") == "zlib" else None)
        width = 8 if peaks.get("precision") == "64" else 4
        pairs = np.frombuffer(data, f">f{width}", len(data) // (2 * width) * 2).reshape(-1, 2)
        if scan.get("peaksCount") == "0":  # some writers then store one pair of zeros
            pairs = pairs[:0]
        check_count(scan.get("peaksCount"), len(pairs))
    except ValueError as error:
        return Record(place, fields, reason=str(error))
    return Record(place, fields, pairs[:, 0], pairs[:, 1])
