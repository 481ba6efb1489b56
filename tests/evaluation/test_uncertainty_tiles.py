from dataclasses import astuple, replace
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal

from spectile import InputError, Spectra
from spectile.evaluation.uncertainty import (
    PAIR_SCHEMA,
    EnsembleBlock,
    ErrorSums,
    identities_of,
    reduce_tile,
)
from spectile.kernels.quantiles import quartile_network, select_quartiles
from spectile.models.ensembles import pair_quantiles
from tests.support.ensembles import plain_quartiles, random_block


def cut(block, cuts):
    return [
        EnsembleBlock(block.embeddings[:, start:stop], start, block.fingerprints[start:stop])
        for start, stop in pairwise([0, *sorted(cuts), len(block)])
    ]


@pytest.mark.parametrize("size", [*range(2, 34), 100, 121, 256, 900])
def test_the_network_selects_numpys_quartiles(size):
    random = np.random.default_rng(size)
    values = random.uniform(-1, 1, (2, size, 301)).astype(np.float32)
    values[1] = values[1].round(1)
    low, middle, high = np.percentile(values.astype(float), [25, 50, 75], axis=1)
    median, iqr = np.empty((2, 2, 301), np.float32)
    select_quartiles(values, quartile_network(size), median, iqr)
    assert_allclose(median, middle, atol=1e-7)
    assert_allclose(iqr, high - low, atol=1e-7)


@pytest.mark.parametrize("members", [2, 3, 10, 17])
def test_a_tile_has_the_quartiles_of_all_cosines(members):
    query, library = random_block(70, members), random_block(131, members, seed=1)
    query.embeddings[0, 5] = 0  # dropout can silence one member without flagging the spectrum
    sums, pairs = reduce_tile(query, library, same_set=False, max_iqr=2)
    median, iqr = plain_quartiles(query.embeddings, library.embeddings)
    assert sums.pairs == sums.labelled_pairs == 70 * 131
    assert_allclose(pairs["median"], median.ravel(), atol=1e-6)
    assert_allclose(pairs["iqr"], iqr.ravel(), atol=1e-6)


def test_a_set_gives_each_pair_once_and_no_spectrum_itself():
    block = random_block(130)
    sums, pairs = reduce_tile(block, block, same_set=True, max_iqr=2)
    upper = np.triu_indices(130, 1)
    assert sums.pairs == len(upper[0])
    assert_array_equal(pairs["query_row", "library_row"].to_numpy().T, upper)
    expected = plain_quartiles(block.embeddings, block.embeddings)[0]
    assert_allclose(pairs["median"], expected[upper], atol=1e-6)


def test_a_query_that_is_also_in_the_library_is_not_paired_with_itself():
    library = Spectra.from_peaks([[(50, 1)], [(60, 1)], [(60, 1)]])
    # The second query is another spectrum with the id of the library's first.
    queries = Spectra.concatenate([library[2], Spectra.from_peaks([[(70, 1)]])])
    blocks = (
        replace(random_block(len(side)), identities=identities_of(side))
        for side in (queries, library)
    )
    pairs = reduce_tile(*blocks, same_set=False, max_iqr=2)[1]
    assert pairs[:, :2].rows() == [(0, 0), (0, 1), (1, 0), (1, 1), (1, 2)]


cuts = st.lists(st.integers(0, 150), max_size=3)


@settings(max_examples=20)
@given(cuts, cuts, st.booleans(), st.sampled_from([(3, 7), (10, 64), (17, 33)]))
def test_cutting_blocks_changes_no_bit(query_cuts, library_cuts, same_set, shape):
    block = random_block(150, *shape)
    whole, pairs = reduce_tile(block, block, same_set=same_set, max_iqr=0.1)
    tiles = [
        reduce_tile(query, library, same_set=same_set, max_iqr=0.1)
        for library in cut(block, library_cuts)
        for query in reversed(cut(block, query_cuts))
    ]
    merged = sum((sums for sums, _ in tiles), ErrorSums())
    for ours, expected in zip(astuple(merged), astuple(whole), strict=True):
        assert_array_equal(ours, expected)
    joined = pl.concat([table for _, table in tiles]).sort("query_row", "library_row")
    assert_frame_equal(joined, pairs, check_exact=True)


def test_a_pairs_numbers_do_not_depend_on_its_place_or_side():
    block = random_block(100, 10, 64)
    backwards = EnsembleBlock(block.embeddings[:, ::-1])
    pairs = reduce_tile(block, backwards, same_set=False, max_iqr=2)[1]
    for name in ("median", "iqr"):
        matrix = pairs[name].to_numpy().reshape(100, 100)[:, ::-1]
        assert_array_equal(matrix, matrix.T)


def test_flagged_spectra_take_no_part_and_those_without_a_structure_do():
    block = random_block(6)
    block.embeddings[:, 1] = 0
    block.fingerprints[4] = 0
    sums, pairs = reduce_tile(block, block, same_set=True, max_iqr=2)
    assert (sums.pairs, sums.labelled_pairs) == (10, 6)
    assert 1 not in {*pairs["query_row"], *pairs["library_row"]}
    with_fourth = (pairs["query_row"] == 4) | (pairs["library_row"] == 4)
    assert_array_equal(pairs["tanimoto"].is_null(), with_fourth)
    bare, unlabelled = reduce_tile(
        replace(block, fingerprints=None), block, same_set=True, max_iqr=2
    )
    assert (bare.pairs, bare.labelled_pairs) == (10, 0)
    assert_frame_equal(unlabelled.drop("tanimoto"), pairs.drop("tanimoto"))


def test_only_pairs_within_the_limit_are_exported():
    block = random_block(40)
    everything = reduce_tile(block, block, same_set=True, max_iqr=2)[1]
    limit = everything["iqr"].sort()[100]
    passing = reduce_tile(block, block, same_set=True, max_iqr=limit)[1]
    assert_frame_equal(passing, everything.filter(pl.col("iqr") <= limit))
    assert_frame_equal(reduce_tile(block, block, same_set=True)[1], PAIR_SCHEMA.to_frame())


def test_hits_get_their_quartiles_and_unfilled_places_none():
    query, library = random_block(50).embeddings, random_block(30, seed=1).embeddings
    library[:, 7] = 0
    rows = np.random.default_rng(0).integers(-1, 30, (50, 5))
    found = pair_quantiles(query, library, np.arange(50)[:, None], rows)
    for ours, matrix in zip(found, plain_quartiles(query, library), strict=True):
        expected = np.where(np.isin(rows, [-1, 7]), np.nan, np.take_along_axis(matrix, rows, 1))
        assert_allclose(ours, expected, atol=1e-6)
    assert pair_quantiles(query, library, [], [])[0].shape == (0,)
    assert np.isnan(pair_quantiles(query, library[:, :0], [0], [-1])).all()


def test_unusable_ensembles_are_refused():
    block = random_block(3)
    with pytest.raises(InputError, match="2 to 256 members, not 1"):
        EnsembleBlock(block.embeddings[:1])
    with pytest.raises(InputError, match="not finite"):
        EnsembleBlock(block.embeddings * np.nan)
    with pytest.raises(InputError, match="differ in number"):
        EnsembleBlock(block.embeddings, 0, block.fingerprints[:2])
    with pytest.raises(InputError, match="different ensembles"):
        reduce_tile(block, random_block(3, members=5), same_set=False)
    with pytest.raises(InputError, match="0 or more"):
        reduce_tile(block, block, same_set=True, max_iqr=float("nan"))
