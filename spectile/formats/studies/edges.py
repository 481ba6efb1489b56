"""Further edges of a network, as mzmine writes them for GNPS."""

from pathlib import Path

import polars as pl

from spectile.errors import InputError
from spectile.formats.delimited import LINE
from spectile.formats.studies.numbers import as_numbers
from spectile.formats.studies.sheets import Sheet, named, place_of

_ENDS = ("id1 clusterid1 source", "id2 clusterid2 target")
UNTYPED = "given"


def read_edges(path: Path) -> pl.DataFrame:
    """`source` and `target`, which are feature ids, with `type`, `score` and `annotation`."""
    rows = Sheet.read(path, " ".join(_ENDS).split()).rows()
    source, target = (named(rows.columns, spellings) for spellings in _ENDS)
    if not source or not target:
        raise InputError(f"{path} has no columns `ID1` and `ID2`, which name an edge's features.")
    rows = rows.filter(pl.sum_horizontal(pl.exclude(LINE).is_not_null()) > 1)  # without remarks
    if (open_ended := rows.filter(rows[source].is_null() | rows[target].is_null())).height:
        raise InputError(f"{place_of(path, open_ended[LINE][0])}: an edge needs two feature ids.")
    kind, score, annotation = (
        named(rows.columns, spellings)
        for spellings in ("edgetype type", "score cosine", "annotation edgeannotation")
    )
    if score:  # no score has thousands
        rows = rows.with_columns(rows[score].str.replace(",", ".", literal=True))
    return rows.with_columns(
        source=rows[source],
        target=rows[target],
        type=rows[kind].fill_null(UNTYPED) if kind else pl.lit(UNTYPED),
        score=as_numbers(path, rows, [score])[score] if score else pl.lit(None, pl.Float64),
        annotation=rows[annotation] if annotation else pl.lit(None, pl.String),
    ).select("source", "target", "type", "score", "annotation")
