"""Weights whose products bound the aligned measures, whatever step M does to a library spectrum.

M moves a library peak to its query peak's m/z, and sums those that reach the same one. Only peaks
of one *chain*, a run with gaps of at most two tolerances, can be summed.
"""

from dataclasses import dataclass, replace

import numpy as np

from spectile.arrays import Array, Floats, Ints, Mask, reduce_rows
from spectile.kernels import steps as kernels
from spectile.kernels.measures import Mix
from spectile.parameters import Tolerance
from spectile.spectra import Spectra

ROUNDING = 1e-9


@dataclass(frozen=True)
class Envelope:
    """Two normalised versions of each spectrum that enclose its column of any aligned table.

    A row is at most the sum of its peaks' `upper`. The sums of powers that a measure needs, and the
    count of the rows, lie between those of `upper` and `lower`. An absent peak is -1.
    """

    upper: Floats
    offsets: Ints
    lower: Floats
    lower_offsets: Ints
    stretch: Floats | float = 1.0  # for each peak: what brings `lower` to the scale of `upper`

    def total(self, power: float) -> tuple[Floats, Floats]:
        """The least and the most that the sum of the rows to this power can be."""
        one, other = (
            reduce_rows(np.add, np.where(values < 0, 0, np.abs(values) ** power), offsets)
            for values, offsets in ((self.upper, self.offsets), (self.lower, self.lower_offsets))
        )
        return np.minimum(one, other), np.maximum(one, other)


def reach_of(spectra: Spectra, tolerance: Tolerance) -> Floats:
    """How far from each library peak its query peak can be."""
    return np.asarray(tolerance.at(spectra.mz) / (1 - tolerance.relative) + 1e-14 * spectra.mz)


def find_chains(spectra: Spectra, tolerance: Tolerance) -> Ints:
    """The offsets of the chains among the peaks."""
    first = np.ones(len(spectra.mz) + 1, bool)
    first[1:-1] = np.diff(spectra.mz) > 2 * reach_of(spectra, tolerance)[1:]
    first[spectra.offsets] = True
    return np.flatnonzero(first)


def merging_envelope(values: Floats, offsets: Ints, chains: Ints | None) -> Envelope:
    """For normalised `values` that no later step changes: the extremes are no merge, and all."""
    if chains is None or len(chains) > len(values):
        return Envelope(values, offsets, values, offsets)
    return Envelope(
        values, offsets, reduce_rows(np.add, values, chains), np.searchsorted(chains, offsets)
    )


@dataclass(frozen=True)
class _Ranges:
    """For each peak, the range of the value of the row that holds it, if that row is present."""

    low: Floats
    high: Floats
    parts: Floats  # a row is also at most the sum of its peaks' parts, which is far tighter
    sure: Mask  # the row is present beside any query
    possible: Mask
    offsets: Ints
    chains: Ints

    def each_peak(self, per_spectrum: Array) -> Array:
        return np.repeat(per_spectrum, np.diff(self.offsets))

    def per_chain(self, values: Floats) -> Floats:
        """A chain has at least the row of its highest sure peak; -1 if none is sure."""
        return reduce_rows(np.maximum, np.where(self.sure, values, -1), self.chains)

    def least_sum(self, values: Floats) -> Floats:
        spans = np.searchsorted(self.chains, self.offsets)
        return self.each_peak(reduce_rows(np.add, self.per_chain(values).clip(0), spans))

    def reduce(self, operation: np.ufunc, values: Floats, among: Mask) -> Floats:
        return self.each_peak(reduce_rows(operation, np.where(among, values, 0), self.offsets))

    def within(self, low: Floats, high: Floats, parts: Floats) -> "_Ranges":
        """New values, widened for rounding. What overflowed is unknown, and may be absent."""
        low = np.where(np.isfinite(low), low * (1 - ROUNDING), 0)
        high, parts = (np.fmin(values * (1 + ROUNDING), np.inf) for values in (high, parts))
        finite = self.reduce(np.maximum, high, self.possible) < np.inf
        return replace(self, low=low, high=high, parts=parts, sure=self.sure & finite & (low > 0))

    def kept_if(self, surely: Mask, possibly: Mask) -> "_Ranges":
        return replace(self, sure=self.sure & surely, possible=self.possible & possibly)

    def shares(self) -> "_Ranges":
        """Each row over the sum of the rows."""
        least, most = self.least_sum(self.low), self.reduce(np.add, self.parts, self.possible)
        high, parts = np.fmin(self.high / least, 1), np.fmin(self.parts / least, 1)
        return replace(self, low=np.fmax(self.low / most, 0), high=high, parts=parts)


def _filtered(ranges: _Ranges, steps: kernels.Steps, below: Floats, above: Floats) -> _Ranges:
    def passes(mz: tuple[Floats, Floats], value: tuple[Floats, Floats]) -> Mask:
        in_mz = (mz[0] >= steps.mz_min) & (mz[1] <= steps.mz_max)
        return in_mz & (value[0] >= steps.intensity_min) & (value[1] <= steps.intensity_max)

    low, high = ranges.low, ranges.high
    return ranges.kept_if(passes((below, above), (low, high)), passes((above, below), (high, low)))


def _weighed(ranges: _Ranges, steps: kernels.Steps, below: Floats, above: Floats) -> _Ranges:
    least, most = (mz**steps.mz_power for mz in (below, above)[:: -1 if steps.mz_power < 0 else 1])
    power = steps.intensity_power
    low, high = (values**power for values in (ranges.low, ranges.high)[:: -1 if power < 0 else 1])
    if power > 1:
        parts = ranges.parts * ranges.high ** (power - 1)
    else:  # a power of a sum is at most the sum of the powers
        parts = high if power < 0 else ranges.parts**power
    return ranges.within(least * low, most * high, most * parts)


def _lifted(ranges: _Ranges, threshold: float, any_scale: bool) -> _Ranges:
    """With `any_scale`, no later step minds a factor that all the rows share."""

    def term(share: Floats) -> Floats:
        return np.fmax(-share * np.log(share), 0)

    shares = ranges.shares()
    low, high, parts = shares.low, shares.high, shares.parts
    least = ranges.least_sum(np.minimum(term(low), term(high)))
    most = ranges.reduce(
        np.add, term(np.maximum(np.minimum(np.exp(-1), parts), low)), ranges.possible
    )
    flattest, steepest = (np.minimum((1 + h) / (1 + threshold), 1) for h in (least, most))
    if any_scale:  # the uncertain exponent then hardly touches the highest peaks
        level = ranges.reduce(np.maximum, ranges.low, ranges.sure)
        low, high, parts = ranges.low / level, ranges.high / level, ranges.parts / level
    high, parts = (np.maximum(values**flattest, values**steepest) for values in (high, parts))
    return ranges.within(np.minimum(low**flattest, low**steepest), high, parts)


def _denoised(ranges: _Ranges, share: float) -> _Ranges:
    least = share * ranges.reduce(np.maximum, ranges.low, ranges.sure)
    most = share * ranges.reduce(np.maximum, ranges.high, ranges.possible)
    return ranges.kept_if(ranges.low >= most, ranges.high >= least)


def stepped_envelope(
    spectra: Spectra, tolerance: Tolerance, steps: kernels.Steps, softmax: bool, steep: bool
) -> Envelope:
    """Follow the range of every row through the steps after M, and through the normalisation.

    With `steep`, `upper` holds whole rows, as powers above 1 need.
    """
    chains, reach = find_chains(spectra, tolerance), reach_of(spectra, tolerance)
    below, above, own = (spectra.mz - reach).clip(0), spectra.mz + reach, spectra.intensity
    whole = np.repeat(reduce_rows(np.add, own, chains), np.diff(chains))
    everywhere = np.ones(len(whole), bool)
    ranges = _Ranges(own, whole, own, everywhere, everywhere, spectra.offsets, chains)
    with np.errstate(all="ignore"):
        ranges = ranges.within(own, whole, own)
        for place, letter in enumerate(steps.letters):
            if letter == kernels.FILTER:
                ranges = _filtered(ranges, steps, below, above)
            elif letter == kernels.WEIGHT:
                ranges = _weighed(ranges, steps, below, above)
            elif letter == kernels.LOW_ENTROPY:
                any_scale = not softmax and kernels.FILTER not in steps.letters[place:]
                ranges = _lifted(ranges, steps.entropy_threshold, any_scale)
            else:
                ranges = _denoised(ranges, steps.noise_threshold)
        if softmax:
            level = ranges.reduce(np.maximum, ranges.low, ranges.sure)
            low, high = np.exp(ranges.low - level), np.exp(ranges.high - level)
            ranges = replace(ranges, low=low, high=high, parts=high)
        shares = ranges.shares()
        stretch = ranges.reduce(np.add, ranges.parts, ranges.possible) / ranges.least_sum(
            ranges.low
        )
    upper = np.where(shares.possible, shares.high if steep else shares.parts, -1)
    spans = np.searchsorted(chains, spectra.offsets)
    return Envelope(
        upper,
        spectra.offsets,
        shares.per_chain(shares.low),
        spans,
        np.where(np.isfinite(stretch), stretch, 1),
    )


def channels(mix: Mix, envelope: Envelope, library: bool) -> list[Floats]:
    """Each peak's weight in each sum. A query's envelope is the query itself.

    The powers come first and the count last, since the kernel converts those; the sums between
    are bounds already. docs/design.md has the inequalities.
    """
    values, sizes, q = envelope.upper.clip(0), np.diff(envelope.offsets), mix.order
    weights = []
    if (mix.tsallis or mix.renyi) and q <= 2:
        weights.append(values ** (q / 2))
    elif mix.tsallis or mix.renyi:
        factor = max(q / (2 ** (q - 1) - 1), 1) / 2
        weights += (
            [values, values ** (q - 1)]
            if library
            else [factor * values ** (q - 1), factor * values]
        )
    if mix.cosine:
        norms = np.repeat(np.sqrt(envelope.total(2)[0]), sizes) * envelope.stretch
        unit = values / np.maximum(norms, np.maximum(values, 1e-300))
        weights.append(unit if library else mix.cosine * unit)
    if mix.shannon:
        weights.append(np.sqrt(values) * (1 if library else mix.shannon))
    if library:  # room for float32 rounding, when many of a spectrum's peaks add to one sum
        spare = np.repeat(1 + 1e-6 + 1.2e-7 * sizes, sizes)
        weights = [channel * spare for channel in weights]
    return [*weights, (envelope.upper >= 0).astype(np.float64)] if mix.any_binary else weights


def bounds_reverse(mix: Mix) -> bool:
    """Whether the reverse score has a bound. Otherwise every pair that shares a peak is scored."""
    return mix.cosine == 1 or mix.shannon == 1


def reverse_channels(mix: Mix, forward: list[Floats], chains: Ints) -> list[Floats]:
    """A library's first channel, and what each peak can add to the matched rows' squared norm."""
    weights = forward[0]
    if mix.cosine != 1:
        return [weights, weights**2]
    # A row is the sum of its peaks, so its square is the sum of each peak times the row.
    rows = np.repeat(reduce_rows(np.add, weights, chains), np.diff(chains))
    return [weights, weights * np.minimum(rows, 1.0)]
