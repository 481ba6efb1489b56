"""The ms2deepscore package's embedding evaluator: an error estimate that needs no dropout.

It is a one-dimensional Inception network that predicts, from one embedding, the mean squared
error of that spectrum's scores.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn import functional

from spectile.arrays import Floats, Singles
from spectile.models.devices import pick_device
from spectile.models.ms2deepscore.archives import package_contents, read_archive, refusing

# Batches are padded to one shape, so that a block's size cannot change an estimate.
BATCH = 8
MODULES_A_SHORTCUT = 3


@dataclass(frozen=True, eq=False, repr=False)
class Evaluator:
    """Predicts errors for the model that it was trained with. Threads may share it."""

    weights: dict[str, Tensor]
    depth: int
    # Of a polynomial in two errors a and b, in scikit-learn's order: 1, a, b, aa, ab, bb, ...
    coefficients: Floats | None = None

    def errors(self, embeddings: Singles) -> Singles:
        """The predicted RMSE of each spectrum's scores; NaN for a zero vector.

        Give the embeddings as `Model.embed` returns them, not normalised.
        """
        squares = np.empty(len(embeddings), np.float32)
        for start in range(0, len(embeddings), BATCH):
            rows = embeddings[start : start + BATCH]
            batch = np.zeros((BATCH, 1, rows.shape[1]), np.float32)
            batch[: len(rows), 0] = rows
            squares[start : start + BATCH] = self._predict(torch.from_numpy(batch))[: len(rows)]
        squares[~embeddings.any(axis=1)] = np.nan
        return np.sqrt(np.maximum(squares, 0))

    def pair_errors(self, first: ArrayLike, second: ArrayLike) -> Floats:
        """The predicted error of pairs, from their spectra's `errors`, which are broadcast.

        With the package's regression this is its `predicted_absolute_error`, where `first`
        belongs to its first argument. Without, it is the root of the two squares' mean.
        """
        a, b = np.asarray(first, np.float64), np.asarray(second, np.float64)
        if self.coefficients is None:
            return np.asarray(np.sqrt((a * a + b * b) / 2))
        total = np.zeros(np.broadcast_shapes(a.shape, b.shape))
        power_a = power_b = 0
        for coefficient in self.coefficients:
            total += coefficient * a**power_a * b**power_b
            power_a, power_b = (power_a - 1, power_b + 1) if power_a else (power_b + 1, 0)
        return total

    def _predict(self, batch: Tensor) -> Singles:
        values = skipped = batch.to(self.weights["fc.weight"].device)
        for module in range(self.depth):
            values = self._inception(values, f"inception_block.inception_modules.{module}")
            if (module + 1) % MODULES_A_SHORTCUT == 0:
                name = f"inception_block.shortcuts.{module // MODULES_A_SHORTCUT}"
                shortcut = self._norm if f"{name}.running_mean" in self.weights else self._convolve
                values = skipped = torch.relu(values + shortcut(skipped, name))
        total = (values.mean(dim=2) * self.weights["fc.weight"]).sum(dim=1)
        return (total + self.weights["fc.bias"]).cpu().numpy()

    def _inception(self, values: Tensor, name: str) -> Tensor:
        narrow = values
        if f"{name}.bottleneck.weight" in self.weights:
            narrow = self._convolve(values, f"{name}.bottleneck")
        branches = [self._convolve(narrow, f"{name}.convs.{branch}") for branch in range(3)]
        pooled = functional.max_pool1d(values, 3, stride=1, padding=1)
        branches.append(self._convolve(pooled, f"{name}.maxconvpool.1"))
        return torch.relu(self._norm(torch.cat(branches, dim=1), f"{name}.bn"))

    def _convolve(self, values: Tensor, name: str) -> Tensor:
        weight, bias = self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias")
        return functional.conv1d(values, weight, bias, padding="same")

    def _norm(self, values: Tensor, name: str) -> Tensor:
        parts = ("running_mean", "running_var", "weight", "bias")
        mean, variance, scale, shift = (self.weights[f"{name}.{part}"] for part in parts)
        return functional.batch_norm(values, mean, variance, scale, shift)


def load_evaluator(
    path: str | Path, regression: str | Path | None = None, device: str = "auto"
) -> Evaluator:
    """Load the package's evaluator (`.pt`) and, if given, its regression for pairs (`.json`)."""
    place = pick_device(device)
    coefficients = None if regression is None else _read_regression(Path(regression))
    with refusing(path, "embedding evaluator"):
        settings, state = package_contents(read_archive(Path(path)))
        if "evaluator_depth" not in settings:
            raise ValueError("it is a model, which goes with --model")
        weights = {name: part.detach().to(place, torch.float32) for name, part in state.items()}
        evaluator = Evaluator(weights, int(settings["evaluator_depth"]), coefficients)
        try:
            trial = evaluator.errors(np.ones((1, 8), np.float32))
        except RuntimeError as error:
            raise ValueError("its layers do not fit together") from error
        if np.isnan(trial).any():
            raise ValueError("some of its weights are not finite")
    return evaluator


def _read_regression(path: Path) -> Floats:
    with refusing(path, "regression of the ms2deepscore package"):
        fitted = json.loads(path.read_bytes())
        coefficients = np.array(fitted["coef"], np.float64).ravel()
        if len(coefficients) != (fitted["degree"] + 1) * (fitted["degree"] + 2) // 2:
            raise ValueError("it is not a polynomial in two errors")
        coefficients[0] += np.array(fitted["intercept"], np.float64).item()
    return coefficients
