"""A mirror plot of two spectra."""

from typing import Any

from matplotlib.figure import Figure

from spectile.formats.reading import read_fragments
from spectile.matching.configs import user_layer
from spectile.matching.library import Library
from spectile.matching.methods import Pairing, resolve
from spectile.matching.pairs import choose_pair
from spectile.parameters import checked, one_of
from spectile.reports import mirror

SCALES = ("relative", "sqrt", "log10", "none")


def plot_mirror(
    queries: Any,
    library: Any = None,
    similarity: Any = None,
    *,
    query_id: str | None = None,
    library_id: str | None = None,
    scale: str = "relative",
    config: Any = None,
    **settings: Any,
) -> Figure:
    """Draw two spectra before and after preprocessing, with the matched peaks marked.

    Above is the query `query_id`, by default the first; below is `library_id`, by default the
    best hit. An id is an id, a name, or `#` and a position from 1. Without `library`, both come
    from `queries`. The figure's label gives the score.
    """
    scale = checked("scale", scale, one_of(*SCALES))
    reading = read_fragments(queries.spectra if isinstance(queries, Library) else queries)
    pairing = Pairing(reading.spectra, Library.of(reading if library is None else library))
    # Naming both spectra asks for that pair, whatever their kinds.
    named = {"same_kind": False} if library_id or len(pairing.library) == 1 else {}
    method = resolve(pairing, named, user_layer(similarity, config, settings))
    query, reference = choose_pair(pairing, method, query_id, library_id, library is None)
    used = method.similarity_for(query, reference)
    alignment, caption = used.align(query, reference), used.describe()
    figure = mirror.plot_mirror(query, reference, alignment, caption, scale)
    figure.set_label(f"Score {alignment.score:.4f} with {caption}.")
    return figure
