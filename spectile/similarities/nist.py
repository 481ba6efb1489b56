"""The match factors of NIST MS Search, over 1,000. docs/gcms.md defines them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from spectile.arrays import Array, Floats, Ints, Singles, offsets_of, read_only, reduce_rows
from spectile.errors import InputError
from spectile.kernels import nist, search
from spectile.parameters import Tolerance
from spectile.similarities.indexed import IndexedLibrary, IndexedSimilarity, check_ragged
from spectile.similarities.peak_index import PeakIndex, Postable
from spectile.similarities.reverse import Reversible
from spectile.similarities.similarity import Alignment
from spectile.spectra import Spectra
from spectile.spectra.peaks import each_peak, keep_highest, sum_into_bins

HIGHEST_MASS = 8191
# NIST rounds m/z up only from this fraction, since hydrogen puts ions above their nominal mass.
ROUNDING_POINT = 0.649
# A library keeps its spectra's weights from each of these masses up, for queries that start there.
TAIL_CUTS = np.array([0, *range(12, 101), *range(110, 201, 10), HIGHEST_MASS])
# It also keeps this many words of each spectrum's bits side by side, to count peaks in vectors.
COLUMN_WORDS = 8

_ROOTS = np.sqrt(np.arange(nist.TOP_LEVEL + 1).clip(1))
_ROOTS_AND_INVERSES = np.column_stack((_ROOTS, 1 / _ROOTS))


def nominal(spectra: Spectra) -> Spectra:
    """The spectra at whole masses, rounded as NIST does."""
    return sum_into_bins(spectra, np.ceil(spectra.mz - ROUNDING_POINT))


def match_factors(scores: Floats) -> Ints:
    """Scores as the whole numbers that NIST shows."""
    return np.floor(1000 * scores + 0.5).clip(max=nist.TOP_LEVEL).astype(np.int64)


@dataclass(frozen=True)
class LevelLibrary:
    levels: nist.Levels
    inverse_tails: Singles  # (TAIL_CUTS, slots)
    word_columns: Array  # (COLUMN_WORDS, 2, slots)


@dataclass(frozen=True, kw_only=True)
class NistIdentity(Reversible, IndexedSimilarity):
    """The squared cosine of root intensities weighted by mass, and the ratios of neighbours.

    A pair is compared from the larger of its two lowest masses, or else from `mz_min` if given.
    """

    name: str = "nist_identity"
    mz_min: float = 0.0
    mz_max: float | None = None
    noise_threshold: float = 0.0
    max_peaks: int | None = None

    uses_ratios: ClassVar[bool] = True
    score_title = "Match factor / 1,000"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mz_max is not None and self.mz_min > self.mz_max:
            raise InputError(f"mz_min ({self.mz_min:g}) is above mz_max ({self.mz_max:g}).")

    @property
    def window(self) -> Tolerance:
        return Tolerance(0.0)

    @property
    def ceiling(self) -> float:
        return 1.0 - nist.HALF_POINT

    def cautions(self, spectra: Spectra) -> list[str]:
        if spectra.mz.max(initial=0) <= HIGHEST_MASS + ROUNDING_POINT:
            return []
        return [f"some have peaks above m/z {HIGHEST_MASS:,}, which {self.name} leaves out"]

    def leveled(self, spectra: Spectra) -> Spectra:
        """Whole masses within the range, and whole intensities from 1 to 999."""
        spectra = keep_highest(nominal(spectra), self.max_peaks)
        highest = reduce_rows(np.maximum, spectra.intensity, spectra.offsets)
        shares = spectra.intensity / each_peak(np.where(highest > 0, highest, 1), spectra)
        # The addend decides exact halves, such as 50 of 100, which division may leave just below.
        levels = np.floor(nist.TOP_LEVEL * shares + (0.5 + 1e-10))
        top = HIGHEST_MASS if self.mz_max is None else min(self.mz_max, HIGHEST_MASS)
        in_range = (spectra.mz >= max(self.mz_min, 1)) & (spectra.mz <= top)
        kept = in_range & (levels > 0) & (shares >= self.noise_threshold)
        return replace(spectra, intensity=levels).keep_peaks(kept)

    def prepare_queries(self, spectra: Spectra) -> nist.Levels:
        spectra = self.leveled(spectra)
        masses, offsets = spectra.mz.astype(np.uint16), spectra.offsets
        starts = reduce_rows(np.minimum, masses, offsets)
        if self.mz_min > 0:
            starts[:] = 0
        word_offsets = offsets_of(reduce_rows(np.maximum, masses, offsets) // nist.WORD + 1)
        block = nist.Levels(
            masses=masses,
            levels=spectra.intensity.astype(np.uint16),
            offsets=offsets,
            starts=starts,
            words=np.zeros((word_offsets[-1], 2), np.uint64),
            word_offsets=word_offsets,
            tails=np.empty(len(masses)),
            steps=np.empty(len(masses), np.float32),
        )
        nist.describe_block(block, self.uses_ratios)
        return block

    def prepare_library(self, spectra: Spectra) -> IndexedLibrary:
        block = self.prepare_queries(spectra)
        inverses = np.empty((len(spectra), len(TAIL_CUTS)), np.float32)
        nist.invert_tails(block, TAIL_CUTS, inverses)
        columns = np.zeros((COLUMN_WORDS, 2, len(spectra)), np.uint64)
        for word, column in enumerate(columns):
            slots = np.flatnonzero(np.diff(block.word_offsets) > word)
            column[:, slots] = block.words[block.word_offsets[slots] + word].T
        return IndexedLibrary(LevelLibrary(block, np.ascontiguousarray(inverses.T), columns))

    def index_arrays(self, library: IndexedLibrary) -> dict[str, Array]:
        own = {f"block_{name}": values for name, values in library.peaks.levels._asdict().items()}
        tables = {name: getattr(library.peaks, name) for name in ("inverse_tails", "word_columns")}
        return own | tables | self.indexed(library).arrays()

    def from_index_arrays(self, arrays: Mapping[str, Array], slots: int) -> IndexedLibrary:
        block = nist.Levels(*(arrays[f"block_{name}"] for name in nist.Levels._fields))
        check_ragged(block.offsets, slots, len(block.masses), HIGHEST_MASS + 1)
        check_ragged(block.word_offsets, slots, len(block.words), HIGHEST_MASS // nist.WORD + 1)
        peaks = LevelLibrary(block, arrays["inverse_tails"], arrays["word_columns"])
        shapes = peaks.inverse_tails.shape, peaks.word_columns.shape, block.starts.shape
        if shapes != ((len(TAIL_CUTS), slots), (COLUMN_WORDS, 2, slots), (slots,)):
            raise ValueError("its tables do not fit its spectra")
        return IndexedLibrary(peaks, PeakIndex.from_arrays(arrays, 1, slots))

    def scorer(self, queries: nist.Levels, library: LevelLibrary) -> nist.NistScorer:
        words = max(np.diff(side.word_offsets).max(initial=1) for side in (queries, library.levels))
        starts = int(library.levels.starts.max(initial=0)) + 1
        return nist.NistScorer(
            queries=_read_only(queries),
            library=_read_only(library.levels),
            identity=self.uses_ratios,
            unmatched=self.unmatched_share,
            roots=_ROOTS_AND_INVERSES,
            inverse_tails=read_only(library.inverse_tails),
            word_columns=read_only(library.word_columns),
            cuts=np.searchsorted(TAIL_CUTS, queries.starts),
            words=np.empty((words, 2), np.uint64),
            by_mass=np.empty((words * nist.WORD, 4)),
            steps=np.empty(words * nist.WORD, np.float32),
            query_tails=np.empty(starts),
            inverse_query_tails=np.empty(starts, np.float32),
            cosines=np.empty(len(library.levels.starts), np.float32),
            bounded=np.zeros(1, bool),
            counts=np.empty(len(library.levels.starts), np.uint64),
            links=np.empty((words, 2), np.uint64),
        )

    def build_index(self, library: LevelLibrary) -> PeakIndex:
        block = library.levels
        weights = [np.sqrt(block.levels, dtype=np.float64)]
        if self.reverse:
            weights.append(np.ones(len(block.levels)))
        peaks = Postable(block.offsets, [block.masses.astype(np.float64)], weights)
        return PeakIndex.build(peaks, 1.0, tiered=False)

    def probes(
        self, queries: nist.Levels, library: LevelLibrary, index: PeakIndex
    ) -> search.Probes:
        masses, levels = queries.masses.astype(np.float64), queries.levels.astype(np.float64)
        w = masses if self.uses_ratios else 1.0
        weights = [w * np.sqrt(levels)]
        if self.reverse:
            weights.append(w * levels * (levels > 1))
        return index.probes(Postable(queries.offsets, [masses], weights), np.zeros(len(masses)))

    def align(self, query: Spectra, reference: Spectra) -> Alignment:
        scorer = self.scorer(self.prepare_queries(query), self.prepare_library(reference).peaks)
        score = self.score_first_pair(scorer)[0]
        sides = self.leveled(query).peaks(0), self.leveled(reference).peaks(0)
        rows = np.intersect1d(sides[0][:, 0], sides[1][:, 0], return_indices=True)[1:]
        counted = np.maximum(sides[0][rows[0], 1], sides[1][rows[1], 1]) > 1
        return Alignment(*sides, np.column_stack(rows)[counted], score)


@dataclass(frozen=True, kw_only=True)
class NistSimilarity(NistIdentity):
    """The squared cosine of root intensities alone, for compounds that the library may lack."""

    name: str = "nist_similarity"
    uses_ratios = False


def _read_only(block: nist.Levels) -> nist.Levels:
    return nist.Levels(*map(read_only, block))
