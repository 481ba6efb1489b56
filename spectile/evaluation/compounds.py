"""A labelled library as compounds, and the evidence that it gives about a query."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import linalg
from scipy.sparse import csr_array

from spectile.arrays import Array, Floats, Ints, Singles, gather, reduce_rows, row_of_each
from spectile.evaluation.fingerprints import SetBits
from spectile.kernels.subformula import formula_similarities
from spectile.similarities.catalogue import similarity_named
from spectile.similarities.subformula import TokenLibrary
from spectile.similarities.tokens import Tokens, annotate, element_counts, mass_tokens
from spectile.spectra import Spectra
from spectile.tiles import blocks

SHORTLIST = 48
BATCH = 256
HETEROATOM_WEIGHT = 8.0
FLATTENING = 0.4  # the power of a token's weight wherever whole compounds are compared
RIDGE = 0.3
BAND = 5000  # compounds in one regression, whose time grows with the cube of this
ELEMENTS = ("C", "H", "N", "O", "S", "P", "F", "Cl", "Br", "I")
SIMILARITIES = [
    similarity_named(name, tolerance=0.01, intensity_power=0.5, max_peaks=100)
    for name in ("cosine", "modified_cosine", "neutral_loss")
]


class Evidence(NamedTuple):
    """What a library says about a batch of queries, before anything is fitted on validation."""

    compounds: Ints  # (queries, shortlist), by falling `scores`
    rows: Ints  # the best library spectrum of each
    scores: Floats
    features: Singles  # (queries, shortlist, features)
    context: Singles  # (queries, features)
    regressed: Singles  # (queries, bits)
    hints: list[Singles]  # each (queries, bits)


class _Profiles(NamedTuple):
    """Queries, or whole compounds, as the regression sees them."""

    halves: tuple[Tokens, ...]  # fragments and losses
    precursors: Floats
    counts: Floats | None  # of ELEMENTS, and then of all other atoms

    def part(self, rows: Ints) -> _Profiles:
        counts = None if self.counts is None else self.counts[rows]
        return _Profiles(tuple(half[rows] for half in self.halves), self.precursors[rows], counts)


def _counts(formulas: pl.Series) -> Floats:
    elements, counts = element_counts(formulas.to_list())
    usual = counts @ np.equal.outer(elements, ELEMENTS)
    return np.column_stack((usual, counts.sum(axis=1) - usual.sum(axis=1))).astype(float)


def _flattened(tokens: Tokens, power: float = FLATTENING) -> Tokens:
    return replace(tokens, weights=tokens.weights**power)


def _faint_masses(spectra: Spectra) -> Tokens:
    """A second view, in which faint and unexplained peaks count. It tells isomers apart."""
    return _flattened(mass_tokens(spectra).halves()[0])


def _traits(counts: Floats) -> Floats:
    """The counts, with the rings and double bonds in place of hydrogen."""
    traits = counts.copy()
    halogens = counts[:, 6:10].sum(axis=1)
    traits[:, 1] = counts[:, 0] + 1 + (counts[:, 2] + counts[:, 5] - counts[:, 1] - halogens) / 2
    return traits


class Compounds:
    """Library spectra of one fingerprint are one compound. All need a precursor m/z.

    `with_formula`, they and the queries also need a `formula` and a `precursor_formula`; without
    it, neither is ever read.
    """

    def __init__(
        self, spectra: Spectra, fingerprints: Array, structure: Ints, with_formula: bool
    ) -> None:
        self.spectra, self.with_formula = spectra, with_formula
        self.packed, compound_of = np.unique(fingerprints, axis=0, return_inverse=True)
        used, first, self.compound_of = np.unique(
            compound_of[structure], return_index=True, return_inverse=True
        )
        self.packed = self.packed[used]
        self.bits = SetBits.of(self.packed)
        self.matrix = self.bits.matrix().astype(np.float32)
        self.prior = np.asarray(self.matrix.mean(axis=0), np.float32)
        tokens, singles = self._tokens(spectra), pl.Series(np.arange(len(used)))
        merged = tuple(
            _flattened(half.merged(self.compound_of, len(used))) for half in tokens.halves()
        )
        self.profiles = self._profiles(spectra[first], merged)
        self.by_spectrum = TokenLibrary.build(tokens, pl.Series(self.compound_of))
        self.by_masses = TokenLibrary.build(_faint_masses(spectra), pl.Series(self.compound_of))
        self.by_compound = [TokenLibrary.build(half, singles) for half in merged]
        self.prepared = [similarity.prepare_library(spectra) for similarity in SIMILARITIES]
        sizes = [np.bincount(self.compound_of), np.diff(merged[0].offsets)]
        self.sizes = np.log1p([*sizes, np.diff(self.bits.offsets)])
        self.token_bits = [self._token_bits(library) for library in self.by_compound]
        self.element_bits = self._element_bits()
        self.bands = np.array_split(
            np.argsort(self.profiles.precursors, kind="stable"), -(-len(used) // BAND)
        )
        self.edges = [self.profiles.precursors[band[0]] for band in self.bands[1:]]
        self.coefficients = [self._regression(band) for band in self.bands]

    def _tokens(self, spectra: Spectra) -> Tokens:
        return annotate(spectra) if self.with_formula else mass_tokens(spectra)

    def _profiles(self, spectra: Spectra, halves: tuple[Tokens, ...]) -> _Profiles:
        counts = _counts(spectra.metadata["formula"]) if self.with_formula else None
        return _Profiles(halves, spectra.precursor_mz, counts)

    def _compare(self, queries: _Profiles) -> list[Floats]:
        """Fragment cosine, loss cosine and closeness of formula or mass, to every compound."""
        pairs = zip(self.by_compound, queries.halves, strict=True)
        cosines = [library.best_of_groups(half)[0] for library, half in pairs]
        if queries.counts is None or self.profiles.counts is None:
            apart = np.log(queries.precursors)[:, None] - np.log(self.profiles.precursors)
            return [*cosines, 1 - np.abs(apart) / 3]
        theirs = np.ascontiguousarray(self.profiles.counts.T)
        return [*cosines, formula_similarities(queries.counts, theirs, HETEROATOM_WEIGHT)]

    def _kernel(self, compared: list[Floats], band: Ints) -> Singles:
        fragments, losses, closeness = (values.astype(np.float32)[:, band] for values in compared)
        peaks = 0.5 * fragments + 0.5 * losses + 0.2
        return np.asarray(
            (peaks if self.with_formula else peaks * (peaks + 0.2)) * np.exp(2 * closeness - 2)
        )

    def _regression(self, band: Ints) -> Singles:
        """Kernel ridge regression of the bits on some compounds' merged spectra."""
        gram = np.empty((len(band), len(band)), np.float32)
        for part in blocks(len(band), BATCH):
            gram[part] = self._kernel(self._compare(self.profiles.part(band[part])), band)
        gram[np.diag_indices(len(band))] += RIDGE
        factor = linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False)
        targets = self.matrix[band].toarray(order="F")
        targets -= self.prior
        return np.asarray(linalg.cho_solve(factor, targets, overwrite_b=True, check_finite=False))

    def _token_bits(self, library: TokenLibrary) -> csr_array:
        """How surely each token brings each bit with it; only the telling pairs are kept."""
        index, holders = library.index, np.diff(library.index.starts)
        shape = len(holders), len(self.packed)
        shared = np.repeat(holders > 1, holders).astype(np.float32)
        having = csr_array((shared, index.slots.astype(np.int64), index.starts), shape, copy=True)
        having.eliminate_zeros()
        table = having @ self.matrix
        share = table.data / np.repeat(holders + 1.5, np.diff(table.indptr))
        gain = (share - self.prior[table.indices]) / (1.01 - self.prior[table.indices])
        table.data = np.where(gain > 0.1, gain**3, 0).astype(np.float32)
        table.eliminate_zeros()
        return table

    def _element_bits(self) -> list[Singles]:
        """For each trait of a formula and each of its values, the log of a bit's enrichment."""
        tables = []
        for levels in self._levels(self.profiles.counts):
            members = np.equal.outer(np.arange(9), levels).astype(np.float32)
            seen, expected = members @ self.matrix, np.outer(members.sum(axis=1), self.prior)
            tables.append(np.log((seen + 0.5) / (expected + 0.5)))
        return tables

    @staticmethod
    def _levels(counts: Floats | None) -> list[Ints]:
        if counts is None:
            return []
        traits = _traits(counts)
        traits[:, 0] /= 4
        traits[:, 1] /= 2
        return list(np.clip(traits, 0, 8).astype(np.int64).T)

    def evidence(self, queries: Spectra) -> Iterator[Evidence]:
        """For one batch of queries after another."""
        tokens = self._tokens(queries)
        profiles = self._profiles(queries, _flattened(tokens).halves())
        for part in blocks(len(queries), BATCH):
            rows = np.arange(part.start, part.stop)
            yield self._evidence(queries[part], tokens[rows], profiles.part(rows))

    def _evidence(self, queries: Spectra, tokens: Tokens, profiles: _Profiles) -> Evidence:
        best, best_rows = self.by_spectrum.best_of_groups(tokens)
        compared = self._compare(profiles)
        scores = 0.4 * best + 0.4 * compared[0] + 0.4 * compared[1] + compared[2]
        picks = highest(scores, SHORTLIST)
        rows = np.take_along_axis(best_rows, picks, 1)
        scores = np.take_along_axis(scores, picks, 1)
        regressed = np.tile(self.prior, (len(queries), 1))
        band_of = np.searchsorted(self.edges, profiles.precursors, "right")
        for place in np.unique(band_of):
            kernel = self._kernel(compared, self.bands[place])[band_of == place]
            regressed[band_of == place] += kernel @ self.coefficients[place]
        np.clip(regressed, 0, 1, out=regressed)

        pairs = list(zip(self.by_compound, profiles.halves, strict=True))
        rare = [library.best_of_groups(half, rarity=True)[0] for library, half in pairs]
        faint = self.by_masses.best_of_groups(_faint_masses(queries), rarity=True)[0]
        likeness = [
            np.take_along_axis(values, picks, 1) for values in (best, faint, *compared, *rare)
        ]
        likeness += [*self._spectral(queries, rows), self._agreement(regressed, picks), scores]
        apart = np.abs(queries.precursor_mz[:, None] - self.spectra.precursor_mz[rows])
        features = [*likeness, *(values - values.max(axis=1, keepdims=True) for values in likeness)]
        features += [np.log(1.01 - values) for values in likeness[:2]]
        features += [np.log1p(apart), apart < 0.01, *self.sizes[:, picks]]
        hints = [self._token_hint(side, half) for side, half in enumerate(profiles.halves)]
        if profiles.counts is not None and self.profiles.counts is not None:
            gaps = np.abs(_traits(profiles.counts)[:, None] - _traits(self.profiles.counts)[picks])
            features += [
                *np.log1p(gaps[..., :4]).transpose(2, 0, 1),
                np.log1p(gaps[..., 4:].sum(axis=2)),
            ]
            features += [~gaps.any(axis=2), ~gaps[..., 2:].any(axis=2)]
            levels = self._levels(profiles.counts)
            odds = np.array(
                [table[level] for table, level in zip(self.element_bits, levels, strict=True)]
            )
            hints += [odds.min(axis=0), odds.max(axis=0), odds.sum(axis=0)]
        context = [
            np.log1p(np.diff(tokens.offsets)),
            np.log(queries.precursor_mz),
            scores[:, 0],
            likeness[0].max(axis=1),
        ]
        features += [np.broadcast_to(values[:, None], picks.shape) for values in context[:2]]
        return Evidence(
            picks,
            rows,
            scores,
            np.stack(features, axis=2, dtype=np.float32),
            np.stack(context, axis=1, dtype=np.float32),
            regressed,
            hints,
        )

    def _spectral(self, queries: Spectra, rows: Ints) -> Iterator[Floats]:
        owners = np.repeat(np.arange(len(rows)), rows.shape[1])
        for similarity, library in zip(SIMILARITIES, self.prepared, strict=True):
            prepared = similarity.prepare_queries(queries)
            yield similarity.score_prepared(prepared, library, owners, rows.ravel())[0].reshape(
                rows.shape
            )

    def _agreement(self, predicted: Singles, picks: Ints) -> Floats:
        """The cosine of each query's prediction with the fingerprints of its shortlist."""
        places, offsets = gather(self.bits.offsets, picks.ravel())
        owners = row_of_each(offsets[:: picks.shape[1]])
        dots = reduce_rows(np.add, predicted[owners, self.bits.bits[places]], offsets)
        norms = np.linalg.norm(predicted, axis=1)[:, None] * np.sqrt(
            np.diff(offsets).reshape(picks.shape)
        )
        return np.asarray(dots.reshape(picks.shape) / np.maximum(norms, 1e-9))

    def _token_hint(self, side: int, tokens: Tokens) -> Singles:
        """Nearly the highest share, among the query's tokens, of their holders that have a bit."""
        places, weights, offsets = self.by_compound[side].known(tokens)
        table = self.token_bits[side]
        having = csr_array(
            (weights.astype(np.float32), places, offsets), (len(offsets) - 1, table.shape[0])
        )
        return np.asarray(np.cbrt((having @ table).toarray()))


def highest(values: Array, count: int) -> Ints:
    """The columns of each row's highest values, the highest first."""
    count = min(count, values.shape[1])
    picks = np.sort(np.argpartition(-values, count - 1, axis=1)[:, :count], axis=1)
    order = np.argsort(-np.take_along_axis(values, picks, 1), axis=1, kind="stable")
    return np.take_along_axis(picks, order, 1)
