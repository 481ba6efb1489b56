"""A method as passes: each scores some sorts of queries against some sorts of library spectra."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from spectile.arrays import Floats, Ints, Mask
from spectile.matching.candidates import Candidates
from spectile.matching.tiles import score_pairs
from spectile.similarities.similarity import Alignment, Similarity
from spectile.spectra import Spectra
from spectile.spectra.judging import judged
from spectile.spectra.kinds import ABSENT, ACCURATE, EI, UNIT, UNKNOWN, Sort, sort_codes

# Settings by name. `similarity` is a name or an object.
Layer = Mapping[str, Any]


class PairSort(NamedTuple):
    """What a query and a library spectrum have in common. The coarser resolution counts."""

    is_ei: bool
    is_unknown: bool  # neither side's kind is known
    fragments: str
    precursors: str
    query_is_finer: bool  # its precursor is accurate, and the library spectrum's is not

    @classmethod
    def of(cls, query: Sort, library: Sort) -> "PairSort":
        precursors = query.precursor, library.precursor
        return cls(
            EI in (query.kind, library.kind),
            query.kind == library.kind == UNKNOWN,
            UNIT if UNIT in (query.fragments, library.fragments) else ACCURATE,
            next(value for value in (ABSENT, UNIT, ACCURATE) if value in precursors),
            precursors == (ACCURATE, UNIT),
        )

    def describe(self) -> str:
        return (
            self.by_fragments() if self.is_ei else f"{self.by_fragments()}, {self.by_precursors()}"
        )

    def by_fragments(self) -> str:
        scale = "accurate-mass" if self.fragments == ACCURATE else "unit-resolution"
        return f"{scale} {EI if self.is_ei else 'MS/MS'}"

    def by_precursors(self) -> str:
        words = {
            ACCURATE: "accurate precursors",
            UNIT: "unit-resolution precursors",
            ABSENT: "spectra without a precursor",
        }
        return EI if self.is_ei else words[self.precursors]


@dataclass(frozen=True)
class Pass:
    """One search of the engine. No pair of spectra lies in two passes of a method."""

    similarity: Similarity
    candidates: Candidates  # with the sorts of library spectra
    query_sorts: tuple[int, ...] | None = None  # their codes; None for all
    pairs: tuple[PairSort, ...] = field(default=(), compare=False, repr=False)

    def takes(self, codes: Ints) -> Mask:
        """Which queries of these sorts it searches."""
        return _among(codes, self.query_sorts)

    def settings(self) -> dict[str, Any]:
        similarity = self.similarity
        return {"similarity": similarity.name} | similarity.settings() | self.candidates.settings()


def _among(codes: Ints, sorts: tuple[int, ...] | None) -> Mask:
    return np.ones(len(codes), bool) if sorts is None else np.isin(codes, sorts)


@dataclass(frozen=True)
class Method:
    """How queries are searched in a library.

    Most methods are one pass. Where the spectra are of several sorts, `similarity` and
    `candidates` are those of the pass with the most pairs, and `mixed` has all passes.
    """

    similarity: Similarity
    candidates: Candidates
    notes: tuple[str, ...] = field(default=(), compare=False, repr=False)  # for the user
    mixed: tuple[Pass, ...] | None = None
    asked: Layer | None = field(default=None, compare=False, repr=False)

    @cached_property
    def passes(self) -> tuple[Pass, ...]:
        """There is none if the queries are all of another kind than the library."""
        return (Pass(self.similarity, self.candidates),) if self.mixed is None else self.mixed

    def settings(self) -> dict[str, Any]:
        """Every setting, for the record. Several passes are also listed under `passes`."""
        return dict(self._settings)

    @cached_property
    def _settings(self) -> dict[str, Any]:
        settings = Pass(self.similarity, self.candidates).settings()
        if len(self.passes) > 1:
            settings["passes"] = [
                {"pairs": distinct(pair.describe() for pair in own.pairs), **own.settings()}
                for own in self.passes
            ]
        return settings

    def layer(self) -> Layer:
        """The settings that were asked for. They leave open whatever the spectra decide."""
        if self.asked is not None:
            return self.asked
        return self.candidates.settings() | {"similarity": self.similarity}

    def describe(self) -> str:
        """One line on the similarities and the candidates."""
        return self._description

    @cached_property
    def _description(self) -> str:
        return f"{self.describe_similarities()}; {self.describe_candidates()}"

    def describe_similarities(self) -> str:
        """The similarity of each pass, in words."""
        return self._by_pass(lambda own: [own.similarity.describe()], PairSort.by_fragments)

    def describe_candidates(self) -> str:
        """The candidates of each pass, in words."""
        return self._by_pass(
            lambda own: own.candidates.describe().split(", "), PairSort.by_precursors
        )

    def _by_pass(
        self, phrases_of: Callable[[Pass], list[str]], label: Callable[[PairSort], str]
    ) -> str:
        """The main pass's phrases, then those in which other pairs differ."""
        first, *others = self.passes or [Pass(self.similarity, self.candidates)]
        main, exceptions = phrases_of(first), dict[str, list[str]]()
        for own in others:
            if differences := [phrase for phrase in phrases_of(own) if phrase not in main]:
                exceptions.setdefault(", ".join(differences), []).extend(map(label, own.pairs))
        further = (f"for {' and '.join(distinct(to))}, {text}" for text, to in exceptions.items())
        return "; ".join([", ".join(main), *further])

    def similarities(self) -> list[Similarity]:
        """Each distinct one, the main one first."""
        return distinct([self.similarity, *(own.similarity for own in self.passes)])

    def unscorable(self, queries: Spectra) -> pl.Series:
        """Why a judged query has no score in one of its passes, or null."""
        reasons, codes = pl.Series("reason", [None] * len(queries), pl.String), sort_codes(queries)
        for own in self.passes:
            taken = pl.Series(own.takes(codes))
            reasons = own.similarity.unscorable(queries).zip_with(
                taken & reasons.is_null(), reasons
            )
        return reasons.alias("reason")

    def by_similarity(
        self, queries: Spectra, library: Spectra, query_rows: Ints, library_rows: Ints
    ) -> Iterator[tuple[Similarity, Ints]]:
        """Each similarity with the places of the listed pairs that it scores.

        A pair that lies in no pass gets the main similarity.
        """
        similarities = self.similarities()
        chosen = np.zeros(len(query_rows), np.int64)
        if len(similarities) > 1:
            query_codes = sort_codes(judged(queries))[query_rows]
            library_codes = sort_codes(judged(library))[library_rows]
            for own in self.passes:
                inside = own.takes(query_codes) & _among(library_codes, own.candidates.sorts)
                chosen[inside] = similarities.index(own.similarity)
        for number, similarity in enumerate(similarities):
            places = np.flatnonzero(chosen == number)
            if len(places) or not number:
                yield similarity.runnable_here(), places

    def score_pairs(
        self, queries: Spectra, library: Spectra, query_rows: Ints, library_rows: Ints
    ) -> tuple[Floats, Ints]:
        """The score and the matched peaks of listed pairs, each as its pass would give them."""
        scores, matches = np.empty(len(query_rows)), np.empty(len(query_rows), np.int64)
        for similarity, places in self.by_similarity(queries, library, query_rows, library_rows):
            rows = query_rows[places], library_rows[places]
            scores[places], matches[places] = score_pairs(similarity, queries, library, *rows)
        return scores, matches

    def similarity_for(self, query: Spectra, reference: Spectra) -> Similarity:
        """The similarity that scores one pair."""
        first = np.zeros(1, np.int64)
        found = self.by_similarity(query, reference, first, first)
        return next(similarity for similarity, places in found if len(places))

    def align(self, query: Spectra, reference: Spectra) -> Alignment:
        """One pair as its pass sees it."""
        return self.similarity_for(query, reference).align(query, reference)


def distinct(items: Iterable[Any]) -> list[Any]:
    """The items without repeats. A user's similarity need not be hashable."""
    found: list[Any] = []
    for item in items:
        if item not in found:
            found.append(item)
    return found
