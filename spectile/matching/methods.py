"""From layers of settings to a method: a similarity with its candidates."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import polars as pl

from spectile.errors import InputError
from spectile.matching.candidates import Candidates
from spectile.matching.library import Library
from spectile.matching.summary import mostly, summarise
from spectile.parameters import Tolerance, canonical_name, checked
from spectile.similarities.catalogue import kind_named, similarity_named
from spectile.similarities.similarity import Similarity
from spectile.spectra import Spectra

AUTO = "auto"
# What `auto` chooses, unless a setting is given. docs/matching.md has the accuracies behind it.
FOR_EI = "aligned_cosine", {"mz_power": 1.3, "intensity_power": 0.53}
FOR_MSMS = "entropy", {"centroid_window": 0.01}
PRECURSOR_WINDOWS = {"hrms": Tolerance(0.01), "nrms": Tolerance(0.7)}

_IS_EI = pl.col("ionization") == "EI"

# Settings by name. `similarity` is a name or an object, and `open` lifts a precursor window.
Layer = Mapping[str, Any]


@dataclass(frozen=True)
class Method:
    """A similarity, and the candidates among which a query is searched."""

    similarity: Similarity
    candidates: Candidates
    notes: tuple[str, ...] = field(default=(), compare=False, repr=False)  # for the user

    def settings(self) -> dict[str, Any]:
        """All that it takes to make this method again, whatever the spectra."""
        similarity = self.similarity
        return {"similarity": similarity.name} | similarity.settings() | self.candidates.settings()

    def layer(self) -> Layer:
        """This method as a layer of settings, in which the similarity keeps its class."""
        return self.candidates.settings() | {"similarity": self.similarity}

    def describe(self) -> str:
        """One line on the similarity and the candidates."""
        return f"{self.similarity.describe()}; {self.candidates.describe()}"


@dataclass(frozen=True, eq=False)
class Pairing:
    """Queries and a library. Their kind decides the settings that a user leaves open."""

    queries: Spectra
    library: Library

    @cached_property
    def summaries(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        return summarise(self.queries), self.library.summary

    @cached_property
    def nominal(self) -> bool:
        return any(mostly(side, _IS_EI | pl.col("integer_mz")) for side in self.summaries)

    @cached_property
    def has_precursors(self) -> bool:
        """Whether both sides are MS/MS with precursors. That of an EI spectrum is not measured."""
        return all(s["has_precursor"].any() and not mostly(s, _IS_EI) for s in self.summaries)

    def cautions(self, method: Method) -> list[str]:
        """What a user must be told about searching these spectra with a method."""
        similarity = method.similarity
        about_queries = similarity.notes_on(self.queries, "queries")
        return [*method.notes, *about_queries, *self.library.cautions(similarity)]


def resolve(pairing: Pairing, *layers: Layer) -> Method:
    """The method that layers of settings ask for. A later layer overrides an earlier one."""
    settings = merged(*layers)
    chosen = settings.pop("similarity", AUTO)
    if checked("open", settings.pop("open", False)):
        settings["precursor_tolerance"] = None
    if chosen == AUTO:
        chosen, settings = _auto(pairing, settings)
    elif isinstance(chosen, str) and "mode" in kind_named(chosen).parameter_names():
        settings["mode"] = _mode(pairing, settings)
    limits = {key: settings.pop(key) for key in Candidates.parameter_names() if key in settings}
    similarity = similarity_named(chosen, **settings)
    candidates, notes = _fit_to_library(Candidates(**limits), pairing.library)
    if candidates.min_matched_peaks and similarity.embeds:
        raise InputError(f"{similarity.name} matches no peaks, so leave out min_matched_peaks.")
    if similarity.ceiling > 1:
        notes.append("With entropy_order above 1, renyi is unbounded: scores can leave 0..1.")
    return Method(similarity, candidates, tuple(notes))


def merged(*layers: Layer) -> dict[str, Any]:
    """The layers as one, with the similarity's name in its one spelling."""
    settings = {name: value for layer in layers for name, value in layer.items()}
    if isinstance(name := settings.get("similarity"), str):
        settings["similarity"] = canonical_name(name)
    return settings


def kind_of(similarity: str | Similarity) -> type[Similarity]:
    """The class whose settings a similarity takes. `auto` takes those of the aligned measures."""
    if not isinstance(similarity, str):
        return type(similarity_named(similarity))
    return kind_named(FOR_EI[0] if canonical_name(similarity) == AUTO else similarity)


def own_settings(layer: Layer, compared: Iterable[str | Similarity]) -> dict[str, Any]:
    """Where several similarities share settings: those that are not only for the others."""
    for_any = {name for other in compared for name in kind_of(other).parameter_names()}
    for_others = for_any - set(kind_of(layer.get("similarity", AUTO)).parameter_names())
    return {name: value for name, value in layer.items() if name not in for_others}


def _mode(pairing: Pairing, settings: Layer) -> str:
    if settings.get("mode") is not None:
        return str(checked("mode", settings["mode"]))
    order = checked("order", settings.get("order")) or ""
    accurate = "M" in order or any(key in settings for key in ("tolerance", "centroid_window"))
    return "nrms" if pairing.nominal and not accurate else "hrms"


def _auto(pairing: Pairing, given: Layer) -> tuple[str, dict[str, Any]]:
    if given.get("model"):
        raise InputError("Name the similarity that the model is for: ms2deepscore or dreams.")
    mode = _mode(pairing, given)
    is_ei = (pairing.nominal or mode == "nrms") and not pairing.has_precursors
    name, chosen = FOR_EI if is_ei else FOR_MSMS
    limits: dict[str, Any] = {"same_polarity": not is_ei}
    if pairing.has_precursors and not checked("same_formula", given.get("same_formula", False)):
        window = PRECURSOR_WINDOWS["nrms" if pairing.nominal else mode]
        limits |= {"precursor_tolerance": window, "open_without_precursor": True}
    return name, {**chosen, **limits, **given, "mode": mode}


def _fit_to_library(candidates: Candidates, library: Library) -> tuple[Candidates, list[str]]:
    """Lift the filters that the library cannot answer, and refuse those that leave nothing."""
    notes, found = [], []
    for column in ("polarity", "adduct"):
        if not getattr(candidates, column):
            continue
        if len(values := library.summary[column].drop_nulls().unique().sort()):
            found.append(f"{column}: {', '.join(values[:8])}")
        else:
            notes.append(f"The library gives no {column}, so that filter is not applied.")
            lifted: dict[str, Any] = {column: None}
            candidates = replace(candidates, **lifted)
    if candidates.library_ids is not None:
        ids, listed = library.column("id"), pl.Series(candidates.library_ids, dtype=pl.String)
        found.append(f"ids: {', '.join(ids[:3])}, ...")
        if len(absent := listed.filter(~listed.is_in(ids.implode()))):
            notes.append(
                f"The library lacks {len(absent):,} of the listed ids, such as {absent[0]!r}."
            )
    if found and len(library) and not candidates.admits(library).any():
        raise InputError(f"No library spectrum passes the filters. It has {'; '.join(found)}.")
    return candidates, notes
