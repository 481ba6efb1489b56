"""Read both layouts of DreaMS checkpoint without running any code that they name."""

import pickle
import re
import sys
import threading
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

import torch

from spectile.errors import InputError
from spectile.models.dreams_files import is_dreams_checkpoint
from spectile.models.dreams_network import DreamsNetwork, Sizes

# The options that change the computation, at the values that our network implements.
SWITCHES = {
    "attn_mech": "dot-product",
    "fourier_strategy": "lin_float_int",
    "ff_peak_depth": 1,
    "d_mz_token": 0,
    "pre_norm": True,
    "no_transformer_bias": True,
    "graphormer_mz_diffs": True,
    "graphormer_parametrized": False,
    "vanilla_transformer": False,
    "scnorm": False,
    "charge_feature": False,
    "no_ffs_bias": False,
    "prec_intens": 1.1,
    "normalize_mzs": False,
    "to_relative_intensities": True,
    "spec_entropy_cleaning": False,
    "precursor_emb": True,
}
# The fine-tuned layout stores neither.
DEFAULT_HEADS = 8
FINE_TUNED_PEAKS = 100

_TRAINING_ONLY = ("fourier_enc.Fourier frequencies", "ff_out.", "ff_out_intens.", "ro_out.")
_LAYER = "transformer_encoder."
# The checkpoint's names for the tensors of `DreamsNetwork`.
_RENAMES = {
    r"fourier_enc\.b": "frequencies",
    r"ff_peak\.ff\.0\.(\w+)": r"peak.\1",
    _LAYER + r"atts\.(\d+)\.weights": r"layers.\1.attention",
    _LAYER + r"ffs\.(\d+)\.in_proj\.weight": r"layers.\1.widen",
    _LAYER + r"ffs\.(\d+)\.out_proj\.weight": r"layers.\1.narrow",
    _LAYER + r"scales\.(\d+)\.(\w+)": r"norms.\1.\2",
}


class _Stored:
    """Stands in for any class that a checkpoint names; it only holds attributes."""


_STAND_INS: list[Any] = [
    (_Stored, "argparse.Namespace"),
    *(
        (_Stored, f"{package}.{name}")
        for package in ("msml", "dreams")
        for name in (
            "utils.data.SpectrumPreprocessor",
            "utils.dformats.DataFormatA",
            "models.dreams.dreams.DreaMS",
        )
    ),
    # Python 3.13 pickles paths under another module.
    *((PurePosixPath, f"{module}.PosixPath") for module in ("pathlib", "pathlib._local")),
    *((PureWindowsPath, f"{module}.WindowsPath") for module in ("pathlib", "pathlib._local")),
]
# torch keeps one list of allowed classes for the whole process.
_LOADING = threading.Lock()


@dataclass(frozen=True)
class Checkpoint:
    network: DreamsNetwork
    peaks: int  # the number of peaks that the model is meant to see


def read_checkpoint(path: Path) -> Checkpoint:
    """The network in a self-supervised or fine-tuned checkpoint, on the CPU."""
    stored = _unpickle(path)
    try:
        options = _options(stored.get("hyper_parameters", {}))
        for name, value in SWITCHES.items():
            if options.get(name, value) != value:
                raise InputError(
                    f"{path}: this model has {name} = {options[name]!r}, but spectile runs "
                    f"only the published DreaMS architecture, which has {value!r}."
                )
        tensors = {
            _renamed(name): tensor.float()
            for key, tensor in stored["state_dict"].items()
            if not (name := key.removeprefix("backbone.")).startswith(_TRAINING_ONLY)
        }
        sizes = _sizes(tensors, options.get("n_heads", DEFAULT_HEADS))
        with torch.device("meta"):
            network = DreamsNetwork(sizes)
        network.load_state_dict(tensors, assign=True)
        peaks = options.get("n_highest_peaks") or options.get("max_peaks_n") or FINE_TUNED_PEAKS
        return Checkpoint(network.requires_grad_(False), int(peaks))
    except InputError:
        raise
    except (AttributeError, IndexError, KeyError, RuntimeError, TypeError, ValueError) as error:
        detail = " ".join(str(error).split())[:300]
        raise InputError(
            f"{path}: its tensors are not those of a DreaMS encoder with at most a linear "
            f"head ({detail})."
        ) from error


def _unpickle(path: Path) -> Any:
    if not path.is_file():
        raise InputError(f"{path}: there is no such file.")
    if not is_dreams_checkpoint(path):
        raise InputError(f"{path} is not a DreaMS checkpoint, or was not downloaded in full.")
    with _LOADING, torch.serialization.safe_globals(_STAND_INS):
        try:
            # Windows cannot delete a mapped file, and a worker's copy must go.
            mmap = sys.platform != "win32"
            return torch.load(path, map_location="cpu", weights_only=True, mmap=mmap)
        except pickle.UnpicklingError as error:
            names = sorted(torch.serialization.get_unsafe_globals_in_checkpoint(path))
            raise InputError(
                f"{path} holds {', '.join(names) or 'objects'}, which spectile does not load "
                "because that could run code. Save its state_dict and hyper_parameters alone."
            ) from error
        except (RuntimeError, EOFError, ValueError) as error:
            raise InputError(f"{path} is damaged. Download or copy it again.") from error


def _options(parameters: dict[str, Any]) -> dict[str, Any]:
    options = dict(parameters)
    for name in ("args", "spec_preproc"):
        group = parameters.get(name) or {}
        options |= group if isinstance(group, dict) else vars(group)
    return options


def _renamed(name: str) -> str:
    # Each Fourier layer is followed by two without weights.
    if match := re.fullmatch(r"ff_fourier\.ff\.(\d+)\.(\w+)", name):
        return f"fourier.{int(match[1]) // 3}.{match[2]}"
    for pattern, ours in _RENAMES.items():
        if match := re.fullmatch(pattern, name):
            return match.expand(ours)
    return name


def _sizes(tensors: dict[str, torch.Tensor], heads: int) -> Sizes:
    depth = sum(name.startswith("fourier.") for name in tensors) // 2
    sizes = Sizes(
        frequencies=tensors["frequencies"].shape[1],
        fourier_widths=tuple(len(tensors[f"fourier.{index}.bias"]) for index in range(depth)),
        peak_width=len(tensors["peak.bias"]),
        layers=sum(name.endswith(".attention") for name in tensors),
        heads=heads,
        head_width=len(tensors["head.bias"]) if "head.bias" in tensors else None,
    )
    if not sizes.layers or heads < 1 or sizes.width % heads:
        raise ValueError(f"{sizes.layers} layers, {heads} heads and a width of {sizes.width}")
    return sizes
