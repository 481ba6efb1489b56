"""`spectile predict`, and the ranking of candidates."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

import spectile
from spectile.chemistry.molecules import formulas_and_fingerprints
from spectile.errors import InputError
from spectile.formats.candidates import read_candidates
from spectile.formats.writing import write_spectra
from spectile.prediction.fingerprints import unpacked
from spectile.prediction.retrieval import Structures, hit_rates, rank_candidates


@pytest.fixture(scope="module")
def queries(simulated):
    """Unseen compounds without adducts. Every other has no formula, and one no precursor."""
    spectra = spectile.read(simulated)[390:]
    odd = pl.int_range(pl.len()) % 2 == 1
    metadata = spectra.metadata.select(
        "id", "smiles", formula=pl.when(odd).then("formula"), feature_id="F" + pl.col("id")
    )
    return replace(
        spectra, metadata=metadata, precursor_mz=np.append(np.nan, spectra.precursor_mz[1:])
    )


@pytest.fixture(scope="module")
def out(cli, simulated, queries, tmp_path_factory):
    folder = tmp_path_factory.mktemp("predict")
    write_spectra(spectile.read(simulated)[:390], folder / "library.mgf")
    write_spectra(queries, folder / "queries.mgf")
    smiles = queries.metadata["smiles"].unique(maintain_order=True).to_list()
    lists = {truth: [truth, "not a molecule", *smiles] for truth in smiles[:-1]}
    (folder / "candidates.json").write_text(json.dumps(lists))
    options = "--candidates", "candidates.json", "--any-mass", "--workers", 1, "--out", "out"
    done = cli("predict", "queries.mgf", "library.mgf", *options, cwd=folder)
    assert done.returncode == 0, done.stderr
    assert "no candidates for 3 of the queries" in done.stderr
    return folder / "out"


def test_every_query_has_a_row(out, queries):
    table = pl.read_csv(out / "predictions.csv")
    assert table["query_id"].to_list() == queries.metadata["id"].to_list()
    assert table["feature_id"].to_list() == queries.metadata["feature_id"].to_list()
    assert table["reason"].to_list() == ["it has no precursor m/z", *[None] * 59]
    assert table["setting"].to_list() == [
        None,
        *(["consensus", "consensus_inferred_formula"] * 30)[:59],
    ]
    assert table["confidence"][1:].is_between(0, 1).all()
    assert set(pl.read_csv(out / "peaks.csv")["query_row"]) == set(range(1, 60))
    assert set(pl.read_csv(out / "formulas.csv")["query_row"]) == set(range(2, 60, 2))
    first = pl.read_csv(out / "neighbours.csv").filter(rank=1)
    assert first["library_id"].to_list() == table["nearest_id"][1:].to_list()
    assert (out / "report.html").read_text().count("data:image/svg+xml") >= 3 * 59
    assert pl.read_csv(out / "skipped.csv")["id"].to_list() == ["not a molecule"]


def test_candidates_rank_by_the_written_probabilities(out, queries):
    table = pl.read_parquet(out / "predictions.parquet")[1:57]
    smiles = queries.metadata["smiles"].unique(maintain_order=True).to_list()
    bits = unpacked(formulas_and_fingerprints(smiles)[1]).astype(float)
    listed, ranks = pl.read_csv(out / "candidates.csv"), []
    for row in table.iter_rows(named=True):
        ours = np.zeros(4096)
        ours[row["likely_bits"]] = row["probabilities"]
        scores = bits @ ours / np.linalg.norm(bits, axis=1) / np.linalg.norm(ours)
        found = listed.filter(query_row=row["query_row"])
        assert_allclose(found["score"], np.sort(scores)[::-1], atol=1e-6)
        truth = queries.metadata["smiles"][row["query_row"]]
        assert found.filter("correct")["smiles"].to_list() == [truth]
        ranks.append(found.filter("correct")["rank"].item())
    assert table["true_rank"].to_list() == ranks
    rates = [np.mean(np.array(ranks) <= k) for k in (1, 5, 20)]
    assert pl.read_csv(out / "hit_rates.csv").row(0) == pytest.approx((56, 56, *rates), abs=1e-6)
    assert rates[0] > 3 / len(smiles)


def test_the_order_of_a_list_breaks_no_tie():
    table = pl.DataFrame({"compound": [f"C{number}" for number in range(40)]})
    structures = Structures(table, np.ones((40, 1), np.uint64))
    groups = [(np.array([query]), np.roll(np.arange(40), -query)) for query in range(40)]
    truths = dict(enumerate(table["compound"]))
    outcomes = rank_candidates(csr_array(np.ones((40, 64))), structures, groups, truths, 5)[1]
    assert hit_rates(outcomes["true_rank"]).row(0) == (40, 40, 1 / 40, 5 / 40, 20 / 40)


@pytest.mark.parametrize(
    "text",
    [
        "[NH4+]\nCCO\n",
        "SMILES\r\n\r\n[NH4+]\r\nCCO",
        "# suspects\n[NH4+] ammonium\nCCO\tethanol\n",
        "My suspects\nName;Smiles\nammonium;[NH4+]\nethanol;CCO\n",
        '["[NH4+]", "CCO"]',
    ],
)
def test_lists_as_people_save_them(tmp_path, text):
    (tmp_path / "list").write_text(text)
    assert read_candidates(tmp_path / "list") == {"": ["[NH4+]", "CCO"]}


@pytest.mark.parametrize("text", ["", "{", '{"CCO": "CCO"}', '{"CCO": []}'])
def test_faulty_lists_are_refused(tmp_path, text):
    (tmp_path / "list").write_text(text)
    with pytest.raises(InputError, match="list"):
        read_candidates(tmp_path / "list")
