"""A model's predicted fingerprints: ids, and a probability for each bit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from spectile.arrays import Array, Ints
from spectile.errors import InputError
from spectile.formats.vectors import read_vectors, rows_by_id

_ARRAY_NAMES = ("probabilities", "probability", "probs", "predictions", "fingerprints")


@dataclass(frozen=True, eq=False)
class Probabilities:
    source: str
    row_of: Mapping[str, int]
    values: Array  # (ids, bits)

    def validation_rows(self, ids: Sequence[str], split: str) -> Ints:
        """The row of each validation spectrum."""
        missing = [name for name in ids if name not in self.row_of]
        if missing or not ids:
            raise InputError(
                f"--cut validation needs predictions for the validation spectra of the split "
                f"{split}, and {self.source} has {len(ids) - len(missing):,} of the {len(ids):,}."
            )
        return self.rows(ids, split)

    def rows(self, ids: Sequence[str], split: str) -> Ints:
        """The row of each test spectrum."""
        if missing := [name for name in ids if name not in self.row_of]:
            raise InputError(
                f"{self.source} is missing {len(missing):,} of the {len(ids):,} test spectra of "
                f"the split {split}, such as {', '.join(map(repr, missing[:5]))}. A smaller test "
                "set would not be comparable, so predict them all."
            )
        return np.array([self.row_of[name] for name in ids], np.int64)


def read_probabilities(source: str, bits: int) -> Probabilities:
    ids, values = read_vectors(source, "predictions", _ARRAY_NAMES)
    if values.shape[1] != bits:
        raise InputError(
            f"{source} has {values.shape[1]:,} numbers for each id, and the benchmark's Morgan "
            f"fingerprints (radius 2) have {bits:,} bits."
        )
    if len(bad := np.flatnonzero(~((values.min(axis=1) >= 0) & (values.max(axis=1) <= 1)))):
        raise InputError(
            f"{source}: the probabilities of {ids[bad[0]]!r} are not all between 0 and 1. "
            "Fill in missing numbers, and pass logits through a sigmoid."
        )
    names = (name.removesuffix(".pkl") for name in ids)
    return Probabilities(source, rows_by_id(names, values, source, "predictions"), values)
