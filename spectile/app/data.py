"""A visitor's queries and library, which all the pages share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from htmltools import TagChild
from shiny import Session, reactive, ui

from spectile.app.uploads import Receiver, Upload
from spectile.app.widgets import folded, hint, notes, offer, shows, status
from spectile.app.work import Work
from spectile.errors import InputError
from spectile.evaluation.simulation import COLLISION_ENERGIES, simulate_spectra
from spectile.formats.reading import Reading, read_files
from spectile.formats.writing import write_spectra
from spectile.matching.library import Library
from spectile.matching.methods import Pairing
from spectile.remarks import Remarks

ROLES = {"queries": "Queries", "library": "Library"}
EXAMPLE_COMPOUNDS = 150


@dataclass(frozen=True, eq=False)
class Source:
    reading: Reading
    files: list[str]  # as a command would name them
    simulated: bytes = b""  # the file itself, if it is the example

    @cached_property
    def library(self) -> Library:
        """These spectra as a library, which keeps what searches prepare."""
        return Library(self.reading)

    @property
    def argument(self) -> str:
        """For a command that takes one path. Several files are given as their folder."""
        return self.files[0] if len(self.files) == 1 else "FOLDER"


def read_upload(upload: Upload) -> Source:
    """The files are deleted as soon as they are read."""
    try:
        reading = read_files(upload.paths).fragment_spectra()
    except InputError as error:
        raise InputError(upload.as_chosen(str(error))) from None
    finally:
        upload.delete()
    chosen = pl.col("file", "reason").map_elements(upload.as_chosen, pl.String)
    skipped, remarks = reading.skipped.with_columns(chosen), map(upload.as_chosen, reading.notes)
    return Source(
        replace(reading, remarks=Remarks(tuple(remarks), skipped), paths=()), upload.names
    )


@cache
def example(role: str) -> Source:
    """Simulated spectra: the middle energy as the queries, and the others as the library."""
    spectra = simulate_spectra(EXAMPLE_COMPOUNDS)
    is_query = (spectra.metadata["collision_energy"] == COLLISION_ENERGIES[1]).to_numpy()
    with TemporaryDirectory() as folder:
        path = Path(folder, f"simulated-{role}.mgf")
        write_spectra(spectra[is_query == (role == "queries")], path)
        return Source(replace(read_files(path), paths=()), [path.name], path.read_bytes())


def data_ui(limit_mb: int) -> TagChild:
    controls = [
        [
            ui.input_file(role, title, multiple=True, placeholder="or drop files here"),
            ui.output_ui(f"{role}_status"),
        ]
        for role, title in ROLES.items()
    ]
    return [
        *controls,
        hint(
            "MGF, MSP, mzML, mzXML, CDF, JSON, MassBank or tables, also gzipped. "
            f"Up to {limit_mb:,} MB at a time; deleted once read."
        ),
        ui.input_action_button("example", "Load example data", class_="btn-sm btn-light"),
    ]


class Data:
    def __init__(
        self, session: Session, receivers: dict[str, Receiver], library: Source | None
    ) -> None:
        self.sources = {role: Work[Source]() for role in ROLES}
        self.sources["library"].settle(library)
        self.pairing = reactive.calc(self._pairing)
        for role in ROLES:
            receivers[role] = partial(self._read, role)
            shows(session, f"{role}_status")(partial(self._status, role))
            offer(session, f"{role}_example", f"simulated-{role}.mgf", partial(_example_file, role))

        @reactive.effect
        @reactive.event(session.input.example)
        async def _load_example() -> None:
            await session.send_custom_message("forget-files", {"controls": list(ROLES)})
            for role, work in self.sources.items():
                work.start(partial(example, role))

    def _read(self, role: str, upload: Upload) -> None:
        self.sources[role].start(partial(read_upload, upload))

    @property
    def busy(self) -> bool:
        return any(work.busy() for work in self.sources.values())

    def source(self, role: str) -> Source:
        if (source := self.sources[role].result()) is None:
            raise InputError(f"Upload the {role} first, or load the example data.")
        return source

    def _pairing(self) -> Pairing:
        """InputError while either side is missing."""
        return Pairing(self.source("queries").reading.spectra, self.source("library").library)

    def arguments(self) -> list[str]:
        """The files, as a command takes them."""
        queries, library = (work.result() for work in self.sources.values())
        return [
            queries.argument if queries else "QUERIES",
            *(library.files if library else ["LIBRARY"]),
        ]

    def _status(self, role: str) -> TagChild:
        work = self.sources[role]
        if work.busy() or (source := work.result()) is None:
            return status(work, "Reading...")
        count, remarks = len(source.reading.spectra), source.reading.messages()
        spectra = "spectrum" if count == 1 else "spectra"
        if source.simulated:
            link = ui.download_link(f"{role}_example", "save")
            return hint(f"{count:,} simulated {spectra}, not measured (", link, ")")
        files = source.files[0] if len(source.files) == 1 else f"{len(source.files):,} files"
        skipped = source.reading.skipped.height
        title = f"{skipped:,} skipped" if skipped else "Notes"
        return hint(
            f"{count:,} {spectra} in {files}", folded(title, notes(remarks)) if remarks else None
        )


def _example_file(role: str) -> Callable[[], bytes]:
    return lambda: example(role).simulated
