"""`--unknowns` in `identify` and in `network`."""

import polars as pl
import pytest

import spectile
from spectile.identification.levels import PUTATIVE
from spectile.identification.unknowns import COLUMNS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def study(simulated):
    """40 queries without formulas, of which the library has the first 20; and the truth."""
    spectra = spectile.read(simulated)[:240]
    truth = spectra[120::3]
    metadata = truth.metadata.select("id", "polarity")
    queries = spectile.Spectra(
        truth.mz, truth.intensity, truth.offsets, truth.precursor_mz, metadata
    )
    library = spectra[[row for row in range(180) if row % 3]]
    return queries, library, truth


def test_unnamed_features_get_what_predict_gives(study, tmp_path):
    queries, library, truth = study
    result = spectile.identify(queries, library, unknowns=True, out=tmp_path)
    table, predicted = result.table(), spectile.predict(queries, library).table()
    named = table["level"].eq_missing(PUTATIVE)
    assert 0 < named.sum() <= 22
    assert table.filter(named)[list(COLUMNS)].count().sum_horizontal().item() == 0
    ours = table.filter(~named)["predicted_formula", "predicted_tanimoto"]
    assert ours.rows() == predicted.filter(~named)["formula", "predicted_tanimoto"].rows()
    assert (table["predicted_formula"] == truth.column("formula")).mean() > 0.6
    assert "Features without a name" in (tmp_path / "report.html").read_text()


def test_a_small_library_still_gives_formulas(study):
    result = spectile.identify(study[0], study[1][:6], unknowns=True)
    assert result.table()["predicted_formula"].count() == 40
    assert result.table()["analogue_smiles"].count() == 0
    assert any("no analogues" in note for note in result.cautions)


def test_a_network_labels_nodes_with_likely_formulas(study):
    queries, _, truth = study
    nodes = spectile.network(queries, unknowns=True).nodes.with_columns(
        true=truth.column("formula")
    )
    sure = nodes.filter(pl.col("predicted_formula_probability") >= 0.8)
    assert sure.height > 10
    assert (sure["label"] == sure["true"] + " (predicted)").mean() > 0.8


def test_a_predictor_without_unknowns_is_refused(study):
    with pytest.raises(spectile.InputError, match="is for `unknowns`"):
        spectile.identify(*study[:2], predictor="saved")
