"""A labelled library as compounds, and the evidence that it gives about a query."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from spectile.arrays import Array, Floats, Ints, Singles, gather, reduce_rows, row_of_each
from spectile.kernels.subformula import formula_similarities
from spectile.matching.tiles import score_pairs
from spectile.prediction.fingerprints import SetBits
from spectile.prediction.hints import Hints
from spectile.prediction.plain_ions import as_plain_ions
from spectile.prediction.profiles import Profiles, traits, usual_counts
from spectile.prediction.regression import Regression
from spectile.prediction.subformula import TokenLibrary
from spectile.prediction.tokens import Tokens, annotate, mass_tokens
from spectile.similarities.catalogue import similarity_named
from spectile.spectra import Spectra
from spectile.spectra.peaks import keep_highest

SHORTLIST = 48
BATCH = 256
MOST_SPECTRA = 150_000  # of a library; further replicates bring little but memory
HETEROATOM_WEIGHT = 8.0
FLATTENING = 0.4  # the power of a token's weight wherever whole compounds are compared
COMPARED_PEAKS = 100
SIMILARITIES = [
    similarity_named(name, tolerance=0.01, intensity_power=0.5, max_peaks=COMPARED_PEAKS)
    for name in ("cosine", "modified_cosine", "neutral_loss")
]


class Evidence(NamedTuple):
    """What a library says about a batch of queries, before anything is fitted on validation."""

    compounds: Ints  # (queries, shortlist), by falling `scores`
    scores: Floats
    features: Singles  # (queries, shortlist, features)
    context: Singles  # (queries, features)
    regressed: Singles  # (queries, bits)
    profiles: Profiles
    best_rows: Ints  # (queries, compounds): each compound's best spectrum
    weights: Singles  # (queries, compounds): those of the regression


def _flattened(tokens: Tokens) -> Tokens:
    return replace(tokens, weights=tokens.weights**FLATTENING)


def _faint_masses(spectra: Spectra) -> Tokens:
    """A second view, in which faint and unexplained peaks count. It tells isomers apart."""
    return _flattened(mass_tokens(spectra).halves()[0])


def _tokens(spectra: Spectra, with_formula: bool) -> Tokens:
    return annotate(spectra) if with_formula else mass_tokens(spectra)


def _profiles(spectra: Spectra, halves: tuple[Tokens, ...], with_formula: bool) -> Profiles:
    counts = usual_counts(spectra.metadata["formula"]) if with_formula else None
    return Profiles(halves, spectra.precursor_mz, counts)


@dataclass(frozen=True, eq=False)
class Compounds:
    """Library spectra of one fingerprint are one compound. All need a precursor m/z."""

    spectra: Spectra
    packed: Array  # each compound's fingerprint
    compound_of: Ints  # of each spectrum
    by_masses: TokenLibrary  # each spectrum's faint masses

    @classmethod
    def of(cls, spectra: Spectra, fingerprints: Array, structure: Ints) -> Compounds:
        """Spectrum i has the packed fingerprint `fingerprints[structure[i]]`."""
        packed, compound_of = np.unique(fingerprints, axis=0, return_inverse=True)
        used, compound_of = np.unique(compound_of[structure], return_inverse=True)
        spectra = keep_highest(spectra, COMPARED_PEAKS)
        by_masses = TokenLibrary.build(_faint_masses(spectra), pl.Series(compound_of))
        return cls(spectra, packed[used], compound_of, by_masses)

    @cached_property
    def first_rows(self) -> Ints:
        return np.unique(self.compound_of, return_index=True)[1]

    @cached_property
    def bits(self) -> SetBits:
        return SetBits.of(self.packed)

    @cached_property
    def matrix(self) -> csr_array:
        return self.bits.matrix().astype(np.float32)

    @cached_property
    def prior(self) -> Singles:
        return np.asarray(self.matrix.mean(axis=0), np.float32)


@dataclass(frozen=True, eq=False)
class Summaries:
    """Each compound's spectra merged into one, with its precursor m/z and perhaps its formula."""

    halves: list[TokenLibrary]  # fragments and losses
    precursors: Floats
    counts: Floats | None

    def compare(self, queries: Profiles) -> list[Floats]:
        """Fragment cosine, loss cosine and closeness of formula or mass, to every compound."""
        pairs = zip(self.halves, queries.halves, strict=True)
        cosines = [library.cosines(half) for library, half in pairs]
        if queries.counts is None or self.counts is None:
            apart = np.log(queries.precursors)[:, None] - np.log(self.precursors)
            return [*cosines, 1 - np.abs(apart) / 3]
        counts = np.ascontiguousarray(self.counts.T)
        return [*cosines, formula_similarities(queries.counts, counts, HETEROATOM_WEIGHT)]

    def kernel(self, compared: list[Floats]) -> Singles:
        fragments, losses, closeness = (values.astype(np.float32) for values in compared)
        peaks = 0.5 * fragments + 0.5 * losses + 0.2
        if self.counts is None:
            # Mass bins coincide by chance more often than formulas, so weak likeness counts less.
            peaks *= peaks + 0.2
        return np.asarray(peaks * np.exp(2 * closeness - 2))


@dataclass(frozen=True, eq=False)
class View:
    """The compounds as seen through sub-formulas, or else through bins of m/z.

    With formulas, the library and the queries need a `formula` and a `precursor_formula`; without,
    neither is ever read.
    """

    by_spectrum: TokenLibrary
    summaries: Summaries
    token_counts: Ints  # of each compound
    hints: Hints
    regression: Regression

    @classmethod
    def of(cls, compounds: Compounds, with_formula: bool) -> View:
        count = len(compounds.packed)
        spectra = as_plain_ions(compounds.spectra) if with_formula else compounds.spectra
        tokens, singles = _tokens(spectra, with_formula), pl.Series(np.arange(count))
        merged = tuple(
            _flattened(half.merged(compounds.compound_of, count)) for half in tokens.halves()
        )
        profiles = _profiles(spectra[compounds.first_rows], merged, with_formula)
        halves = [TokenLibrary.build(half, singles) for half in merged]
        summaries = Summaries(halves, profiles.precursors, profiles.counts)

        def kernel(rows: Ints, columns: Ints) -> Singles:
            compared = summaries.compare(profiles.part(rows))
            return summaries.kernel([values[:, columns] for values in compared])

        return cls(
            TokenLibrary.build(tokens, pl.Series(compounds.compound_of)),
            summaries,
            np.diff(merged[0].offsets),
            Hints.count(halves, profiles.counts, compounds.matrix, compounds.prior),
            Regression.fit(profiles.precursors, kernel),
        )

    def evidence(self, compounds: Compounds, queries: Spectra) -> Evidence:
        """For a batch of queries."""
        with_formula = self.summaries.counts is not None
        if with_formula:
            queries = as_plain_ions(queries)
        tokens = _tokens(queries, with_formula)
        profiles = _profiles(queries, _flattened(tokens).halves(), with_formula)
        best, best_rows = self.by_spectrum.best_of_groups(tokens)
        compared = self.summaries.compare(profiles)
        scores = 0.4 * best + 0.4 * compared[0] + 0.4 * compared[1] + compared[2]
        picks = highest(scores, SHORTLIST)
        rows = np.take_along_axis(best_rows, picks, 1)
        scores = np.take_along_axis(scores, picks, 1)
        kernel = self.summaries.kernel(compared)
        weights = self.regression.weights(kernel, profiles.precursors)
        regressed = weights @ compounds.matrix + np.outer(1 - weights.sum(axis=1), compounds.prior)
        regressed = np.clip(regressed, 0, 1, order="C")
        pairs = zip(self.summaries.halves, profiles.halves, strict=True)
        rare = [library.cosines(half, rarity=True) for library, half in pairs]
        faint = compounds.by_masses.best_of_groups(_faint_masses(queries), rarity=True)[0]
        measures: list[Array] = [best, faint, *compared, *rare, weights]
        likeness = [np.take_along_axis(values, picks, 1) for values in measures]
        likeness += [*spectral_scores(queries, compounds.spectra, rows), scores]
        likeness.append(_agreement(compounds.bits, regressed, picks))
        apart = np.abs(queries.precursor_mz[:, None] - compounds.spectra.precursor_mz[rows])
        features = [*likeness, *(values - values.max(axis=1, keepdims=True) for values in likeness)]
        features += [np.log(1.01 - values) for values in likeness[:2]]
        sizes = np.bincount(compounds.compound_of), np.diff(compounds.bits.offsets)
        features += [np.log1p(size[picks]) for size in (*sizes, self.token_counts)]
        features += [np.log1p(apart), apart < 0.01]
        if profiles.counts is not None and self.summaries.counts is not None:
            gaps = np.abs(traits(profiles.counts)[:, None] - traits(self.summaries.counts)[picks])
            # Carbon, unsaturation, nitrogen and oxygen one by one, and the rest together.
            features += [np.log1p(gaps[..., trait]) for trait in range(4)]
            features += [np.log1p(gaps[..., 4:].sum(axis=2))]
            features += [~gaps.any(axis=2), ~gaps[..., 2:].any(axis=2)]
        context = [
            np.log1p(np.diff(tokens.offsets)),
            np.log(queries.precursor_mz),
            scores[:, 0],
            likeness[0].max(axis=1),
            (weights * kernel).sum(axis=1),  # how much of the query the library accounts for
        ]
        features += [np.broadcast_to(values[:, None], picks.shape) for values in context[:2]]
        return Evidence(
            picks,
            scores,
            np.stack(features, axis=2, dtype=np.float32),
            np.stack(context, axis=1, dtype=np.float32),
            regressed,
            profiles,
            best_rows,
            weights,
        )


def spectral_scores(queries: Spectra, library: Spectra, rows: Ints) -> Iterator[Floats]:
    """Each of SIMILARITIES, between each query and its library `rows`."""
    owners = np.repeat(np.arange(len(rows)), rows.shape[1])
    for similarity in SIMILARITIES:
        yield score_pairs(similarity, queries, library, owners, rows.ravel())[0].reshape(rows.shape)


def _agreement(bits: SetBits, predicted: Singles, picks: Ints) -> Floats:
    """The cosine of each query's prediction with the fingerprints of its shortlist."""
    places, offsets = gather(bits.offsets, picks.ravel())
    owners = row_of_each(offsets[:: picks.shape[1]])
    dots = reduce_rows(np.add, predicted[owners, bits.bits[places]], offsets)
    sizes = np.diff(offsets).reshape(picks.shape)
    norms = np.linalg.norm(predicted, axis=1)[:, None] * np.sqrt(sizes)
    return np.asarray(dots.reshape(picks.shape) / np.maximum(norms, 1e-9))


def highest(values: Array, count: int) -> Ints:
    """The columns of each row's highest values, the highest first."""
    count = min(count, values.shape[1])
    picks = np.sort(np.argpartition(-values, count - 1, axis=1)[:, :count], axis=1)
    order = np.argsort(-np.take_along_axis(values, picks, 1), axis=1, kind="stable")
    return np.take_along_axis(picks, order, 1)


def highest_shares(shares: Singles, count: int) -> Ints:
    """`highest` for rows with many zeros, among which partitioning is slow. The first ones win."""
    return highest(shares - np.arange(shares.shape[1], dtype=np.float32) * 1e-12, count)
