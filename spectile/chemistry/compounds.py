"""The one definition of a spectrum's structure, and of its compound.

Its structure is its SMILES, or else its InChI. Its compound is the first block of its InChIKey,
which ignores stereochemistry, as spectra mostly do.
"""

from collections.abc import Callable
from typing import Protocol

import polars as pl

STRUCTURE_COLUMNS = ("smiles", "inchi")
BLOCK_LETTERS = 14


class Described(Protocol):
    """Spectra, as far as chemistry needs them."""

    def __len__(self) -> int: ...

    def column(self, name: str) -> pl.Series:
        """A text column; all null if there is none of this name."""


def structures_of(spectra: Described) -> pl.Series:
    """Each spectrum's SMILES, or else its InChI."""
    smiles, inchi = (spectra.column(name) for name in STRUCTURE_COLUMNS)
    return smiles.fill_null(inchi).alias("structure")


def first_blocks(inchikeys: pl.Series) -> pl.Series:
    """The compound of each InChIKey; null for a text that holds none."""
    return inchikeys.str.to_uppercase().str.extract(rf"\b([A-Z]{{{BLOCK_LETTERS}}})\b")


def inchikeys_of(structures: pl.Series) -> pl.Series:
    """Each structure's InChIKey, or null. A repeated structure is computed once."""
    from spectile.chemistry.molecules import identifiers

    distinct = structures.drop_nulls().unique()
    keys = pl.Series(identifiers(distinct, "inchikey"), dtype=pl.String).replace("", None)
    return structures.replace_strict(distinct, keys, default=None, return_dtype=pl.String)


def compounds_of(
    spectra: Described, derive: Callable[[pl.Series], pl.Series] = inchikeys_of
) -> pl.Series:
    """Each spectrum's compound, from its InChIKey or else its structure; null if it has neither.

    `derive` gives the InChIKeys of structures. One that has no key stands for itself.
    """
    compounds, structures = first_blocks(spectra.column("inchikey")), structures_of(spectra)
    if len(missing := (compounds.is_null() & structures.is_not_null()).arg_true()):
        compounds.scatter(missing, first_blocks(derive(structures[missing])))
    return compounds.fill_null(structures).alias("compound")
