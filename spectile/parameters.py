"""One vocabulary of settings for the API, the command line and settings files.

It imports no NumPy, so that a command's `--help` is quick.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields
from functools import lru_cache
from typing import Any

from spectile.errors import InputError

_FIRST_GROUP = "[+-]?[1-9][0-9]{0,2}"  # of the digits of a number with thousands marks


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


def _as_plain_number(text: str) -> str:
    """The text with a decimal point and no thousands marks. ValueError if a comma may be either."""
    text = text.strip().replace("\u2212", "-")
    if re.fullmatch(rf"{_FIRST_GROUP},[0-9]{{3}}", text):
        thousands, decimal = text.replace(",", ""), text.replace(",", ".")
        raise ValueError(f"written as {thousands} or as {decimal}, since its comma may mean either")
    for mark, point in (",.", ".,", " .", " ,", "'."):
        grouped = rf"{_FIRST_GROUP}(\{mark}[0-9]{{3}})+(\{point}[0-9]+)?"
        if re.fullmatch(grouped, text) and not re.fullmatch(r"[+-]?[0-9]+\.[0-9]+", text):
            return text.replace(mark, "").replace(point, ".")
    return text.replace(",", ".")


_PHASES = {
    "semistdnp": r"semi(std|standard)?(np|nonpolar)?|(db|hp|rtx|rxi|zb|vf|tg)?5(sil)?(ms)?(ui)?",
    "stdnp": r"(std|standard)?(np|nonpolar)|(db|hp|rtx|rxi|zb|vf|tg)?1(ms)?(ui)?",
    "stdpolar": r"(std|standard)?polar|[a-z]*(wax|ffap)(ms|ui|20m)?",
}


def number(value: Any) -> float:
    value = _as_plain_number(value) if isinstance(value, str) else value
    try:
        parsed = float(value)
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


def _as_whole(value: Any) -> Any:
    """Where only a whole number will do, the mark in `1,000` or `1.000` is a thousands mark."""
    if isinstance(value, str) and re.fullmatch(rf"{_FIRST_GROUP}[.,][0-9]{{3}}", value.strip()):
        return re.sub("[.,]", "", value)
    return value


def count(value: Any) -> int:
    if (parsed := not_negative(_as_whole(value))) % 1:
        raise ValueError("a whole number")
    if parsed > 10**15:  # beyond this, a float no longer holds every whole number
        raise ValueError("a whole number up to 10^15")
    return int(parsed)


def positive_count(value: Any) -> int:
    return count(positive(_as_whole(value)))


def count_between(least: int, most: int) -> Callable[[Any], int]:
    def parse(value: Any) -> int:
        if not least <= number(_as_whole(value)) <= most:
            raise ValueError(f"a whole number from {least:,} to {most:,}")
        return count(value)

    return parse


def tolerance(value: Any) -> Tolerance:
    if isinstance(value, Tolerance):
        return value
    if isinstance(value, float) and 0 <= value < math.inf:
        return Tolerance(float(value))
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


def share(value: Any) -> float:
    if not_negative(value) > 1:
        raise ValueError("a share from 0 to 1, such as 0.01")
    return number(value)


def entropy_order(value: Any) -> float:
    if not 0.001 <= number(value) <= 10:
        raise ValueError("a number from 0.001 to 10")
    return number(value)


def one_of(*names: str, **aliases: str) -> Callable[[Any], str]:
    def parse(value: Any) -> str:
        name = str(value).strip().lower()
        if name not in (*names, *aliases):
            raise ValueError(" or ".join(names))
        return aliases.get(name, name)

    return parse


def column_phase(value: Any) -> str:
    """One of NIST's three classes, by its name or by that of a usual column."""
    name = re.sub(r"[\W_]+", "", str(value).lower())
    for phase, names in _PHASES.items():
        if re.fullmatch(names, name):
            return phase
    raise ValueError("semistdnp (as DB-5), stdnp (as DB-1) or stdpolar (as DB-Wax)")


def step_order(value: Any) -> str:
    if not re.fullmatch("[FWLCNM]{1,20}", letters := str(value).strip().upper()):
        raise ValueError("a sequence of the letters F, W, L, C, N and M")
    return letters


@lru_cache(1024)
def canonical_name(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def measure_weights(value: Any) -> tuple[tuple[str, float], ...]:
    """From a mapping, pairs, JSON or `shannon=2,jaccard=1`. Here `cosine` is the aligned one."""
    try:
        if isinstance(value, str):
            items = re.split(r"[;+]|,(?!\d+\s*(?:[,;+]|$))", re.sub(r"[{}\"']", "", value))
            value = [re.split("[=:]", item) for item in items]
        weights = {canonical_name(name): not_negative(size) for name, size in dict(value).items()}
    except (TypeError, ValueError, AttributeError):
        weights = {}
    if not 0 < sum(weights.values()) < math.inf:
        raise ValueError("measures with weights, such as shannon=2,jaccard=1, not all of them 0")
    if "cosine" in weights:
        weights["aligned_cosine"] = weights.get("aligned_cosine", 0) + weights.pop("cosine")
    return tuple(sorted(weights.items()))


def id_list(value: Any) -> tuple[str, ...]:
    if isinstance(value, str) or not isinstance(value, Iterable):
        raise ValueError("a list of ids")
    return tuple(dict.fromkeys(map(str, value)))


@dataclass(frozen=True)
class Parameter:
    """`parse` takes a value or its text. Its ValueError says what it expects."""

    parse: Callable[[Any], Any]
    help: str


PARAMETERS = {
    "mode": Parameter(
        one_of("hrms", "nrms"), "hrms for accurate mass, or nrms for nominal mass, as for EI."
    ),
    "order": Parameter(
        optional(step_order),
        "The steps in order: Filter, Weight, Low entropy, Centroid, Noise, Match. "
        "FCNMWL in hrms and FNLW in nrms by default.",
    ),
    "mz_min": Parameter(not_negative, "F: the lowest m/z to keep."),
    "mz_max": Parameter(optional(not_negative), "F: the highest m/z to keep."),
    "intensity_min": Parameter(not_negative, "F: the lowest intensity to keep."),
    "intensity_max": Parameter(optional(not_negative), "F: the highest intensity to keep."),
    "noise_threshold": Parameter(share, "N: drop peaks below this share of the highest."),
    "entropy_threshold": Parameter(not_negative, "L: flatten spectra of lower entropy than this."),
    "centroid_window": Parameter(optional(tolerance), "C: merge peaks this close (0.01 Da)."),
    "entropy_order": Parameter(entropy_order, "q of tsallis and renyi (0.9)."),
    "normalisation": Parameter(one_of("sum", "softmax", standard="sum"), "sum or softmax."),
    "trust_library": Parameter(switch, "Skip F and N on the library."),
    "weights": Parameter(measure_weights, "For mixture, such as shannon=2,jaccard=1."),
    "tolerance": Parameter(tolerance, "How far apart matching peaks may be: 0.01 (Da) or 10ppm."),
    "mz_power": Parameter(number, "W: the power of m/z in a peak's weight (0)."),
    "intensity_power": Parameter(number, "W: the power of intensity in a peak's weight (1)."),
    "max_peaks": Parameter(optional(positive_count), "Keep only this many of the highest peaks."),
    "remove_precursor": Parameter(not_negative, "Ignore peaks within so many Da of the precursor."),
    "charge_aware": Parameter(switch, "Shift peaks by the precursors' masses, not their m/z."),
    "bin_width": Parameter(positive, "The width of a bin of `binned`, in Da."),
    "reverse": Parameter(switch, "Discount the query's peaks that the library spectrum lacks."),
    "reverse_penalty": Parameter(share, "The share of their intensity that such peaks lose (1)."),
    "model": Parameter(optional(str), "A model file; ms2deepscore, ssl or embedding downloads."),
    "evaluator": Parameter(optional(str), "An embedding evaluator, to predict errors."),
    "device": Parameter(str, "Where the model runs: auto, cpu, mps, cuda or cuda:N."),
    "unseen_polarity": Parameter(
        switch, "Also score spectra of a polarity that the model never saw."
    ),
    "members": Parameter(count, "The size of the dropout ensemble behind each hit's IQR."),
    "seed": Parameter(count, "For the ensemble's dropout."),
    "precursor_tolerance": Parameter(
        optional(tolerance), "Compare only spectra whose precursors are this close."
    ),
    "open": Parameter(switch, "Search the whole library, or with --no-open a precursor window."),
    "open_without_precursor": Parameter(
        switch, "Let a spectrum without a precursor pair with any other."
    ),
    "polarity": Parameter(
        optional(one_of("positive", "negative", pos="positive", neg="negative")),
        "Search only the library's positive, or negative, spectra.",
    ),
    "adduct": Parameter(optional(str), "Search only the library's spectra of this adduct."),
    "library_ids": Parameter(optional(id_list), "Search only these ids: a file, one id a line."),
    "same_polarity": Parameter(switch, "Never pair a positive with a negative spectrum."),
    "same_kind": Parameter(switch, "Never pair an EI with an MS/MS spectrum (the default)."),
    "same_formula": Parameter(switch, "Compare only spectra of the same formula."),
    "ri_tolerance": Parameter(
        optional(not_negative), "Compare only spectra whose retention indices are this close."
    ),
    "phase": Parameter(
        optional(column_phase),
        "Which of NIST's indices to use: semistdnp (as DB-5; the default), stdnp or stdpolar.",
    ),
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
        for name, parse in self.parsers().items():
            object.__setattr__(self, name, checked(name, getattr(self, name), parse))

    @classmethod
    def parsers(cls) -> dict[str, Callable[[Any], Any]]:
        """How to check each field that is in PARAMETERS, or was declared with `setting`."""
        return dict(_parsers_of(cls))  # type: ignore[arg-type]

    @classmethod
    def parameter_names(cls) -> list[str]:
        return list(cls.parsers())

    def changes(self) -> dict[str, str]:
        """The parameters that differ from their defaults, as text for people."""
        values = {name: getattr(self, name) for name in self.parameter_names()}
        return {
            name: _as_words(value)
            for name, value in values.items()
            if value != getattr(type(self), name, None)
        }

    def settings(self) -> dict[str, Any]:
        """The parameters as plain values, from which the same object can be made again."""
        values = {name: getattr(self, name) for name in self.parameter_names()}
        return {name: plain(value) for name, value in values.items()}


@lru_cache(256)
def _parsers_of(kind: Any) -> dict[str, Callable[[Any], Any]]:
    return {
        own.name: own.metadata.get("parse") or PARAMETERS[own.name].parse
        for own in fields(kind)
        if own.name in PARAMETERS or "parse" in own.metadata
    }


def setting(default: Any, parse: Callable[[Any], Any] = number) -> Any:
    """A field of a third party's similarity that is a setting of its own, given with `--set`."""
    return field(default=default, metadata={"parse": parse})


def _as_words(value: Any) -> str:
    if isinstance(value, tuple) and value and isinstance(value[0], tuple):
        return " ".join(f"{name}={weight:g}" for name, weight in value)
    if isinstance(value, tuple):
        return f"({len(value):,})"
    return f"{value:g}" if isinstance(value, float) else str(value)


def plain(value: Any) -> Any:
    """A parameter's value as JSON or TOML holds it."""
    if isinstance(value, Tolerance):
        return f"{value.size!r}ppm" if value.in_ppm else value.size
    if isinstance(value, tuple):
        return dict(value) if value and isinstance(value[0], tuple) else list(value)
    return value
