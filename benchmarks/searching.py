"""Greedy search beside matchms: split-full-scaffold, top 10, indexing included."""

import time
from functools import partial

import spectile
from benchmarks.peers import matchms_flash, matchms_seconds, split_spectra
from benchmarks.timing import cpu_seconds, report, search_on_one_core

TARGETS = {
    ("cosine", 0.1): 150,
    ("modified_cosine", 0.1): 100,
    ("neutral_loss", 0.1): 100,
    ("cosine", 0.01): 200,
    ("modified_cosine", 0.01): 200,
    ("neutral_loss", 0.01): 150,
}


def wall_seconds(work):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def main():
    queries, library = split_spectra("full-scaffold")
    spectile.search(queries[:50], library[:1000], "cosine")  # loads the kernels
    for (name, tolerance), target in TARGETS.items():
        search = partial(search_on_one_core, queries, library, name, tolerance=tolerance)
        theirs = matchms_seconds(matchms_flash(name, tolerance=tolerance), queries, library)
        report(f"{name}, {tolerance} Da", cpu_seconds(search, 2), theirs, "matchms", target)
    for name in ("cosine", "modified_cosine", "neutral_loss"):
        search = partial(search_on_one_core, queries, library, name, tolerance=0.1)
        two, one = wall_seconds(partial(search, workers=2)), wall_seconds(search)
        report(f"{name}, 0.1 Da, two threads (wall)", two, one, "one thread", 1.7)


if __name__ == "__main__":
    main()
