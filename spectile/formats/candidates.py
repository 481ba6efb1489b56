"""Candidate structures: one list for all queries, or a list for each."""

from pathlib import Path

import orjson

from spectile.errors import InputError
from spectile.formats.delimited import find_header, read_delimited
from spectile.formats.files import read_text
from spectile.metadata import is_alias

EVERY_QUERY = ""


def read_candidates(path: Path) -> dict[str, list[str]]:
    """SMILES under a query's SMILES or id, as in MassSpecGym's JSON, or under EVERY_QUERY."""
    text = read_text(path).strip()
    # A SMILES may start with a bracket too.
    is_json = text.startswith("{") or (text.startswith("[") and text[1:99].lstrip().startswith('"'))
    if is_json or path.suffix.lower() == ".json":
        lists = _from_json(path, text)
    else:
        lists = {EVERY_QUERY: _from_lines(path, text)}
    if not any(lists.values()):
        raise InputError(f"{path} lists no candidate.")
    return lists


def _from_json(path: Path, text: str) -> dict[str, list[str]]:
    try:
        content = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from None
    lists: dict[str, list[str]] = content if isinstance(content, dict) else {EVERY_QUERY: content}
    for key, listed in lists.items():
        if not isinstance(listed, list) or not all(isinstance(item, str) for item in listed):
            raise InputError(f"{path}: the entry {key[:80]!r} is not a list of SMILES.")
    return lists


def _smiles_columns(names: list[str]) -> list[str]:
    return [name for name in names if is_alias(name, "smiles")]


def _from_lines(path: Path, text: str) -> list[str]:
    """A table with a `smiles` column, or a SMILES at the start of each line."""

    def is_header(names: list[str]) -> bool:
        return bool(_smiles_columns(names))

    if find_header(text, is_header):
        table = read_delimited(path, is_header, "`smiles`")
        cells = table[_smiles_columns(table.columns)[0]].drop_nulls().to_list()
    else:
        cells = [line for line in text.split("\n") if not line.startswith("#")]
    words = [cell.split()[0] for cell in cells if cell.strip()]
    words = [w if w.startswith("InChI=") else w.replace(";", ",").split(",")[0] for w in words]
    return [word.strip('"') for word in words if word and not is_alias(word, "smiles")]
