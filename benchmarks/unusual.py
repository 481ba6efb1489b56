"""Searches that nothing was tuned to, beside matchms: positive-scaffold, unless a case says."""

import sys
from functools import partial

import numpy as np

import spectile
from benchmarks.peers import (
    MASSBANK,
    all_spectra,
    entropy_peer,
    matchms_flash,
    matchms_seconds,
    perturbed,
    split_spectra,
)
from benchmarks.timing import cpu_seconds, report, search_on_one_core
from spectile.spectra.peaks import keep_highest

TARGETS = {"k = 1,000": 15, "5 ppm": 25}  # 20 for the others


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

    for title, queries, library, ours, theirs in cases():
        if sys.argv[1:] and not any(word in title for word in sys.argv[1:]):
            continue
        sample = 20 if title == "500 peaks" else 1000
        for name in ("cosine", "modified_cosine", "neutral_loss"):
            if name != "cosine" and title == "EI":
                continue
            search = partial(search_on_one_core, queries, library, name, **ours)
            peer = matchms_flash(name, **theirs)
            peers = matchms_seconds(peer, queries, library, ours.get("k", 10), sample)
            report(
                f"{name}, {title}", cpu_seconds(search, 2), peers, "matchms", TARGETS.get(title, 20)
            )
        if title not in ("5 ppm", "intensity_power 0.5", "matchms's cleaning"):
            sides, peer, peers = entropy_peer(queries, library, **ours)
            search = partial(search_on_one_core, *sides, "entropy", **ours)
            report(
                f"entropy, {title}",
                cpu_seconds(search, 2),
                peers,
                peer,
                3 if title in TARGETS else 2,
            )


if __name__ == "__main__":
    main()
