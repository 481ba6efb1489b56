"""How often a search names the right compound."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from spectile.arrays import Ints, Mask
from spectile.evaluation.bootstrap import mean_intervals
from spectile.evaluation.floors import nearest_precursors
from spectile.evaluation.truth import Truth
from spectile.matching.methods import Method, Pairing
from spectile.matching.searcher import Searcher
from spectile.neighbours import Neighbours

RANKS = (1, 5, 10)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Methods on the same queries."""

    by_rank: pl.DataFrame  # `accuracy_by_rank`, with `candidates` and `precursor_alone`
    by_query: pl.DataFrame  # a row for each method and query


def accuracy_by_rank(
    correct: Mapping[str, Mask], compounds: Ints, present: Mask, seed: int
) -> pl.DataFrame:
    """`method, rank, n, accuracy, low, high`: the share of queries that are right by that rank.

    `n_present` and `accuracy_present` count only the queries whose compound is `present` in the
    library. Every method sees the same resamples of compounds.
    """
    found = np.hstack([np.logical_or.accumulate(hits, axis=1) for hits in correct.values()])
    low, high = mean_intervals(found.astype(float), compounds, seed)
    places = [(name, rank + 1) for name, hits in correct.items() for rank in range(hits.shape[1])]
    table = pl.DataFrame(places, ["method", "rank"], orient="row").with_columns(
        n=len(found),
        accuracy=found.mean(axis=0),
        low=low,
        high=high,
        n_present=int(present.sum()),
        accuracy_present=found[present].mean(axis=0) if present.any() else pl.lit(None, pl.Float64),
    )
    return table.with_columns(pl.col(pl.Float64).round(6))


def top_accuracies(by_rank: pl.DataFrame) -> pl.DataFrame:
    """A row for each method: `top1`, `top5` and `top10`, their intervals, and what frames them."""

    def at(rank: int, column: str) -> pl.Expr:
        return pl.col(column).filter(pl.col("rank") == rank).first()

    return by_rank.group_by("method", "n", maintain_order=True).agg(
        **{f"top{rank}": at(rank, "accuracy") for rank in RANKS},
        **{f"top{rank}_{end}": at(rank, end) for rank in RANKS for end in ("low", "high")},
        n_present=at(1, "n_present"),
        **{f"top{rank}_present": at(rank, "accuracy_present") for rank in RANKS},
        **{f"top{rank}_precursor_alone": at(rank, "precursor_alone") for rank in RANKS},
        candidates=at(1, "candidates"),
    )


def evaluate_methods(
    pairing: Pairing,
    truth: Truth,
    methods: Mapping[str, Method],
    searcher: Searcher,
    top: int,
    seed: int,
    rows: Ints | None = None,
    title: str = "methods",
) -> Evaluation:
    """Each method on some `rows` of the queries: by default all whose compound is known.

    The floor, `precursor_alone`, is that of the first method's candidates.
    """
    rows = np.flatnonzero(truth.labelled) if rows is None else rows
    chosen, depth = Pairing(pairing.queries[rows], pairing.library), truth.depth(top)
    searches = searcher(chosen.queries, chosen.library, list(methods.values()), depth, title)
    correct, by_query = {}, []
    for name, found in zip(methods, searches, strict=True):
        best = truth.counted(rows, found, top)
        correct[name] = truth.correct(rows, best)
        by_query.append(_query_table(name, chosen, truth, rows, best, correct[name]))
    floor = [None] * top
    if (nearest := nearest_precursors(chosen, next(iter(methods.values())), depth)) is not None:
        right = truth.correct(rows, truth.counted(rows, nearest, top))
        floor = np.logical_or.accumulate(right, axis=1).mean(axis=0).round(6).tolist()
    candidates = {name: method.describe_candidates() for name, method in methods.items()}
    by_rank = accuracy_by_rank(correct, truth.compounds[rows], truth.in_library[rows], seed)
    by_rank = by_rank.with_columns(
        precursor_alone=pl.Series(floor * len(methods), dtype=pl.Float64),
        candidates=pl.col("method").replace_strict(candidates),
    )
    return Evaluation(by_rank, pl.concat(by_query))


def _query_table(
    method: str, chosen: Pairing, truth: Truth, rows: Ints, best: Neighbours, correct: Mask
) -> pl.DataFrame:
    has_hit = best.is_hit()[:, 0]
    used, slots = np.unique(best.rows[:, 0].clip(0), return_inverse=True)
    hits = chosen.library.take(used)
    table = pl.DataFrame(
        {
            "method": [method] * len(rows),
            "query_id": chosen.queries.column("id"),
            "query_name": chosen.queries.column("name"),
            "in_library": truth.in_library[rows],
            "copies_left_out": truth.copy_counts[rows],
            "correct": correct[:, 0],
            "right_rank": correct.argmax(axis=1) + 1,
            "library_id": hits.column("id")[slots],
            "name": hits.column("name")[slots],
            "score": best.scores[:, 0],
        }
    )
    return table.with_columns(
        pl.when(pl.Series(np.asarray(correct.any(axis=1)))).then("right_rank"),
        pl.when(pl.Series(has_hit)).then(pl.col("library_id", "name", "score")),
    )
