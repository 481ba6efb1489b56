"""Drawing a step's spectra, and changing them at random so that the network generalises."""

import numpy as np
from scipy.sparse import csr_array

from spectile.arrays import Ints, offsets_of, row_of_each
from spectile.models.ms2deepscore.examples import Examples
from spectile.models.ms2deepscore.recipes import Augmentation


def draw_augmented(
    examples: Examples,
    compounds: Ints,
    field_inputs: int,
    settings: Augmentation,
    random: np.random.Generator,
) -> csr_array:
    """The inputs of one spectrum of each compound. The first `field_inputs` never change."""
    inputs, count = examples.draw(compounds, random), len(compounds)
    if settings.blending:
        # As if the collision energy had been stepped.
        others = examples.draw(compounds, random)
        strength = random.random(count) * (random.random(count) < settings.blending)
        others.data *= strength[row_of_each(others.indptr)] * (others.indices >= field_inputs)
        inputs = _overlay(inputs, others)
    rates = random.uniform(0, settings.removal, count)[row_of_each(inputs.indptr)]
    removed = (random.random(inputs.nnz) < rates) & (inputs.data < settings.removal_below)
    factors = random.uniform(1 - settings.jitter, 1 + settings.jitter, inputs.nnz) * ~removed
    inputs.data *= np.where(inputs.indices < field_inputs, 1, factors)
    inputs.eliminate_zeros()
    if settings.noise_bins:
        offsets = offsets_of(random.integers(settings.noise_bins + 1, size=count))
        heights = random.random(offsets[-1], np.float32) * np.float32(settings.noise_height)
        bins = random.integers(field_inputs, inputs.shape[1], offsets[-1])
        inputs = _overlay(inputs, csr_array((heights, bins, offsets), shape=inputs.shape))
    return inputs


def _overlay(inputs: csr_array, peaks: csr_array) -> csr_array:
    """The higher of the two in each bin. A field may be negative, and must not meet a zero."""
    return inputs + (peaks - abs(inputs)).maximum(0)
