"""Settings files: a method as TOML, and a list of library ids."""

import textwrap
import tomllib
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import tomli_w

from spectile.errors import InputError, check_version, unknown_name
from spectile.formats.files import read_text
from spectile.formats.outputs import AnyPath
from spectile.matching.candidates import Candidates
from spectile.matching.defaults import is_identity_search
from spectile.matching.methods import AUTO, Layer, Method, kind_of, merged, own_settings
from spectile.parameters import PARAMETERS, canonical_name, checked, plain
from spectile.replacing import replacing
from spectile.similarities.catalogue import similarity_named
from spectile.similarities.similarity import Similarity

VERSION = 1
_HERE = Path()
CANDIDATE_SETTINGS = (*Candidates.parameter_names(), "open", "same_kind")

# A settings file, or in Python a method or a dict of settings.
Config = AnyPath | Method | Layer


def plain_layer(method: Method) -> dict[str, Any]:
    """What was asked of a method, as plain values. The spectra will decide the rest again."""
    asked = dict(method.layer())
    chosen = asked.pop("similarity", AUTO)
    if "open" not in asked and is_identity_search(method.layer()):
        asked["open"] = False  # so that another similarity keeps these candidates
    parsers = kind_of(chosen).parsers()
    values = {name: plain(checked(name, value, parsers.get(name))) for name, value in asked.items()}
    if isinstance(chosen, str):
        return {"similarity": chosen} | values
    return {"similarity": chosen.name, **chosen.settings(), **values}


def write_config(method: Method, path: Path) -> None:
    # TOML has no null, and leaving a setting out would bring back its default.
    values = {key: "none" if value is None else value for key, value in plain_layer(method).items()}
    meaning = textwrap.fill(
        f"On the spectra that it was made for, this meant: {method.describe()}.",
        100,
        initial_indent="# ",
        subsequent_indent="# ",
    )
    with replacing(path) as draft:
        content = tomli_w.dumps({"format_version": VERSION, **values})
        draft.write_text(f"{meaning}\n{content}", "utf-8")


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
    saved = {} if config is None else merged(_config_layer(config))
    given = _with_ids(given or {}, _HERE)
    if _has_window(given):
        if checked("open", given.get("open", False)):
            raise InputError("--open lifts the precursor window. Leave out --precursor-tolerance.")
        if checked("open", saved.get("open", False)):
            del saved["open"]
    if similarity is not None and saved:
        # The file's settings that only its own similarity has go with that similarity.
        saved = own_settings(saved | {"similarity": similarity}, [saved.get("similarity", AUTO)])
    if similarity is not None:
        given["similarity"] = similarity
    return merged(saved, given)


def _has_window(layer: Layer) -> bool:
    return checked("precursor_tolerance", layer.get("precursor_tolerance")) is not None


def with_candidates_of(first: Layer, layer: Layer) -> dict[str, Any]:
    """`layer`, with the candidates of `first` wherever it sets none of its own."""
    shared = {name: first[name] for name in CANDIDATE_SETTINGS if name in first}
    if is_identity_search(first):
        shared["open"] = False
    else:
        kinds = (kind_of(own.get("similarity", AUTO)) for own in (first, layer))
        by_default, by_own_default = (kind.matches_peaks for kind in kinds)
        if by_default != by_own_default:
            shared.setdefault("same_polarity", by_default)
        if is_identity_search(layer):
            shared = {"precursor_tolerance": None, "open_without_precursor": False} | shared
    if not kind_of(layer.get("similarity", AUTO)).matches_peaks:
        shared.pop("min_matched_peaks", None)
    if layer.keys() & {"open", "precursor_tolerance", "same_formula"}:
        for name in ("precursor_tolerance", "same_formula"):
            shared.pop(name, None)
        if checked("open", shared.get("open", False)):
            del shared["open"]
    return shared | dict(layer)


def compared_layers(
    similarities: Sequence[str | Similarity], configs: Sequence[Config], given: Layer
) -> dict[str, dict[str, Any]]:
    """A layer for each settings file and each similarity, under a title; `auto` if none.

    All get the first one's candidates, so that a table of them compares the similarities alone.
    """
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
    first = next(iter(layers.values()))
    return {
        title: own_settings(with_candidates_of(first, layer), compared)
        for title, layer in layers.items()
    }
