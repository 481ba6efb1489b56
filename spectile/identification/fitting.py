"""Fit a confidence model to queries whose compounds are known, deterministically."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from spectile.arrays import Floats, Ints, Mask, Singles, gather, offsets_of, reduce_rows
from spectile.identification.confidence import (
    ABSENT_ISOMER,
    COMPOUND,
    ConfidenceModel,
    Network,
    activations,
    probabilities,
)

CLIPPED_SHARE = 0.001  # of the examples, at each end of an input's range


@dataclass(frozen=True, eq=False)
class Examples:
    """Candidates with their evidence, grouped by query, and what each query truly is."""

    evidence: pl.DataFrame  # a row a candidate
    offsets: Ints  # (queries + 1,)
    is_compound: Mask  # (candidates,)
    is_isomer: Mask  # (candidates,) it has the true formula
    weights: Floats  # (queries,)

    @classmethod
    def concatenate(cls, parts: Sequence[Examples]) -> Examples:
        return cls(
            pl.concat([part.evidence for part in parts]),
            offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
            np.concatenate([part.is_compound for part in parts]),
            np.concatenate([part.is_isomer for part in parts]),
            np.concatenate([part.weights for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, queries: Ints | Mask) -> Examples:
        rows = np.arange(len(self))[queries]
        places, offsets = gather(self.offsets, rows)
        labels = self.is_compound[places], self.is_isomer[places]
        return Examples(self.evidence[places], offsets, *labels, self.weights[rows])

    @property
    def outcomes(self) -> Mask:
        """(candidates, 2): the true outcomes. A query has none if it is something else."""
        present = reduce_rows(np.logical_or, self.is_compound, self.offsets)
        outcomes = np.empty((len(self.is_compound), 2), bool)
        outcomes[:, COMPOUND] = self.is_compound
        outcomes[:, ABSENT_ISOMER] = self.is_isomer & ~np.repeat(present, np.diff(self.offsets))
        return outcomes


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """The size of a model, and how AdamW fits it."""

    hidden: tuple[int, ...] = (48, 24)
    networks: int = 3
    steps: int = 3000
    batch: int = 256  # queries
    rate: float = 0.004
    decay: float = 0.5  # towards zero or, in refitting, towards the model that it starts from
    seed: int = 0


def fit_model(
    examples: Examples,
    kind: str,
    credit: str = "",
    schedule: Schedule = Schedule(),
) -> ConfidenceModel:
    """A new model, which takes every column of the evidence."""
    values = examples.evidence.cast(pl.Float32).to_numpy()
    sample = values[:: len(values) // 50_000 + 1]
    low, high = np.quantile(sample, [CLIPPED_SHARE, 1 - CLIPPED_SHARE], axis=0).astype(np.float32)
    sample = np.clip(sample, low, high).astype(float)
    centre, spread = sample.mean(axis=0), sample.std(axis=0)
    spread[spread < 1e-6] = 1
    scales = low, high, centre.astype(np.float32), spread.astype(np.float32)
    model = ConfidenceModel(kind, tuple(examples.evidence.columns), *scales, (), credit)
    random = np.random.default_rng(schedule.seed)
    widths = len(model.inputs), *schedule.hidden, 2
    starts = tuple(_random_network(widths, random) for _ in range(schedule.networks))
    return _trained(replace(model, networks=starts), examples, schedule, anchored=False)


def refit_model(model: ConfidenceModel, examples: Examples, credit: str = "") -> ConfidenceModel:
    """Adapt a model to further examples. The fewer they are, the less it moves."""
    known = int((np.diff(examples.offsets) > 0).sum())
    schedule = Schedule(steps=300, rate=0.001 * known / (known + 1000), decay=20)
    return _trained(replace(model, credit=credit), examples, schedule, anchored=True)


def _random_network(widths: Sequence[int], random: np.random.Generator) -> Network:
    return tuple(
        (random.normal(0, rows**-0.5, (rows, columns)).astype("f4"), np.zeros(columns, "f4"))
        for rows, columns in pairwise(widths)
    )


def _trained(
    model: ConfidenceModel, examples: Examples, schedule: Schedule, anchored: bool
) -> ConfidenceModel:
    values, outcomes = model.standardised(examples.evidence), examples.outcomes
    chances = np.cumsum(examples.weights * (np.diff(examples.offsets) > 0))
    random, networks = np.random.default_rng(schedule.seed + 1), []
    with threadpool_limits(1):  # the order of a sum must not depend on the cores
        for start in model.networks:
            network = tuple((weights.copy(), biases.copy()) for weights, biases in start)
            parts = [part for layer in network for part in layer]
            anchors = [part * anchored for part in parts]
            means, squares = ([np.zeros_like(part) for part in parts] for _ in range(2))
            for step in range(1, schedule.steps + 1):
                queries = chances.searchsorted(random.random(schedule.batch) * chances[-1], "right")
                rows, offsets = gather(examples.offsets, queries)
                gradients = _gradients(network, values[rows], outcomes[rows], offsets)
                size = schedule.rate * min(step / 50, 1 - step / schedule.steps)
                for part, anchor, gradient, mean, square in zip(
                    parts, anchors, gradients, means, squares, strict=True
                ):
                    mean += 0.1 * (gradient - mean)
                    square += 0.01 * (gradient**2 - square)
                    move = mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
                    if anchored or part.ndim == 2:
                        move += schedule.decay * (part - anchor)
                    part -= size * move
            # Weights that decay for ever become subnormal numbers, which are slow to multiply.
            networks.append(tuple((w.round(5), b.round(5)) for w, b in network))
    return replace(model, networks=tuple(networks))


def _gradients(network: Network, values: Singles, outcomes: Mask, offsets: Ints) -> list[Singles]:
    """Of the mean negative log-probability of the queries' true outcomes, for each part in turn."""
    layers = activations(network, values)
    stated = probabilities(layers[-1], offsets)
    true = stated * outcomes
    true_totals = reduce_rows(np.add, true[:, COMPOUND] + true[:, ABSENT_ISOMER], offsets)
    wanted = true / np.repeat(np.maximum(true_totals, 1e-300), np.diff(offsets))[:, None]
    slopes = ((stated - wanted) / (len(offsets) - 1)).astype(np.float32)
    gradients: list[Singles] = []
    for place in reversed(range(len(network))):
        gradients = [layers[place].T @ slopes, slopes.sum(axis=0), *gradients]
        if place:
            slopes = slopes @ network[place][0].T * (layers[place] > 0)
    return gradients
