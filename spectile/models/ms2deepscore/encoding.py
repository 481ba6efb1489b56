"""Spectra to the sparse input of the network: the metadata fields first, then the bins."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, hstack

from spectile.arrays import Ints, Mask, offsets_of
from spectile.kernels.binning import bin_peaks, scale_peaks
from spectile.models.ms2deepscore.fields import Field
from spectile.spectra import Spectra

MOST_BINS = 10_000_000
# Fields are dense until they join the bins, so this many spectra are encoded at a time.
BLOCK = 8192


@dataclass(frozen=True)
class Grid:
    """Equal bins over `low <= mass < high` (Da), of fragments or of neutral losses."""

    low: float
    high: float
    width: float
    losses: bool = False

    def __post_init__(self) -> None:
        if not (self.width > 0 and 1 <= (self.high - self.low) / self.width <= MOST_BINS):
            raise ValueError(f"its m/z range must hold 1 to {MOST_BINS:,} bins")

    @property
    def bins(self) -> int:
        return int((self.high - self.low) / self.width)


@dataclass(frozen=True, eq=False)
class Encoding:
    """How a model reads spectra. A bin holds its highest (intensity / base peak) ** `power`."""

    grids: tuple[Grid, ...]
    fields: tuple[Field, ...] = ()
    power: float = 0.5
    floor: float = 0.0  # peaks below this share of the base peak are removed
    most_peaks: int = 2**62
    known_bins: Ints | None = None  # the bins that are inputs, counted across the grids; or all

    def __post_init__(self) -> None:
        known, bins = self.known_bins, self._first_bins[-1]
        if not self.grids or (known is not None and not ((known >= 0) & (known < bins)).all()):
            raise ValueError("its inputs are not among its bins")

    @property
    def field_inputs(self) -> int:
        return sum(field.width for field in self.fields)

    @property
    def inputs(self) -> int:
        bins = self._first_bins[-1] if self.known_bins is None else len(self.known_bins)
        return self.field_inputs + int(bins)

    def keeping(self, inputs: Mask) -> "Encoding":
        """The encoding with only the marked bins as inputs. Every field stays."""
        bins = np.flatnonzero(self._input_of_bin >= 0)
        return replace(self, known_bins=bins[inputs[self.field_inputs :]])

    def blocks(self, spectra: Spectra) -> Iterator[tuple[int, csr_array, Ints]]:
        """Each block's first row, its (spectra, inputs) float32 matrix, and its spectra's faults.

        A fault is an index into `reasons`; 0 is none.
        """
        for start in range(0, len(spectra), BLOCK):
            yield start, *self._encode(spectra[start : start + BLOCK])

    def _encode(self, spectra: Spectra) -> tuple[csr_array, Ints]:
        height = scale_peaks(spectra.intensity, spectra.offsets, self.floor, self.most_peaks)
        np.power(height, self.power, out=height, where=height > 0)
        grids = np.array([(g.low, g.high, g.width, g.losses) for g in self.grids], np.float64)
        offsets, inputs, values = bin_peaks(
            spectra.mz,
            height,
            spectra.offsets,
            spectra.precursor_mz,
            grids,
            self._first_bins,
            self._input_of_bin,
        )
        shape = len(spectra), self.inputs - self.field_inputs
        parts = []
        faults = np.zeros(len(spectra), np.int64)
        for fault, field in enumerate(self.fields, start=2):
            with np.errstate(over="ignore"):
                numbers = field.values(spectra).astype(np.float32)
            missing = ~np.isfinite(numbers).all(axis=1)
            faults[missing], numbers[missing] = fault, 0
            parts.append(csr_array(numbers))
        faults[np.diff(offsets) == 0] = 1
        bins = csr_array((values, inputs, offsets), shape=shape)
        return (hstack([*parts, bins], format="csr") if parts else bins), faults

    @property
    def reasons(self) -> list[str | None]:
        """Why a spectrum cannot be embedded, by its fault."""
        span = f"m/z {self.grids[0].low:.0f} to {self.grids[0].high:.0f}"
        if self.known_bins is not None:
            span += ", where its training spectra had peaks"
        needs = [f"the model needs {field.need()}" for field in self.fields]
        return [None, f"no peak in the model's range ({span})", *needs]

    @cached_property
    def _first_bins(self) -> Ints:
        return offsets_of([grid.bins for grid in self.grids])

    @cached_property
    def _input_of_bin(self) -> Ints:
        if self.known_bins is None:
            return np.arange(self._first_bins[-1])
        inputs = np.full(self._first_bins[-1], -1)
        inputs[self.known_bins] = np.arange(len(self.known_bins))
        return inputs
