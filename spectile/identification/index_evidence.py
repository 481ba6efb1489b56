"""What retention indices say of each pair of a shortlist."""

from dataclasses import dataclass

import numpy as np

from spectile.arrays import Floats, Ints
from spectile.identification.index_map import fit_map
from spectile.identification.shortlist import Shortlist
from spectile.spectra.retention import OUTSIDE, retention_indices


@dataclass(frozen=True, eq=False)
class IndexEvidence:
    """For each pair. An index or a difference is NaN where there is none."""

    queries: Floats
    library: Floats
    differences: Floats  # the query's index on the library's scale, less the library's
    log_odds: Floats  # for the pair's compound; 0 without a difference
    findings: tuple[str, ...]


def index_evidence(shortlist: Shortlist, confident: Ints, phase: str | None) -> IndexEvidence:
    """`confident` lists pairs that the spectra alone make likely, the likeliest first.

    Each file of the library gets a map of its own, since each may have its own scale.
    """
    rows, slots = shortlist.pair_queries, shortlist.pair_slots
    queries = retention_indices(shortlist.queries, phase)[rows]
    library = retention_indices(shortlist.references, phase)[slots]
    extrapolated = shortlist.queries.column(OUTSIDE).is_not_null().to_numpy()[rows]
    differences, log_odds = np.full(len(rows), np.nan), np.zeros(len(rows))
    files = shortlist.references.column("file").fill_null("")
    codes = files.rank("dense").to_numpy()[slots]
    has_both, findings = np.isfinite(queries + library), []
    for code in np.unique(codes[has_both]):
        is_own = has_both & (codes == code)
        pairs, anchors = np.flatnonzero(is_own), confident[(is_own & ~extrapolated)[confident]]
        # A query is one compound, and a compound elutes once.
        for side in (rows, slots):
            anchors = anchors[np.sort(np.unique(side[anchors], return_index=True)[1])]
        found = fit_map(queries[anchors], library[anchors], float(np.median(library[pairs])))
        file = files[int(slots[pairs[0]])]
        subject = f"Retention indices against {file}" if file else "Retention indices"
        if found is None:
            findings.append(
                f"{subject} were not used: those of the {len(anchors):,} confident matches do not "
                "agree, or are too few to fit a map between two scales."
            )
            continue
        differences[pairs] = found(queries[pairs]) - library[pairs]
        log_odds[pairs] = found.log_odds(
            queries[pairs], differences[pairs], extrapolated[pairs].astype(float)
        )
        findings.append(f"{subject}: {found.describe()}.")
    if not has_both.any() and np.isfinite(library).any():
        findings.append(
            "The library has retention indices, but the queries have none. With --ladder, they "
            "would tell apart the isomers whose spectra are alike."
        )
    elif not has_both.any() and np.isfinite(queries).any():
        findings.append("Retention indices were not used, since the candidates have none.")
    return IndexEvidence(queries, library, differences, log_odds, tuple(findings))
