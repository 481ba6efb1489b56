"""A perceptron with one hidden layer, small enough to fit in a second without torch."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from spectile.arrays import Array, Ints

HIDDEN = 32
DECAY = 0.02

# From a batch's rows and outputs, the slope of the loss at each output.
Slope = Callable[[Ints, Array], Array]


class Perceptron(NamedTuple):
    """The last column of `inner` bypasses the hidden layer, so it is a linear model's."""

    inner: Array  # (features, units + 1)
    bias: Array  # (units + 1,)
    outer: Array  # (units + 1,)

    def _hidden(self, features: Array) -> Array:
        hidden = features.reshape(-1, features.shape[-1]) @ self.inner
        hidden += self.bias
        floor = np.append(np.zeros(len(self.bias) - 1), -np.inf).astype(hidden.dtype)
        return np.asarray(np.maximum(hidden, floor, out=hidden))

    def __call__(self, features: Array) -> Array:
        return np.reshape(self._hidden(features) @ self.outer, features.shape[:-1])

    @classmethod
    def fit(
        cls,
        features: Array,
        slope: Slope,
        steps: int,
        batch: int,
        rate: float,
        units: int = HIDDEN,
        seed: int = 0,
        decay: float = DECAY,
    ) -> Perceptron:
        """Seeded AdamW over batches of rows of `features`, which is (rows, ..., features)."""
        random, width = np.random.default_rng(seed), features.shape[-1]
        sample = features[:: max(len(features) // 1000, 1)].reshape(-1, width).astype(float)
        centre, spread = sample.mean(axis=0), sample.std(axis=0)
        scale = np.where(spread > 1e-6, 1 / np.maximum(spread, 0.05), 0)
        inner = random.normal(0, width**-0.5, (width, units + 1))
        inner[:, -1] = 0
        start = inner, np.zeros(units + 1), np.append(np.zeros(units), 1)
        model = cls(*(part.astype(np.float32) for part in start))
        means, squares = ([np.zeros_like(part) for part in model] for _ in range(2))
        for step in range(1, steps + 1):
            rows = random.integers(len(features), size=batch)
            inputs = (features[rows] - centre.astype(np.float32)) * scale.astype(np.float32)
            hidden = model._hidden(inputs)
            outputs = (hidden @ model.outer).reshape(inputs.shape[:-1])
            slopes = slope(rows, outputs).astype(np.float32).ravel() / batch
            active = hidden > 0
            active[:, -1] = True
            back = active * slopes[:, None]
            gradients = (
                inputs.reshape(-1, width).T @ back * model.outer,
                slopes @ active * model.outer,
                slopes @ hidden,
            )
            size = rate * min(step / 20, 2 * (1 - step / steps), 1)
            for part, gradient, mean, square in zip(model, gradients, means, squares, strict=True):
                mean += 0.1 * (gradient - mean)
                square += 0.01 * (gradient**2 - square)
                part -= size * (mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-8) + decay * part)
        inner = model.inner * scale[:, None]
        return cls(inner, model.bias - centre @ inner, model.outer.astype(float))

    @classmethod
    def fit_log_odds(
        cls, features: Array, targets: Array, steps: int, batch: int, rate: float = 0.01
    ) -> Perceptron:
        """Its output, added to the first feature, is the log odds of `targets` from 0 to 1."""
        features, targets = features.reshape(-1, features.shape[-1]), targets.ravel()

        def slope(rows: Ints, outputs: Array) -> Array:
            return np.asarray(expit(features[rows, 0] + outputs) - targets[rows])

        return cls.fit(features, slope, steps, batch, rate)

    def chances(self, features: Array) -> Array:
        """What one from `fit_log_odds` makes of the features."""
        return np.asarray(expit(features[..., 0] + self(features)))


def log_odds(shares: Array) -> Array:
    """The logit, held within about 6 of zero."""
    return np.asarray(logit(0.002 + 0.996 * np.clip(shares, 0, 1)))


def stacked(features: Iterable[Array], overall: Array) -> Array:
    """(queries, items, features) from features of each item, and (queries, features) for all."""
    own = np.stack(np.broadcast_arrays(*features), axis=2, dtype=np.float32)
    shared = np.broadcast_to(overall[:, None], (*own.shape[:2], overall.shape[1]))
    return np.concatenate((own, shared), axis=2, dtype=np.float32)
