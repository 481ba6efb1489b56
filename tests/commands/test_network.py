"""Molecular networks, against brute force."""

from dataclasses import replace
from itertools import combinations

import networkx as nx
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spectile
from spectile.formats.graphml import write_graphml
from spectile.formats.writing import write_spectra
from spectile.matching.network_methods import NetworkMethod
from spectile.matching.network_tables import node_names
from spectile.matching.networks import (
    components,
    limit_components,
    mutual_edges,
)
from spectile.neighbours import Neighbours
from spectile.spectra import Spectra
from tests.support.searching import nearest


def brute_force(scores, k, largest):
    """`scores[query, library]` is 0 where a pair misses a threshold."""
    count = len(scores)
    best = [
        sorted((j for j in range(count) if j != i and scores[i, j]), key=lambda j: -scores[i, j])[
            :k
        ]
        for i in range(count)
    ]
    graph = nx.empty_graph(count)
    graph.add_edges_from(
        (i, j) for i, j in combinations(range(count), 2) if j in best[i] and i in best[j]
    )
    while large := [part for part in nx.connected_components(graph) if 0 < largest < len(part)]:
        edges = map(sorted, graph.subgraph(large[0]).edges)
        graph.remove_edge(*max(edges, key=lambda edge: (-scores[*edge], edge)))
    return graph


@given(st.integers(1, 14), st.integers(1, 5), st.integers(0, 6), st.integers(0, 999))
def test_edges_equal_brute_force_with_many_ties(count, k, largest, seed):
    scores = np.random.default_rng(seed).integers(0, 4, (count, count)) / 3
    rows = np.argsort(-scores, axis=1, kind="stable")[:, : k + 1]
    neighbours = Neighbours(rows, np.take_along_axis(scores, rows, 1))
    edges = limit_components(mutual_edges(neighbours, k), count, largest)
    expected = brute_force(scores, k, largest)
    assert sorted(edges["source", "target"].rows()) == sorted(
        map(tuple, map(sorted, expected.edges))
    )
    found = components(edges, count)
    groups = [set(np.flatnonzero(found == number)) for number in range(1, found.max() + 1)]
    parts = [part for part in nx.connected_components(expected) if len(part) > 1]
    assert groups == sorted(parts, key=lambda part: (-len(part), min(part)))


def test_the_command_gives_the_edges_of_matchms(cli, simulated, tmp_path):
    from matchms.similarity import ModifiedCosineGreedy

    spectra = spectile.read(simulated)[:60]
    metadata = spectra.metadata.select("id", feature_id="F" + pl.col("id"))
    write_spectra(replace(spectra, metadata=metadata), tmp_path / "spectra.mgf")
    known = spectra.metadata.with_columns(id="L" + pl.col("id"), name="<&> " + pl.col("id"))
    write_spectra(replace(spectra, metadata=known)[:1], tmp_path / "library.msp")
    options = "--similarity modified_cosine --min-score 0.3 --min-matched-peaks 2 --top-k 4"
    options += " --max-component-size 7 --library library.msp --block-size 40 --workers 1"
    done = cli("network", "spectra.mgf", *options.split(), cwd=tmp_path)
    assert done.returncode == 0, done.stderr

    objects, scores = spectile.read(tmp_path / "spectra.mgf").to_matchms(), np.zeros((60, 60))
    oracle = ModifiedCosineGreedy(tolerance=0.01, remove_precursor=False, noise_cutoff=0)
    matches = {}
    for i, j in combinations(range(60), 2):
        score, matches[i, j] = oracle.pair(objects[j], objects[i]).item()
        scores[i, j] = scores[j, i] = score if score >= 0.3 and matches[i, j] >= 2 else 0
    expected, ids = brute_force(scores, 4, 7), metadata["id"].to_list()
    graph = nx.read_graphml(tmp_path / "network.graphml")
    assert list(graph) == ids
    assert 20 < len(graph.edges) == len(expected.edges) < len(brute_force(scores, 4, 0).edges)
    for i, j in map(sorted, expected.edges):
        edge = graph.edges[ids[i], ids[j]]
        assert (edge["score"], edge["matched_peaks"]) == pytest.approx(
            (scores[i, j], matches[i, j])
        )
    first, last = graph.nodes[ids[0]], graph.nodes[ids[-1]]
    assert (first["label"], first["library_id"]) == (f"<&> {ids[0]}", f"L{ids[0]}")
    assert first["feature_id"] == f"F{ids[0]}"
    assert "library_id" not in last


def test_a_precursor_alone_links_nothing_by_default():
    faint = [(mz, 1.0) for mz in range(50, 56)]
    peaks = [[*faint, (100.5 + row, 20.0), (300.1 + 40 * row, 1000.0)] for row in range(2)]
    spectra = Spectra.from_peaks(peaks, [300.1, 340.1])
    for name, linked in (("auto", False), ("modified_cosine", True)):
        linking = NetworkMethod.resolve(spectra, {"similarity": name})
        method, compared = linking.method, linking.compared(spectra)
        best = nearest(compared, compared, method.similarity, method.candidates, 2)
        assert len(mutual_edges(best, 1)) == linked


def test_repeated_ids_and_control_characters_survive(tmp_path):
    names = node_names(pl.Series(["a", "a", "a #1", "b\x01", "b\x02"]))
    assert names.n_unique() == 5
    nodes = pl.DataFrame({"node": names, "label": ["x\x00y", None, "", "<", "é"]})
    edges = pl.DataFrame({"source": names[:1], "target": names[1:2], "score": [1.0]})
    write_graphml(nodes, edges, tmp_path / "n.graphml")
    graph = nx.read_graphml(tmp_path / "n.graphml")
    assert list(graph) == names.to_list()
    assert graph.nodes[names[0]] == {"label": "x y"}
