"""How often `identify` is right, beside `search` with a cut at 0.7. It takes about three minutes.

`python -m benchmarks.identification_accuracy [laboratories] [outside] [studies]` runs some parts.
"""

import sys
import zlib
from dataclasses import replace

import numpy as np
import polars as pl

import spectile
from benchmarks.timing import DATA
from scripts.massbank_tasks import laboratories, moved, sampled, training_examples
from spectile import Library, Spectra
from spectile.chemistry.compounds import compounds_of
from spectile.identification.fitting import fit_model
from spectile.identification.levels import ISOMERS, PUTATIVE
from spectile.identification.msms import KIND, MsmsIdentifier
from spectile.identification.ranking import Batch, Ranking
from spectile.identification.standards import true_formulas
from spectile.identification.verdicts import Features, q_values
from spectile.matching.searcher import ThreadSearcher
from spectile.spectra.kinds import KIND_COLUMNS

FDR, CUT, WINDOW = 0.05, 0.7, 0.01
FOLDS = 3  # of laboratories, and of compounds
UNIT_LABORATORIES = ("Keio_Univ", "RIKEN_ReSpect", "Chubu_Univ")
OUTSIDE = ("gnps-sample.mgf.gz", "recetox-pesticides.msp.gz", "casmi2022-half.mgf.gz")
STUDIES = ("dom.mgf.gz", "astral.msp.gz", "msdial-export.msp.gz")
IDENTIFIER = MsmsIdentifier()
IS_NAMED = pl.col("level") == PUTATIVE


def show(measure, value, baseline=None, least=None, most=None, form=".1%"):
    line = f"{measure:<62} {value:8{form}}"
    if baseline is not None:
        line += f"  search {baseline:{form}}"
    if least is not None or most is not None:
        met = value >= least if most is None else value <= most
        line += (
            f"  (target {most if least is None else least:{form}}: {'met' if met else 'MISSED'})"
        )
    print(line, flush=True)


def blind(queries):
    """Without any field that could give the compound away."""
    kept = [name for name in ("id", "file", "polarity", *KIND_COLUMNS) if name in queries.metadata]
    return replace(queries, metadata=queries.metadata.select(kept))


def fold_of(text):
    return zlib.crc32(text.encode()) % FOLDS


def folds_of(texts):
    return texts.replace_strict({text: fold_of(text) for text in texts.unique()}).to_numpy()


def is_present(queries, references):
    """Whether the library has the query's compound, in its polarity and precursor window."""
    own, others = (
        pl.DataFrame(
            {"compound": compounds_of(s), "polarity": s.column("polarity"), "mz": s.precursor_mz}
        )
        for s in (queries, references)
    )
    pairs = own.with_row_index().join(others.unique(), ["compound", "polarity"])
    near = pairs.filter((pl.col("mz") - pl.col("mz_right")).abs() <= WINDOW)
    return np.isin(np.arange(len(queries)), near["index"])


def outcomes(queries, library, shortlist, log_odds=None):
    """A row for each query: its verdict, the top hit of `search`, and whether they are right."""
    batch = Batch.of(IDENTIFIER, np.arange(len(queries)), shortlist)
    if log_odds:
        batch = replace(batch, log_odds=log_odds(batch))
    features = Features.of(Ranking.of(shortlist.queries, library, [IDENTIFIER], [batch]))
    pairs = shortlist.compounds[shortlist.pair_slots].with_columns(
        query_row=shortlist.pair_queries, slot=shortlist.pair_slots, hit_score=shortlist.pair_scores
    )
    hits = pairs.sort("hit_score", "slot", descending=[True, False]).unique(
        "query_row", keep="first"
    )
    table = features.table.select("query_row", "compound", "formula", "probability", "q_value")
    table = table.join(hits.select("query_row", "hit_score", hit="compound"), "query_row", "left")
    truth = compounds_of(queries)
    return table.sort("query_row").with_columns(
        level=features.verdicts(FDR)["level"],
        right=pl.col("compound").eq_missing(truth),
        right_formula=pl.col("formula").eq_missing(true_formulas(queries)),
        hit_right=pl.col("hit").eq_missing(truth),
    )


def right_at_real_error(table, score, right):
    """The most present queries that any one cut gets right with at most 5 % of errors."""
    steps = (
        table.drop_nulls(score)
        .group_by(score)
        .agg(pl.len(), right=pl.sum(right), found=(pl.col(right) & pl.col("present")).sum())
    )
    steps = steps.sort(score, descending=True).select(pl.col("len", "right", "found").cum_sum())
    clean = steps.filter(pl.col("right") >= (1 - FDR) * pl.col("len"))
    return (clean["found"].max() or 0) / table["present"].sum()


def wrong(table, accepted, right="right"):
    return 1 - table.filter(accepted)[right].mean()


def cross_laboratory_queries(massbank, random):
    own = laboratories(massbank).to_frame()
    is_large = pl.len().over("laboratory") > 300
    chosen = own.select(is_large & ~pl.col("laboratory").is_in(UNIT_LABORATORIES)).to_series()
    spectra = massbank[chosen.to_numpy()]
    return moved(spectra[sampled(spectra, 2000, random)], random)


def laboratory_runs(massbank, queries):
    """Each laboratory's name, its queries, and all the others as the library."""
    for name in laboratories(queries).unique().sort():
        own = queries[(laboratories(queries) == name).to_numpy()]
        yield name, own, Library(massbank[(laboratories(massbank) != name).to_numpy()])


def held_out_models(massbank):
    """By fold of laboratories and of compounds: a model fitted on no query of either."""
    examples, sources = training_examples(massbank)
    places, compounds = folds_of(sources["laboratory"]), folds_of(sources["inchikey"])
    return {
        (place, compound): fit_model(examples[(places != place) & (compounds != compound)], KIND)
        for place in range(FOLDS)
        for compound in range(FOLDS)
    }


def across_laboratories(massbank, models=None):
    models = models or held_out_models(massbank)
    queries, present, absent = cross_laboratory_queries(massbank, np.random.default_rng(1)), [], []
    for name, own, library in laboratory_runs(massbank, queries):

        def log_odds(batch, name=name, own=own):
            each = [models[fold_of(name), k].log_odds(batch.evidence.inputs) for k in range(FOLDS)]
            folds = folds_of(compounds_of(own))[batch.shortlist.query_rows]
            return np.choose(folds[:, None], each)

        shortlist = IDENTIFIER.shortlist(blind(own), library, ThreadSearcher())
        table = outcomes(own, library, shortlist, log_odds)
        present.append(
            table.with_columns(name=pl.lit(name), present=is_present(own, library.spectra))
        )
        paired = shortlist.compounds["compound"][shortlist.pair_slots]
        is_true = (paired == compounds_of(own)[shortlist.pair_queries]).to_numpy()
        absent.append(outcomes(own, library, shortlist.keep(~is_true), log_odds))
    report_present(pl.concat(present))
    report_absent(pl.concat(absent))
    return pl.concat(present)


def report_present(table):
    found, above_cut = table.filter("present"), pl.col("hit_score") > CUT
    print(f"Across laboratories: {table.height:,} queries, {found.height:,} of a present compound")
    show("top 1", found["right"].mean(), found["hit_right"].mean(), least=0.93, form=".3f")
    supported = table.with_columns(pl.when(pl.col("q_value").is_not_null()).then("probability"))
    show(
        "right at a real error of 5 %",
        right_at_real_error(supported, "probability", "right"),
        right_at_real_error(table, "hit_score", "hit_right"),
        least=0.65,
    )
    named = (found.filter(IS_NAMED, "right"), found.filter(above_cut, "hit_right"))
    show("named rightly, of the present", *(own.height / found.height for own in named))
    show("real error", wrong(table, IS_NAMED), wrong(table, above_cut, "hit_right"), most=0.06)
    worst = worst_laboratory(table, above_cut, "hit_right")
    show("the worst laboratory", worst_laboratory(table, IS_NAMED, "right"), worst, most=0.12)
    as_one = q_values(supported["probability"]) <= FDR
    show("real error, with all as one run", wrong(table, as_one), most=0.06)
    show(
        "the worst laboratory, with all as one run",
        worst_laboratory(table, as_one, "right"),
        most=0.12,
    )
    show("named, with a wrong formula", wrong(table, IS_NAMED, "right_formula"))
    isomers = pl.col("level") == ISOMERS
    count = table.filter(isomers).height
    show(
        f"{count:,} at the level of isomers: wrong formula", wrong(table, isomers, "right_formula")
    )


def worst_laboratory(table, accepted, right):
    errors = table.filter(accepted).group_by("name").agg(pl.len(), error=1 - pl.mean(right))
    return errors.filter(pl.col("len") >= 200)["error"].max()


def report_absent(table):
    named, above_cut = table.filter(IS_NAMED), table.filter(pl.col("hit_score") > CUT)
    print("The same, with every true compound removed")
    show("named", named.height / table.height, above_cut.height / table.height, most=0.03)
    show("of those, isomers of the truth", named["right_formula"].mean(), least=0.97)
    isomers = table.filter(level=ISOMERS)
    show("at the level of isomers", isomers.height / table.height)
    show("of those, isomers of the truth", isomers["right_formula"].mean())


def outside(massbank):
    library = Library(massbank)
    queries = Library([DATA / "outside" / name for name in OUTSIDE]).spectra
    queries = moved(queries, np.random.default_rng(2))
    table = outcomes(
        queries, library, IDENTIFIER.shortlist(blind(queries), library, ThreadSearcher())
    )
    found, above_cut = table.filter(is_present(queries, massbank)), pl.col("hit_score") > CUT
    print(f"Outside MassBank: {table.height:,} queries, {found.height:,} of a present compound")
    show("top 1", found["right"].mean(), found["hit_right"].mean(), form=".3f")
    show("real error", wrong(table, IS_NAMED), wrong(table, above_cut, "hit_right"), most=0.07)
    named = (found.filter(IS_NAMED, "right"), found.filter(above_cut, "hit_right"))
    show("named rightly, of the present", *(own.height / found.height for own in named), least=0.6)


def studies(massbank):
    library = Library(massbank)
    print("Real samples, which have no truth")
    for name in STUDIES:
        path = DATA / "studies" / name
        levels = spectile.identify.quietly(path, library, workers=1).table()["level"]
        above_cut = (spectile.search.quietly(path, library, k=1, workers=1).scores > CUT).sum()
        show(f"{name}: putative compounds", (levels == PUTATIVE).sum(), above_cut, form="d")
        show(
            f"{name}: at either level",
            levels.count(),
            least=50 if "dom" in name else None,
            form="d",
        )
    random, sample = np.random.default_rng(3), blind(Library(DATA / "studies" / STUDIES[0]).spectra)
    alone, among = [], []
    for _, own, others in laboratory_runs(massbank, cross_laboratory_queries(massbank, random)):
        few = blind(own[random.choice(len(own), 200, replace=False)])
        for named, queries in ((alone, few), (among, Spectra.concatenate([few, sample]))):
            table = spectile.identify.quietly(queries, others, workers=1).table()
            named += table["level"].eq_missing(PUTATIVE)[: len(few)].to_list()
    show(
        "named queries that stay named among dom's features", np.mean(among, where=alone), least=0.9
    )


def main():
    parts = {"laboratories": across_laboratories, "outside": outside, "studies": studies}
    massbank = Library(DATA / "massbank" / "ms2.tsv.gz").spectra
    for name in sys.argv[1:] or parts:
        parts[name](massbank)


if __name__ == "__main__":
    main()
