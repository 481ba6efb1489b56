"""Scores of listed pairs, or of all pairs."""

from typing import TYPE_CHECKING, Any

from spectile.api.options import (
    AnySpectra,
    config_option,
    option,
    settings_but,
    similarity_option,
    spectra_argument,
)
from spectile.api.verb import verb
from spectile.errors import InputError

if TYPE_CHECKING:
    from spectile.api.run import Run
    from spectile.arrays import Ints
    from spectile.results.scores import Scores
    from spectile.spectra import Spectra

MAX_SCORES = 10**9  # at 8 bytes each
_OF_CANDIDATES = (
    "precursor_tolerance open open_without_precursor polarity adduct library_ids same_polarity "
    "same_kind same_formula ri_tolerance phase min_score min_matched_peaks"
)


@verb("scores.csv", "A file to save to.", settings=settings_but(*_OF_CANDIDATES.split()), places=())
def score(
    run: "Run[Scores]",
    queries: AnySpectra = spectra_argument("Spectra."),
    library: AnySpectra = spectra_argument("Those to pair them with; by default the same.", None),
    similarity: Any = similarity_option(),
    *,
    pairs: Any = option(
        None, "Pairs of a query's row and a library row, or of ids.", kind="object"
    ),
    config: Any = config_option(),
    **settings: Any,
) -> "Scores":
    """Score listed pairs of spectra or, without --pairs, every pair. No pair is filtered out.

    Rows count the spectra as they are given. A listed pair that cannot be scored has NaN.
    """
    import numpy as np

    from spectile.formats.reading import Reading, read_source
    from spectile.matching.configs import user_layer
    from spectile.matching.library import Library
    from spectile.matching.methods import Pairing
    from spectile.matching.scores import score_blocks
    from spectile.results.scores import Scores
    from spectile.spectra.judging import judged

    def whole(source: Any) -> "Spectra":
        reading = read_source(source.spectra if isinstance(source, Library) else source)
        run.remark(reading.remarks)
        return judged(reading.spectra)

    run.claim(Scores)
    left = whole(queries)
    right = left if library is None else whole(library)
    # Every pair gets a score, so only the similarity's settings count.
    layer = user_layer(similarity, config, settings)
    layer = {name: value for name, value in layer.items() if name not in _OF_CANDIDATES.split()}
    every_pair = {"same_kind": False, "open": True}
    method = run.method(Pairing(left, Library.of(Reading.of(right))), layer, every_pair)
    run.resolved(pairs=pairs is not None, method=method.similarity.settings())
    run.tell(f"Scored with {method.describe_similarities()}.")
    common: dict[str, Any] = {"record": run.record, "method": method}
    common |= {"query_ids": left.column("id"), "library_ids": right.column("id")}
    if pairs is None:
        if len(left) * len(right) > MAX_SCORES:
            raise InputError(
                f"{len(left):,} x {len(right):,} scores exceed the limit of {MAX_SCORES:,} in "
                "memory. List --pairs, or let `search` write --all-scores to a file."
            )
        blocks = score_blocks(left, right, method)
        return Scores(scores=np.concatenate([np.empty((0, len(right))), *blocks]), **common)
    rows = _rows_of(pairs, left, right)
    scores, matched = method.score_pairs(left, right, rows[:, 0], rows[:, 1])
    for spectra, own in zip((left, right), rows.T, strict=True):
        scores[method.similarity.unscorable(spectra).is_not_null().to_numpy()[own]] = np.nan
    peaks = matched if method.similarity.matches_peaks else None
    return Scores(scores=scores, pairs=rows, matched_peaks=peaks, **common)


def _rows_of(pairs: Any, *sides: "Spectra") -> "Ints":
    """(pairs, 2) rows, from rows or from ids."""
    import numpy as np

    try:
        listed = np.array(pairs if hasattr(pairs, "__len__") else list(pairs))
    except (TypeError, ValueError):
        listed = np.array(None)
    if not listed.size:
        return np.empty((0, 2), np.int64)
    if listed.shape[1:] != (2,) or listed.dtype.kind not in "iuUO":
        raise InputError("Give --pairs as pairs of rows or of ids, such as [(0, 3), (1, 7)].")
    rows = np.empty(listed.shape, np.int64)
    for side, (role, spectra) in enumerate(zip(("queries", "library"), sides, strict=True)):
        wanted = listed[:, side]
        if listed.dtype.kind in "iu":
            rows[:, side] = np.where(wanted < len(spectra), wanted, -1)
        else:
            ids = spectra.column("id")
            row_of = dict(zip(ids.filter(ids.is_unique()), ids.is_unique().arg_true(), strict=True))
            rows[:, side] = [row_of.get(name, -1) for name in wanted.tolist()]
        if len(absent := wanted[rows[:, side] < 0].tolist()):
            raise InputError(f"No single spectrum of the {role} has the row or id {absent[0]!r}.")
    return rows
