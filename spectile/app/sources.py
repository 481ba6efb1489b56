"""Spectra that a visitor gave: uploaded, pasted or simulated; or the server's library."""

import re
from bisect import bisect_left
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from spectile.app.uploads import Upload
from spectile.errors import InputError
from spectile.evaluation.simulation import COLLISION_ENERGIES, simulate_spectra
from spectile.formats.reading import Reading, read_files
from spectile.formats.writing import write_spectra
from spectile.matching.library import Library
from spectile.parameters import checked, positive
from spectile.remarks import Remarks
from spectile.spectra import Spectra

if TYPE_CHECKING:
    from spectile.prediction.predictor import Predictor

EXAMPLE_COMPOUNDS = 150
# The name under which pasted text is read, by what shows it to be a whole record.
_RECORDS = {
    "pasted.mgf": r"(?im)^\s*BEGIN IONS",
    "pasted.txt": r"(?m)^PK\$PEAK",
    "pasted.msp": r"(?im)^\s*Num ?Peaks\s*:",
}


@dataclass(frozen=True, eq=False)
class Source:
    """Fragment spectra, ready to be a verb's queries or its library."""

    spectra: Reading | Library
    names: list[str]  # of its files, as a command would name them
    content: bytes = b""  # the file itself, if the app made it
    _predictors: "list[Predictor]" = field(default_factory=list)
    _fitting: Lock = field(default_factory=Lock)

    @cached_property
    def library(self) -> Library:
        """These spectra as a library, which keeps what searches prepare."""
        return self.spectra if isinstance(self.spectra, Library) else Library(self.spectra)

    @property
    def title(self) -> str:
        if len(self.names) > 2:
            return f"{len(self.names):,} files"
        return " and ".join(Path(name).name for name in self.names)

    @property
    def has_predictor(self) -> bool:
        return bool(self._predictors)

    def predictor(self) -> "Predictor":
        """Fitted on these spectra once, for every visitor who has them."""
        from spectile.prediction.predictor import Predictor

        with self._fitting:
            if not self._predictors:
                self._predictors.append(Predictor.fit(self.spectra))
        return self._predictors[0]

    def spectrum(self, row: int) -> Spectra:
        return self.library.take(np.array([row]))

    def row_of(self, source_row: int) -> int:
        """The row of a spectrum that a result counts as in its files, MS1 scans included."""

        def as_in_source(row: int) -> int:
            return int(self.library.source_rows(np.array([row]))[0])

        return bisect_left(range(len(self.library)), source_row, key=as_in_source)


def read_upload(upload: Upload) -> Source:
    """The files are deleted as soon as they are read."""
    try:
        reading = read_files(upload.paths).fragment_spectra()
    except InputError as error:
        raise InputError(upload.as_chosen(str(error))) from None
    finally:
        upload.delete()
    chosen = pl.col("file", "reason").map_elements(upload.as_chosen, pl.String)
    skipped, notes = reading.skipped.with_columns(chosen), map(upload.as_chosen, reading.notes)
    remarks, paths = Remarks(tuple(notes), skipped), tuple(map(Path, upload.names))
    return Source(replace(reading, remarks=remarks, paths=paths), upload.names)


def read_pasted(text: str, precursor: str, polarity: str, folder: Path) -> Source:
    """A list of peaks, or whole records, which bring their own precursor and polarity."""
    name = next((name for name, mark in _RECORDS.items() if re.search(mark, text)), None)
    content = f"{text if name else _as_record(text, precursor, polarity)}\n".encode()
    upload = Upload(folder, [name or "pasted.mgf"], 0)
    upload.next_path().write_bytes(content)
    return replace(read_upload(upload), content=content)


def _as_record(peaks: str, precursor: str, polarity: str) -> str:
    """Peaks as an MGF record, without the lines of a heading above them."""
    first = re.search(r"(?m)^\s*[\[(]*\d", peaks)
    if first is None:
        raise InputError("Paste a peak on each line: its m/z, then its intensity.")
    peaks = peaks[first.start() :]
    if re.search(r"\d:\d", peaks):  # 41:12 43:100, as in MS-DIAL's cells
        peaks = re.sub(r"[;,]?\s+|;", "\n", peaks).replace(":", " ")
    elif re.search(r"\d[ \t]+[\d.,]+;", peaks):  # 41 12; 43 100; as in NIST's MS Search
        peaks = peaks.replace(";", "\n")
    lines = ["BEGIN IONS", "TITLE=pasted"]
    if precursor:
        lines.append(f"PEPMASS={checked('The precursor m/z', precursor, positive)}")
    if polarity:
        lines.append(f"IONMODE={checked('polarity', polarity)}")
    return "\n".join([*lines, *filter(None, map(str.strip, peaks.splitlines())), "END IONS"])


@cache
def example(role: str) -> Source:
    """Simulated spectra: the middle energy as the queries, and the others as the library."""
    spectra = simulate_spectra(EXAMPLE_COMPOUNDS)
    is_query = (spectra.metadata["collision_energy"] == COLLISION_ENERGIES[1]).to_numpy()
    if role == "library":
        number = pl.col("inchikey").rle_id() + 1
        spectra = spectra.with_columns(name=pl.format("Simulated compound {}", number))
    with TemporaryDirectory() as folder:
        path = Path(folder, f"simulated-{role}.mgf")
        write_spectra(spectra[is_query == (role == "queries")], path)
        reading = replace(read_files(path).fragment_spectra(), paths=(Path(path.name),))
        return Source(reading, [path.name], path.read_bytes())
