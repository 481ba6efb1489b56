"""The preprocessing steps F, W, L, N and C. They work in place; a removed peak is left at 0."""

from typing import NamedTuple

import numpy as np

from spectile.arrays import Array, Floats, Ints
from spectile.kernels.compiler import inlined, lean_kernel, subroutine
from spectile.kernels.top_k import Batch, sort_batch

FILTER, WEIGHT, LOW_ENTROPY, NOISE = b"FWLN"


class Steps(NamedTuple):
    letters: Array  # uint8: the steps, in order
    mz_min: float
    mz_max: float
    intensity_min: float
    intensity_max: float
    mz_power: float
    intensity_power: float
    entropy_threshold: float
    noise_threshold: float


@inlined
def largest_of(values: Floats) -> float:
    largest = 0.0
    for peak in range(len(values)):
        largest = max(largest, values[peak])
    return largest


@subroutine
def scale_to_sum_one(values: Floats) -> None:
    largest, total = largest_of(values), 0.0
    if largest == 0:
        return
    shrink = 2.0**-64 if largest > 1e250 else 1.0  # exact, and keeps the sum finite
    for peak in range(len(values)):
        total += values[peak] * shrink
    for peak in range(len(values)):
        values[peak] = values[peak] * shrink / total


@inlined
def _weigh(steps: Steps, mz: Floats, values: Floats) -> None:
    finite = True
    for peak in range(len(values)):
        if values[peak] > 0:
            if steps.intensity_power != 1:
                values[peak] = values[peak] ** steps.intensity_power
            if steps.mz_power != 0:
                values[peak] *= mz[peak] ** steps.mz_power
            finite &= values[peak] < np.inf
    for peak in range(0 if finite else len(values)):  # a spectrum that overflows is empty
        values[peak] = 0


@inlined
def _lift_low_entropy(threshold: float, values: Floats) -> None:
    scale_to_sum_one(values)
    entropy = 0.0
    for peak in range(len(values)):
        if values[peak] > 0:
            entropy -= values[peak] * np.log(values[peak])
    if 0 < entropy < threshold:
        for peak in range(len(values)):
            values[peak] = values[peak] ** ((1 + entropy) / (1 + threshold))


@subroutine
def apply_steps(steps: Steps, mz: Floats, values: Floats) -> None:
    """One spectrum, or one column of an aligned pair."""
    for letter in steps.letters:
        if letter == FILTER:
            for peak in range(len(values)):
                in_range = steps.mz_min <= mz[peak] <= steps.mz_max
                if not (in_range and steps.intensity_min <= values[peak] <= steps.intensity_max):
                    values[peak] = 0
        elif letter == WEIGHT:
            _weigh(steps, mz, values)
        elif letter == LOW_ENTROPY:
            _lift_low_entropy(steps.entropy_threshold, values)
        else:
            level = steps.noise_threshold * largest_of(values)
            for peak in range(len(values)):
                values[peak] = values[peak] if values[peak] >= level else 0


@lean_kernel
def apply_to_block(steps: Steps, mz: Floats, values: Floats, offsets: Ints) -> None:
    for row in range(len(offsets) - 1):
        span = slice(offsets[row], offsets[row + 1])
        apply_steps(steps, mz[span], values[span])


@subroutine
def _centroid_run(
    mz: Floats, values: Floats, absolute: float, relative: float, batch: Batch
) -> None:
    """A consumed peak's value is 0 and a centroid's is negative, until all are made."""
    for peak in range(len(mz)):
        batch.rows[peak], batch.scores[peak] = peak, values[peak]
    sort_batch(batch, len(mz))
    for seed in batch.rows[: len(mz)]:
        if values[seed] > 0:
            centre, window = mz[seed], absolute + relative * mz[seed]
            first, total, moment = seed, 0.0, 0.0
            while first > 0 and values[first - 1] > 0 and centre - mz[first - 1] <= window:
                first -= 1
            for peak in range(first, len(mz)):
                if values[peak] <= 0 or mz[peak] - centre > window:
                    break
                total += values[peak]
                moment += mz[peak] * values[peak]
                values[peak] = 0
            if moment < np.inf and total < np.inf:
                mz[seed], values[seed] = moment / total, -total
    for peak in range(len(mz)):
        values[peak] = abs(values[peak])


@lean_kernel
def centroid_block(
    mz: Floats,
    values: Floats,
    offsets: Ints,
    absolute: float,
    relative: float,
    batch: Batch,
) -> None:
    """Step C on peaks that are all above 0. `batch` has room for any spectrum."""
    for row in range(len(offsets) - 1):
        start, stop = offsets[row], offsets[row + 1]
        crowded = False
        for peak in range(start + 1, stop):
            crowded |= mz[peak] - mz[peak - 1] <= absolute + relative * mz[peak]
        # No seed reaches across a gap wider than the window, so the runs between are independent.
        for end in range(start + 1, stop + 1 if crowded else 0):
            if end == stop or mz[end] - mz[end - 1] > absolute + relative * mz[end]:
                run = slice(start, end)
                _centroid_run(mz[run], values[run], absolute, relative, batch)
                start = end
