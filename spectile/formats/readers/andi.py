"""ANDI-MS: the netCDF export of GC-MS instruments."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import netcdf_file

from spectile.arrays import Floats
from spectile.errors import InputError
from spectile.formats.files import read_bytes
from spectile.formats.readers.records import Record, Records, batches

_ATTRIBUTES = {"test_ionization_mode": "ionization", "test_ionization_polarity": "polarity"}
_NEEDED = ("mass_values", "intensity_values", "scan_index")


def read(path: Path) -> Iterator[Records]:
    """A spectrum for each scan."""
    content = io.BytesIO(read_bytes(path))
    try:
        with netcdf_file(content, mmap=False) as data:
            wanted = data.variables.keys() & {*_NEEDED, "scan_acquisition_time"}
            arrays = {name: _values(data.variables[name]) for name in wanted}
            shared = {
                key: getattr(data, a, b"").decode("latin-1") for a, key in _ATTRIBUTES.items()
            }
            if getattr(data, "experiment_type", b"").lower().startswith(b"continuum"):
                shared["peak_type"] = "profile"
    # SciPy has no error of its own for a bad file.
    except Exception as error:
        raise InputError(f"{path} is cut off or damaged, or is not classic netCDF.") from error
    if not arrays.keys() >= set(_NEEDED):
        raise InputError(f"{path} holds no spectra, only a chromatogram. Export the MS data.")
    mz, intensity, starts = (arrays[name] for name in _NEEDED)
    times = arrays.get("scan_acquisition_time", ())
    bounds = np.append(starts, len(mz))
    if len(mz) != len(intensity) or bounds[0] < 0 or not (np.diff(bounds) >= 0).all():
        raise InputError(f"{path} is cut off or damaged: its scan index does not fit its peaks.")

    def scan(index: int) -> Record:
        span = slice(int(bounds[index]), int(bounds[index + 1]))
        time = times[index] if len(times) == len(starts) else None
        fields = shared | {"ms_level": 1, "retention_time": time}
        return Record(f"scan {index + 1}", fields, mz[span], intensity[span])

    return batches(path, map(scan, range(len(starts))))


def _values(variable: Any) -> Floats:
    scale, offset = getattr(variable, "scale_factor", 1), getattr(variable, "add_offset", 0)
    with np.errstate(all="ignore"):
        return np.asarray(np.ravel(variable.data).astype(np.float64) * float(scale) + float(offset))
