"""Spectra as vectors of fragment and loss formulas (the nearest-neighbour paper, note S5)."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl

from spectile.arrays import Array, Floats, Ints, Mask, gather, offsets_of, reduce_rows, row_of_each
from spectile.chemistry.formulas import format_formula, monoisotopic_mass, parse_formula
from spectile.kernels import annotation
from spectile.spectra import Spectra
from spectile.spectra.peaks import keep_highest, unit_weights

ANNOTATED_PEAKS = 100
# Insulin has 788 atoms and 35,000 choices of heteroatoms.
MAX_ATOMS = 2_000
MAX_HETEROATOM_CHOICES = 200_000

# In Da. CH2 is a whole number of bins, so that a homologous series keeps its place in a bin.
MASS_BIN = 14.01565 / 1000
_COUNT_BITS = MAX_ATOMS.bit_length()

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

    def __getitem__(self, rows: Ints) -> Tokens:
        places, offsets = gather(self.offsets, rows)
        return Tokens(self.tokens[places], self.weights[places], offsets)

    def halves(self) -> tuple[Tokens, Tokens]:
        """The fragments and the losses, which alternate in a spectrum's tokens."""
        fragments, losses = (
            Tokens(self.tokens[first::2], self.weights[first::2], self.offsets // 2)
            for first in (0, 1)
        )
        return fragments, losses

    def merged(self, group_of: Ints, groups: int) -> Tokens:
        """One row a group: the root of the summed squares of its rows' unit vectors."""
        owners = group_of[row_of_each(self.offsets)]
        order = np.lexsort((self.tokens, owners))
        tokens, owners = self.tokens[order], owners[order]
        firsts = np.flatnonzero(
            np.diff(owners, prepend=-1) | (np.diff(tokens, prepend=tokens[:1]) != 0)
        )
        squares = unit_weights(self.weights, self.offsets)[order] ** 2
        weights = np.sqrt(reduce_rows(np.add, squares, np.append(firsts, len(order))))
        return Tokens(tokens[firsts], weights, np.searchsorted(owners[firsts], range(groups + 1)))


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


# Every block of queries asks for the library's formulas again.
_parsed = lru_cache(2**16)(parse_formula)


def element_counts(formulas: Sequence[str]) -> tuple[list[str], Ints]:
    """The elements, carbon and hydrogen first, and a (formulas, elements) table of counts."""
    parsed = list(map(_parsed, formulas))
    elements = ["C", "H", *sorted({element for atoms in parsed for element in atoms} - {"C", "H"})]
    counts = [[atoms.get(element, 0) for element in elements] for atoms in parsed]
    return elements, np.array(counts, np.int64).reshape(-1, len(elements))


def distinct(values: pl.Series) -> tuple[list[str], Ints]:
    """The distinct texts in sorted order, and which of them each value is."""
    codes = values.rank("dense").to_numpy().astype(np.int64) - 1
    return values.unique().sort().to_list(), codes


def charge_signs(spectra: Spectra) -> Floats:
    """A spectrum whose `polarity` is not negative counts as positive."""
    return np.where(spectra.column("polarity").eq_missing("negative"), -1.0, 1.0)


def decompose(
    spectra: Spectra, ion_of: Ints, elements: list[str], ions: Ints, codes: Array
) -> tuple[Array, Mask]:
    """Each peak's sub-formula of `ions[ion_of[row]]` as a sum of `codes`, and if it has one."""
    return annotation.annotate(
        spectra.mz,
        spectra.offsets,
        charge_signs(spectra),
        ion_of,
        np.argsort(ion_of),
        ions,
        np.array([monoisotopic_mass(element) for element in elements]),
        np.array([_VALENCES.get(element, 0) for element in elements]),
        codes,
    )


def _paired(spectra: Spectra, fragments: Array, losses: Array, found: Mask) -> Tokens:
    found = found & (spectra.intensity > 0)
    annotation.drop_repeats(fragments, spectra.intensity, spectra.offsets, found)
    kept = spectra.keep_peaks(found)
    return Tokens(
        np.column_stack((fragments[found], losses[found])).ravel(),
        np.repeat(np.sqrt(kept.intensity), 2),
        2 * kept.offsets,
    )


def annotate(spectra: Spectra) -> Tokens:
    """Tokens of one or more spectra, each with a `precursor_formula` that is not `too_large`."""
    spectra = keep_highest(spectra, ANNOTATED_PEAKS)
    ion_formulas, ion_of = distinct(spectra.metadata["precursor_formula"])
    elements, ions = element_counts(ion_formulas)
    codes = np.array([code_of(element) for element in elements], np.uint64)
    fragments, found = decompose(spectra, ion_of, elements, ions, codes)
    # The extra code keeps a loss apart from the fragment of the same formula.
    whole = ions.astype(np.uint64) @ codes + np.uint64(code_of("loss"))
    losses = whole[ion_of[row_of_each(spectra.offsets)]] - fragments
    return _paired(spectra, fragments, losses, found)


def mass_tokens(spectra: Spectra) -> Tokens:
    """Tokens that need a precursor m/z but no formula: the bins of each peak and of its loss."""
    spectra = keep_highest(spectra, ANNOTATED_PEAKS)
    lost = spectra.precursor_mz[row_of_each(spectra.offsets)] - spectra.mz
    fragments, losses = (
        np.rint(np.clip(mass, 0, 1e9) / MASS_BIN).astype(np.uint64) for mass in (spectra.mz, lost)
    )
    found = lost > -MASS_BIN
    annotation.drop_repeats(losses, spectra.intensity, spectra.offsets, found)
    return _paired(spectra, fragments, losses + np.uint64(code_of("loss")), found)


def annotated_peaks(spectra: Spectra) -> pl.DataFrame:
    """`row, mz, intensity, fragment, loss, error_ppm` of the peaks that `annotate` explains."""
    spectra = keep_highest(spectra, ANNOTATED_PEAKS)
    ion_formulas, ion_of = distinct(spectra.metadata["precursor_formula"])
    elements, ions = element_counts(ion_formulas)
    counts = np.empty((len(spectra.mz), len(elements)), np.int64)
    # With powers of two as codes, a token spells out the counts of as many elements as fit.
    for some in np.array_split(np.arange(len(elements)), -(-len(elements) // (64 // _COUNT_BITS))):
        codes = np.zeros(len(elements), np.uint64)
        codes[some] = 2 ** (_COUNT_BITS * np.arange(len(some)))
        spelt, found = decompose(spectra, ion_of, elements, ions, codes)
        counts[:, some] = spelt[:, None] // codes[some] % 2**_COUNT_BITS
    found &= (spectra.intensity > 0) & counts.any(axis=1)
    rows, counts, mz = row_of_each(spectra.offsets)[found], counts[found], spectra.mz[found]
    signs = charge_signs(spectra)[rows]
    masses = np.array([monoisotopic_mass(element) for element in elements])
    exact = counts @ masses - signs * annotation.ELECTRON_MASS

    def spell(table: Ints) -> pl.Series:
        cases, which = np.unique(table, axis=0, return_inverse=True)
        texts = [format_formula(dict(zip(elements, case, strict=True))) for case in cases.tolist()]
        return pl.Series(texts, dtype=pl.String)[which]

    return pl.DataFrame(
        {
            "row": rows,
            "mz": mz,
            "intensity": spectra.intensity[found],
            "fragment": spell(counts),
            "loss": spell(ions[ion_of[rows]] - counts),
            "error_ppm": np.round((mz - exact) / exact * 1e6, 2),
        }
    )
