from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import spectile
from spectile import Spectra
from spectile.chemistry.isomers import have_ring_isomers
from spectile.identification.confidence import shipped_model
from spectile.identification.ei_evidence import scan_end
from spectile.identification.index_map import fit_map
from tests.support import gcms_inputs as inputs

pytestmark = pytest.mark.filterwarnings("ignore:.*outside_ladder")
HAVE_ISOMERS = ["o-Xylene", "Phenanthrene", "Pyrene", "Perylene"]


@pytest.fixture(scope="module")
def ladder(tmp_path_factory):
    path = tmp_path_factory.mktemp("ladder") / "alkanes.csv"
    inputs.write_ladder(path)
    return path


def identified(queries, library, **options):
    result = spectile.identify(queries, library, workers=1, **options)
    return result, result.table().with_columns(truth=pl.Series(inputs.true_names()[: len(queries)]))


def chances(result, query):
    table = result.candidates.filter(query_row=query)
    return dict(zip(table["name"], table["probability"], strict=True))


def test_spectra_alone_name_all_but_the_isomers_and_the_absent():
    result, table = identified(inputs.run(), inputs.library())
    named = table.drop_nulls("name")
    assert (named["name"] == named["truth"]).all()
    assert set(table["truth"]) - set(named["name"]) == {*HAVE_ISOMERS, *inputs.NOT_IN_LIBRARY}
    assert set(table.filter(level="isomers")["truth"]) == set(HAVE_ISOMERS)
    assert "With --ladder" in result.notes[0]


@pytest.mark.parametrize("scale", [lambda ri: ri, lambda ri: ri - 315, lambda ri: 360 * ri - 1e5])
def test_indices_tell_isomers_apart_on_any_scale(ladder, scale):
    library = inputs.library().with_columns(scale(pl.col("retention_index")))
    result, table = identified(inputs.run(), library, ladder=ladder)
    found = table.filter(pl.col("truth").is_in(HAVE_ISOMERS))
    assert found["name"].to_list() == HAVE_ISOMERS
    assert found["ri_difference"].abs().max() < 5 * (scale(1) - scale(0))
    assert table.filter(pl.col("truth").is_in(inputs.NOT_IN_LIBRARY))["level"].null_count() == 2
    assert any("confident matches, the queries'" in note for note in result.notes)


def test_an_isomer_at_the_wrong_index_is_not_named(ladder):
    library = inputs.library().filter(pl.col("name") != "Perylene")
    last = identified(inputs.run(), library, ladder=ladder)[1].row(-1, named=True)
    assert (last["name"], last["reason"]) == (None, "it may be an isomer that the library lacks")
    assert last["match_factor"] > 900
    assert last["ri_difference"] == pytest.approx(110, abs=8)


def test_indices_of_another_phase_cost_no_name(ladder):
    moves = np.random.default_rng(0).normal(200, 120, len(inputs.library()))
    library = inputs.library().with_columns(pl.col("retention_index") + moves)
    result, table = identified(inputs.run(), library, ladder=ladder)
    plain = identified(inputs.run(), library)[1].drop_nulls("name")
    assert set(plain["name"]) <= set(table["name"])
    assert any("another column phase" in note for note in result.notes)


def test_the_phase_chooses_the_index(ladder):
    library = inputs.library().with_columns(ri_stdpolar=pl.col("retention_index") + 400)
    table = identified(inputs.run(), library, ladder=ladder, phase="DB-Wax")[1]
    assert table.filter(name="Perylene")["library_retention_index"].item() == 3286


def test_one_query_uses_its_index_but_is_not_refused_for_it():
    query, library = inputs.run()[-1], inputs.library()
    close, far = (
        chances(identified(query.with_columns(retention_index=index), library)[0], 0)
        for index in (2890.0, 900_000.0)
    )
    alone = chances(identified(query, library)[0], 0)
    odds = [found["Perylene"] / found["Benzo[k]fluoranthene"] for found in (alone, close)]
    assert odds[1] > 5 * odds[0]
    assert far["Perylene"] > alone["Perylene"] / 2


def test_the_factors_are_those_of_search():
    table = identified(inputs.run(), inputs.library())[1]
    for column, reverse in (("match_factor", False), ("reverse_match_factor", True)):
        scores = spectile.search(
            inputs.run(), inputs.library(), "nist_identity", 22, reverse=reverse
        )
        own = scores.scores[scores.rows == table["library_row"].to_numpy()[:, None]]
        np.testing.assert_array_equal(table[column], np.round(1000 * own))


def test_peaks_that_one_side_did_not_scan_count_for_nothing():
    library = inputs.library()
    query = library.filter(name="Triphenyl phosphate")
    query = query.keep_peaks(query.mz >= 85)
    query = replace(query, metadata=query.metadata.select("id"))
    peaks = [np.vstack(([[45, 5000], [73, 9000]], library.peaks(r))) for r in range(len(library))]
    wider = Spectra.from_peaks(peaks, metadata=library.metadata)
    assert chances(identified(query, wider)[0], 0)["Triphenyl phosphate"] > 0.95


def test_the_end_of_a_scan_shows_only_in_many_spectra():
    random = np.random.default_rng(0)
    highest = random.uniform(100, 480, 200)
    assert scan_end(Spectra.from_peaks([[(mz, 1)] for mz in highest])) == np.inf
    highest[:40] = random.integers(494, 501, 40)
    assert scan_end(Spectra.from_peaks([[(mz, 1)] for mz in highest])) in (499, 500)


def test_accurate_masses_tell_apart_what_nominal_ones_cannot():
    masses = np.array([77, 91, 105, 133, 162])
    heights = [300, 999, 450, 200, 600]
    with_oxygen, without = (np.column_stack((masses * (1 + d), heights)) for d in (4e-4, 8e-4))
    about = pl.DataFrame({"name": ["C10H10O2", "C12H18"], "instrument_type": "GC-EI-Orbitrap"})
    library = Spectra.from_peaks([with_oxygen, without], metadata=about)
    query = Spectra.from_peaks(
        [with_oxygen + np.array([0.001, 9])], metadata=about[:1].drop("name")
    )
    accurate = chances(spectile.identify(query, library), 0)
    assert accurate["C10H10O2"] > 0.9 > 0.01 > accurate["C12H18"]
    nominal = Spectra.from_peaks([np.column_stack((masses, heights))])
    assert max(chances(spectile.identify(nominal, library), 0).values()) < 0.6


def test_two_peaks_name_nothing():
    library = inputs.library().clean(max_peaks=2)
    assert not identified(inputs.run().clean(max_peaks=2), library)[1]["name"].count()


def test_ei_queries_find_nothing_in_a_library_of_msms():
    from spectile.evaluation.simulation import simulate_spectra

    table = identified(inputs.run(), simulate_spectra(5))[1]
    assert table["reason"].str.contains("no EI spectrum of the library").all()


@pytest.mark.parametrize("count", [12, 300])
def test_the_map_withstands_a_third_of_wrong_matches(count):
    random = np.random.default_rng(count)
    indices = random.uniform(1000, 3000, count)
    listed = 0.97 * indices - 280 + random.normal(0, 6, count)
    listed[::3] = random.uniform(700, 2600, len(listed[::3]))
    found = fit_map(indices, listed, 1500)
    np.testing.assert_allclose(found(np.array([1400.0, 2600.0])), [1078, 2242], atol=10)
    assert 3 < found.scatter < 20
    assert fit_map(indices, 5000 - listed, 1500) is None


def test_ring_isomers():
    having = ["Cc1ccccc1C", "Cc1ccccn1", "Cc1cccc2ccccc12", "c1ccc2cc3ccccc3cc2c1"]
    lacking = [
        "Cc1ccccc1",
        "c1ccncc1",
        "c1ccc2ccccc2c1",
        "CCCC",
        "Clc1c(Cl)c(Cl)c(Cl)c(Cl)c1Cl",
        "?",
    ]
    assert have_ring_isomers(having).all()
    assert not have_ring_isomers(lacking).any()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_the_script_gives_the_shipped_model_from_open_records(shared):
    from scripts.fit_ei_model import fitted, open_records

    records = open_records(shared)
    assert not records.column("license").str.contains("NC").any()
    [[ours]], [[shipped]] = fitted(records).networks, shipped_model("ei").networks
    for fresh, kept in zip(ours, shipped, strict=True):
        np.testing.assert_allclose(fresh, kept, atol=0.02)
