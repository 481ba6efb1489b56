"""The first page: one row for each feature, named at the error rate that the visitor chooses."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import polars as pl
from htmltools import TagChild, tags
from shiny import reactive, ui

from spectile.api.identify import identify
from spectile.app import widgets
from spectile.app.abundances import abundances_of
from spectile.app.calls import Call, Finished, saved_files, table_file, zipped
from spectile.app.data import Data
from spectile.app.family import family_ui, serve_family
from spectile.app.feature import candidate_columns, feature_columns, feature_rows, verdict_of
from spectile.app.form import Menu
from spectile.app.grid import ROW, Grid, Sheet, grid_filter, grid_ui
from spectile.app.labels import label_with_unit
from spectile.app.match_view import match_ui, serve_match
from spectile.app.mirror_view import Pair, Side
from spectile.app.runner import Runner
from spectile.app.sources import Source
from spectile.app.unknown import serve_unknown
from spectile.app.visit import Visit
from spectile.identification.levels import ISOMERS, PUTATIVE
from spectile.identification.ranking import Ranking
from spectile.matching.methods import Pairing, resolve
from spectile.parameters import number
from spectile.results.identifications import Identifications
from spectile.results.result import Result
from spectile.similarities.similarity import Alignment

DEFAULT_FDR = identify.options["fdr"].default
HIGHEST_ON_SLIDER = 30  # per cent
# The verb's options that a visitor may type.
TYPED: tuple[str, ...] = ("precursor_tolerance", "group", "phase")


@dataclass(frozen=True, eq=False)
class _RankedPair(Pair):
    """A candidate, aligned as its evidence saw it."""

    ranking: Ranking

    follows_method = False

    @property
    def caption(self) -> str:
        return "identify's score of the fragments"

    @cached_property
    def alignment(self) -> Alignment:
        return self.ranking.align(self.upper.row, self.lower.spectrum)


def identify_settings_ui() -> TagChild:
    def control(name: str) -> TagChild:
        box = ui.input_text(f"identify_{name}", label_with_unit(name), placeholder="automatic")
        box.attrs["title"] = identify.options[name].help
        return box

    explained = widgets.hint("Identify weighs several scores itself. Search has all the settings.")
    return widgets.folded("Settings", *map(control, TYPED), explained, name="identify_settings")


def identify_ui() -> TagChild:
    percent = f"{100 * DEFAULT_FDR:g}"
    slider = tags.input(
        {"data-moves": "fdr", "aria-label": "Error rate"},
        widgets.UNBOUND,
        type="range",
        min="1",
        max=str(HIGHEST_ON_SLIDER),
        value=percent,
    )
    rate = ui.input_text("fdr", "Error rate (%)", percent, width="auto").add_class("short")
    rate.attrs["title"] = identify.options["fdr"].help
    start = tags.div(
        ui.input_action_button("identify", "Identify", class_="btn-primary"),
        rate,
        slider,
        tags.div(ui.output_ui("identify_status"), class_="grow"),
        class_="bar",
    )
    saving = widgets.downloads("Save", {"features_csv": "CSV", "features_zip": "all"})
    filters = tags.div(
        grid_filter("features", "Filter by id, name or m/z"),
        ui.input_checkbox("accepted_only", "Accepted only", width="auto"),
        widgets.link_button("Show the report", "identify_report"),
        saving,
        class_="bar",
    )
    feature = [
        ui.output_ui("verdict"),
        widgets.when("candidates", widgets.hint("Candidates and evidence"), grid_ui("candidates")),
        match_ui("candidate"),
        ui.output_ui("unknown"),
        ui.output_ui("abundances"),
        family_ui(),
    ]
    return [
        start,
        ui.output_ui("identify_old"),
        ui.output_ui("identify_notes"),
        widgets.when("identify_done", filters, grid_ui("features"), *feature),
        ui.output_ui("identify_command"),
    ]


def _perform(call: Call[Identifications], workers: int) -> Finished[Identifications]:
    result = call.run(workers)
    result.table(), result.candidates
    return Finished(call, result)


class IdentifyPage:
    def __init__(
        self,
        visit: Visit,
        data: Data,
        menu: Menu,
        compare: Callable[[Pair], None],
        show: Callable[[Result, str], None],
    ) -> None:
        self.visit, self.data = visit, data
        perform = partial(_perform, workers=visit.workers)
        self.runner = Runner(visit, data, "identify", self._plan, perform, at_once=True)
        self._result = reactive.calc(self._at_error_rate)
        self._table = reactive.calc(lambda: feature_rows(self._result()))
        self.features = Grid(visit, "features", self._feature_sheet, best_first="probability")
        self._own = reactive.calc(self._own_candidates)
        self.candidates = Grid(visit, "candidates", self._candidate_sheet, has_filter=False)
        serve_match(visit, "candidate", menu, reactive.calc(self._pair), compare)
        serve_family(visit, lambda: self._done().call.queries, self._result, self._query_row)
        serve_unknown(visit, reactive.calc(self._unnamed))
        visit.on("family_node")(self._open_node)
        visit.on("identify_report")(lambda: show(self._result(), "This tab's identification"))
        visit.flag("candidates", lambda: self._own().height)
        visit.shows("identify_status")(self._status)
        visit.shows("identify_notes")(self._notes)
        visit.shows("identify_command")(self._command)
        visit.shows("verdict")(lambda: verdict_of(self._feature()))
        visit.shows("abundances")(self._abundances)
        table = Identifications.FILES[0]
        visit.offer(
            "features_csv", table, lambda: partial(table_file, self._result().table(), "csv")
        )
        visit.offer("features_zip", "identified.zip", self._zip)

    def _plan(self) -> Call[Identifications]:
        """Without the error rate, which needs no new run."""
        sides = self.data.source("queries"), self.data.source("library")
        options = {name: text for name in TYPED if (text := self.visit.text(f"identify_{name}"))}
        for name, text in options.items():
            identify.options[name].checked(name, text)
        return Call(identify, *sides, options, attachments=self.data.attached(identify))

    def _done(self) -> Finished[Identifications]:
        return widgets.needed(self.runner.finished())

    def _error_rate(self) -> tuple[float, str]:
        """As a share, with what is wrong with the typed one."""
        text = self.visit.text("fdr")
        try:
            if 0 <= (percent := number(text.removesuffix("%"))) <= 100:
                return round(percent / 100, 12), ""
        except ValueError:
            pass
        wrong = f"The error rate must be from 0 to 100 %, not {text!r}."
        return DEFAULT_FDR, f"{wrong} The list is at {100 * DEFAULT_FDR:g} %."

    def _at_error_rate(self) -> Identifications:
        result, (fdr, _) = self._done().result, self._error_rate()
        return result if fdr == result.fdr else result.at(fdr)

    def _feature_sheet(self) -> Sheet:
        rows = self._table()
        columns = feature_columns(self._result(), rows)
        is_single = rows.height == 1 and self.data.is_pasted
        if self.visit.value("accepted_only") and not is_single:
            rows = rows.filter(pl.col("level").is_not_null())
        return Sheet(self._done(), rows, columns, is_single)

    def _feature(self) -> dict[str, Any]:
        return widgets.needed(self.features.chosen())

    def _query_row(self) -> int:
        row = widgets.needed(self._feature()["query_row"])
        return self._done().call.queries.row_of(row)

    def _unnamed(self) -> tuple[Side, Source] | None:
        """The chosen spectrum and the library, if it has a precursor but no name."""
        feature, call = self._feature(), self._done().call
        if feature["name"] is not None or feature["precursor_mz"] is None:
            return None
        return Side(call.queries, self._query_row(), "Query"), call.library

    def _own_candidates(self) -> pl.DataFrame:
        """The chosen feature's, each compound once, with the spectrum that makes it likeliest."""
        candidates, feature = self._done().result.candidates, self.features.chosen()
        rows = candidates.with_row_index(ROW).filter(
            pl.col("feature_row").eq_missing(feature and feature[ROW])
        )
        rows = rows.sort("probability", descending=True, maintain_order=True)
        compound = pl.coalesce(pl.col("inchikey").str.head(14), "name")
        return rows.filter(compound.is_first_distinct())

    def _candidate_sheet(self) -> Sheet:
        rows = self._own()
        return Sheet(self._done(), rows, candidate_columns(self._done().result, rows))

    def _pair(self) -> Pair | None:
        done = self.runner.finished()
        if not done or not (candidate := self.candidates.chosen()):
            return None
        query = Side.of_result(done.call.queries, candidate["query_row"], "Query")
        reference = Side.of_result(done.call.library, candidate["library_row"], "Library")
        method = resolve(Pairing(query.spectrum, reference.source.library))
        return _RankedPair(query, reference, method, done.result.ranking)

    def _abundances(self) -> TagChild:
        return abundances_of(widgets.needed(self._done().result.study), self._query_row())

    def _open_node(self) -> None:
        ui.update_checkbox("accepted_only", value=False)
        self.features.choose(int(self.visit.value("family_node")))

    def _status(self) -> TagChild:
        status = self.runner.status("Identifying...") or widgets.problem(self._error_rate()[1])
        if status or not self.runner.finished():
            return status
        levels = self._table()["level"]
        named, isomers = ((levels == level).sum() for level in (PUTATIVE, ISOMERS))
        counts = f"{named:,} of {len(levels):,} features named, and {isomers:,} as isomers."
        promise = f"Up to {100 * self._result().fdr:g} % of them are expected to be wrong."
        return tags.div(tags.b(counts), widgets.hint(promise))

    def _notes(self) -> TagChild:
        if not (done := self.runner.finished()):
            return widgets.welcome(
                "Identify spectra in a library",
                "Upload or paste your spectra, add a library, and press Identify; or load the "
                "example data. Each feature gets a probability, and a name if that is high enough.",
            )
        record = done.result.record
        found = widgets.folded("What the run found", widgets.notes(record.findings))
        return [widgets.warnings(record.remarks.notes), found if record.findings else None]

    def _command(self) -> TagChild:
        fdr, _ = self._error_rate()
        return self.runner.command(*([] if fdr == DEFAULT_FDR else ["--fdr", f"{fdr:g}"]))

    def _zip(self) -> Callable[[], bytes]:
        result = self._result()
        return lambda: zipped("identified", saved_files(result))
