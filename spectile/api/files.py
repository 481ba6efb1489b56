"""Writing spectra."""

from typing import Any

from spectile.errors import InputError
from spectile.formats.outputs import AnyPath, as_paths, refuse_overwrite
from spectile.formats.reading import read, read_source
from spectile.formats.writing import output_format, write_spectra
from spectile.matching.library import Library


def write(spectra: Any, path: AnyPath, *, overwrite: bool = False) -> None:
    """Write spectra as .mgf, .msp, .tsv or .csv (with or without .gz), .parquet or .zarr.

    The file appears whole or not at all. One that exists is replaced only with `overwrite`, and
    never if the spectra are being read from it.
    """
    [target] = as_paths(path)
    output_format(target)
    reading = read_source(spectra.spectra if isinstance(spectra, Library) else spectra)
    refuse_overwrite([target], reading.paths)
    if target.exists() and not overwrite:
        raise InputError(f"{target} exists. Give overwrite=True to replace it.")
    write_spectra(read(reading), target)
