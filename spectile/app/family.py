"""The chosen feature's molecular family. The queries are linked when it is first asked for."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import polars as pl
from htmltools import TagChild, tags
from shiny import reactive, req, ui

from spectile.api.network import network
from spectile.app import widgets
from spectile.app.sources import Source
from spectile.app.visit import Visit
from spectile.app.work import Work
from spectile.identification.levels import ISOMERS, PUTATIVE
from spectile.reports.explorer import EXPLORER, NAMED, TENTATIVE, explorer_page, network_data
from spectile.results.identifications import Identifications
from spectile.results.network import Network


@dataclass(frozen=True, eq=False)
class _Linked:
    queries: Source
    network: Network


def family_ui() -> TagChild:
    return ui.output_ui("family")


def _link(queries: Source, workers: int) -> _Linked:
    return _Linked(queries, network.quietly(queries.spectra, workers=workers))


def _labelled(nodes: pl.DataFrame, result: Identifications) -> pl.DataFrame:
    """The nodes, one for each query, with their features' verdicts."""
    features = result.features.of_queries
    verdicts = result.verdicts[features]
    table = nodes.select("node", "component", "precursor_mz").hstack(
        verdicts.select("retention_time", "level", "name", "formula", "probability", "smiles")
    )
    mz = pl.col("precursor_mz").round(4).cast(pl.String)
    statuses = {PUTATIVE: NAMED, ISOMERS: TENTATIVE}
    return table.rename({"smiles": "structure"}).with_columns(
        label=pl.coalesce("name", "formula", mz, "node"),
        status=pl.col("level").replace_strict(statuses, default=None, return_dtype=pl.String),
        row=features,
    )


def serve_family(
    visit: Visit,
    queries: Callable[[], Source],
    result: Callable[[], Identifications],
    query_row: Callable[[], int],
) -> None:
    """Opening a node is an event of `family_node`, with its feature's row."""
    work: Work[_Linked] = visit.workspace.kept("network", Work)

    def linked() -> Network | None:
        done = work.result()
        return done.network if done and done.queries is queries() else None

    @visit.on("link")
    def _start() -> None:
        work.start(partial(_link, queries(), visit.workers))

    @reactive.calc
    def nodes() -> pl.DataFrame:
        return _labelled(widgets.needed(linked()).nodes, result())

    @visit.shows("family")
    def _view() -> TagChild:
        req(len(queries().library) > 1)
        node, title = query_row(), tags.h6("Molecular family")
        if (found := linked()) is None:
            ask = widgets.link_button("Link the queries into a network", "link")
            return [title, widgets.status(work, "Linking..."), None if work.busy() else ask]
        component, name = nodes()["component"][node], nodes()["node"][node]
        saving = widgets.downloads("Save the whole network", {"explorer": EXPLORER})
        if component <= 0:
            alone = "This spectrum is similar to no other query, so it has no family."
            return [title, tags.div(widgets.hint(alone), saving, class_="bar")]
        family = nodes().filter(component=component)
        data, place = network_data(family, found.edges), family["node"].index_of(name)
        how = widgets.hint(f"{family.height:,} spectra, linked by {found.method.describe()}.")
        return [
            title,
            tags.div(how, saving, class_="bar"),
            widgets.explorer(data, place, "family_node"),
        ]

    def page() -> Callable[[], bytes]:
        labelled, edges = nodes().drop("row"), widgets.needed(linked()).edges
        title = f"Molecular network of {queries().title}"
        return lambda: explorer_page(network_data(labelled, edges), title).encode()

    visit.offer("explorer", EXPLORER, page)
