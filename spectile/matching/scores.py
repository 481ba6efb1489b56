"""Scores without a search: of listed pairs, or of every pair."""

from collections.abc import Iterator

import numpy as np

from spectile.arrays import Floats
from spectile.matching.tiles import blocks
from spectile.similarities.similarity import Similarity
from spectile.spectra import Spectra

PAIRS_A_BLOCK = 2**21


def score_blocks(queries: Spectra, library: Spectra, similarity: Similarity) -> Iterator[Floats]:
    """The matrix of all scores, some queries at a time. A pair without a score has 0."""
    prepared = similarity.prepare_library(library)
    for part in blocks(len(queries), max(PAIRS_A_BLOCK // max(len(library), 1), 1)):
        block = queries[part]
        pairs = np.divmod(np.arange(len(block) * len(library)), len(library))
        scores = similarity.score_prepared(similarity.prepare_queries(block), prepared, *pairs)[0]
        yield np.nan_to_num(scores).reshape(len(block), len(library))
