"""What a library spectrum's formula and adduct say of its ion, and of the fragments it can give."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl

from spectile.arrays import Floats, Ints, Mask, read_only
from spectile.chemistry.adducts import parse_adduct
from spectile.chemistry.formulas import format_formula, mass_of, monoisotopic_mass, parse_formula
from spectile.errors import InputError
from spectile.kernels.annotation import ELECTRON_MASS, annotate

ELEMENTS = ("C", "H", "N", "O", "P", "S", "F", "Cl", "Br", "I", "Si", "Na", "K")
_VALENCES = np.array([0, 0, 1, 0, 1, 0, -1, -1, -1, -1, 2, 0, 0])
_MASSES = np.array([monoisotopic_mass(element) for element in ELEMENTS])
# With more choices of heteroatoms than this, nearly any mass is a sub-formula.
MAX_CHOICES = 3000
MAX_ATOMS = 1000
_NANODALTON = 1e-9


@dataclass(frozen=True, eq=False)
class Ions:
    """The precursor ion of each of some spectra."""

    mz: Floats  # computed; NaN without a formula and an adduct
    signs: Floats
    kinds: Ints  # a row of `atoms`
    atoms: Ints  # (kinds, ELEMENTS); all 0 where the ion is unknown or cannot be decomposed

    @classmethod
    def of(cls, formulas: pl.Series, adducts: pl.Series) -> Ions:
        """Formulas are as `neutral_formulas` gives them."""
        keys = formulas.fill_null("") + " " + adducts.fill_null("")
        kinds = keys.rank("dense").to_numpy().astype(np.int64) - 1
        ions = [_ion(*key.split(" ", 1)) for key in keys.unique().sort()]
        table = np.array(ions, float).reshape(-1, 2 + len(ELEMENTS))
        return cls(table[kinds, 0], table[kinds, 1], kinds, table[:, 2:].astype(np.int64))

    def __getitem__(self, rows: Ints) -> Ions:
        return Ions(self.mz[rows], self.signs[rows], self.kinds[rows], self.atoms)

    def fragment_errors(self, mz: Floats, offsets: Ints) -> Floats:
        """How far each peak is from the nearest sub-formula of its ion, in Da; inf if far."""
        if not len(mz):
            return np.zeros(0)
        # With masses as the atoms' codes, a sub-formula's code is its mass.
        codes = np.rint(_MASSES / _NANODALTON).astype(np.uint64)
        filled = np.flatnonzero(np.diff(offsets))
        order = filled[np.argsort(self.kinds[filled], kind="stable")]
        mz, offsets = read_only(mz), read_only(offsets)
        masses, found = annotate(
            mz, offsets, self.signs, self.kinds, order, self.atoms, _MASSES, _VALENCES, codes
        )
        charged = masses * _NANODALTON - np.repeat(self.signs, np.diff(offsets)) * ELECTRON_MASS
        return np.where(found, np.abs(mz - charged), np.inf)

    @property
    def decomposable(self) -> Mask:
        return np.asarray(self.atoms.any(axis=1))[self.kinds]


def neutral_formulas(formulas: pl.Series, structures: pl.Series) -> pl.Series:
    """Each formula in Hill order without a charge, or else the structure's; null for neither."""
    formulas = _in_hill_order(formulas)
    if len(missing := (formulas.is_null() & structures.is_not_null()).arg_true()):
        from spectile.chemistry.molecules import identifiers

        distinct = structures[missing].unique()
        derived = _in_hill_order(pl.Series(identifiers(distinct, "formula"), dtype=pl.String))
        formulas.scatter(missing, structures[missing].replace_strict(distinct, derived))
    return formulas


def _in_hill_order(formulas: pl.Series) -> pl.Series:
    distinct = formulas.drop_nulls().unique()
    tidy = pl.Series([format_formula(_atoms(text)) or None for text in distinct], dtype=pl.String)
    return formulas.replace_strict(distinct, tidy, default=None, return_dtype=pl.String)


@lru_cache(2**16)
def _atoms(formula: str) -> dict[str, int]:
    """Empty for a text that is no formula."""
    try:
        return parse_formula(formula)
    except InputError:
        return {}


@lru_cache(2**16)
def _ion(formula: str, adduct_name: str) -> tuple[float, ...]:
    """Its m/z, its sign, and its count of each of the ELEMENTS."""
    nothing = (0,) * len(ELEMENTS)
    adduct = parse_adduct(adduct_name)
    if adduct is None or not formula:
        return np.nan, 1, *nothing
    try:
        atoms = adduct.ion_formula(_atoms(formula))
    except InputError:
        return np.nan, 1, *nothing
    mz = adduct.mz(mass_of(_atoms(formula)))
    counts = [atoms.get(element, 0) for element in ELEMENTS]
    choices = math.prod(count + 1 for count in counts[2:])
    is_plain = abs(adduct.charge) == 1 and sum(counts) == sum(atoms.values()) <= MAX_ATOMS
    return (
        mz,
        adduct.charge / abs(adduct.charge),
        *(counts if is_plain and choices <= MAX_CHOICES else nothing),
    )
