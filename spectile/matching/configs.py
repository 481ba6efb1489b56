"""Settings files: a method as TOML, and a list of library ids."""

import tomllib
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import tomli_w

from spectile.errors import InputError, check_version, unknown_name
from spectile.formats.files import read_text
from spectile.formats.outputs import AnyPath
from spectile.matching.methods import AUTO, Layer, Method, kind_of, merged, own_settings
from spectile.parameters import PARAMETERS, canonical_name, checked
from spectile.replacing import replacing
from spectile.similarities.catalogue import similarity_named
from spectile.similarities.similarity import Similarity

VERSION = 1

# A settings file, or in Python a method or a dict of settings.
Config = AnyPath | Method | Layer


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
        parsers = {name: parameter.parse for name, parameter in PARAMETERS.items()}
        parsers |= kind_of(str(settings.get("similarity", AUTO))).parsers() | {"similarity": str}
        for name, value in settings.items():
            if name not in parsers:
                raise unknown_name("setting", name, parsers)
            checked(name, value, parsers[name])
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return settings


def _with_ids(settings: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    ids = settings.get("library_ids")
    if not isinstance(ids, str | Path) or str(ids).lower() == "none":
        return dict(settings)
    # A spreadsheet ends each line with a separator for each empty column.
    lines = (line.strip().rstrip(",;") for line in read_text(folder / ids).splitlines())
    return {**settings, "library_ids": [line.strip('"') for line in lines if line]}


def _config_layer(config: Config | None) -> Layer:
    if isinstance(config, Method):
        return config.layer()
    if config is None or isinstance(config, Mapping):
        return config or {}
    if not (isinstance(config, str | PathLike) and Path(config).is_file()):
        raise InputError(f"--config must be a settings file that exists, not {config!r}.")
    return read_config(Path(config))


def user_layer(
    similarity: str | Similarity | None, config: Config | None, given: Layer | None
) -> dict[str, Any]:
    """What a user asks for: a settings file's values, and over them those that were given."""
    layers = [_config_layer(config), _with_ids(given or {}, Path())]
    if similarity is not None:
        layers.append({"similarity": similarity})
    return merged(*layers)


def compared_layers(
    similarities: Sequence[str | Similarity], configs: Sequence[Config], given: Layer
) -> dict[str, dict[str, Any]]:
    """A layer for each settings file and each similarity, under a title; `auto` if none."""
    layers = {
        config if isinstance(config, str) else f"config {number}": user_layer(None, config, given)
        for number, config in enumerate(configs, 1)
    }
    for listed in similarities or ([] if configs else [AUTO]):
        if isinstance(listed, str):
            names = map(canonical_name, listed.split(","))
            layers |= {name: user_layer(name, None, given) for name in names}
        else:
            listed = similarity_named(listed)
            title = listed.describe() if listed.name in layers else listed.name
            layers[title] = user_layer(listed, None, given)
    compared = [layer.get("similarity", AUTO) for layer in layers.values()]
    return {title: own_settings(layer, compared) for title, layer in layers.items()}
