"""DreaMS at full size, with random weights, against a plain padded forward pass.

Run: python -m benchmarks.dreams
"""

import math
from functools import partial

import numpy as np
import polars as pl
import torch
from torch.nn import functional

from benchmarks.timing import DATA, cpu_seconds, report
from spectile.models.dreams import Dreams
from spectile.models.dreams_network import DreamsNetwork, Sizes
from spectile.spectra import Spectra

SPECTRA = 128
PADDED_BATCH = 16


def random_network(sizes, seed=0):
    """Random weights that keep activations near 1, and the original's frequencies."""
    torch.manual_seed(seed)
    network = DreamsNetwork(sizes).requires_grad_(False)
    for weight in network.parameters():
        if weight.ndim == 2:
            weight.normal_(std=weight.shape[1] ** -0.5)
        else:
            weight += 0.1 * torch.randn_like(weight)
    periods = np.concatenate((np.arange(1, 5000) * 0.0002, np.arange(2, 1000)))
    chosen = np.linspace(0, len(periods) - 1, sizes.frequencies).round().astype(int)
    network.frequencies[0] = torch.from_numpy(1 / periods[chosen])
    return network


def padded_tokens(spectra, peaks):
    tokens = np.zeros((len(spectra), peaks + 1, 2), np.float32)
    for row in range(len(spectra)):
        table = spectra.peaks(row)
        table = table[np.sort(np.argsort(table[:, 1], kind="stable")[-peaks:])]
        tokens[row, 0] = spectra.precursor_mz[row], 1.1
        tokens[row, 1 : len(table) + 1] = table / [1, table[:, 1].max()]
    return torch.from_numpy(tokens)


def padded_forward(network, tokens):
    """The published computation, step by step, on (spectra, peaks + 1, 2) tokens."""
    mz = tokens[..., :1]
    phases = 2 * math.pi * mz * network.frequencies
    fourier = torch.cat((phases.cos(), phases.sin()), dim=2)
    for layer in network.fourier:
        fourier = layer(fourier).relu()
    state = torch.cat((network.peak(tokens / torch.tensor([1000, 1])).relu(), fourier), dim=2)
    level = fourier.sum(dim=2)[:, None, :, None]
    for index, layer in enumerate(network.layers):
        *inputs, output = layer.attention.chunk(4)
        normed = network.norms[2 * index](state)
        query, key, value = (
            functional.linear(normed, weight).unflatten(2, (network.sizes.heads, -1)).swapaxes(1, 2)
            for weight in inputs
        )
        logits = query @ key.mT / math.sqrt(query.shape[3]) + (level - level.mT)
        shares = logits.masked_fill(mz[:, None] == 0, -1e9).softmax(dim=3)
        state = state + functional.linear((shares @ value).swapaxes(1, 2).flatten(2), output)
        hidden = functional.linear(network.norms[2 * index + 1](state), layer.widen).relu()
        state = state + functional.linear(hidden, layer.narrow)
    return network.head(network.norms[-1](state)[:, 0])


def padded_embeddings(model, spectra):
    with torch.inference_mode():
        batches = padded_tokens(spectra, model.peaks).split(PADDED_BATCH)
        return torch.cat([padded_forward(model.network, batch) for batch in batches]).numpy()


def massbank_sample(count):
    columns = ["mzs", "intensities", "precursor_mz"]
    table = pl.read_csv(DATA / "massbank" / "ms2.tsv.gz", separator="\t", columns=columns)
    table = table.sample(count, seed=0)
    mz, intensity = (table[name].str.split(",").cast(pl.List(pl.Float64)) for name in columns[:2])
    peaks = [np.column_stack(pair) for pair in zip(mz, intensity, strict=True)]
    return Spectra.from_peaks(peaks, table["precursor_mz"])


def main(count=SPECTRA):
    torch.set_num_threads(1)
    spectra = massbank_sample(count)
    for peaks, sizes in ((60, Sizes()), (100, Sizes(head_width=1024))):
        model = Dreams(random_network(sizes), peaks)
        error = np.abs(model.embed(spectra[:8]) - padded_embeddings(model, spectra[:8])).max()
        assert error < 1e-4, error
        ours = cpu_seconds(partial(model.embed, spectra), repeats=2)
        theirs = cpu_seconds(partial(padded_embeddings, model, spectra))
        report(f"DreaMS {model.kind}, {count} spectra, {peaks} peaks", ours, theirs, "padded", 4)
        tokens = np.minimum(spectra.sizes + 1, peaks).mean() + 1
        print(f"  {tokens:.1f} tokens a spectrum; largest difference {error:.1e}")


if __name__ == "__main__":
    main()
