"""Each query's candidate compounds, with their evidence and probability."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import starmap

import numpy as np
import polars as pl

from spectile.arrays import Floats, Ints
from spectile.chemistry.compounds import BLOCK_LETTERS
from spectile.errors import InputError
from spectile.formats.outputs import AnyPath
from spectile.identification.confidence import (
    ABSENT_ISOMER,
    COMPOUND,
    ConfidenceModel,
    probabilities,
)
from spectile.identification.ei import EiIdentifier
from spectile.identification.identifier import SHOWN, Evidence, Identifier
from spectile.identification.msms import MsmsIdentifier
from spectile.identification.shortlist import Shortlist
from spectile.matching.library import Library
from spectile.matching.searcher import Searcher
from spectile.matching.tiles import blocks
from spectile.parameters import tolerance
from spectile.similarities.similarity import Alignment
from spectile.spectra import Spectra

QUERIES_A_BATCH = 2**15
# The odds of a candidate whose adduct is not the one given for the query. They are set, not
# fitted, and mild because adducts are often assigned wrongly.
OTHER_ADDUCT_ODDS = 0.2
# However well it matches, such a candidate may be an ion that another compound gave in the source.
OTHER_ION_SHARE = 0.1
# Exporters write these when they know no better.
DEFAULT_ADDUCTS = ("[M+H]+", "[M-H]-")
NO_IDENTIFIER = "no precursor m/z, without which an MS/MS spectrum is not identified"

DESCRIBED = ("name", "inchikey", "smiles", "formula", "adduct", "library_id")
SCHEMA = {
    "query_row": pl.Int64,
    "rank": pl.Int64,
    "compound": pl.String,
    **dict.fromkeys(DESCRIBED, pl.String),
    "probability": pl.Float64,
    "absent_isomer": pl.Float64,
    **SHOWN,
    "library_row": pl.Int64,
}


@dataclass(frozen=True, eq=False)
class Batch:
    """Some queries of one kind, with their candidates' evidence and what the model makes of it."""

    identifier: Identifier
    rows: Ints  # of the shortlist's queries, among all
    shortlist: Shortlist
    evidence: Evidence
    log_odds: Floats  # (candidates, 2), as `ConfidenceModel.log_odds` gives them

    @classmethod
    def of(cls, identifier: Identifier, rows: Ints, shortlist: Shortlist) -> Batch:
        evidence = identifier.evidence(shortlist)
        log_odds = identifier.model.log_odds(evidence.inputs)
        return cls(identifier, rows, shortlist, evidence, log_odds)

    def candidates(self, adducts: pl.Series) -> pl.DataFrame:
        """Its part of `Ranking.candidates`. Equal probabilities rank by compound."""
        shortlist, slots = self.shortlist, self.evidence.best_slots
        rows, references = shortlist.query_rows, shortlist.references
        described = {
            name: references.column(name)[slots]
            for name in ("name", "inchikey", "smiles", "adduct")
        }
        log_odds = self.log_odds.copy()
        conflicts = (adducts[self.rows[rows]] != described["adduct"]).fill_null(False).to_numpy()
        log_odds[conflicts] += np.log(OTHER_ADDUCT_ODDS)
        if self.evidence.log_odds is not None:
            log_odds += self.evidence.log_odds
        chances = probabilities(log_odds, shortlist.query_offsets)
        # An amine that loses ammonia in the source passes for an ammonium adduct.
        is_ammonium = adducts[self.rows[rows]].eq_missing("[M+NH4]+").to_numpy()
        chances[conflicts & ~is_ammonium] *= 1 - OTHER_ION_SHARE
        table = shortlist.compounds.select("compound", "formula")[slots].with_columns(
            *self.evidence.shown,
            **described,
            query_row=self.rows[rows],
            library_id=references.column("id")[slots],
            probability=chances[:, COMPOUND],
            absent_isomer=chances[:, ABSENT_ISOMER],
            library_row=shortlist.library_rows[slots],
        )
        key = pl.col("compound").str.extract(f"^([A-Z]{{{BLOCK_LETTERS}}})$")
        return table[np.lexsort((-chances[:, COMPOUND], rows))].with_columns(
            rank=np.arange(len(rows)) - shortlist.query_offsets[rows] + 1,
            inchikey=pl.coalesce("inchikey", key),
            name=pl.coalesce("name", "inchikey", key, "library_id"),
        )


@dataclass(frozen=True, eq=False)
class Ranking:
    """`candidates` has a row for each query and compound, by query and then by `rank`.

    `probability` is that the query is this compound, and `absent_isomer` that it is an isomer of it
    that the library lacks. `library_row`, for `Library.take`, is the spectrum that matches best.
    """

    queries: Spectra
    candidates: pl.DataFrame
    reasons: pl.Series  # for each query: why it has no candidate, or null
    identifiers: Sequence[Identifier]
    findings: tuple[str, ...] = ()  # sentences for the user

    @classmethod
    def of(
        cls,
        queries: Spectra,
        library: Library,
        identifiers: Sequence[Identifier],
        batches: Iterable[Batch],
        adducts: pl.Series | None = None,
    ) -> Ranking:
        parts = [pl.DataFrame(schema=SCHEMA)]
        findings: list[str] = []
        reasons = pl.repeat(NO_IDENTIFIER, len(queries), eager=True).alias("reason")
        hints = adduct_hints(queries) if adducts is None else adducts
        for batch in batches:
            parts.append(batch.candidates(hints))
            findings += batch.evidence.findings
            reasons.scatter(batch.rows, None)
            if len(without := batch.rows[np.diff(batch.shortlist.query_offsets) == 0]):
                reasons.scatter(without, batch.identifier.reasons(queries[without], library))
        table = pl.concat(parts, how="diagonal_relaxed").sort("query_row", maintain_order=True)
        return cls(queries, table, reasons, identifiers, tuple(dict.fromkeys(findings)))

    def align(self, query_row: int, reference: Spectra) -> Alignment:
        """A query that has candidates beside one library spectrum, as its evidence saw them."""
        query = self.queries[query_row]
        identifier = next(item for item in self.identifiers if item.takes(query)[0])
        return identifier.align(query, reference)


def rank_candidates(
    queries: Spectra,
    library: Library,
    searcher: Searcher,
    adducts: pl.Series | None = None,
    identifiers: Sequence[Identifier] | None = None,
) -> Ranking:
    """Judge each query by the first of the identifiers that takes it.

    `adducts` has what is known of each query's adduct, or null. By default it is the query's own
    field, unless that is the protonated or deprotonated molecule.
    """
    identifiers = identifiers or chosen_identifiers()
    batches = starmap(Batch.of, shortlists(queries, library, searcher, identifiers))
    return Ranking.of(queries, library, identifiers, batches, adducts)


def chosen_identifiers(
    precursor_tolerance: str | float | None = None,
    confidence: AnyPath | None = None,
    phase: str | None = None,
) -> list[Identifier]:
    """One for each kind of spectrum. A model in the file `confidence` replaces its kind's."""
    window = None if precursor_tolerance is None else tolerance(precursor_tolerance)
    identifiers: list[Identifier] = [EiIdentifier(phase), MsmsIdentifier(window)]
    if confidence is None:
        return identifiers
    model = ConfidenceModel.load(confidence)
    if all(item.model.kind != model.kind for item in identifiers):
        raise InputError(f"{confidence} is for an unknown kind of spectrum, {model.kind[:40]!r}.")
    return [
        item.with_model(model) if item.model.kind == model.kind else item for item in identifiers
    ]


def shortlists(
    queries: Spectra, library: Library, searcher: Searcher, identifiers: Sequence[Identifier]
) -> Iterator[tuple[Identifier, Ints, Shortlist]]:
    """An identifier, the rows of a batch of the queries that it takes, and their shortlist."""
    free = np.ones(len(queries), bool)
    for identifier in identifiers:
        rows = np.flatnonzero(free & identifier.takes(queries))
        free[rows] = False
        for part in blocks(len(rows), QUERIES_A_BATCH):
            block = queries if len(rows[part]) == len(queries) else queries[rows[part]]
            yield identifier, rows[part], identifier.shortlist(block, library, searcher)


def adduct_hints(queries: Spectra) -> pl.Series:
    adducts = queries.column("adduct")
    return adducts.set(adducts.is_in(DEFAULT_ADDUCTS).fill_null(False), None)
