"""The guard: before a peak-matching search, matchms scores some of its pairs too."""

import os
import pickle
import subprocess
import sys
from collections.abc import Sequence

import numpy as np

from spectile.arrays import Floats, Ints
from spectile.errors import SpectileError
from spectile.similarities.greedy import Cosine
from spectile.spectra import Spectra
from spectile.spectra.peaks import keep_highest

PAIRS = 600
LARGEST_DIFFERENCE = 1e-9


def guard_pairs(queries: Spectra, library: Spectra) -> tuple[Ints, Ints]:
    """Query and library rows: half at random, half nearest in precursor, which share more peaks."""
    random = np.random.default_rng(0)
    query_rows = random.integers(len(queries), size=PAIRS)
    library_rows = random.integers(len(library), size=PAIRS)
    precursors = np.nan_to_num(library.precursor_mz, nan=np.inf)
    for pair in range(PAIRS // 2, PAIRS):
        distances = np.abs(precursors - queries.precursor_mz[query_rows[pair]])
        library_rows[pair] = distances.argmin()
    return query_rows, library_rows


def check_against_matchms(
    similarities: Sequence[Cosine], queries: Spectra, library: Spectra
) -> list[float]:
    """The largest difference over the pairs (queries[i], library[i]), for each similarity.

    SpectileError if one is above LARGEST_DIFFERENCE.
    """
    pairs = np.arange(len(queries))
    largest = []
    references = _matchms_scores(similarities, queries, library)
    for similarity, theirs in zip(similarities, references, strict=True):
        prepared = similarity.prepare_queries(queries), similarity.prepare_library(library)
        ours = similarity.score_prepared(*prepared, pairs, pairs)[0]
        differences = np.abs(ours - theirs)
        worst = int(differences.argmax())  # a NaN counts as the largest
        if not differences[worst] <= LARGEST_DIFFERENCE:
            raise SpectileError(
                f"The guard stopped the run: {similarity.name} of the query "
                f"{queries.metadata['id'][worst]!r} and the library spectrum "
                f"{library.metadata['id'][worst]!r} is {ours[worst]:.12f} here, but "
                f"{theirs[worst]:.12f} in matchms. Please report this, with both spectra."
            )
        largest.append(float(differences[worst]))
    return largest


def _matchms_scores(
    similarities: Sequence[Cosine], queries: Spectra, library: Spectra
) -> list[Floats]:
    def plain(spectra: Spectra, limit: int | None) -> list[tuple[Floats, float]]:
        spectra = keep_highest(spectra.keep_peaks(spectra.intensity > 0), limit)
        return [(spectra.peaks(row), float(mz)) for row, mz in enumerate(spectra.precursor_mz)]

    orders = [
        (s.name, s.settings(), plain(library, s.max_peaks), plain(queries, s.max_peaks))
        for s in similarities
    ]
    # Its own process can leave matchms uncompiled: compiling costs far more than 600 pairs do.
    oracle = subprocess.run(
        [sys.executable, "-P", "-m", "spectile.baselines.matchms_oracle"],
        input=pickle.dumps(orders),
        capture_output=True,
        env=os.environ | {"NUMBA_DISABLE_JIT": "1", "OMP_NUM_THREADS": "1"},
    )
    if oracle.returncode:
        cause = oracle.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise SpectileError(f"The guard could not run matchms: {cause or 'it was stopped'}")
    return [np.array(line.split(), float) for line in oracle.stdout.splitlines()[-len(orders) :]]
