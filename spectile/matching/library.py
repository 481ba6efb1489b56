"""A library of reference spectra, with the blocks that it has prepared for searching."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Hashable
from dataclasses import replace
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, Any, TypeVar

import polars as pl

from spectile.arrays import Ints
from spectile.formats.reading import Source, read_source
from spectile.matching.candidates import Candidates
from spectile.matching.contents import Contents, MemoryContents
from spectile.matching.keeping import Keeper
from spectile.matching.reaching import Blocks
from spectile.matching.tiles import search_blocks
from spectile.neighbours import Neighbours
from spectile.remarks import Remarks
from spectile.similarities.similarity import Similarity
from spectile.spectra import Spectra

if TYPE_CHECKING:
    from spectile.matching.appending import Addition

MOST_REMEMBERED = 256

Value = TypeVar("Value")


class Library:
    """Reference spectra to search many times. What one search prepares, the next reuses.

    `source` is one or more paths, `Spectra` or matchms spectra. A `.zarr` library, on disk or at
    a URL, is not loaded, and stays as it was opened whatever others write to it. MS1 scans among
    fragment spectra are left out. Several threads may search a library at once.
    """

    def __init__(self, source: Source | Contents, *, reuse: bool = True) -> None:
        self.address = library_address(source)  # None unless it is a `.zarr` library
        self._reuse, self._appending = reuse, RLock()
        self._hold(source if isinstance(source, Contents) else _open(source, self.address))

    def _hold(self, contents: Contents, before: Keeper | None = None) -> None:
        # A verb works with this copy, so that another thread's append cannot change its rows.
        fixed = object.__new__(Library)
        keeper = Keeper(contents, before) if self._reuse else None
        vars(fixed).update(vars(self), contents=contents, _keeper=keeper, _known={}, _fixed=None)
        if keeper:
            weakref.finalize(fixed, keeper.release)
        self.contents, self._keeper = contents, keeper
        self._known: dict[Hashable, Any] = fixed._known
        self._fixed: Library | None = fixed

    @classmethod
    def of(cls, source: Source | Library) -> Library:
        """A library as it is now. One that is made here keeps no prepared block."""
        library = source if isinstance(source, Library) else cls(source, reuse=False)
        return library if library._fixed is None else library._fixed

    def __len__(self) -> int:
        return len(self.contents)

    def __repr__(self) -> str:
        return f"<Library: {len(self):,} spectra>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Library, (self.contents,), {"address": self.address}

    @property
    def paths(self) -> tuple[Path | str, ...]:
        """The files and folders that it was read from, or its URL."""
        return self.contents.paths

    @property
    def remarks(self) -> Remarks:
        """What was left out in reading it."""
        return self.contents.remarks

    @property
    def spectra(self) -> Spectra:
        """All its spectra, in memory."""
        return self.contents.spectra

    @property
    def summary(self) -> pl.DataFrame:
        """How many spectra it has of each sort."""
        return self.contents.summary

    def take(self, rows: Ints) -> Spectra:
        """The spectra of some rows."""
        return self.contents.take(rows)

    def column(self, name: str) -> pl.Series:
        """One metadata column; all null if the library does not have it."""
        return self.contents.column(name)

    def source_rows(self, rows: Ints) -> Ints:
        """The same rows counted as in the source, which may also hold MS1 scans. -1 stays."""
        return self.contents.source_rows(rows)

    def append(self, source: Source) -> Addition:
        """Add spectra at the end, all or nothing. A `.zarr` library is changed on disk.

        Its stored indices stay current, and it then also holds what others have added meanwhile.
        """
        from spectile.matching.appending import append_in_memory, append_stored, tidy

        with self._appending:
            if self.address is None:
                assert isinstance(self.contents, MemoryContents)
                contents, addition = append_in_memory(self.contents, source)
                self._hold(contents)
                return addition
            addition = append_stored(self.address, source)
            self.refresh()
            tidy(self.address)
            return addition

    def refresh(self) -> None:
        """See what has been written to a `.zarr` library since it was opened."""
        if self.address is not None:
            with self._appending:
                self._hold(_open(self.address, self.address), self._keeper)

    def indices(self) -> pl.DataFrame:
        """The `id`, `similarity`, `state` and `bytes` of each index that is stored with it."""
        from spectile.matching.indexing import LISTED, list_indices

        return pl.DataFrame(schema=LISTED) if self.address is None else list_indices(self.address)

    def remembered(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """A value that depends only on the key and on this library, worked out once."""
        known = self._known
        if (value := known.get(key)) is None:
            if len(known) >= MOST_REMEMBERED:
                known.clear()
            value = known[key] = compute()
        return value

    def cautions(self, similarity: Similarity) -> list[str]:
        """Sentences on the spectra that a similarity cannot score, or not well."""
        key = "cautions", type(similarity), similarity.identity()
        return list(self.remembered(key, lambda: self.contents.cautions(similarity)))

    def pool_sizes(self, queries: Spectra, similarity: Similarity, candidates: Candidates) -> Ints:
        """How many candidates each query has."""
        blocks = Blocks(self.contents, similarity, candidates)
        return blocks.pool_sizes(queries, self.contents.parts())

    def nearest(
        self,
        queries: Spectra,
        similarity: Similarity,
        candidates: Candidates,
        k: int,
        workers: int = 1,
        block_size: int | None = None,
    ) -> Neighbours:
        """Each query's best k. Neither `workers` nor `block_size` changes the result."""
        blocks: Blocks
        if keeper := self._keeper:
            blocks = keeper.blocks(similarity, candidates)
        else:
            blocks = Blocks(self.contents, similarity, candidates)
        reached = blocks.for_queries(queries, blocks.contents.parts(block_size))
        return search_blocks(queries, reached, k, workers, block_size)


def library_address(source: object) -> str | None:
    """Where the source lies, if it is one `.zarr` library."""
    if isinstance(source, list | tuple) and len(source) == 1:
        source = source[0]
    if not isinstance(source, str | os.PathLike):
        return None
    if "://" in (address := os.fspath(source)):
        return str(address)
    path = Path(address).expanduser()
    is_library = path.is_dir() and (path.suffix == ".zarr" or (path / "zarr.json").exists())
    return str(path.absolute()) if is_library else None


def _open(source: Source, address: str | None) -> Contents:
    if address is None:
        return MemoryContents(read_source(source))
    from spectile.matching.stored_contents import StoredContents
    from spectile.storage.library.folder import Folder
    from spectile.storage.library.loading import open_any

    folder = Folder.at(address)
    found = open_any(folder)
    if isinstance(found, Spectra):  # format 1
        paths = (Path(address),) if folder.path else ()
        return MemoryContents(replace(read_source(found), paths=paths))
    return StoredContents(found, Path(address) if folder.path else address)
