"""Exact, very fast comparison of mass spectra."""

from importlib import import_module
from typing import TYPE_CHECKING

from spectile.errors import InputError, SpectileError
from spectile.version import __version__

if TYPE_CHECKING:
    from spectile.api.benchmark import benchmark
    from spectile.api.embed import embed
    from spectile.api.evaluate import evaluate
    from spectile.api.files import write
    from spectile.api.identify import identify
    from spectile.api.index import index
    from spectile.api.mirror import plot_mirror
    from spectile.api.network import network
    from spectile.api.predict import predict
    from spectile.api.score import score
    from spectile.api.search import search
    from spectile.api.train import train
    from spectile.api.tune import tune
    from spectile.api.uncertainty import uncertainty
    from spectile.formats.reading import read
    from spectile.matching.library import Library
    from spectile.matching.methods import Method
    from spectile.neighbours import Neighbours
    from spectile.prediction.predictor import Predictor
    from spectile.results.hits import Hits
    from spectile.spectra import Spectra

__all__ = [
    "Hits",
    "InputError",
    "Library",
    "Method",
    "Neighbours",
    "Predictor",
    "SpectileError",
    "Spectra",
    "__version__",
    "benchmark",
    "embed",
    "evaluate",
    "identify",
    "index",
    "network",
    "plot_mirror",
    "predict",
    "read",
    "score",
    "search",
    "train",
    "tune",
    "uncertainty",
    "write",
]

# Loaded on first use, so that `spectile --help` does not wait for NumPy. Any other name is the
# verb in the module of its name.
_HOMES = {
    "Hits": "spectile.results.hits",
    "Library": "spectile.matching.library",
    "Method": "spectile.matching.methods",
    "Neighbours": "spectile.neighbours",
    "Predictor": "spectile.prediction.predictor",
    "Spectra": "spectile.spectra",
    "plot_mirror": "spectile.api.mirror",
    "read": "spectile.formats.reading",
    "write": "spectile.api.files",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'spectile' has no attribute {name!r}")
    globals()[name] = getattr(import_module(_HOMES.get(name, f"spectile.api.{name}")), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
