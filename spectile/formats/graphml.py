"""Tables of nodes and edges as GraphML, for Cytoscape."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from spectile.replacing import replacing

NOT_IN_XML = r"[\x00-\x08\x0B\x0C\x0E-\x1F\x{FFFE}\x{FFFF}]"
CYTOSCAPE_COLUMNS = ("name", "shared name", "selected", "SUID")  # it keeps these for itself
_ENDS = ("source", "target")


def write_graphml(nodes: pl.DataFrame, edges: pl.DataFrame, path: Path) -> None:
    import networkx as nx

    ends = pl.struct(first=pl.min_horizontal(_ENDS), last=pl.max_horizontal(_ENDS))
    is_simple = not edges.select(ends.is_duplicated().any()).item()
    graph = nx.Graph() if is_simple else nx.MultiGraph()
    graph.add_nodes_from((row.pop("node"), row) for row in _attributes(nodes))
    for number, row in enumerate(_attributes(edges)):
        # A key becomes the edge's id, which must be unique in the file.
        key = {} if is_simple else {"key": f"e{number}"}
        graph.add_edge(row.pop("source"), row.pop("target"), **key, **row)
    with replacing(path) as draft:
        nx.write_graphml(graph, draft)


def _attributes(table: pl.DataFrame) -> Iterator[dict[str, Any]]:
    """GraphML has no missing value, and XML no control characters."""
    printable = table.with_columns(pl.col(pl.String).str.replace_all(NOT_IN_XML, " "))
    printable.columns = pl.Series(table.columns).str.replace_all(NOT_IN_XML, "\ufffd").to_list()
    for row in printable.iter_rows(named=True):
        yield {name: value for name, value in row.items() if value is not None}
