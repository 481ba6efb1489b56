"""The shared splits, and matchms's indexed search on them."""

import json
import time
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


def matchms_seconds(measure, queries, library, k=10, sample=250):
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
