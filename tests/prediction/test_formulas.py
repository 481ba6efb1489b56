"""Formula inference, against brute force and RDKit."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import spectile
from spectile.chemistry.adducts import parse_adduct
from spectile.chemistry.formulas import format_formula, mass_of, parse_formula
from spectile.kernels import fragments
from spectile.kernels.packed import ELEMENTS, MOST, unpack
from spectile.prediction.formulas.candidates import listed_formulas, queries_of
from spectile.prediction.formulas.ions import Precursors, as_unknowns
from spectile.prediction.formulas.polarity import with_shared_polarity
from spectile.prediction.formulas.precedents import MASSES, Precedents, compound_keys, pack, spell
from spectile.prediction.formulas.ranking import shipped_model
from spectile.prediction.noise import random_spectra
from spectile.spectra import Spectra

ELECTRON = 0.00054858


def ion(formula, adduct="[M+H]+", peaks=((50.0, 1.0),), **metadata):
    mz = parse_adduct(adduct).mz(mass_of(parse_formula(formula)))
    return Spectra.from_peaks([peaks], [mz], pl.DataFrame({"id": ["q"], **metadata}))


def listed(spectra):
    [(_, query)] = queries_of(spectra, 10)
    return query, listed_formulas(query, shipped_model().precedents)


@given(st.tuples(*(st.integers(0, int(most)) for most in MOST)))
def test_packing_loses_nothing(counts):
    atoms = dict(zip(ELEMENTS, counts, strict=True))
    packed = np.array([pack(atoms)])
    assert unpack(packed)[0].tolist() == list(counts)
    assert spell(packed)[0] == format_formula(atoms)


@settings(max_examples=10, deadline=None)
@given(st.floats(120, 330))
def test_every_ordinary_formula_in_the_window_is_listed_and_none_outside(mz):
    spectra = Spectra.from_peaks([[(50, 1)]], [mz + 1e-5], pl.DataFrame({"adduct": ["[M+H]+"]}))
    query, found = listed(spectra)
    mass = query.precursor_mz - MASSES[1] + ELECTRON
    errors = mass - unpack(found.formulas) @ MASSES
    assert errors / query.tolerance == pytest.approx(found.errors, abs=1e-4)
    assert (np.abs(found.errors) <= 1).all()
    names = set(spell(found.formulas))
    for carbon, nitrogen, oxygen, sulfur in product(range(5, 28), range(5), range(7), range(2)):
        atoms = {"C": carbon, "N": nitrogen, "O": oxygen, "S": sulfur}
        atoms["H"] = round((mass - mass_of(atoms)) / MASSES[1])
        valences = 2 * carbon + 2 + nitrogen - atoms["H"]
        is_ordinary = valences >= 0 and valences % 2 == 0 and 3 * atoms["H"] >= carbon
        if is_ordinary and abs(mass_of(atoms) - mass) < 0.999 * query.tolerance:
            assert format_formula(atoms) in names


@pytest.mark.parametrize(
    ("formula", "adduct"),
    [
        ("C63H122O6", "[M+NH4]+"),  # over 108 hydrogens
        ("C8HF15O2", "[M-H]-"),
        ("C12H4Cl2F6N4OS", "[M-H]-"),
        ("C15H11I4NO4", "[M+H]+"),
        ("C10H16N5O13P3", "[M-2H]2-"),
        ("C12H22O11", "[2M+Na]+"),
        ("C5H14NO", "[M]+"),
    ],
)
def test_unusual_compounds_and_ions_are_listed(formula, adduct):
    spectra = ion(formula, adduct).with_columns(adduct=pl.lit(adduct))
    assert formula in spell(listed(spectra)[1].formulas)


def test_the_explained_share_is_that_of_a_brute_force_search():
    whole = parse_formula("C9H11ClN2O2S")
    masses = [
        mass_of(atoms) - ELECTRON
        for counts in product(*(range(count + 1) for count in whole.values()))
        for atoms in [dict(zip(whole, counts, strict=True))]
        if 2 * atoms["C"] + 2 + atoms["N"] - atoms["H"] - atoms["Cl"] >= -1
    ]
    random = np.random.default_rng(0)
    mz = np.sort(random.choice(masses, 200) + random.normal(0, 0.05, 200)).clip(20)
    weights = random.dirichlet(np.ones(200))
    windows = fragments.MOST_ERROR * (fragments.ERROR_FLOOR + fragments.ERROR_SHARE * mz)
    explained = np.abs(mz[:, None] - masses).min(axis=1) <= windows
    ions, known = np.array([pack(whole)]), shipped_model().precedents.known_peaks
    found = fragments.explain(
        fragments.Peaks(mz, weights), ions, ions, np.array([1]), MASSES, known
    )
    assert 0.2 < explained.mean() < 0.9
    assert found[0, fragments.EXPLAINED] == pytest.approx(weights[explained].sum(), abs=1e-5)


def test_formulas_are_mostly_right_and_noise_gets_none_of_these(simulated):
    spectra = spectile.read(simulated)[1::3]
    ranked = shipped_model().rank(as_unknowns(spectra, 0))
    best = ranked.filter(rank=1)
    right = best["formula"] == spectra.column("formula")[best["query_row"]]
    assert right.sum() > 0.7 * len(spectra)
    assert ranked.group_by("query_row").agg(pl.sum("probability"))["probability"].max() <= 1 + 1e-9
    nowhere = spectra.with_columns(pl.col("precursor_mz") + 0.0731)
    noise = shipped_model().rank(as_unknowns(random_spectra(nowhere, 0), 0)).filter(rank=1)
    assert noise["probability"].median() < 0.5 * best["probability"].median()


def test_a_file_without_polarity_gets_the_one_that_its_formulas_share(massbank):
    exact = massbank.filter(pl.col("id").str.contains("-Eawag-"))
    ions = [exact.filter(adduct=name)[::200][:30] for name in ("[M+H]+", "[M-H]-")]
    ions.append(Spectra.concatenate([ions[0][:15], ions[1][:15]]))
    files = [own.with_columns(file=pl.lit(str(place))) for place, own in enumerate(ions)]
    spectra = as_unknowns(Spectra.concatenate(files), 0)
    spectra = spectra.with_columns(polarity=pl.lit(None, pl.String))
    found = with_shared_polarity(spectra)[0].metadata["file", "polarity"].unique().sort("file")
    assert found["polarity"].to_list() == ["positive", "negative", None]


def test_a_loss_of_formic_acid_tells_the_adduct():
    anions = ["C12H21O11", "C6H11O6", "C6H9O5", "C3H5O3", "C2H3O2"]
    peaks = [(mass_of(parse_formula(text)) + ELECTRON, 1.0) for text in anions]
    best = shipped_model().rank(ion("C12H22O11", "[M+FA-H]-", peaks, polarity=["negative"]))
    assert best.select("formula", "adduct").row(0) == ("C12H22O11", "[M+FA-H]-")


def test_a_rounded_precursor_gives_way_to_its_peak_or_gets_no_formula():
    peaks = [[(138.0662, 1), (195.0877, 1)], [(138.0662, 1)], [(138, 1), (195, 1)]]
    spectra = Spectra.from_peaks(peaks, [195.1, 195.1, 195.0])
    assert Precursors.of(spectra).accurate.tolist() == [True, False, False]
    assert shipped_model().rank(spectra).filter(rank=1)["query_row", "formula"].rows() == [
        (0, "C8H10N4O2")
    ]


def test_a_compound_that_is_held_out_leaves_no_trace(simulated):
    spectra = spectile.read(simulated)[:30].with_columns(compound="inchikey")
    ions = [parse_adduct("[M+H]+").ion_formula(parse_formula(f)) for f in spectra.column("formula")]
    spectra = spectra.with_columns(precursor_formula=pl.Series(map(format_formula, ions)))
    reduced = Precedents.of(spectra).without(compound_keys(spectra.column("compound")[:3]))
    for name, values in vars(Precedents.of(spectra[3:])).items():
        assert np.array_equal(getattr(reduced, name), values)
    assert len(reduced.fragments) > 50
