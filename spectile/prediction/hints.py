"""What a single token, or a single count in the formula, says about a fingerprint's bits."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, vstack

from spectile.arrays import Floats, Ints, Singles
from spectile.matching.tiles import blocks
from spectile.prediction.profiles import Profiles, traits
from spectile.prediction.subformula import TokenLibrary

LEVELS = 9  # of each trait; the last stands for all above
LEAST_GAIN = 0.18
TOKENS_A_BATCH = 8192


def _levels(counts: Floats) -> Ints:
    """(traits, formulas). A level spans four carbons, or two rings and double bonds."""
    values = traits(counts)
    values[:, :2] /= 4, 2
    return np.asarray(np.clip(values, 0, LEVELS - 1).astype(np.int64).T)


def _token_table(library: TokenLibrary, fingerprints: csr_array, prior: Singles) -> csr_array:
    """(tokens, bits): how far a token lifts a bit from its prior towards 1, cubed."""
    index, holders = library.index, np.diff(library.index.starts)
    shared = np.repeat(holders > 1, holders).astype(np.float32)
    shape = len(holders), fingerprints.shape[0]
    having = csr_array((shared, index.slots.astype(np.int64), index.starts), shape, copy=True)
    having.eliminate_zeros()
    parts = [csr_array((0, len(prior)), dtype=np.float32)]
    for tokens in blocks(len(holders), TOKENS_A_BATCH):
        table = having[tokens] @ fingerprints
        share = table.data / np.repeat(holders[tokens] + 1.5, np.diff(table.indptr))
        gain = (share - prior[table.indices]) / (1.01 - prior[table.indices])
        table.data = np.where(gain > LEAST_GAIN, gain**3, 0).astype(np.float32)
        table.eliminate_zeros()
        parts.append(table.copy())
    whole = vstack(parts, "csr")
    indices = (values.astype(np.int32) for values in (whole.indices, whole.indptr))
    return csr_array((whole.data, *indices), whole.shape)


@dataclass(frozen=True, eq=False)
class Hints:
    """Counted over a library's compounds. Its `libraries` are their fragments and their losses."""

    token_tables: list[csr_array]
    trait_tables: list[Singles]  # each (LEVELS, bits): the log of a bit's enrichment

    @classmethod
    def count(
        cls,
        libraries: Sequence[TokenLibrary],
        counts: Floats | None,
        fingerprints: csr_array,
        prior: Singles,
    ) -> Hints:
        trait_tables = []
        for levels in () if counts is None else _levels(counts):
            members = np.equal.outer(np.arange(LEVELS), levels).astype(np.float32)
            seen, expected = members @ fingerprints, np.outer(members.sum(axis=1), prior)
            trait_tables.append(np.log((seen + 0.5) / (expected + 0.5)))
        return cls([_token_table(own, fingerprints, prior) for own in libraries], trait_tables)

    def features(
        self, libraries: Sequence[TokenLibrary], queries: Profiles, bits: Ints
    ) -> Iterator[Singles]:
        """Of each query's `bits`, each of that shape."""
        sides = zip(libraries, self.token_tables, queries.halves, strict=True)
        for library, table, tokens in sides:
            places, weights, offsets = library.known(tokens)
            shape = len(bits), table.shape[0]
            # With the table's type of index, or SciPy would copy the table.
            indices = places.astype(np.int32), offsets.astype(np.int32)
            having = csr_array((weights.astype(np.float32), *indices), shape)
            # The root of a sum of cubes is nearly the most telling token's gain.
            yield np.cbrt(np.take_along_axis((having @ table).toarray(), bits, 1))
        if queries.counts is not None:
            tables = zip(self.trait_tables, _levels(queries.counts), strict=True)
            odds = np.array([table[levels[:, None], bits] for table, levels in tables])
            yield from (odds.min(axis=0), odds.max(axis=0), odds.sum(axis=0))
