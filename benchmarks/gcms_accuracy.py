"""Repeat the accuracy figures of docs/gcms.md: `python -m benchmarks.gcms_accuracy`."""

import warnings
import zlib
from dataclasses import replace

import numpy as np
import polars as pl

import spectile
from benchmarks.timing import DATA
from scripts import fit_ei_model as fitting
from spectile import Library
from spectile.chemistry.compounds import compounds_of
from spectile.identification.ei import KIND, EiIdentifier
from spectile.identification.fitting import fit_model
from spectile.identification.ranking import Batch, Ranking, rank_candidates
from spectile.identification.verdicts import Features
from spectile.matching.searcher import ThreadSearcher

FDR = 0.10
FOLDS = 3
# The laboratories whose columns have the phase of PNNL's, and the one whose column has not.
SAME_PHASE, OTHER_PHASE = ("Osaka_Univ", "RIKEN"), ("Kazusa",)


def drawn(compounds, parts, salt=""):
    """A number below `parts` for each compound, which never changes."""
    return np.array([zlib.crc32(f"{salt}{compound}".encode()) % parts for compound in compounds])


def outcomes(ranking):
    """For each query: whether its best candidate is right, and whether a name is accepted."""
    features = Features.of(ranking)
    is_right = features.table["compound"] == compounds_of(ranking.queries)
    accepted = features.verdicts(FDR)["name"].is_not_null()
    return is_right.fill_null(False).to_numpy(), accepted.to_numpy()


def search_top_1(queries, library, similarity="auto"):
    best = spectile.search(queries, library, similarity, k=1, workers=1)
    is_right = compounds_of(library)[best.rows[:, 0].clip(0)] == compounds_of(queries)
    return is_right.fill_null(False).to_numpy(), best.scores[:, 0]


def without(library, compounds):
    return library[~compounds_of(library).is_in(compounds.implode()).to_numpy()]


def on_replicates(title, queries, library):
    """With every true compound in the library, with a third of them removed, and with all."""
    truth = compounds_of(queries)

    def identified(spectra):
        return outcomes(rank_candidates(queries, Library.of(spectra), ThreadSearcher()))

    searches = ", ".join(
        f"{name} {search_top_1(queries, library, name)[0].mean():.3f}"
        for name in ("auto", "nist_identity")
    )
    print(f"{title}: {len(queries):,} queries of {truth.n_unique():,} compounds")
    print(f"  top 1: identify {identified(library)[0].mean():.3f} (target 0.75); {searches}")
    removed = drawn(truth, 3, "removed") == 0
    smaller = without(library, truth.filter(removed))
    (is_right, accepted), (found, scores) = identified(smaller), search_top_1(queries, smaller)
    for name, right, taken in (("q <= 0.10", is_right, accepted), ("> 0.9", found, scores > 0.9)):
        print(
            f"  a third removed, {name}: {taken.sum():,} accepted, {1 - right[taken].mean():.1%} "
            f"wrong (target 12%); right, of those present "
            f"{np.sum(right & taken) / np.sum(~removed):.1%} (target 35%)"
        )
    empty = without(library, truth)
    print(
        f"  all removed: {identified(empty)[1].mean():.1%} accepted (target 3%); "
        f"{np.mean(search_top_1(queries, empty)[1] > 0.9):.1%} score above 0.9"
    )


def cross_fitted(queries, library, models):
    """Each query is judged by the model that did not see its compound.

    Every model judges the whole run, so that the map of the indices has all its matches.
    """
    shortlist = EiIdentifier().shortlist(queries, library, ThreadSearcher())
    folds, rows = drawn(compounds_of(queries), FOLDS), np.arange(len(queries))
    is_right, accepted = np.zeros((2, len(queries)), bool)
    for fold, model in enumerate(models):
        identifier = EiIdentifier(own_model=model)
        ranking = Ranking.of(
            queries, library, [identifier], [Batch.of(identifier, rows, shortlist)]
        )
        own = folds == fold
        is_right[own], accepted[own] = (values[own] for values in outcomes(ranking))
    return is_right, accepted, ranking.findings


def across_laboratories(records, examples, compounds):
    spectra = spectile.read(DATA / "gcms" / "pnnl-library.msp.gz")
    library, labs, folds = Library(spectra), fitting.laboratories(records), drawn(compounds, FOLDS)
    models = [fit_model(examples[folds != n], KIND, "", fitting.SCHEDULE) for n in range(FOLDS)]
    pooled = np.zeros(3)
    for lab in (*SAME_PHASE, *OTHER_PHASE):
        queries = records[(labs == lab).to_numpy()]
        present = compounds_of(queries).is_in(compounds_of(spectra).implode()).to_numpy()
        bare = replace(queries, metadata=queries.metadata.drop("retention_index"))
        auto = search_top_1(queries, spectra)[0][present].mean()
        print(f"{lab} in PNNL: {present.sum()} of {len(queries)} present; top 1 of auto {auto:.3f}")
        for place, (title, run) in enumerate((("without indices", bare), ("with", queries))):
            is_right, accepted, findings = cross_fitted(run, library, models)
            print(
                f"  {title}: top 1 {is_right[present].mean():.3f}; at q <= 0.10, {accepted.sum()} "
                f"accepted, {1 - is_right[accepted].mean():.1%} wrong"
            )
            pooled[place] += is_right[present].sum() * (lab in SAME_PHASE)
        pooled[2] += present.sum() * (lab in SAME_PHASE)
        print(f"  {findings[0]}")
    before, after = pooled[:2] / pooled[2]
    print(f"Pooled over one phase: {before:.3f} to {after:.3f} (target: 0.02 more)")


def main():
    warnings.simplefilter("ignore")
    queries, library = (
        spectile.read(DATA / "massbank" / f"gcms-{side}.msp.gz") for side in ("queries", "library")
    )
    examples, compounds = fitting.training_examples(fitting.open_records(DATA))
    truth = compounds_of(queries)
    is_new = ~truth.is_in(compounds.implode()).to_numpy()
    on_replicates("Compounds that were not fitted on", queries[is_new], library)
    # The evidence was designed with the other half in view.
    is_unseen = is_new & (drawn(truth, 2) == 1)
    on_replicates("The half that played no part in the design", queries[is_unseen], library)
    records = spectile.read(DATA / "gcms" / "massbank-ei-ri.msp.gz")
    across_laboratories(records.filter(pl.col("inchikey").is_not_null()), examples, compounds)


if __name__ == "__main__":
    main()
