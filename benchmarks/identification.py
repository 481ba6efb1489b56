"""`identify` for 10,000 features in MassBank, beside `search` and ms_entropy's identity search."""

import sys

import ms_entropy
import numpy as np

import spectile
from benchmarks.timing import DATA, cpu_seconds, report
from scripts.massbank_tasks import moved

PEER_QUERIES = 2000  # its time for these is scaled to all


def peer_seconds(queries, library):
    entries = [
        {"precursor_mz": mz, "peaks": library.peaks(row).astype(np.float32)}
        for row, mz in enumerate(library.precursor_mz)
    ]
    flash, sample = ms_entropy.FlashEntropySearch(), range(min(len(queries), PEER_QUERIES))

    def search():
        for row in sample:
            flash.search(queries.precursor_mz[row], queries.peaks(row), method="identity")

    indexing = cpu_seconds(lambda: flash.build_index(entries))
    return indexing + cpu_seconds(search) * len(queries) / len(sample)


def main(features=10_000, spectra=None):
    library = spectile.Library(DATA / "massbank" / "ms2.tsv.gz").spectra[:spectra]
    random = np.random.default_rng(0)
    queries = moved(library[np.sort(random.choice(len(library), features, replace=False))], random)

    def seconds(verb):
        """With the library's preparation and the main table, and the kernels loaded."""
        return cpu_seconds(lambda: verb.quietly(queries, library, workers=1).table(), 3)

    ours, case = seconds(spectile.identify), f"identify, {features:,} features"
    report(case, ours, seconds(spectile.search), "search", round(1 / 3, 3))
    report(case, ours, peer_seconds(queries, library), "ms_entropy", 1)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
