"""The encoder's weights and its forward pass, for training and inference alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn import functional

from spectile.arrays import Singles
from spectile.kernels.layers import fill_product, pack_columns

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu,
    "lrelu": functional.leaky_relu,
    "tanh": torch.tanh,
    # torch.sigmoid rounds the end of each thread's share of a batch differently.
    "sigmoid": lambda values: torch.tanh(values / 2) / 2 + 0.5,
}
NORM_PARTS = ("mean", "variance", "scale", "shift")
NORM_EPSILON = 1e-5
DRAW_LEVELS = 2**16

# Given a layer and its width: a (rows, width) uint16 array of random numbers.
Draws = Callable[[int, int], np.ndarray]


def sparse_product(matrix: csr_array, table: Tensor) -> Tensor:
    """`matrix @ table`, reading only the rows of the table that the matrix uses."""
    inputs, offsets, values = (
        torch.from_numpy(part).to(table.device)
        for part in (matrix.indices, matrix.indptr, matrix.data)
    )
    return functional.embedding_bag(
        inputs, table, offsets, mode="sum", per_sample_weights=values, include_last_offset=True
    )


@dataclass(frozen=True, eq=False)
class Network:
    """Layer i has `weight.i` (inputs, outputs) and `bias.i`; the last gives the embedding.

    A hidden layer is affine, then its activation, then batch norm if it has the NORM_PARTS,
    then dropout unless it is the first.
    """

    weights: dict[str, Tensor]
    activation: str = "relu"
    output: str = "relu"
    dropout: float = 0.0

    def __post_init__(self) -> None:
        for name in (self.activation, self.output):
            if name not in ACTIVATIONS:
                raise ValueError(f"its activation {name!r} is unknown")
        if not 0 <= self.dropout < 1:
            raise ValueError(f"its dropout rate is {self.dropout}")

    @cached_property
    def widths(self) -> tuple[int, ...]:
        """The number of outputs of each layer."""
        layers = sum(name.startswith("weight.") for name in self.weights)
        return tuple(self.weights[f"weight.{layer}"].shape[1] for layer in range(layers))

    @property
    def device(self) -> torch.device:
        return self.weights["weight.0"].device

    def copied(self, device: torch.device) -> "Network":
        """A network that later training steps do not change."""
        weights = {name: part.detach().to(device, copy=True) for name, part in self.weights.items()}
        return replace(self, weights=weights)

    def check(self, inputs: int) -> None:
        """Raise ValueError unless the weights are finite and form layers for so many inputs."""
        shapes: dict[str, tuple[int, ...]] = {}
        for layer, shape in enumerate(pairwise((inputs, *self.widths))):
            parts = ("bias", *NORM_PARTS) if f"mean.{layer}" in self.weights else ("bias",)
            shapes |= {f"weight.{layer}": shape} | {f"{part}.{layer}": shape[1:] for part in parts}
        if not shapes or shapes != {name: part.shape for name, part in self.weights.items()}:
            raise ValueError("its weights do not have the shapes that its settings describe")
        if not all(part.sum().isfinite() for part in self.weights.values()):
            raise ValueError("some of its weights are not finite")

    def finish(self, first: Tensor, draws: Draws | None, training: bool = False) -> Tensor:
        """Embeddings, from the product of the inputs with the first layer's weights.

        Dropout is on if there are `draws`. Batch norm learns only in `training`.
        """
        values = first + self.weights["bias.0"]
        for layer in range(len(self.widths) - 1):
            values = self._normalise(ACTIVATIONS[self.activation](values), layer, training)
            if layer and draws and self.dropout:
                kept = draws(layer, self.widths[layer]) >= round(self.dropout * DRAW_LEVELS)
                factors = kept * np.float32(1 / (1 - self.dropout))
                values = values * torch.from_numpy(factors).to(self.device)
            values = self._multiply(values, layer + 1, training) + self.weights[f"bias.{layer + 1}"]
        return ACTIVATIONS[self.output](values)

    def _normalise(self, values: Tensor, layer: int, training: bool) -> Tensor:
        if f"mean.{layer}" not in self.weights:
            return values
        mean, variance, scale, shift = (self.weights[f"{part}.{layer}"] for part in NORM_PARTS)
        if training:
            return functional.batch_norm(
                values, mean, variance, scale, shift, training=True, eps=NORM_EPSILON
            )
        factor = scale / (variance + NORM_EPSILON).sqrt()
        return values.mul_(factor).add_(shift - mean * factor)

    def _multiply(self, values: Tensor, layer: int, training: bool) -> Tensor:
        if training or self.device.type != "cpu":
            return values @ self.weights[f"weight.{layer}"]
        panels = self._panels[layer]
        product = np.empty((len(values), panels.shape[0] * panels.shape[2]), np.float32)
        fill_product(values.contiguous().numpy(), panels, product)
        return torch.from_numpy(product[:, : self.widths[layer]])

    @cached_property
    def _panels(self) -> dict[int, Singles]:
        return {
            layer: pack_columns(self.weights[f"weight.{layer}"].numpy())
            for layer in range(1, len(self.widths))
        }


def random_weights(
    inputs: int, widths: Sequence[int], batch_norm: bool, random: np.random.Generator
) -> dict[str, Tensor]:
    """Weights to start training from."""
    weights = {}
    for layer, shape in enumerate(pairwise((inputs, *widths))):
        # Few inputs of the first layer are ever filled, so its spread ignores their number.
        bound = shape[0] ** -0.5 if layer else 0.05
        uniform = torch.from_numpy(random.random(shape, np.float32))
        weights[f"weight.{layer}"] = uniform.sub_(0.5).mul_(2 * bound)
        weights[f"bias.{layer}"] = torch.zeros(shape[1])
        if batch_norm and layer < len(widths) - 1:
            for part, start in zip(NORM_PARTS, (0.0, 1.0, 1.0, 0.0), strict=True):
                weights[f"{part}.{layer}"] = torch.full(shape[1:], start)
    return weights
