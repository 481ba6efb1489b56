"""95 % intervals for means."""

import numpy as np

from spectile.arrays import Array, Floats

RESAMPLES = 1000


def mean_intervals(values: Floats, groups: Array, seed: int = 0) -> Floats:
    """The low and high ends, (2, columns), for the mean of each column of `values`.

    Whole `groups`, such as compounds, are drawn with replacement, since the spectra of one are far
    from independent. Every column sees the same resamples.
    """
    group_of = np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(group_of)
    sums = np.column_stack([np.bincount(group_of, column) for column in values.T])
    random = np.random.default_rng(seed)
    means = np.empty((RESAMPLES, values.shape[1]))
    for resample in range(RESAMPLES):
        draws = np.bincount(random.integers(len(sizes), size=len(sizes)), minlength=len(sizes))
        means[resample] = draws @ sums / (draws @ sizes)
    return np.asarray(np.percentile(means, [2.5, 97.5], axis=0))
