"""What the precursor alone achieves: the floor that a similarity has to beat."""

from dataclasses import replace

import numpy as np

from spectile.arrays import offsets_of, row_of_each
from spectile.matching.candidates import Pools
from spectile.matching.configs import CANDIDATE_SETTINGS
from spectile.matching.methods import Method, Pairing, resolve
from spectile.matching.reaching import Blocks
from spectile.matching.tiles import blocks
from spectile.neighbours import Neighbours
from spectile.spectra import Spectra
from spectile.spectra.kinds import sort_codes

QUERIES_AT_A_TIME = 1024
_OF_SCORES = ("min_score", "min_matched_peaks")


def nearest_precursors(pairing: Pairing, method: Method, k: int) -> Neighbours | None:
    """Each query's k candidates of nearest precursor m/z; None if no pair has two precursors.

    An open method's candidates are narrowed to an identity search's. Equally near ones, such as
    isomers, rank by library row. No peak is looked at.
    """
    limits = {
        name: value
        for name, value in method.layer().items()
        if name in CANDIDATE_SETTINGS and name not in _OF_SCORES
    }
    if not method.candidates.precursor_tolerance:
        limits.pop("precursor_tolerance", None)
    identity = resolve(pairing, limits, {"open": False})
    passes = [own for own in identity.passes if own.candidates.precursor_tolerance]
    if not passes:
        return None
    queries, contents = pairing.queries, pairing.library.contents
    best, codes = Neighbours.unfilled(len(queries), k), sort_codes(queries)
    for own in passes:
        reachable = Blocks(contents, own.similarity, own.candidates)
        taken = np.flatnonzero(own.takes(codes) & np.isfinite(queries.precursor_mz))
        for part in reachable.near(queries[taken], contents.parts()):
            view = contents.view(part.positions(), own.similarity)
            pools = reachable.pools(view)
            for rows in (taken[cut] for cut in blocks(len(taken), QUERIES_AT_A_TIME)):
                found = _nearest(queries[rows], pools, k)
                both = best[rows].merge(replace(found, rows=np.append(view.rows, -1)[found.rows]))
                best.rows[rows], best.scores[rows] = both.rows, both.scores
    return best


def _nearest(queries: Spectra, pools: Pools, k: int) -> Neighbours:
    """The best k slots of one block."""
    pool = pools.pool(queries)
    offsets = offsets_of(pool.stops - pool.starts)
    query_rows = row_of_each(offsets)
    places = np.arange(offsets[-1]) - offsets[query_rows] + pool.starts[query_rows]
    may_pair = pool.query_flags[query_rows] & pool.slot_flags[pool.order[places]] > 0
    keys = pools.keys[places]
    if pools.candidates.index_tolerance is not None:
        indices = pools.indices[pool.order[places]]
        may_pair &= ~(np.abs(indices - pool.query_indices[query_rows]) > pool.index_tolerance)
        if pools.candidates.ri_tolerance is None:
            keys = np.where(np.isnan(indices), keys, indices)
    query_rows, places, keys = query_rows[may_pair], places[may_pair], keys[may_pair]
    # Rounded, so that binary fractions do not decide between equally near precursors.
    distances = np.abs(keys - queries.precursor_mz[query_rows]).round(8)
    order = np.lexsort((pool.order[places], distances, query_rows))
    ranks = np.arange(len(order)) - np.searchsorted(query_rows, query_rows)
    kept, found = order[ranks < k], Neighbours.unfilled(len(queries), k)
    cells = query_rows[kept], ranks[ranks < k]
    found.rows[cells], found.scores[cells] = pool.order[places[kept]], 1 / (1 + distances[kept])
    return found
