"""How right `predict` is about compounds that its library lacks, each figure beside its target.

    python -m benchmarks.unknowns_accuracy [formulas] [analogues] [jaccard] [--predictor FILE]

It takes about seven minutes. FILE is a predictor saved from all of ms2.tsv.gz, which saves its fit.
Precursors are moved by 2 ppm, since many in MassBank and CASMI are computed.
"""

import argparse
import warnings
from dataclasses import replace

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

import spectile
from benchmarks.timing import DATA
from scripts.fit_formula_model import is_accurate, is_held_out, read_massbank
from spectile.chemistry.adducts import parse_adduct
from spectile.chemistry.compounds import compounds_of, structures_of
from spectile.chemistry.groups import GROUPS
from spectile.chemistry.tanimoto import path_fingerprints, tanimoto_matrix
from spectile.prediction.confidence import reliability_by_level, spread_over
from spectile.prediction.differences import formula_mass
from spectile.prediction.examples import describe_fully
from spectile.prediction.fingerprints import unpacked
from spectile.prediction.formulas.candidates import listed_formulas, queries_of
from spectile.prediction.formulas.ions import PPM, moved_precursors
from spectile.prediction.formulas.precedents import compound_keys, spell
from spectile.prediction.formulas.ranking import shipped_model
from spectile.prediction.tokens import distinct
from spectile.spectra.peaks import each_peak

MASSBANK, OUTSIDE = DATA / "massbank", DATA / "outside"
PLAIN_IONS = ["[M+H]+", "[M-H]-"]
CONFIDENT_SHARE = 0.35


def show(case, figure, target=None, beside=""):
    verdict = f"  (target {target:g}: {'met' if figure >= target else 'MISSED'})" if target else ""
    print(f"{case:<62} {figure:.3f}{verdict}  {beside}", flush=True)


def show_levels(quantity, stated, real):
    levels = reliability_by_level(quantity, np.asarray(stated, float), np.asarray(real, float))
    cells = [f"{said:.2f}: {found:.2f} (n={n:,})" for *_, n, said, found in levels.rows()]
    print(f"  {quantity}, stated: real.  {', '.join(cells)}", flush=True)


def knowing_only(spectra, *columns):
    return replace(moved_precursors(spectra, 0), metadata=spectra.metadata.select("id", *columns))


def by_mass_error(queries, truths, precedents):
    """The trivial baseline: the share for which the nearest listed formula is right."""
    right = 0
    for row, query in queries_of(queries, PPM):
        listed = listed_formulas(query, precedents)
        if len(listed.formulas):
            best = np.abs(listed.errors).argmin()
            guess = spell(listed.formulas[[best]])[0], query.adducts[listed.adducts[best]].name
            right += guess == truths.row(row)
    return right / len(queries)


def measure_formulas(case, spectra, known, target=None):
    """The model forgets the compounds first, as if they were new."""
    model = shipped_model()
    unseen = compound_keys(compounds_of(spectra).unique())
    model = replace(model, precedents=model.precedents.without(unseen))
    queries, truths = knowing_only(spectra, *known), spectra.metadata["formula", "adduct"]
    best = model.rank(queries).filter(rank=1)
    wanted = truths[best["query_row"]]
    right = (best["formula"] == wanted["formula"]) & (best["adduct"] == wanted["adduct"])
    baseline = by_mass_error(queries, truths, model.precedents)
    show(case, right.sum() / len(spectra), target, f"n={len(spectra):,}, mass alone {baseline:.3f}")
    show_levels("probability", best["probability"], right)


def formulas(_):
    massbank = read_massbank(MASSBANK)
    held_out = massbank[is_held_out(massbank.column("formula")) & is_accurate(massbank)]
    held_out = held_out.filter(pl.col("adduct").is_in(PLAIN_IONS), pl.col("precursor_mz") < 700)
    compounds = distinct(held_out.column("compound"))[1]
    held_out = held_out[spread_over(compounds, 2 * (compounds.max() + 1))]
    ions = held_out.metadata["formula", "adduct"].rows()
    exact = [parse_adduct(adduct).mz(formula_mass(formula)) for formula, adduct in ions]
    held_out = held_out.with_columns(precursor_mz=pl.Series(exact))
    both = "adduct", "polarity"
    measure_formulas("formula, held-out MassBank, adduct known, below 700", held_out, both, 0.87)
    casmi = spectile.read(OUTSIDE / "casmi2022-half.mgf.gz")
    light = casmi.filter(pl.col("precursor_mz") < 700)
    plain = light.filter(pl.col("adduct").is_in(PLAIN_IONS))
    measure_formulas("formula, CASMI 2022, [M+H]+ or [M-H]- known, below 700", plain, both, 0.83)
    measure_formulas("formula, CASMI 2022, any adduct known, below 700", light, both, 0.83)
    measure_formulas(
        "formula and adduct, all CASMI 2022, polarity known", casmi, ["polarity"], 0.55
    )


def absent_compounds(library):
    """The spectra of data/outside whose compound the library lacks."""
    files = OUTSIDE / "gnps-sample.mgf.gz", OUTSIDE / "casmi2022-half.mgf.gz"
    spectra = spectile.Spectra.concatenate([spectile.read(file) for file in files])
    spectra = spectra[~compounds_of(spectra).is_in(library.column("compound").implode()).to_numpy()]
    return spectra[path_fingerprints(structures_of(spectra))[1]]


def tanimotos(first, second):
    pairs = zip(path_fingerprints(first)[0], path_fingerprints(second)[0], strict=True)
    return np.array([tanimoto_matrix(one[None], other[None])[0, 0] for one, other in pairs])


def most_confident(real, scores):
    return real[np.argsort(-scores, kind="stable")[: round(CONFIDENT_SHARE * len(real))]].mean()


def gnps_analogues(queries, library):
    """The best modified cosine with GNPS's settings: its row and its score, or 0."""

    def cleaned(spectra):
        return spectra.keep_peaks(
            np.abs(spectra.mz - each_peak(spectra.precursor_mz, spectra)) > 17
        )

    settings = {"tolerance": 0.02, "intensity_power": 0.5}
    hits = spectile.search(cleaned(queries), cleaned(library), "modified_cosine", 20, **settings)
    table = hits.table().sort(pl.col("matched_peaks") < 6, "rank").unique("query_row", keep="first")
    rows, scores = np.zeros(len(queries), int), np.zeros(len(queries))
    rows[table["query_row"]] = table["library_row"]
    scores[table["query_row"]] = table["score"] * (table["matched_peaks"] >= 6)
    return rows, scores


def measure_analogues(predictor, spectra, known, baseline):
    tables = predictor.predict(knowing_only(spectra, *known)).tables
    table = tables["predictions"].drop_nulls("setting")
    truths = structures_of(spectra)[table["query_row"]]
    real, stated = tanimotos(truths, table["analogue_smiles"]), table["predicted_tanimoto"]
    figure = most_confident(real, stated.to_numpy())
    beside = f"all {real.mean():.3f}, {figure / baseline:.2f}x GNPS (target 1.4x)"
    show(f"best analogue, 35 % most confident, {' and '.join(known)} known", figure, 0.53, beside)
    show_levels("predicted_tanimoto", stated, real)

    described = describe_fully(truths.to_list())
    names = tables["substructures"].sort("query_row", "substructure")
    order = np.argsort([group.name for group in GROUPS])
    has, chances = described["groups"][:, order], names["probability"].to_numpy()
    usual = predictor.reference.groups.mean(axis=0)[order]
    errors = [np.mean((guess - has) ** 2) for guess in (chances.reshape(has.shape), usual)]
    print(f"  substructures: Brier score {errors[0]:.4f}, by frequency {errors[1]:.4f}")
    show_levels("substructure", chances, has.ravel())
    bits = zip(unpacked(described["fingerprints"]), table["predicted_bits"], strict=True)
    shared = [(true[own].sum(), true.sum() + len(own)) for true, own in bits]
    show_levels("confidence", table["confidence"], [both / (n - both) for both, n in shared])
    print(f"  flagged: {table['flag'].count()} of {table.height}")


def measure_noise(predictor):
    sample = spectile.read(DATA / "studies" / "dom.mgf.gz")[::5]
    random, precursors = np.random.default_rng(1), sample.precursor_mz
    peaks = [
        np.column_stack((random.uniform(50, mz, size), random.exponential(size=size)))
        for mz, size in zip(precursors, random.integers(10, 60, len(sample)), strict=True)
    ]
    noise = spectile.Spectra.from_peaks(peaks, precursors, sample.metadata)
    for name, spectra in (("random peaks", noise), ("a fifth of dom.mgf.gz", sample)):
        table = predictor.predict(spectra).table()
        beside = f"floor {predictor.calibrations.floor:.3f}, "
        beside += f"flagged {table['flag'].count() / table.height:.1%}, median Tanimoto "
        beside += f"{table['predicted_tanimoto'].median():.2f}"
        show(f"median confidence, {name}", table["confidence"].median(), beside=beside)


def analogues(file):
    library = read_massbank(MASSBANK)
    predictor = spectile.Predictor.load(file) if file else spectile.Predictor.fit(library)
    spectra = absent_compounds(library)
    rows, scores = gnps_analogues(moved_precursors(spectra, 0), library)
    real = tanimotos(structures_of(spectra), library.column("smiles")[rows])
    baseline = most_confident(real, scores)
    beside = f"all {real.mean():.3f}, n={len(spectra)}"
    show("GNPS's modified cosine, 35 % highest scores", baseline, beside=beside)
    for known in (["polarity"], ["adduct", "polarity"]):
        measure_analogues(predictor, spectra, known, baseline)
    measure_noise(predictor)


def jaccard(_):
    targets = {"consensus_inferred_formula": 0.345, "consensus": 0.38}
    settings = ["constant", "consensus_no_formula", *targets]
    split = MASSBANK / "split-positive-scaffold.json"
    result = spectile.benchmark(MASSBANK / "ms2.tsv.gz", split=split, setting=settings, workers=1)
    for row in result.table().filter(subset="all").iter_rows(named=True):
        name, beside = row["setting"], f"cosine {row['cosine']:.3f}"
        show(f"Jaccard, positive-scaffold, {name}", row["jaccard"], targets.get(name), beside)


if __name__ == "__main__":
    parts = {"formulas": formulas, "analogues": analogues, "jaccard": jaccard}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--predictor")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for part in arguments.parts:
            parts[part](arguments.predictor)
