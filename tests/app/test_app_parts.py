"""Filters, ids, pasted peaks and zips, without a browser."""

from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("shiny")

from spectile.app.filters import at_least, filtered
from spectile.app.folders import open_upload
from spectile.app.grid import distinct_ids
from spectile.app.sources import read_pasted
from spectile.app.uploads import Upload
from spectile.errors import InputError

HITS = pl.DataFrame(
    {
        "query_id": ["7", "17", "70", "x"],
        "query_name": ["Caffeine", "caffeine-d9", None, "peak 7"],
        "name": ["theophylline", "caffeine", "Caffeine", "7-methylxanthine"],
        "mz": [195.0877, 120.0444, 120.0381, -7.25],
        "smiles": ["CC", "CC", "CC", "CC"],
    }
)


@pytest.mark.parametrize(
    ("text", "meant", "every"),
    [
        ("7", ["7"], ["7", "x"]),
        ("CAFFEINE", ["7"], ["7", "17", "70"]),
        ("caff", ["7", "17"], ["7", "17", "70"]),
        ("120.04", ["17", "70"], ["17", "70"]),
        ("120,044", ["17"], ["17"]),
        ("195", ["7"], ["7"]),
        ("-7.2", ["x"], ["x"]),
        ("theo 195.09", ["7"], ["7"]),
        ("CC", [], []),
        ("(", [], []),
    ],
)
def test_a_filter_prefers_the_query_that_it_names(text, meant, every):
    found = filtered(HITS, text, HITS.columns)
    assert found.rows["query_id"].to_list() == meant
    assert found.all_rows["query_id"].to_list() == every


@pytest.mark.parametrize(
    ("text", "passing"), [("", 3), ("0,99", 2), (">0.99", 1), (">= 0.99", 2), ("99 %", 2)]
)
def test_a_least_score_is_read_as_people_type_it(text, passing):
    assert pl.DataFrame({"score": [0.5, 0.99, 1]}).filter(at_least("score", text)).height == passing


@given(st.lists(st.text("ab_", max_size=60)))
def test_shortened_ids_stay_apart(ids):
    assert len(set(distinct_ids(ids))) == len(set(ids))


@pytest.mark.parametrize(
    "text",
    [
        "41.5 10\n43 100",
        "m/z\tIntensity\tRelative\r\n41.5\t10\t1.0\r\n\r\n43\t100\t10.0",
        "41,5\t10\n43\t100",
        "41.5,10\n43,100",
        "41.5, 10\n43, 100",
        "41,5;10\n43;100",
        "41.5:10 43:100",
        "41.5 10; 43 100;",
        "Name: x\nPrecursorMZ: 90\nNum Peaks: 2\n41.5 10\n43 100",
        "BEGIN IONS\nPEPMASS=90\n41.5 10\n43 100\nEND IONS",
    ],
)
def test_peaks_are_pasted_as_programs_copy_them(text, tmp_path):
    spectrum = read_pasted(text, "90", "positive", tmp_path).spectrum(0)
    np.testing.assert_array_equal(spectrum.peaks(0), [[41.5, 10], [43, 100]])
    assert spectrum.precursor_mz[0] == 90
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("text", ["caffeine", "41.5\n43", "41.5 10\n43 l00"])
def test_what_is_no_peak_list_is_refused(text, tmp_path):
    with pytest.raises(InputError):
        read_pasted(text, "", "", tmp_path)


def test_a_zip_is_unpacked_only_into_its_own_folder_and_within_the_limit(tmp_path):
    def opened(members):
        upload = Upload(tmp_path, ["run.zip"], 0)
        with ZipFile(upload.next_path(), "w", ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return open_upload(upload, 1)

    record = '{"flow": "tune", "format_version": 1, "versions": {}}'
    run = opened({"../settings.json": record, "../trials.csv": "a\n1", "../b/other.csv": ""})
    assert run.tables == {"trials.csv": run.upload.folder / "trials.csv"}
    assert list(tmp_path.iterdir()) == [run.upload.folder]
    with pytest.raises(InputError, match="more than the limit"):
        opened({"settings.json": record, "trials.csv": bytes(10**6)})
