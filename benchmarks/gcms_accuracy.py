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
from spectile.identification.levels import ISOMERS, PUTATIVE
from spectile.identification.ranking import Batch, Ranking
from spectile.identification.standards import true_formulas
from spectile.identification.verdicts import Features
from spectile.matching.searcher import ThreadSearcher

FDR = 0.10
FOLDS = 3
CUTS = {"auto": 0.9, "nist_identity": 0.8}  # the baselines: accept the best hit above a score
# The laboratories whose columns have the phase of PNNL's, and the one whose column has not.
SAME_PHASE, OTHER_PHASE = ("Osaka_Univ", "RIKEN"), ("Kazusa",)


def drawn(compounds, parts, salt=""):
    """A number below `parts` for each compound, which never changes."""
    return np.array([zlib.crc32(f"{salt}{compound}".encode()) % parts for compound in compounds])


def outcomes(ranking):
    """For each query: if its best candidate is right, a name is accepted, a formula alone is, and
    the candidate's formula is right.
    """
    features = Features.of(ranking)
    is_right = features.table["compound"] == compounds_of(ranking.queries)
    is_isomer = features.table["formula"] == true_formulas(ranking.queries)
    level = features.verdicts(FDR)["level"]
    found = is_right, level == PUTATIVE, level == ISOMERS, is_isomer
    return np.array([column.fill_null(False).to_numpy() for column in found])


def search_top_1(queries, library, similarity="auto"):
    best = spectile.search(queries, library, similarity, k=1, workers=1)
    is_right = compounds_of(library)[best.rows[:, 0].clip(0)] == compounds_of(queries)
    return is_right.fill_null(False).to_numpy(), best.scores[:, 0]


def without(library, compounds):
    return library[~compounds_of(library).is_in(compounds.implode()).to_numpy()]


def cross_fitted(queries, library, models):
    """`outcomes` of each query by the model that did not see its compound, and the findings.

    Every model judges the whole run, as the error rate and the map of the indices need.
    """
    library = Library.of(library)
    shortlist = EiIdentifier().shortlist(queries, library, ThreadSearcher())
    folds, rows = drawn(compounds_of(queries), FOLDS), np.arange(len(queries))
    found = np.zeros((4, len(queries)), bool)
    for fold, model in enumerate(models):
        identifier = EiIdentifier(own_model=model)
        batches = [Batch.of(identifier, rows, shortlist)]
        ranking, own = Ranking.of(queries, library, [identifier], batches), folds == fold
        found[:, own] = outcomes(ranking)[:, own]
    return found, ranking.findings


def on_replicates(models):
    """With every true compound in the library, with a third of them removed, and with all."""
    queries, library = (
        spectile.read(DATA / "massbank" / f"gcms-{side}.msp.gz") for side in ("queries", "library")
    )
    truth = compounds_of(queries)
    removed = drawn(truth, 3, "removed") == 0
    libraries = library, without(library, truth.filter(removed)), without(library, truth)
    identified = [cross_fitted(queries, own, models)[0] for own in libraries]
    for title, (_, _, as_isomers, is_isomer) in zip(
        ("A third", "All"), identified[1:], strict=True
    ):
        print(
            f"{title} removed: {as_isomers.mean():.1%} of the queries are accepted as isomers, "
            f"{1 - is_isomer[as_isomers].mean():.1%} of those with a wrong formula"
        )
    methods = {"identify": [found[:2] for found in identified]}
    for name, cut in CUTS.items():
        found = [search_top_1(queries, own, name) for own in libraries]
        methods[f"{name} > {cut}"] = [(is_right, scores > cut) for is_right, scores in found]
    # The evidence was designed with the other half in view.
    groups = {"All": np.ones(len(queries), bool), "Unseen in design": drawn(truth, 2) == 1}
    print("Targets: top 1 0.75; a third removed, 12% wrong and 35% right; all removed, 3% accepted")
    for title, group in groups.items():
        print(f"{title}: {group.sum():,} queries")
        for name, (whole, (is_right, accepted), empty) in methods.items():
            taken = accepted & group
            print(
                f"  {name:<20} top 1 {whole[0][group].mean():.3f}; a third removed: "
                f"{1 - is_right[taken].mean():.1%} wrong, "
                f"{is_right[taken].sum() / np.sum(group & ~removed):.1%} of those present right; "
                f"all removed: {empty[1][group].mean():.1%} accepted"
            )


def across_laboratories(models):
    records, spectra = (
        spectile.read(DATA / "gcms" / f"{name}.msp.gz")
        for name in ("massbank-ei-ri", "pnnl-library")
    )
    records = records.filter(pl.col("inchikey").is_not_null())
    library, labs = Library(spectra), fitting.laboratories(records)
    pooled = np.zeros(3)
    for lab in (*SAME_PHASE, *OTHER_PHASE):
        queries = records[(labs == lab).to_numpy()]
        present = compounds_of(queries).is_in(compounds_of(spectra).implode()).to_numpy()
        bare = replace(queries, metadata=queries.metadata.drop("retention_index"))
        auto = search_top_1(queries, spectra)[0][present].mean()
        print(f"{lab} in PNNL: {present.sum()} of {len(queries)} present; top 1 of auto {auto:.3f}")
        for place, (title, run) in enumerate((("without indices", bare), ("with", queries))):
            (is_right, accepted, _, _), findings = cross_fitted(run, library, models)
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
    examples, compounds = fitting.training_examples(fitting.open_records(DATA))
    folds = drawn(compounds, FOLDS)
    models = [fit_model(examples[folds != n], KIND, "", fitting.SCHEDULE) for n in range(FOLDS)]
    on_replicates(models)
    across_laboratories(models)


if __name__ == "__main__":
    main()
