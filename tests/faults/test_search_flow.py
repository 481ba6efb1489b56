"""A search as a flow writes what a search in process does."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from spectile.cli import main
from spectile.formats.writing import write_spectra


def test_a_model_gets_its_metadata_and_the_report_is_written(server, tmp_path):
    pytest.importorskip("torch")
    from spectile.models.ms2deepscore import model_bytes
    from spectile.models.ms2deepscore.fields import Category, Scaled
    from tests.support.siamese_examples import random_model, random_spectra

    model, spectra = random_model(), random_spectra(12)
    fields = Category("instrument_type", ("qtof",), ("orbitrap",)), Scaled("parent_mass", 300, 100)
    bins = np.arange(model.encoding.inputs - len(fields))
    model = replace(model, encoding=replace(model.encoding, fields=fields, known_bins=bins))
    (tmp_path / "model.pt").write_bytes(model_bytes(model))
    metadata = spectra.metadata.with_columns(parent_mass=spectra.precursor_mz - 1.007276)
    write_spectra(replace(spectra, metadata=metadata), path := tmp_path / "spectra.mgf")

    def search(name, *options):
        arguments = ["search", path, path, "--model", tmp_path / "model.pt", "--top", 2, *options]
        arguments += ["--similarity", "ms2deepscore", "--out", tmp_path / name / "hits.csv"]
        arguments.append("--unseen-polarity")
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return pl.read_csv(tmp_path / name / "hits.csv")

    hits = search("flow", "--store", tmp_path / "store", "--report")
    assert hits["score"].count() == 24
    assert hits.equals(search("direct"))
    assert "12 of 12 queries have a hit" in (tmp_path / "flow/report.html").read_text()
