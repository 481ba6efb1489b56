"""What can make a retention-index window do nothing, or reject every true hit."""

from dataclasses import replace

import numpy as np

from spectile.matching.library import Library
from spectile.matching.passes import Method
from spectile.matching.searcher import Searcher
from spectile.spectra import Spectra
from spectile.spectra.retention import retention_indices

SAMPLED_QUERIES = 200
GOOD_SCORE = 0.85
FEWEST_GOOD_MATCHES = 5


def window_cautions(
    queries: Spectra, library: Library, method: Method, searcher: Searcher
) -> list[str]:
    """It searches a sample of the queries without the window, to see if the scales agree."""
    tolerance, phase = method.candidates.ri_tolerance, method.candidates.phase
    if tolerance is None:
        return []
    own, listed = retention_indices(queries, phase), retention_indices(library, phase)
    rows = np.flatnonzero(np.isfinite(own))
    if not len(rows):
        return ["No query has a retention index, so --ri-tolerance does nothing. Give --ladder."]
    if np.isnan(listed).all():
        which = f"an index for the phase {phase}" if phase else "a retention index"
        return [f"No library spectrum has {which}, so --ri-tolerance does nothing."]
    cautions = [
        f"{count:,} of the {role} have no retention index, so the window does not apply to them."
        for role, indices in (("queries", own), ("library spectra", listed))
        if (count := int(np.isnan(indices).sum()))
    ]
    rows = rows[:: len(rows) // SAMPLED_QUERIES + 1]
    unlimited = Method(method.similarity, replace(method.candidates, ri_tolerance=None))
    [best] = searcher(queries[rows], library, [unlimited], 1, "index scales")
    good = best.scores[:, 0] >= GOOD_SCORE
    differences = own[rows[good]] - listed[best.rows[good, 0]]
    differences = differences[np.isfinite(differences)]
    if len(differences) >= FEWEST_GOOD_MATCHES and np.mean(abs(differences) > tolerance) > 0.75:
        cautions.append(
            f"The window rejects {np.sum(abs(differences) > tolerance)} of {len(differences)} "
            f"sampled matches that score over {GOOD_SCORE}; their median ri_difference is "
            f"{np.median(differences):+.0f}. The library may use another scale or column phase. "
            "`identify` fits the map between the two."
        )
    return cautions
