"""The scores of every pair, without a search."""

from collections.abc import Iterator

import numpy as np

from spectile.arrays import Floats
from spectile.matching.passes import Method
from spectile.matching.tiles import blocks
from spectile.spectra import Spectra
from spectile.spectra.judging import judged

PAIRS_A_BLOCK = 2**21


def score_blocks(queries: Spectra, library: Spectra, method: Method) -> Iterator[Floats]:
    """The matrix of all scores, some queries at a time. A pair without a score has 0."""
    queries, library = judged(queries), judged(library)
    similarities = [similarity.runnable_here() for similarity in method.similarities()]
    prepared = [similarity.prepare_library(library) for similarity in similarities]
    for part in blocks(len(queries), max(PAIRS_A_BLOCK // max(len(library), 1), 1)):
        block = queries[part]
        query_rows, library_rows = np.divmod(np.arange(len(block) * len(library)), len(library))
        scores = np.empty(len(query_rows))
        for similarity, places in method.by_similarity(block, library, query_rows, library_rows):
            sides = similarity.prepare_queries(block), prepared[similarities.index(similarity)]
            rows = query_rows[places], library_rows[places]
            scores[places] = similarity.score_prepared(*sides, *rows)[0]
        yield np.nan_to_num(scores).reshape(len(block), len(library))
