"""Rank the candidate structures of `predict`'s queries, and check against any that are known."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from scipy import sparse

from spectile.arrays import offsets_of
from spectile.chemistry.compounds import first_blocks, structures_of
from spectile.chemistry.formulas import format_formula, parse_formula
from spectile.errors import InputError
from spectile.formats.candidates import EVERY_QUERY
from spectile.plans.jobs import Jobs
from spectile.plans.labels import compounds_in_jobs, describe, identifiers
from spectile.prediction.retrieval import Structures, hit_rates, rank_candidates
from spectile.prediction.tables import Predicted
from spectile.prediction.tokens import distinct
from spectile.remarks import Remarks
from spectile.spectra import Spectra
from spectile.storage.blocks import text_series

Lists = Mapping[str, Sequence[str]]


def _structures(jobs: Jobs, smiles: pl.Series) -> Structures:
    """For distinct SMILES in sorted order. The formula is null where RDKit cannot read one."""
    described = describe(jobs, smiles)[0]
    formulas = text_series("formula", described["formula"])
    spelt = {text: _hill(text) for text in formulas.drop_nulls().unique()}
    table = smiles.to_frame("smiles").with_columns(
        formula=formulas.replace_strict(spelt, default=None, return_dtype=pl.String),
        compound=_compounds(jobs, smiles).fill_null(smiles),
    )
    return Structures(table, described["fingerprints"])


def _compounds(jobs: Jobs, structures: pl.Series) -> pl.Series:
    return first_blocks(identifiers(jobs, structures, "inchikey"))


def _hill(formula: str) -> str:
    try:
        return format_formula(parse_formula(formula))
    except InputError:  # such as one with a dummy atom
        return formula


def _list_keys(jobs: Jobs, queries: Spectra, truths: pl.Series, lists: Lists) -> list[str | None]:
    """Each query's list: by its id, its SMILES as written, or any other SMILES of its compound."""
    names = zip(queries.metadata["id"], queries.column("smiles"), strict=True)
    keys = [next((key for key in (*own, EVERY_QUERY) if key in lists), None) for own in names]
    if any(key is None and truth for key, truth in zip(keys, truths, strict=True)):
        written = pl.Series(list(lists))
        by_compound = dict(zip(_compounds(jobs, written), written, strict=True))
        return [
            key or (truth and by_compound.get(truth))
            for key, truth in zip(keys, truths, strict=True)
        ]
    return keys


def retrieve(
    jobs: Jobs,
    queries: Spectra,
    parts: Sequence[Predicted],
    lists: Lists,
    source: str,
    same_formula: bool,
    top: int,
) -> tuple[dict[str, pl.DataFrame], Remarks]:
    """The tables `candidates`, `true_ranks` and, if any truth is known, `hit_rates`."""
    rows = np.concatenate([part.rows for part in parts])
    queries = queries[rows]
    # A structure, where there is one, is keyed as the candidates are.
    written = structures_of(queries)
    truths = _compounds(jobs, written).fill_null(compounds_in_jobs(jobs, queries))
    keys = _list_keys(jobs, queries, truths, lists)
    members: dict[tuple[str, str | None], list[int]] = defaultdict(list)
    for query, (key, formula) in enumerate(zip(keys, queries.column("formula"), strict=True)):
        if key is not None and lists[key]:
            members[key, formula if same_formula else None].append(query)
    if not members:
        raise InputError(f"{source} has a list for no query. Its keys must be their SMILES or ids.")

    used = list(dict.fromkeys(key for key, _ in members))
    smiles, which = distinct(pl.Series([text for key in used for text in lists[key]]))
    structures = _structures(jobs, pl.Series(smiles))
    formulas = structures.table["formula"]
    readable = formulas.is_not_null().to_numpy()
    if not readable.any():
        raise InputError(f"RDKit can read no candidate in {source}, such as {smiles[0][:80]!r}.")
    cuts = offsets_of([len(lists[key]) for key in used])[1:-1]
    listed = {key: own[readable[own]] for key, own in zip(used, np.split(which, cuts), strict=True)}
    groups = [
        (
            np.array(own),
            listed[key][(formulas[listed[key]] == formula).to_numpy()] if formula else listed[key],
        )
        for (key, formula), own in members.items()
    ]
    width = 64 * structures.fingerprints.shape[1]
    probabilities = sparse.vstack([part.prediction.matrix(width) for part in parts], "csr")
    known = {query: truth for query, truth in enumerate(truths) if truth}
    ranked, outcomes = rank_candidates(probabilities, structures, groups, known, top)

    found = structures.table[ranked["candidate"]]
    tables = {
        "candidates": ranked.select(
            pl.Series("query_row", rows)[ranked["query"]],
            "rank",
            found["smiles"],
            "score",
            found["formula"],
            formula_match=found["formula"] == queries.column("formula")[ranked["query"]],
            correct=found["compound"] == truths[ranked["query"]],
        ),
        "true_ranks": outcomes.select(
            pl.Series("query_row", rows)[outcomes["query"]], "candidates", "true_rank"
        ),
    }
    if len(ranks := outcomes["true_rank"].filter(truths[outcomes["query"]].is_not_null())):
        tables["hit_rates"] = hit_rates(ranks)
    unread = structures.table["smiles"].filter(~readable)
    remarks = Remarks.skipping(source, unread, "RDKit cannot read this candidate")
    if without := len(rows) - len(outcomes):
        remarks += Remarks.noting(f"{source} lists no candidates for {without:,} of the queries.")
    return tables, remarks
