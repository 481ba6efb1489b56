"""Seeded spectra that are full of ties, and brute force to compare searches with."""

import numpy as np
import polars as pl

from spectile import Neighbours, Spectra
from spectile.matching.tiles import score_pairs


def awkward(seed, count, step=0.05, ties=True):
    """Peaks on a grid, so that many lie exactly a tolerance apart; duplicates; empty spectra."""
    random = np.random.default_rng(seed)
    peaks, precursors = [], []
    for _ in range(count):
        if peaks and random.random() < 0.15:
            twin = random.integers(len(peaks))
            peaks.append(peaks[twin])
            precursors.append(precursors[twin])
            continue
        size = random.choice([0, 1, 1, 2, 3, 5, 8, 14, 30])
        centres = random.choice([50, 51, 64, 77, 91, 105, 119, 120, 163, 700, 1900], size)
        heights = random.choice([0, 1, 1, 2, 5, 100, 1e4], size)
        if not ties:
            heights = heights * random.lognormal(0, 1, size)
        peaks.append(np.column_stack((centres + step * random.integers(0, 7, size), heights)))
        precursors.append(random.choice([120, 134, 163, 177]) + step * random.integers(0, 4))
    metadata = {
        "polarity": [("positive", "negative", None)[i] for i in random.integers(3, size=count)],
        "adduct": [("[M+H]+", "[M+Na]+", None)[i] for i in random.integers(3, size=count)],
        "formula": [("CH4", "C2H6", "C3H8", None)[i] for i in random.integers(4, size=count)],
    }
    return Spectra.from_peaks(
        peaks, precursors, pl.DataFrame(metadata, dict.fromkeys(metadata, pl.String))
    )


def all_scores(similarity, queries, library):
    """Scores and matched peaks, (queries, library) each, with no index and no early exit."""
    pairs = np.divmod(np.arange(len(queries) * len(library)), len(library))
    return (
        found.reshape(len(queries), -1)
        for found in score_pairs(similarity, queries, library, *pairs)
    )


def best_of(scores, k):
    """The first k by a stable sort. A score of -inf is no neighbour."""
    padded = np.pad(scores, ((0, 0), (0, k)), constant_values=-np.inf)
    rows = np.argsort(-padded, axis=1, kind="stable")[:, :k]
    best = np.take_along_axis(padded, rows, 1)
    return Neighbours(np.where(best == -np.inf, -1, rows), best)


def assert_same(found, expected):
    np.testing.assert_array_equal(found.scores, expected.scores)
    np.testing.assert_array_equal(found.rows, expected.rows)
