"""Exact, very fast comparison of mass spectra."""

from importlib import import_module
from typing import TYPE_CHECKING

from spectile.errors import InputError, SpectileError
from spectile.version import __version__

if TYPE_CHECKING:
    from spectile.formats.reading import read
    from spectile.matching.searcher import search
    from spectile.neighbours import Neighbours
    from spectile.spectra import Spectra

__all__ = ["InputError", "Neighbours", "SpectileError", "Spectra", "__version__", "read", "search"]

# Loaded on first use, so that `spectile --help` does not wait for NumPy.
_HOMES = {
    "Neighbours": "spectile.neighbours",
    "Spectra": "spectile.spectra",
    "read": "spectile.formats.reading",
    "search": "spectile.matching.searcher",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'spectile' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
