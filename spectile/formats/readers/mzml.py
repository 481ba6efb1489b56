"""mzML 1.1. Terms are known by their accessions, so no ontology is needed."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from lxml import etree

from spectile.arrays import Array
from spectile.errors import InputError
from spectile.formats.readers.packed_arrays import mzml_array
from spectile.formats.readers.records import NO_MASS_SPECTRUM, Record, Records, batches
from spectile.formats.readers.xml_elements import Element, xml_records

Terms = dict[str, dict[str, str]]  # a cvParam's attributes, by accession

_VALUES = {
    "MS:1000511": "ms_level",
    "MS:1000796": "title",
    "MS:1000512": "filter_string",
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
    # A converter that picks peaks may leave the older term standing, so centroid comes last.
    "MS:1000128": ("peak_type", "profile"),
    "MS:1000127": ("peak_type", "centroid"),
    "MS:1000133": ("fragmentation_method", "CID"),
    "MS:1000433": ("fragmentation_method", "CID"),
    "MS:1002472": ("fragmentation_method", "CID"),
    "MS:1000422": ("fragmentation_method", "HCD"),
    "MS:1002481": ("fragmentation_method", "HCD"),
    "MS:1000598": ("fragmentation_method", "ETD"),
    "MS:1003294": ("fragmentation_method", "EAD"),
    "MS:1003246": ("fragmentation_method", "UVPD"),
}
_SOURCES = {
    "MS:1000389": "EI",
    "MS:1000071": "CI",
    "MS:1000073": "ESI",
    "MS:1000397": "ESI",
    "MS:1000398": "ESI",
    "MS:1000070": "APCI",
    "MS:1000382": "APPI",
    "MS:1000075": "MALDI",
}
# Spectra of light, which detectors beside the mass spectrometer add to a run.
_OPTICAL = {"MS:1000620", "MS:1000804", "MS:1000805", "MS:1000806"}
_SECONDS = {"UO:0000010": 1, "UO:0000031": 60, "MS:1000038": 60, "UO:0000028": 0.001}
_MZ, _INTENSITY, _TIME = "MS:1000514", "MS:1000515", "MS:1000016"
_SELECTED_ION, _OLD_SELECTED_ION = "MS:1000744", "MS:1000040"
_WINDOW = ("MS:1000827", "MS:1000828", "MS:1000829")  # its target, and how far below and above
_OUTSIDE_WINDOW = "have a selected ion outside the isolation window, whose centre was taken instead"


@dataclass
class _Header:
    """What a file says once, for its spectra to refer to."""

    groups: dict[str, Terms] = field(default_factory=dict)
    instruments: dict[str, dict[str, str]] = field(default_factory=dict)

    def instrument_of(self, spectrum: Element) -> dict[str, str]:
        """The fields of the scan's own configuration, or else of the run's, or else the first."""
        names = [scan.get("instrumentConfigurationRef") for scan in spectrum.iter("{*}scan")]
        runs = spectrum.iterancestors("{*}run")
        names += [run.get("defaultInstrumentConfigurationRef") for run in runs]
        known = (name for name in (*names, *self.instruments) if name in self.instruments)
        return self.instruments.get(next(known, ""), {})


def read(path: Path) -> Iterator[Records]:
    """The spectra of an mzML file."""
    header = _Header()
    met: set[str] = set()

    def record_of(element: Element) -> Record | None:
        tag = etree.QName(element)
        met.add(tag.localname)
        if "0.9" in (tag.namespace or ""):
            raise InputError(f"{path} is a draft of mzML from before 1.0. Convert it to mzML 1.1.")
        if tag.localname == "referenceableParamGroup":
            header.groups[element.get("id")] = _terms(element, {})
        elif tag.localname == "instrumentConfiguration":
            header.instruments[element.get("id")] = _instrument(element, header.groups)
        elif tag.localname == "spectrum":
            return _spectrum(element, header)
        return None

    tags = ["referenceableParamGroup", "instrumentConfiguration", "spectrum", "chromatogram"]
    yield from batches(path, xml_records(path, tags, record_of))
    if "chromatogram" in met and "spectrum" not in met:
        raise InputError(
            f"{path} holds only chromatograms, as an SRM run does, and no spectra. "
            "Use a run with full fragment scans."
        )


def _terms(element: Element, groups: dict[str, Terms]) -> Terms:
    """The terms below an element. The first of a kind counts."""
    terms: Terms = {}
    for child in element.iter("{*}cvParam", "{*}referenceableParamGroupRef"):
        if (accession := child.get("accession")) is None:
            terms = groups.get(child.get("ref"), {}) | terms
        elif accession not in terms:
            terms[accession] = dict(child.attrib)
    return terms


def _instrument(configuration: Element, groups: dict[str, Terms]) -> dict[str, str]:
    """Its model, its analysers in order, and its ionisation."""

    def names(element: Element) -> list[str]:
        # A term with a value is a property, such as a serial number or a resolution.
        terms = _terms(element, groups).values()
        return [term["name"] for term in terms if term.get("name") and not term.get("value")]

    analysers = [name for part in configuration.iter("{*}analyzer") for name in names(part)[:1]]
    sources = [_SOURCES[term] for term in _terms(configuration, groups) if term in _SOURCES]
    etree.strip_elements(configuration, "{*}componentList")
    models = [name for name in names(configuration) if not name.startswith("instrument ")]
    return {
        "instrument": next(iter(models), ""),
        "mass_analyzer": ", ".join(analysers),
        "ionization": next(iter(sources), ""),
    }


def _spectrum(element: Element, header: _Header) -> Record:
    _drop_other_ions(element)
    terms, place = _terms(element, header.groups), f"line {element.sourceline}"
    fields: dict[str, object] = {"id": element.get("id"), **header.instrument_of(element)}
    fields.update(flag for term, flag in _FLAGS.items() if term in terms)
    fields.update((key, terms[term].get("value")) for term, key in _VALUES.items() if term in terms)
    precursor, notes = _precursor(terms)
    fields.update(precursor)
    if time := terms.get(_TIME):
        fields.update(_retention_time(time))
    if terms.keys() & _OPTICAL:
        return Record(place, fields, reason=f"{NO_MASS_SPECTRUM}, but one of light")
    arrays: dict[str, Array] = {}
    try:
        for array in element.iter("{*}binaryDataArray"):
            own = _terms(array, header.groups)
            for kind in own.keys() & {_MZ, _INTENSITY}:
                length = array.get("arrayLength", element.get("defaultArrayLength", ""))
                arrays[kind] = mzml_array(array.findtext("{*}binary"), own, length)
    except ValueError as error:
        return Record(place, fields, reason=str(error))
    if arrays and _MZ not in arrays:
        return Record(place, fields, reason=f"{NO_MASS_SPECTRUM}: it has no m/z array")
    return Record(place, fields, arrays.get(_MZ, ()), arrays.get(_INTENSITY, ()), notes=notes)


def _drop_other_ions(spectrum: Element) -> None:
    """Leave only the ion that was fragmented last, so that it takes no term from another.

    An MS3 scan lists its own precursor first, unless each precursor states its level.
    """

    def level(precursor: Element) -> str:
        stated = precursor.find(".//{*}userParam[@name='ms level']")
        return "" if stated is None else str(stated.get("value"))

    precursors = sorted(spectrum.iter("{*}precursor"), key=level, reverse=True)
    ions = list(precursors[0].iter("{*}selectedIon")) if precursors else []
    for other in (*precursors[1:], *ions[1:], *spectrum.iter("{*}product")):
        other.clear()


def _precursor(terms: Terms) -> tuple[dict[str, object], tuple[str, ...]]:
    """The fields for the precursor's m/z, and any note about it."""
    written = terms.get(_SELECTED_ION, terms.get(_OLD_SELECTED_ION, {})).get("value")
    selected = _number(written)
    target, below, above = (_number(terms.get(term, {}).get("value")) for term in _WINDOW)
    if not target:
        return {"precursor_mz": written}, ()
    if not selected:
        return {"precursor_mz": target}, ()
    if below and above and not target - below <= selected <= target + above:
        # The instrument took another ion for the first isotope, and the charge is that ion's.
        fields = {"precursor_mz": target, "selected_ion_mz": written, "charge": None}
        return dict(fields), (_OUTSIDE_WINDOW,)
    return {"precursor_mz": written}, ()


def _number(text: str | None) -> float:
    """0 where there is none, as in the files themselves."""
    try:
        return max(0.0, float(text or 0))
    except ValueError:
        return 0.0


def _retention_time(term: dict[str, str]) -> dict[str, object]:
    text = term.get("value", "")
    try:
        return {"retention_time": float(text) * _SECONDS[term.get("unitAccession", "")]}
    except (KeyError, ValueError):
        return {"scan_start_time": f"{text} {term.get('unitName', '')}"}
