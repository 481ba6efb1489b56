"""The shared splits, and the peers' searches on them."""

import json
import time
from dataclasses import replace
from functools import cache

import numpy as np

import spectile
from benchmarks.timing import DATA, cpu_seconds

MASSBANK = DATA / "massbank"
MATCHMS_MODES = {"cosine": "fragment", "modified_cosine": "hybrid", "neutral_loss": "neutral_loss"}


@cache
def all_spectra():
    return spectile.read(MASSBANK / "ms2.tsv.gz")


@cache
def split_spectra(name):
    """The test spectra and the training spectra."""
    spectra = all_spectra()
    row_of = {spectrum: row for row, spectrum in enumerate(spectra.metadata["id"])}
    folds = json.loads((MASSBANK / f"split-{name}.json").read_text())
    return tuple(spectra[[row_of[name] for name in folds[fold]]] for fold in ("test", "train"))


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


@cache
def matchms_spectra(spectra):
    from matchms import Spectrum

    return [
        Spectrum(*spectra.peaks(row).T, {} if np.isnan(mz) else {"precursor_mz": mz}, False)
        for row, mz in enumerate(spectra.precursor_mz.tolist())
    ]


def matchms_flash(name, **settings):
    """matchms's indexed class for one of our similarities, keeping the peaks that we keep."""
    from matchms.similarity.flash_similarity import CosineFlash

    same_peaks = {
        "noise_cutoff": 0,
        "remove_precursor": name == "neutral_loss",
        "offset_to_precursor": -1e-9,
    }
    return CosineFlash(matching_mode=MATCHMS_MODES[name], **same_peaks | settings)


def matchms_seconds(measure, queries, library, k=10, sample=1000):
    """CPU seconds to index and to search; the search is scaled up from a sample of the queries."""
    picked = np.random.default_rng(0).permutation(len(queries))[:sample]
    some, everything = matchms_spectra(queries[picked]), matchms_spectra(library)

    def search(spectra, index):
        measure.search_topk(spectra, index, k=k, progress_bar=False, n_jobs=1)

    search(some[:2], measure.build_index(everything[:50]))  # compiles
    start = time.process_time()
    index = measure.build_index(everything)
    indexing = time.process_time() - start
    return indexing + cpu_seconds(lambda: search(some, index)) * len(queries) / len(picked)


def entropy_peer(queries, library, tolerance=0.01, k=10, precursor_tolerance=None, sample=1000):
    """Both sides as ms_entropy cleans them, and the faster peer on those, with its CPU seconds."""
    import ms_entropy
    from matchms.similarity import EntropySearch

    def cleaned(spectra):
        apart = {"min_ms2_difference_in_da": max(2.5 * tolerance, 0.05)}
        peaks = [
            ms_entropy.clean_spectrum(spectra.peaks(row), max_mz=limit, **apart)
            for row, limit in enumerate(np.nan_to_num(spectra.precursor_mz - 1.6, nan=-1))
        ]
        return peaks, spectile.Spectra.from_peaks(peaks, spectra.precursor_mz)

    (query_peaks, queries), (peaks, library) = cleaned(queries), cleaned(library)
    flash = ms_entropy.FlashEntropySearch(max_ms2_tolerance_in_da=max(tolerance, 0.024))
    precursors = np.nan_to_num(library.precursor_mz)
    records = [{"precursor_mz": mz, "peaks": p} for mz, p in zip(precursors, peaks, strict=True)]
    indexing = cpu_seconds(lambda: flash.build_index(records, clean_spectra=False))
    picked = np.random.default_rng(0).permutation(len(queries))[:sample]

    def search_sample():
        for row in picked:
            if precursor_tolerance:
                scores = flash.identity_search(
                    queries.precursor_mz[row], query_peaks[row], precursor_tolerance, tolerance
                )
            else:
                scores = flash.open_search(query_peaks[row], tolerance)
            np.sort(scores[np.argpartition(-scores, k)[:k]])

    theirs = {"Flash": indexing + cpu_seconds(search_sample) * len(queries) / len(picked)}
    if not precursor_tolerance:
        measure = EntropySearch(tolerance=tolerance, noise_cutoff=0, remove_precursor=False)
        theirs["EntropySearch"] = matchms_seconds(measure, queries, library, k, sample)
    peer = min(theirs, key=theirs.get)
    return (queries, library), peer, theirs[peer]
