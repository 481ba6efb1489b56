"""PyCompound's nineteen measures and their mixtures, and Li's weighted entropy similarity."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from spectile.arrays import Array, Floats, read_only
from spectile.errors import InputError, unknown_name
from spectile.kernels import aligned, measures, reverse, search
from spectile.kernels.instructions import LANES
from spectile.kernels.lookup import new_lookup
from spectile.kernels.measures import BINARY, CONTINUOUS, VALUE, Mix
from spectile.kernels.sieve import Sieve, new_sieve, tag_cells
from spectile.kernels.steps import FILTER, WEIGHT, Steps, apply_to_block
from spectile.parameters import Tolerance
from spectile.similarities import aligned_bounds as bounds
from spectile.similarities.indexed import IndexedLibrary, IndexedSimilarity, check_ragged
from spectile.similarities.peak_index import PeakIndex, Postable
from spectile.similarities.reverse import Reversible
from spectile.similarities.similarity import Alignment
from spectile.spectra import Spectra
from spectile.spectra.preprocessing import DEFAULT_ORDERS, PeakChoice, Preprocessing

BINARY_MEASURES = BINARY
MEASURES = (*CONTINUOUS, *BINARY)
# Li's weighting is step L at this threshold.
ENTROPY_WEIGHTING = PeakChoice().kernel_steps("L", entropy_threshold=3.0)
LEAST_ROOM = 1024  # peaks, so that a scorer's scratch arrays mostly serve the next block too
_ONES = np.ones(1024)
_NO_OFFSETS = read_only(np.zeros(2, np.int64))  # the column is one spectrum


@dataclass(frozen=True)
class Described:
    spectra: Spectra  # as they enter step M; none in a stored index, which needs them no more
    side: aligned.Side
    limits: Floats  # filled when the index is built
    tags: Array  # for the sieve, in a library
    magnitude: float  # the largest m/z
    longest: int  # the most peaks of a spectrum


@dataclass(frozen=True, kw_only=True)
class Aligned(Preprocessing, Reversible, IndexedSimilarity):
    """Preprocess, align the two spectra's intensities, and apply the measure of this name."""

    name: str = "aligned_cosine"
    tolerance: Tolerance = Tolerance(0.01)  # noqa: RUF009
    entropy_order: float = 0.9
    normalisation: str = "sum"
    trust_library: bool = False

    one_to_one: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mode == "hrms" and "M" not in self.letters:
            raise InputError(
                f"The order {self.order} lacks M, which accurate mass (mode hrms) needs. "
                "Add it, or set the mode to nrms."
            )

    @property
    def shares(self) -> dict[str, float]:
        """Each measure's weight."""
        return {self.name: 1.0}

    @cached_property
    def mix(self) -> Mix:
        total = sum(self.shares.values())
        cosine, shannon, tsallis, renyi, *binary = (self.shares.get(m, 0) / total for m in MEASURES)
        if abs(self.entropy_order - 1) < 1e-7:  # both tend to Shannon's measure
            shannon, tsallis, renyi = shannon + tsallis + renyi, 0.0, 0.0
        softmax = self.normalisation == "softmax"
        return Mix(
            cosine, shannon, tsallis, renyi, tuple(binary), any(binary), self.entropy_order, softmax
        )

    @cached_property
    def ceiling(self) -> float:
        return np.inf if self.mix.renyi and self.entropy_order > 1 else 1.0

    @property
    def needs_order_below_one(self) -> bool:
        return bool(self.mix.renyi)

    def details(self) -> list[str]:
        hidden = {"mode", "tolerance"}
        if self.order == DEFAULT_ORDERS[self.mode]:
            hidden.add("order")
        scale = f"accurate mass, within {self.tolerance}"
        if self.mode == "nrms":
            hidden.add("centroid_window")
            scale = "nominal mass"
        changes = self.changes().items()
        return [scale, *(f"{name} {text}" for name, text in changes if name not in hidden)]

    @cached_property
    def window(self) -> Tolerance:
        return Tolerance(0.0) if self.mode == "nrms" else self.tolerance

    def _steps(self, library: bool) -> tuple[str, Steps]:
        """The letters before M, and the steps after it."""
        letters = self.letters
        if library and self.trust_library:
            letters = letters.replace("F", "").replace("N", "")
        if self.one_to_one:
            return letters, ENTROPY_WEIGHTING
        if self.shares.keys().isdisjoint(CONTINUOUS):
            letters = letters.rstrip("WL")  # a last reweighting changes no count
        before, _, after = letters.partition("M")
        return before, self.kernel_steps(after, self.entropy_threshold)

    @cached_property
    def _steps_of_sides(self) -> tuple[tuple[str, Steps], tuple[str, Steps]]:
        return self._steps(library=False), self._steps(library=True)

    @cached_property
    def _reads_mz(self) -> bool:
        """Whether the library's steps after M read m/z."""
        later = self._steps(library=True)[1]
        limits_mz = FILTER in later.letters and (later.mz_min, later.mz_max) != (0, np.inf)
        return bool(limits_mz or (WEIGHT in later.letters and later.mz_power != 0))

    def _describe(self, spectra: Spectra, library: bool) -> Described:
        before, after = self._steps_of_sides[library]
        spectra = self.preprocess(spectra, before)
        terms, totals = np.empty((len(spectra.mz), 3)), np.empty((len(spectra), 3))
        values = spectra.intensity.copy()
        if len(after.letters):
            apply_to_block(after, spectra.mz, values, spectra.offsets)
        measures.describe_block(self.mix, values, spectra.offsets, terms, totals)
        side = aligned.Side(spectra.mz, spectra.intensity, spectra.offsets, terms, totals)
        tags, magnitude = np.zeros(len(spectra.mz) + LANES, np.uint32), 0.0
        if library:
            tag_cells(spectra.mz, self._density, tags)
            magnitude = float(spectra.mz.max(initial=0))
        limits = np.zeros((4, len(spectra) if self._has_limits else 0))
        return Described(spectra, side, limits, tags, magnitude, spectra.longest)

    @property
    def _has_limits(self) -> bool:
        return bool(self.mix.tsallis or self.mix.renyi or self.mix.any_binary)

    def prepare_queries(self, spectra: Spectra) -> Described:
        return self._describe(spectra, library=False)

    def prepare_library(self, spectra: Spectra) -> IndexedLibrary:
        return IndexedLibrary(self._describe(spectra, library=True))

    def index_arrays(self, library: IndexedLibrary) -> dict[str, Array]:
        index, peaks = self.indexed(library), library.peaks
        side = peaks.side
        if not (self.mix.tsallis or self.mix.renyi):
            side = side._replace(terms=side.terms[:, :1])
        if self.one_to_one:  # no peaks merge, so none is read again
            side = side._replace(values=side.values[:0])
        names = "limits", "tags", "magnitude", "longest"
        own = {name: np.asarray(getattr(peaks, name)) for name in names}
        return {**own, **side._asdict(), **index.arrays()}

    def from_index_arrays(self, arrays: Mapping[str, Array], slots: int) -> IndexedLibrary:
        mz, values, offsets = (read_only(arrays[name]) for name in ("mz", "values", "offsets"))
        side = aligned.Side(mz, values, offsets, arrays["terms"], arrays["totals"])
        limits, tags, longest = arrays["limits"], arrays["tags"], int(arrays["longest"])
        check_ragged(offsets, slots, len(mz), longest)
        if not (
            len(mz) == len(tags) - LANES
            and len(values) == (0 if self.one_to_one else len(mz))
            and side.terms.shape == (len(mz), 3 if self.mix.tsallis or self.mix.renyi else 1)
            and side.totals.shape == (slots, 3)
            and limits.shape == (4, slots if self._has_limits else 0)
        ):
            raise ValueError("its arrays differ in length")
        magnitude = float(arrays["magnitude"])
        peaks = Described(Spectra.from_peaks([]), side, limits, tags, magnitude, longest)
        return IndexedLibrary(peaks, PeakIndex.from_arrays(arrays, 1, slots))

    def scorer(self, queries: Described, library: Described) -> Any:
        return self._directed(self._forward_scorer(queries, library))

    def rebound(self, scorer: Any, queries: Described, library: Described) -> Any:
        if type(scorer) is not aligned.AlignedScorer or len(scorer.pairs) <= library.longest:
            return self.scorer(queries, library)
        sieve = Sieve(library.tags, self._density, library.magnitude, *scorer.sieve[3:])
        return scorer._replace(library=library.side, limits=library.limits, sieve=sieve)

    def _directed(self, forward: aligned.AlignedScorer) -> Any:
        if not self.reverse:
            return forward
        unmatched, longest = self.unmatched_weight(self.intensity_power), len(forward.ones)
        squared_share = unmatched**2 if self.mix.cosine == 1 else unmatched
        return reverse.ReverseAlignedScorer(
            forward=forward,
            unmatched=unmatched,
            unmatched_count=self.unmatched_share,
            squared_share=squared_share if bounds.bounds_reverse(self.mix) else np.nan,
            terms=np.empty((longest, 3)),
            totals=np.empty(3),
            holders=np.full(longest, -1),
            held=np.empty(longest, np.int64),
        )

    def _forward_scorer(self, queries: Described, library: Described) -> aligned.AlignedScorer:
        room, longest = max(library.longest, LEAST_ROOM), queries.longest
        return aligned.AlignedScorer(
            queries=queries.side,
            library=library.side,
            limits=library.limits,
            mix=self.mix,
            later_steps=self._steps_of_sides[True][1],
            reads_mz=self._reads_mz,
            one_to_one=self.one_to_one,
            absolute=self.window.absolute,
            relative=self.window.relative,
            lookup=new_lookup(longest),
            sieve=new_sieve(library.tags, self._density, library.magnitude, room),
            ones=_ONES[:longest] if longest <= len(_ONES) else np.ones(longest),
            pairs=np.empty((room + 1, 2), np.int64),
            column=aligned.Side(
                np.empty(room),
                np.empty(room),
                _NO_OFFSETS,
                np.empty((room, 3)),
                np.empty((1, 3)),
            ),
        )

    def _envelope(self, library: Described) -> bounds.Envelope:
        spectra, mix, later = library.spectra, self.mix, self._steps(library=True)[1]
        values = library.side.terms[:, VALUE]
        if self.mode == "nrms" or self.one_to_one:
            return bounds.merging_envelope(values, spectra.offsets, None)
        # Where a merged peak weighs more than its parts, merging needs the wider envelope.
        steep = bool((mix.tsallis and mix.order > 2) or (mix.renyi and mix.order > 1))
        if len(later.letters) or mix.softmax or (steep and mix.order > 2):
            return bounds.stepped_envelope(spectra, self.window, later, mix.softmax, steep)
        chains = bounds.find_chains(spectra, self.window)
        return bounds.merging_envelope(values, spectra.offsets, chains)

    def build_index(self, library: Described) -> PeakIndex:
        envelope, mix = self._envelope(library), self.mix
        if mix.tsallis or mix.renyi:
            library.limits[[aligned.LEAST_POWERS, aligned.MOST_POWERS]] = envelope.total(mix.order)
        if mix.any_binary:
            library.limits[[aligned.FEWEST, aligned.MOST]] = envelope.total(0)
        spectra = library.spectra
        weights = bounds.channels(mix, envelope, True)
        if self.reverse:
            weights = bounds.reverse_channels(
                mix, weights, bounds.find_chains(spectra, self.window)
            )
        peaks = Postable(spectra.offsets, [spectra.mz], weights)
        cell_width = 0.5 if self.mode == "nrms" else max(self.window.at(200) / 6, 1e-4)
        return PeakIndex.build(peaks, cell_width, tiered=False)

    def probes(self, queries: Described, library: Described, index: PeakIndex) -> search.Probes:
        spectra = queries.spectra
        envelope = bounds.merging_envelope(queries.side.terms[:, VALUE], spectra.offsets, None)
        weights = bounds.channels(self.mix, envelope, False)
        if self.reverse:
            weights = [weights[0], np.ones(len(spectra.mz))]
        peaks = Postable(spectra.offsets, [spectra.mz], weights)
        return index.probes(peaks, bounds.reach_of(spectra, self.window))

    def align(self, query: Spectra, reference: Spectra) -> Alignment:
        ours, theirs = self.prepare_queries(query), self.prepare_library(reference).peaks
        # Always building the column leaves it in the scorer's scratch arrays.
        scorer = self._forward_scorer(ours, theirs)._replace(reads_mz=True)
        scorer.column.mz[:] = np.nan
        score = self.score_first_pair(self._directed(scorer))[0]
        mz, values = theirs.spectra.mz, theirs.side.terms[:, VALUE]
        if built := int(np.isfinite(scorer.column.mz).sum()):
            mz = self._measured(scorer.column.mz[:built], theirs.spectra)
            values = scorer.column.terms[:built, VALUE]
        own, listed = ours.side.terms[:, VALUE], scorer.pairs[: np.argmax(scorer.pairs[:, 0] < 0)]
        pairs = [(peak, row) for row, peak in listed if min(own[peak], values[row]) >= 0]
        return Alignment(
            np.column_stack((ours.spectra.mz, own.clip(0))),
            np.column_stack((mz, values.clip(0))),
            np.array(pairs, np.int64).reshape(-1, 2),
            score,
        )

    def _measured(self, column: Floats, reference: Spectra) -> Floats:
        """The library's own m/z for a column in which step M has put the query's.

        Where M merged several peaks, the highest stands for them.
        """
        if len(column) == len(reference.mz):
            return reference.mz
        measured = column.copy()
        for row in np.flatnonzero(~np.isin(column, reference.mz)):
            is_near = np.abs(reference.mz - column[row]) <= self.window.at(column[row])
            measured[row] = reference.mz[np.argmax(reference.intensity * is_near)]
        return measured


@dataclass(frozen=True, kw_only=True)
class Mixture(Aligned):
    """A weighted mean of any of the nineteen measures."""

    name: str = "mixture"
    weights: tuple[tuple[str, float], ...] = tuple((name, 0.25) for name in CONTINUOUS)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.shares.keys() - set(MEASURES):
            raise unknown_name("measure in the weights", name, MEASURES)
        if self.ceiling > 1:
            raise InputError(
                f"With entropy_order {self.entropy_order:g}, above 1, renyi is unbounded and "
                "cannot join a mixture. Lower entropy_order, or give weights without renyi."
            )

    @property
    def shares(self) -> dict[str, float]:
        return dict(self.weights)


@dataclass(frozen=True, kw_only=True)
class Entropy(Aligned):
    """Li and Fiehn's weighted entropy similarity, as in ms_entropy. Peaks match one to one.

    Steps run only if asked for, and all of them before the weighting and the matching.
    """

    name: str = "entropy"
    centroid_window: Tolerance | None = None

    one_to_one = True

    @property
    def shares(self) -> dict[str, float]:
        return {"shannon": 1.0}
