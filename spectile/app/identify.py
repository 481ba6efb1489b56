"""The page that searches a library and shows each hit."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
from htmltools import Tag, TagChild, tags
from shiny import Session, reactive, req, ui

from spectile.api.search import search as search_verb
from spectile.app import widgets
from spectile.app.data import Data
from spectile.app.form import Form, label_of
from spectile.app.grid import ROW, Grid, grid_filter, grid_ui
from spectile.app.mirror_view import Pair, mirror_ui, serve_mirror
from spectile.app.opinion import MODEL_TITLES, serve_opinion
from spectile.app.work import Work
from spectile.errors import InputError
from spectile.formats.outputs import write_table
from spectile.formats.reading import Reading
from spectile.matching.library import Library
from spectile.matching.methods import Method
from spectile.parameters import checked, number, positive_count
from spectile.reports.structures import pubchem_link, structure_svg
from spectile.results.hits import Hits
from spectile.spectra import Spectra

DEFAULT_TOP = 10
MOST_HITS = 5_000_000
TABLE_FORMATS = {"csv": "CSV", "tsv": "TSV", "parquet": "Parquet"}
TITLES = {
    "query_id": "Query",
    "feature_id": "Feature",
    "rank": "Rank",
    "name": "Compound",
    **MODEL_TITLES | {"score": "Score"},
    "matched_peaks": "Matched peaks",
    "precursor_difference": "Precursor \N{GREEK CAPITAL LETTER DELTA}",
    "formula": "Formula",
    "library_id": "Library spectrum",
    "reason": "Why no hit",
}


@dataclass(frozen=True, eq=False)
class Search:
    """A search as the page shows it."""

    result: Hits

    @classmethod
    def run(cls, queries: Reading, library: Library, top: int, **keywords: Any) -> "Search":
        top = min(top, len(library))
        if top * len(queries.spectra) > MOST_HITS:
            raise InputError(
                f"That is up to {top * len(queries.spectra):,} hits, and the app holds "
                f"{MOST_HITS:,}. Ask for fewer, or use the command below."
            )
        result = search_verb.quietly(queries, library, top=top, **keywords)
        result.table()  # on this thread, not the page's
        return cls(result)

    @property
    def hits(self) -> pl.DataFrame:
        return self.result.table()

    @property
    def method(self) -> Method:
        return self.result.method

    def titles(self) -> dict[str, str]:
        """The columns worth showing."""
        filled = (name for name in TITLES if name in self.hits.columns and self.hits[name].count())
        titles = {name: TITLES[name] for name in filled}
        if "score" in titles:
            titles["score"] = self.method.similarity.score_title
        return titles

    def file(self, kind: str) -> bytes:
        with TemporaryDirectory() as folder:
            write_table(self.hits, path := Path(folder, f"hits.{kind}"))
            return path.read_bytes()


def identify_ui() -> TagChild:
    start = tags.div(
        ui.input_action_button("search", "Search", class_="btn-primary"),
        ui.input_numeric("top", "Hits for each query", DEFAULT_TOP, min=1, width="auto"),
        tags.div(ui.output_ui("search_status"), class_="grow"),
        class_="bar",
    )
    filters = tags.div(
        grid_filter("hits", "Filter by name, formula or id"),
        ui.input_text("least_score", "Score at least", placeholder="any", width="auto"),
        ui.input_checkbox("best_only", "Best hit only", width="auto"),
        widgets.downloads("Save all hits", {f"hits_{k}": v for k, v in TABLE_FORMATS.items()}),
        class_="bar",
    )
    plot = widgets.when("hit", mirror_ui("hit_plot", "processed"))
    return [
        start,
        ui.output_ui("search_notes"),
        widgets.when(
            "hits",
            filters,
            grid_ui("hits"),
            tags.div(tags.div(plot, ui.output_ui("no_hit")), ui.output_ui("hit"), class_="split"),
        ),
        ui.output_ui("search_command"),
    ]


def metadata_of(spectrum: Spectra) -> Tag:
    precursor, fields = spectrum.precursor_mz[0], spectrum.metadata.row(0, named=True)
    known: dict[str, Any] = {"id": fields.pop("id")}
    known |= {"precursor m/z": precursor if np.isfinite(precursor) else None}
    known |= {"peaks": len(spectrum.mz), **fields}
    return widgets.facts(
        (label_of(name)[:60], str(value)[:2000])
        for name, value in known.items()
        if value is not None
    )


def _compound(pair: Pair, hit: dict[str, Any], titles: dict[str, str]) -> Tag:
    reference, drawing = pair.reference, structure_svg(pair.reference)
    scores = [f"{titles[name]} {hit[name]:.3f}" for name in MODEL_TITLES if name in titles]
    link = pubchem_link(reference)
    return tags.div(
        tags.h6(hit["name"] or hit["formula"] or hit["library_id"]),
        widgets.hint(", ".join(scores)),
        ui.output_ui("opinion"),
        widgets.picture(drawing, "svg", "Structure") if drawing else widgets.hint("No structure."),
        tags.div(
            link and tags.a("PubChem", href=link, target="_blank", rel="noopener noreferrer"),
            tags.button("Open in Compare", {"data-input": "to_compare", "data-value": "1"}),
            class_="links",
        ),
        tags.div(
            tags.b("Library spectrum"),
            metadata_of(reference),
            tags.b("Query"),
            metadata_of(pair.query),
            class_="metadata",
        ),
        class_="compound",
    )


def serve_identify(
    session: Session, data: Data, form: Form, workers: int, compare: Callable[[int, int], None]
) -> None:
    inputs, work, asked = session.input, Work[Search](), reactive.Value(False)

    def search() -> Search:
        return widgets.needed(work.result())

    @reactive.effect
    @reactive.event(inputs.search)
    def _ask() -> None:
        asked.set(True)

    @reactive.effect
    def _search() -> None:
        req(asked() and not data.busy)  # a search asked for during the reading waits for it
        asked.set(False)
        try:
            top = checked("Hits for each query", inputs.top(), positive_count)
            sides = data.source("queries").reading, data.source("library").library
            work.start(partial(Search.run, *sides, top, workers=workers, **form.layer()))
        except InputError as error:
            work.settle(error=str(error))

    @reactive.effect(priority=1)
    def _forget_hits_of_other_files() -> None:
        for source in data.sources.values():
            source.result()
        work.settle()

    @widgets.shows(session, "search_status")
    def _status() -> TagChild:
        if work.busy() or (done := work.result()) is None:
            return widgets.status(work, "Searching...")
        found, missed = (done.hits["rank"] == 1).sum(), done.hits["reason"].count()
        summary = tags.b(f"{found:,} of {found + missed:,} queries have a hit. ")
        return tags.div(summary, widgets.hint(f"Searched with {done.method.describe()}."))

    @widgets.shows(session, "search_notes")
    def _notes() -> TagChild:
        if done := work.result():
            return widgets.notes(done.result.record.remarks.notes)
        return widgets.welcome(
            "Identify spectra in a library",
            "Upload your spectra and a library on the left, or load the example data, and press "
            "Search. The settings adapt to MS/MS or EI spectra. Then click a hit to see it.",
        )

    @reactive.calc
    def rows() -> pl.DataFrame:
        hits = search().hits.with_row_index(ROW)
        if inputs.best_only():
            hits = hits.filter(pl.col("rank").fill_null(1) == 1)
        try:
            return hits.filter(pl.col("score") >= number(inputs.least_score()))
        except ValueError:  # empty, or half typed
            return hits

    grid = Grid(session, "hits", rows, lambda: search().titles())

    @reactive.calc
    def hit() -> dict[str, Any]:
        done, row = work.result(), grid.chosen()
        if done is None or row is None or not 0 <= row < done.hits.height:
            return {}
        return done.hits.row(row, named=True)

    @reactive.calc
    def pair() -> Pair | None:
        if hit().get("library_row") is None:
            return None
        done, places = search(), (hit()["query_row"], hit()["library_row"])
        query = done.result.queries.spectra[done.result.queries.row_of(places[0])]
        library = data.source("library").reading
        return Pair(query, library.spectra[library.row_of(places[1])], done.method, (done, places))

    serve_mirror(session, "hit_plot", pair)
    if form.menu.learned == "ms2deepscore":
        serve_opinion(session, form.menu.server_settings, pair)
    widgets.flag(session, "hits", work.result)
    widgets.flag(session, "hit", pair)

    @widgets.shows(session, "hit")
    def _hit() -> TagChild:
        return _compound(shown, hit(), search().titles()) if (shown := pair()) else None

    @widgets.shows(session, "no_hit")
    def _no_hit() -> TagChild:
        reason = widgets.needed(hit().get("reason"))
        return widgets.welcome(
            f"No hit for {hit()['query_id'] or 'this record'}", f"Why: {reason}."
        )

    @reactive.effect
    @reactive.event(inputs.to_compare)
    def _compare() -> None:
        req(pair())
        sides = zip(("queries", "library"), ("query_row", "library_row"), strict=True)
        compare(*(data.source(role).reading.row_of(hit()[column]) for role, column in sides))

    @widgets.shows(session, "search_command")
    def _command() -> TagChild:
        top = [] if inputs.top() in (None, DEFAULT_TOP) else ["--top", str(inputs.top())]
        return widgets.command_line(["search", *data.arguments(), *form.options(), *top])

    def file(kind: str) -> Callable[[], bytes]:
        return partial(search().file, kind)

    for kind in TABLE_FORMATS:
        widgets.offer(session, f"hits_{kind}", f"hits.{kind}", partial(file, kind))
