"""Several files of queries, and library ids, given on the command line itself."""

import polars as pl
from click.testing import CliRunner

import spectile
from spectile.cli.verbs import command_of
from spectile.formats.writing import write_spectra


def test_more_queries_and_only_id_equal_the_lists_of_python(simulated, tmp_path):
    spectra, files = spectile.read(simulated), [tmp_path / "a.mgf", tmp_path / "b.mgf"]
    write_spectra(spectra[:3], files[0])
    write_spectra(spectra[3:6], files[1])
    ids = spectra.metadata["id"].gather([1, 4]).to_list()
    words = [files[0], simulated, "--more-queries", files[1], "--out", tmp_path / "hits.csv"]
    words += ["--only-id", ids[0], "--only-id", ids[1]]
    assert CliRunner().invoke(command_of(spectile.search), list(map(str, words))).exit_code == 0
    hits = pl.read_csv(tmp_path / "hits.csv")
    assert hits["file"].to_list() == ["a.mgf"] * 3 + ["b.mgf"] * 3
    assert hits["library_id"].to_list() == [ids[0]] * 3 + [ids[1]] * 3
