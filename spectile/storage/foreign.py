"""Zarr groups that other programs wrote."""

from pathlib import Path
from typing import Any

import zarr


def foreign_arrays(path: Path) -> dict[str, Any]:
    """The group's arrays by name, not yet read. ValueError if the folder is no Zarr group."""
    try:
        return dict(zarr.open_group(path, mode="r", use_consolidated=False).arrays())
    except FileNotFoundError:
        raise ValueError("it is not a Zarr group") from None
