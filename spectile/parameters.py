"""One vocabulary of settings for the API, the command line and settings files.

It imports no NumPy, so that a command's `--help` is quick.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

from spectile.errors import InputError


@dataclass(frozen=True)
class Tolerance:
    """A distance in m/z: in Da, or in parts per million of the query's m/z."""

    size: float
    in_ppm: bool = False

    @property
    def absolute(self) -> float:
        return 0.0 if self.in_ppm else self.size

    @property
    def relative(self) -> float:
        return self.size * 1e-6 if self.in_ppm else 0.0

    def at(self, mz: Any) -> Any:
        """The distance in Da at an m/z, or at each of an array."""
        return self.absolute + self.relative * mz

    def __str__(self) -> str:
        return f"{self.size:.12g} {'ppm' if self.in_ppm else 'Da'}"


def number(value: Any) -> float:
    try:
        parsed = float(value.replace(",", ".") if isinstance(value, str) else value)
    except (TypeError, ValueError):
        parsed = math.nan
    if not math.isfinite(parsed):
        raise ValueError("a number")
    return parsed


def not_negative(value: Any) -> float:
    if (parsed := number(value)) < 0:
        raise ValueError("a number, 0 or more")
    return parsed


def positive(value: Any) -> float:
    if (parsed := number(value)) <= 0:
        raise ValueError("a number above 0")
    return parsed


def count(value: Any) -> int:
    if (parsed := not_negative(value)) % 1:
        raise ValueError("a whole number")
    return int(parsed)


def positive_count(value: Any) -> int:
    return count(positive(value))


def tolerance(value: Any) -> Tolerance:
    if isinstance(value, Tolerance):
        return value
    size, unit = re.findall(r"(?is)^(.*?)\s*(ppm|da|)$", str(value).strip())[0]
    try:
        parsed = Tolerance(not_negative(size), in_ppm=unit.lower() == "ppm")
    except ValueError:
        raise ValueError("a distance, 0 or more, such as 0.01 (in Da) or 10ppm") from None
    if parsed.relative > 0.1:
        raise ValueError("at most 100000ppm")
    return parsed


def switch(value: Any) -> bool:
    answer = str(value).strip().lower()
    if answer not in ("true", "yes", "1", "false", "no", "0"):
        raise ValueError("true or false")
    return answer in ("true", "yes", "1")


def optional(parse: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: None if str(value).strip().lower() in ("none", "inf") else parse(value)


@dataclass(frozen=True)
class Parameter:
    """`parse` takes a value or its text. Its ValueError says what it expects."""

    parse: Callable[[Any], Any]
    help: str


PARAMETERS = {
    "tolerance": Parameter(tolerance, "How far apart matching peaks may be: 0.01 (Da) or 10ppm."),
    "mz_power": Parameter(number, "A peak weighs m/z to this power ..."),
    "intensity_power": Parameter(number, "... times intensity to this power."),
    "max_peaks": Parameter(optional(positive_count), "Keep only this many of the highest peaks."),
    "bin_width": Parameter(positive, "The width of a bin of `binned`, in Da."),
    "precursor_tolerance": Parameter(
        optional(tolerance), "Compare only spectra whose precursors are this close."
    ),
    "same_polarity": Parameter(switch, "Never pair a positive with a negative spectrum."),
    "same_formula": Parameter(switch, "Compare only spectra of the same formula."),
    "min_score": Parameter(optional(number), "The lowest score of a hit."),
    "min_matched_peaks": Parameter(count, "The fewest matched peaks of a hit."),
}


def checked(name: str, value: Any, parse: Callable[[Any], Any] | None = None) -> Any:
    """The value of a setting, or an error that says what it should be."""
    try:
        return (parse or PARAMETERS[name].parse)(value)
    except InputError:
        raise
    except ValueError as expected:
        raise InputError(f"{name} must be {expected}, not {value!r}.") from None


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A frozen set of parameters, each checked and brought to one form."""

    def __post_init__(self) -> None:
        for name in self.parameter_names():
            object.__setattr__(self, name, checked(name, getattr(self, name)))

    @classmethod
    def parameter_names(cls) -> list[str]:
        return [field.name for field in fields(cls) if field.name in PARAMETERS]

    def settings(self) -> dict[str, Any]:
        """The parameters as plain values, from which the same object can be made again."""
        values = {name: getattr(self, name) for name in self.parameter_names()}
        return {name: plain(value) for name, value in values.items()}


def plain(value: Any) -> Any:
    """A parameter's value as JSON or TOML holds it."""
    if isinstance(value, Tolerance):
        return f"{value.size!r}ppm" if value.in_ppm else value.size
    return value
