"""The ensemble's all-pairs reduction against a NumPy matrix product with `percentile`.

Run: python -m benchmarks.ensemble
"""

import resource
import sys

import numpy as np

from benchmarks.timing import cpu_seconds, report
from spectile.evaluation.uncertainty import EnsembleBlock, reduce_tile

SPECTRA, MEMBERS, DIMENSIONS = 3600, 10, 200


def random_ensemble(count):
    """Non-negative embeddings, as a ReLU output gives them, and fingerprints."""
    random = np.random.default_rng(0)
    centres = random.standard_normal((count, DIMENSIONS), np.float32)
    noise = random.standard_normal((MEMBERS, count, DIMENSIONS), np.float32)
    fingerprints = random.integers(0, 2**64, (count, 32), np.uint64)
    return np.maximum(centres + 0.3 * noise, 0), fingerprints


def numpy_quartiles(embeddings, same_set, rows=32):
    """Median and IQR only, in strips that fit the cache; `same_set` skips the lower half."""
    members, count, dimensions = embeddings.shape
    unit = embeddings / np.linalg.norm(embeddings, axis=2, keepdims=True)
    unit = np.ascontiguousarray(unit.swapaxes(0, 1))
    median, iqr = np.zeros((2, count, count), np.float32)
    for top in range(0, count, rows):
        first = top if same_set else 0
        query, library = unit[top : top + rows], unit[first:]
        cosines = query.reshape(-1, dimensions) @ library.reshape(-1, dimensions).T
        cosines = cosines.reshape(len(query), members, len(library), members).swapaxes(1, 2)
        cosines = cosines.reshape(len(query), len(library), -1)
        low, middle, high = np.percentile(cosines, [25, 50, 75], axis=2, overwrite_input=True)
        median[top : top + rows, first:], iqr[top : top + rows, first:] = middle, high - low
    return median, iqr


def main(count=SPECTRA):
    embeddings, fingerprints = random_ensemble(count)
    small = EnsembleBlock(embeddings[:, :100], 0, fingerprints[:100])
    pairs = reduce_tile(small, small, same_set=False, max_iqr=2)[1]
    for name, expected in zip(
        ("median", "iqr"), numpy_quartiles(small.embeddings, False), strict=True
    ):
        np.testing.assert_allclose(pairs[name], expected.ravel(), atol=1e-6)

    block = EnsembleBlock(embeddings, 0, fingerprints)
    ours = cpu_seconds(lambda: reduce_tile(block, block, same_set=True), repeats=2)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak /= 1e9 if sys.platform == "darwin" else 1e9 / 1024
    theirs = cpu_seconds(lambda: numpy_quartiles(embeddings, same_set=True))
    report(f"ensemble, {count:,} spectra, each pair once", ours, theirs, "NumPy", 3)
    print(f"peak memory of the process {peak:.2f} GB (target under 1 GB)")


if __name__ == "__main__":
    main()
