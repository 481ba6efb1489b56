"""Candidate structures ranked by predicted fingerprints."""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from spectile.arrays import Array, Ints
from spectile.matching.tiles import blocks
from spectile.prediction.fingerprints import SetBits

HIT_RANKS = (1, 5, 20)
PAIRS_A_BATCH = 2**21
_RANKED = {"query": pl.Int64, "rank": pl.Int64, "candidate": pl.Int64, "score": pl.Float64}


@dataclass(frozen=True, eq=False)
class Structures:
    table: pl.DataFrame  # smiles, formula, and compound: the InChIKey's first block
    fingerprints: Array  # packed

    def lineup(self, rows: Ints) -> Ints:
        """One row a compound, in the order that breaks ties.

        MassSpecGym lists the true structure first, so the order given must not count.
        """
        names = self.table["compound"][rows].to_list()
        first = dict(zip(reversed(names), reversed(rows.tolist()), strict=True))
        order = sorted(first, key=lambda name: (zlib.crc32(name.encode()), name))
        return np.array([first[name] for name in order], np.int64)


def rank_candidates(
    probabilities: Any,
    structures: Structures,
    groups: Sequence[tuple[Ints, Ints]],
    truths: Mapping[int, str],
    top: int,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Rank by the cosine between a query's (sparse) probabilities and a candidate's fingerprint.

    Each group is some queries and the rows of their candidates; `truths` has the compound of the
    queries where it is known. Gives the `top` best as `query, rank, candidate, score`, and
    `query, candidates, true_rank`, in which a true compound that is not listed has no rank.
    """
    ranked, outcomes = [pl.DataFrame(schema=_RANKED)], []
    for queries, listed in groups:
        rows = structures.lineup(listed)
        column_of = {name: place for place, name in enumerate(structures.table["compound"][rows])}
        fingerprints = SetBits.of(structures.fingerprints[rows]).matrix()
        sizes = np.maximum(np.diff(fingerprints.indptr), 1)
        for part in blocks(len(queries), max(PAIRS_A_BATCH // max(len(rows), 2048), 1)):
            ours = probabilities[queries[part]].toarray()
            norms = np.linalg.norm(ours, axis=1)[:, None] * np.sqrt(sizes)
            scores = np.round((fingerprints @ ours.T).T / np.maximum(norms, 1e-300), 6)
            order = np.argsort(-scores, axis=1, kind="stable")
            best = order[:, :top]
            columns = (
                np.repeat(queries[part], best.shape[1]),
                np.tile(np.arange(1, best.shape[1] + 1), len(best)),
                rows[best].ravel(),
                np.take_along_axis(scores, best, 1).ravel(),
            )
            ranked.append(pl.DataFrame(dict(zip(_RANKED, columns, strict=True))))
            for query, ranking in zip(queries[part].tolist(), order, strict=True):
                place = column_of.get(truths.get(query))
                rank = None if place is None else int(np.argmax(ranking == place)) + 1
                outcomes.append((query, len(rows), rank))
    schema = dict.fromkeys(["query", "candidates", "true_rank"], pl.Int64)
    return pl.concat(ranked).sort("query", "rank"), pl.DataFrame(outcomes, schema, orient="row")


def hit_rates(true_ranks: pl.Series) -> pl.DataFrame:
    """For the queries whose truth is known. One with no rank is a miss."""
    rates = {
        f"hit_rate_at_{k}": round((true_ranks <= k).sum() / len(true_ranks), 6) for k in HIT_RANKS
    }
    return pl.DataFrame([{"n": len(true_ranks), "truth_listed": true_ranks.count(), **rates}])
