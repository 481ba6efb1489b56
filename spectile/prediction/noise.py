"""Whether a spectrum's peaks are any more like fragments than random peaks are."""

import numpy as np

from spectile.arrays import Array, Floats, Mask, Singles, reduce_rows, row_of_each
from spectile.prediction.formulas.ions import decimals
from spectile.prediction.subformula import TokenLibrary
from spectile.prediction.tokens import MASS_BIN, code_of
from spectile.spectra import Spectra
from spectile.spectra.peaks import each_peak, keep_highest

JUDGED_PEAKS = 40
NEAR_PRECURSOR = 1.5  # Da
LOWEST_MZ = 40.0
BINS_A_DA = round(1 / MASS_BIN)


def random_spectra(like: Spectra, seed: int) -> Spectra:
    """The same precursors, with peaks of random m/z and height. Some keep the precursor's peak."""
    random, precursors = np.random.default_rng(seed), like.precursor_mz
    tables = []
    for precursor in precursors:
        size = int(np.exp(random.uniform(np.log(3), np.log(150))))
        mz = random.uniform(min(LOWEST_MZ, precursor / 2), precursor, size)
        if random.random() < 0.3:
            mz[0] = precursor
        tables.append(np.column_stack((mz, random.random(size) ** random.uniform(0.3, 5))))
    return Spectra.from_peaks(tables, precursors, like.metadata)


def degraded(spectra: Spectra, seed: int) -> Spectra:
    """Half of them as a faint feature would give them: what is below a level of noise is lost."""
    random, tables = np.random.default_rng(seed), []
    for row, precursor in enumerate(spectra.precursor_mz):
        peaks = spectra.peaks(row)
        if random.random() < 0.5:
            level, size = peaks[:, 1].max() * 10 ** random.uniform(-2, -0.4), random.integers(3, 30)
            mz = random.uniform(min(LOWEST_MZ, precursor / 2), precursor, size)
            noise = np.column_stack((mz, level * random.uniform(0.7, 1.3, size)))
            peaks = np.vstack((peaks[peaks[:, 1] > level], noise))
        tables.append(peaks)
    return Spectra.from_peaks(tables, spectra.precursor_mz, spectra.metadata)


def _fragments(spectra: Spectra) -> Spectra:
    apart = np.abs(each_peak(spectra.precursor_mz, spectra) - spectra.mz)
    return spectra.keep_peaks((apart > NEAR_PRECURSOR) & (spectra.intensity > 0))


def has_fragments(spectra: Spectra) -> Mask:
    return _fragments(spectra).sizes > 0


def _enrichment(library: TokenLibrary, masses: Floats, first_token: int) -> Floats:
    """The log of how many compounds have a mass's bin, over the mean of the bins around it."""
    bins = np.rint(np.clip(masses, 0, 1e9) / MASS_BIN).astype(np.uint64)
    tokens, half = bins + np.uint64(first_token), np.uint64(BINS_A_DA // 2)

    def holders(lowest: Array, highest: Array) -> Floats:
        starts = library.index.starts[np.searchsorted(library.vocabulary, lowest)]
        stops = library.index.starts[np.searchsorted(library.vocabulary, highest, "right")]
        return np.asarray(stops - starts, float)

    around = holders(tokens - np.minimum(bins, half), tokens + half) / BINS_A_DA
    return np.log((holders(tokens, tokens) + 0.3) / (around + 0.3))


def noise_features(spectra: Spectra, halves: list[TokenLibrary]) -> Singles:
    """(spectra, features). `halves` are the bins of the compounds' fragments and losses."""
    spectra = keep_highest(_fragments(spectra), JUDGED_PEAKS)
    mz, owners = spectra.mz, row_of_each(spectra.offsets)
    # Organic ions lie in a band of mass defects, which hydrogen widens as the mass grows.
    defect = (mz + 0.2) % 1 - 0.2
    in_band = (defect > -0.02 - 0.0002 * mz) & (defect < 0.03 + 0.0009 * mz)
    band_width = np.minimum(0.05 + 0.0011 * mz, 1)
    as_fragment = _enrichment(halves[0], mz, 0)
    as_loss = _enrichment(halves[1], spectra.precursor_mz[owners] - mz, code_of("loss"))
    signs: list[Array] = [
        in_band - band_width,
        as_fragment,
        as_loss,
        np.maximum(as_fragment, as_loss) > 1.5,
    ]
    signs.append(decimals(mz) < 2)
    # The first is where the log odds start: a small library has few examples to move them.
    evidence = np.where(in_band, -np.log(0.2 + 0.8 / band_width), 1.2)
    features = [np.clip(reduce_rows(np.add, evidence, spectra.offsets), -4, 4)]
    for power in (0.0, 0.7, 3.0):
        weights = (spectra.intensity / each_peak(_heights(spectra), spectra)) ** power
        norms = np.sqrt(np.maximum(reduce_rows(np.add, weights**2, spectra.offsets), 1))
        sums = [reduce_rows(np.add, weights * sign, spectra.offsets) for sign in signs]
        features += [np.arcsinh(values / norms) for values in sums]
    features += [np.log1p(spectra.sizes), np.log(spectra.precursor_mz)]
    return np.column_stack(features).astype(np.float32)


def _heights(spectra: Spectra) -> Floats:
    return reduce_rows(np.maximum, spectra.intensity, spectra.offsets)
