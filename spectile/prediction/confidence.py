"""The Jaccard index to expect of a prediction, calibrated on compounds held out of a library."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.optimize import isotonic_regression

from spectile.arrays import Floats, Ints, row_of_each
from spectile.evaluation.bootstrap import mean_intervals
from spectile.evaluation.splitting import Split
from spectile.spectra import Spectra

HELD_OUT_SHARE = 0.12
REPLICATE_SHARE = 0.5  # replicates for each spectrum of a held-out compound
MOST_HELD_OUT = 1000  # compounds
FEWEST_COMPOUNDS = 10
KNOTS = 12
COMPOUNDS_A_KNOT = 20
FOLDS = 5


def hold_out(rows: Ints, compound_of: Ints, seed: int) -> tuple[Split, Ints]:
    """A library's rows: `val` to fit the predictor on, and `test` to calibrate on.

    Both are of whole compounds that `train` lacks. Since users also bring compounds that their
    library has, `val` gets some replicates of training compounds as well. If there are too few,
    the training rows that come second make up for them as `mock_replicates`.
    """
    random = np.random.default_rng(seed)
    compound_of = np.unique(compound_of[rows], return_inverse=True)[1]
    count = compound_of.max() + 1
    size = int(np.clip(HELD_OUT_SHARE * count, 2, MOST_HELD_OUT))
    place = random.permutation(count)[compound_of]
    folds = np.where(place < size, "val", np.where(place < 2 * size, "test", "train"))
    shuffled = random.permutation(np.flatnonzero(folds == "train"))
    firsts = np.unique(compound_of[shuffled], return_index=True)[1]
    wanted = round(REPLICATE_SHARE * (folds == "val").sum())
    replicates = np.delete(shuffled, firsts)[:wanted]
    folds[replicates] = "val"
    split, mocked = Split.of_folds(folds), shuffled[np.sort(firsts)][: wanted - len(replicates)]
    return Split(rows[split.train], rows[split.val], rows[split.test]), rows[mocked]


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
    """A rising broken line from (0, 0) to (1, 1), from the predictor's own expectation."""

    expected: Floats
    real: Floats

    @classmethod
    def fit(cls, expected: Floats, real: Floats, compounds: Ints) -> "Calibration":
        knots = int(np.clip(len(np.unique(compounds)) // COMPOUNDS_A_KNOT, 1, KNOTS))
        parts = np.array_split(np.argsort(expected, kind="stable"), knots)
        ours, theirs = ([values[part].mean() for part in parts] for values in (expected, real))
        return cls(np.array([0, *ours, 1]), np.array([0, *isotonic_regression(theirs).x, 1]))

    def __call__(self, expected: Floats) -> Floats:
        return np.asarray(np.interp(expected, self.expected, self.real))


def cross_calibrated(expected: Floats, real: Floats, compounds: Ints) -> Floats:
    """Each spectrum's confidence from a calibration that has not seen its compound."""
    folds = np.unique(compounds, return_inverse=True)[1] % FOLDS
    confidence = np.empty(len(expected))
    for fold in np.unique(folds):
        rest = folds != fold
        confidence[~rest] = Calibration.fit(expected[rest], real[rest], compounds[rest])(
            expected[~rest]
        )
    return confidence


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
