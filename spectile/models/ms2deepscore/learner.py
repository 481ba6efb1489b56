"""One step of training, and the state that steps change."""

from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn import functional

from spectile.chemistry.tanimoto import tanimoto_matrix
from spectile.models.ms2deepscore.augmentation import draw_augmented
from spectile.models.ms2deepscore.encoding import Encoding
from spectile.models.ms2deepscore.examples import Examples
from spectile.models.ms2deepscore.network import (
    DRAW_LEVELS,
    Network,
    random_weights,
    sparse_product,
)
from spectile.models.ms2deepscore.pairs import BINS, find_partners, pair_weights
from spectile.models.ms2deepscore.recipes import Recipe

# The first layer is updated in slices whose gradients stay in the processor's cache.
CPU_ROWS_A_SLICE = 512


class Learner:
    """A network with its optimisers.

    Almost all weights are in the first layer, and a step uses few of its rows. Adam would
    still rewrite every one; Adagrad, with one sum a row, leaves the unused rows alone.
    """

    def __init__(
        self,
        recipe: Recipe,
        encoding: Encoding,
        examples: Examples,
        device: torch.device,
        random: np.random.Generator,
    ) -> None:
        self.recipe, self.encoding, self.examples = recipe, encoding, examples
        odds = examples.sizes.astype(np.float64) ** recipe.favour_measured
        self.partners = find_partners(examples.fingerprints, odds, random)
        self.shares = recipe.plain_share * self.partners.shares + (1 - recipe.plain_share) / BINS
        weights = random_weights(encoding.inputs, recipe.widths, recipe.batch_norm, random)
        self.network = Network(weights, dropout=recipe.dropout).copied(device)
        self.squares = torch.zeros(encoding.inputs, device=device)
        dense = [
            part.requires_grad_()
            for name, part in self.network.weights.items()
            if not name.startswith(("weight.0", "mean.", "variance."))
        ]
        self.adam = torch.optim.Adam(dense, recipe.rate, fused=True)

    def step(self, pace: float, random: np.random.Generator) -> float:
        """Learn from one batch, at `pace` times the recipe's rates. Returns its loss."""
        recipe, device = self.recipe, self.network.device
        compounds = self.partners.draw(recipe.pairs, random)
        inputs = draw_augmented(
            self.examples, compounds, self.encoding.field_inputs, recipe.augmentation, random
        )
        bits = self.examples.fingerprints[compounds]
        labels = tanimoto_matrix(bits, bits)
        weights = torch.from_numpy(pair_weights(labels, self.shares, recipe.all_pairs)).to(device)

        def draws(_layer: int, width: int) -> np.ndarray:
            return random.integers(DRAW_LEVELS, size=(len(compounds), width), dtype=np.uint16)

        first = sparse_product(inputs, self.network.weights["weight.0"]).requires_grad_()
        units = functional.normalize(self.network.finish(first, draws, training=True))
        errors = units @ units.T - torch.from_numpy(labels).to(device, torch.float32)
        loss = (weights * errors.square()).sum()
        self.adam.zero_grad()
        torch.autograd.backward(loss)
        self.adam.param_groups[0]["lr"] = pace * recipe.rate
        self.adam.step()
        assert first.grad is not None
        self._update_first_layer(inputs, first.grad, pace * recipe.first_rate)
        return loss.item()

    def state(self) -> dict[str, Any]:
        weights = {name: part.detach() for name, part in self.network.weights.items()}
        return {"weights": weights, "squares": self.squares, "adam": self.adam.state_dict()}

    def restore(self, state: dict[str, Any]) -> None:
        for name, part in self.network.weights.items():
            part.detach().copy_(state["weights"][name])
        self.squares.copy_(state["squares"])
        self.adam.load_state_dict(state["adam"])

    def _update_first_layer(self, inputs: csr_array, gradient: Tensor, rate: float) -> None:
        table = self.network.weights["weight.0"]
        by_input = inputs.T.tocsr()
        used = np.flatnonzero(np.diff(by_input.indptr))
        size = CPU_ROWS_A_SLICE if table.is_cpu else len(table)
        for start in range(0, len(used), size):
            rows = torch.from_numpy(used[start : start + size]).to(table.device)
            change = sparse_product(by_input[used[start : start + size]], gradient)
            squares = self.squares[rows] + change.norm(dim=1).square() / table.shape[1]
            self.squares[rows] = squares
            table.index_add_(0, rows, change.mul_((-rate / (squares.sqrt() + 1e-9))[:, None]))
