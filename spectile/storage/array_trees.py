"""Nested dataclasses of arrays as a flat mapping of named arrays, and back.

The reader is told the type, and follows its annotations. No name in the data is ever looked up as
code, so data from anywhere can be read.
"""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from spectile.arrays import Array
from spectile.spectra import Spectra

Tree = TypeVar("Tree")
_SPARSE_PARTS = ("data", "indices", "indptr", "shape")
_PEAK_PARTS = ("mz", "intensity", "offsets", "precursor_mz")


def flatten(tree: Any, name: str = "tree") -> dict[str, Array]:
    """Of dataclasses, named tuples, lists, dicts by text, None, scalars, arrays and tables."""
    if tree is None:
        return {}
    if isinstance(tree, np.ndarray):
        return {name: tree}
    if isinstance(tree, int | float):
        return {name: np.array([tree])}
    if isinstance(tree, pl.DataFrame):
        # The oldest layout has no shared buffers, so equal tables give equal bytes.
        file = tree.rechunk().write_ipc(None, compat_level=pl.CompatLevel.oldest())
        return {name: np.frombuffer(file.getvalue(), np.uint8)}
    if isinstance(tree, str):
        return {name: np.frombuffer(tree.encode(), np.uint8)}
    parts: dict[str, Any]
    if isinstance(tree, csr_array):
        parts = {part: np.asarray(getattr(tree, part)) for part in _SPARSE_PARTS}
    elif is_dataclass(tree):
        parts = {field.name: getattr(tree, field.name) for field in fields(tree)}
    elif isinstance(tree, dict):
        parts = {"keys": list(tree), "values": list(tree.values())}
    elif hasattr(tree, "_asdict"):
        parts = tree._asdict()
    else:
        parts = {"length": len(tree)} | {str(place): item for place, item in enumerate(tree)}
    return {
        path: values
        for part, value in parts.items()
        for path, values in flatten(value, f"{name}.{part}").items()
    }


def rebuild(kind: type[Tree], arrays: Mapping[str, Array]) -> Tree:
    """Undo `flatten`. KeyError, TypeError or ValueError if the arrays are not of this kind."""
    tree: Tree = _rebuild(kind, arrays, "tree")
    return tree


def _rebuild(kind: Any, arrays: Mapping[str, Array], name: str) -> Any:
    def part(part_kind: Any, part_name: object) -> Any:
        return _rebuild(part_kind, arrays, f"{name}.{part_name}")

    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (UnionType, Union):
        if not any(path == name or path.startswith(f"{name}.") for path in arrays):
            return None
        return _rebuild(next(one for one in arguments if one is not NoneType), arrays, name)
    if origin is np.ndarray:
        [element] = get_args(arguments[1])
        return arrays[name] if element is Any else np.ascontiguousarray(arrays[name], element)
    if kind in (int, float):
        return kind(arrays[name].item())
    if kind is pl.DataFrame:
        return pl.read_ipc(arrays[name].tobytes())
    if kind is str:
        return arrays[name].tobytes().decode()
    if kind is csr_array:
        data, indices, offsets, shape = (arrays[f"{name}.{own}"] for own in _SPARSE_PARTS)
        matrix = csr_array((data, indices, offsets), tuple(shape))
        matrix.check_format()
        return matrix
    if kind is Spectra:
        mz, intensity, offsets, precursors = (arrays[f"{name}.{own}"] for own in _PEAK_PARTS)
        metadata = part(pl.DataFrame, "metadata")
        return Spectra.from_arrays(mz, intensity, offsets, precursors, metadata)
    if origin is dict:
        values = part(list[arguments[1]], "values")  # type: ignore[valid-type]
        return dict(zip(part(list[str], "keys"), values, strict=True))
    if origin in (list, tuple):
        return origin(part(arguments[0], place) for place in range(part(int, "length")))
    return kind(**{field: part(hint, field) for field, hint in get_type_hints(kind).items()})
