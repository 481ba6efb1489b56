"""The stored indices of a `.zarr` library."""

from __future__ import annotations

import os
import warnings
from typing import TYPE_CHECKING, Any

from spectile.api.verb import with_keywords
from spectile.errors import InputError, SpectileError

if TYPE_CHECKING:
    import polars as pl

    from spectile.matching.library import Library
    from spectile.similarities.similarity import Similarity

# A rarer sort of spectrum gets no index of its own, which would cover the whole library.
LEAST_SHARE = 0.02


def index(
    library: Any,
    similarity: str | Similarity | None = None,
    *,
    config: Any = None,
    drop: str | None = None,
    workers: int | None = None,
    **settings: Any,
) -> pl.DataFrame:
    """Store the index that `search` uses with the same arguments, and renew the library's others.

    `library` is the path of a `.zarr` library, or a `Library` of one. `drop` removes the index
    with this id instead, or `all`. It returns the library's indices, as `Library.indices` does.
    """
    try:
        for note in change_indices(library, similarity, config, settings, drop, workers):
            warnings.warn(note, stacklevel=2)
        return indices_of(library)
    except SpectileError as error:
        error.args = (with_keywords(str(error)),)
        raise


def indices_of(library: Any) -> pl.DataFrame:
    from spectile.matching.indexing import list_indices

    return list_indices(_address_of(library))


def change_indices(
    library: Any,
    similarity: str | Similarity | None,
    config: Any,
    settings: dict[str, Any],
    drop: str | None,
    workers: int | None,
) -> list[str]:
    """What `index` does. It gives cautions."""
    from spectile.matching.configs import user_layer
    from spectile.matching.indexing import drop_indices, store_indices
    from spectile.matching.library import Library
    from spectile.matching.searcher import all_cores
    from spectile.parameters import checked, positive_count

    address, notes = _address_of(library), []
    if drop is None:
        chosen = _similarities(Library(address), user_layer(similarity, config, settings))
        threads = checked("workers", workers or all_cores(), positive_count)
        notes = store_indices(address, chosen, threads)
    elif similarity or config or settings:
        raise InputError("--drop takes the id of an index, or all, and no settings.")
    else:
        ids = indices_of(library)["id"].to_list()
        dropped = [id for id in ids if drop.lower() == "all" or id == drop.lower()]
        if not dropped and drop.lower() != "all":
            raise InputError(f"{address} has no index {drop!r}. It has {', '.join(ids) or 'none'}.")
        if dropped:
            drop_indices(address, dropped)
    if isinstance(library, Library):
        library.refresh()
    return notes


def _address_of(library: Any) -> str:
    from spectile.matching.library import Library, library_address

    address = library.address if isinstance(library, Library) else library_address(library)
    if address is not None:
        return address
    name = "This library"
    if isinstance(library, str | os.PathLike):
        name = os.fspath(library)
        if not os.path.exists(name):  # noqa: PTH110 (it never raises)
            raise InputError(f"{name} does not exist.")
    raise InputError(f"{name} is no .zarr library, so it cannot hold an index. Convert it first.")


def _similarities(library: Library, layer: dict[str, Any]) -> list[Similarity]:
    """Those that would search the library for queries like its own spectra."""
    import numpy as np
    import polars as pl

    from spectile.matching.methods import Pairing, resolve
    from spectile.spectra import Spectra
    from spectile.spectra.kinds import KIND_COLUMNS

    counts = library.summary.group_by(KIND_COLUMNS, maintain_order=True).agg(pl.sum("count"))
    common = counts.filter(pl.col("count") >= LEAST_SHARE * len(library)).drop("count")
    queries = Spectra.from_peaks([np.empty((0, 2))] * len(common), metadata=common)
    pairing = Pairing(queries, library)
    method = resolve(pairing, layer)
    wanted = [method.similarity]
    for own in method.passes:
        sorts = own.candidates.sorts or pairing.library_counts
        reached = sum(pairing.library_counts.get(code, 0) for code in sorts)
        if reached >= LEAST_SHARE * len(library) and own.similarity not in wanted:
            wanted.append(own.similarity)
    return wanted
