"""A validator of mzTab-M 2.0 that takes its fields from the specification's own text.

The reference validator, jmzTab-M, is a Java program that no Python registry carries.
"""

import csv
import re
from collections import defaultdict
from typing import NamedTuple
from urllib.parse import urlsplit

HEADS = {"SMH": "SML", "SFH": "SMF", "SEH": "SME"}
SAME_LENGTH = "chemical_formula smiles inchi chemical_name uri theoretical_neutral_mass".split()  # noqa: SIM905


class Field(NamedTuple):
    name: str
    pattern: str
    type: str
    required: bool
    regex: str | None


def read_specification(path):
    """The fields of MTD, SML, SMF and SME, each in order."""
    sections = re.split(r"(?m)^=== ", path.read_text("utf-8"))[2:6]
    return {
        kind: [_field(text) for text in re.split(r"(?m)^==== ", section)[1:]]
        for kind, section in zip(["MTD", *HEADS.values()], sections, strict=True)
    }


def _field(text):
    name = text.split("\n")[0].strip()
    pattern = re.escape(name).replace(r"\[1\-n\]", r"\[[1-9]\d*\]")
    if name.startswith("opt_"):
        pattern = r"opt_(global|(assay|study_variable|ms_run)\[\d+\])_[\w\-\[\]:]+"
    kind = re.search(r"\*Type:?\* a?\|\s*(.*)", text)[1].strip()
    required = re.search(r"\*Mandatory\* \|\s*True|Nullable:\* \|\*FALSE", text)
    regex = re.search(r"(?m)^(\\\[\\d\*M.*)$", text)
    return Field(name, pattern, kind, bool(required), regex and regex[1])


def validate(path, specification):
    """The metadata and the rows of each table. AssertionError says which rule a file breaks."""
    lines = [line.split("\t") for line in path.read_text("utf-8").split("\n")]
    kinds = " ".join(cells[0] or "_" for cells in lines if cells[0] != "COM")
    assert re.fullmatch(r"(MTD )+(_ )+SMH (SML )*(_ )+SFH (SMF )*(_ )+SEH (SME )*_", kinds), "order"
    assert all(len(cells) == 3 for cells in lines if cells[0] == "MTD"), "cells of the metadata"
    pairs = [cells[1:] for cells in lines if cells[0] == "MTD"]
    metadata = dict(pairs)
    assert len(metadata) == len(pairs), "a repeated key"
    counts = _check_metadata(metadata, specification["MTD"])
    tables = {}
    for head, kind in HEADS.items():
        [header] = [cells[1:] for cells in lines if cells[0] == head]
        fields = _check_header(header, specification[kind], counts)
        rows = [cells[1:] for cells in lines if cells[0] == kind]
        for row in rows:
            assert len(row) == len(header), f"cells of {kind} {row[0]}"
            for field, cell in zip(fields, row, strict=True):
                _check_value(field, cell, metadata)
        tables[kind] = [dict(zip(header, row, strict=True)) for row in rows]
    _check_references(metadata, tables)
    return metadata, tables


def _check_metadata(metadata, fields):
    assert metadata["mzTab-version"] == "2.0.0-M"
    families = list(dict.fromkeys(field.name.split("[")[0] for field in fields))
    places, numbers = [], defaultdict(set)
    for key, value in metadata.items():
        matching = [field for field in fields if re.fullmatch(field.pattern, key)]
        assert matching, f"unknown key {key}"
        _check_value(matching[0]._replace(required=matching[0].type != "URI"), value, metadata)
        family, number = re.match(r"([^\[]+)(?:\[(\d+)\])?", key).groups()
        places.append((families.index(family), int(number or 0), fields.index(matching[0])))
        numbers[family].add(int(number or 0))
        for reference in re.findall(r"(?:assay|ms_run)\[\d+\]", value):
            assert reference in metadata or f"{reference}-location" in metadata, f"no {reference}"
    assert places == sorted(places), "order of the metadata"
    for field in (field for field in fields if field.required):
        for number in range(1, max(*numbers[field.name.split("[")[0]], 1, 1) + 1):
            key = field.name.replace("[1-n]", f"[{number}]", 1).replace("[1-n]", "[1]")
            assert key in metadata, f"{key} is mandatory"
    return {family: len(found) for family, found in numbers.items()}


def _check_header(header, fields, counts):
    expected = []
    for field in fields[:-1]:
        count = next((n for family, n in counts.items() if f"{family}[" in field.name), 1)
        expected += [(field.name.replace("1-n", str(i + 1)), field) for i in range(count)]
    assert header[: len(expected)] == [name for name, _ in expected], "columns"
    optional = header[len(expected) :]
    assert all(re.fullmatch(fields[-1].pattern, name) for name in optional), "optional columns"
    return [field for _, field in expected] + [fields[-1]] * len(optional)


def _check_value(field, cell, metadata):
    assert cell.strip(), f"{field.name} is empty"
    assert cell != "null" or not field.required, f"{field.name} may not be null"
    is_list = "list" in field.type.lower() or "..." in field.type
    for item in map(str.strip, cell.split("|") if is_list else [cell]):
        if item != "null":
            assert _is_of_type(field, item, metadata), f"{field.name}: {item} is no {field.type}"


def _is_of_type(field, item, metadata):
    if field.regex:
        return re.fullmatch(field.regex, item)
    if field.type.startswith(("Integer", r"\{SM")):
        return re.fullmatch(r"\d+", item)
    if field.type.startswith("Double"):
        return re.fullmatch(r"-?\d+(\.\d+)?", item)
    if field.type.startswith("URI"):
        return urlsplit(item).scheme and re.fullmatch(r"[\w\-.~:/?#@!$&'()*+,;=%]+", item, re.A)
    if field.type.startswith("Param"):
        parts = next(csv.reader([item[1:-1]], skipinitialspace=True))
        labels = {value for key, value in metadata.items() if key.endswith("-label")}
        is_known = parts[0] in labels and parts[1].startswith(f"{parts[0]}:")
        is_own = not parts[0] and not parts[1]
        return item[0] + item[-1] == "[]" and len(parts) == 4 and parts[2] and (is_known or is_own)
    return True


def _items(cell):
    return [] if cell == "null" else cell.split("|")


def _check_references(metadata, tables):
    ids = {kind: {row[f"{kind}_ID"] for row in rows} for kind, rows in tables.items()}
    assert all(len(ids[kind]) == len(rows) for kind, rows in tables.items()), "a repeated id"
    prefixes = tuple(f"{value}:" for key, value in metadata.items() if key.endswith("-prefix"))
    measures = {value for key, value in metadata.items() if key.startswith("id_confidence")}
    for row in tables["SML"]:
        assert set(row["SMF_ID_REFS"].split("|")) <= ids["SMF"], "SMF_ID_REFS"
        count = len(_items(row["database_identifier"]))
        assert all(len(_items(row[name])) in (0, count) for name in SAME_LENGTH), "list lengths"
        assert row["reliability"] in ("1", "2", "3", "4"), "reliability"
        assert row["best_id_confidence_measure"] in {*measures, "null"}, "undeclared measure"
    for row in tables["SMF"]:
        references = _items(row["SME_ID_REFS"])
        assert set(references) <= ids["SME"], "SME_ID_REFS"
        codes = ("1", "2", "3") if len(references) > 1 else ("null",)
        assert row["SME_ID_REF_ambiguity_code"] in codes, "ambiguity code"
    for row in tables["SML"] + tables["SME"]:
        assert all(i.startswith(prefixes) for i in _items(row["database_identifier"])), "prefix"
    for row in tables["SME"]:
        run = re.fullmatch(r"(ms_run\[\d+\]):\w+=.+", row["spectra_ref"])
        assert run, "spectra_ref"
        assert f"{run[1]}-location" in metadata, "spectra_ref"
        assert min(int(row["rank"]), int(row["charge"])) >= 1, "rank and charge"
