"""The formulas, fragments and losses of known compounds, which make a candidate look familiar."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from spectile.arrays import Array, Floats, Ints, gather, offsets_of, row_of_each
from spectile.chemistry.formulas import format_formula, monoisotopic_mass, parse_formula
from spectile.errors import InputError
from spectile.kernels import annotation
from spectile.kernels.fragments import ERROR_FLOOR, ERROR_SHARE, Known
from spectile.kernels.packed import ELEMENTS, MOST, NEGATIVE, UNITS, N, Tally, tally_of, unpack
from spectile.prediction.tokens import charge_signs, code_of, decompose, distinct
from spectile.spectra import Spectra
from spectile.spectra.peaks import keep_highest

MASSES: Floats = np.array([monoisotopic_mass(element) for element in ELEMENTS])
PEAKS = 30  # the highest of a spectrum
MOST_ERROR = 2.0  # in the kernel's units; a looser match may be chance
_UNIT_OF = dict(zip(ELEMENTS, UNITS.tolist(), strict=True))
_MOST_OF = dict(zip(ELEMENTS, MOST.tolist(), strict=True))


def pack(counts: Mapping[str, int]) -> int | None:
    """The formula as one integer; None if it has other elements or too many atoms."""
    if any(count > _MOST_OF.get(element, 0) for element, count in counts.items()):
        return None
    return sum(_UNIT_OF[element] * count for element, count in counts.items())


def spell(formulas: Ints) -> pl.Series:
    """Packed formulas as text."""
    cases, which = np.unique(formulas, return_inverse=True)
    texts = [format_formula(dict(zip(ELEMENTS, c, strict=True))) for c in unpack(cases).tolist()]
    return pl.Series(texts, dtype=pl.String)[which]


def pack_texts(formulas: pl.Series) -> Ints:
    """0 for a formula that is missing or cannot be packed."""

    def packed(text: str) -> int:
        try:
            return pack(parse_formula(text)) or 0
        except InputError:
            return 0

    texts, which = distinct(formulas.fill_null(""))
    return np.array([packed(text) for text in texts], np.int64)[which]


def compound_keys(compounds: Iterable[str]) -> Array:
    """A 64-bit digest of each compound's name."""
    return np.array([code_of(name) for name in compounds], np.uint64)


@dataclass(frozen=True, eq=False)
class Precedents:
    """A row for each ion of a compound, with the fragments of all its spectra as a ragged array.

    Rows name their compound so that one which is held out for a test can be taken away.
    """

    compounds: Array  # their `compound_keys`
    formulas: Ints
    ions: Ints  # an anion's has NEGATIVE added
    fragments: Ints
    offsets: Ints

    @classmethod
    def of(cls, spectra: Spectra) -> Precedents:
        """From spectra with a `compound`, a `formula`, a `precursor_formula` and a `polarity`."""
        formulas, ions = (pack_texts(spectra.column(n)) for n in ("formula", "precursor_formula"))
        usable = (formulas > 0) & (ions > 0)
        spectra = keep_highest(spectra, PEAKS)[usable]
        formulas, ions, signs = formulas[usable], ions[usable], charge_signs(spectra)
        # The kernel wants at least one ion.
        cases, ion_of = np.unique(np.append(ions, UNITS[0]), return_inverse=True)
        codes = UNITS.astype(np.uint64)
        spelt, found = decompose(spectra, ion_of[:-1], list(ELEMENTS), unpack(cases), codes)
        rows, mz = row_of_each(spectra.offsets)[found], spectra.mz[found]
        fragments = spelt[found].astype(np.int64)
        cases, which = np.unique(fragments, return_inverse=True)
        exact = (unpack(cases) @ MASSES)[which] - signs[rows] * annotation.ELECTRON_MASS
        sure = np.abs(mz - exact) <= MOST_ERROR * (ERROR_FLOOR + ERROR_SHARE * mz)
        sure &= fragments != ions[rows]
        table = pl.DataFrame(
            {
                "compound": spectra.column("compound"),
                "formula": formulas,
                "ion": ions + NEGATIVE * (signs < 0),
            }
        )
        table = table.with_columns(row=pl.struct(pl.all()).rank("dense") - 1)
        heads = table.unique("row").sort("row")
        pairs = pl.DataFrame({"row": table["row"][rows[sure]], "fragment": fragments[sure]})
        pairs = pairs.unique().sort("row", "fragment")
        return cls(
            compound_keys(heads["compound"]),
            heads["formula"].to_numpy(),
            heads["ion"].to_numpy(),
            pairs["fragment"].to_numpy(),
            np.searchsorted(pairs["row"].to_numpy(), np.arange(heads.height + 1)),
        )

    def without(self, compounds: Array) -> Precedents:
        rows = np.flatnonzero(~np.isin(self.compounds, compounds))
        places, offsets = gather(self.offsets, rows)
        heads = self.compounds[rows], self.formulas[rows], self.ions[rows]
        return Precedents(*heads, self.fragments[places], offsets)

    def joined(self, other: Precedents) -> Precedents:
        """These, and the other's compounds that these lack."""
        other = other.without(self.compounds)
        return Precedents(
            np.concatenate((self.compounds, other.compounds)),
            np.concatenate((self.formulas, other.formulas)),
            np.concatenate((self.ions, other.ions)),
            np.concatenate((self.fragments, other.fragments)),
            offsets_of(np.concatenate((np.diff(self.offsets), np.diff(other.offsets)))),
        )

    @cached_property
    def known_formulas(self) -> tuple[Tally, Tally]:
        """How many compounds have each formula, and how many formulas each set of heteroatoms."""
        formulas = self.formulas[np.unique(self.compounds, return_index=True)[1]]
        cases = np.unique(formulas)
        return tally_of(formulas), tally_of(cases - cases % UNITS[N])

    @cached_property
    def known_peaks(self) -> Known:
        ions = self.ions[row_of_each(self.offsets)]
        polarities = ions & NEGATIVE
        losses = ions - polarities - self.fragments
        return Known(tally_of(self.fragments + polarities), tally_of(losses))
