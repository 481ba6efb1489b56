"""How a molecular network is searched: GNPS's defaults beneath the user's settings."""

from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from spectile.errors import InputError
from spectile.formats.reading import Reading
from spectile.matching.hits import hits_table
from spectile.matching.library import Library
from spectile.matching.methods import AUTO, Layer, Method, Pairing, kind_of, resolve
from spectile.matching.networks import mutual_edges, without_precursor
from spectile.matching.searcher import Searcher
from spectile.spectra import Spectra

# GNPS's defaults.
MIN_SCORE, MIN_MATCHED_PEAKS = 0.7, 6
FOR_MSMS = {"similarity": "modified_cosine", "tolerance": 0.02, "intensity_power": 0.5}
PRECURSOR_WINDOW = 17.0  # Da
MAX_NEIGHBOURS = 10**8  # spectra x top_k


@dataclass(frozen=True)
class NetworkMethod:
    method: Method
    window: float  # peaks this close to the precursor are dropped

    @classmethod
    def resolve(cls, spectra: Spectra, layer: Layer, window: float | None = None) -> Self:
        pairing, given = Pairing(spectra, Library.of(Reading.of(spectra))), dict(layer)
        chosen, default_window = given.get("similarity", AUTO), 0.0
        defaults: dict[str, Any] = {"min_score": MIN_SCORE, "same_polarity": True}
        if chosen == AUTO and pairing.has_precursors and not given.get("model"):
            given.pop("similarity", None)
            defaults |= FOR_MSMS | ({"tolerance": 0.5} if pairing.nominal else {})
            default_window = PRECURSOR_WINDOW
        if kind_of(chosen).matches_peaks:
            defaults["min_matched_peaks"] = MIN_MATCHED_PEAKS
        return cls(resolve(pairing, defaults, given), default_window if window is None else window)

    def compared(self, spectra: Spectra) -> Spectra:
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

    def library_hits(
        self,
        spectra: Spectra,
        library: Library,
        layer: Layer,
        min_score: float,
        analogues: bool,
        searcher: Searcher,
    ) -> tuple[Method, pl.DataFrame]:
        """A row for each spectrum: of an identity search, or of one like the network's own."""
        settings: Layer = {name: layer[name] for name in ("tolerance", "mode") if name in layer}
        if analogues:
            spectra, library = self.compared(spectra), Library.of(self.compared(library.spectra))
            settings = self.method.layer()
        method = resolve(Pairing(spectra, library), settings, {"min_score": min_score})
        [found] = searcher(spectra, library, [method], 1, "library hits")
        return method, hits_table(Reading.of(spectra), library, method, found)
