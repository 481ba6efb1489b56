"""A benchmark's data set and its splits, by the names that users give them."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from spectile.errors import InputError
from spectile.formats.downloads import DATASETS, fetch_dataset

MADE_SPLITS = ("scaffold", "random")


def is_download(name: str) -> bool:
    """A file or folder of that name comes first."""
    return name.lower() in DATASETS and not Path(name).exists()


def downloaded(source: object) -> object:
    """The same source, with the name of a public data set replaced by its downloaded files."""
    if not isinstance(source, list):
        return source
    return [fetch_dataset(n) if isinstance(n, str) and is_download(n) else n for n in source]


def dataset_name(source: object) -> str:
    """What the tables call a data set: its first file without suffixes, or `spectra`."""
    if not (isinstance(source, list) and source and isinstance(source[0], str)):
        return "spectra"
    return Path(Path(source[0]).absolute().name.removesuffix(".gz")).stem


def name_splits(sources: Sequence[str]) -> dict[str, str]:
    """Each split's source under its name in the tables: `split-a.json` is `a`."""
    named: dict[str, str] = {}
    for source in dict.fromkeys(sources):
        if source.lower() in (*MADE_SPLITS, "fold"):
            stem = source = source.lower()
        elif Path(source).is_file():
            stem = Path(Path(source).name.removesuffix(".gz")).stem.removeprefix("split-")
        else:
            raise InputError(
                f"--split takes scaffold, random, fold or a file, and {source} is none of these."
            )
        name, copies = stem, 1
        while named.get(name, source) != source:
            name = f"{stem}-{(copies := copies + 1)}"
        named[name] = source
    return named
