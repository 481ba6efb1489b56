"""The model that turns evidence into probabilities, and its file.

A query with n candidates has 2n + 1 outcomes: it is one of them; it is an isomer of one of them
that the library lacks; or it is something else. A small network gives the log-odds of a
candidate's two outcomes against the last, so that a query's probabilities sum to 1.
"""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from spectile.arrays import Array, Floats, Ints, Singles, reduce_rows
from spectile.errors import InputError
from spectile.formats.outputs import AnyPath
from spectile.replacing import replacing

FORMAT, VERSION = "spectile confidence model", 1
COMPOUND, ABSENT_ISOMER = 0, 1  # the columns of a model's output
MAX_FILE_BYTES = 2**25
MAX_LOG_ODDS = 15.0
_ROWS_A_BLOCK = 4096  # so that a layer's values stay in the cache

# Each layer's weights, (inputs, outputs), and biases. All but the last are rectified.
Network = tuple[tuple[Singles, Singles], ...]


@dataclass(frozen=True, eq=False, repr=False)
class ConfidenceModel:
    """Networks whose log-odds are averaged. An input is clipped to the range that fitting saw."""

    kind: str  # of the spectra that it judges
    inputs: tuple[str, ...]
    low: Singles  # each (inputs,)
    high: Singles
    centre: Singles
    spread: Singles
    networks: tuple[Network, ...]
    credit: str = ""  # the data that it was fitted on

    def __repr__(self) -> str:
        return f"<ConfidenceModel for {self.kind} spectra: {len(self.inputs)} inputs>"

    def standardised(self, evidence: pl.DataFrame) -> Singles:
        """The networks' input, (candidates, inputs)."""
        if lacking := [name for name in self.inputs if name not in evidence.columns]:
            raise InputError(
                f"The confidence model needs the evidence {lacking[0]!r}, which this version of "
                "spectile does not give. Refit it with `spectile evaluate`."
            )
        values = evidence.select(pl.col(*self.inputs).cast(pl.Float32)).to_numpy(order="c")
        return np.asarray((np.clip(values, self.low, self.high) - self.centre) / self.spread)

    def log_odds(self, evidence: pl.DataFrame) -> Floats:
        """(candidates, 2): of COMPOUND and of ABSENT_ISOMER, against something else."""
        values = self.standardised(evidence)
        total = np.zeros((len(values), 2))
        for start in range(0, len(values), _ROWS_A_BLOCK):
            block = slice(start, start + _ROWS_A_BLOCK)
            for network in self.networks:
                total[block] += activations(network, values[block])[-1]
        return total / len(self.networks)

    def save(self, path: AnyPath) -> None:
        """Write it as JSON, with the shortest decimals that give the same numbers back."""
        content = {
            "format": FORMAT,
            "version": VERSION,
            "kind": self.kind,
            "credit": self.credit,
            "inputs": self.inputs,
            **{name: _listed(getattr(self, name)) for name in ("low", "high", "centre", "spread")},
            "networks": [
                [
                    {"weights": _listed(weights), "biases": _listed(biases)}
                    for weights, biases in net
                ]
                for net in self.networks
            ],
        }
        with replacing(path) as draft:
            draft.write_text(json.dumps(content, separators=(",", ":")) + "\n", "utf-8")

    @classmethod
    def load(cls, path: AnyPath) -> ConfidenceModel:
        """Read what `save` wrote. InputError for any other file."""
        error = InputError(
            f"{path} is not a confidence model, such as `spectile evaluate --refit` writes."
        )
        if not Path(path).is_file() or Path(path).stat().st_size > MAX_FILE_BYTES:
            raise error
        try:
            content = json.loads(Path(path).read_bytes())
            if content["format"] != FORMAT:
                raise error
            if content["version"] != VERSION:
                raise InputError(
                    f"{path} is a confidence model of version {content['version']}, and this "
                    f"spectile reads version {VERSION}. Upgrade spectile, or refit the model."
                )
            return cls._from_content(content)
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, RecursionError) as cause:
            raise error from cause

    @classmethod
    def _from_content(cls, content: dict[str, Any]) -> ConfidenceModel:
        inputs = tuple(map(str, content["inputs"]))
        low, high, centre, spread = (
            _finite(content[name]).reshape(len(inputs))
            for name in ("low", "high", "centre", "spread")
        )
        networks = tuple(
            tuple((_finite(layer["weights"]), _finite(layer["biases"])) for layer in network)
            for network in content["networks"]
        )
        shapes = {activations(network, centre[None])[-1].shape for network in networks}
        if shapes != {(1, 2)} or (spread <= 0).any() or len(set(inputs)) < len(inputs):
            raise ValueError("the parts do not fit together")
        kind, credit = str(content["kind"]), str(content["credit"])
        return cls(kind, inputs, low, high, centre, spread, networks, credit)


@cache
def shipped_model(kind: str) -> ConfidenceModel:
    """The model in the package for a kind of spectrum."""
    return ConfidenceModel.load(shipped_path(kind))


def shipped_path(kind: str) -> Path:
    return Path(__file__).parent / "models" / f"{kind}.json"


def activations(network: Network, values: Singles) -> list[Singles]:
    """The input, and each layer's output."""
    outputs = [values]
    for place, (weights, biases) in enumerate(network, 1):
        output = outputs[-1] @ weights
        output += biases
        outputs.append(output if place == len(network) else np.maximum(output, 0, out=output))
    return outputs


def probabilities(log_odds: Array, offsets: Ints) -> Floats:
    """(candidates, 2). `offsets` gives each query's candidates, and the rest is something else."""
    odds = np.exp(np.clip(log_odds, -4 * MAX_LOG_ODDS, MAX_LOG_ODDS), dtype=np.float64)
    totals = 1 + reduce_rows(np.add, odds[:, COMPOUND] + odds[:, ABSENT_ISOMER], offsets)
    return np.asarray(odds / np.repeat(totals, np.diff(offsets))[:, None])


def _listed(values: Singles) -> Any:
    return values.astype(str).astype(float).tolist()


def _finite(listed: Any) -> Singles:
    values = np.array(listed, np.float32)
    if not np.isfinite(values).all():
        raise ValueError("a number is not finite")
    return values
