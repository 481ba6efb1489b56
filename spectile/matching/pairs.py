"""The two spectra that a user means, by id, name or position."""

import numpy as np

from spectile.chemistry.compounds import Described
from spectile.errors import InputError
from spectile.matching.measures import refuse_unscorable
from spectile.matching.methods import Method, Pairing
from spectile.matching.searcher import ThreadSearcher
from spectile.spectra import Spectra


def choose_pair(
    pairing: Pairing, method: Method, query_id: str | None, library_id: str | None, same_set: bool
) -> tuple[Spectra, Spectra]:
    """By default the first query, and its best hit other than itself."""
    query_row = find_row(pairing.queries, str(query_id or "#1"), "The queries")
    query, library = pairing.queries[query_row], pairing.library
    if library_id:
        row = find_row(library, str(library_id), "The library spectra")
    elif len(library) == 1:
        row = 0
    else:
        [best] = ThreadSearcher()(query, library, [method], 2, "best hit")
        row = next(row for row in best.rows[0].tolist() if not same_set or row != query_row)
        if row < 0:
            raise InputError(
                "The query has no candidate. Name one with --library-id, or try --open."
            )
    reference = library.take(np.array([row]))
    refuse_unscorable(method.similarity_for(query, reference), query, reference)
    return query, reference


def find_row(spectra: Described, wanted: str, role: str) -> int:
    """The row of the spectrum with this id, feature id or name, or at `#` and a position from 1."""
    for column in ("id", "feature_id", "name"):
        rows = (spectra.column(column) == wanted).arg_true()
        if len(rows) == 1:
            return int(rows[0])
        if len(rows):
            places = ", ".join(f"#{row + 1}" for row in rows[:10])
            raise InputError(f"{role} have {len(rows)} spectra called {wanted!r}. Choose {places}.")
    if wanted[:1] == "#" and wanted[1:].isdecimal() and 0 < int(wanted[1:]) <= len(spectra):
        return int(wanted[1:]) - 1
    examples = ", ".join(map(repr, spectra.column("id")[:3]))
    raise InputError(f"{role} have no spectrum {wanted!r}. Their ids begin {examples}.")
