import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spectile.errors import InputError
from spectile.matching.candidates import Candidates
from spectile.matching.tiles import score_pairs
from spectile.similarities.dense import Dense
from spectile.similarities.embedding_files import read_embeddings
from spectile.spectra import Spectra
from tests.support.searching import method_for, nearest

DENSE = Dense(name="dense")


def carrying(vectors, random):
    columns = {
        "embedding": vectors.astype(np.float32),
        "polarity": random.choice(["positive", "negative"], len(vectors)),
    }
    precursors = random.uniform(100, 200, len(vectors))
    return Spectra.from_peaks([[]] * len(vectors), precursors, pl.DataFrame(columns))


@settings(max_examples=30)
@given(
    st.integers(0, 999),
    st.sampled_from([None, 7, 64]),
    st.sampled_from([None, 0.5, 30]),
    st.sampled_from([None, 0.3]),
    st.booleans(),
    st.sampled_from([1, 1e-4]),
)
def test_a_search_ranks_as_brute_force_does(seed, block_size, window, least, polarity, spread):
    """With a small spread, float32 cannot tell the cosines apart."""
    random = np.random.default_rng(seed)
    distinct = random.normal(size=24) + spread * random.normal(size=(90, 24))
    distinct[0] = 0
    queries, library = (carrying(distinct[random.integers(0, 90, n)], random) for n in (20, 200))
    pools = Candidates(precursor_tolerance=window, min_score=least, same_polarity=polarity)
    found = nearest(queries, library, DENSE, pools, 5, block_size=block_size)

    a, b = (DENSE.embed(spectra).astype(float) for spectra in (queries, library))
    with np.errstate(invalid="ignore"):
        expected = (a @ b.T) / np.outer(np.linalg.norm(a, axis=1), np.linalg.norm(b, axis=1))
    scores = score_pairs(DENSE, queries, library, *np.indices((20, 200)).reshape(2, -1))[0]
    scores = scores.reshape(20, 200)
    np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-14)
    allowed = scores >= (least or -1)
    allowed &= np.abs(queries.precursor_mz[:, None] - library.precursor_mz) <= (window or np.inf)
    if polarity:
        ours, theirs = (spectra.column("polarity").to_numpy() for spectra in (queries, library))
        allowed &= ours[:, None] == theirs
    scores[~allowed] = -np.inf
    order = np.argsort(-scores, axis=1, kind="stable")[:, :5]
    best = np.take_along_axis(scores, order, 1)
    np.testing.assert_array_equal(found.scores, best)
    np.testing.assert_array_equal(found.rows, np.where(np.isinf(best), -1, order))


def test_matched_peaks_are_refused():
    spectra = carrying(np.eye(3), np.random.default_rng(0))
    with pytest.raises(InputError, match="matches no peaks"):
        method_for(spectra, spectra, DENSE, min_matched_peaks=2)


def test_the_catalogue_does_not_load_torch():
    code = "import sys, spectile.plans.tiles; exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("name", ["e.npz", "e.csv", "e.tsv", "wide.parquet", "nested.parquet"])
def test_precomputed_embeddings_are_matched_by_id(tmp_path, name):
    path, ids, vectors = tmp_path / name, ["007", "b", "c"], np.arange(6.0).reshape(3, 2)
    wide = pl.DataFrame({"Identifier": ids, "x": vectors[:, 0], "y": vectors[:, 1]})
    {
        "e.npz": lambda: np.savez(path, ids=ids, embeddings=vectors),
        "e.csv": lambda: wide.write_csv(path),
        "e.tsv": lambda: wide.write_csv(path, separator="\t"),
        "wide.parquet": lambda: wide.write_parquet(path),
        "nested.parquet": lambda: pl.DataFrame({"id": ids, "v": vectors}).write_parquet(path),
    }[name]()
    similarity = read_embeddings("dreams", str(path))
    spectra = Spectra.from_peaks([[]] * 3, None, pl.DataFrame({"id": ["c", "007", "d"]}))
    np.testing.assert_array_equal(similarity.embed(spectra[:2]), vectors[[2, 0]])
    with pytest.raises(InputError, match="no embedding for the spectrum 'd'"):
        similarity.embed(spectra)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,x,y\na,1,\n", "'a' has a missing number"),
        ("id,x\na,1\na,2\n", "two different embeddings"),
        ("x,y\n1,2\n", "no header row with `id`"),
        ("id,x\na,high\n", "line 2 has 'high' for a number"),
        ("id,x\na,1,5\n", "line 2 has more cells"),
        ("id,x\n", "Cannot read embeddings"),
    ],
)
def test_bad_embeddings_are_refused(tmp_path, text, message):
    (tmp_path / "e.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_embeddings("dreams", str(tmp_path / "e.csv"))
