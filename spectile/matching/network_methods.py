"""How a molecular network is searched: GNPS's defaults beneath the user's settings."""

from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from spectile.errors import InputError
from spectile.formats.reading import Reading
from spectile.matching.candidates import Candidates
from spectile.matching.defaults import Auto, for_search
from spectile.matching.hits import hits_table
from spectile.matching.library import Library
from spectile.matching.methods import AUTO, Layer, Method, Pairing, kind_of, merged, resolve
from spectile.matching.networks import mutual_edges
from spectile.matching.passes import PairSort
from spectile.matching.searcher import Searcher
from spectile.parameters import checked
from spectile.spectra import Spectra
from spectile.spectra.kinds import ABSENT, EI, SORTS
from spectile.spectra.peaks import without_precursor

# GNPS's defaults.
MIN_SCORE, MIN_MATCHED_PEAKS = 0.7, 6
FOR_MSMS: Layer = {
    "similarity": "modified_cosine",
    "tolerance": 0.02,
    "intensity_power": 0.5,
    "charge_aware": True,
}
PRECURSOR_WINDOW = 17.0  # Da
MAX_NEIGHBOURS = 10**8  # spectra x top_k
SEARCH_ONLY = (
    "precursor_tolerance", "open", "open_without_precursor", "polarity", "adduct", "library_ids"
)  # fmt: skip
_NETWORK_LIMITS = ("min_score", "min_matched_peaks", "same_polarity")


@dataclass(frozen=True)
class NetworkAuto:
    """What `auto` stands for in a network."""

    has_precursors: bool  # whether any of the MS/MS spectra has one
    saved: Layer  # settings that were tuned for a search; each applies where it can

    def __call__(self, pair: PairSort) -> Layer:
        chosen = FOR_MSMS if self.has_precursors and not pair.is_ei else for_search(pair)
        takes = kind_of(chosen["similarity"]).parameter_names()
        return {**chosen, **{name: value for name, value in self.saved.items() if name in takes}}


@dataclass(frozen=True)
class NetworkMethod:
    method: Method
    window: float  # peaks this close to the precursor are dropped
    auto: Auto

    @classmethod
    def resolve(
        cls, spectra: Spectra, layer: Layer, window: float | None = None, saved: Layer | None = None
    ) -> Self:
        """`saved` is a settings file's part of the user's settings, and lies beneath `layer`."""
        pairing = Pairing(spectra, Library.of(Reading.of(spectra)))
        sorts = [SORTS[code] for code in pairing.query_counts]
        has_precursors = any(sort.kind != EI and sort.precursor != ABSENT for sort in sorts)
        saved = _without_search_limits(saved or {})
        chosen = merged(saved, layer).get("similarity", AUTO)
        defaults: dict[str, Any] = {"min_score": MIN_SCORE, "precursor_tolerance": None}
        if kind_of(chosen).matches_peaks:
            defaults["min_matched_peaks"] = MIN_MATCHED_PEAKS
        else:
            defaults["same_polarity"] = True
        if "charge_aware" in kind_of(chosen).parameter_names() and isinstance(chosen, str):
            defaults["charge_aware"] = True
        if window is None:
            window = PRECURSOR_WINDOW if chosen == AUTO and has_precursors else 0.0
            window = checked("remove_precursor", saved.pop("remove_precursor", window))
        saved.pop("remove_precursor", None)
        tuned = {}
        if chosen == AUTO:
            tuned = {name: saved.pop(name) for name in _only_aligned() if name in saved}
        auto = NetworkAuto(has_precursors, tuned)
        return cls(resolve(pairing, defaults, saved, layer, auto=auto), window, auto)

    def compared(self, spectra: Spectra) -> Spectra:
        """Shifted, any two precursors match, so they would link unrelated spectra."""
        return without_precursor(spectra, self.window)

    def edges(self, compared: Spectra, top_k: int, searcher: Searcher) -> pl.DataFrame:
        """`mutual_edges` of spectra that are already `compared`."""
        k = min(top_k, len(compared))
        if len(compared) * k > MAX_NEIGHBOURS:
            raise InputError(
                f"{k:,} neighbours for each of {len(compared):,} spectra exceed the limit of "
                f"{MAX_NEIGHBOURS:,} in all. Lower --top-k."
            )
        [found] = searcher(
            compared, Library.of(Reading.of(compared)), [self.method], k + 1, "network"
        )
        return mutual_edges(found, k)

    def analogues(
        self, spectra: Spectra, library: Library, min_score: float, searcher: Searcher
    ) -> tuple[Method, pl.DataFrame]:
        """A row for each spectrum: its best hit in a search like the network's own."""
        limit = {"min_score": min_score}
        if "remove_precursor" in self.method.similarity.parameter_names():
            limit["remove_precursor"] = self.window
        elif self.window:
            spectra, library = self.compared(spectra), Library.of(self.compared(library.spectra))
        method = resolve(Pairing(spectra, library), self.method.layer(), limit, auto=self.auto)
        [found] = searcher(spectra, library, [method], 1, "analogues")
        return method, hits_table(Reading.of(spectra), library, method, found)


def _without_search_limits(saved: Layer) -> dict[str, Any]:
    """A search's window would link only equal precursors, and its lack of limits everything."""
    unlimited = Candidates()
    return {
        name: value
        for name, value in saved.items()
        if name not in SEARCH_ONLY
        and not (name in _NETWORK_LIMITS and checked(name, value) == getattr(unlimited, name))
    }


def _only_aligned() -> set[str]:
    names = set(kind_of(AUTO).parameter_names()) - {"mode"}
    return names - set(kind_of("modified_cosine").parameter_names())
