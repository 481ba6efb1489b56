"""The names of settings and fields as a page shows them, each number with its unit."""

from typing import Any

from spectile.parameters import PARAMETERS

_LABELS = {
    "open": "Open search",
    "smiles": "SMILES",
    "inchi": "InChI",
    "inchikey": "InChIKey",
    "ms_level": "MS level",
    "ri_tolerance": "Index tolerance",
    "group": "Group the samples by the column",
    "mz_min": "Lowest m/z",
    "mz_max": "Highest m/z",
}
_DISTANCE = "Da or ppm"
_UNITS = {
    "tolerance": _DISTANCE,
    "precursor_tolerance": _DISTANCE,
    "centroid_window": _DISTANCE,
    "bin_width": "Da",
    "remove_precursor": "Da",
    "ri_tolerance": "index units",
    "intensity_min": "as in the file",
    "intensity_max": "as in the file",
    "noise_threshold": "share, 0 to 1",
    "reverse_penalty": "share, 0 to 1",
    "phase": "of the column",
    "entropy_threshold": "nats",
    "entropy_order": "exponent q",
    "mz_power": "exponent",
    "intensity_power": "exponent",
    "max_peaks": "count",
    "min_matched_peaks": "count",
    "members": "count",
    "min_score": "0 to 1",
    "seed": "whole number",
    "order": "letters",
    "weights": "name=weight",
    "library_ids": "with commas",
}


def label_of(name: str) -> str:
    words = name.replace("_", " ").capitalize()
    return _LABELS.get(name) or words.replace("Mz", "m/z").replace(" mz", " m/z")


def label_with_unit(name: str) -> str:
    return f"{label_of(name)} ({_UNITS[name]})" if name in _UNITS else label_of(name)


def help_of(name: str) -> str | None:
    return PARAMETERS[name].help if name in PARAMETERS and name != "library_ids" else None


def as_text(value: Any) -> str:
    """A plain setting as its option takes it."""
    if isinstance(value, dict):
        return ",".join(f"{name}={weight!r}" for name, weight in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
