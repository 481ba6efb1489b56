"""Identification of EI spectra, for which any library spectrum of that kind is a candidate."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from spectile.arrays import Floats, Ints, Mask
from spectile.chemistry.compounds import structures_of
from spectile.identification.confidence import (
    ABSENT_ISOMER,
    COMPOUND,
    ConfidenceModel,
    probabilities,
    shipped_model,
)
from spectile.identification.ei_evidence import (
    best_pairs,
    closeness,
    scan_end,
    scan_starts,
    spectral_evidence,
)
from spectile.identification.identifier import Evidence
from spectile.identification.index_evidence import IndexEvidence, index_evidence
from spectile.identification.shortlist import Shortlist
from spectile.kernels.ei_evidence import EXPLAINED, MATCHED
from spectile.matching.library import Library
from spectile.matching.methods import Pairing, resolve
from spectile.matching.searcher import Searcher
from spectile.matching.tiles import score_pairs
from spectile.neighbours import Neighbours
from spectile.similarities.nist import NistIdentity, match_factors
from spectile.similarities.similarity import Alignment
from spectile.spectra import Spectra
from spectile.spectra.judging import judged
from spectile.spectra.kinds import EI, UNKNOWN
from spectile.spectra.peaks import selected_precursors

KIND = "ei"
SHORTLISTED_SPECTRA = 48
# A query is searched from the highest of these that it was scanned at. They are few, since each
# needs the library prepared anew.
SEARCH_STARTS = np.array([0.0, 60.0, 80.0])
# A match this probable by its spectrum alone helps to fit the map between the index scales.
CONFIDENT = 0.3
# Among one compound's spectra, the log-odds that a unit of closeness is worth against the index.
CLOSENESS_WORTH = 2.0
# The odds that a query is a ring isomer that the library lacks, against the candidate itself. They
# are set, not fitted, since the records that may be fitted on hold few such compounds.
RING_ISOMER_ODDS = 0.15
# Parsing a structure is slow, and changes no verdict on a less probable candidate.
WORTH_PARSING = 0.02


@dataclass(frozen=True)
class EiIdentifier:
    phase: str | None = None  # which of a library spectrum's indices to take
    own_model: ConfidenceModel | None = field(default=None, repr=False)
    shortlisted: int = SHORTLISTED_SPECTRA

    @property
    def model(self) -> ConfidenceModel:
        return self.own_model or shipped_model(KIND)

    def with_model(self, model: ConfidenceModel) -> Self:
        return replace(self, own_model=model)

    def takes(self, queries: Spectra) -> Mask:
        """Deconvolution programs often write nothing but a name, a time and the peaks."""
        kinds = judged(queries).column("spectrum_kind").to_numpy()
        return np.asarray((kinds == EI) | ((kinds == UNKNOWN) & np.isnan(queries.precursor_mz)))

    def shortlist(self, queries: Spectra, library: Library, searcher: Searcher) -> Shortlist:
        queries = judged(queries)
        as_ei = replace(queries, metadata=queries.metadata.with_columns(spectrum_kind=pl.lit(EI)))
        k = max(min(self.shortlisted, len(library)), 1)
        found, end = Neighbours.unfilled(len(queries), k), scan_end(queries)
        starts = SEARCH_STARTS[SEARCH_STARTS.searchsorted(scan_starts(queries), "right") - 1]
        for start in np.unique(starts).tolist():
            rows = np.flatnonzero(starts == start)
            layer = {"mode": "nrms", "mz_min": start, "mz_max": end, "min_matched_peaks": 1}
            method = resolve(Pairing(as_ei[rows], library), layer)
            [part] = searcher(as_ei[rows], library, [method], k, "candidates")
            found.rows[rows], found.scores[rows] = part.rows, part.scores
        shortlist = Shortlist.of(queries, library, found)
        # A library spectrum of unknown kind is taken as a query would be.
        is_ei = np.isnan(selected_precursors(judged(shortlist.references)))
        return shortlist.keep(is_ei[shortlist.pair_slots])

    def evidence(self, shortlist: Shortlist) -> Evidence:
        measures, nearest, inputs = spectral_evidence(shortlist)
        log_odds = self.model.log_odds(inputs)
        chances = probabilities(log_odds, shortlist.query_offsets)[:, COMPOUND]
        likeliest = np.argsort(-chances, kind="stable")[: np.sum(chances >= CONFIDENT)]
        indices = index_evidence(shortlist, nearest[likeliest], self.phase)

        # A compound's derivatives have spectra and indices of their own.
        merits = CLOSENESS_WORTH * closeness(measures)
        best = best_pairs(merits + indices.log_odds, shortlist.pair_offsets)
        by_index = indices.log_odds[best] + merits[best] - merits[nearest]
        slots = shortlist.pair_slots[best]
        has_isomers = _have_ring_isomers(
            shortlist.references, slots, chances * np.exp(by_index.clip(0)) >= WORTH_PARSING
        )
        return Evidence(
            inputs,
            _shown(shortlist, best, measures[best], indices),
            slots,
            log_odds=_further_log_odds(log_odds, by_index, has_isomers),
            findings=indices.findings,
        )

    def align(self, query: Spectra, reference: Spectra) -> Alignment:
        return NistIdentity().align(query, reference)

    def reasons(self, queries: Spectra, library: Library) -> pl.Series:
        of_ei = "no EI spectrum of the library shares a peak with it"
        of_unknown = f"no precursor m/z, which MS/MS needs, and {of_ei}"
        kinds = judged(queries).column("spectrum_kind")
        return kinds.replace_strict({EI: of_ei}, default=of_unknown)


def _have_ring_isomers(references: Spectra, slots: Ints, wanted: Mask) -> Mask:
    structures, found = structures_of(references), np.zeros(len(references), bool)
    parsed = np.unique(slots[wanted & structures.is_not_null().to_numpy()[slots]])
    if len(parsed):
        from spectile.chemistry.isomers import have_ring_isomers

        found[parsed] = have_ring_isomers(structures[parsed])
    return np.asarray(found[slots] & wanted)


def _further_log_odds(log_odds: Floats, by_index: Floats, has_isomers: Mask) -> Floats:
    """What to add to the model's. An absent isomer has the candidate's spectrum, not its index."""
    further = np.empty_like(log_odds)
    as_isomer = np.where(has_isomers, log_odds[:, COMPOUND] + np.log(RING_ISOMER_ODDS), -np.inf)
    further[:, ABSENT_ISOMER] = np.logaddexp(0, as_isomer - log_odds[:, ABSENT_ISOMER])
    further[:, COMPOUND] = by_index
    return further


def _shown(
    shortlist: Shortlist, pairs: Ints, measures: Floats, indices: IndexEvidence
) -> pl.DataFrame:
    sides = shortlist.queries, shortlist.references
    rows = shortlist.pair_queries[pairs], shortlist.pair_slots[pairs]
    forward, reverse = (
        score_pairs(NistIdentity(reverse=reverse), *sides, *rows)[0] for reverse in (False, True)
    )
    return pl.DataFrame(
        {
            "score": forward,
            "reverse_score": reverse,
            "matched_fragments": measures[:, MATCHED].astype(np.int64),
            "explained_intensity": measures[:, EXPLAINED],
            "match_factor": match_factors(forward),
            "reverse_match_factor": match_factors(reverse),
            "retention_index": indices.queries[pairs].round(1),
            "library_retention_index": indices.library[pairs].round(1),
            "ri_difference": indices.differences[pairs].round(1),
            "outside_ladder": sides[0].column("outside_ladder")[rows[0]],
        }
    ).fill_nan(None)
