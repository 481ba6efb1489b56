"""Store, list and drop the indices of a `.zarr` library."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from spectile.arrays import Array
from spectile.errors import InputError, SpectileError
from spectile.matching.contents import Part, View
from spectile.matching.index_keys import code_digest, index_id
from spectile.matching.stored_contents import StoredContents
from spectile.progress import Progress
from spectile.similarities.catalogue import similarity_named
from spectile.similarities.similarity import Similarity
from spectile.storage.library.editing import Edit, editing
from spectile.storage.library.folder import Folder
from spectile.storage.library.indices import INDICES, index_files, write_index
from spectile.storage.library.versions import open_version

MOST_THREADS = 2  # each takes up to 600 MB
LISTED = {"id": pl.String, "similarity": pl.String, "state": pl.String, "bytes": pl.Int64}


def store_indices(
    address: str | PathLike[str], similarities: Sequence[Similarity], workers: int = 1
) -> list[str]:
    """Index the library for these similarities, and renew its other indices. Gives cautions.

    Sound files are kept. Small segments are joined first.
    """
    for similarity in similarities:
        if type(similarity).index_arrays is Similarity.index_arrays:
            raise InputError(f"{similarity.name} has no index that could be stored.")
    # They are listed first, so that the files of an interrupted run are kept for the next.
    with editing(address) as edit:
        added = {index_id(own): _record_of(own) for own in similarities}
        edit.manifest = replace(edit.manifest, indices=edit.manifest.indices | added)
    with editing(address) as edit:
        edit.compact()
        return update_indices(edit, similarities, workers, is_thorough=True)


def update_indices(
    edit: Edit, known: Sequence[Similarity] = (), workers: int = 1, is_thorough: bool = False
) -> list[str]:
    """Index the edit's new segments; if `is_thorough`, all that lack a sound file."""
    contents, notes = StoredContents(edit.version()), []
    old = {entry.name for entry in (() if edit.base is None else edit.base.manifest.segments)}
    parts = [part for part in contents.parts() if is_thorough or part.segment not in old]
    given = {index_id(similarity): similarity for similarity in known}
    for id, record in edit.manifest.indices.items():
        similarity = given.get(id) or _remade(id, record)
        if similarity is None:
            notes.append(
                f"The index for {record['description']} was not brought up to date, since its "
                "model or code is not here. Searches stay exact, but are slower."
            )
            continue
        try:
            _build(edit, contents, parts, similarity, min(workers, MOST_THREADS))
        except InputError as error:
            if id in given:
                raise
            notes.append(f"The index for {record['description']} is incomplete. {error}")
        for file, named in index_files(edit.writer.root, id) if is_thorough else ():
            if named["code"] != code_digest(similarity.embeds):
                with suppress(OSError):  # Windows keeps a file that is mapped
                    file.unlink()
    return notes


def drop_indices(address: str | PathLike[str], ids: Collection[str]) -> None:
    with editing(address) as edit:
        kept = {id: record for id, record in edit.manifest.indices.items() if id not in ids}
        edit.manifest = replace(edit.manifest, indices=kept)


def list_indices(address: str | PathLike[str]) -> pl.DataFrame:
    """A row for each index. It is `current` if each block has a file that this code made."""
    version = open_version(Folder.at(address))
    if version is None:
        return pl.DataFrame(schema=LISTED)
    names = [f"{part.segment}-{part.number}" for part in StoredContents(version).parts()]
    rows = []
    for id, record in version.manifest.indices.items():
        sizes, code = version.folder.sizes(f"{INDICES}/{id}"), code_digest(record["embeds"])
        state = "current" if all(f"{name}-{code}.index" in sizes for name in names) else "stale"
        rows.append((id, record["description"], state, sum(sizes.values())))
    return pl.DataFrame(rows, LISTED, orient="row")


def _record_of(similarity: Similarity) -> dict[str, Any]:
    settings = similarity.settings()
    if similarity.source:  # by its file, so that an append never starts a download
        settings = {"model": str(similarity.source.path)}
    about = {"description": similarity.describe(), "embeds": similarity.embeds}
    return {"similarity": similarity.name, "settings": settings, **about}


def _remade(id: str, record: dict[str, Any]) -> Similarity | None:
    try:
        similarity = similarity_named(record["similarity"], **record["settings"])
        if similarity.source and similarity.source.is_download:
            return None
        return similarity if index_id(similarity) == id else None
    except (SpectileError, OSError):
        return None


def _build(
    edit: Edit, contents: StoredContents, parts: list[Part], similarity: Similarity, workers: int
) -> None:
    def build(part: Part) -> None:
        if contents.stored_index(part, similarity, warns=False) is not None:
            return
        view = contents.view(part.positions(), similarity)
        if similarity.embeds and edit.base is not None:
            arrays = _embedded_once(StoredContents(edit.base), contents, view, similarity)
        else:
            arrays = _arrays_of(contents, view, similarity)
        write_index(edit.writer, contents.index_file(part, similarity), arrays)

    edit.writer.make_folder(edit.writer.root / INDICES / index_id(similarity))
    threads = ThreadPoolExecutor(1 if similarity.embeds else workers)
    try:
        with Progress("Indexing", len(parts), "blocks") as progress:
            for _ in threads.map(build, parts):
                progress.advance()
    finally:
        threads.shutdown(cancel_futures=True)


def _arrays_of(contents: StoredContents, view: View, similarity: Similarity) -> dict[str, Array]:
    return similarity.index_arrays(similarity.prepare_library(contents.loaded(view, similarity)))


def _embedded_once(
    before: StoredContents, contents: StoredContents, view: View, similarity: Similarity
) -> dict[str, Array]:
    """Spectra that only moved to a new segment keep their embeddings, which are costly."""
    rows = contents.version.rows_at(view.positions)
    pieces, is_new = [], np.ones(len(rows), bool)
    present = {part.name for part in contents.parts()}
    for part in before.parts():
        if part.name in present:
            continue
        old_rows = np.sort(before.version.rows_at(part.positions()))
        _, places, slots = np.intersect1d(rows, old_rows, True, return_indices=True)
        if len(places) and (stored := before.stored_index(part, similarity, False)) is not None:
            pieces.append((places, slots, similarity.index_arrays(stored)))
            is_new[places] = False
    if is_new.any():
        fresh = similarity.index_arrays(similarity.prepare_library(view.spectra[is_new]))
        pieces.append((is_new.nonzero()[0], np.arange(is_new.sum()), fresh))
    arrays = {}
    for name, first in pieces[0][2].items():
        arrays[name] = np.empty((len(rows), *first.shape[1:]), first.dtype)
        for places, slots, own in pieces:
            arrays[name][places] = own[name][slots]
    return arrays
