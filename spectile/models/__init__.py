"""Learned models, in torch."""

from importlib.util import find_spec

from spectile.errors import SpectileError


def require_deep(module: str = "torch") -> None:
    """Say how to install the `deep` extra if `module`, a part of it, is missing."""
    if find_spec(module) is None:
        raise SpectileError(
            f"This needs {module}, which comes with the `deep` extra. "
            'In a clone of spectile, run: pip install ".[deep]"'
        )
