"""What to expect of a prediction, calibrated on compounds that are held out of a library."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from spectile.arrays import Array, Floats, Ints, row_of_each
from spectile.chemistry.tanimoto import tanimoto_matrix
from spectile.evaluation.bootstrap import mean_intervals
from spectile.evaluation.splitting import Split
from spectile.spectra import Spectra

HELD_OUT_SHARE = 0.12
REPLICATE_SHARE = 0.25  # replicates for each spectrum of a held-out compound
MOST_HELD_OUT = 1000  # compounds
FEWEST_COMPOUNDS = 10
RELATED = 0.5  # the Tanimoto of Morgan fingerprints
LARGEST_FAMILY = 0.015  # as a share of those held out, which a few families must not fill
KNOTS = 12
COMPOUNDS_A_KNOT = 20
LEVELS = (0.01, 0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
FOLDS = 5


def _with_families(order: Ints, fingerprints: Array, count: int) -> Ints:
    """The order in which to hold out `count` compounds. Every other brings its close relatives.

    A library's compounds come in series. An unknown is seldom the one that a series lacks.
    """
    chosen: dict[int, None] = {}
    for turn, compound in enumerate(order.tolist()):
        if len(chosen) >= count:
            break
        chosen[compound] = None
        if turn % 2:
            likeness = tanimoto_matrix(fingerprints[[compound]], fingerprints)[0]
            relatives = np.flatnonzero(likeness >= RELATED)
            if len(relatives) <= LARGEST_FAMILY * count:
                chosen |= dict.fromkeys(relatives.tolist())
    return np.array([*chosen, *(compound for compound in order if compound not in chosen)])


def hold_out(
    rows: Ints, compound_of: Ints, seed: int, fingerprints: Array | None = None
) -> tuple[Split, Ints]:
    """A library's rows: `val` to fit the predictor on, and `test` to calibrate on.

    Both are of whole compounds that `train` lacks. Since users also bring compounds that their
    library has, `val` gets some replicates of training compounds as well. If there are too few,
    the training rows that come second make up for them as `mock_replicates`. With the compounds'
    packed `fingerprints`, some are held out together with their relatives.
    """
    random = np.random.default_rng(seed)
    names, compound_of = np.unique(compound_of[rows], return_inverse=True)
    count = len(names)
    size = int(np.clip(HELD_OUT_SHARE * count, 2, MOST_HELD_OUT))
    order = random.permutation(count)
    if fingerprints is not None:
        order = _with_families(order, fingerprints[names], 2 * size)
    place = np.argsort(order)[compound_of]
    folds = np.where(place < size, "val", np.where(place < 2 * size, "test", "train"))
    shuffled = random.permutation(np.flatnonzero(folds == "train"))
    firsts = np.unique(compound_of[shuffled], return_index=True)[1]
    wanted = max(round(REPLICATE_SHARE * (folds == "val").sum()), 1)
    replicates = np.delete(shuffled, firsts)[:wanted]
    folds[replicates] = "val"
    split, mocked = Split.of_folds(folds), shuffled[np.sort(firsts)][: wanted - len(replicates)]
    return Split(rows[split.train], rows[split.val], rows[split.test]), rows[mocked]


def at_most(rows: Ints, count: int) -> Ints:
    """A fixed random sample, in the order given."""
    return rows[np.sort(np.random.default_rng(0).permutation(len(rows))[:count])]


def spread_over(compounds: Ints, count: int) -> Ints:
    """The places of a fixed sample, with as few of any one compound as `count` allows."""
    order = np.random.default_rng(0).permutation(len(compounds))
    shuffled = pl.DataFrame({"compound": compounds[order]})
    turns = shuffled.select(pl.int_range(pl.len()).over("compound"))
    return np.sort(order[np.argsort(turns.to_series().to_numpy(), kind="stable")[:count]])


def mock_replicates(spectra: Spectra, seed: int) -> Spectra:
    """The spectra as another instrument might see them: tilted, noisy, and with peaks missing."""
    random, owners = np.random.default_rng(seed), row_of_each(spectra.offsets)
    tilt = random.normal(0, 3, len(spectra))[owners] * spectra.mz / spectra.precursor_mz[owners]
    noise = random.normal(0, 1, len(owners))
    moved = spectra.mz + random.normal(0, 0.002, len(spectra))[owners]
    intensity = spectra.intensity * np.exp(np.clip(tilt, -9, 9) + noise)
    changed = replace(spectra, mz=np.maximum(moved, 0), intensity=intensity)
    return changed.keep_peaks(
        random.random(len(owners)) < random.uniform(0.3, 1, len(spectra))[owners]
    )


class Calibration(NamedTuple):
    """A rising broken line from (0, 0) to (1, 1), from what a model states to what is real."""

    stated: Floats
    real: Floats

    @classmethod
    def fit(cls, stated: Floats, real: Floats, compounds: Ints) -> "Calibration":
        """With knots of equal weight, more of them the more compounds there are."""
        knots = int(np.clip(len(np.unique(compounds)) // COMPOUNDS_A_KNOT, 1, KNOTS))
        parts = np.array_split(np.argsort(stated, kind="stable"), knots)
        return cls._through([(stated[part].mean(), real[part].mean(), 1) for part in parts])

    @classmethod
    def fit_by_level(cls, stated: Floats, real: Floats, compounds: Ints) -> "Calibration":
        """With knots at fixed levels, for values that are mostly low.

        A level with few cases leans on the ratio of real to stated over all levels.
        """
        ratio = (real.sum() + 1) / (stated.sum() + 1)
        levels, knots = np.searchsorted(LEVELS, stated), []
        for rows in (levels == level for level in np.unique(levels)):
            count, mean = len(np.unique(compounds[rows])), stated[rows].mean()
            trust = count / (count + COMPOUNDS_A_KNOT / 2)
            usual = min(mean * ratio, 1)
            knots.append((mean, usual + trust * (real[rows].mean() - usual), count))
        return cls._through(knots)

    @classmethod
    def _through(cls, knots: Sequence[tuple[float, float, int]]) -> "Calibration":
        from scipy.optimize import isotonic_regression  # slow to import, and only a fit needs it

        stated, real, weights = np.array(knots).T
        rising = isotonic_regression(real, weights=weights).x
        return cls(np.array([0, *stated, 1]), np.array([0, *rising, 1]))

    def __call__(self, stated: Array) -> Floats:
        return np.asarray(np.interp(stated, self.stated, self.real))


def cross_calibrated(
    stated: Floats,
    real: Floats,
    compounds: Ints,
    fit: Callable[[Floats, Floats, Ints], Calibration] = Calibration.fit,
) -> Floats:
    """Each value after a calibration that has not seen its compound."""
    folds = np.unique(compounds, return_inverse=True)[1] % FOLDS
    calibrated = stated.copy()
    for fold in np.unique(folds):
        if (rest := folds != fold).any():
            calibrated[~rest] = fit(stated[rest], real[rest], compounds[rest])(stated[~rest])
    return calibrated


def reliability_by_level(quantity: str, stated: Floats, real: Floats) -> pl.DataFrame:
    """`quantity, level, n, stated, real`: the means within each fifth of the scale."""
    frame = pl.DataFrame(
        {"stated": stated, "real": real}, dict.fromkeys(["stated", "real"], pl.Float64)
    )
    return (
        frame.group_by(level=(pl.col("stated") * 5).floor().clip(0, 4) / 5)
        .agg(pl.len().alias("n"), pl.col("stated", "real").mean().round(4))
        .sort("level")
        .select(pl.lit(quantity).alias("quantity"), "*")
    )


def reliability(confidence: Floats, real: Floats, compounds: Ints) -> pl.DataFrame:
    """Mean confidence beside mean real Jaccard index and its interval, for each fifth."""
    frame = pl.DataFrame({"confidence": confidence, "jaccard": real, "compound": compounds})
    fifth = (pl.col("confidence").rank("ordinal") - 1) * 5 // pl.len() + 1
    frame = frame.with_columns(fifth=fifth).sort("fifth")
    ends = [
        mean_intervals(part.select("jaccard").to_numpy(), part["compound"].to_numpy())[:, 0]
        for part in frame.partition_by("fifth")
    ]
    low, high = np.round(ends, 4).T
    return (
        frame.group_by("fifth")
        .agg(
            pl.len().alias("n"),
            pl.col("compound").n_unique().alias("compounds"),
            pl.col("confidence", "jaccard").mean().round(4),
        )
        .sort("fifth")
        .with_columns(jaccard_low=low, jaccard_high=high)
    )
