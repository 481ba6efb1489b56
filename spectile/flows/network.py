"""A molecular network: all spectra against all, with library hits as labels."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from prefect import flow

from spectile.errors import InputError
from spectile.flows.outcome import Outcome, default_store, write_run_record
from spectile.formats.outputs import refuse_overwrite, write_table
from spectile.formats.reading import read_files
from spectile.matching.configs import gather_settings
from spectile.matching.hits import hits_table
from spectile.matching.methods import AUTO, Method, Pairing
from spectile.matching.network_tables import edges_table, nodes_table, write_graphml
from spectile.matching.networks import (
    components,
    limit_components,
    mutual_edges,
    without_precursor,
)
from spectile.parameters import canonical_name, checked, count, not_negative, positive_count
from spectile.plans.tiles import Side, Tiles, submit_search
from spectile.reports.tables import Table
from spectile.runtime.jobs import Jobs
from spectile.similarities.catalogue import kind_named
from spectile.similarities.indexed import IndexedSimilarity
from spectile.spectra import Spectra

# GNPS's defaults.
MIN_SCORE, MIN_MATCHED_PEAKS = 0.7, 6
FOR_MSMS = "modified_cosine", {"tolerance": 0.02, "intensity_power": 0.5}
PRECURSOR_WINDOW = 17.0  # Da
MAX_NEIGHBOURS = 10**8  # spectra x top_k
_BESIDE = ("nodes.csv", "edges.csv", "skipped.csv", "settings.json")


def network_method(spectra: Spectra, name: str, given: dict[str, Any]) -> tuple[Method, float]:
    """The method, and how close to the precursor peaks are dropped unless the user says."""
    pairing, name, window = Pairing(spectra, spectra), canonical_name(name), 0.0
    defaults: dict[str, Any] = {"min_score": MIN_SCORE, "same_polarity": True}
    if name == AUTO and pairing.has_precursors and not given.get("model"):
        (name, chosen), window = FOR_MSMS, PRECURSOR_WINDOW
        defaults |= chosen | ({"tolerance": 0.5} if pairing.nominal else {})
    if name == AUTO or issubclass(kind_named(name), IndexedSimilarity):
        defaults["min_matched_peaks"] = MIN_MATCHED_PEAKS
    return pairing.method(name, defaults | given), window


def _library_search(
    pairing: Pairing, given: dict[str, Any], min_score: float, like: tuple[Method, float] | None
) -> tuple[Pairing, Method]:
    """An identity search, or one for analogues `like` the network's own."""
    settings: dict[str, Any]
    if like is None:
        name, settings = AUTO, {key: given[key] for key in ("tolerance", "mode") if key in given}
    else:
        pairing = Pairing(
            *(without_precursor(s, like[1]) for s in (pairing.queries, pairing.library))
        )
        settings = like[0].settings()
        name = settings.pop("similarity")
    return pairing, pairing.method(name, settings | {"min_score": min_score})


def _search(
    jobs: Jobs, title: str, pairing: Pairing, method: Method, k: int, size: int | None
) -> Tiles:
    queries = Side.queries(jobs, pairing.queries, size, "spectra")
    library = Side.library(jobs, pairing.library, size, f"{title}, library")
    return submit_search(jobs, title, queries, library, method.similarity, method.candidates, k)


@flow(name="network", persist_result=False)
def network(
    spectra: list[str],
    out: str = "network.graphml",
    similarity: str | None = None,
    config: str | None = None,
    settings: dict[str, Any] | None = None,
    top_k: int = 10,
    max_component_size: int = 100,
    remove_precursor: float | None = None,
    library: list[str] | None = None,
    library_min_score: float = MIN_SCORE,
    analogues: bool = False,
    store: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    block_size: int | None = None,
) -> Outcome:
    """Link similar spectra into a molecular network for Cytoscape.

    Args:
        spectra: Files or folders of spectra.
        out: The GraphML file. Tables and settings go to a folder beside it.
        similarity: The similarity; by default GNPS's modified cosine, if there are precursors.
        config: A settings file.
        settings: Settings by name, such as `min_score` (0.7) and `min_matched_peaks` (6).
        top_k: An edge joins two spectra that are among each other's best so many.
        max_component_size: Larger components lose their weakest edges; 0 for no limit.
        remove_precursor: Ignore peaks this close to the precursor, in Da; 17 for `auto`, else 0.
        library: Files or folders of reference spectra, whose best hits label the nodes.
        library_min_score: The lowest score of a library hit.
        analogues: Search the library as the network is searched, at any precursor m/z.
        store: The folder or URL of stored results; beside `out` by default.
        workers: Threads of the local Dask worker; one a core by default.
        scheduler: The address of an existing Dask cluster.
        block_size: Rows in a block. It changes no result.
    """
    path = Path(out)
    if path.suffix.lower() != ".graphml":
        raise InputError(f"{out}: a network's name must end in .graphml.")
    if analogues and not library:
        raise InputError("--analogues needs a --library.")
    top_k = checked("top_k", top_k, positive_count)
    largest = checked("max_component_size", max_component_size, count)
    folder = path.with_name(f"{path.stem}-files")
    refuse_overwrite([path, *(folder / name for name in _BESIDE)], [*spectra, *(library or [])])
    name, given = gather_settings(similarity, config, settings)
    readings = [read_files(paths).fragment_spectra() for paths in (spectra, library) if paths]
    own = readings[0].spectra
    k = min(top_k, len(own))
    if len(own) * k > MAX_NEIGHBOURS:
        raise InputError(
            f"{k:,} neighbours for each of {len(own):,} spectra exceed the limit of "
            f"{MAX_NEIGHBOURS:,} in all. Lower --top-k."
        )
    method, window = network_method(own, name, given)
    if remove_precursor is not None:
        window = checked("remove_precursor", remove_precursor, not_negative)
    compared = without_precursor(own, window)
    methods = {"network": method}
    if library:
        pairing, methods["library"] = _library_search(
            Pairing(own, readings[1].spectra),
            given,
            library_min_score,
            (method, window) if analogues else None,
        )
    folder.mkdir(parents=True, exist_ok=True)
    with Jobs.open(store or default_store(folder), workers, scheduler) as jobs:
        tiles = _search(jobs, "network", Pairing(compared, compared), method, k + 1, block_size)
        hits = None
        if library:
            best = _search(jobs, "library hits", pairing, methods["library"], 1, block_size)
            hits = hits_table(
                pairing.queries, pairing.library, methods["library"], best.neighbours(jobs)
            )
        links = limit_components(mutual_edges(tiles.neighbours(jobs), k), len(own), largest)
        reasons = method.similarity.unscorable(compared)
        nodes = nodes_table(own, components(links, len(own)), reasons, hits)
        edges = edges_table(compared, method.similarity, links, nodes)
        write_graphml(nodes, edges, path)
        skipped = pl.concat([reading.skipped for reading in readings])
        for table, file in zip((nodes, edges, skipped), _BESIDE, strict=False):
            write_table(table, folder / file)
        resolved = {
            "spectra": [str(Path(source).absolute()) for source in spectra],
            "library": [str(Path(source).absolute()) for source in library or []],
            "methods": {role: used.settings() for role, used in methods.items()},
            "remove_precursor": window,
            "top_k": top_k,
            "max_component_size": largest,
        }
        write_run_record(folder, jobs, "network", resolved)
    notes = [f"{role.capitalize()}: {used.describe()}." for role, used in methods.items()]
    notes += [f"Peaks within {window:g} Da of the precursor made no edge."] * (window > 0)
    notes += [*method.notes, *(line for reading in readings for line in reading.messages())]
    if unscored := reasons.count():
        notes.append(f"{unscored:,} of the nodes can have no edge: {reasons.drop_nulls()[0]}.")
    return Outcome([_summary(nodes, edges)], notes, path, jobs.states)


def _summary(nodes: pl.DataFrame, edges: pl.DataFrame) -> Table:
    sizes = np.bincount(nodes["component"].clip(0).to_numpy())
    counts = {
        "Nodes": len(nodes),
        "Edges": len(edges),
        "Components": len(sizes) - 1,
        "Largest": sizes[1:].max(initial=0),
        "Without edges": sizes[0],
    }
    if "library_id" in nodes.columns:
        counts["Library hits"] = nodes["library_id"].count()
    return Table("Network", list(counts), [[f"{n:,}" for n in counts.values()]], labels=0)
