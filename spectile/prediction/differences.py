"""How a query differs from each of its analogues, in mass and in formula."""

from collections import Counter
from functools import lru_cache

import numpy as np
import polars as pl

from spectile.chemistry.adducts import parse_adduct
from spectile.chemistry.formulas import format_formula, mass_of, parse_formula
from spectile.prediction.formulas.ions import adducts_of, neutral_mass
from spectile.spectra import Spectra

KNOWN = 0.8  # the probability from which an inferred formula counts as known
SAME = "none"


@lru_cache(maxsize=2**14)
def _atoms(formula: str) -> Counter[str]:
    return Counter(parse_formula(formula))


def formula_mass(formula: str) -> float:
    return mass_of(_atoms(formula))


def formula_difference(query: str, analogue: str) -> str:
    """As `plus CH2` or `plus Cl, minus H`, since a spreadsheet would compute `+CH2`."""
    changes = {"plus": _atoms(query) - _atoms(analogue), "minus": _atoms(analogue) - _atoms(query)}
    texts = [f"{word} {format_formula(atoms)}" for word, atoms in changes.items() if atoms]
    return ", ".join(texts) or SAME


def with_differences(
    analogues: pl.DataFrame, queries: Spectra, hypotheses: pl.DataFrame, library: Spectra
) -> pl.DataFrame:
    """Add the query's neutral mass, formula and precursor m/z less the analogue's.

    A query's mass is that of its formula where this is known. Otherwise it follows from the
    precursor, under the adduct of the best formula or else the plainest one.
    """
    pairs = zip(adducts_of(queries), queries.precursor_mz, strict=True)
    masses = np.array([neutral_mass(adducts[0], mz) for adducts, mz in pairs])
    known: dict[int, str] = {}
    best = hypotheses.filter(rank=1).select("query_row", "formula", "adduct", "probability")
    for row, formula, name, probability in best.iter_rows():
        if probability >= KNOWN:
            masses[row], known[row] = formula_mass(formula), formula
        elif adduct := parse_adduct(name):
            masses[row] = neutral_mass(adduct, queries.precursor_mz[row])
    rows, formulas = analogues["query_row"].to_numpy(), analogues["formula"].to_list()
    differences = [
        formula_difference(known[row], formula) if row in known else None
        for row, formula in zip(rows.tolist(), formulas, strict=True)
    ]
    apart = queries.precursor_mz[rows] - library.precursor_mz[analogues["library_row"]]
    return analogues.with_columns(
        mass_difference=(masses[rows] - [formula_mass(text) for text in formulas]).round(4),
        formula_difference=pl.Series(differences, dtype=pl.String),
        precursor_difference=apart.round(4),
    )
