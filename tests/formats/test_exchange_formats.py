"""JCAMP-DX and mzSpecLib."""

import pytest

from spectile import InputError
from tests.support.spectra_cases import read_content

JCAMP = """\
##TITLE= Two solvents
##JCAMP-DX= 5.00
##DATA TYPE= LINK
##BLOCKS= 3
##TITLE= Toluene  $$ a comment
##DATA TYPE= MASS SPECTRUM
##MOLFORM= C7 H8
##.IONIZATION MODE= EI+
##$RETENTION INDEX= 763
##YFACTOR= 0.5
##NPOINTS= 3
##PEAK TABLE= (XY..XY)
39,1000 91,9999
92, 7000;
##END=
##TITLE= Toluene in the infrared
##DATA TYPE= INFRARED SPECTRUM
##XYDATA= (X++(Y..Y))
450.0 1 2 3
##END=
##TITLE= A run
##DATA TYPE= MASS SPECTRUM
##NTUPLES= MASS SPECTRUM
##UNITS= M/Z, RELATIVE ABUNDANCE, SECONDS
##PAGE= T=10
##NPOINTS= 2
##DATA TABLE= (XY..XY), PEAKS
50.0, 10.0; 51.0, 11.0
##PAGE= T=12.5
##NPOINTS= 1
##DATA TABLE= (XY..XY), PEAKS
78 5
##END NTUPLES= MASS SPECTRUM
##END=
##END=
"""

MZSPECLIB = """\
<mzSpecLib>
MS:1003186|library format version=1.0
<AttributeSet Spectrum=all>
MS:1000465|scan polarity=MS:1000130|positive scan
<AttributeSet Spectrum=false>
MS:1003072|spectrum origin type=MS:1003192|decoy spectrum
<Spectrum=7>
MS:1003061|library spectrum name=Caffeine
MS:1003208|experimental precursor monoisotopic m/z=195.0877
[1]MS:1000894|retention time=2.5
[1]UO:0000000|unit=UO:0000031|minute
[2]MS:1000045|collision energy=40
[2]UO:0000000|unit=UO:0000266|electronvolt
[3]MS:1003275|other attribute name=Shelf
[3]MS:1003276|other attribute value=4
MS:1003059|number of peaks=2
<Analyte=1>
MS:1000868|SMILES formula=CN1C=NC2=C1C(=O)N(C)C(=O)N2C
MS:1002813|adduct ion formula=[M+H]+
<Interpretation=1>
MS:1002357|PSM-level probability=0.9
<Peaks>
110.0713\t20.5\tf{C5H8N3}/0.3ppm\t0.9
138.0662\t100\t?

<Spectrum=8>
MS:1003212|library attribute set name=false
<Peaks>
50\t1

<Spectrum=9>
MS:1000465|scan polarity=MS:1000129|negative scan
MS:1000744|selected ion m/z=137.0244
MS:1003059|number of peaks=2
<Peaks>
65.04\t3
93.0346\t100
"""


def test_jcamp_blocks_and_pages(tmp_path):
    reading = read_content(tmp_path, JCAMP)
    spectra = reading.spectra
    assert spectra.peaks(0).tolist() == [[39, 500], [91, 4999.5], [92, 3500]]
    assert spectra.sizes.tolist() == [3, 2, 1]
    columns = "name", "formula", "ionization", "retention_index", "retention_time"
    assert spectra.metadata.select(columns).rows() == [
        ("Toluene", "C7H8", "EI", 763, None),
        ("A run", None, None, None, 10),
        ("A run", None, None, None, 12.5),
    ]
    assert "not a mass spectrum" in reading.skipped["reason"].item()


def test_decimal_commas_in_jcamp_make_no_peaks(tmp_path):
    text = "##TITLE=x\n##JCAMP-DX=4.24\n##NPOINTS=1\n##PEAK TABLE=(XY..XY)\n39,5 10,5\n##END="
    with pytest.raises(InputError, match="declares 1 peaks but holds 2"):
        read_content(tmp_path, text)


def test_mzspeclib_spectra_have_their_sets_units_and_analyte(tmp_path):
    reading = read_content(tmp_path, MZSPECLIB)
    assert reading.spectra.peaks(0).tolist() == [[110.0713, 20.5], [138.0662, 100]]
    assert reading.spectra.precursor_mz.tolist() == [195.0877, 137.0244]
    assert reading.spectra.metadata.row(0, named=True) == {
        "id": "7",
        "name": "Caffeine",
        "polarity": "positive",
        "adduct": "[M+H]+",
        "smiles": "CN1C=NC2=C1C(=O)N(C)C(=O)N2C",
        "retention_time": 150,
        "collision_energy": 40,
        "shelf": "4",
    }
    assert reading.spectra.metadata["polarity"][1] == "negative"
    assert "decoy" in reading.skipped["reason"].item()


@pytest.mark.parametrize(("text", "last"), [(JCAMP, "78 5"), (MZSPECLIB, "93.0346")])
def test_a_cut_is_noted(tmp_path, text, last):
    whole, cut = read_content(tmp_path, text), read_content(tmp_path, text[: text.index(last)])
    assert len(cut.spectra) == len(whole.spectra) - 1
    assert "cut off" in cut.notes[0]
