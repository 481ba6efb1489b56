"""The sorts of spectra: EI or MS/MS, with accurate or unit-resolution fragments and precursor."""

from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from spectile.arrays import Ints
from spectile.chemistry.compounds import Described
from spectile.spectra import Spectra

EI, MSMS, UNKNOWN = "EI", "MS/MS", "unknown"
ACCURATE, UNIT, ABSENT = "accurate", "unit", "none"

# The metadata columns that `judged` adds, with the values that each can hold.
KIND_VALUES = {
    "spectrum_kind": (MSMS, EI, UNKNOWN),
    "fragment_resolution": (ACCURATE, UNIT),
    "precursor_resolution": (ACCURATE, UNIT, ABSENT),
}
KIND_COLUMNS = tuple(KIND_VALUES)

# Up to this many values, Python is quicker than the fixed cost of a polars expression.
_FEW_VALUES = 256


class Sort(NamedTuple):
    """A spectrum's values in KIND_COLUMNS. One of unknown kind pairs with both kinds."""

    kind: str
    fragments: str
    precursor: str

    def describe(self) -> str:
        """Words that can follow a count, such as `unit-resolution MS/MS`."""
        scale = "accurate-mass" if self.fragments == ACCURATE else "unit-resolution"
        words = f"{scale} {'EI or MS/MS' if self.kind == UNKNOWN else self.kind}"
        if self.kind == EI or self.precursor == self.fragments:
            return words
        precursors = {ACCURATE: "an accurate", UNIT: "a unit-resolution", ABSENT: "no"}
        return f"{words} with {precursors[self.precursor]} precursor"


# A sort's code is its place here. Stored libraries hold codes, so the order must not change.
SORTS = tuple(Sort(*values) for values in product(*KIND_VALUES.values()))
_CODES: dict[tuple[str, ...], int] = {sort: code for code, sort in enumerate(SORTS)}


def sort_codes(spectra: Described) -> Ints:
    """Each judged spectrum's place in SORTS."""
    if (stored := getattr(spectra, "stored_sorts", None)) is not None:
        return np.array(stored)
    if (known := codes_of_few(spectra)) is not None:
        return np.array(known, np.int64)
    codes = np.zeros(len(spectra), np.int64)
    for name, values in KIND_VALUES.items():
        codes = codes * len(values) + places_in(spectra.column(name), values).clip(0)
    return codes


def codes_of_few(spectra: Described) -> list[int] | None:
    """`sort_codes` of a few spectra, if they have been judged. It is kept with them."""
    if (codes := vars(spectra).get("_sort_codes")) is not None:
        return codes  # type: ignore[no-any-return]
    if len(spectra) > _FEW_VALUES or not isinstance(spectra, Spectra):
        return None
    values = zip(*[spectra.column(name).to_list() for name in KIND_COLUMNS], strict=True)
    codes = [_CODES.get(own, -1) for own in values]
    return None if -1 in codes else vars(spectra).setdefault("_sort_codes", codes)


def places_in(column: pl.Series, values: tuple[str, ...]) -> Ints:
    """Each text's place among `values`, in any letter case; -1 if it is none of them."""
    if len(column) > _FEW_VALUES and column.dtype == pl.String:
        # Comparing is many times faster than hashing, and texts are mostly spelt as ours.
        found = np.full(len(column), -1)
        for place, value in enumerate(values):
            found[column.eq_missing(value).to_numpy()] = place
        if np.count_nonzero(found < 0) == column.null_count():
            return found
    places = {value.lower(): place for place, value in enumerate(values)}
    return coded(column, lambda text: places.get(str(text).lower(), -1), -1)


def coded(column: pl.Series, code_of: Callable[[Any], int], for_null: int = 0) -> Ints:
    """A number for each value of a column. In a long one, each distinct value is looked at once."""
    if len(column) <= _FEW_VALUES:
        codes = [for_null if value is None else code_of(value) for value in column.to_list()]
        return np.array(codes, np.int64)
    distinct = column.drop_nulls().unique()
    if not len(distinct):
        return np.full(len(column), for_null)
    known = pl.Series([code_of(value) for value in distinct], dtype=pl.Int64)
    return column.replace_strict(distinct, known, default=for_null).cast(pl.Int64).to_numpy()
