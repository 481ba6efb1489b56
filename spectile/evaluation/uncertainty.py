"""A dropout ensemble's pairs: the median and IQR of all N x N cosines, reduced tile by tile."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from hashlib import blake2b
from math import ceil

import numpy as np
import polars as pl
from numpy.typing import NDArray

from spectile.arrays import Floats, Ints, Mask, Singles
from spectile.chemistry.tanimoto import tanimoto_matrix
from spectile.errors import InputError
from spectile.kernels.cosines import LANES, ROWS, strip_quartiles
from spectile.kernels.quantiles import (
    CELLS,
    LEVELS,
    TANIMOTO_BINS,
    add_errors,
    quartile_network,
)
from spectile.models.ensembles import check_alike, check_members, unit_vectors, usable
from spectile.spectra import Spectra

_STRIP = 8 * ROWS
PAIR_SCHEMA = pl.Schema(
    {
        "query_row": pl.Int64(),
        "library_row": pl.Int64(),
        "median": pl.Float32(),
        "iqr": pl.Float32(),
        "tanimoto": pl.Float64(),
    }
)


@dataclass(frozen=True, eq=False)
class EnsembleBlock:
    """Every member's embeddings of the rows from `start` on.

    A spectrum whose embedding is zero in every member is flagged and takes no part. One whose
    fingerprint is all zeros, or absent, has no structure: it gets medians and IQRs only.
    """

    embeddings: Singles  # (members, spectra, dimensions), of any length
    start: int = 0
    fingerprints: NDArray[np.uint64] | None = None  # (spectra, words)
    identities: Ints | None = None  # (spectra,); two that are equal make no pair

    def __post_init__(self) -> None:
        if self.embeddings.ndim != 3:
            raise InputError("An ensemble's embeddings are (members, spectra, dimensions).")
        check_members(len(self.embeddings))
        if not np.isfinite(self.embeddings).all():
            raise InputError("The model gave embeddings that are not finite. Is it damaged?")
        for name in ("fingerprints", "identities"):
            if getattr(self, name) is not None and len(getattr(self, name)) != len(self):
                raise InputError(f"The embeddings and the {name} differ in number.")

    def __len__(self) -> int:
        return int(self.embeddings.shape[1])

    @property
    def usable(self) -> Mask:
        """The spectra that are not flagged."""
        return usable(self.embeddings)


@dataclass(frozen=True, eq=False)
class ErrorSums:
    """All that the tables need from any number of pairs, in 2.4 MB of integers.

    `ErrorSums()` holds no pair, and `+` merges exactly, in any order. Sums are in units of
    `kernels.quantiles.UNIT`. Pairs without a label count in the last bin and the last column.
    """

    # (IQR level, Tanimoto bin, [pairs, absolute error, squared error])
    errors: Ints = field(default_factory=lambda: np.zeros((LEVELS, TANIMOTO_BINS + 1, 3), np.int64))
    # (Tanimoto bin, [median, its square, Tanimoto, its square])
    moments: Ints = field(default_factory=lambda: np.zeros((TANIMOTO_BINS, 4), np.int64))
    # Pairs by (median from -1 to 1, Tanimoto from 0 to 1)
    joint: Ints = field(default_factory=lambda: np.zeros((2 * CELLS, CELLS + 1), np.int64))

    def __add__(self, other: ErrorSums) -> ErrorSums:
        return ErrorSums(
            self.errors + other.errors, self.moments + other.moments, self.joint + other.joint
        )

    @property
    def pairs(self) -> int:
        return int(self.joint.sum())

    @property
    def labelled_pairs(self) -> int:
        """Pairs in which both spectra have a structure."""
        return int(self.joint[:, :CELLS].sum())


def check_max_iqr(max_iqr: float | None) -> None:
    if max_iqr is not None and not max_iqr >= 0:
        raise InputError(f"The largest IQR must be 0 or more, not {max_iqr}.")


def identities_of(spectra: Spectra) -> Ints:
    """A digest of each spectrum's id and peaks, which finds a query again in a library."""
    digests = b"".join(
        blake2b(str(name).encode() + spectra.peaks(row).tobytes(), digest_size=8).digest()
        for row, name in enumerate(spectra.metadata["id"])
    )
    return np.frombuffer(digests, "<i8")


def reduce_tile(
    query: EnsembleBlock,
    library: EnsembleBlock,
    *,
    same_set: bool,
    max_iqr: float | None = None,
) -> tuple[ErrorSums, pl.DataFrame]:
    """A tile's sums, and its pairs with an IQR of at most `max_iqr` (none if that is None).

    With `same_set` both blocks come from one set of spectra, and only pairs whose query row
    is below their library row count: each pair once, and no spectrum with itself. The pairs
    have the columns of `PAIR_SCHEMA`, and rise by query row, then library row. No bit of a
    pair's numbers depends on how the blocks are cut.
    """
    check_max_iqr(max_iqr)
    sums, passing = ErrorSums(), [PAIR_SCHEMA.to_frame()]
    for rows, median, iqr in _strips(query, library, same_set):
        tanimoto = _labels(query, rows, library)
        add_errors(median, iqr, tanimoto, sums.errors, sums.moments, sums.joint)
        if max_iqr is not None:
            kept = np.nonzero(~np.isnan(median) & (iqr <= np.float64(max_iqr)))
            places = [kept[0] + query.start + rows.start, kept[1] + library.start]
            columns = [*places, median[kept], iqr[kept], tanimoto[kept]]
            passing.append(pl.DataFrame(columns, PAIR_SCHEMA, orient="col", nan_to_null=True))
    return sums, pl.concat(passing)


def _strips(
    query: EnsembleBlock, library: EnsembleBlock, same_set: bool
) -> Iterator[tuple[slice, Singles, Singles]]:
    """A few query rows at a time against the library block; the median of no pair is NaN."""
    check_alike(query.embeddings, library.embeddings)
    members, _, dimensions = query.embeddings.shape
    network = quartile_network(members**2)
    panels = np.zeros((ceil(len(library) / LANES), members, dimensions, LANES), np.float32)
    for index, panel in enumerate(panels):
        vectors = unit_vectors(library.embeddings[:, index * LANES : (index + 1) * LANES])
        panel[..., : len(vectors)] = vectors.transpose(1, 2, 0)
    query_usable, library_usable = query.usable, library.usable
    for top in range(0, len(query), _STRIP):
        # The first library place that the strip's first query is paired with.
        first = query.start + top + 1 - library.start if same_set else 0
        if max(first, 0) >= len(library):
            return
        vectors = unit_vectors(query.embeddings[:, top : top + _STRIP])
        count = len(vectors)
        strip = np.pad(vectors, ((0, -count % ROWS), (0, 0), (0, 0)))
        found = np.zeros((2, len(panels), len(strip), LANES), np.float32)
        strip_quartiles(strip, panels, network, max(first, 0) // LANES, found[0], found[1])
        flat = found.swapaxes(1, 2).reshape(2, len(strip), -1)
        median, iqr = np.ascontiguousarray(flat[:, :count, : len(library)])
        rows = slice(top, top + count)
        wanted = query_usable[rows, None] & library_usable
        if same_set:
            wanted &= np.arange(len(library)) >= first + np.arange(count)[:, None]
        if query.identities is not None and library.identities is not None:
            wanted &= query.identities[rows, None] != library.identities
        median[~wanted] = np.nan
        yield rows, median, iqr


def _labels(query: EnsembleBlock, rows: slice, library: EnsembleBlock) -> Floats:
    if query.fingerprints is None or library.fingerprints is None:
        return np.full((rows.stop - rows.start, len(library)), np.nan)
    tanimoto = tanimoto_matrix(query.fingerprints[rows], library.fingerprints)
    tanimoto[~query.fingerprints[rows].any(axis=1)] = np.nan
    tanimoto[:, ~library.fingerprints.any(axis=1)] = np.nan
    return tanimoto
