"""A user's lists of candidate structures, ranked for each query among those that it can be."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from spectile.arrays import Array, Floats, Ints, Mask, offsets_of
from spectile.chemistry.adducts import Adduct, parse_adduct
from spectile.chemistry.compounds import compounds_of, first_blocks, inchikeys_of, structures_of
from spectile.chemistry.formulas import format_formula, parse_formula
from spectile.errors import InputError
from spectile.formats.candidates import EVERY_QUERY
from spectile.prediction.differences import formula_mass
from spectile.prediction.formulas.ions import Precursors, adducts_of, neutral_mass
from spectile.prediction.retrieval import Structures, hit_rates, rank_candidates
from spectile.prediction.tables import Tables, with_query_ids
from spectile.prediction.tokens import distinct
from spectile.remarks import Remarks
from spectile.spectra import Spectra

# From distinct structures, their formulas ("" if unusable), packed fingerprints and InChIKeys.
Describe = Callable[[list[str]], tuple[list[str], Array, pl.Series]]
Lists = Mapping[str, Sequence[str]]
_Fits = dict[int, tuple[str, float]]  # by a candidate's row, its adduct and the error in ppm


class Rules(NamedTuple):
    ppm: float  # how far a precursor may be off
    any_mass: bool
    same_formula: bool
    top: int


@dataclass(frozen=True, eq=False)
class _Masses:
    """Of the candidates. A formula that cannot be read has a mass of NaN."""

    formulas: list[str | None]
    masses: Floats
    is_cation: Mask

    def fitting(self, adducts: Sequence[Adduct], mz: float, tolerance: float, rows: Ints) -> _Fits:
        """Those of `rows` that give this precursor, each under the first adduct that does."""
        found: _Fits = {}
        # A permanent cation needs no adduct, and takes none.
        bare = parse_adduct("[M]+") if any(adduct.charge == 1 for adduct in adducts) else None
        for adduct in (*adducts, *filter(None, [bare])):
            errors = (neutral_mass(adduct, mz) - self.masses[rows]) * adduct.molecules
            errors /= abs(adduct.charge)
            fits = np.abs(errors) <= tolerance
            if adduct is bare and bare not in adducts:
                fits &= self.is_cation[rows]
            for row, error in zip(rows[fits].tolist(), errors[fits].tolist(), strict=True):
                if row not in found and _can_form(adduct, self.formulas[row] or ""):
                    found[row] = adduct.name, round(error / mz * 1e6, 2)
        return found


def _can_form(adduct: Adduct, formula: str) -> bool:
    try:
        adduct.ion_formula(parse_formula(formula))
    except InputError:
        return False
    return True


def _hill(formula: str) -> tuple[str, float]:
    """The formula in one spelling, and its mass."""
    try:
        return format_formula(parse_formula(formula)), formula_mass(formula)
    except InputError:  # such as one with a dummy atom
        return formula, np.nan


def _described(smiles: list[str], describe: Describe) -> tuple[Structures, _Masses]:
    """The formula is null where RDKit cannot read a structure."""
    written, fingerprints, inchikeys = describe(smiles)
    spelt = {text: _hill(text) for text in set(written)}
    formulas = [spelt[text][0] or None for text in written]
    table = pl.DataFrame({"smiles": smiles, "formula": pl.Series(formulas, dtype=pl.String)})
    table = table.with_columns(compound=first_blocks(inchikeys).fill_null(table["smiles"]))
    masses = np.array([spelt[text][1] for text in written])
    is_cation = np.array([text.endswith("+") for text in written])
    return Structures(table, fingerprints), _Masses(formulas, masses, is_cation)


def _list_keys(queries: Spectra, truths: pl.Series, lists: Lists) -> list[str | None]:
    """Each query's list: by its id, its SMILES as written, or any other SMILES of its compound."""
    names = zip(queries.metadata["id"], queries.column("smiles"), strict=True)
    keys = [next((key for key in (*own, EVERY_QUERY) if key in lists), None) for own in names]
    if any(key is None and truth for key, truth in zip(keys, truths, strict=True)):
        written = pl.Series(list(lists))
        by_compound = dict(zip(first_blocks(inchikeys_of(written)), written, strict=True))
        return [
            key or (truth and by_compound.get(truth))
            for key, truth in zip(keys, truths, strict=True)
        ]
    return keys


def _probabilities(predictions: pl.DataFrame, width: int) -> csr_array:
    bits, values = (predictions[name].explode() for name in ("likely_bits", "probabilities"))
    offsets = offsets_of(predictions["likely_bits"].list.len())
    arrays = values.to_numpy().astype(float), bits.to_numpy().astype(np.int32), offsets
    return csr_array(arrays, (predictions.height, width))


def _lineups(
    queries: Spectra, keys: list[str | None], listed: dict[str, Ints], masses: _Masses, rules: Rules
) -> tuple[list[tuple[Ints, Ints]], list[_Fits]]:
    """Groups of queries with the rows of their candidates; and what fits each query's precursor."""
    precursors, formulas = (
        Precursors.of(queries, rules.ppm),
        pl.Series(masses.formulas, dtype=pl.String),
    )
    members: dict[object, list[int]] = defaultdict(list)
    lineups: dict[object, Ints] = {}
    fits: list[_Fits] = [{} for _ in keys]
    cases = zip(keys, adducts_of(queries), queries.column("formula"), strict=True)
    for query, (key, adducts, formula) in enumerate(cases):
        if key not in listed:
            continue
        rows, precursor = listed[key], (precursors.mz[query], precursors.tolerances[query])
        fits[query] = masses.fitting(adducts, *precursor, rows)
        same = rows[(formulas[rows] == formula).to_numpy()] if formula else rows[:0]
        group: object = query
        if formula and rules.same_formula:
            rows = same
        elif rules.any_mass:
            group = key
        else:
            rows = np.union1d(np.array(list(fits[query]), np.int64), same)
        members[group].append(query)
        lineups[group] = rows
    return [(np.array(members[group]), rows) for group, rows in lineups.items()], fits


def with_candidates(
    tables: Tables, prepared: Spectra, lists: Lists, source: str, rules: Rules, describe: Describe
) -> tuple[Tables, Remarks]:
    """Add `candidates` and, if any truth is known, `hit_rates`; and their columns to the rest."""
    predictions = tables["predictions"].drop_nulls("setting")
    rows = predictions["query_row"]
    queries = prepared[rows.to_numpy()]
    # A structure, where there is one, is keyed as the candidates are.
    truths = first_blocks(inchikeys_of(structures_of(queries))).fill_null(compounds_of(queries))
    keys = _list_keys(queries, truths, lists)
    if not (used := [key for key in dict.fromkeys(keys) if key is not None and lists[key]]):
        raise InputError(f"{source} has a list for no query. Its keys must be their SMILES or ids.")
    smiles, which = distinct(pl.Series([text for key in used for text in lists[key]]))
    structures, masses = _described(smiles, describe)
    readable = structures.table["formula"].is_not_null().to_numpy()
    if not readable.any():
        raise InputError(f"RDKit can read no candidate in {source}, such as {smiles[0][:80]!r}.")
    cuts = offsets_of([len(lists[key]) for key in used])[1:-1]
    listed = {key: own[readable[own]] for key, own in zip(used, np.split(which, cuts), strict=True)}
    groups, fits = _lineups(queries, keys, listed, masses, rules)
    probabilities = _probabilities(predictions, 64 * structures.fingerprints.shape[1])
    known = {query: truth for query, truth in enumerate(truths) if truth}
    ranked, outcomes = rank_candidates(probabilities, structures, groups, known, rules.top)

    found, pairs = structures.table[ranked["candidate"]], ranked["query", "candidate"].iter_rows()
    ions = [fits[query].get(candidate, (None, None)) for query, candidate in pairs]
    candidates = ranked.select(
        rows[ranked["query"]],
        "rank",
        found["smiles"],
        "score",
        found["formula"],
        formula_match=found["formula"] == predictions["formula"][ranked["query"]],
        correct=found["compound"] == truths[ranked["query"]],
    ).hstack(pl.DataFrame(ions, {"adduct": pl.String, "ppm_error": pl.Float64}, orient="row"))
    whole, last = tables["predictions"], tables["predictions"].columns.index("reason")
    for part in (
        candidates.filter(rank=1).select("query_row", best_candidate="smiles"),
        outcomes.select(rows[outcomes["query"]], "candidates", "true_rank"),
    ):
        whole = whole.join(part, "query_row", "left", maintain_order="left")
    ending = tables["predictions"].columns[last:]
    tables = tables | {
        "predictions": whole.select(pl.exclude(ending), *ending),
        "candidates": with_query_ids(candidates, prepared),
    }
    if len(ranks := outcomes["true_rank"].filter(truths[outcomes["query"]].is_not_null())):
        tables["hit_rates"] = hit_rates(ranks)

    unread = structures.table["smiles"].filter(~readable)
    remarks = Remarks.skipping(source, unread, "RDKit cannot read this candidate")
    if without := len(rows) - len(outcomes):
        remarks += Remarks.noting(f"{source} lists no candidates for {without:,} of the queries.")
    if not rules.any_mass and (unfit := (outcomes["candidates"] == 0).sum()):
        remarks += Remarks.noting(
            f"No candidate fits the precursor of {unfit:,} of the queries. --ppm widens the "
            "window, and --any-mass lifts it."
        )
    return tables, remarks
