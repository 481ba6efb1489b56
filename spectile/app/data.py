"""A visitor's files, which all the pages share."""

from collections.abc import Callable
from functools import partial
from typing import Any

from htmltools import TagChild, tags
from shiny import reactive, ui

from spectile.api.verb import Verb
from spectile.app import widgets
from spectile.app.sources import Source, example, read_pasted, read_upload
from spectile.app.uploads import Receiver, Upload, file_control
from spectile.app.visit import Visit
from spectile.app.work import Work
from spectile.errors import InputError

ROLES = {"queries": "Queries", "library": "Library"}
# Further files, by the option that takes each. They are kept, since only a verb can read them.
ATTACHMENTS = {"table": "Feature table", "samples": "Sample table", "ladder": "Retention ladder"}
LISTED_SKIPS = 20
_POLARITIES = {"": "unknown", "positive": "positive", "negative": "negative"}


def data_ui(limit_mb: int, keep_minutes: float) -> TagChild:
    ways = {"files": "Files", "pasted": "Pasted peaks"}
    pasting = [
        ui.input_text_area(
            "peaks", None, rows=5, placeholder="138.0662 900\n195.0877 1000", width="100%"
        ),
        tags.div(
            ui.input_text("precursor", "Precursor m/z", placeholder="none, as for EI"),
            ui.input_select("pasted_polarity", "Polarity", _POLARITIES),
            class_="settings",
        ),
        ui.output_ui("pasted_status"),
    ]
    attachments = [
        [tags.b(title), file_control(name, title, multiple=False), ui.output_ui(f"{name}_status")]
        for name, title in ATTACHMENTS.items()
    ]
    return [
        tags.div(
            tags.b("Queries"),
            ui.input_radio_buttons("way_in", None, ways, inline=True, width="auto"),
            class_="bar spread",
        ),
        ui.panel_conditional(
            "input.way_in != 'pasted'",
            file_control("queries", "Queries"),
            ui.output_ui("queries_status"),
        ),
        ui.panel_conditional("input.way_in == 'pasted'", *pasting),
        tags.b("Library"),
        file_control("library", "Library"),
        ui.output_ui("library_status"),
        widgets.folded("Feature table, samples and ladder", *attachments, name="attachments"),
        ui.input_action_button("example", "Load example data", class_="btn-sm btn-light"),
        widgets.hint(
            "MGF, MSP, mzML, mzXML, CDF, JSON, MassBank or tables, also gzipped; "
            f"up to {limit_mb:,} MB at a time. Your files and results belong to this tab. "
            f"They survive a reload, and are deleted {keep_minutes:g} minutes after it closes."
        ),
    ]


def _remarks(source: Source) -> TagChild:
    """Notes, such as that a file is cut off, are in view. Each skipped record is a click away."""
    remarks, skips = source.library.remarks, None
    if skipped := remarks.skipped.height:
        title = f"{skipped:,} of {skipped + len(source.library):,} records skipped"
        reasons = remarks.messages(LISTED_SKIPS)[len(remarks.notes) :]
        skips = tags.div(widgets.folded(title, *map(widgets.hint, reasons)), class_="warning")
    return [widgets.warnings(remarks.notes), skips]


class Data:
    def __init__(
        self, visit: Visit, receivers: dict[str, Receiver], library: Source | None
    ) -> None:
        self.visit, self.server_library, kept = visit, library, visit.workspace.kept
        self.sources: dict[str, Work[Source]] = {
            "queries": kept("queries", Work),
            "library": kept("library", lambda: Work(library)),
            "pasted": kept("pasted", Work),
        }
        self.attachments: dict[str, Work[Upload]] = {name: kept(name, Work) for name in ATTACHMENTS}
        for name in ROLES:
            receivers[name] = Receiver(self.sources[name], read_upload)
        for name in self.sources:
            visit.shows(f"{name}_status")(partial(self._source_status, name))
            visit.offer(f"{name}_file", partial(self._file_name, name), partial(self._file, name))
        for name, work in self.attachments.items():
            receivers[name] = Receiver(work, lambda upload: upload)
            visit.shows(f"{name}_status")(partial(self._attachment_status, name))
            visit.on(f"{name}_remove")(work.settle)
        visit.on("server_library")(lambda: self.sources["library"].settle(library))
        visit.on("example")(self._load_example)
        reactive.effect(self._read_pasted)

    @property
    def is_pasted(self) -> bool:
        return self.visit.text("way_in") == "pasted"

    def arriving(self) -> list[Work[Any]]:
        """The files that are being uploaded or read."""
        works: list[Work[Any]] = [*map(self._work, ROLES), *self.attachments.values()]
        return [work for work in works if work.busy()]

    def source(self, role: str) -> Source:
        is_pasted = role == "queries" and self.is_pasted
        work = self._work(role)
        if source := work.sound_result() if is_pasted else work.result():
            return source
        if is_pasted:
            raise InputError("Paste a list of peaks first.")
        raise InputError(f"Upload the {role} first, or load the example data.")

    def attached(self, verb: Verb[Any]) -> dict[str, Upload]:
        """Those further files that the verb takes. They describe the files, not pasted peaks."""
        given = {name: work.result() for name, work in self.attachments.items()}
        taken = () if self.is_pasted else verb.options
        return {name: upload for name, upload in given.items() if upload and name in taken}

    def _work(self, role: str) -> Work[Source]:
        return self.sources["pasted" if role == "queries" and self.is_pasted else role]

    def _load_example(self) -> None:
        ui.update_radio_buttons("way_in", selected="files")
        for role in ROLES:
            self.sources[role].start(partial(example, role))
        for work in self.attachments.values():
            work.settle()

    def _read_pasted(self) -> None:
        peaks, *about = map(self.visit.text, ("peaks", "precursor", "pasted_polarity"))
        if peaks:
            read = partial(read_pasted, peaks, about[0], about[1], self.visit.workspace.folder)
            self.sources["pasted"].start(read)
        else:
            self.sources["pasted"].settle()

    def _source_status(self, name: str) -> TagChild:
        work = self.sources[name]
        source = work.sound_result() if name == "pasted" else work.result()
        if work.busy() or source is None:
            return widgets.status(work, "Reading...")
        count = len(source.library)
        spectra = "1 spectrum" if count == 1 else f"{count:,} spectra"
        line: list[TagChild] = [f"{'Still in use: ' if work.error() else ''}{spectra} in "]
        line.append(
            ui.download_link(f"{name}_file", source.title) if source.content else source.title
        )
        if source.content and name != "pasted":
            line.append("; simulated, not measured")
        if name == "library" and self.server_library not in (None, source):
            line += [". ", widgets.link_button("Use the server's library", "server_library")]
        return [widgets.problem(work.error()), widgets.hint(*line), _remarks(source)]

    def _attachment_status(self, name: str) -> TagChild:
        work = self.attachments[name]
        upload, remove = work.result(), widgets.link_button("Remove", f"{name}_remove")
        chosen = widgets.hint(f"{upload.names[0]} ", remove) if upload else None
        return [widgets.status(work, "Uploading..."), chosen]

    def _file_name(self, name: str) -> str:
        return widgets.needed(self.sources[name].result()).names[0]

    def _file(self, name: str) -> Callable[[], bytes]:
        source = widgets.needed(self.sources[name].result())
        return lambda: source.content
