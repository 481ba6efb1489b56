"""The page of the raw search: each query's best library spectra, by score."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import polars as pl
from htmltools import TagChild, tags
from shiny import reactive, ui

from spectile.api.search import search
from spectile.app import widgets
from spectile.app.calls import Call, Finished, table_file
from spectile.app.data import Data
from spectile.app.filters import at_least
from spectile.app.form import Form
from spectile.app.grid import ROW, Grid, Sheet, grid_filter, grid_ui, says_something
from spectile.app.match_view import MODEL_TITLES, match_ui, serve_match
from spectile.app.mirror_view import Pair, Side
from spectile.app.runner import Runner
from spectile.app.visit import Visit
from spectile.errors import InputError
from spectile.parameters import checked, positive_count
from spectile.reports.tables import Column
from spectile.results.hits import Hits

MOST_HITS = 5_000_000
TABLE_FORMATS = {"csv": "CSV", "tsv": "TSV", "parquet": "Parquet"}
_DELTA = "\N{GREEK CAPITAL LETTER DELTA}"
COLUMNS = (
    Column("query_id", "The query's id.", "Query"),
    Column("query_name", "The name that the query's file gives it.", "Query name"),
    Column("feature_id", "The feature that the query belongs to.", "Feature"),
    Column("rank", "1 is the query's best hit.", "Rank"),
    Column("score", "The similarity of the two spectra. It is no probability.", "Score", ".4f"),
    Column("name", "The library spectrum's name.", "Compound"),
    Column("iqr", "The spread of the model's ensemble.", MODEL_TITLES["iqr"], ".3f"),
    Column("predicted_error", "The evaluator's.", MODEL_TITLES["predicted_error"], ".3f"),
    Column("matched_peaks", "Pairs of peaks, the precursor's included.", "Peaks"),
    Column("matched_fragments", "Pairs of peaks below the precursor.", "Fragments"),
    Column("precursor_difference", "Query minus library.", f"{_DELTA} precursor (Da)", ".4f"),
    Column("ppm_error", "The same in parts per million.", "Error (ppm)", ".1f"),
    Column("ri_difference", "Of the retention indices.", f"{_DELTA} index", ".0f"),
    Column("query_precursor_mz", "The query's precursor.", "Precursor m/z"),
    Column("formula", "The library compound's.", "Formula"),
    Column("library_id", "The library spectrum's id.", "Library spectrum"),
    Column("file", "The query's file.", "File"),
    Column("reason", "Why the query has no hit.", "Why no hit"),
)


def search_ui() -> TagChild:
    default_top = str(search.options["top"].default)
    start = tags.div(
        ui.input_action_button("search", "Search", class_="btn-primary"),
        ui.input_text("top", "Hits for each query", default_top, width="auto").add_class("short"),
        tags.div(ui.output_ui("search_status"), class_="grow"),
        class_="bar",
    )
    least = ui.input_text("least_score", "Score at least", placeholder="0 to 1", width="auto")
    filters = tags.div(
        grid_filter("hits", "Filter by id, name or number"),
        least.add_class("short"),
        ui.input_checkbox("best_only", "Best hit only", width="auto"),
        widgets.downloads("Save all hits", {f"hits_{k}": v for k, v in TABLE_FORMATS.items()}),
        class_="bar",
    )
    hits = [filters, ui.output_ui("least_score_problem"), grid_ui("hits")]
    return [
        start,
        ui.output_ui("search_old"),
        ui.output_ui("search_notes"),
        widgets.when("search_done", *hits, match_ui("hit"), ui.output_ui("no_hit")),
        ui.output_ui("search_command"),
    ]


def perform_search(call: Call[Hits], workers: int) -> Finished[Hits]:
    queries = len(call.queries.library)
    if (most := queries * min(call.options["top"], len(call.library.library))) > MOST_HITS:
        raise InputError(
            f"That is up to {most:,} hits, and the app holds {MOST_HITS:,}. "
            "Ask for fewer, or use the command."
        )
    result = call.run(workers)
    result.table()  # on this thread, not the page's
    return Finished(call, result)


def _columns(hits: Hits) -> list[Column]:
    table, shown = hits.table(), []
    for column in COLUMNS:
        if not says_something(table, column.name):
            continue
        if column.name == "score":
            column = replace(column, heading=hits.method.similarity.score_title)
        shown.append(column)
    return shown


class SearchPage:
    def __init__(
        self, visit: Visit, data: Data, form: Form, compare: Callable[[Pair], None]
    ) -> None:
        self.visit, self.data, self.form = visit, data, form
        perform = partial(perform_search, workers=visit.workers)
        self.runner = Runner(visit, data, "search", self._plan, perform, at_once=True)
        self._columns = reactive.calc(lambda: _columns(self._hits()))
        self.grid = Grid(visit, "hits", self._sheet)
        serve_match(visit, "hit", form.menu, reactive.calc(self._pair), compare)
        visit.shows("search_status")(self._status)
        visit.shows("search_notes")(self._notes)
        visit.shows("least_score_problem")(lambda: widgets.problem(self._least_score()[1]))
        visit.shows("no_hit")(self._no_hit)
        visit.shows("search_command")(self.runner.command)
        for kind in TABLE_FORMATS:
            visit.offer(f"hits_{kind}", f"hits.{kind}", partial(self._file, kind))

    def _plan(self) -> Call[Hits]:
        sides = self.data.source("queries"), self.data.source("library")
        options, settings = self.form.options_and_settings()
        options["top"] = checked("Hits for each query", self.visit.text("top"), positive_count)
        return Call(search, *sides, options, settings, self.data.attached(search))

    def _hits(self) -> Hits:
        return widgets.needed(self.runner.finished()).result

    def _least_score(self) -> tuple[pl.Expr, str]:
        """The rows to keep, and what is wrong with the typed limit."""
        try:
            return at_least("score", self.visit.text("least_score")), ""
        except InputError as error:
            return pl.lit(True), str(error)

    def _sheet(self) -> Sheet:
        hits = self._hits()
        rows = hits.table().with_row_index(ROW).filter(self._least_score()[0])
        if self.visit.value("best_only"):
            rows = rows.filter(pl.col("rank").fill_null(1) == 1)
        return Sheet(hits, rows, self._columns(), is_single=len(hits) == 1 and self.data.is_pasted)

    def _pair(self) -> Pair | None:
        done = self.runner.finished()
        hit = done and self.grid.chosen()
        if not done or not hit or hit["library_row"] is None:
            return None
        query = Side.of_result(done.call.queries, hit["query_row"], "Query")
        reference = Side.of_result(done.call.library, hit["library_row"], "Library")
        return Pair(query, reference, done.result.method)

    def _status(self) -> TagChild:
        if (status := self.runner.status("Searching...")) or not self.runner.finished():
            return status
        table = self._hits().table()
        found, missed = (table["rank"] == 1).sum(), table["reason"].count()
        summary = tags.b(f"{found:,} of {found + missed:,} queries have a hit. ")
        return tags.div(summary, widgets.hint(f"Searched with {self._hits().method.describe()}."))

    def _notes(self) -> TagChild:
        if done := self.runner.finished():
            return widgets.warnings(done.result.record.remarks.notes)
        return widgets.welcome(
            "Search a library",
            "This lists each query's most similar library spectra, by the similarity that you "
            "choose. A score is no probability: to know which names to trust, use Identify.",
        )

    def _no_hit(self) -> TagChild:
        hit = widgets.needed(self.grid.chosen())
        reason = widgets.needed(hit["reason"])
        return widgets.welcome(f"No hit for {hit['query_id'] or 'this record'}", f"Why: {reason}.")

    def _file(self, kind: str) -> Callable[[], bytes]:
        return partial(table_file, self._hits().table(), kind)
