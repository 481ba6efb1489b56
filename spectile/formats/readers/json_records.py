"""JSON from GNPS, MoNA, matchms and mzmine: an array of records, or a record a line."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

from spectile.formats.files import text_pieces
from spectile.formats.readers.records import CUT_OFF, Record, Records, batches
from spectile.metadata import field_of, squash

_PAIRS = ("peaksjson", "peaks", "spectrum")
_LISTS = {"mz": "mz", "mzs": "mz", "mzarray": "mz"}
_LISTS |= dict.fromkeys(["intensity", "intensities", "intensityarray"], "intensity")
_BETWEEN = re.compile(r"[\s,\[\]]*")


def read(path: Path) -> Iterator[Records]:
    """The records of a JSON file."""
    return batches(path, _records(path))


def _records(path: Path) -> Iterator[Record]:
    """Decode a record at a time, because public libraries run to many gigabytes."""
    decoder, pieces = json.JSONDecoder(strict=False), text_pieces(path)
    text, place, lines_before, count, depth = "", 0, 0, 0, 0
    while True:
        gap = _BETWEEN.match(text, place)
        assert gap  # the pattern matches the empty string
        depth, place = depth + gap[0].count("[") - gap[0].count("]"), gap.end()
        try:
            item, place = decoder.raw_decode(text, place)
        except (ValueError, RecursionError) as error:
            # Pieces end at line ends, so a record that is merely incomplete fails at the end.
            position = getattr(error, "pos", place)
            incomplete = position >= len(text) or str(error).startswith("Unterminated")
            more = _at_least(pieces, len(text) - place) if incomplete else ""
            if more:
                lines_before += text.count("\n", 0, place)
                text, place = text[place:] + more, 0
                continue
            line = lines_before + text.count("\n", 0, position) + 1
            problem = getattr(error, "msg", "nested too deeply")
            if incomplete:
                if place < len(text) or depth > 0:
                    yield Record(f"line {line}", reason=f"{CUT_OFF} inside it")
                return
            # The next record is taken to start on a line of its own, indented like this one.
            indent = text[text.rfind("\n", 0, place) + 1 : place].lstrip("[")
            opening = "\n" + (indent if indent.isspace() else "") + "{"
            while (found := text.find(opening, place)) < 0 and (
                more := _at_least(pieces, len(text))
            ):
                text += more
            rest = "" if found >= 0 else ", and nothing after it could be read"
            yield Record(f"line {line}", reason=f"it is not valid JSON ({problem}){rest}")
            if found < 0:
                return
            place = found
            continue
        for entry in _entries(item):
            count += 1
            yield _record(f"record {count}", entry)


def _at_least(pieces: Iterator[str], size: int) -> str:
    taken = []
    for piece in pieces:
        taken.append(piece)
        if (size := size - len(piece)) < 0:
            break
    return "".join(taken)


def _entries(item: Any) -> list[Any]:
    """The item, or the records inside a wrapper such as `{"spectra": [...]}`."""
    if isinstance(item, dict) and not any(squash(key) in (*_PAIRS, *_LISTS) for key in item):
        for key in ("spectra", "data", "records"):
            if isinstance(item.get(key), list):
                return list(item[key])
    return [item]


def _record(place: str, entry: Any) -> Record:
    if not isinstance(entry, dict):
        return Record(place, reason="it is not a JSON object")
    fields: dict[str, Any] = {}
    peaks: dict[str, Any] = {"mz": (), "intensity": ()}
    try:
        for key, value in entry.items():
            if squash(key) in _LISTS and isinstance(value, list):
                peaks[_LISTS[squash(key)]] = value
            elif squash(key) in _PAIRS and value not in (None, "N/A", "null"):
                pairs = _pairs(value)
                peaks = {"mz": [p[0] for p in pairs], "intensity": [p[1] for p in pairs]}
            elif key == "metadata" and isinstance(value, dict):
                fields.update(value)
            elif key not in ("compound", "metaData") or not isinstance(value, list):
                fields[key] = value
        fields = _mona_fields(entry) | fields
        texts = {
            k: orjson.dumps(v).decode() for k, v in fields.items() if isinstance(v, dict | list)
        }
    except (ValueError, TypeError, LookupError, AttributeError):
        names = {key: value for key, value in entry.items() if field_of(key) == "id"}
        return Record(place, names, reason="its peaks or fields are not laid out as expected")
    return Record(place, fields | texts, peaks["mz"], peaks["intensity"])


def _pairs(value: Any) -> list[Any]:
    if isinstance(value, str):
        is_json = value.lstrip().startswith("[")
        value = orjson.loads(value) if is_json else [pair.split(":") for pair in value.split()]
    if any(isinstance(pair, str) for pair in value):
        raise ValueError
    return [(p["mz"], p["intensity"]) if isinstance(p, dict) else p for p in value]


def _mona_fields(entry: dict[str, Any]) -> dict[str, Any]:
    """MoNA lists fields as names and values, for the spectrum and for its compound."""
    compounds = entry.get("compound")
    compound = compounds[0] if isinstance(compounds, list) and compounds else {}
    names = [name["name"] for name in compound.get("names") or [] if "name" in name]
    fields = {key: compound[key] for key in ("inchi", "inchiKey") if compound.get(key)}
    if names:
        fields |= {"name": names[0], "synonyms": "; ".join(names[1:])}
    items = [*(entry.get("metaData") or []), *(compound.get("metaData") or [])]
    # What the submitter gave comes before what MoNA computed.
    for item in sorted(items, key=lambda item: bool(item.get("computed"))):
        key, value = str(item["name"]), f"{item.get('value', '')} {item.get('unit') or ''}".strip()
        if key not in fields:
            fields[key] = value
        elif not field_of(key):
            fields[key] += f"; {value}"
    return fields
