"""Which spectra train, validate and test."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import orjson

from spectile.errors import InputError
from spectile.formats.delimited import LINE, read_delimited
from spectile.formats.files import read_text
from spectile.formats.outputs import AnyPath
from spectile.metadata import is_alias
from spectile.replacing import replacing

_FOLDS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}


def fold_name(text: str | None) -> str | None:
    """`train`, `val` or `test` for any usual spelling; otherwise None."""
    return _FOLDS.get((text or "").strip().lower())


def read_split(path: AnyPath) -> dict[str, list[str]]:
    """The ids of `train`, `val` and `test`, in the file's order, from JSON or a table."""
    path = Path(path)
    text = read_text(path)
    split: dict[str, list[str]] = {"train": [], "val": [], "test": []}
    folds: dict[str, str] = {}
    is_json = text.lstrip().startswith(("{", "[")) or path.suffix.lower() == ".json"
    pairs = _json_pairs(path, text) if is_json else _table_pairs(path)
    for written, fold in pairs:
        name = written.strip().removesuffix(".pkl")
        if name not in folds:
            folds[name] = fold
            split[fold].append(name)
        elif folds[name] != fold:
            raise InputError(f"{path}: {name!r} is in both {folds[name]} and {fold}.")
    if not folds:
        raise InputError(f"{path} puts no spectrum in train, val or test.")
    return split


def write_split(path: Path, ids: Mapping[str, Sequence[str]]) -> None:
    with replacing(path) as draft:
        draft.write_bytes(orjson.dumps(ids))


def _json_pairs(path: Path, text: str) -> list[tuple[str, str]]:
    try:
        content = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from None
    lists = [(fold_name(k), ids) for k, ids in content.items()] if isinstance(content, dict) else []
    if not lists or any(fold and not isinstance(ids, list) for fold, ids in lists):
        raise InputError(f'{path} must look like {{"train": [ids], "val": [ids], "test": [ids]}}.')
    return [(str(name), fold) for fold, ids in lists if fold for name in ids]


def _columns(names: list[str]) -> list[str]:
    """The id column and the fold column, as far as they are there."""
    ids = [name for field in ("id", "name") for name in names if is_alias(name, field)]
    ids += [name for name in names if name.lower() == "spec"]
    folds = [name for name in names if is_alias(name, "fold") or name.lower() == "fold_0"]
    return ids[:1] + folds[:1]


def _table_pairs(path: Path) -> list[tuple[str, str]]:
    table = read_delimited(path, lambda names: len(_columns(names)) == 2, "`name` and `split`")
    pairs = []
    for line, name, written in table.select(LINE, *_columns(table.columns)).iter_rows():
        fold = fold_name(written)
        if fold and name:
            pairs.append((name, fold))
        elif (written or "").strip().lower() not in ("", "exclude", "unused"):
            raise InputError(
                f"{path}, line {line}: expected an id with train, val or test, "
                f"but found {name!r} with {written!r}."
            )
    return pairs
