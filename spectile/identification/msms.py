"""Identification of MS/MS spectra, whose candidates have the query's precursor and polarity."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from spectile.arrays import Mask
from spectile.identification.confidence import ConfidenceModel, shipped_model
from spectile.identification.identifier import Evidence
from spectile.identification.msms_evidence import msms_alignment, msms_evidence
from spectile.identification.shortlist import Shortlist
from spectile.matching.library import Library
from spectile.matching.methods import Pairing, resolve
from spectile.matching.searcher import Searcher
from spectile.parameters import Tolerance
from spectile.similarities.similarity import Alignment
from spectile.spectra import Spectra
from spectile.spectra.kinds import EI, MSMS

KIND = "msms"
# Of a query's candidates, only the spectra that `search` ranks highest are weighed.
SHORTLISTED_SPECTRA = 256


@dataclass(frozen=True)
class MsmsIdentifier:
    precursor_tolerance: Tolerance | None = None  # by default that of `search`
    own_model: ConfidenceModel | None = field(default=None, repr=False)
    shortlisted: int = SHORTLISTED_SPECTRA

    @property
    def model(self) -> ConfidenceModel:
        return self.own_model or shipped_model(KIND)

    def with_model(self, model: ConfidenceModel) -> Self:
        return replace(self, own_model=model)

    def takes(self, queries: Spectra) -> Mask:
        is_ei = queries.column("spectrum_kind").eq_missing(EI).to_numpy()
        return np.asarray(np.isfinite(queries.precursor_mz) & ~is_ei)

    def shortlist(self, queries: Spectra, library: Library, searcher: Searcher) -> Shortlist:
        layer: dict[str, object] = {"open_without_precursor": False}
        if self.precursor_tolerance:
            layer["precursor_tolerance"] = self.precursor_tolerance
        # A query of unknown kind would be paired with EI spectra too.
        pairing = Pairing(queries.with_columns(spectrum_kind=pl.lit(MSMS)), library)
        k = max(min(self.shortlisted, len(library)), 1)
        [found] = searcher(pairing.queries, library, [resolve(pairing, layer)], k, "candidates")
        shortlist = Shortlist.of(pairing.queries, library, found)
        return shortlist.keep(self.takes(shortlist.references)[shortlist.pair_slots])

    def evidence(self, shortlist: Shortlist) -> Evidence:
        return msms_evidence(shortlist)

    def align(self, query: Spectra, reference: Spectra) -> Alignment:
        return msms_alignment(query, reference)

    def reasons(self, queries: Spectra, library: Library) -> pl.Series:
        reason = "no library spectrum of its polarity has its precursor m/z"
        return pl.repeat(reason, len(queries), eager=True)
