"""Library search as a resumable flow, on the same tiles as in process."""

from pathlib import Path
from typing import Any

from prefect import flow

from spectile.flows.outcome import Outcome, default_store
from spectile.matching.configs import gather_settings
from spectile.matching.search_inputs import SearchInputs
from spectile.matching.searcher import checked_k
from spectile.plans.tiles import Side, submit_search
from spectile.reports.search import output_paths, write_search
from spectile.runtime.jobs import Jobs


@flow(name="search", persist_result=False)
def search(
    queries: str,
    library: list[str],
    out: str = "hits.csv",
    similarity: str | None = None,
    config: str | None = None,
    settings: dict[str, Any] | None = None,
    top: int = 10,
    all_scores: str | None = None,
    report: bool = False,
    store: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    block_size: int | None = None,
) -> Outcome:
    """Find each query's best matches in a library.

    Args:
        queries: A file or folder of spectra.
        library: Files or folders of spectra.
        out: The table of hits: .csv, .tsv or .parquet.
        similarity: Its name; by default `auto`, which chooses by the spectra.
        config: A settings file, such as tune's best.toml.
        settings: Settings of the similarity and the candidates, such as {"tolerance": "10ppm"}.
        top: The most hits for each query.
        all_scores: Also write every pair's score here: .zarr, .csv or .tsv.
        report: Also write report.html beside `out`.
        store: The folder or URL of stored results; beside `out` by default.
        workers: Threads of the local Dask worker; one a core by default.
        scheduler: The address of an existing Dask cluster.
        block_size: Rows in a block. It changes no result.
    """
    others = [config, *(settings or {}).values()]
    inputs = SearchInputs.read(queries, library, output_paths(out, all_scores, report), others)
    method = inputs.pairing.method(*gather_settings(similarity, config, settings))
    ours, theirs = inputs.queries.spectra, inputs.library.spectra
    k = checked_k(min(top, len(theirs)), len(ours))
    with Jobs.open(store or default_store(Path(out).parent), workers, scheduler) as jobs:
        tiles = submit_search(
            jobs,
            method.similarity.name.replace("_", " "),
            Side.queries(jobs, ours, block_size),
            Side.library(jobs, theirs, block_size),
            method.similarity,
            method.candidates,
            k,
        )
        found = write_search(inputs, method, tiles.neighbours(jobs), out, all_scores, report)
    notes = [*inputs.notes(method), f"Searched with {method.describe()}.", found]
    return Outcome([], notes, Path(out), jobs.states)
