"""mzML, mzXML, netCDF, JSON and pickles, and damage to files of every format."""

import base64
import contextlib
import io
import json
import pickle
import zlib

import numpy as np
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import netcdf_file

from spectile import InputError
from spectile.formats import files
from spectile.formats.readers import json_records
from spectile.formats.readers.packed_arrays import mzml_array
from spectile.formats.reading import read_files
from tests.formats.test_exchange_formats import JCAMP, MZSPECLIB
from tests.formats.test_text_formats import MASSBANK, SIRIUS
from tests.support.spectra_cases import TEXTS, TWO, assert_same, read_content

MZ, INTENSITY = np.array([110.0713, 138.0662, 150.5, 195.0877]), np.array([20.0, 100, 7, 55])


def term(number, value="", unit=""):
    return f'<cvParam accession="MS:{number}" value="{value}" unitAccession="{unit}"/>'


def array(data, *numbers):
    binary = base64.b64encode(data).decode()
    return (
        f"<binaryDataArray>{''.join(map(term, numbers))}<binary>{binary}</binary></binaryDataArray>"
    )


def mzml(*mz_arrays):
    spectra = "".join(
        f'<spectrum id="scan={number}" defaultArrayLength="4"><referenceableParamGroupRef ref="g"/>'
        f"{term(1000016, 1.5, 'UO:0000031')}{term(1000744, 195.0877)}{mz}"
        f"{array(INTENSITY.astype('<f4').tobytes(), 1000515, 1000521)}</spectrum>\n"
        for number, mz in enumerate(mz_arrays, 1)
    )
    group = f'<referenceableParamGroup id="g">{term(1000129)}{term(1000511, 2)}'
    return f"<mzML>{group}</referenceableParamGroup>\n{spectra}</mzML>"


def shuffled(values):
    return values.view(np.uint8).reshape(len(values), -1).T.tobytes()


LINEAR = bytes.fromhex(
    "412e848000000000048e8f0618b93a08a47e8211c21aae10"
)  # MZ as pynumpress packs it
DICTIONARY = np.array([48, 4], "<u8").tobytes() + shuffled(MZ[::-1].copy()) + bytes([3, 2, 1, 0])
DELTA = np.array([*MZ[:2], *(MZ[0] + np.diff(MZ)[1:])])
SECOND_DELTA = np.array([*MZ[:2], *(MZ[1] + np.diff(MZ, 2))])
PACKINGS = [
    array(MZ.tobytes(), 1000514, 1000523),
    array(zlib.compress(MZ.tobytes()), 1000514, 1000523, 1000574),
    array(LINEAR, 1000514, 1002312),
    array(zlib.compress(LINEAR), 1000514, 1000521, 1002746),
    array(zlib.compress(LINEAR), 1000514, 1002312, 1000574),
    array(zlib.compress(DELTA.tobytes()), 1000514, 1000523, 1003089),
    array(zlib.compress(SECOND_DELTA.tobytes()), 1000514, 1000523, 1003090),
    array(zstandard.compress(MZ.tobytes()), 1000514, 1000523, 1003780),
    array(zstandard.compress(shuffled(MZ)), 1000514, 1000523, 1003781),
    array(zstandard.compress(DICTIONARY), 1000514, 1000523, 1003782),
    array(zstandard.compress(LINEAR), 1000514, 1003783),
]


def test_mzml_in_every_packing(tmp_path):
    spectra = read_content(tmp_path, mzml(*PACKINGS)).spectra
    assert spectra.mz == pytest.approx(np.tile(MZ, len(PACKINGS)), abs=1e-6)
    assert spectra.intensity.tolist() == INTENSITY.tolist() * len(PACKINGS)
    assert spectra.metadata.row(3) == ("scan=4", "negative", 90, 2)


@pytest.mark.parametrize(
    ("method", "accession", "scale"),
    [("pic", "MS:1002313", ()), ("linear", "MS:1002312", (0.25,)), ("slof", "MS:1002314", (3e3,))],
)
@given(numbers=st.lists(st.integers(0, 2**31 - 2), min_size=2, max_size=30))
@settings(max_examples=60)
def test_numpress_agrees_with_pynumpress(method, accession, scale, numbers):
    pynumpress = pytest.importorskip("pynumpress")
    packed = getattr(pynumpress, f"encode_{method}")(np.array(numbers, float), *scale)
    expected = getattr(pynumpress, f"decode_{method}")(np.array(packed, np.uint8))
    found = mzml_array(base64.b64encode(bytes(packed)).decode(), {accession: {}}, str(len(numbers)))
    assert found == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize(
    ("damaged", "reason"),
    [
        (array(LINEAR[:-1], 1000514, 1002312), "damaged"),
        (array(zlib.compress(MZ.tobytes())[:-5], 1000514, 1000523, 1000574), "damaged"),
        (array(MZ[:3].tobytes(), 1000514, 1000523), "declares 4"),
        (array(zlib.compress(bytes(40 << 20), 1), 1000514, 1000523, 1000574), "limit"),
        (array(zstandard.compress(MZ.tobytes())[:-5], 1000514, 1000523, 1003780), "damaged"),
        (array(zstandard.compress(bytes(40 << 20), 1), 1000514, 1000523, 1003780), "limit"),
        (array(zstandard.compress(DICTIONARY[:-1] + b"\4"), 1000514, 1000523, 1003782), "damaged"),
        (PACKINGS[0] + term(1000804), "not a mass spectrum"),
    ],
    ids=["numpress", "zlib", "short", "bomb", "zstd", "zstd bomb", "dictionary", "light"],
)
def test_a_damaged_scan_costs_only_itself(tmp_path, damaged, reason):
    reading = read_content(tmp_path, mzml(damaged, PACKINGS[0]))
    assert reading.spectra.metadata["id"].to_list() == ["scan=2"]
    assert reason in reading.skipped["reason"][0]


def test_a_scan_has_the_fields_of_its_own_analyser(tmp_path):
    def configuration(name, analyser):
        return (
            f'<instrumentConfiguration id="{name}"><cvParam accession="MS:1000449" name="LTQ '
            'Orbitrap"/><cvParam accession="MS:1000529" name="instrument serial number" value="7"/>'
            f'<componentList><source>{term(1000073)}</source><analyzer><cvParam accession="MS:1" '
            f'name="{analyser}"/></analyzer></componentList></instrumentConfiguration>'
        )

    header = configuration("trap", "ion trap") + configuration("FT", "orbitrap")
    text = mzml(PACKINGS[0], '<scan instrumentConfigurationRef="trap"/>' + PACKINGS[0])
    text = text.replace("\n", f'{header}<run defaultInstrumentConfigurationRef="FT">', 1)
    spectra = read_content(tmp_path, text.replace("</mzML>", "</run></mzML>")).spectra
    assert spectra.metadata.select("instrument", "mass_analyzer", "ionization").rows() == [
        ("LTQ Orbitrap", "orbitrap", "ESI"),
        ("LTQ Orbitrap", "ion trap", "ESI"),
    ]


def test_xml_that_is_cut_off_says_so(tmp_path):
    reading = read_content(tmp_path, mzml(*PACKINGS)[:-100])
    assert len(reading.spectra) == len(PACKINGS) - 1
    assert "cut off" in reading.notes[0]


def test_xml_entities_are_refused(tmp_path):
    text = '<!DOCTYPE mzML [<!ENTITY e "text">]>' + mzml(PACKINGS[0]).replace("scan=1", "&e;")
    with pytest.raises(InputError, match="entities"):
        read_content(tmp_path, text)


PAIRS = base64.b64encode(np.column_stack((MZ, INTENSITY)).astype(">f8").tobytes()).decode()
MZXML = f"""<mzXML><msRun><scan num="1" msLevel="1" peaksCount="4" retentionTime="PT2.5S">
<peaks precision="64">{PAIRS}</peaks>
<scan num="2" msLevel="2" polarity="-" peaksCount="4" retentionTime="PT1M30S">
<precursorMz precursorCharge="2">195.0877</precursorMz><peaks precision="64">{PAIRS}</peaks>
</scan></scan></msRun></mzXML>"""


def test_nested_mzxml_scans_keep_their_order(tmp_path):
    spectra = read_content(tmp_path, MZXML).spectra
    rows = spectra.metadata.select("id", "ms_level", "charge", "retention_time").rows()
    assert rows == [("1", 1, None, 2.5), ("2", 2, -2, 90)]
    assert spectra.mz.tolist() == MZ.tolist() * 2


def test_mzxml_agrees_with_pyteomics(shared):
    from pyteomics import mzxml

    path = shared / "formats" / "msconvert.mzXML"
    with mzxml.read(str(path)) as scans:
        expected = np.concatenate([scan["intensity array"] for scan in scans])
    assert np.array_equal(read_files(path).spectra.intensity, expected)


def andi():
    stream = io.BytesIO()
    data = netcdf_file(stream, "w")
    data.test_ionization_mode = "Electron Impact"
    data.createDimension("point", 4)
    data.createDimension("scan", 2)
    data.createVariable("mass_values", "i", ["point"])[:] = [860, 1140, 820, 1460]
    data.variables["mass_values"].scale_factor = 0.05
    data.createVariable("intensity_values", "f", ["point"])[:] = INTENSITY
    data.createVariable("scan_index", "i", ["scan"])[:] = [0, 2]
    data.createVariable("scan_acquisition_time", "d", ["scan"])[:] = [5.25, 5.5]
    data.flush()
    return stream.getvalue()


def test_andi_masses_are_scaled_and_the_last_scan_runs_to_the_end(tmp_path):
    spectra = read_content(tmp_path, andi()).spectra
    assert spectra.peaks(1) == pytest.approx(np.array([[41, 7], [73, 55]]))
    assert spectra.metadata.select("retention_time", "ionization").row(1) == (5.5, "EI")


def entries(style):
    for row, (name, compound, *_) in enumerate(TWO.metadata.rows()):
        peaks, precursor = TWO.peaks(row).tolist(), TWO.precursor_mz[row]
        flat = {"spectrum_id": name, "Compound_Name": compound, "Charge": "1", "Smiles": "N/A"}
        yield {
            "gnps": flat | {"Precursor_MZ": str(precursor), "peaks_json": json.dumps(peaks)},
            "matchms": flat | {"precursor_mz": precursor, "peaks_json": peaks},
            "mona": {
                "id": name,
                "compound": [{"names": [{"name": compound}]}],
                "metaData": [
                    {"name": "precursor m/z", "value": precursor},
                    {"name": "charge", "value": 1},
                ],
                "spectrum": " ".join(f"{mz}:{height}" for mz, height in peaks),
            },
        }[style]


@pytest.mark.parametrize("style", ["gnps", "matchms", "mona"])
def test_json_as_an_array_or_a_record_a_line(tmp_path, monkeypatch, style):
    monkeypatch.setattr(json_records, "text_pieces", lambda path: files.text_pieces(path, 16))
    records = list(entries(style))
    for text in (json.dumps(records, indent=1), "\n".join(map(json.dumps, records))):
        reading = read_content(tmp_path, text)
        assert_same(reading.spectra, TWO)
        assert reading.messages() == []
    assert "cut off" in read_content(tmp_path, json.dumps(records)[:-9]).notes[0]


@pytest.mark.parametrize("indent", [None, 2])
def test_a_broken_json_record_costs_only_itself(tmp_path, indent):
    text = "[\n" + ",\n".join(json.dumps(entry, indent=indent) for entry in entries("mona")) + "]"
    reading = read_content(tmp_path, text.replace('"a"', "a"))
    assert_same(reading.spectra, TWO[1])
    assert "not valid JSON" in reading.skipped["reason"].item()


RECORD = {
    "id_": "x1.pkl",
    "peaks": [{"mz": 138.0662, "intensity_norm": 100}, {"mz": 110.0713, "intensity_norm": 20}],
    "precursor_MZ_final": 195.0877,
    "formula": "C8H10N4O2",
    "formula_corrected": "C8H11N4O2",
}


def test_pickled_records(tmp_path):
    reading = read_content(tmp_path, pickle.dumps([RECORD, {"id_": "x2"}]))
    assert reading.spectra.metadata.row(0) == ("x1", "C8H10N4O2", "C8H11N4O2")
    assert reading.spectra.peaks(0).tolist() == [[110.0713, 20], [138.0662, 100]]
    assert reading.skipped["id"].to_list() == ["x2"]


def test_a_pickle_cannot_run_code(tmp_path):
    class Opener:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    with pytest.raises(InputError, match="only plain containers"):
        read_content(tmp_path, pickle.dumps([RECORD, Opener()]))
    assert not (tmp_path / "made").exists()


_TEXTS = [*TEXTS.values(), MASSBANK, SIRIUS, mzml(*PACKINGS), MZXML, JCAMP, MZSPECLIB]
_TEXTS += [json.dumps(list(entries(style))) for style in ("gnps", "mona")]
SAMPLES = [*(text.encode() for text in _TEXTS), andi(), pickle.dumps([RECORD])]
INSERTS = st.sampled_from([bytes([letter]) for letter in b'\n\t ,;:="-e0>#[{']) | st.binary(
    max_size=3
)
EDITS = st.lists(
    st.tuples(st.integers(0, 9999), st.integers(0, 40), INSERTS), min_size=1, max_size=3
)


@pytest.mark.parametrize("sample", SAMPLES, ids=range(len(SAMPLES)))
@given(edits=EDITS)
@settings(max_examples=40)
def test_a_mutated_file_gives_spectra_or_our_error(tmp_path_factory, sample, edits):
    for place, removed, inserted in edits:
        place %= len(sample) + 1
        sample = sample[:place] + inserted + sample[place + removed :]
    with contextlib.suppress(InputError):
        spectra = read_content(tmp_path_factory.getbasetemp(), sample).spectra
        assert spectra.sizes.all()
        assert np.isfinite(spectra.mz + spectra.intensity).all()
        assert not spectra.metadata["id"].has_nulls()
