"""How a library is cut into blocks, in memory and on disk alike."""

from typing import NamedTuple

import numpy as np

from spectile.arrays import Floats, Ints, cut_rows

# The sums of a library block stay within a core's cache, and its index within 500 MB.
LIBRARY_BLOCK_ROWS = 2**17
LIBRARY_BLOCK_PEAKS = 2**23


class Cut(NamedTuple):
    """A block of spectra that are sorted by precursor, and what a search can skip it by."""

    start: int
    stop: int
    with_precursor: int  # the others come last
    peaks: int
    low: float  # its lowest precursor; above `high` if it has none
    high: float
    sorts: list[int]  # the codes of those that it holds


def library_cuts(offsets: Ints, size: int | None = None) -> list[slice]:
    """Blocks of at most `size` rows, and of few enough peaks to index."""
    return cut_rows(offsets, size or LIBRARY_BLOCK_ROWS, LIBRARY_BLOCK_PEAKS)


def cuts_of(
    offsets: Ints, precursors: Floats, sorts: Ints, size: int | None = None
) -> tuple[Cut, ...]:
    """The blocks of spectra whose precursors rise, with NaN last."""
    cuts = []
    for span in library_cuts(offsets, size):
        own = precursors[span]
        known = int(own.searchsorted(np.inf))
        low, high = (float(own[0]), float(own[known - 1])) if known else (1.0, 0.0)
        peaks = int(offsets[span.stop] - offsets[span.start])
        present = np.bincount(sorts[span]).nonzero()[0].tolist()
        cuts.append(Cut(span.start, span.stop, known, peaks, low, high, present))
    return tuple(cuts)
