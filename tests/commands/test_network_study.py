"""A network with identifications, analogues, abundances and given edges."""

from dataclasses import replace

import networkx as nx
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import spectile
from spectile.errors import InputError
from tests.support import study_inputs
from tests.support.study_inputs import CONTAMINANTS, SAMPLES, WITHOUT_SPECTRUM

METHYL = 14.01565


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    study_inputs.write_study(folder)
    return folder


def test_labels_are_identifys_and_no_analogue_displaces_one():
    own, library = study_inputs.features(), study_inputs.library()
    # Each query itself, under another precursor, is a better hit than its own compound.
    decoys = replace(own, precursor_mz=own.precursor_mz - METHYL)
    decoys = decoys.with_columns(id="d" + pl.col("id"), name="Decoy " + pl.col("id"))
    both = spectile.Spectra.concatenate([library, decoys])
    how = {"library": both, "min_matched_peaks": 2, "workers": 1}
    plain, wide = (spectile.network(own, analogues=on, **how).nodes for on in (False, True))
    verdicts = spectile.identify(own, both, workers=1).table()
    assert plain["library_name", "library_level"].rows() == verdicts["name", "level"].rows()
    accepted = verdicts["level"].is_not_null()
    assert accepted.sum() >= 10
    assert_frame_equal(plain.filter(accepted), wide.filter(accepted))
    analogues = wide.filter(library_level="analogue")
    assert analogues.height >= 3
    assert analogues["library_probability"].count() == 0
    for node, label in analogues["node", "label"].rows():
        assert label == f"analogue of Decoy {node} (+14.016)"


def test_a_node_has_its_features_abundances_and_given_edges(folder, tmp_path):
    how = {"table": folder / "study_quant.csv", "samples": folder / "samples.tsv", "workers": 1}
    how |= {"min_score": 0.1, "min_matched_peaks": 1}
    before = spectile.network(folder / "study.mgf", **how)
    source, target = before.edges["source", "target"].row(0)
    edges = tmp_path / "edges.csv"
    edges.write_text(
        (folder / "study_edges.csv").read_text() + f"{target},{source},twin,7,x\n1,99,,,\n"
    )
    after = spectile.network(folder / "study.mgf", edges=edges, out=tmp_path / "n.graphml", **how)
    assert_frame_equal(before.nodes, after.nodes.head(-1))
    assert after.unmatched["id"].to_list() == [WITHOUT_SPECTRUM, "1 to 99"]

    graph = nx.read_graphml(tmp_path / "n.graphml")
    assert len(graph.edges) == before.edges.height + 3
    [adduct] = graph["1"][WITHOUT_SPECTRUM].values()
    assert adduct["mass_difference"] == pytest.approx(21.9819, abs=1e-3)
    kinds = {edge["type"]: edge for edge in graph[source][target].values()}
    assert (kinds["twin"]["given_score"], "score" in kinds["twin"]) == (7, False)
    assert kinds["spectral"]["score"] == before.edges["score"][0]
    for row in study_inputs.quant().iter_rows(named=True):
        node = graph.nodes[row["row ID"]]
        areas = [row[f"{sample} Peak area"] for sample in SAMPLES]
        assert [node[sample] for sample in SAMPLES] == areas
        assert node["mean_control"] == pytest.approx(sum(areas[:3]) / 3)
        assert node["in_blank"] == (row["row ID"] in CONTAMINANTS)


def test_edges_of_other_features_are_refused(folder, tmp_path):
    (tmp_path / "edges.csv").write_text("ID1,ID2\n701,702\n")
    with pytest.raises(InputError, match="such as '701'"):
        spectile.network(folder / "study.mgf", edges=tmp_path / "edges.csv", workers=1)
