"""Models of the ms2deepscore package, release 2, translated into ours."""

import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from spectile.models import require_deep
from spectile.models.ms2deepscore.encoding import Encoding, Grid
from spectile.models.ms2deepscore.fields import Category, Entry, Field, Scaled
from spectile.models.ms2deepscore.network import Network

# What the package assumes where a file is silent.
DEFAULTS: dict[str, Any] = {
    "min_mz": 10,
    "max_mz": 1000,
    "mz_bin_width": 0.1,
    "intensity_scaling": 0.5,
    "additional_metadata": (),
    "activation_function": "relu",
    "dropout_rate": 0.0,
}
# matchms's names for our metadata columns.
COLUMNS = {"ionmode": "polarity"}


def translate(settings: dict[str, Any], state: dict[str, Tensor]) -> tuple[Encoding, Network]:
    """Our description of the package's model. Raises ValueError if there is none."""
    if "evaluator_depth" in settings:
        raise ValueError("it is an embedding evaluator, which goes with --evaluator")
    if settings.get("train_binning_layer"):
        raise ValueError("it has a learned binning layer, which spectile does not support")
    settings = DEFAULTS | settings
    grid = Grid(
        float(settings["min_mz"]), float(settings["max_mz"]), float(settings["mz_bin_width"])
    )
    fields = tuple(_field(kind, options) for kind, options in settings["additional_metadata"])
    state = {name.removeprefix("encoder."): part for name, part in state.items()}
    hidden = sum(name.startswith("dense_layers.") and name.endswith("weight") for name in state)
    prefixes = [*(f"dense_layers.{layer}" for layer in range(hidden)), "embedding_layer"]
    weights = {}
    for layer, prefix in enumerate(prefixes):
        weights[f"weight.{layer}"] = state[f"{prefix}.0.weight"].t()
        weights[f"bias.{layer}"] = state[f"{prefix}.0.bias"]
    return (
        Encoding((grid,), fields, float(settings["intensity_scaling"])),
        Network(weights, settings["activation_function"], "tanh", float(settings["dropout_rate"])),
    )


def onnx_contents(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The settings and weights of the package's ONNX export. Its graph is never run."""
    require_deep("onnx")
    import onnx

    data = path.read_bytes()
    try:
        export = onnx.load_model_from_string(data)
    except Exception as error:  # protobuf's error, which onnx does not export
        raise ValueError("it is not an ONNX file, or is incomplete") from error
    if any(part.data_location == onnx.TensorProto.EXTERNAL for part in export.graph.initializer):
        raise ValueError("its weights are in other files")
    settings = {entry.key: entry.value for entry in export.metadata_props}["settings"]
    return json.loads(settings), {
        part.name: torch.from_numpy(onnx.numpy_helper.to_array(part).copy())
        for part in export.graph.initializer
    }


def _field(kind: str, options: dict[str, Any]) -> Field:
    name = str(options["metadata_field"])
    name = COLUMNS.get(name, name)
    if kind == "StandardScaler":
        return Scaled(name, float(options["mean"]), float(options["standard_deviation"] or 1))
    ones = options.get("entries_becoming_one")
    if kind == "CategoricalToBinary":
        return Category(name, _entries(ones), _entries(options["entries_becoming_zero"]))
    if kind == "OneHotEncoder":
        # The package compares a value with the whole list, so it trained on zeros alone.
        return Category(name, () if isinstance(ones, list) else _entries(ones), None)
    raise ValueError(f"its metadata input {kind!r} is unknown")


def _entries(entries: Any) -> tuple[Entry, ...]:
    listed = entries if isinstance(entries, list) else [entries]
    return tuple(one if one is None or isinstance(one, str) else float(one) for one in listed)
