"""Random ensembles, and their pairs computed the plain way."""

import numpy as np

from spectile.evaluation.uncertainty import EnsembleBlock, reduce_tile


def random_block(count, members=4, dimensions=24, seed=0):
    """Embeddings that are noisy copies of the fingerprints, so that cosine follows Tanimoto."""
    random = np.random.default_rng(seed)
    bits = random.random((count, 64)) < random.uniform(0.1, 0.6, (count, 1))
    bits[:, dimensions:] = False
    bits[np.arange(count), random.integers(dimensions, size=count)] = True
    noise = random.normal(size=(members, count, dimensions)) * random.uniform(0.05, 0.5, (count, 1))
    embeddings = (bits[:, :dimensions] + noise).astype(np.float32)
    return EnsembleBlock(embeddings, 0, np.packbits(bits, axis=1).view(np.uint64))


def sums_of(block):
    return reduce_tile(block, block, same_set=True)[0]


def plain_quartiles(query, library):
    """(queries, library) medians and IQRs, in float64."""
    left, right = (
        side / np.maximum(np.linalg.norm(side.astype(float), axis=2, keepdims=True), 1e-300)
        for side in (query, library)
    )
    cosines = np.einsum("aqd,bld->qlab", left, right)
    low, median, high = np.percentile(cosines, [25, 50, 75], axis=(2, 3))
    return median, high - low
