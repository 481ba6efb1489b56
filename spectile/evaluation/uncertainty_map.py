"""A t-SNE map of a bounded sample of embeddings."""

import numpy as np
from threadpoolctl import threadpool_limits

from spectile.arrays import Array, Floats, Ints
from spectile.models import require_deep

MAP_SPECTRA = 1500


def sample_rows(count: int, seed: int = 0, limit: int = MAP_SPECTRA) -> Ints:
    """At most `limit` of `count` rows, in rising order."""
    return np.sort(np.random.default_rng(seed).choice(count, min(count, limit), replace=False))


def tsne_map(embeddings: Array, seed: int = 0, limit: int = MAP_SPECTRA) -> tuple[Ints, Floats]:
    """A sample of the rows of (spectra, dimensions) embeddings, and their (rows, 2) places.

    Distances are cosine distances. Flagged spectra, whose vectors are zero, are left out.
    """
    require_deep("sklearn")
    from sklearn.manifold import TSNE

    usable = np.flatnonzero(embeddings.any(axis=1))
    rows = usable[sample_rows(len(usable), seed, limit)]
    vectors = embeddings[rows].astype(np.float64)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    if len(rows) < 2 or np.ptp(vectors, axis=0).max() < 1e-9:
        return rows, np.zeros((len(rows), 2))
    tsne = TSNE(
        perplexity=min(30, max(1, (len(rows) - 1) / 3)),
        metric="cosine",
        init="pca" if vectors.shape[1] > 1 else "random",
        max_iter=500,
        random_state=np.random.RandomState(np.random.MT19937(seed)),
    )
    # The order of its sums, and so the map, would vary with the number of threads.
    with threadpool_limits(1):
        return rows, np.asarray(tsne.fit_transform(vectors), np.float64)
