"""The search's inner loop beside a bare scatter-add: split-full-scaffold, cosine at 0.1 Da."""

from functools import partial

import numba
import numpy as np

from benchmarks.peers import split_spectra
from benchmarks.timing import cpu_seconds, search_on_one_core
from spectile.kernels.postings import accumulate
from spectile.similarities.catalogue import similarity_named


@numba.njit
def bare_scatter_add(slots, weights, sums, repeats):
    for _ in range(repeats):
        for posting in range(len(slots)):
            sums[slots[posting]] += weights[posting]


@numba.njit
def visit_every_posting(index, probes, depths, sums):
    for query in range(len(probes.offsets) - 1):
        peaks = slice(probes.offsets[query], probes.offsets[query + 1])
        accumulate(index, 0, probes.windows[:, peaks], probes.factors[0][peaks], depths, sums)


def main():
    queries, library = split_spectra("full-scaffold")
    cosine = similarity_named("cosine", tolerance=0.1)
    prepared = cosine.prepare_library(library).peaks
    index = cosine.build_index(prepared)
    probes = cosine.probes(cosine.prepare_queries(queries), prepared, index)
    starts, (first, last) = index.postings.starts[:, :-1].astype(np.int64), probes.windows[0].T
    postings = (starts[last] - starts[first]).sum()

    sums, random = np.zeros(len(library), np.float32), np.random.default_rng(0)
    slots = random.integers(len(library), size=2**15, dtype=np.uint32)  # they stay in the cache
    weights, repeats = random.random(len(slots), np.float32), 2**14
    bare = cpu_seconds(partial(bare_scatter_add, slots, weights, sums, repeats), 3)
    depths = np.full(queries.sizes.max(), starts.shape[1], np.uint8)
    inner = cpu_seconds(partial(visit_every_posting, index.postings, probes, depths, sums), 2)
    whole = cpu_seconds(partial(search_on_one_core, queries, library, "cosine", tolerance=0.1), 2)
    for title, rate in (
        ("bare scatter-add", len(slots) * repeats / bare),
        (f"inner loop, on all {postings:,} postings", postings / inner),
        ("whole search, which skips most of them", postings / whole),
    ):
        print(f"{title:<46} {rate / 1e9:.2f} billion postings a second")


if __name__ == "__main__":
    main()
