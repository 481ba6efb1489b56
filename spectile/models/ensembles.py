"""A dropout ensemble's embeddings, (members, spectra, dimensions), and single pairs of them."""

import numpy as np
from numpy.typing import ArrayLike

from spectile.arrays import Array, Mask, Singles
from spectile.errors import InputError
from spectile.kernels.cosines import LANES
from spectile.kernels.quantiles import quartile_network, select_quartiles

MAX_MEMBERS = 256
# A spectrum's dropout masks follow from its row. A library's count from here, so that a query
# never shares its masks with a library spectrum.
LIBRARY_FIRST_ROW = 2**40


def check_members(members: int) -> None:
    """Refuse an ensemble that has no spread, or whose N x N cosines are too many."""
    if not 2 <= members <= MAX_MEMBERS:
        raise InputError(f"An ensemble has 2 to {MAX_MEMBERS} members, not {members}.")


def check_alike(query: Singles, library: Singles) -> None:
    if query.shape[::2] != library.shape[::2]:
        raise InputError("The query and library embeddings come from different ensembles.")
    check_members(len(query))


def usable(embeddings: Singles) -> Mask:
    """The spectra that are not flagged: those with an embedding other than zero."""
    return np.asarray(embeddings.any(axis=(0, 2)))


def unit_vectors(embeddings: Array) -> Singles:
    """Vectors of length 1, as (spectra, members, dimensions). A zero vector stays zero."""
    vectors = np.array(embeddings.swapaxes(0, 1), np.float64, order="C")
    lengths = np.linalg.norm(vectors, axis=2, keepdims=True)
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1), np.float32)


def pair_quantiles(
    query: Singles, library: Singles, query_rows: ArrayLike, library_rows: ArrayLike
) -> tuple[Singles, Singles]:
    """Median and IQR of the listed pairs, from (members, spectra, dimensions) embeddings.

    The rows broadcast against each other, and give the results their shape. A pair with a
    flagged spectrum, or with the row -1 of an unfilled place, gets NaN.
    """
    check_alike(query, library)
    first, second = np.broadcast_arrays(
        np.asarray(query_rows, np.int64), np.asarray(library_rows, np.int64)
    )
    # Row -1 finds the appended False.
    wanted = np.append(usable(query), False)[first] & np.append(usable(library), False)[second]
    results = np.full((2, *first.shape), np.nan, np.float32)
    first, second = first[wanted], second[wanted]
    found = np.empty((2, 1, len(first)), np.float32)
    network = quartile_network(len(query) ** 2)
    for start in range(0, len(first), LANES):
        span = slice(start, start + LANES)
        cosines = unit_vectors(query[:, first[span]]) @ unit_vectors(library[:, second[span]]).mT
        lanes = np.ascontiguousarray(cosines.reshape(len(cosines), -1).T)
        median, iqr = np.empty((2, 1, len(cosines)), np.float32)
        select_quartiles(lanes[None], network, median, iqr)
        found[..., span] = median, iqr
    results[:, wanted] = found[:, 0]
    return results[0], results[1]
