"""JCAMP-DX: `##LABEL=value` lines and a table of peaks, from `##TITLE` to `##END`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from spectile.arrays import Floats
from spectile.formats.files import numbered_lines
from spectile.formats.readers.records import CUT_OFF, NO_MASS_SPECTRUM, Record, Records, batches
from spectile.metadata import squash

_TABLES = {"peaktable", "xydata", "xypoints", "datatable"}
_KEYS = {
    "title": "name",
    "names": "synonyms",
    "molform": "formula",
    "casregistryno": "cas",
    "ionizationmode": "ionization",
    "spectrometerdatasystem": "instrument",
    "spectrometertype": "mass_analyzer",
    "retentiontime": "retentiontime",  # writers differ in its unit
}
# These describe the file's layout, not the spectrum.
_LAYOUT = re.compile(
    "jcampdx|data(type|class)|[xy](units|factor)|(first|last|min|max|delta)[xy]?|npoints|blocks"
    "|blockid|ntuples|endntuples|var(name|type|form|dim)|symbol|units|factor|page|"
)


@dataclass
class _Block:
    """The labels read so far, and the lines of one table."""

    line: int
    labels: dict[str, str] = field(default_factory=dict)  # by squashed name
    written: dict[str, str] = field(default_factory=dict)  # each label as the file has it
    form: str | None = None  # of the table, such as (XY..XY)
    table: list[str] = field(default_factory=list)


def read(path: Path) -> Iterator[Records]:
    """A spectrum for each block, or for each page of a block that holds a whole run."""
    return batches(path, _records(path))


def _records(path: Path) -> Iterator[Record]:
    block: _Block | None = None
    label = ""
    for number, line in numbered_lines(path):
        line = line.partition("$$")[0].strip()
        if not line.startswith("##"):
            if block and label in _TABLES:
                block.table.append(line)
            elif block and line:
                block.labels[label] += f" {line}"
            continue
        written, _, value = line[2:].partition("=")
        label = squash(written)
        if block and label in ("title", "end", "page"):
            if block.form is not None or (label != "page" and _is_due(block)):
                yield _record(block)
            # Each page has the labels of its block.
            block = _Block(number, block.labels, block.written) if label == "page" else None
        if label == "end":
            continue
        block = block or _Block(number)
        if label in _TABLES:
            block.form = value
        else:
            block.labels[label], block.written[label] = value.strip(), written.strip(" .$")
    if block:
        yield Record(f"line {block.line}", _fields(block), reason=f"{CUT_OFF} inside it")


def _is_due(block: _Block) -> bool:
    """Whether a block should have had a table. One that only links others has none."""
    return block.labels.get("datatype", "").upper() != "LINK" and "jcampcs" not in block.labels


def _record(block: _Block) -> Record:
    place, fields = f"line {block.line}", _fields(block)
    data_type = block.labels.get("datatype", "")
    if data_type and not re.search(r"(?i)mass|\bms\b", data_type):
        return Record(place, fields, reason=f"{NO_MASS_SPECTRUM}, but {data_type[:40]!r}")
    if block.form is None:
        return Record(place, fields)
    if "XY..XY" not in block.form.upper().replace(" ", ""):
        return Record(place, fields, reason="its table is not a list of pairs, (XY..XY)")
    try:
        mz, intensity = _peaks(block)
    except ValueError:
        return Record(place, fields, reason="its table is not made of pairs of numbers")
    declared = block.labels.get("npoints", "")
    # Commas part the numbers here, so decimal commas would double the peaks.
    if declared.isdecimal() and int(declared) != len(mz):
        return Record(place, fields, reason=f"it declares {declared} peaks but holds {len(mz)}")
    return Record(place, fields, mz, intensity)


def _peaks(block: _Block) -> tuple[Floats, Floats]:
    numbers = np.array(re.findall(r"[^\s,;()]+", " ".join(block.table)), np.float64)
    mz, intensity = numbers.reshape(-1, 2).T
    of_pages = [*block.labels.get("factor", "").split(","), ""]
    mz_factor = block.labels.get("xfactor") or of_pages[0].strip() or 1
    intensity_factor = block.labels.get("yfactor") or of_pages[1].strip() or 1
    with np.errstate(all="ignore"):
        return mz * float(mz_factor), intensity * float(intensity_factor)


def _fields(block: _Block) -> dict[str, str]:
    labels = block.labels
    fields = {
        _KEYS.get(label, block.written[label]): value
        for label, value in labels.items()
        if not _LAYOUT.fullmatch(label)
    }
    if "formula" in fields:
        fields["formula"] = fields["formula"].replace(" ", "")
    if labels.get("datatype", "").upper().startswith("CONTINUOUS"):
        fields["peak_type"] = "profile"
    if time := re.fullmatch(r"(?i)T\s*=\s*(.+)", labels.get("page", "")):
        unit = re.search(r"(?i)seconds|minutes", labels.get("units", ""))
        fields["retentiontime"] = f"{time[1]} {unit[0] if unit else ''}"
    return fields
