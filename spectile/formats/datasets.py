"""A benchmark's data set and its splits, by the names that users give them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from spectile.errors import InputError
from spectile.formats.downloads import DATASETS, fetch_dataset
from spectile.formats.reading import Reading, read_files

MADE_SPLITS = ("scaffold", "random")


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    paths: list[Path]
    reading: Reading

    @property
    def source(self) -> str:
        return ", ".join(map(str, self.paths))


def is_download(name: str) -> bool:
    """A file or folder of that name comes first."""
    return name.lower() in DATASETS and not Path(name).exists()


def read_dataset(sources: Sequence[str]) -> Dataset:
    """Files, folders or the name of a public data set, as one set of fragment spectra."""
    paths = [fetch_dataset(name) if is_download(name) else Path(name) for name in sources]
    reading = read_files(paths).fragment_spectra()
    name = Path(Path(sources[0]).absolute().name.removesuffix(".gz")).stem
    return Dataset(name, paths, reading)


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
