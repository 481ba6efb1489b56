"""Made-up spectra and small models, for tests that need no shared data."""

from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl

from spectile import Spectra
from spectile.models.ms2deepscore import RECIPES, Model
from spectile.models.ms2deepscore.network import Network, random_weights

CORES = ["c1ccccc1", "C1CCCCC1", "c1ccncc1", "c1ccc2ccccc2c1", "CCCCCC", "c1cc2OCOc2cc1"]
HEADS = ["O", "N", "Cl", "OC(=O)", "NS(=O)(=O)", "N#C", "CCN(CC)", "FC(F)(F)"]
TAILS = ["", "C", "OCCO", "C(=O)NC"]


def random_spectra(count, seed=0, most_peaks=40):
    random = np.random.default_rng(seed)
    peaks = [
        np.column_stack((random.uniform(20, 190, size), random.uniform(1, 999, size)))
        for size in random.integers(1, most_peaks, count)
    ]
    metadata = pl.DataFrame(
        {
            "polarity": random.choice(["positive", "negative"], count),
            "instrument_type": random.choice(["Orbitrap", "QTOF"], count),
        }
    )
    return Spectra.from_peaks(peaks, random.uniform(200, 900, count), metadata)


def annotated_spectra():
    """Training and validation spectra of different compounds. Each group gives its own peaks."""
    random = np.random.default_rng(0)
    masses = {part: random.uniform(30, 190, 3) for part in (*CORES, *HEADS, *TAILS)}
    compounds = list(product(HEADS, CORES, TAILS))
    random.shuffle(compounds)
    peaks, precursors, smiles = [], [], []
    for parts in np.repeat(compounds, 2, axis=0):
        mz = np.concatenate([masses[part] for part in parts])
        peaks.append(np.column_stack((mz, random.uniform(10, 100, len(mz)))))
        precursors.append(200 + mz[::3].sum())
        smiles.append("".join(parts))
    metadata = pl.DataFrame({"smiles": smiles, "polarity": "positive"})
    spectra = Spectra.from_peaks(peaks, precursors, metadata)
    return spectra[:300], spectra[300:]


def small_recipe(name="default", **changes):
    small = {"widths": (32, 48, 24), "pairs": 32, "epochs": 3, "least_steps": 10}
    return replace(RECIPES[name], **small | changes)


def random_model(name="paper", widths=(70, 45, 21), **settings):
    """An untrained model whose biases and batch norm are not neutral."""
    recipe, random = RECIPES[name], np.random.default_rng(1)
    weights = random_weights(recipe.encoding.inputs, widths, recipe.batch_norm, random)
    for key, part in weights.items():
        if not key.startswith("weight"):
            part.numpy()[:] += random.uniform(0, 0.2, part.shape)
    return Model(recipe.encoding, Network(weights, **{"dropout": 0.2} | settings), "positive")
