"""The edges of a molecular network, from every spectrum's neighbours among the others."""

import numpy as np
import polars as pl
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from spectile.arrays import Ints
from spectile.neighbours import Neighbours


def mutual_edges(neighbours: Neighbours, k: int) -> pl.DataFrame:
    """`source, target, score` of the pairs that are among each other's best k, the best first.

    `neighbours` has k + 1 places, since a spectrum finds itself. The source is the earlier
    spectrum, and the score is that of the source as the query. A score of 0 makes no edge.
    """
    others = (neighbours.rows >= 0) & (neighbours.rows != np.arange(len(neighbours))[:, None])
    sources, places = np.nonzero(others & (others.cumsum(axis=1) <= k) & (neighbours.scores != 0))
    targets, scores = neighbours.rows[sources, places], neighbours.scores[sources, places]
    arrows = pl.DataFrame({"source": sources, "target": targets, "score": scores})
    back = arrows.select(source="target", target="source")
    return (
        arrows.filter(pl.col("source") < pl.col("target"))
        .join(back, ["source", "target"], "semi")
        .sort("score", "source", "target", descending=[True, False, False])
    )


def limit_components(edges: pl.DataFrame, nodes: int, largest: int) -> pl.DataFrame:
    """Drop the last edge of each component of over `largest` nodes, until there is none.

    An edge meets that fate if it and all before it make a component too large, so one pass
    from the first edge on gives the same result. 0 means no limit.
    """
    if not largest:
        return edges
    joined, keep = DisjointSet(range(nodes)), []
    for source, target in edges.select("source", "target").iter_rows():
        joined.merge(source, target)
        keep.append(joined.subset_size(source) <= largest)
    return edges.filter(pl.Series(keep, dtype=pl.Boolean))


def components(edges: pl.DataFrame, nodes: int) -> Ints:
    """Each node's component, from 1 for the largest; -1 for a node without edges, as in GNPS."""
    ends = edges["source"].to_numpy(), edges["target"].to_numpy()
    labels = connected_components(coo_array((np.ones(len(edges)), ends), (nodes, nodes)), False)[1]
    sizes = np.bincount(labels)
    numbers = np.argsort(np.argsort(-sizes, kind="stable")) + 1
    return np.asarray(np.where(sizes > 1, numbers, -1)[labels])
