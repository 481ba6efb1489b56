import numpy as np
import polars as pl
import pytest

import spectile
from spectile import Spectra
from spectile.chemistry.markers import ALKANE, FAME, marker_named, marker_of_peaks
from spectile.errors import InputError
from spectile.formats.ladders import read_ladder
from spectile.formats.writing import write_spectra
from spectile.spectra.retention import raw_run_note, retention_indices, with_indices

pytestmark = pytest.mark.filterwarnings("ignore:.*of the records")


def timed(times, column="retention_time"):
    """In seconds, or with no unit under `rt`."""
    values = times if column == "retention_time" else [time and str(time) for time in times]
    return Spectra.from_peaks([[(57, 1)]] * len(times), metadata=pl.DataFrame({column: values}))


def ladder_of(folder, text):
    (folder / "ladder.csv").write_text(text)
    return read_ladder(folder / "ladder.csv")


def alkane(carbons):
    alkyls = [(14 * n + 1, 999 * 0.6 ** abs(n - 4)) for n in range(3, carbons - 1)]
    isotopes = [(mz + 1, 0.1 * height) for mz, height in alkyls]
    return [*alkyls, *isotopes, (14 * carbons + 2, 20), (207, 5), (281, 1)]


def test_the_indices_of_riassigner(shared):
    spectra = spectile.read(shared / "gcms" / "recetox-deconvolved-ri.msp")
    ladder = read_ladder(shared / "gcms" / "recetox-alkanes.csv")
    indexed = with_indices(spectra, ladder)
    outside = indexed.spectra.column("outside_ladder")
    close = abs(retention_indices(indexed.spectra) - retention_indices(spectra)) < 0.01
    assert close.sum() == 50
    assert outside.filter(~close).to_list() == ["before"]
    assert (outside == "after").sum() == (retention_indices(spectra) > 4000).sum() > 0
    assert "times are in seconds and the ladder's in minutes" in indexed.finding
    assert ladder.index_at(np.array([383.25, 688.11]) / 60).round(2).tolist() == [2436.11, 4135.45]


def test_a_ladder_of_fame_spectra_gives_the_indices_of_its_library(shared):
    ladder = read_ladder(shared / "gcms" / "pnnl-fames.msl")
    assert (ladder.scale, len(ladder.indices)) == (FAME, 13)
    library = spectile.read(shared / "gcms" / "pnnl-library.msp.gz")
    ours = retention_indices(with_indices(library, ladder).spectra)
    assert np.nanmedian(abs(ours - retention_indices(library))) < 3


def test_peaks_alone_never_give_a_wrong_carbon_number(shared):
    for file, series, least in (
        ("nist/alkanes-library.msp", ALKANE, 30),
        ("gcms/pnnl-fames.msl", FAME, 11),
    ):
        spectra = spectile.read(shared / file)
        carbons = spectra.column("formula").fill_null(spectra.column("form")).str.extract(r"C(\d+)")
        is_straight = [marker_named(name) is not None for name in spectra.column("name")]
        true = carbons.cast(int) - (series == FAME)
        found = [
            (marker_of_peaks(spectra.peaks(row)), true[row])
            for row in np.flatnonzero(is_straight).tolist()
        ]
        assert all(marker == (series, count) for marker, count in found if marker)
        assert sum(marker is not None for marker, _ in found) >= least


def test_unnamed_spectra_of_a_ladder_are_recognised(tmp_path):
    peaks = [alkane(10), [(73, 999), (147, 300)], alkane(12), alkane(14)]
    peaks.append([(mz, height / 9) for mz, height in alkane(14)])
    about = pl.DataFrame({"name": [f"C{n:03}" for n in range(20, 25)]})
    about = about.with_columns(retention_time=pl.Series([300.0, 350, 420, 530, 533]))
    write_spectra(Spectra.from_peaks(peaks, metadata=about), tmp_path / "ladder.msp")
    ladder = read_ladder(tmp_path / "ladder.msp")
    assert ladder.indices.tolist() == [1000, 1200, 1400]
    assert ladder.times.values.tolist() == [300, 420, 530]


@pytest.mark.parametrize(
    "text",
    [
        "Carbon_Number,RT\n10,5\n12,7.5\n",
        "Num\tRT(min)\n12\t7.5\n10\t5\n",
        "Our alkanes, May\n\nALKANE;Retention Time [min]\nn-Decane;5,0\n;\nDodecane;7,5\nC14;\n",
        "name,rt (s)\nC10,300\nC12,450\nC12,450\n",
        "RT,RI\n5 min,1000\n7.5 min,1200\n",
        "compound,time\nmethyl caprate,300\nLauric acid methyl ester,450\n",
    ],
)
@pytest.mark.parametrize(
    "queries", [timed([330.0, 420.0]), timed([5.5, 7], "rt"), timed([330, 420], "rt")]
)
def test_a_table_as_people_write_it(tmp_path, text, queries):
    indexed = with_indices(queries, ladder_of(tmp_path, text))
    np.testing.assert_allclose(retention_indices(indexed.spectra), [1040, 1160])
    assert not indexed.cautions


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("10,5\n12,7.5\n", "header row (with|names) a retention time"),
        ("C,RT\n10,5\n", "at least two"),
        ("C,RT\n10,5\n11,8\n12,7.5\n", "line 3 has index 1100 at time 8, but line 4"),
        ("C,RT\n10,5\n10,6\n12,7.5\n", "listed once"),
        ("C,RT\n10,5,2\n12,7,5\n", "line 2: it has more cells"),
        ("C,RT\n10,5\n12,7:30\n", "line 3: '7:30' is no retention time"),
        ("name,RT\ndecane,5\ncaffeine,7\n", "line 3: 'caffeine' is no carbon number"),
        ("name,RT\ndecane,5\nmethyl laurate,7\n", "mixes alkanes and FAMEs"),
        ("C,RT (min)\n10,5\n12,450 s\n", "both minutes and seconds"),
    ],
)
def test_a_bad_table_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        ladder_of(tmp_path, text)


def test_units_that_the_data_cannot_settle_are_refused(tmp_path):
    wide = ladder_of(tmp_path, "C,RT\n7,1.5\n40,310\n")
    with pytest.raises(InputError, match="fits both minutes and seconds"):
        with_indices(timed([3, 4, 5], "rt"), wide)
    in_minutes = ladder_of(tmp_path, "C,RT (min)\n10,5\n20,20\n")
    with pytest.raises(InputError, match=r"from 6 to 18 \(seconds\).*far outside"):
        with_indices(timed([6.0, 18.0]), in_minutes)
    with pytest.raises(InputError, match="No spectrum has a retention time"):
        with_indices(Spectra.from_peaks([[(57, 1)]]), in_minutes)


def test_what_elutes_outside_the_ladder_is_flagged(tmp_path):
    ladder = ladder_of(tmp_path, "C,RT (min)\n10,5.1\n11,6.1\n12,8.1\n")
    indexed = with_indices(timed([246.0, 306.0, 486.0, 546.0, None]), ladder)
    assert indexed.spectra.column("retention_index").to_list() == [900, 1000, 1200, 1250, None]
    flags = indexed.spectra.column("outside_ladder").to_list()
    assert flags == ["before", None, None, "after", None]
    assert len(indexed.cautions) == 2


@pytest.mark.parametrize(
    ("name", "marker"),
    [
        ("n-Tetratriacontane", (ALKANE, 34)),
        ("Heneicosane", (ALKANE, 21)),
        ("Alkane C17", (ALKANE, 17)),
        ("nC9", ("", 9)),
        ("[C24] Methyl Linocerate [24.603]", (FAME, 24)),
        ("Hexadecanoic acid, methyl ester", (FAME, 16)),
        ("C18:0", (FAME, 18)),
        ("C18:1", None),
        ("2-methylundecane", None),
        ("cyclohexane", None),
    ],
)
def test_names_of_markers(name, marker):
    assert marker_named(name) == marker


def test_each_phase_has_its_index(shared):
    spectra = spectile.read(shared / "cases" / "45_nist_forms.msp")
    found = [retention_indices(spectra, phase)[0] for phase in (None, "stdnp", "stdpolar")]
    assert found == [763, 755, 1042]


def test_a_raw_run_is_told_from_deconvolved_spectra(shared):
    raw = spectile.read(shared / "formats" / "agilent_gcms.cdf")
    assert "Deconvolve the run first with AMDIS" in raw_run_note(raw)
    compounds = spectile.read(shared / "gcms" / "recetox-deconvolved-rt.msp.gz")
    in_time = compounds[np.argsort(compounds.column("retentiontime").cast(float).to_numpy())]
    assert raw_run_note(compounds) is raw_run_note(in_time) is None
