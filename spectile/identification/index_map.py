"""The map from the queries' retention indices to a library's, fitted to the run's own matches.

Scales differ (alkanes, FAMEs, Fiehn's), and so do columns. The map absorbs what is systematic, and
its scatter says how much a remaining difference means: much on one phase, little across two.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spectile.arrays import Floats

FEWEST_ANCHORS = 5
MOST_ANCHORS = 2000
ANCHORS_A_BEND, MOST_BENDS = 30, 3
# Columns disagree more on some stretches, such as that of the disaccharides. There the scatter is
# this quantile of the misses of so many neighbouring anchors.
LOCAL_ANCHORS, LOCAL_QUANTILE = 21, 0.7
# These are in alkane units. Fiehn's scale has about 360 to one of those.
LEAST_SCATTER = 3.0
ASSUMED_SCATTER, ASSUMED_REACH = 10.0, 30.0
LOOK_ALIKE_SPREAD = 50.0  # between a compound and the others whose spectra resemble its own
FIEHN_UNIT, LOWEST_FIEHN_INDEX = 360.0, 20_000.0
# The chance that a true compound's index says nothing: it is wrong, or of another derivative.
FITTED_DOUBT, ASSUMED_DOUBT = 0.03, 0.5
_MAD_TO_SIGMA = 1.4826


@dataclass(frozen=True, eq=False)
class IndexMap:
    """A line that may bend at `knots`, on query indices less `centre` over `width`."""

    centre: float
    width: float
    knots: Floats
    coefficients: Floats
    covariance: Floats  # of the coefficients, over the scatter squared
    scatter: float  # of the anchors about the line, in the library's units
    local_scatters: Floats  # (places, 2): a query index, rising, and the scatter there
    unit: float  # the library's units to an alkane unit
    anchors: int  # 0 if the two scales are only assumed to be one

    def __call__(self, indices: Floats) -> Floats:
        """Query indices on the library's scale."""
        return self._basis(indices) @ self.coefficients

    def log_odds(self, indices: Floats, differences: Floats, extrapolated: Floats) -> Floats:
        """How much likelier each difference is for the true compound than for a look-alike.

        An index counts less far from the anchors, and where it is `extrapolated` (1, else 0).
        """
        basis = self._basis(indices)
        leverage = np.sum((basis @ self.covariance) * basis, axis=1)
        scatter = np.interp(indices, *self.local_scatters.T) * np.sqrt(1 + leverage)
        scatter = np.hypot(scatter, extrapolated * ASSUMED_REACH * self.unit)
        spread = np.hypot(LOOK_ALIKE_SPREAD * self.unit, 2 * scatter)
        # Student's t with 2 degrees of freedom, over a Cauchy distribution.
        true = 1 / scatter / (2 + (differences / scatter) ** 2) ** 1.5
        alike = 1 / (np.pi * spread) / (1 + (differences / spread) ** 2)
        doubt = FITTED_DOUBT if self.anchors else ASSUMED_DOUBT
        return np.asarray(np.log(doubt + (1 - doubt) * true / alike))

    def describe(self) -> str:
        if not self.anchors:
            return (
                "too few confident matches have both to fit a map between the scales. They are "
                "taken to be one scale, on which a close index counts for a candidate, and a far "
                "one only a little against it"
            )
        ends = self.centre + self.width * np.array([-1.0, 1.0])
        low, high = self(ends)
        words = (
            f"by {self.anchors:,} confident matches, the queries' {ends[0]:.0f} is the library's "
            f"{low:.0f}, and {ends[1]:.0f} is {high:.0f}, with a scatter of {self.scatter:.0f}"
        )
        if self.scatter > ASSUMED_REACH * self.unit:
            return f"{words}. That is wide, as for another column phase, so indices count little"
        return words

    def _basis(self, indices: Floats) -> Floats:
        return _basis((indices - self.centre) / self.width, self.knots)


def fit_map(queries: Floats, library: Floats, typical_index: float) -> IndexMap | None:
    """From the indices of confident matches, up to half of which may be wrong.

    None if they show that the indices cannot be used. `typical_index` tells the library's scale.
    """
    unit = FIEHN_UNIT if typical_index > LOWEST_FIEHN_INDEX else 1.0
    if len(np.unique(queries)) < FEWEST_ANCHORS:
        if len(queries) > 1 and np.median(np.abs(queries - library)) > ASSUMED_REACH * unit:
            return None
        return _identity(unit)
    anchors, step = len(queries), len(queries) // MOST_ANCHORS + 1
    queries, library = queries[::step], library[::step]
    low, high = np.quantile(np.unique(queries), [0.1, 0.9])
    centre, width = (low + high) / 2, (high - low) / 2
    places = (queries - centre) / width
    slope = _repeated_median_slope(places, library)
    if slope <= 0:
        return None
    residuals = library - slope * places
    residuals -= np.median(residuals)
    bends = min(len(queries) // ANCHORS_A_BEND, MOST_BENDS)
    knots = np.quantile(places, np.linspace(0, 1, bends + 2)[1:-1])
    basis = _basis(places, knots)
    # The fit takes up as many residuals as it has coefficients.
    correction = _MAD_TO_SIGMA * len(queries) / (len(queries) - basis.shape[1])
    for _ in range(20):
        scatter = max(correction * np.median(np.abs(residuals)), LEAST_SCATTER * unit)
        weights = 1 / (1 + (residuals / scatter) ** 2 / 3) ** 2
        covariance = np.linalg.pinv(basis.T @ (weights[:, None] * basis))
        coefficients = covariance @ (basis.T @ (weights * library))
        residuals = library - basis @ coefficients
    local = _local_scatters(queries, np.abs(residuals), scatter)
    return IndexMap(
        centre, width, knots, coefficients, covariance, float(scatter), local, unit, anchors
    )


def _identity(unit: float) -> IndexMap:
    line, scatter = np.array([0.0, 1.0]), ASSUMED_SCATTER * unit
    everywhere = np.array([[0.0, scatter]])
    return IndexMap(0.0, 1.0, np.empty(0), line, np.zeros((2, 2)), scatter, everywhere, unit, 0)


def _local_scatters(indices: Floats, misses: Floats, least: float) -> Floats:
    order, size = np.argsort(indices, kind="stable"), min(LOCAL_ANCHORS, len(indices))
    places = np.median(sliding_window_view(indices[order], size), axis=1)
    scatters = np.quantile(sliding_window_view(misses[order], size), LOCAL_QUANTILE, axis=1)
    return np.column_stack((places, scatters.clip(least)))


def _basis(places: Floats, knots: Floats) -> Floats:
    return np.column_stack((np.ones(len(places)), places, (places[:, None] - knots).clip(0)))


def _repeated_median_slope(x: Floats, y: Floats) -> float:
    """Siegel's. SciPy has it, but takes a second to import."""
    run = x[:, None] - x
    slopes = (y[:, None] - y) / np.where(run == 0, np.nan, run)
    return float(np.median(np.nanmedian(slopes, axis=1)))
