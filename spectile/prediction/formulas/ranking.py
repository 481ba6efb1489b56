"""Formulas and adducts with their probabilities, from the model that ships in the package."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from spectile.arrays import Array, Floats
from spectile.prediction.formulas.candidates import (
    Formulas,
    Query,
    listed_formulas,
    queries_of,
    with_fragments,
)
from spectile.prediction.formulas.ions import PPM
from spectile.prediction.formulas.precedents import Precedents, spell
from spectile.prediction.perceptron import Perceptron
from spectile.spectra import Spectra

MODEL_FILE = Path(__file__).with_name("model.npz")  # written by scripts/fit_formula_model.py
SHORTLIST = 96
TOP = 10
LEAST_PROBABILITY = 0.001  # of a formula that is listed below the first
_SCHEMA = {
    "query_row": pl.Int64,
    "rank": pl.Int64,
    "formula": pl.Int64,
    "adduct": pl.String,
    "probability": pl.Float64,
    "ppm_error": pl.Float64,
    "precursor_formula": pl.Int64,
}


def shortlist(query: Query, screen: Perceptron, precedents: Precedents) -> Formulas | None:
    """The formulas that look most usual, with all their features; None if no formula fits."""
    listed = listed_formulas(query, precedents)
    if not len(listed.formulas):
        return None
    merits = screen(listed.features)
    rows = np.argsort(-merits, kind="stable")[:SHORTLIST]
    return with_fragments(query, listed.part(rows), merits[rows], precedents)


def shares(merits: Array) -> Floats:
    """A softmax along the last axis, in which "none of these" takes part with a merit of 0."""
    highest = np.maximum(merits.max(axis=-1, keepdims=True), 0)
    odds = np.exp(merits - highest)
    return np.asarray(odds / (odds.sum(axis=-1, keepdims=True) + np.exp(-highest)))


@dataclass(frozen=True, eq=False)
class FormulaModel:
    screen: Perceptron  # picks the shortlist, by composition and mass error
    judges: tuple[Perceptron, ...]  # their mean gives a shortlisted formula's log odds
    precedents: Precedents

    def knowing(self, library: Precedents, held_out: Array) -> FormulaModel:
        """The model with a library's compounds as further precedents, and without the held out."""
        return replace(self, precedents=library.joined(self.precedents).without(held_out))

    def rank(self, spectra: Spectra, ppm: float = PPM) -> pl.DataFrame:
        """`query_row, rank, formula, adduct, probability, ppm_error, precursor_formula`.

        A spectrum's own formula is not read; its adduct, polarity and charge are. What its
        probabilities lack of 1 is the chance that none of its rows is right. It has no row if its
        precursor is not accurate, or if no formula fits.
        """
        rows = []
        for row, query in queries_of(spectra, ppm):
            if (found := shortlist(query, self.screen, self.precedents)) is None:
                continue
            probabilities = shares(np.mean([judge(found.features) for judge in self.judges], 0))
            errors = found.errors * query.tolerance / query.precursor_mz * 1e6
            order = np.argsort(-probabilities, kind="stable")[:TOP].tolist()
            for rank, place in enumerate(order, 1):
                if rank > 1 and probabilities[place] < LEAST_PROBABILITY:
                    break
                adduct = query.adducts[found.adducts[place]].name
                evidence = probabilities[place], errors[place], found.ions[place]
                rows.append((row, rank, found.formulas[place], adduct, *evidence))
        table = pl.DataFrame(rows, _SCHEMA, orient="row")
        return table.with_columns(
            ((pl.col("probability") * 1e4).floor() / 1e4).round(4),  # never over 1 in sum
            pl.col("ppm_error").round(2),
            **{name: spell(table[name].to_numpy()) for name in ("formula", "precursor_formula")},
        )

    def save(self, path: Path) -> None:
        arrays = {
            f"{place}_{name}": values.astype(np.float32)
            for place, network in enumerate((self.screen, *self.judges))
            for name, values in network._asdict().items()
        }
        known = self.precedents
        vocabulary, fragments = np.unique(known.fragments, return_inverse=True)
        arrays |= {name: getattr(known, name) for name in ("compounds", "formulas", "ions")}
        arrays |= {"vocabulary": vocabulary, "offsets": known.offsets}
        arrays["steps"] = np.diff(fragments, prepend=0).astype(np.int32)  # they compress well
        np.savez_compressed(path, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, path: Path) -> FormulaModel:
        with np.load(path, allow_pickle=False) as file:
            count = sum(name.endswith("_inner") for name in file)
            screen, *judges = (
                Perceptron(*(file[f"{place}_{name}"] for name in Perceptron._fields))
                for place in range(count)
            )
            fragments = file["vocabulary"][np.cumsum(file["steps"])]
            heads = file["compounds"], file["formulas"], file["ions"]
            return cls(screen, tuple(judges), Precedents(*heads, fragments, file["offsets"]))


@cache
def shipped_model() -> FormulaModel:
    return FormulaModel.load(MODEL_FILE)
