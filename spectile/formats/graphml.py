"""Tables of nodes and edges as GraphML, for Cytoscape."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from spectile.replacing import replacing

NOT_IN_XML = r"[\x00-\x08\x0B\x0C\x0E-\x1F\x{FFFE}\x{FFFF}]"


def write_graphml(nodes: pl.DataFrame, edges: pl.DataFrame, path: Path) -> None:
    import networkx as nx

    graph = nx.Graph()
    graph.add_nodes_from((row.pop("node"), row) for row in _attributes(nodes))
    graph.add_edges_from((row.pop("source"), row.pop("target"), row) for row in _attributes(edges))
    with replacing(path) as draft:
        nx.write_graphml(graph, draft)


def _attributes(table: pl.DataFrame) -> Iterator[dict[str, Any]]:
    """GraphML has no missing value, and XML no control characters."""
    printable = table.with_columns(pl.col(pl.String).str.replace_all(NOT_IN_XML, " "))
    for row in printable.iter_rows(named=True):
        yield {name: value for name, value in row.items() if value is not None}
