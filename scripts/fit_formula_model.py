"""Fit the model that ranks molecular formulas, and write it into the package.

    python -m scripts.fit_formula_model ../shared/data/massbank

The data are MassBank's MS/MS records (github.com/MassBank/MassBank-data, release 2025.05.1),
measured and annotated by its contributors. Only those whose licence allows any use are read.
The networks see no formula that `is_held_out`, and no test compound of the split positive-scaffold,
so that benchmarks/unknowns_accuracy.py can measure on those. Every choice is seeded.
"""

import sys
import zlib
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import softmax
from threadpoolctl import threadpool_limits

import spectile
from spectile.chemistry.adducts import parse_adduct
from spectile.formats.splits import read_split
from spectile.kernels.formulas import KNOWN_PARTS, RELATIVES
from spectile.kernels.fragments import FRAGMENT_FEATURES, MERIT
from spectile.kernels.packed import N, O, unpack
from spectile.prediction.formulas.candidates import listed_formulas, queries_of
from spectile.prediction.formulas.ions import PPM
from spectile.prediction.formulas.precedents import MASSES, Precedents, compound_keys, pack_texts
from spectile.prediction.formulas.ranking import MODEL_FILE, FormulaModel, shares, shortlist
from spectile.prediction.perceptron import Perceptron

EXAMPLES, SCREEN_EXAMPLES = 24_000, 6_000
RIVALS = 48  # candidates of an example that a network is shown
JUDGES = 2
FOLDS = 8
UNIT_RESOLUTION = "QQ|QIT|-IT$|-Q$"
# MassBank has few spectra of the ions that real samples are full of. These ions first fall apart
# to the plain one, so its spectrum can stand in. Each has the share that a sugar or a lipid gets.
STAND_INS = {
    "[M+H]+": {"[M+NH4]+": 0.25, "[2M+H]+": 0.03, "[M+H-H2O]+": 0.08},
    "[M-H]-": {"[M+FA-H]-": 0.22, "[M+Cl]-": 0.12, "[M+Hac-H]-": 0.02, "[2M-H]-": 0.05},
    "[M+Na]+": {"[M+K]+": 0.1, "[2M+Na]+": 0.06},
}
SODIATED_SHARE = 0.12  # of the examples made from [M+H]+ spectra of a sugar or a lipid


def is_held_out(formulas):
    """An eighth of all formulas. Another eighth served to choose the design."""
    return np.array([zlib.crc32(text.encode()) % 8 == 0 for text in formulas])


def read_massbank(folder):
    spectra = spectile.read(Path(folder, "ms2.tsv.gz"))
    return spectra.with_columns(compound=pl.col("inchikey").str.slice(0, 14))


def is_accurate(spectra):
    return ~spectra.column("instrument_type").str.contains(UNIT_RESOLUTION).to_numpy()


def free_records(spectra):
    licence = pl.col("license")
    return spectra.filter(
        licence.str.contains("^(CC0|CC BY|dl-de)"), ~licence.str.contains("N[CD]")
    )


def draw_rows(spectra, count, random):
    """Compounds count alike, except that heavy ones and rarer ions count more."""
    table = spectra.metadata.select(
        size=pl.len().over("compound", "adduct"), sodiated=pl.col("adduct") == "[M+Na]+"
    )
    weights = np.clip(spectra.precursor_mz / 350, 0.6, 1.6) / table["size"].to_numpy()
    weights *= np.where(table["sodiated"], 3, 1) * np.where(is_accurate(spectra), 1, 0.1)
    return random.choice(len(spectra), count, p=weights / weights.sum())


def other_ion(peaks, adduct, counts, random):
    """The peaks and the adduct of the same compound, sometimes as another ion."""
    mass = counts @ MASSES
    # Bases take a proton. Compounds with much oxygen and no nitrogen take what they find.
    leaning = min(counts[O] / 5, 1) / (1 + counts[N]) + 0.08
    if adduct == "[M+H]+" and random.random() < SODIATED_SHARE * leaning:
        # The metal stays on the heavier pieces, and few pieces are seen.
        shift = MASSES[-2] - MASSES[1]
        carrying = random.random(len(peaks)) < (peaks[:, 0] / mass) ** 0.7
        peaks = peaks + np.outer(carrying, [shift, 0])
        peaks, adduct = peaks[random.random(len(peaks)) < random.uniform(0.2, 1)], "[M+Na]+"
    draw = random.random()
    for name, share in STAND_INS.get(adduct, {}).items():
        draw -= share * leaning
        if draw < 0 and counts[O]:
            if name == "[M+K]+":
                peaks = peaks[peaks[:, 0] < mass / 2]
            if name == "[M+H-H2O]+":
                peaks = peaks[peaks[:, 0] < mass - 16]
            return peaks, name
    return peaks, adduct


def examples(spectra, count, seed):
    """Spectra as a user might bring them. A few have no right formula: noise, or a wrong m/z."""
    random = np.random.default_rng(seed)
    chosen = spectra[draw_rows(spectra, count, random)]
    counts = unpack(pack_texts(chosen.column("formula")))
    tables, precursors, adducts = [], [], []
    for row, adduct in enumerate(chosen.column("adduct")):
        peaks, adduct = other_ion(chosen.peaks(row), adduct, counts[row], random)
        mz = parse_adduct(adduct).mz(counts[row] @ MASSES)
        height = peaks[:, 1].max(initial=1e-6)
        noisy, fault = random.random() < 0.4, random.random()
        if fault < 0.03:
            peaks, noisy, mz = peaks[:0], True, mz + random.uniform(-0.1, 0.1)
        elif fault < 0.06:
            mz += random.choice([1.00335, random.normal(0, 0.02)])
        if noisy:
            size, level = random.integers(2, 30), height * 10 ** random.uniform(-2.7, -0.8)
            noise = (
                random.uniform(min(50, mz / 2), mz, size),
                level * random.uniform(0.7, 1.5, size),
            )
            peaks = np.vstack((peaks, np.column_stack(noise)))
        tables.append(peaks)
        precursors.append(mz * (1 + random.normal(0, random.choice([1, 2, 2, 3, 4]) * 1e-6)))
        adducts.append(adduct)
    metadata = chosen.metadata.select("compound", "formula", "polarity", truth=pl.Series(adducts))
    given = pl.Series(random.random(count) < 0.35) | (metadata["truth"] == "[M]+")
    metadata = metadata.with_columns(adduct=pl.when(given).then("truth"))
    return spectile.Spectra.from_peaks(tables, precursors, metadata)


def contests(spectra, precedents, candidates_of):
    """Each example's candidates and which is right, with its compound left out of the precedents.

    For half of the folds, its isomers are left out as well.
    """
    formulas = pack_texts(spectra.column("formula"))
    folds = spectra.column("compound").map_elements(
        lambda n: zlib.crc32(n.encode()) % FOLDS, pl.Int64
    )
    for fold in range(FOLDS):
        rows = np.flatnonzero(folds == fold)
        unseen = compound_keys(spectra.column("compound")[rows])
        if fold % 2:
            unseen = precedents.compounds[np.isin(precedents.formulas, formulas[rows])]
        known, truths = precedents.without(unseen), spectra.column("truth")[rows].to_list()
        for row, query in queries_of(spectra[rows], PPM):
            found = candidates_of(query, known)
            if found is not None and len(found.formulas):
                is_adduct = np.array([adduct.name == truths[row] for adduct in query.adducts])
                right = (found.formulas == formulas[rows[row]]) & is_adduct[found.adducts]
                yield found.features, right


def padded(contests, count, choose):
    """Features, which is right, and what to add to each merit: (examples, RIVALS, ...).

    `choose` gives the rows to show, and the log of how many candidates each stands for.
    """
    rights, extras = np.zeros((count, RIVALS), bool), np.full((count, RIVALS), -50.0)
    for place, (own, right) in enumerate(contests):
        if not place:
            features = np.empty((count, RIVALS, own.shape[1]), np.float32)
        rows, extra = choose(own, right)
        features[place] = own[np.resize(rows, RIVALS)]
        rights[place, : len(rows)], extras[place, : len(rows)] = right[rows], extra
    return features[: place + 1], rights[: place + 1], extras[: place + 1]


def sampler(merits_of, seed):
    """The right candidate and the strongest rivals, and a sample that stands for the others."""
    random = np.random.default_rng(seed)

    def choose(features, right):
        order = np.argsort(-np.where(right, np.inf, merits_of(features)), kind="stable")
        if len(order) <= RIVALS:
            return order, 0.0
        sure = RIVALS * 2 // 3
        drawn = random.choice(order[sure:], RIVALS - sure, replace=False)
        extra = np.log((len(order) - sure) / len(drawn)) * (np.arange(RIVALS) >= sure)
        return np.append(order[:sure], drawn), extra

    return choose


def fit_screen(spectra, precedents):
    """First on rivals that resemble known formulas, then on those that this network prefers."""
    chosen = examples(spectra, SCREEN_EXAMPLES, 1)
    screen = None
    for seed in range(2):
        listed = (c for c in contests(chosen, precedents, listed_formulas) if c[1].any())
        merits_of = screen or (lambda features: features[:, [KNOWN_PARTS, RELATIVES]].sum(axis=1))
        features, rights, extras = padded(listed, len(chosen), sampler(merits_of, seed))

        def slope(rows, outputs, rights=rights, extras=extras):
            return softmax(outputs + extras[rows], axis=1) - rights[rows]

        screen = Perceptron.fit(features, slope, 1500, 64, 0.01, units=23, decay=0.05)
        screen = Perceptron(*(part.astype(np.float32) for part in screen))
    return screen


def judged_contests(spectra, precedents, screen):
    chosen = examples(spectra, EXAMPLES, 2)
    listed = contests(chosen, precedents, lambda query, known: shortlist(query, screen, known))
    # The rivals that matter look usual and explain much.
    first = screen.inner.shape[0]
    merit, screened = first + MERIT, first + FRAGMENT_FEATURES + 2 * (MERIT + 1)
    return padded(listed, len(chosen), sampler(lambda f: 12 * f[:, merit] + f[:, screened], 2))


def fit_judge(features, rights, extras, seed, steps=3000, units=63, decay=0.1):
    def slope(rows, outputs):
        return shares(outputs + extras[rows]) - rights[rows]

    return Perceptron.fit(features, slope, steps, 64, 0.006, units, seed, decay)


def training_records(folder, spectra):
    test = read_split(Path(folder, "split-positive-scaffold.json"))["test"]
    unseen = spectra.metadata.filter(pl.col("id").is_in(test))["compound"]
    free = free_records(spectra).filter(~pl.col("compound").is_in(unseen.implode()))
    formulas = free.column("formula")
    return free[~is_held_out(formulas) & (pack_texts(formulas) > 0)]


def main(folder):
    spectra = read_massbank(folder)
    precedents = Precedents.of(free_records(spectra))
    training = training_records(folder, spectra)
    screen = fit_screen(training, precedents)
    shown = judged_contests(training, precedents, screen)
    judges = tuple(fit_judge(*shown, seed) for seed in range(JUDGES))
    FormulaModel(screen, judges, precedents).save(MODEL_FILE)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(sys.argv[1])
