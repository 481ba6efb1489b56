"""From layers of settings to a method: for each sort of pair, a similarity with its candidates."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from spectile.code_digests import is_ours
from spectile.errors import InputError
from spectile.matching.candidates import Candidates
from spectile.matching.defaults import AUTO, Auto, choose, for_search, kind_of
from spectile.matching.library import Library
from spectile.matching.passes import Layer, Method, PairSort, Pass, distinct
from spectile.parameters import Tolerance, canonical_name, checked
from spectile.similarities.catalogue import CATALOGUE
from spectile.similarities.similarity import Similarity
from spectile.spectra import Spectra
from spectile.spectra.judging import judged
from spectile.spectra.kinds import ABSENT, EI, MSMS, SORTS, codes_of_few, sort_codes

__all__ = [
    "AUTO", "Layer", "Method", "Pairing", "kind_of", "merged", "own_settings", "resolve"
]  # fmt: skip

# How many spectra there are of each sort, by its code; the most common first.
Counts = dict[int, int]

_PLAIN = {str, int, float, bool, type(None), Tolerance}


@dataclass(frozen=True, eq=False)
class Pairing:
    """Queries and a library. Their sorts decide the settings that a user leaves open."""

    queries: Spectra
    library: Library

    def __post_init__(self) -> None:
        object.__setattr__(self, "queries", judged(self.queries))

    @cached_property
    def query_counts(self) -> Counts:
        """All that `resolve` reads of the queries."""
        return counts_of(self.queries)

    @cached_property
    def library_counts(self) -> Counts:
        return self.library.remembered("counts", self._count_library)

    def _count_library(self) -> Counts:
        summary = self.library.summary
        return _ranked(np.bincount(summary["sort"].to_numpy(), summary["count"].to_numpy()))

    def findings(self) -> list[str]:
        """What the spectra were judged to be."""
        key = "findings", *self.query_counts.items()
        return list(self.library.remembered(key, self._findings))

    def _findings(self) -> list[str]:
        sides = {"Queries": self.query_counts, "Library": self.library_counts}
        return [f"{role}: {describe_counts(counts)}." for role, counts in sides.items() if counts]

    def cautions(self, method: Method) -> list[str]:
        """What a user must be told about searching these spectra with a method."""
        similarity = method.similarity
        about_queries = similarity.notes_on(self.queries, "queries")
        return [
            *method.notes,
            *self._unpaired(method),
            *self._without_precursor(method),
            *about_queries,
            *self.library.cautions(similarity),
        ]

    def _unpaired(self, method: Method) -> list[str]:
        if method.mixed is None or not self.library_counts:
            return []
        searched = {code for own in method.mixed for code in own.query_sorts or self.query_counts}
        left = {code: n for code, n in self.query_counts.items() if code not in searched}
        if not left:
            return []
        kind = SORTS[next(iter(left))].kind
        return [
            f"{sum(left.values()):,} of the queries are {kind} spectra, but the library has only "
            f"{MSMS if kind == EI else EI} spectra, so they can have no hit. Use a library of "
            f"{kind} spectra, or pair the kinds with --no-same-kind."
        ]

    def _without_precursor(self, method: Method) -> list[str]:
        """Where a window is used, say what becomes of the library spectra that lack a precursor."""
        windows = [own.candidates for own in method.passes if own.candidates.precursor_tolerance]
        if not windows:
            return []
        lacking = sum(
            count
            for code, count in self.library_counts.items()
            if SORTS[code].precursor == ABSENT and SORTS[code].kind != EI
        )
        if not lacking:
            return []
        fate = "so the precursor window leaves them out"
        if windows[0].open_without_precursor:
            fate = "so they are candidates for every query"
        return [f"{lacking:,} of the library spectra have no precursor m/z, {fate}."]


def counts_of(spectra: Spectra) -> Counts:
    """How many judged spectra there are of each sort."""
    if (codes := codes_of_few(spectra)) and len(codes) == 1:
        return {codes[0]: 1}
    return _ranked(np.bincount(sort_codes(spectra)))


def _ranked(counts: Any) -> Counts:
    found = {code: int(count) for code, count in enumerate(counts.tolist()) if count}
    return dict(sorted(found.items(), key=lambda item: -item[1]))


def describe_counts(counts: Counts) -> str:
    """Such as `2,400 accurate-mass MS/MS, 12 unit-resolution EI`."""
    totals: dict[str, int] = {}
    for code, count in counts.items():
        words = SORTS[code].describe()
        totals[words] = totals.get(words, 0) + count
    return ", ".join(f"{count:,} {words}" for words, count in totals.items())


def resolve(pairing: Pairing, *layers: Layer, auto: Auto = for_search) -> Method:
    """The method that layers of settings ask for. A later layer overrides an earlier one."""
    asked = merged(*layers)
    if auto is not for_search or not _is_self_contained(asked):
        return _resolve(pairing, asked, auto)
    # Resolving takes longer than searching one query, so a library remembers its methods.
    key = "method", tuple(pairing.query_counts), *asked.items()
    return pairing.library.remembered(key, lambda: _resolve(pairing, asked, auto))


def _is_self_contained(asked: Layer) -> bool:
    """Whether it names no file and no code of a user's, either of which can change."""
    chosen = asked.get("similarity", AUTO)
    kind = CATALOGUE.get(chosen) if isinstance(chosen, str) else None
    is_fixed = (kind is not None and is_ours(kind) and not kind.embeds) or chosen == AUTO
    return is_fixed and all(type(value) in _PLAIN for value in asked.values())


def _resolve(pairing: Pairing, asked: Layer, auto: Auto) -> Method:
    given, notes = _fit_to_library(asked, pairing.library)
    query_sorts, library_sorts = list(pairing.query_counts) or [0], list(pairing.library_counts)
    passes = _passes(query_sorts, library_sorts or query_sorts, given, auto)
    if passes:
        similarity, candidates = passes[0].similarity, replace(passes[0].candidates, sorts=None)
    else:
        first = SORTS[query_sorts[0]]
        similarity, candidates = choose(PairSort.of(first, first), given, auto)
    if similarity.ceiling > 1:
        notes.append("With entropy_order above 1, renyi is unbounded: scores can leave 0..1.")
    is_plain = passes == [Pass(similarity, candidates)]
    return Method(similarity, candidates, tuple(notes), None if is_plain else tuple(passes), asked)


def _passes(queries: list[int], library: list[int], given: Layer, auto: Auto) -> list[Pass]:
    """As few passes as cover the pairs of these sorts, in the order of the sorts.

    The library's sorts are grouped for each sort of query alone. So a pass's candidates do not
    depend on the other queries, and a library can keep what it has prepared for them.
    """
    same_kind = checked("same_kind", given.get("same_kind", True))
    choices: dict[PairSort, tuple[Similarity, Candidates]] = {}
    ways: list[tuple[Pass, int]] = []
    for query in queries:
        pairs = {
            code: PairSort.of(SORTS[query], SORTS[code])
            for code in library
            if not (same_kind and {SORTS[query].kind, SORTS[code].kind} == {EI, MSMS})
        }
        for pair in set(pairs.values()) - choices.keys():
            choices[pair] = choose(pair, given, auto)
        for choice in distinct(choices[pair] for pair in pairs.values()):
            alike = {code: pair for code, pair in pairs.items() if choices[pair] == choice}
            candidates = replace(choice[1], sorts=_unless_all(list(alike), library))
            ways.append((Pass(choice[0], candidates, pairs=tuple(alike.values())), query))
    passes = []
    for way in distinct(own for own, _ in ways):
        users = [(own, query) for own, query in ways if own == way]
        sorts = _unless_all([query for _, query in users], queries)
        covered = tuple(dict.fromkeys(pair for own, _ in users for pair in own.pairs))
        passes.append(replace(way, query_sorts=sorts, pairs=covered))
    return passes


def _unless_all(sorts: list[int], present: list[int]) -> tuple[int, ...] | None:
    return None if len(sorts) == len(present) else tuple(sorted(sorts))


def merged(*layers: Layer) -> dict[str, Any]:
    """The layers as one, with the similarity's name in its one spelling."""
    settings = {name: value for layer in layers for name, value in layer.items()}
    if isinstance(name := settings.get("similarity"), str):
        settings["similarity"] = canonical_name(name)
    return settings


def own_settings(layer: Layer, compared: Iterable[str | Similarity]) -> dict[str, Any]:
    """Where several similarities share settings: those that are not only for the others."""
    for_any = {name for other in compared for name in kind_of(other).parameter_names()}
    for_others = for_any - set(kind_of(layer.get("similarity", AUTO)).parameter_names())
    return {name: value for name, value in layer.items() if name not in for_others}


def _fit_to_library(asked: Layer, library: Library) -> tuple[Layer, list[str]]:
    """Lift the filters that the library cannot answer, and refuse those that leave nothing."""
    filters = {key: asked[key] for key in ("polarity", "adduct", "library_ids") if key in asked}
    if not filters:
        return asked, []
    candidates, notes, found = Candidates(**filters), [], []
    for column in ("polarity", "adduct"):
        if not getattr(candidates, column):
            continue
        if len(values := library.summary[column].drop_nulls().unique().sort()):
            found.append(f"{column}: {', '.join(values[:8])}")
        else:
            notes.append(f"The library gives no {column}, so that filter is not applied.")
            filters[column] = None
    if candidates.library_ids is not None:
        ids, listed = library.column("id"), pl.Series(candidates.library_ids, dtype=pl.String)
        filters["library_ids"] = candidates.library_ids
        found.append(f"ids: {', '.join(ids[:3])}, ...")
        if len(absent := listed.filter(~listed.is_in(ids.implode()))):
            notes.append(
                f"The library lacks {len(absent):,} of the listed ids, such as {absent[0]!r}."
            )
    if found and len(library) and not Candidates(**filters).admits(library).any():
        raise InputError(f"No library spectrum passes the filters. It has {'; '.join(found)}.")
    return {**asked, **filters}, notes
