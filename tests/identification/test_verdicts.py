"""Verdicts from candidates whose probabilities are given."""

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spectile import Spectra
from spectile.identification.ranking import SCHEMA, Ranking
from spectile.identification.verdicts import Features, q_values


def candidate(query, name, probability, **others):
    usual = {"formula": "C6H13NO2", "absent_isomer": 0.0, "score": 0.9, "matched_fragments": 5}
    own = {"query_row": query, "compound": name, "name": name, "probability": probability}
    return usual | own | others


def verdicts(*candidates, features=None, precursors=None, fdr=0.05):
    count = max(row["query_row"] for row in candidates) + 1
    metadata = pl.DataFrame({"feature_id": features or [None] * count}, {"feature_id": pl.String})
    queries = Spectra.from_peaks([[(86.1, 1)]] * count, precursors or [132.1] * count, metadata)
    table = pl.DataFrame(list(candidates), SCHEMA)
    table = table.with_columns(rank=pl.int_range(1, pl.len() + 1).over("query_row"))
    reasons = pl.Series([None] * count, dtype=pl.String)
    return Features.of(Ranking(queries, table, reasons, [])).verdicts(fdr)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.none() | st.integers(0, 20).map(lambda step: step / 20), max_size=12))
def test_a_q_value_is_the_mean_error_of_all_as_probable(chances):
    found = q_values(pl.Series(chances, dtype=pl.Float64))
    for own, value in zip(chances, found, strict=True):
        if own is None:
            assert value is None
        else:
            errors = [1 - other for other in chances if other is not None and other >= own]
            assert value == pytest.approx(sum(errors) / len(errors))


def test_two_isomers_that_fit_alike_give_the_formula_and_no_name():
    table = verdicts(candidate(0, "leucine", 0.5), candidate(0, "isoleucine", 0.48))
    shown = table.select("level", "name", "formula", "alternatives", "runner_up", "reason").row(0)
    assert shown == ("isomers", None, "C6H13NO2", "leucine | isoleucine", "isoleucine", None)


def test_rivals_of_different_formulas_give_nothing():
    table = verdicts(candidate(0, "a", 0.5), candidate(0, "b", 0.48, formula="C4H9N3O2"))
    assert table.select("level", "reason").row(0) == (None, "the runner-up fits nearly as well")


@pytest.mark.parametrize(("score", "matched"), [(0.0, 0), (0.4, 1), (0.2, 6)])
def test_no_probability_makes_up_for_fragments_that_do_not_match(score, matched):
    table = verdicts(candidate(0, "a", 1.0, score=score, matched_fragments=matched), fdr=1)
    assert table.select("level", "name", "q_value").row(0) == (None, None, None)


def test_sure_matches_do_not_carry_in_an_unlikely_one():
    table = verdicts(*(candidate(row, "a", 0.999) for row in range(50)), candidate(50, "b", 0.4))
    assert table["q_value"][50] < 0.05
    assert table["name"].to_list() == ["a"] * 50 + [None]


@pytest.mark.parametrize(
    ("second", "low", "high"),
    [(("a", 0.99), 0.9899, 0.9901), (("b", 0.01), 0.97, 0.99), (("b", 0.99), 0.49, 0.5)],
    ids=["a repeat adds nothing", "a poor spectrum costs little", "a conflict cancels"],
)
def test_the_spectra_of_a_feature_count_together(second, low, high):
    table = verdicts(candidate(0, "a", 0.99), candidate(1, *second), features=["7", "7"])
    assert low < table["probability"].item() < high


def test_one_feature_id_on_different_ions_is_two_features():
    candidates = [candidate(row, name, 0.99) for row, name in enumerate("aba")]
    table = verdicts(*candidates, features=["1"] * 3, precursors=[300.1, 132.1, 300.101])
    assert table["name"].to_list() == ["a", "b"]
