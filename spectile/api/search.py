"""Library search."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from spectile.api.options import (
    AnySpectra,
    config_option,
    option,
    settings_but,
    similarity_option,
    spectra_argument,
)
from spectile.api.retention import indexed, ladder_option
from spectile.api.verb import verb
from spectile.errors import InputError
from spectile.parameters import positive_count

if TYPE_CHECKING:
    from spectile.api.run import Run
    from spectile.neighbours import Neighbours
    from spectile.results.hits import Hits

ALL = "all"


def _count_or_all(value: Any) -> int | str:
    if value is None or (isinstance(value, str) and value.strip().lower() == ALL):
        return ALL
    try:
        return positive_count(value)
    except ValueError as expected:
        raise ValueError(f"{expected}, or all") from None


@verb(
    "hits.csv",
    "The table of hits: .csv, .tsv or .parquet.",
    settings=settings_but(),
    in_process=True,
)
def search(
    run: "Run[Hits]",
    queries: AnySpectra = spectra_argument("The spectra to identify."),
    library: AnySpectra = spectra_argument("The reference spectra.", repeat=True),
    similarity: Any = similarity_option(),
    top: int | str = option(
        10,
        "Hits for each query, or all, as with --min-score in a repository search.",
        _count_or_all,
        aliases=("k",),
        metavar="N",
    ),
    *,
    config: Any = config_option(),
    ladder: str | None = ladder_option(),
    all_scores: str | None = option(
        None,
        "Also write every pair's score, candidate or not: .zarr, .csv or .tsv.",
        metavar="PATH",
    ),
    report: bool = option(False, "Also write report.html beside --out."),
    **settings: Any,
) -> "Hits":
    """Find each query's best matches in a library, exactly as brute force would rank them.

    With no similarity named, it chooses by the spectra: an identity search for MS/MS, or nominal
    mass for EI. With --store or --scheduler it runs as a flow that can resume.
    """
    from spectile.matching.configs import user_layer
    from spectile.matching.hit_lists import HitLists, hit_lists, is_deep
    from spectile.matching.index_window import window_cautions
    from spectile.matching.methods import Pairing
    from spectile.matching.searcher import check_neighbour_count
    from spectile.reports.page import REPORT
    from spectile.results.hits import Hits

    layer = user_layer(similarity, config, settings)
    run.protect(*layer.values())
    run.claim(Hits, [REPORT] if report else [])
    if all_scores:
        _claim_matrix(run, Path(all_scores))
    reading, library = indexed(run, run.read(queries, "Queries"), ladder), run.library(library)
    method = run.method(Pairing(reading.spectra, library), layer)
    run.resolved(method=method.settings())
    run.tell(f"Searched with {method.describe()}.")
    wanted = top if isinstance(top, int) else None  # None for all
    if not run.out and wanted:
        check_neighbour_count(wanted, len(reading.spectra), holds=False)  # `rows` will be this wide
    title = method.similarity.name.replace("_", " ")
    k = max(min(wanted or len(library), len(library)), 1)
    found: Neighbours | HitLists
    if wanted is None or is_deep(len(reading.spectra), k):
        found = hit_lists(run.searcher, reading.spectra, library, method, k, title)
        with_hit = int((found.sizes > 0).sum())
    else:
        [found] = run.searcher(reading.spectra, library, [method], k, title)
        with_hit = found.queries_with_a_hit()
    run.note(*window_cautions(reading.spectra, library, method, run.searcher))
    total = len(found) + reading.skipped.height
    why = " The column `reason` says why the others have none." if with_hit < total else ""
    run.tell(f"{with_hit:,} of {total:,} queries have a hit.{why}")
    if all_scores:
        from spectile.formats.matrices import write_scores
        from spectile.matching.scores import score_blocks

        blocks = score_blocks(reading.spectra, library.spectra, method)
        write_scores(Path(all_scores), reading.spectra.column("id"), library.column("id"), blocks)
    return Hits(
        record=run.record,
        queries=reading,
        library=library,
        method=method,
        neighbours=found,
        k=wanted,
        report=report,
    )


def _claim_matrix(run: "Run[Hits]", path: Path) -> None:
    from spectile.formats.matrices import check_matrix_name
    from spectile.formats.outputs import refuse_overwrite

    check_matrix_name(path)
    refuse_overwrite([path], run.record.inputs)
    if run.out and path.resolve() == run.out.resolve():
        raise InputError("--out and --all-scores name the same file.")
