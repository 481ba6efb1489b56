"""The Zarr groups that users keep: each kind has an attribute that holds its format's version."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import zarr

from spectile.errors import InputError, check_version
from spectile.replacing import replacing


@dataclass(frozen=True)
class GroupFormat:
    mark: str
    version: int
    mismatch: str  # said of anything else

    def open(self, path: Path) -> zarr.Group:
        try:
            group = zarr.open_group(path, mode="r", zarr_format=3, use_consolidated=False)
            version = group.attrs[self.mark]
        except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} {self.mismatch}. Name another.") from error
        check_version(path, version, self.version)
        return group

    def require_replaceable(self, path: Path) -> None:
        """Only a group of this format, or an empty folder, may be replaced."""
        if path.exists() and not (path.is_dir() and not any(path.iterdir())):
            self.open(path)

    @contextmanager
    def writing(self, path: Path) -> Iterator[zarr.Group]:
        """A new group, which appears at `path` whole or not at all.

        What a user keeps in the folder of the group that it replaces is carried over.
        """
        self.require_replaceable(path)
        with replacing(path) as draft:
            yield zarr.create_group(draft, zarr_format=3, attributes={self.mark: self.version})
            _copy_users_files(path, draft)


def _copy_users_files(old: Path, new: Path) -> None:
    for entry in old.iterdir() if old.is_dir() else ():
        if entry.name == "zarr.json" or _is_array(entry):
            continue
        if (new / entry.name).exists():
            raise InputError(f"{entry} is not spectile's, and is in the way. Move it.")
        if entry.is_dir() and not entry.is_symlink():
            shutil.copytree(entry, new / entry.name, symlinks=True)
        else:
            shutil.copy2(entry, new / entry.name, follow_symlinks=False)


def _is_array(entry: Path) -> bool:
    record = entry / "zarr.json"
    return record.is_file() and b'"node_type":"group"' not in b"".join(record.read_bytes().split())


EMBEDDINGS = GroupFormat("spectile_embeddings", 1, "was not written by `spectile embed`")
SCORES = GroupFormat("spectile_scores", 1, "is no matrix of scores")


def arrays_in(path: Path) -> dict[str, Any]:
    """The arrays of any program's group by name, not yet read. ValueError if it is no group."""
    try:
        group = zarr.open_group(path, mode="r", use_consolidated=False)
    except FileNotFoundError:
        raise ValueError("it is not a Zarr group") from None
    for ours in (EMBEDDINGS, SCORES):
        check_version(path, group.attrs.get(ours.mark, ours.version), ours.version)
    return dict(group.arrays())
