"""Spectra and files for the tests of the formats."""

import numpy as np
import polars as pl
from numpy.testing import assert_array_equal
from polars.testing import assert_frame_equal

from spectile import Spectra
from spectile.formats.reading import read_files

MGF = """\
BEGIN IONS
TITLE=a
NAME=Café acid
PEPMASS=195.0877
CHARGE=1+
110.0713 20.5
138.0662 100
END IONS

BEGIN IONS
TITLE=b
NAME=theobromine
PEPMASS=181.072
CHARGE=1+
124.0505 7.25
138.0661 30
END IONS
"""

MSP = """\
Name: Café acid
DB#: a
PrecursorMZ: 195.0877
Charge: 1
Num Peaks: 2
110.0713 20.5
138.0662 100

Name: theobromine
DB#: b
PrecursorMZ: 181.072
Charge: 1
Num Peaks: 2
124.0505 7.25
138.0661 30
"""

SPECTRUM_ROWS = """\
identifier\tname\tmzs\tintensities\tprecursor_mz\tcharge
a\tCafé acid\t110.0713,138.0662\t20.5,100\t195.0877\t1
b\ttheobromine\t124.0505,138.0661\t7.25,30\t181.072\t1
"""

PEAK_ROWS = """\
id\tname\tmz_ratio\tintensity\tprecursor_ion_mz\tcharge
a\tCafé acid\t110.0713\t20.5\t195.0877\t1
a\tCafé acid\t138.0662\t100\t195.0877\t1
b\ttheobromine\t124.0505\t7.25\t181.072\t1
b\ttheobromine\t138.0661\t30\t181.072\t1
"""

TEXTS = {"mgf": MGF, "msp": MSP, "spectrum rows": SPECTRUM_ROWS, "peak rows": PEAK_ROWS}

# What each of the texts holds.
TWO = Spectra.from_peaks(
    [[(110.0713, 20.5), (138.0662, 100)], [(124.0505, 7.25), (138.0661, 30)]],
    [195.0877, 181.072],
    pl.DataFrame(
        {
            "id": ["a", "b"],
            "name": ["Café acid", "theobromine"],
            "charge": [1, 1],
        }
    ),
)


def read_content(folder, content, name="spectra.txt"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_files(path)


def assert_same(found, expected):
    for name in ("mz", "intensity", "offsets", "precursor_mz"):
        assert_array_equal(getattr(found, name), getattr(expected, name))
    assert_frame_equal(
        found.metadata, expected.metadata, check_column_order=False, check_exact=True
    )


def many_spectra(count):
    random = np.random.default_rng(0)
    peaks = [random.uniform(50, 500, (size, 2)) for size in random.integers(1, 30, count)]
    names = pl.DataFrame({"name": [f"compound {row}" for row in range(count)]})
    return Spectra.from_peaks(peaks, random.uniform(100, 900, count), names)
