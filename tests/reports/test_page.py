from pathlib import Path

import lxml.html
import polars as pl

from spectile.remarks import Remarks
from spectile.reports.page import Report
from spectile.reports.sections import Picture, Row, Section
from spectile.reports.tables import Column, Table

MARKUP = '"><script>alert(1)</script>'


def test_every_part_keeps_text_as_text():
    drawing = Picture.svg("<svg/>", MARKUP)
    table = Table(MARKUP, [MARKUP], [[MARKUP]], meanings={MARKUP: MARKUP}, caption=MARKUP)
    table.pictures[0, 0] = drawing
    parts = [Section(MARKUP, [Section(MARKUP, [MARKUP, Row([drawing, table])], folded=True)])]
    page = lxml.html.fromstring(Report({"flow": MARKUP}, parts, [MARKUP], [MARKUP]).html())
    assert not page.xpath("//script")
    for place in ("h2", "h3", "h4", "th", "td", "dt", "dd", "li", "p", "figcaption"):
        assert MARKUP in page.xpath(f"//{place}/text()"), place
    assert page.xpath("//img/@alt") == [MARKUP, MARKUP]


def test_a_table_of_a_frame_formats_and_explains_the_columns_that_it_has():
    frame = pl.DataFrame({"p": [0.256, None], "name": ["a", "b"], "other": [1, 2]})
    columns = [Column("name", "Its name."), Column("absent", ""), Column("p", "Odds.", "P", ".0%")]
    table = Table.of("", frame, columns)
    assert (table.header, table.rows) == (["name", "P"], [["a", "26%"], ["b", ""]])
    assert table.meanings == {"name": "Its name.", "P": "Odds."}
    assert [table.holds_words(0), table.holds_words(1)] == [True, False]


def test_inputs_are_shown_by_name_and_namesakes_stay_distinct(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    typed = ["secret client/pos/a.mgf", "secret client/neg/a.mgf", "../secret/lib.msp"]
    paths = [Path(path).absolute() for path in typed]
    record = {
        "flow": "search",
        "queries": [str(path) for path in paths[:2]],
        "library": [str(paths[2])],
        "method": {"model": str(tmp_path / "secret" / "model.pt")},
        "store": str(tmp_path / "store.zarr"),
    }
    skipped = Remarks.skipping(typed[0], ["7"], "it has no peaks").skipped
    page = Report(record, [], [], [f"{typed[2]} is old."], skipped, paths).html()
    assert "secret" not in page
    assert tmp_path.name not in page
    assert "Queries: pos/a.mgf, neg/a.mgf. Library: lib.msp." in page
    assert "model=model.pt" in page
