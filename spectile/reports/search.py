"""What `spectile search` writes, whether it ran in process or as a flow."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from spectile.arrays import Floats
from spectile.errors import InputError
from spectile.formats.outputs import SEPARATORS, defuse, write_in_parts
from spectile.matching.hits import hits_table
from spectile.matching.methods import Method
from spectile.matching.search_inputs import SearchInputs
from spectile.matching.tiles import blocks
from spectile.neighbours import Neighbours
from spectile.replacing import replacing
from spectile.reports.page import NAME as REPORT
from spectile.similarities.similarity import Similarity
from spectile.spectra import Spectra

PAIRS_A_BLOCK = 2**21
HITS_A_BLOCK = 2**20


def output_paths(out: str, all_scores: str | None, report: bool) -> list[Path]:
    """The files that a search writes. A name that cannot be used is refused before the work."""
    if Path(out).suffix.lower() not in (*SEPARATORS, ".parquet"):
        raise InputError(f"{out}: the name of the hits must end in .csv, .tsv or .parquet.")
    paths = [Path(out), *[Path(out).with_name(REPORT)] * report]
    if all_scores is None:
        return paths
    matrix = Path(all_scores)
    if matrix.suffix.lower() == ".zarr":
        from spectile.storage.matrices import check_replaceable

        check_replaceable(matrix)
    elif matrix.suffix.lower() not in SEPARATORS:
        raise InputError(f"{matrix}: the name for --all-scores must end in .zarr, .csv or .tsv.")
    if matrix.resolve() == Path(out).resolve():
        raise InputError("--out and --all-scores name the same file.")
    return [*paths, matrix]


def write_search(
    inputs: SearchInputs,
    method: Method,
    neighbours: Neighbours,
    out: str,
    all_scores: str | None,
    report: bool,
) -> str:
    """Write the hits, and what else is asked for. Gives a sentence on what was found."""
    queries, library = inputs.queries.spectra, inputs.library.spectra
    leading = []  # each query's first row

    def parts() -> Iterator[pl.DataFrame]:
        for part in blocks(len(queries), max(HITS_A_BLOCK // neighbours.rows.shape[1], 1)):
            skipped = inputs.queries.skipped if part.stop == len(queries) else None
            table = hits_table(queries, library, method, neighbours, skipped, part)
            leading.append(table.filter(pl.col("rank").fill_null(1) == 1))
            yield table

    write_in_parts(parts(), out)
    hits = pl.concat(leading)
    if all_scores:
        _write_all_scores(Path(all_scores), queries, library, method.similarity)
    found, missed = (hits["rank"] == 1).sum(), hits["reason"].count()
    why = " The column `reason` says why the others have none." if missed else ""
    summary = f"{found:,} of {found + missed:,} queries have a hit."
    if report:
        from spectile.reports.search_report import write_search_report

        notes = [f"Searched with {method.describe()}.", summary, *inputs.notes(method)]
        write_search_report(Path(out).with_name(REPORT), inputs, method, hits, notes)
    return summary + why


def _score_blocks(
    queries: Spectra, library: Spectra, similarity: Similarity, rows: int
) -> Iterator[Floats]:
    prepared = similarity.prepare_library(library)
    for part in blocks(len(queries), rows):
        block = queries[part]
        pairs = np.divmod(np.arange(len(block) * len(library)), len(library))
        scores = similarity.score_prepared(similarity.prepare_queries(block), prepared, *pairs)[0]
        yield np.nan_to_num(scores).reshape(len(block), len(library))


def _write_all_scores(
    path: Path, queries: Spectra, library: Spectra, similarity: Similarity
) -> None:
    rows = max(PAIRS_A_BLOCK // len(library), 1)
    scores = _score_blocks(queries, library, similarity, rows)
    if path.suffix.lower() == ".zarr":
        from spectile.storage.matrices import write_matrix

        write_matrix(path, queries.metadata["id"], library.metadata["id"], scores, rows)
        return
    separator = SEPARATORS[path.suffix.lower()]

    def cells(texts: pl.Series) -> pl.Series:
        return '"' + defuse(texts.to_frame()).to_series().str.replace_all('"', '""') + '"'

    # Joined here, since a table with a column for each library spectrum would be very slow.
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.write(separator.join(["query_id", *cells(library.metadata["id"])]) + "\n")
        for part, block in zip(blocks(len(queries), rows), scores, strict=True):
            lines = pl.Series(block).arr.to_list().cast(pl.List(pl.String)).list.join(separator)
            file.writelines(cells(queries.metadata["id"][part]) + separator + lines + "\n")
