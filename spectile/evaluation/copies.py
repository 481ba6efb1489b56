"""The library spectra that are a query itself, and so prove nothing about a search."""

import numpy as np
import polars as pl

from spectile.arrays import Ints, Mask, gather, reduce_rows
from spectile.matching.tiles import blocks
from spectile.neighbours import Neighbours
from spectile.spectra import Spectra
from spectile.spectra.peaks import scale_base_peak

# Exports round m/z to three decimals, and intensities to a base peak of 999.
MZ_ROUNDING, INTENSITY_ROUNDING = 1e-3, 1.1e-3
# Replicates of one or two peaks can agree by chance. So two peaks must have the very same ratio,
# and one the same raw intensity.
SAME_RATIO = 1e-5
PAIRS_AT_A_TIME = 2**16


def are_copies(queries: Spectra, library: Spectra, query_rows: Ints, library_rows: Ints) -> Mask:
    """Which listed pairs have the same peaks, but for scale and rounding."""
    found = queries.sizes[query_rows] == library.sizes[library_rows]
    scaled = scale_base_peak(queries, 1), scale_base_peak(library, 1)
    alike = np.flatnonzero(found)
    for part in blocks(len(alike), PAIRS_AT_A_TIME):
        pairs = alike[part]
        first, offsets = gather(queries.offsets, query_rows[pairs])
        second = gather(library.offsets, library_rows[pairs])[0]
        differs = np.abs(queries.mz[first] - library.mz[second]) > MZ_ROUNDING
        heights = scaled[0].intensity[first] - scaled[1].intensity[second]
        sizes = np.repeat(np.diff(offsets), np.diff(offsets))
        differs |= np.abs(heights) > np.where(sizes > 2, INTENSITY_ROUNDING, SAME_RATIO)
        is_rescaled = ~np.isclose(queries.intensity[first], library.intensity[second], SAME_RATIO)
        differs |= is_rescaled & (sizes == 1)
        found[pairs] = ~reduce_rows(np.logical_or, differs, offsets)
    return np.asarray(found)


def without_copies(found: Neighbours, query_rows: Ints, copies: pl.DataFrame, k: int) -> Neighbours:
    """The best k of these queries' neighbours that are not among `copies` (`query, library`)."""
    if not copies.height:
        return found.first(k)
    width = int(max(found.rows.max(initial=0), copies["library"].to_numpy().max())) + 2
    listed = copies["query"].to_numpy() * width + copies["library"].to_numpy()
    is_copy = np.isin(query_rows[:, None] * width + found.rows, listed)
    order = np.argsort(is_copy, axis=1, kind="stable")[:, :k]
    rows, scores = np.where(is_copy, -1, found.rows), np.where(is_copy, -np.inf, found.scores)
    return Neighbours(np.take_along_axis(rows, order, 1), np.take_along_axis(scores, order, 1))
