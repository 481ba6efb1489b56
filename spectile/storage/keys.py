"""Names of stored results. A key changes whenever the result could."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from spectile.arrays import Array


class Key(str):
    """`kind/digest`, the path of a result's group in the store."""


def key_of_text(kind: str, text: str) -> Key:
    return Key(f"{kind}/{hashlib.sha256(text.encode()).hexdigest()[:32]}")


def key_of_arrays(kind: str, arrays: Mapping[str, Array]) -> Key:
    """A key that depends on the content alone."""
    digest = hashlib.sha256()
    for name, values in arrays.items():
        digest.update(f"{name} {values.dtype} {values.shape}".encode())
        is_text = values.dtype.kind == "T"
        content: Any = repr(values.tolist()).encode() if is_text else np.ascontiguousarray(values)
        digest.update(content)
    return key_of_text(kind, digest.hexdigest())
