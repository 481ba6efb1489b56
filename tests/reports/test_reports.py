import lxml.html
import polars as pl
import pytest

import spectile
from spectile.formats.writing import write_spectra

SCRIPT = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def hostile(simulated, tmp_path_factory):
    """Spectra whose names, and one skipped record's id, would be markup or a formula."""
    spectra, path = spectile.read(simulated)[:60], tmp_path_factory.mktemp("report") / "<b>.mgf"
    named = spectra.metadata.with_columns(name=pl.Series([SCRIPT, "=1+1"] * 30))
    write_spectra(
        spectile.Spectra.from_arrays(
            spectra.mz, spectra.intensity, spectra.offsets, spectra.precursor_mz, named
        ),
        path,
    )
    path.write_text(path.read_text() + f"BEGIN IONS\nTITLE=={SCRIPT}\nEND IONS\n")
    return path


@pytest.mark.parametrize(
    ("command", "marks_best"),
    [
        ("search FILE FILE --report --out out/hits.csv", False),
        ("evaluate FILE FILE --similarity auto,jaccard --out out", True),
        ("tune FILE FILE --grid mz_power=0,1 --out out", True),
        ("benchmark FILE --split random --setting subformula_only --out out", True),
    ],
)
def test_a_report_stands_alone_and_keeps_text_as_text(cli, hostile, tmp_path, command, marks_best):
    done = cli(*[hostile if word == "FILE" else word for word in command.split()], cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    page = lxml.html.parse(tmp_path / "out" / "report.html").getroot()
    assert not page.xpath("//script | //b | //*[@href]")
    assert {source[:22] for source in page.xpath("//@src")} == {"data:image/png;base64,"}
    cells = page.xpath("//td/text()")
    assert f"={SCRIPT}" in cells
    assert "it has no peaks" in cells
    assert any(f"spectile={spectile.__version__}" in cell for cell in cells)
    assert bool(page.find_class("best")) == marks_best
