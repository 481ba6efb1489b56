"""From a similarity's name and loose settings to a method: a similarity with its candidates."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from spectile.errors import InputError
from spectile.matching.tiles import Candidates
from spectile.parameters import Tolerance, canonical_name, checked
from spectile.similarities.aligned import Aligned
from spectile.similarities.catalogue import kind_named, similarity_named
from spectile.similarities.similarity import Similarity
from spectile.spectra import Spectra
from spectile.spectra.preprocessing import DEFAULT_ORDERS

AUTO = "auto"
# What `auto` chooses, unless a setting is given. docs/matching.md has the accuracies behind it.
FOR_EI = "aligned_cosine", {"mz_power": 1.3, "intensity_power": 0.53}
FOR_MSMS = "entropy", {"centroid_window": 0.01}
PRECURSOR_WINDOWS = {"hrms": Tolerance(0.01), "nrms": Tolerance(0.7)}


@dataclass(frozen=True)
class Method:
    similarity: Similarity
    candidates: Candidates
    notes: tuple[str, ...] = field(
        default=(), compare=False, repr=False
    )  # what a user must be told

    def settings(self) -> dict[str, Any]:
        """All that it takes to make this method again, whatever the spectra."""
        similarity = self.similarity
        return {"similarity": similarity.name} | similarity.settings() | self.candidates.settings()

    def describe_similarity(self) -> str:
        """Its name, how closely it matches peaks, and whatever differs from its defaults."""
        similarity, shown = self.similarity, _changes(self.similarity)
        window = getattr(similarity, "tolerance", None)
        scale = f"within {window}" if window else ""
        if isinstance(similarity, Aligned):
            scale = "nominal mass" if similarity.mode == "nrms" else f"accurate mass, {scale}"
            if similarity.order == DEFAULT_ORDERS[similarity.mode]:
                del shown["order"]
            if similarity.mode == "nrms":
                shown.pop("centroid_window", None)
        changes = [f"{k} {text}" for k, text in shown.items() if k not in ("mode", "tolerance")]
        details = ", ".join(filter(None, [scale, *changes]))
        return f"{similarity.name} ({details})" if details else similarity.name

    def describe(self) -> str:
        """One line on the similarity and the candidates."""
        limits = _changes(self.candidates)
        window = limits.pop("precursor_tolerance", None)
        pool = [f"identity search, precursors within {window}" if window else "open search"]
        if limits.pop("same_polarity", None):
            pool.append("matching polarity")
        limits.pop("open_without_precursor", None)
        pool += [f"{name} {text}" for name, text in limits.items()]
        return f"{self.describe_similarity()}; {', '.join(pool)}"


def _changes(settings: Similarity | Candidates) -> dict[str, str]:
    def text(value: Any) -> str:
        if isinstance(value, tuple) and value and isinstance(value[0], tuple):
            return " ".join(f"{name}={weight:g}" for name, weight in value)
        if isinstance(value, tuple):
            return f"({len(value):,})"
        return f"{value:g}" if isinstance(value, float) else str(value)

    defaults = {name: getattr(type(settings), name, None) for name in settings.parameter_names()}
    values = {name: getattr(settings, name) for name in settings.parameter_names()}
    return {name: text(value) for name, value in values.items() if value != defaults[name]}


def settings_for(name: str, settings: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Where several similarities share settings: those that are not only for the others."""

    def taken_by(name: str) -> set[str]:
        return set(
            (Aligned if canonical_name(name) == AUTO else kind_named(name)).parameter_names()
        )

    for_others = set().union(*map(taken_by, names)) - taken_by(name)
    return {key: value for key, value in settings.items() if key not in for_others}


def _says_ei(spectra: Spectra) -> bool:
    return 2 * spectra.column("ionization").eq_missing("EI").sum() > len(spectra)


def _is_nominal(spectra: Spectra) -> bool:
    """Whether most spectra are EI, or nearly all m/z values are integers."""
    sample = spectra.mz[:: len(spectra.mz) // 100_000 + 1]
    return _says_ei(spectra) or (len(sample) > 0 and bool(np.mean(sample % 1 == 0) > 0.98))


@dataclass(frozen=True, eq=False)
class Pairing:
    """Queries and a library. Their kind decides the settings that a user leaves open."""

    queries: Spectra
    library: Spectra

    @cached_property
    def nominal(self) -> bool:
        return _is_nominal(self.queries) or _is_nominal(self.library)

    @cached_property
    def has_precursors(self) -> bool:
        """Whether both sides are MS/MS with precursors. That of an EI spectrum is not measured."""
        sides = self.queries, self.library
        return all(np.isfinite(s.precursor_mz).any() and not _says_ei(s) for s in sides)

    def method(self, name: str, settings: Mapping[str, Any]) -> Method:
        """`settings` are the similarity's and the candidates'; `open` lifts a precursor window."""
        name, settings = canonical_name(name), dict(settings)
        if checked("open", settings.pop("open", False)):
            settings["precursor_tolerance"] = None
        notes = []
        if name == AUTO:
            name, settings = self._auto(settings)
        elif issubclass(kind_named(name), Aligned):
            settings["mode"] = self._mode(settings)
        limits = {key: settings.pop(key) for key in Candidates.parameter_names() if key in settings}
        similarity, candidates = similarity_named(name, **settings), Candidates(**limits)
        if similarity.ceiling > 1:
            notes.append("With entropy_order above 1, renyi is unbounded: scores can leave 0..1.")
        for column in ("polarity", "adduct"):
            if getattr(candidates, column) and self.library.column(column).is_null().all():
                notes.append(f"The library gives no {column}, so that filter is not applied.")
                lifted: dict[str, Any] = {column: None}
                candidates = replace(candidates, **lifted)
        self._check_candidates(candidates)
        notes += self._absent_ids(candidates)
        return Method(similarity, candidates, tuple(notes))

    def _mode(self, settings: Mapping[str, Any]) -> str:
        if settings.get("mode") is not None:
            return str(checked("mode", settings["mode"]))
        order = checked("order", settings.get("order")) or ""
        accurate = "M" in order or any(key in settings for key in ("tolerance", "centroid_window"))
        return "nrms" if self.nominal and not accurate else "hrms"

    def _auto(self, given: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        if given.get("model"):
            raise InputError("Name the similarity that the model is for: ms2deepscore or dreams.")
        mode = self._mode(given)
        is_ei = (self.nominal or mode == "nrms") and not self.has_precursors
        name, chosen = FOR_EI if is_ei else FOR_MSMS
        limits: dict[str, Any] = {"same_polarity": not is_ei}
        if self.has_precursors and not checked("same_formula", given.get("same_formula", False)):
            window = PRECURSOR_WINDOWS["nrms" if self.nominal else mode]
            limits |= {"precursor_tolerance": window, "open_without_precursor": True}
        return name, {**chosen, **limits, **given, "mode": mode}

    def _absent_ids(self, candidates: Candidates) -> list[str]:
        listed = candidates.library_ids or ()
        known = set(self.library.metadata["id"]) if listed else set()
        if not (absent := [name for name in listed if name not in known]):
            return []
        return [f"The library lacks {len(absent):,} of the listed ids, such as {absent[0]!r}."]

    def _check_candidates(self, candidates: Candidates) -> None:
        """A filter that leaves nothing is a slip, which empty results would hide."""
        if not len(self.library) or candidates.admits(self.library).any():
            return
        found = [
            f"{column}: {', '.join(self.library.column(column).drop_nulls().unique().sort()[:8])}"
            for column in ("polarity", "adduct")
            if getattr(candidates, column)
        ]
        if candidates.library_ids is not None:
            found.append(f"ids: {', '.join(self.library.metadata['id'][:3])}, ...")
        raise InputError(f"No library spectrum passes the filters. It has {'; '.join(found)}.")
