"""Model files: our own `model.pt`, and those of the ms2deepscore package."""

from dataclasses import asdict, replace
from pathlib import Path

import torch

from spectile.errors import check_version
from spectile.models.devices import pick_device
from spectile.models.ms2deepscore.archives import (
    Archive,
    archive_bytes,
    package_contents,
    read_archive,
    refusing,
)
from spectile.models.ms2deepscore.encoding import Encoding, Grid
from spectile.models.ms2deepscore.fields import FIELD_KINDS
from spectile.models.ms2deepscore.model import Model
from spectile.models.ms2deepscore.network import Network
from spectile.models.ms2deepscore.package import onnx_contents, translate

FORMAT = "spectile.ms2deepscore"
CHECKPOINT_FORMAT = f"{FORMAT}.checkpoint"
VERSION = 1


def load_model(path: str | Path, device: str = "auto") -> Model:
    """Load a `model.pt` of ours, or a `.pt` or `.onnx` file of the ms2deepscore package."""
    path, place = Path(path), pick_device(device)
    with refusing(path, "MS2DeepScore model"):
        archive = {} if path.suffix.lower() == ".onnx" else read_archive(path)
        if archive.get("format") == FORMAT:
            check_version(path, archive["version"], VERSION)
            model = _our_model(archive)
        elif archive.get("format") == CHECKPOINT_FORMAT:
            raise ValueError("it is the checkpoint of a training run; use that run's model.pt")
        else:
            is_onnx = path.suffix.lower() == ".onnx"
            settings, state = onnx_contents(path) if is_onnx else package_contents(archive)
            mode = settings.get("ionisation_mode")
            model = Model(*translate(settings, state), mode if mode != "both" else None)
        model.network.check(model.encoding.inputs)
    weights = {
        name: part.detach().to(place, torch.float32).contiguous()
        for name, part in model.network.weights.items()
    }
    return replace(model, network=replace(model.network, weights=weights))


def model_bytes(model: Model) -> bytes:
    """The contents of a `model.pt`."""
    encoding, network = model.encoding, model.network
    known = encoding.known_bins
    return archive_bytes(
        {
            "format": FORMAT,
            "version": VERSION,
            "polarity": model.polarity,
            "grids": [asdict(grid) for grid in encoding.grids],
            "fields": [(type(field).__name__, asdict(field)) for field in encoding.fields],
            "power": encoding.power,
            "floor": encoding.floor,
            "most_peaks": encoding.most_peaks,
            "known_bins": None if known is None else torch.tensor(known),
            "activation": network.activation,
            "output": network.output,
            "dropout": network.dropout,
            "weights": {name: part.cpu() for name, part in network.weights.items()},
        }
    )


def _our_model(archive: Archive) -> Model:
    known = archive["known_bins"]
    encoding = Encoding(
        tuple(Grid(**grid) for grid in archive["grids"]),
        tuple(FIELD_KINDS[kind](**options) for kind, options in archive["fields"]),
        float(archive["power"]),
        float(archive["floor"]),
        int(archive["most_peaks"]),
        None if known is None else known.numpy(),
    )
    network = Network(
        archive["weights"], archive["activation"], archive["output"], archive["dropout"]
    )
    return Model(encoding, network, archive["polarity"])
