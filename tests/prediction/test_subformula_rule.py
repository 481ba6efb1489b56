"""Annotation, the rule and the grid against the paper's definitions in plain Python."""

import math
from itertools import product

import numpy as np
import polars as pl
import pytest

from spectile import Neighbours, Spectra
from spectile.baselines import grid
from spectile.chemistry.formulas import monoisotopic_mass, parse_formula
from spectile.chemistry.molecules import formulas_and_fingerprints
from spectile.evaluation.bootstrap import mean_intervals
from spectile.evaluation.simulation import simulate_spectra
from spectile.kernels.consensus import UNIT
from spectile.prediction.fingerprints import SetBits, consensus, score_predictions, softmax_weights
from spectile.prediction.labels import complete_labels
from spectile.prediction.subformula import Rule, TokenLibrary
from spectile.prediction.tokens import annotate, code_of

H = 1.00782503207


def plain_tokens(peaks, ion, sign):
    """Every sub-formula is tried. Tokens are hashed as the product hashes them."""
    heavy = [element for element in ion if element != "H"]
    options = [
        dict(zip(heavy, n, strict=True)) for n in product(*(range(ion[e] + 1) for e in heavy))
    ]
    masses = np.array([sum(monoisotopic_mass(e) * n for e, n in o.items()) for o in options])
    tokens = {}
    for mz, intensity in sorted(peaks.tolist(), key=lambda peak: -peak[1])[:100]:
        target = mz + sign * 0.000548579909
        hydrogens = np.rint((target - masses) / H)
        errors, fits = np.abs(masses + hydrogens * H - target), []
        for place in np.flatnonzero(errors <= max(0.01, 20e-6 * target)):
            atoms = options[place] | {"H": int(hydrogens[place])}
            n = atoms.get
            halogens = sum(n(element, 0) for element in ("H", "F", "Cl", "Br", "I"))
            valence = 2 * n("C", 0) + n("N", 0) + n("P", 0) + 2 - halogens
            if 0 <= atoms["H"] <= ion.get("H", 0) and valence >= -1:
                fits.append((errors[place], masses[place], atoms))
        if fits and intensity:
            atoms = min(fits, key=lambda fit: fit[:2])[2]
            fragment = sum(code_of(e) * n for e, n in atoms.items())
            loss = code_of("loss") + sum(code_of(e) * (n - atoms[e]) for e, n in ion.items())
            for token in (fragment % 2**64, loss % 2**64):
                tokens[token] = max(tokens.get(token, 0), math.sqrt(intensity))
    return tokens


def as_dicts(tokens):
    spans = map(slice, tokens.offsets[:-1], tokens.offsets[1:])
    return [dict(zip(tokens.tokens[s].tolist(), tokens.weights[s], strict=True)) for s in spans]


@pytest.mark.parametrize("polarity", ["positive", "negative"])
@pytest.mark.parametrize("ion", ["C9H11N2O4S", "C6H3BrCl2FNO2P", "H2O4P", "C40H57O2Na", "C2F5O"])
def test_annotation_equals_trying_every_subformula(ion, polarity):
    random, atoms = np.random.default_rng(0), parse_formula(ion)
    mz = [
        sum(monoisotopic_mass(e) * random.integers(n + 1) for e, n in atoms.items())
        + random.normal(0, 0.007)
        for _ in range(140)
    ]
    metadata = pl.DataFrame({"precursor_formula": [ion], "polarity": [polarity]})
    spectra = Spectra.from_peaks(
        [np.column_stack((np.abs(mz), random.integers(0, 9, 140)))], None, metadata
    )
    expected = plain_tokens(spectra.peaks(0), atoms, 1 if polarity == "positive" else -1)
    assert len(expected) > 10
    assert as_dicts(annotate(spectra)) == [expected]


@pytest.fixture(scope="module")
def sets():
    spectra = simulate_spectra(70)
    formulas, packed = formulas_and_fingerprints(spectra.metadata["smiles"])
    labels = complete_labels(spectra, pl.Series(formulas), False, False)
    spectra = Spectra(spectra.mz, spectra.intensity, spectra.offsets, spectra.precursor_mz, labels)
    query_rows, library_rows = np.arange(0, 210, 11), np.r_[np.arange(60, 210), np.arange(90, 100)]
    library = spectra[library_rows]
    index = TokenLibrary.build(annotate(library), library.metadata["formula"])
    return spectra[query_rows], library, index, query_rows, library_rows, packed


def plain_scores(queries, library, rule):
    def unit(vector):
        return {token: weight / math.hypot(*vector.values()) for token, weight in vector.items()}

    def likeness(a, b):
        pairs = [(1 if e in ("C", "H") else rule.w, a.get(e, 0), b.get(e, 0)) for e in a | b]
        return 1 - sum(w * abs(x - y) for w, x, y in pairs) / sum(w * (x + y) for w, x, y in pairs)

    theirs = [unit(vector) for vector in as_dicts(annotate(library))]
    known = set().union(*theirs)
    ours = [unit({t: w for t, w in v.items() if t in known}) for v in as_dicts(annotate(queries))]
    formulas = [[parse_formula(f) for f in side.metadata["formula"]] for side in (queries, library)]
    return np.array(
        [
            [
                sum(w * t.get(token, 0) for token, w in q.items()) + rule.alpha * likeness(a, b)
                for t, b in zip(theirs, formulas[1], strict=True)
            ]
            for q, a in zip(ours, formulas[0], strict=True)
        ]
    )


def test_rankings_equal_the_plain_rule(sets):
    queries, library, index, *_ = sets
    rules = [Rule(1, 0), Rule(4, 0.25), Rule(16, 4)]
    ((batch, rows, scores),) = index.rank(annotate(queries), queries.metadata["formula"], rules, 20)
    for place, rule in enumerate(rules):
        expected = plain_scores(queries, library, rule)[batch]
        np.testing.assert_allclose(scores[:, place], -np.sort(-expected)[:, :20], atol=1e-12)
        np.testing.assert_allclose(
            np.take_along_axis(expected, rows[:, place], 1), scores[:, place], atol=1e-12
        )
    tied = np.diff(scores) == 0
    assert tied.any()
    assert (np.diff(rows)[tied] > 0).all()


def test_the_grid_and_the_predictions_equal_the_plain_consensus(sets):
    queries, _, index, query_rows, library_rows, packed = sets
    tokens, formulas, bits = annotate(queries), queries.metadata["formula"], SetBits.of(packed)
    dense = np.unpackbits(packed.view(np.uint8), axis=1, bitorder="little").astype(float)
    some = np.arange(len(queries)) % 2 == 0
    sums = grid.jaccard_sums(tokens, formulas, index, bits, query_rows, library_rows, some) / UNIT
    ((batch, rows, scores),) = index.rank(tokens, formulas, grid.RULES, 50)
    truth = dense[query_rows[batch]]
    for rule, column, step in product((0, 7, 25), range(6), range(6)):
        temperature, k = grid.TEMPERATURES[column], grid.KS[step]
        best = Neighbours(rows[:, rule, :k], scores[:, rule, :k])
        weights = np.exp(best.scores / temperature)
        raw = np.einsum(
            "qk,qkb->qb", weights / weights.sum(1, keepdims=True), dense[library_rows[best.rows]]
        )
        chosen = raw >= 0.5 - 1e-12
        jaccard = (chosen * truth).sum(1) / np.maximum(chosen, truth).sum(1)
        cosine = (raw * truth).sum(1) / np.linalg.norm(raw, axis=1) / np.linalg.norm(truth, axis=1)
        assert sums[:, rule, column, step] == pytest.approx(
            [jaccard[some[batch]].sum(), jaccard.sum()]
        )
        mixed = consensus(
            library_rows[best.rows], softmax_weights(best, temperature), bits.matrix()
        )
        scored = score_predictions(mixed, bits.matrix()[query_rows[batch]])
        np.testing.assert_allclose([scored.jaccard, scored.cosine], [jaccard, cosine])


def test_equal_grid_points_follow_the_papers_order():
    sums = np.zeros((26, 6, 6), np.int64)
    table = grid.grid_table(sums, 1)
    assert table.height == 1080
    assert grid.choice_of(table) == (1, 0, 0.5, 1)
    sums[grid.RULES.index(Rule(8, 1)), 2, 3] = sums[grid.RULES.index(Rule(2, 2)), 2, 3] = UNIT // 2
    sums[grid.RULES.index(Rule(1, 1)), 2, 4] = UNIT // 2 + 100  # equal, once rounded
    assert grid.choice_of(grid.grid_table(sums, 1)) == (8, 1, 0.05, 10)


def test_intervals_resample_compounds_not_spectra():
    values = np.random.default_rng(0).normal(size=(400, 1))
    low, high = mean_intervals(np.repeat(values, 9, axis=0), np.repeat(np.arange(400), 9))[:, 0]
    assert (high - low) / 2 == pytest.approx(1.96 * values.std() / 20, rel=0.1)
    assert low < values.mean() < high
