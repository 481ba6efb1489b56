"""Inputs that come from a spectrum's metadata.

Each field gives a (spectra, width) array, with NaN where a spectrum lacks a usable value.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from spectile.arrays import Floats
from spectile.spectra import Spectra

Entry = str | float | None


def _column(spectra: Spectra, name: str) -> pl.Series:
    if name == "precursor_mz":
        return pl.Series(spectra.precursor_mz, nan_to_null=True)
    return spectra.column(name)


@dataclass(frozen=True)
class Scaled:
    """A number, as (value - mean) / deviation."""

    name: str
    mean: float
    deviation: float

    width = 1

    def values(self, spectra: Spectra) -> Floats:
        numbers = _column(spectra, self.name).cast(pl.Float64, strict=False).to_numpy()
        return np.reshape((numbers - self.mean) / self.deviation, (-1, 1))

    def need(self) -> str:
        return f"a number for {self.name}"


@dataclass(frozen=True)
class Category:
    """1 for the entries `ones`, 0 for `zeros`; without `zeros`, 0 for anything else."""

    name: str
    ones: tuple[Entry, ...]
    zeros: tuple[Entry, ...] | None

    width = 1

    def values(self, spectra: Spectra) -> Floats:
        column = _column(spectra, self.name)
        words = column.cast(pl.String).str.strip_chars().str.to_lowercase()
        numbers = words.cast(pl.Float64, strict=False)
        values = np.full((len(spectra), 1), 0.0 if self.zeros is None else np.nan)
        for value, entries in enumerate((self.zeros or (), self.ones)):
            for entry in entries:
                same = (
                    words.eq_missing(entry.lower())
                    if isinstance(entry, str)
                    else column.is_null()
                    if entry is None
                    else numbers.eq_missing(float(entry))
                )
                values[same.to_numpy()] = value
        return values

    def need(self) -> str:
        return f"{self.name} {' or '.join(map(str, (*self.ones, *(self.zeros or ()))))}"


@dataclass(frozen=True)
class Knots:
    """The precursor m/z, or its mass defect, shared between the two nearest of `width` knots.

    The knots are `spacing` Da apart, from `low`. A value beyond them counts as the last.
    """

    low: float
    spacing: float
    width: int
    defect: bool = False

    def values(self, spectra: Spectra) -> Floats:
        mass = spectra.precursor_mz - self.low
        place = np.clip((mass % 1 if self.defect else mass) / self.spacing, 0, self.width - 1)
        return np.asarray(np.maximum(1 - np.abs(place[:, None] - np.arange(self.width)), 0))

    def need(self) -> str:
        return "a precursor m/z"


Field = Scaled | Category | Knots
FIELD_KINDS = {kind.__name__: kind for kind in (Scaled, Category, Knots)}
