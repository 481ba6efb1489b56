"""The peaks of profile spectra, which trace each peak's shape with a point every small step."""

import math

from spectile.arrays import Floats, Ints
from spectile.kernels.compiler import lean_kernel, subroutine

_GAP = 1.8  # a step this many times the one beside it is a stretch of points that were left out
_VALLEY = 0.7  # a dip parts two peaks if it falls below this share of the lower one
_FLANK = 2  # points on either side of the top of a bell


@subroutine
def _is_gap(mz: Floats, point: int, start: int, stop: int, longest_step: float) -> bool:
    """Whether points are missing between this one and the one before it."""
    step = mz[point] - mz[point - 1]
    if step > longest_step:
        return True
    before = mz[point - 1] - mz[point - 2] if point - 2 >= start else 0.0
    after = mz[point + 1] - mz[point] if point + 1 < stop else 0.0
    return bool(0 < _GAP * before < step or 0 < _GAP * after < step)


@subroutine
def _extent(
    mz: Floats, intensity: Floats, first: int, start: int, stop: int, longest_step: float
) -> tuple[int, int]:
    """The highest point of the peak that begins at `first`, and the point after its last."""
    top = valley = first
    for point in range(first + 1, stop):
        if _is_gap(mz, point, start, stop, longest_step):
            return top, point
        lower = min(intensity[top], intensity[point])
        if valley > top and lower > 0 and intensity[valley] <= _VALLEY * lower:
            return top, valley + 1
        if intensity[point] > intensity[top]:
            top = valley = point
        elif intensity[point] <= intensity[valley]:
            valley = point
    return top, stop


@subroutine
def _height(left: float, top: float, right: float) -> float:
    """The height of the Gaussian through three even points, whose summit lies between them."""
    if min(left, right) <= 0.01 * top or left + right >= 2 * top:
        return top
    low, high = math.log(left / top), math.log(right / top)
    return top * math.exp(-((low - high) ** 2) / (8 * (low + high)))


@lean_kernel
def pick_peaks(
    mz: Floats,
    intensity: Floats,
    offsets: Ints,
    longest_step: float,
    centres: Floats,
    heights: Floats,
    bell_shares: Floats,
) -> None:
    """Write each peak's centre and height at the place of its highest point.

    The centre is the mean m/z weighted by squared intensity, which tails and noise hardly move.
    `bell_shares` gets the share of each spectrum's squared intensity that lies in peaks with
    points on both flanks: near 1 for a profile, and near 0 for centroids.
    """
    for row in range(len(offsets) - 1):
        start, stop = offsets[row], offsets[row + 1]
        total = in_bells = 0.0
        first = start
        while first < stop:
            top, end = _extent(mz, intensity, first, start, stop, longest_step)
            weight = moment = 0.0
            for point in range(first, end):
                weight += intensity[point] ** 2
                moment += intensity[point] ** 2 * (mz[point] - mz[top])
            if weight > 0:
                centres[top], heights[top] = mz[top] + moment / weight, intensity[top]
                flank = min(top - first, end - 1 - top)
                if flank > 0:
                    heights[top] = _height(intensity[top - 1], intensity[top], intensity[top + 1])
                if flank >= _FLANK:
                    in_bells += weight
            total += weight
            first = end
        bell_shares[row] = in_bells / total if total > 0 else 0.0
