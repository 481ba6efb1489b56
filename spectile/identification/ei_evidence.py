"""What a pair of EI spectra says, and a candidate beside the query's others.

Laboratories differ in the range that they scan, in how they favour high masses, and in how alike
their replicates are. So a pair is compared on the common range, at the best of three tilts, and
the model mostly sees how far a candidate stands out from the others.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from spectile.arrays import Floats, Ints, Mask, read_only, reduce_rows, row_of_each
from spectile.identification.shortlist import Shortlist
from spectile.kernels import ei_evidence as kernel
from spectile.parameters import Tolerance
from spectile.similarities.nist import nominal
from spectile.spectra import Spectra
from spectile.spectra.kinds import ACCURATE
from spectile.spectra.peaks import keep_highest, scale_base_peak
from spectile.spectra.preprocessing import centroid, without_zeros

# Hardly any scan starts higher, so a spectrum whose peaks do simply has none below.
HIGHEST_START = 90.0
# Hardly any scan ends lower. An end shows as noise that reaches it in many of the spectra.
LOWEST_END = 300.0
FEWEST_AT_END, SHARE_AT_END = 5, 0.08

# A weight is sqrt(height) x mz^MZ_POWER / (the heights nearby + QUIET)^CROWDING_POWER, which lifts
# the small, telling clusters that stand alone.
MZ_POWER, CROWDING_POWER, NEARBY, QUIET = 0.8, 0.2, 30.0, 0.02
TILT_POWER = 0.4
# It tells O from CH4, and N from CH2, at the errors of a time-of-flight instrument.
ACCURATE_TOLERANCE = 0.007
MOST_ACCURATE_PEAKS = 500

# No two measurements are taken to be nearer than this, in 1 - cosine.
LEAST_DISTANCE = 0.003
# The background is the closeness of this nearest compound, but at least that of a chance match.
BACKGROUND_RANK = 5
# A small library cannot show how many compounds resemble a query, so more are assumed.
LIBRARY_SIZES, CHANCE_COSINES = (30, 1000), (0.7, 0.6)
ACCURATE_CHANCE_COSINE = 0.5  # at accurate mass, a chance match needs the same fragment formulas
CLOSE_ENOUGH = 3.0  # a reverse cosine above about 0.95 says no more


class SpectralEvidence(NamedTuple):
    measures: Floats  # (pairs, MEASURES)
    nearest: Ints  # (candidates,) the pair of each that is closest
    inputs: pl.DataFrame  # the model's, for each candidate


def scan_starts(spectra: Spectra) -> Floats:
    """The lowest nominal mass that each spectrum is known to have been scanned at."""
    return np.minimum(np.rint(reduce_rows(np.minimum, spectra.mz, spectra.offsets)), HIGHEST_START)


def scan_end(spectra: Spectra) -> float:
    """Where the scan ended for nearly all of these spectra; inf if their peaks do not show it."""
    highest = reduce_rows(np.maximum, spectra.mz, spectra.offsets)
    if len(highest) < FEWEST_AT_END:
        return np.inf
    end = float(np.rint(np.quantile(highest, 0.95, method="higher")))
    at_end = np.sum((highest > 0.98 * end) & (highest < end + 1))
    is_shown = end >= LOWEST_END and at_end >= max(FEWEST_AT_END, SHARE_AT_END * len(highest))
    return end if is_shown else np.inf


def spectral_evidence(shortlist: Shortlist) -> SpectralEvidence:
    both_accurate = _is_accurate(shortlist.queries)[shortlist.pair_queries]
    both_accurate &= _is_accurate(shortlist.references)[shortlist.pair_slots]
    measures = _pair_measures(shortlist, both_accurate)
    nearest = best_pairs(closeness(measures), shortlist.pair_offsets)
    # The rows that were reached are spread over the library, so the last is near its end.
    size = shortlist.library_rows.max(initial=0) + 1
    chance = np.interp(np.log(size), np.log(LIBRARY_SIZES), CHANCE_COSINES)
    chances = np.where(both_accurate[nearest], ACCURATE_CHANCE_COSINE, chance)
    inputs = _model_inputs(measures[nearest], shortlist.query_rows, -np.log(1 - chances))
    return SpectralEvidence(measures, nearest, inputs)


def best_pairs(merits: Floats, offsets: Ints) -> Ints:
    """Each candidate's pair of the highest merit; of equal ones, the first."""
    return np.lexsort((-merits, row_of_each(offsets)))[offsets[:-1]]


def _pair_measures(shortlist: Shortlist, both_accurate: Mask) -> Floats:
    """(pairs, MEASURES). Two accurate spectra are compared as such, and others at nominal mass."""
    sides = shortlist.queries, shortlist.references
    rows = shortlist.pair_queries, shortlist.pair_slots
    measures = np.zeros((len(both_accurate), kernel.MEASURES))
    for accurate in np.unique(both_accurate).tolist():
        pairs = np.flatnonzero(both_accurate == accurate)
        found = np.zeros((len(pairs), kernel.MEASURES))
        queries, references = (_weighed(side, accurate) for side in sides)
        kernel.compare(
            queries, references, rows[0][pairs], rows[1][pairs], ACCURATE_TOLERANCE, found
        )
        measures[pairs] = found
    return measures


def closeness(measures: Floats, cosine: int = kernel.COSINE) -> Floats:
    """It rises by 1 as a pair's distance falls by a factor of e.

    Any two or three peaks fit something perfectly, so few matched peaks count as distance.
    """
    by_chance = 1 / measures[:, kernel.MATCHED].clip(1) ** 3
    return np.asarray(-np.log(1 - measures[:, cosine] + LEAST_DISTANCE + by_chance))


def _model_inputs(measures: Floats, query_rows: Ints, by_chance: Floats) -> pl.DataFrame:
    """From the measures of each candidate's best pair."""
    table = pl.DataFrame({"query": query_rows, "own": closeness(measures), "chance": by_chance})
    own, chance = pl.col("own"), pl.col("chance")

    ranked = own.top_k(BACKGROUND_RANK).min().over("query").clip(chance)
    background = pl.when(pl.len().over("query") >= BACKGROUND_RANK).then(ranked).otherwise(chance)
    return table.select(
        standing_out=own - background,
        lag=own.max().over("query") - own,
        reverse=closeness(measures, kernel.REVERSE).clip(max=CLOSE_ENOUGH),
        # Peaks beyond the library spectrum's show a heavier molecule, such as a homologue.
        heavier=np.sqrt(measures[:, kernel.BEYOND]),
    )


def _is_accurate(spectra: Spectra) -> Mask:
    return spectra.column("fragment_resolution").eq_missing(ACCURATE).to_numpy()


def _weighed(spectra: Spectra, accurate: bool) -> kernel.Weighed:
    spectra, end = without_zeros(spectra), scan_end(spectra)
    highest = reduce_rows(np.maximum, spectra.mz, spectra.offsets)
    starts, ends = scan_starts(spectra) - 0.5, np.where(highest < end + 1, end + 0.5, np.inf)
    if accurate:
        spectra = keep_highest(spectra, MOST_ACCURATE_PEAKS)
        spectra = without_zeros(centroid(spectra, Tolerance(ACCURATE_TOLERANCE)))
    else:
        spectra = nominal(spectra)
    spectra = scale_base_peak(spectra.keep_peaks(spectra.mz >= 1), 1.0)
    nearby = np.empty(len(spectra.mz))
    kernel.sum_nearby(spectra.mz, spectra.intensity, spectra.offsets, NEARBY, nearby)
    weights = np.sqrt(spectra.intensity) * spectra.mz**MZ_POWER / (nearby + QUIET) ** CROWDING_POWER
    arrays = spectra.mz, spectra.intensity, weights, spectra.mz**TILT_POWER, spectra.offsets
    return kernel.Weighed(*map(read_only, (*arrays, starts, ends)))
