"""A labelled library as compounds, and the evidence that it gives about a query."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import linalg

from spectile.arrays import Array, Floats, Ints, Singles, gather, reduce_rows, row_of_each
from spectile.kernels.subformula import formula_similarities
from spectile.matching.tiles import blocks, score_pairs
from spectile.prediction.fingerprints import SetBits
from spectile.prediction.hints import Hints
from spectile.prediction.profiles import Profiles, traits, usual_counts
from spectile.prediction.subformula import TokenLibrary
from spectile.prediction.tokens import Tokens, annotate, mass_tokens
from spectile.similarities.catalogue import similarity_named
from spectile.spectra import Spectra
from spectile.spectra.peaks import keep_highest

SHORTLIST = 48
BATCH = 256
HETEROATOM_WEIGHT = 8.0
FLATTENING = 0.4  # the power of a token's weight wherever whole compounds are compared
RIDGE = 0.3
BAND = 5000  # compounds in one regression, whose time grows with the cube of this
COMPARED_PEAKS = 100
SIMILARITIES = [
    similarity_named(name, tolerance=0.01, intensity_power=0.5, max_peaks=COMPARED_PEAKS)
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
    profiles: Profiles


def _flattened(tokens: Tokens) -> Tokens:
    return replace(tokens, weights=tokens.weights**FLATTENING)


def _faint_masses(spectra: Spectra) -> Tokens:
    """A second view, in which faint and unexplained peaks count. It tells isomers apart."""
    return _flattened(mass_tokens(spectra).halves()[0])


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
        sizes = [np.bincount(self.compound_of), np.diff(merged[0].offsets)]
        self.sizes = np.log1p([*sizes, np.diff(self.bits.offsets)])
        self.hints = Hints(self.by_compound, self.profiles.counts, self.matrix, self.prior)
        self.bands = np.array_split(
            np.argsort(self.profiles.precursors, kind="stable"), -(-len(used) // BAND)
        )
        self.edges = [self.profiles.precursors[band[0]] for band in self.bands[1:]]
        self.coefficients = [self._regression(band) for band in self.bands]

    def _tokens(self, spectra: Spectra) -> Tokens:
        return annotate(spectra) if self.with_formula else mass_tokens(spectra)

    def _profiles(self, spectra: Spectra, halves: tuple[Tokens, ...]) -> Profiles:
        counts = usual_counts(spectra.metadata["formula"]) if self.with_formula else None
        return Profiles(halves, spectra.precursor_mz, counts)

    def _compare(self, queries: Profiles) -> list[Floats]:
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
        # Mass bins coincide by chance more often than formulas do, so weak likeness counts less.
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

    def _regressed(self, compared: list[Floats], precursors: Floats) -> Singles:
        """Each query's bits, by the regression on the band that holds its precursor m/z."""
        regressed = np.tile(self.prior, (len(precursors), 1))
        band_of = np.searchsorted(self.edges, precursors, "right")
        for place in np.unique(band_of):
            kernel = self._kernel(compared, self.bands[place])[band_of == place]
            regressed[band_of == place] += kernel @ self.coefficients[place]
        return np.clip(regressed, 0, 1, out=regressed)

    def evidence(self, queries: Spectra) -> Iterator[Evidence]:
        """For one batch of queries after another."""
        tokens = self._tokens(queries)
        profiles = self._profiles(queries, _flattened(tokens).halves())
        for part in blocks(len(queries), BATCH):
            rows = np.arange(part.start, part.stop)
            yield self._evidence(queries[part], tokens[rows], profiles.part(rows))

    def _evidence(self, queries: Spectra, tokens: Tokens, profiles: Profiles) -> Evidence:
        best, best_rows = self.by_spectrum.best_of_groups(tokens)
        compared = self._compare(profiles)
        scores = 0.4 * best + 0.4 * compared[0] + 0.4 * compared[1] + compared[2]
        picks = highest(scores, SHORTLIST)
        rows = np.take_along_axis(best_rows, picks, 1)
        scores = np.take_along_axis(scores, picks, 1)
        regressed = self._regressed(compared, profiles.precursors)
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
        if profiles.counts is not None and self.profiles.counts is not None:
            gaps = np.abs(traits(profiles.counts)[:, None] - traits(self.profiles.counts)[picks])
            # Carbon, unsaturation, nitrogen and oxygen one by one, and the rest together.
            features += [np.log1p(gaps[..., trait]) for trait in range(4)]
            features += [np.log1p(gaps[..., 4:].sum(axis=2))]
            features += [~gaps.any(axis=2), ~gaps[..., 2:].any(axis=2)]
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
            profiles,
        )

    def _spectral(self, queries: Spectra, rows: Ints) -> Iterator[Floats]:
        owners = np.repeat(np.arange(len(rows)), rows.shape[1])
        used, which = np.unique(rows, return_inverse=True)
        shortlisted = keep_highest(self.spectra[used], COMPARED_PEAKS)  # once for all three
        for similarity in SIMILARITIES:
            scores, _ = score_pairs(similarity, queries, shortlisted, owners, which.ravel())
            yield scores.reshape(rows.shape)

    def _agreement(self, predicted: Singles, picks: Ints) -> Floats:
        """The cosine of each query's prediction with the fingerprints of its shortlist."""
        places, offsets = gather(self.bits.offsets, picks.ravel())
        owners = row_of_each(offsets[:: picks.shape[1]])
        dots = reduce_rows(np.add, predicted[owners, self.bits.bits[places]], offsets)
        norms = np.linalg.norm(predicted, axis=1)[:, None] * np.sqrt(
            np.diff(offsets).reshape(picks.shape)
        )
        return np.asarray(dots.reshape(picks.shape) / np.maximum(norms, 1e-9))


def highest(values: Array, count: int) -> Ints:
    """The columns of each row's highest values, the highest first."""
    count = min(count, values.shape[1])
    picks = np.sort(np.argpartition(-values, count - 1, axis=1)[:, :count], axis=1)
    order = np.argsort(-np.take_along_axis(values, picks, 1), axis=1, kind="stable")
    return np.take_along_axis(picks, order, 1)
