"""Settings files: a method as TOML, and a list of library ids."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w

from spectile.errors import InputError, check_version, unknown_name
from spectile.formats.files import read_text
from spectile.matching.methods import AUTO, settings_for
from spectile.parameters import PARAMETERS, canonical_name, checked
from spectile.replacing import replacing

VERSION = 1


def write_config(settings: Mapping[str, Any], path: Path) -> None:
    # TOML has no null, and leaving a setting out would bring back its default.
    values = {name: "none" if value is None else value for name, value in settings.items()}
    with replacing(path) as draft:
        draft.write_text(tomli_w.dumps({"format_version": VERSION, **values}), "utf-8")


def read_config(path: Path) -> dict[str, Any]:
    """`similarity` and any settings. A file of ids is looked for beside the settings file."""
    try:
        settings = {canonical_name(k): v for k, v in tomllib.loads(read_text(path)).items()}
    except tomllib.TOMLDecodeError as error:
        raise InputError(f'{path}: {error}. Write lines such as tolerance = "10ppm".') from None
    check_version(path, settings.pop("format_version", VERSION), VERSION)
    settings = _with_ids(settings, path.parent)
    try:
        for name, value in settings.items():
            if name not in (*PARAMETERS, "similarity"):
                raise unknown_name("setting", name, [*PARAMETERS, "similarity"])
            checked(name, value, str if name == "similarity" else None)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return settings


def _with_ids(settings: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    ids = settings.get("library_ids")
    if not isinstance(ids, str) or ids.lower() == "none":
        return dict(settings)
    # A spreadsheet ends each line with a separator for each empty column.
    lines = (line.strip().rstrip(",;") for line in read_text(folder / ids).splitlines())
    return {**settings, "library_ids": [line.strip('"') for line in lines if line]}


def gather_settings(
    similarity: str | None, config: str | None, given: Mapping[str, Any] | None
) -> tuple[str, dict[str, Any]]:
    """The similarity's name and its settings: a settings file's, and over them those given."""
    settings = (read_config(Path(config)) if config else {}) | _with_ids(given or {}, Path())
    named = str(settings.pop("similarity", AUTO))
    return similarity or named, settings


def gather_methods(
    similarities: Sequence[str], configs: Sequence[str], given: Mapping[str, Any]
) -> dict[str, tuple[str, dict[str, Any]]]:
    """A request for each similarity and each settings file, under a title; `auto` if none."""
    names = [canonical_name(name) for listed in similarities for name in listed.split(",")]
    requests = {config: gather_settings(None, config, given) for config in configs}
    for name in names or ([] if configs else [AUTO]):
        requests[name] = gather_settings(name, None, given)
    used = [name for name, _ in requests.values()]
    return {title: (name, settings_for(name, own, used)) for title, (name, own) in requests.items()}
