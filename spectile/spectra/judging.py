"""Judge each spectrum by its fields, its peaks and the other spectra of its file.

Matching a unit-resolution spectrum as accurate loses nearly every hit, while the opposite mistake
loses a few. So a doubtful spectrum counts as unit resolution, and as of unknown kind.
docs/matching.md gives the rules in words.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from spectile.arrays import Array, Floats, Ints, Mask
from spectile.kernels.resolution import Evidence, gather_evidence
from spectile.spectra import Spectra, kind_marks
from spectile.spectra.kinds import (
    ABSENT,
    EI,
    KIND_VALUES,
    MSMS,
    SORTS,
    UNKNOWN,
    coded,
    codes_of_few,
    places_in,
)

MOST = 0.5
NEARLY_ALL = 0.9
# The shares of impossible mass defects that mark one spectrum, or a whole file, as unit resolution.
IMPOSSIBLE_IN_SPECTRUM = 0.4
IMPOSSIBLE_IN_FILE = 0.15
# Noise lies anywhere. A quadrupole's peaks miss the exact mass, but stay near the whole one.
MOST_BETWEEN = 0.12
# The share of peaks that lie 1 above another in a file of EI spectra: unit resolution, accurate.
RUNS_IN_FILE = 0.35, 0.45
SAME_ION = 0.004  # Da between an accurate precursor and its own peak
QUANTIFIER_GAP = 0.02  # Da between a "precursor" that was copied from a peak and that peak

_SHAPE = tuple(map(len, KIND_VALUES.values()))
_SORT_TABLE = pl.DataFrame(SORTS, dict.fromkeys(KIND_VALUES, pl.String), orient="row")
_SORT_ROWS = [row.get_columns() for row in _SORT_TABLE.iter_slices(1)]


def judged(spectra: Spectra) -> Spectra:
    """The spectra with KIND_COLUMNS filled. A valid value that is already there is kept."""
    if codes_of_few(spectra):
        return spectra
    metadata, columns = spectra.metadata, set(spectra.metadata.columns)
    given = {
        name: places_in(metadata[name], values)
        for name, values in KIND_VALUES.items()
        if name in columns
    }
    if len(given) == len(KIND_VALUES) and all((places >= 0).all() for places in given.values()):
        return spectra
    case = _Case.of(spectra)

    def settled(name: str, found: Array) -> Ints:
        return np.where(given[name] >= 0, given[name], found) if name in given else found * 1

    is_unit = case.has_unit_fragments()
    kinds = settled("spectrum_kind", case.kinds(is_unit))
    is_unit |= (kinds == _kind(EI)) & ~case.is_shown_accurate()
    fragments = settled("fragment_resolution", is_unit)
    precursors = settled("precursor_resolution", case.has_unit_precursor(fragments == 1))
    precursors[~case.has_precursor] = KIND_VALUES["precursor_resolution"].index(ABSENT)
    codes = np.ravel_multi_index((kinds, fragments, precursors), _SHAPE)
    # One query a call is common, and gathering would double its cost.
    added = _SORT_ROWS[codes[0]] if len(codes) == 1 else _SORT_TABLE[codes].get_columns()
    return replace(spectra, metadata=(metadata.drop(given) if given else metadata).hstack(added))


def _kind(name: str) -> int:
    return KIND_VALUES["spectrum_kind"].index(name)


@dataclass(frozen=True)
class _Case:
    """All that is known of some spectra."""

    seen: Evidence
    marks: Ints
    sizes: Ints
    has_precursor: Mask
    files: Ints  # a number for each spectrum's file

    @classmethod
    def of(cls, spectra: Spectra) -> "_Case":
        count, metadata = len(spectra), spectra.metadata
        charges, files = np.ones(count), np.zeros(count, np.int64)
        if "charge" in metadata.columns:
            charges = coded(metadata["charge"], _charge_size, 1).astype(float)
        if "file" in metadata.columns:
            numbers: dict[str, int] = {}
            files = coded(metadata["file"], lambda file: numbers.setdefault(file, len(numbers) + 1))
        seen = Evidence(*np.zeros((len(Evidence._fields), count)))
        arrays = spectra.mz, spectra.intensity, spectra.offsets, spectra.precursor_mz
        gather_evidence(*arrays, charges, seen)
        has_precursor = seen.precursor_decimals > 0
        return cls(seen, kind_marks.marks_of(spectra), spectra.sizes, has_precursor, files)

    def marked(self, marks: int) -> Mask:
        return np.asarray(self.marks & marks > 0)

    def in_file(self, values: Array, among: Mask, doubt: int = 0) -> Floats:
        """For each spectrum, the mean of `values` over those of its file that are `among`.

        `doubt` adds so many zeros, so that a few odd spectra do not pass for a whole file.
        """
        counts = np.bincount(self.files, among) + doubt
        return np.asarray(np.bincount(self.files, values * among) / counts.clip(1))[self.files]

    def has_unit_fragments(self) -> Mask:
        seen, marked = self.seen, self.marked
        accurate_analyser = marked(kind_marks.ACCURATE_ANALYSER)
        unit_analyser = marked(kind_marks.UNIT_ANALYSER) & ~marked(
            kind_marks.ACCURATE_ANALYSER | kind_marks.HYBRID | kind_marks.SCAN_IS_ACCURATE
        )
        # A few accurate values can end in zeros by chance, so those go with the file's others.
        rounded = (seen.on_twentieth >= NEARLY_ALL) | (
            (seen.on_hundredth == 1) & ~accurate_analyser
        )
        by_digits = (seen.on_whole >= NEARLY_ALL) | (
            rounded & ((self.sizes >= 4) | (self.in_file(rounded, self.sizes > 0) > MOST))
        )
        certain = by_digits | unit_analyser | marked(kind_marks.SCAN_IS_UNIT)
        # Only the mass defects can tell an ion trap's many digits from accurate ones.
        doubtful = ~(certain | accurate_analyser | marked(kind_marks.SCAN_IS_ACCURATE))
        is_off, is_noise = seen.impossible > IMPOSSIBLE_IN_FILE, seen.between > MOST_BETWEEN
        is_resolved = (seen.doublets > 0) | (seen.precursor_gap < SAME_ION)
        voters = doubtful & (seen.telling >= 3)
        can_be_noise = self.in_file(is_resolved, voters) > 0.1
        file_is_off = self.in_file(is_off & ~(is_noise & can_be_noise), voters, doubt=6) > 1 / 3
        alone_is_off = (seen.impossible > IMPOSSIBLE_IN_SPECTRUM) & (seen.telling >= 8) & ~is_noise
        alone_is_off |= is_off & (seen.precursor_decimals == 1)
        return np.asarray(certain | (doubtful & (file_is_off | (alone_is_off & ~is_resolved))))

    def is_shown_accurate(self) -> Mask:
        """Most EI spectra come from quadrupoles, so digits alone do not make one accurate."""
        by_fields = self.marked(kind_marks.ACCURATE_ANALYSER | kind_marks.SCAN_IS_ACCURATE)
        return by_fields | (self.in_file(self.seen.doublets > 0, self.seen.telling >= 10) > 0.1)

    def kinds(self, is_unit: Mask) -> Ints:
        seen, marked, has_precursor = self.seen, self.marked, self.has_precursor
        says_ei, says_soft = marked(kind_marks.SAYS_EI), marked(kind_marks.SAYS_SOFT)
        like_msms = marked(kind_marks.SUGGESTS_MSMS)
        # Feature finders write a GC spectrum's quantifier ion where the precursor belongs.
        is_quantifier = (seen.precursor_gap < QUANTIFIER_GAP) & (seen.above > 0.05)
        unsaid = has_precursor & ~marked(
            kind_marks.SAYS_EI | kind_marks.SAYS_SOFT | kind_marks.HAS_ADDUCT
        )
        # Noise lies above the precursor in some accurate spectra, so one of those proves nothing.
        shares = (self.in_file(is_quantifier, unsaid, doubt) for doubt in (0, 2))
        false_precursor = np.where(seen.on_twentieth >= NEARLY_ALL, *shares) > MOST
        false_precursor |= is_quantifier & is_unit & (seen.above > 0.3) & (self.sizes >= 10)
        false_precursor &= unsaid
        like_gc = marked(kind_marks.SUGGESTS_GC) & ~(like_msms & has_precursor)
        # Without any such field, EI shows in rounded m/z or in runs of peaks at every mass.
        bare = ~has_precursor & ~like_msms
        has_runs = self.in_file(seen.adjacent, bare & (self.sizes >= 10)) > np.where(
            is_unit, *RUNS_IN_FILE
        )
        like_ei = bare & (has_runs | (is_unit & (seen.on_twentieth >= NEARLY_ALL)))
        # Unless most of the file's others of that resolution have a precursor.
        others = (self.in_file(has_precursor & ~says_ei, among) for among in (is_unit, ~is_unit))
        like_ei &= np.where(is_unit, *others) <= MOST
        is_ei = says_ei | (~says_soft & (false_precursor | like_gc | like_ei))
        # Some EI libraries give the molecular ion as a precursor, and say no more.
        is_msms = says_soft | like_msms | (has_precursor & ~is_unit)
        return np.where(is_ei, _kind(EI), np.where(is_msms, _kind(MSMS), _kind(UNKNOWN)))

    def has_unit_precursor(self, unit_fragments: Mask) -> Mask:
        seen, marked = self.seen, self.marked
        decimals = seen.precursor_decimals
        short = self.has_precursor & (decimals < 3)
        # With accurate fragments, a precursor is doubted only for its digits.
        file_is_short = self.in_file(short, self.has_precursor & ~unit_fragments) > MOST
        rounded = (decimals == 1) | (short & file_is_short)
        rounded &= seen.precursor_gap >= SAME_ION
        # With others it must be calculated, or come from another analyser's survey scan.
        long = unit_fragments & (decimals == 3)
        many = np.bincount(self.files, long)[self.files] >= 30
        all_possible = many & (self.in_file(seen.precursor_impossible, long) < 0.01)
        other_analyser = marked(kind_marks.HYBRID | kind_marks.ACCURATE_ANALYSER) | (
            all_possible & ~marked(kind_marks.UNIT_ANALYSER)
        )
        trusted = long & (marked(kind_marks.HAS_COMPOUND) | other_analyser)
        trusted &= seen.precursor_impossible == 0
        return np.asarray(np.where(unit_fragments, ~trusted, rounded))


def _charge_size(charge: object) -> int:
    text = str(charge).strip("+- ").removesuffix(".0")
    return max(int(text), 1) if text.isdecimal() else 1
