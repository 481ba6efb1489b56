"""The DreaMS encoder, for inference on packed tokens.

The original pads every spectrum to the same number of tokens and lets the others attend to
the padding. Padding tokens are equal in every layer, so here one stands for c of them, with
ln c added to its logit as a key. Only the precursor's token leaves the last layer.
"""

import math
from dataclasses import dataclass
from itertools import groupby, pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

MZ_SCALE = 1000.0
# Tokens whose 12,000 Fourier features are held at once.
_FOURIER_ROWS = 256


@dataclass(frozen=True)
class Sizes:
    """The defaults are the published self-supervised model's."""

    frequencies: int = 5997
    fourier_widths: tuple[int, ...] = (512, 512, 512, 512, 980)
    peak_width: int = 44
    layers: int = 7
    heads: int = 8
    head_width: int | None = None  # of the fine-tuned model's linear head

    @property
    def width(self) -> int:
        return self.peak_width + self.fourier_widths[-1]


@dataclass(frozen=True)
class _Run:
    """Neighbouring spectra with equally many tokens, which attend as one dense batch."""

    spectra: slice
    tokens: slice
    bias: Tensor  # (spectra, 1, queries, keys), added to the logits


class _Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention = nn.Parameter(torch.empty(4 * width, width))  # query, key, value, output
        self.widen = nn.Parameter(torch.empty(4 * width, width))
        self.narrow = nn.Parameter(torch.empty(width, 4 * width))


class DreamsNetwork(nn.Module):
    """Its weights are undefined until a state is loaded."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes
        self.frequencies = nn.Parameter(torch.empty(1, sizes.frequencies))
        widths = pairwise((2 * sizes.frequencies, *sizes.fourier_widths))
        self.fourier = nn.ModuleList(nn.Linear(*pair) for pair in widths)
        self.peak = nn.Linear(2, sizes.peak_width)
        self.layers = nn.ModuleList(_Layer(sizes.width) for _ in range(sizes.layers))
        self.norms = nn.ModuleList(nn.LayerNorm(sizes.width) for _ in range(2 * sizes.layers + 1))
        self.head = nn.Linear(sizes.width, sizes.head_width) if sizes.head_width else nn.Identity()

    def forward(self, mz: Tensor, intensity: Tensor, copies: Tensor, counts: list[int]) -> Tensor:
        """Embed spectra whose tokens follow each other, `counts[i]` of them for spectrum i."""
        distinct, places = torch.unique(mz, return_inverse=True)
        fourier = torch.cat([self._fourier(part) for part in distinct.split(_FOURIER_ROWS)])[places]
        peak = self.peak(torch.stack((mz / MZ_SCALE, intensity), dim=1)).relu_()
        state = torch.cat((peak, fourier), dim=1)
        # The original masks queries, not keys: a token of m/z 0 attends evenly to all.
        attends = (mz != 0).to(state.dtype)
        runs = _runs(counts, fourier.sum(dim=1), attends, copies)
        firsts = torch.tensor([0, *counts[:-1]], device=mz.device).cumsum(0)
        for index, layer in enumerate(self.layers):
            assert isinstance(layer, _Layer)
            inputs, output = torch.split(layer.attention, 3 * self.sizes.width)
            normed = self.norms[2 * index](state)
            if index < self.sizes.layers - 1:
                mixed = self._attend(normed, inputs, attends, runs)
            else:
                mixed, state = self._attend_first(normed, inputs, firsts, runs), state[firsts]
            state += _linear(mixed, output)
            hidden = _linear(self.norms[2 * index + 1](state), layer.widen, relu=True)
            state += _linear(hidden, layer.narrow)
        embeddings: Tensor = self.head(self.norms[-1](state))
        return embeddings

    def _fourier(self, mz: Tensor) -> Tensor:
        # Phases reach 3e7, where float32 steps by 2 radians: this order and this precision
        # are part of the model.
        phases = (2 * math.pi * mz)[:, None] * self.frequencies
        features = torch.cat((phases.cos(), phases.sin()), dim=1)
        for layer in self.fourier:
            assert isinstance(layer, nn.Linear)
            features = _linear(features, layer.weight, layer.bias, relu=True)
        return features

    def _attend(self, normed: Tensor, weights: Tensor, attends: Tensor, runs: list[_Run]) -> Tensor:
        projected = _linear(normed, weights).view(len(normed), 3, self.sizes.heads, -1)
        projected[:, 0] *= attends[:, None, None]
        mixed = torch.empty_like(projected[:, 0])
        for run in runs:
            batch = torch.unflatten(projected[run.tokens], 0, (len(run.bias), -1))
            query, key, value = batch.permute(2, 0, 3, 1, 4)
            heads = functional.scaled_dot_product_attention(query, key, value, run.bias)
            mixed[run.tokens] = heads.transpose(1, 2).flatten(0, 1)
        return mixed.flatten(1)

    def _attend_first(
        self, normed: Tensor, weights: Tensor, firsts: Tensor, runs: list[_Run]
    ) -> Tensor:
        """Attention of each spectrum's first token.

        With one query, the key matrix can be applied to it and the value matrix to its
        weighted sum, so that no other token is projected at all.
        """
        to_query, to_key, to_value = weights.view(3, self.sizes.heads, -1, self.sizes.width)
        query = _linear(normed[firsts], to_query.flatten(0, 1)).view(-1, *to_query.shape[:2])
        probes = torch.einsum("shw,hwd->shd", query / math.sqrt(query.shape[2]), to_key)
        pooled = []
        for run in runs:
            tokens = normed[run.tokens].view(len(run.bias), -1, self.sizes.width)
            logits = probes[run.spectra] @ tokens.mT + run.bias[:, :, 0]
            pooled.append(logits.softmax(dim=2) @ tokens)
        return torch.einsum("shd,hwd->shw", torch.cat(pooled), to_value).flatten(1)


def _runs(counts: list[int], levels: Tensor, attends: Tensor, copies: Tensor) -> list[_Run]:
    runs, spectrum, token = [], 0, 0
    for count, group in groupby(counts):
        size = len(list(group))
        tokens = slice(token, token + size * count)
        level, asks, times = (row[tokens].view(size, 1, count) for row in (levels, attends, copies))
        bias = (level.mT - level) * asks.mT + times.log()
        runs.append(_Run(slice(spectrum, spectrum + size), tokens, bias[:, None]))
        spectrum, token = spectrum + size, tokens.stop
    return runs


def _linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None, relu: bool = False) -> Tensor:
    if rows.is_cpu and torch.backends.mkldnn.is_available():  # type: ignore[no-untyped-call]
        # The float32 product that torch.compile uses. On AMD processors torch's default one
        # runs at half the speed.
        product: Tensor = torch.ops.mkldnn._linear_pointwise(
            rows, weight, bias, "relu" if relu else "none", [], ""
        )
        return product
    product = functional.linear(rows, weight, bias)
    return product.relu_() if relu else product
