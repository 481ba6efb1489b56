"""Greedy searches that nothing was tuned to, beside matchms; and a tenfold library."""

import resource
from dataclasses import replace
from functools import partial

import numpy as np

import spectile
from benchmarks.peers import MASSBANK, all_spectra, matchms_flash, matchms_seconds, split_spectra
from benchmarks.timing import cpu_seconds, report
from spectile.similarities.peaks import keep_highest


def perturbed(spectra, copies):
    """Copies whose m/z move by a few ppm and whose intensities move by a fifth."""
    random = np.random.default_rng(0)
    return spectile.Spectra.concatenate(
        [
            replace(
                spectra,
                mz=spectra.mz * np.repeat(random.normal(1, 5e-6, len(spectra)), spectra.sizes),
                intensity=spectra.intensity * random.lognormal(0, 0.2, len(spectra.mz)),
            )
            for _ in range(copies)
        ]
    )


def scaling():
    queries, library = split_spectra("full-scaffold")
    library = replace(library, metadata=library.metadata.select("id"))
    search = partial(spectile.search, queries, similarity="cosine", tolerance=0.1)
    one, large = cpu_seconds(partial(search, library), 2), perturbed(library, 10)
    ten = cpu_seconds(partial(search, large))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"Ten times the library: {ten / one:.1f} times as long (at most 12), "
        f"{peak:.1f} GB (below 4)"
    )


def cases():
    """Each is a title, the queries, the library, our settings, and where matchms's differ."""
    queries, library = split_spectra("positive-scaffold")
    ei = [spectile.read(MASSBANK / f"gcms-{side}.msp.gz") for side in ("queries", "library")]
    long = perturbed(keep_highest(all_spectra()[all_spectra().sizes >= 500], 500), 12)
    yield "10 queries", queries[:10], library, {}, {}
    yield "100,000 queries", all_spectra(), library, {}, {}
    yield "EI", *ei, {"tolerance": 0.1}, {"tolerance": 0.1}
    yield "500 peaks", long[::7], long, {}, {}
    yield "many duplicates", queries, library[np.arange(len(library)) % 500 * 90], {}, {}
    yield "5 ppm", queries, library, {"tolerance": "5ppm"}, {"tolerance": 5, "use_ppm": True}
    yield "0.5 Da", queries, library, {"tolerance": 0.5}, {"tolerance": 0.5}
    yield (
        "intensity_power 0.5",
        queries,
        library,
        {"intensity_power": 0.5},
        {"intensity_power": 0.5},
    )
    yield "k = 1", queries, library, {"k": 1}, {}
    yield "k = 1,000", queries, library, {"k": 1000}, {}
    window = {"precursor_tolerance": 0.01}, {"identity_precursor_tolerance": 0.01}
    yield "precursor window", queries, library, *window
    trimmed = [
        s.keep_peaks(s.mz <= np.repeat(s.precursor_mz - 1.6, s.sizes)) for s in (queries, library)
    ]
    yield "matchms's cleaning", *trimmed, {"noise_threshold": 0.01}, {"noise_cutoff": 0.01}


def main():
    scaling()
    for title, queries, library, ours, theirs in cases():
        seconds = cpu_seconds(partial(spectile.search, queries, library, "cosine", **ours), 2)
        peer = matchms_flash("cosine", **theirs)
        sample = 20 if title == "500 peaks" else 150
        peers = matchms_seconds(peer, queries, library, ours.get("k", 10), sample)
        report(f"cosine, {title}", seconds, peers, "matchms", 20)


if __name__ == "__main__":
    main()
