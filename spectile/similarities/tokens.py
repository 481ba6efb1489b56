"""Spectra as vectors of fragment and loss formulas (the nearest-neighbour paper, note S5)."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from spectile.arrays import Array, Floats, Ints, offsets_of, row_of_each
from spectile.chemistry.formulas import monoisotopic_mass, parse_formula
from spectile.kernels import annotation
from spectile.similarities.peaks import keep_highest
from spectile.spectra import Spectra

ANNOTATED_PEAKS = 100
# Insulin has 788 atoms and 35,000 choices of heteroatoms.
MAX_ATOMS = 2_000
MAX_HETEROATOM_CHOICES = 200_000

_VALENCES = {"N": 1, "P": 1, "F": -1, "Cl": -1, "Br": -1, "I": -1}


@dataclass(frozen=True, eq=False)
class Tokens:
    """A ragged array of tokens, each once in a spectrum, with the root of its intensity."""

    tokens: Array  # uint64
    weights: Floats
    offsets: Ints

    @classmethod
    def concatenate(cls, parts: Sequence[Tokens]) -> Tokens:
        return cls(
            np.concatenate([part.tokens for part in parts]),
            np.concatenate([part.weights for part in parts]),
            offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
        )


def code_of(symbol: str) -> int:
    """A fixed random 64-bit number. A formula's token is the sum of its atoms' codes.

    Tokens thus agree between blocks and machines with no shared vocabulary. Among a million
    distinct tokens, two coincide with a chance of 3 in 100 million.
    """
    return int.from_bytes(hashlib.blake2b(symbol.encode(), digest_size=8).digest())


def too_large(ion: Mapping[str, int]) -> bool:
    """Whether a formula has too many sub-formulas to try."""
    choices = math.prod(n + 1 for element, n in ion.items() if element not in ("C", "H"))
    return choices > MAX_HETEROATOM_CHOICES or sum(ion.values()) > MAX_ATOMS


def element_counts(formulas: Sequence[str]) -> tuple[list[str], Ints]:
    """The elements, carbon and hydrogen first, and a (formulas, elements) table of counts."""
    parsed = [parse_formula(formula) for formula in formulas]
    elements = ["C", "H", *sorted({element for atoms in parsed for element in atoms} - {"C", "H"})]
    counts = [[atoms.get(element, 0) for element in elements] for atoms in parsed]
    return elements, np.array(counts, np.int64).reshape(-1, len(elements))


def distinct(values: pl.Series) -> tuple[list[str], Ints]:
    """The distinct texts in sorted order, and which of them each value is."""
    codes = values.rank("dense").to_numpy().astype(np.int64) - 1
    return values.unique().sort().to_list(), codes


def annotate(spectra: Spectra) -> Tokens:
    """Tokens of one or more spectra, each with a `precursor_formula` that is not `too_large`.

    A spectrum whose `polarity` is not negative counts as positive.
    """
    spectra = keep_highest(spectra, ANNOTATED_PEAKS)
    ion_formulas, ion_of = distinct(spectra.metadata["precursor_formula"])
    elements, ions = element_counts(ion_formulas)
    codes = np.array([code_of(element) for element in elements], np.uint64)
    fragments, found = annotation.annotate(
        spectra.mz,
        spectra.offsets,
        np.where(spectra.column("polarity").eq_missing("negative"), -1.0, 1.0),
        ion_of,
        np.argsort(ion_of),
        ions,
        np.array([monoisotopic_mass(element) for element in elements]),
        np.array([_VALENCES.get(element, 0) for element in elements]),
        codes,
    )
    found &= spectra.intensity > 0
    annotation.drop_repeats(fragments, spectra.intensity, spectra.offsets, found)
    annotated, fragments = spectra.keep_peaks(found), fragments[found]
    # The extra code keeps a loss apart from the fragment of the same formula.
    whole = ions.astype(np.uint64) @ codes + np.uint64(code_of("loss"))
    losses = whole[ion_of[row_of_each(annotated.offsets)]] - fragments
    return Tokens(
        np.column_stack((fragments, losses)).ravel(),
        np.repeat(np.sqrt(annotated.intensity), 2),
        2 * annotated.offsets,
    )
