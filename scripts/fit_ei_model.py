"""Refit the confidence model for EI spectra that ships in the package.

    python -m scripts.fit_ei_model [FOLDER OF DATA]

It takes only the MassBank records whose licence allows any use, and gives the same file each time.
"""

import sys
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

import spectile
from spectile import Library, Spectra
from spectile.arrays import offsets_of, row_of_each
from spectile.chemistry.compounds import compounds_of
from spectile.identification.confidence import shipped_path
from spectile.identification.ei import KIND, EiIdentifier
from spectile.identification.ei_evidence import spectral_evidence
from spectile.identification.fitting import Examples, Schedule, fit_model
from spectile.identification.identifier import Evidence
from spectile.identification.standards import examples_of
from spectile.matching.searcher import ThreadSearcher
from spectile.spectra.peaks import each_peak, keep_highest, scale_base_peak

DATA = Path(__file__).parents[2] / "shared" / "data"
FILES = (
    "gcms/massbank-ei-ri.msp.gz",
    "massbank/gcms-library.msp.gz",
    "massbank/gcms-queries.msp.gz",
)
OPEN_LICENCES = ("CC0", "CC BY", "CC BY-SA")
CREDIT = (
    "Fitted on EI records of MassBank 2025.05.1 under CC BY or CC BY-SA, measured and annotated by "
    "their contributors: {}."
)
# A model with few numbers carries over from these metabolites to other compounds.
SCHEDULE = Schedule(hidden=(), networks=1, steps=1500, rate=0.1, decay=0.0)
# The weight of a query whose compound was removed, beside the same query with it.
ABSENT_WEIGHT = 0.5
# A key names the compound before derivatisation. Below this cosine, two spectra with one key are
# taken to be of different derivatives, so that neither is a right or a wrong answer for the other.
SAME_DERIVATIVE = 0.6


def laboratories(spectra):
    return spectra.column("id").str.split("-").list.get(1)


def open_records(folder=DATA):
    spectra = Spectra.concatenate([spectile.read(folder / file) for file in FILES])
    return spectra.filter(pl.col("license").is_in(OPEN_LICENCES))


def without_weak_peaks(spectra, floors):
    """As an old library stores them, or as a weak component is deconvolved."""
    spectra = scale_base_peak(spectra, 1.0)
    return spectra.keep_peaks(spectra.intensity >= each_peak(floors, spectra))


def coeluting(spectra, random):
    """Each with some of the peaks of another compound."""
    spectra, count = scale_base_peak(spectra, 1.0), len(spectra)
    others = spectra[random.permutation(count)]
    shares = each_peak(10 ** random.uniform(-2, -0.5, count), others)
    kept = random.random(len(shares)) < 0.5
    rows = np.append(row_of_each(spectra.offsets), row_of_each(others.offsets)[kept])
    mz = np.append(spectra.mz, others.mz[kept])
    heights = np.append(spectra.intensity, (others.intensity * shares)[kept])
    order, offsets = np.lexsort((mz, rows)), offsets_of(np.bincount(rows, minlength=count))
    return replace(spectra, mz=mz[order], intensity=heights[order], offsets=offsets)


def situations(queries, library, random):
    """Queries and a library in each of the states that the model must know, with a weight."""
    floors = 10 ** random.uniform(-2.7, -1.3, len(queries))
    old = [without_weak_peaks(side, np.full(len(side), 0.01)) for side in (queries, library)]
    yield queries, library, 1.0
    yield *old, 1.0
    yield without_weak_peaks(coeluting(queries, random), floors), library, 0.5
    yield keep_highest(queries, 2), old[1], 0.1
    yield keep_highest(queries, 4), library, 0.1
    yield keep_highest(queries, 10), old[1], 0.1
    yield keep_highest(queries, 3), keep_highest(library, 5), 0.1


def shortlist_of(queries, library):
    """Also gives which of its pairs have the true compound."""
    shortlist = EiIdentifier().shortlist(queries, Library.of(library), ThreadSearcher())
    truth = compounds_of(queries)[shortlist.pair_queries]
    is_true = truth == shortlist.compounds["compound"][shortlist.pair_slots]
    return shortlist, is_true.fill_null(False).to_numpy()


def with_derivative_in(queries, library):
    """The queries whose derivative the library holds."""
    queries = queries[
        compounds_of(queries).is_in(compounds_of(library).implode()).arg_true().to_numpy()
    ]
    shortlist, is_true = shortlist_of(queries, library)
    is_alike = is_true & (shortlist.pair_scores > SAME_DERIVATIVE)
    return queries[np.unique(shortlist.pair_queries[is_alike])]


def examples_in(queries, library, weight):
    """The queries as they are, and with their compounds removed from the library."""
    shortlist, is_true = shortlist_of(queries, library)
    for own, share in ((shortlist, 1.0), (shortlist.keep(~is_true), ABSENT_WEIGHT)):
        found = spectral_evidence(own)
        evidence = Evidence(found.inputs, pl.DataFrame(), own.pair_slots[found.nearest])
        yield examples_of(own, evidence, weight * share)


def training_examples(records, seed=0):
    """Each laboratory in all the others. Also gives each example's compound."""
    random, labs = np.random.default_rng(seed), laboratories(records)
    parts, compounds = [], []
    for lab in labs.unique().sort():
        library = records[(labs != lab).to_numpy()]
        queries = with_derivative_in(records[(labs == lab).to_numpy()], library)
        for situation in situations(queries, library, random) if len(queries) else ():
            for examples in examples_in(*situation):
                parts.append(examples)
                compounds.append(compounds_of(queries))
    return Examples.concatenate(parts), pl.concat(compounds)


def fitted(records):
    credit = CREDIT.format(", ".join(laboratories(records).unique().sort()))
    return fit_model(training_examples(records)[0], KIND, credit, SCHEDULE)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    fitted(open_records(*map(Path, sys.argv[1:]))).save(shipped_path(KIND))
    print(f"Wrote {shipped_path(KIND)}.")
