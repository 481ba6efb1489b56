"""Cosine, modified cosine and neutral-loss cosine as in matchms, and the binned cosine."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import polars as pl

from spectile.arrays import Array, Floats, Ints, offsets_of, read_only, reduce_rows
from spectile.kernels import greedy, reverse, search
from spectile.kernels.instructions import LANES
from spectile.kernels.lookup import new_lookup
from spectile.kernels.sieve import new_sieve
from spectile.kernels.top_k import new_batch
from spectile.parameters import Tolerance
from spectile.similarities.indexed import IndexedLibrary, IndexedSimilarity, check_ragged
from spectile.similarities.peak_index import PeakIndex, Postable
from spectile.similarities.reverse import Reversible
from spectile.similarities.similarity import Alignment
from spectile.spectra import Spectra
from spectile.spectra.peaks import (
    each_peak,
    keep_highest,
    scale_base_peak,
    singly_charged_precursors,
    sum_into_bins,
    unit_weights,
    weigh,
    without_precursor,
)
from spectile.spectra.preprocessing import PeakChoice, run_steps, without_zeros

BINNED_MZ_LIMIT = 2000


@dataclass(frozen=True)
class WeighedLibrary:
    spectra: Spectra | None  # with weights for intensities; a stored index needs them no more
    offsets: Ints
    precursors: Floats
    by_weight: Floats  # (peaks, 2)
    tags: Array  # of those, for the sieve
    magnitude: float  # the largest m/z or precursor
    longest: int  # the most peaks of a spectrum


@dataclass(frozen=True, kw_only=True)
class GreedySimilarity(PeakChoice, Reversible, IndexedSimilarity):
    """Pairs peaks one to one, largest product first; the score is the cosine over those pairs."""

    direct: ClassVar[bool] = True  # peaks match at the same m/z
    shifted: ClassVar[bool] = False  # peaks match at the same neutral loss
    index_cost = 25  # the sieve makes most pairs cheap

    def weighed(self, spectra: Spectra) -> Spectra:
        spectra = without_precursor(spectra, self.remove_precursor)
        if len((filters := self.kernel_steps("FN")).letters):
            spectra = without_zeros(run_steps(spectra, filters))
        return weigh(keep_highest(spectra, self.max_peaks), self.mz_power, self.intensity_power)

    def unscorable(self, spectra: Spectra) -> pl.Series:
        reasons = super().unscorable(spectra)
        if self.shifted and len(missing := np.isnan(spectra.precursor_mz).nonzero()[0]):
            return reasons.scatter(missing, f"no precursor m/z, which {self.name} needs")
        return reasons

    def prepare_queries(self, spectra: Spectra) -> Spectra:
        if self.shifted and np.isnan(spectra.precursor_mz).any():
            spectra = spectra.keep_peaks(each_peak(spectra.precursor_mz, spectra) > 0)
        spectra = self.weighed(spectra)
        unit = unit_weights(spectra.intensity, spectra.offsets)
        return replace(spectra, intensity=unit).keep_peaks(unit > 0)

    def prepare_library(self, spectra: Spectra) -> IndexedLibrary:
        spectra = self.prepare_queries(spectra)
        longest, peaks = int(spectra.sizes.max(initial=0)), np.empty((len(spectra.mz), 2))
        batch = new_batch(longest + LANES)
        tags = np.zeros(len(peaks) + LANES, np.uint32)
        greedy.sort_by_weight(
            spectra.mz, spectra.intensity, spectra.offsets, self._density, batch, peaks, tags
        )
        magnitude = np.nanmax(spectra.precursor_mz, initial=spectra.mz.max(initial=0))
        ragged = spectra.offsets, spectra.precursor_mz, peaks
        return IndexedLibrary(WeighedLibrary(spectra, *ragged, tags, float(magnitude), longest))

    def index_arrays(self, library: IndexedLibrary) -> dict[str, Array]:
        names = "offsets", "precursors", "by_weight", "tags", "magnitude", "longest"
        own = {name: np.asarray(getattr(library.peaks, name)) for name in names}
        return own | self.indexed(library).arrays()

    def from_index_arrays(self, arrays: Mapping[str, Array], slots: int) -> IndexedLibrary:
        offsets, precursors = read_only(arrays["offsets"]), read_only(arrays["precursors"])
        by_weight, tags, longest = arrays["by_weight"], arrays["tags"], int(arrays["longest"])
        check_ragged(offsets, slots, len(by_weight), longest)
        if (by_weight.shape, len(precursors)) != ((len(tags) - LANES, 2), slots):
            raise ValueError("its arrays differ in length")
        magnitude = float(arrays["magnitude"])
        peaks = WeighedLibrary(None, offsets, precursors, by_weight, tags, magnitude, longest)
        axes = self.direct + self.shifted
        return IndexedLibrary(peaks, PeakIndex.from_arrays(arrays, axes, slots))

    def scorer(self, queries: Spectra, library: WeighedLibrary) -> Any:
        return self._directed(self._forward_scorer(queries, library))

    def _directed(self, forward: greedy.GreedyScorer) -> Any:
        if not self.reverse:
            return forward
        return reverse.ReverseGreedyScorer(forward, self.unmatched_weight(self.intensity_power))

    def _forward_scorer(self, queries: Spectra, library: WeighedLibrary) -> greedy.GreedyScorer:
        longest = queries.longest
        return greedy.GreedyScorer(
            query_mz=queries.mz,
            query_weights=queries.intensity,
            query_offsets=queries.offsets,
            query_precursors=queries.precursor_mz,
            peaks=library.by_weight,
            offsets=library.offsets,
            precursors=library.precursors,
            direct=self.direct,
            shifted=self.shifted,
            absolute=self.window.absolute,
            relative=self.window.relative,
            lookup=new_lookup(longest),
            sieve=new_sieve(library.tags, self._density, library.magnitude, library.longest),
            products=np.zeros(longest),
            holders=np.zeros(longest, np.int64),
            held=np.empty(longest, np.uint32),
        )

    def build_index(self, library: WeighedLibrary) -> PeakIndex:
        cell_width = max(self.window.at(200) / 4, 1e-4)
        assert library.spectra is not None
        peaks = self._postable(library.spectra, norm_power=2)
        return PeakIndex.build(peaks, cell_width, not self.reverse, library.magnitude)

    def probes(self, queries: Spectra, library: WeighedLibrary, index: PeakIndex) -> search.Probes:
        reach = self.window.at(queries.mz)
        largest = np.fmax.reduce(queries.precursor_mz, initial=index.grid.magnitude)
        peaks = self._postable(queries, norm_power=0)
        return index.probes(peaks, reach + 1e-14 * (largest + queries.mz + reach))

    def align(self, query: Spectra, reference: Spectra) -> Alignment:
        ours, theirs = self.prepare_queries(query), self.prepare_library(reference).peaks
        scorer = self._forward_scorer(ours, theirs)
        score, matches = self.score_first_pair(self._directed(scorer))
        held = scorer.held[:matches].astype(np.int64)
        pairs = np.column_stack((held, -scorer.holders[held] % greedy.SHIFTED_CLAIM))
        # A direct claim is at most 0. Without a shift, the same loss is also the same m/z.
        shifted = (scorer.holders[held] > 0) & (
            np.abs(ours.mz[held] - theirs.by_weight[pairs[:, 1], 0]) > self.window.at(ours.mz[held])
        )
        return Alignment(ours.peaks(0), theirs.by_weight, pairs, score, shifted)

    def _postable(self, spectra: Spectra, norm_power: int) -> Postable:
        """A reverse search also sums the library's squared weights that a query peak reaches."""
        keys = [spectra.mz] if self.direct else []
        if self.shifted:
            keys.append(each_peak(spectra.precursor_mz, spectra) - spectra.mz)
        weights = [spectra.intensity]
        if self.reverse:
            weights.append(spectra.intensity**norm_power)
        return Postable(spectra.offsets, keys, weights)


@dataclass(frozen=True, kw_only=True)
class Cosine(GreedySimilarity):
    """Peaks match where their m/z differ by at most the tolerance."""

    name: str = "cosine"
    tolerance: Tolerance = Tolerance(0.01)  # noqa: RUF009

    @property
    def window(self) -> Tolerance:
        return self.tolerance


@dataclass(frozen=True, kw_only=True)
class Shifting(Cosine):
    """Peaks match at the same loss from the precursor."""

    charge_aware: bool = False  # fragments are taken as singly charged, whatever the precursor

    shifted = True

    def columns(self, spectra: Spectra) -> list[str]:
        return [*super().columns(spectra), *(["charge"] if self.charge_aware else [])]

    def weighed(self, spectra: Spectra) -> Spectra:
        spectra = super().weighed(spectra)
        if not self.charge_aware:
            return spectra
        return replace(spectra, precursor_mz=singly_charged_precursors(spectra))


@dataclass(frozen=True, kw_only=True)
class ModifiedCosine(Shifting):
    """Peaks also match when shifted by the precursors' difference, if it exceeds the tolerance."""

    name: str = "modified_cosine"


@dataclass(frozen=True, kw_only=True)
class NeutralLoss(Shifting):
    """Peaks below the precursor match where their losses from it agree."""

    name: str = "neutral_loss"
    direct = False

    def weighed(self, spectra: Spectra) -> Spectra:
        spectra = super().weighed(spectra)
        return spectra.keep_peaks(spectra.mz <= each_peak(spectra.precursor_mz - 1e-9, spectra))


@dataclass(frozen=True, kw_only=True)
class Binned(GreedySimilarity):
    """The cosine of intensities summed in bins, with the precursor added as a second base peak.

    Equal bins are the only candidate pairs, so greedy matching gives the plain dot product.
    """

    name: str = "binned"
    bin_width: float = 0.25

    @property
    def window(self) -> Tolerance:
        return Tolerance(self.bin_width / 4)

    def weighed(self, spectra: Spectra) -> Spectra:
        spectra = scale_base_peak(super().weighed(spectra), 100)
        # Before the precursor is added, which must not be a spectrum's only peak.
        spectra = _with_precursor_peak(spectra.keep_peaks(spectra.mz < BINNED_MZ_LIMIT), 100)
        spectra = spectra.keep_peaks(spectra.mz < BINNED_MZ_LIMIT)
        return sum_into_bins(spectra, np.floor(spectra.mz / self.bin_width) * self.bin_width)


def _with_precursor_peak(spectra: Spectra, height: float) -> Spectra:
    """Add the peak where there is a precursor, but leave an empty spectrum empty."""
    offsets, precursors = spectra.offsets, spectra.precursor_mz
    gains = (reduce_rows(np.maximum, spectra.intensity, offsets) > 0) & ~np.isnan(precursors)
    below = (spectra.mz <= each_peak(precursors, spectra)).astype(np.int64)
    places = (offsets[:-1] + reduce_rows(np.add, below, offsets))[gains]
    return replace(
        spectra,
        mz=np.insert(spectra.mz, places, precursors[gains]),
        intensity=np.insert(spectra.intensity, places, height),
        offsets=offsets + offsets_of(gains),
    )
