"""The page that draws any two spectra, and scores them with every measure."""

from dataclasses import dataclass
from functools import partial

import polars as pl
from htmltools import Tag, TagChild, tags
from shiny import reactive, req, ui

from spectile.app import widgets
from spectile.app.calls import file_words, setting_words
from spectile.app.data import ROLES, Data
from spectile.app.form import Form
from spectile.app.grid import ROW, Grid, Sheet, grid_filter, grid_ui
from spectile.app.labels import as_text
from spectile.app.mirror_view import Pair, Side, mirror_ui, serve_mirror
from spectile.app.sources import Source
from spectile.app.visit import Visit
from spectile.app.work import Work
from spectile.errors import InputError
from spectile.matching.measures import all_measures
from spectile.matching.methods import AUTO, Layer, Pairing, resolve
from spectile.reports.tables import Column

SIDES = {"upper": "Above", "lower": "Below"}
_ROLE_LABELS = {"queries": "Query", "library": "Library"}
_COLUMNS = (
    Column("id", "The spectrum's id.", "Id"),
    Column("name", "Its name.", "Name"),
    Column("formula", "Its formula.", "Formula"),
    Column("feature_id", "The feature that it belongs to.", "Feature"),
)


@dataclass(frozen=True)
class _Opened:
    """A hit from another page. It stays as it was scored until the visitor changes something."""

    pair: Pair
    controls: object  # the settings at that moment


def compare_ui() -> TagChild:
    pickers = [
        tags.div(
            tags.div(
                ui.input_select(f"{side}_from", title, ROLES, selected=role, width="auto"),
                grid_filter(side, "Find by id or name"),
                class_="bar",
            ),
            grid_ui(side),
        )
        for (side, title), role in zip(SIDES.items(), ROLES, strict=True)
    ]
    view = tags.div(mirror_ui("pair_plot", "both"), ui.output_ui("measures"), class_="split")
    return [
        tags.div(*pickers, class_="pickers"),
        ui.output_ui("compare_status"),
        widgets.when("pair", view),
        ui.output_ui("compare_command"),
    ]


def _measures(pair: Pair) -> Tag:
    upper, lower = pair.upper.spectrum, pair.lower.spectrum
    pairing = Pairing(upper, pair.lower.source.library)
    rows = [
        tags.tr(
            tags.td(measure.name),
            tags.td("n/a" if measure.score is None else f"{measure.score:.4f}", class_="number"),
            tags.td(tags.div(style=f"width: {min(max(measure.score or 0, 0), 1):.1%}")),
            title=measure.reason or None,
            class_="best" if pair.follows_method and measure.name == pair.similarity.name else None,
        )
        for measure in all_measures(pairing, pair.similarity, upper, lower)
    ]
    return tags.div(
        tags.h6("All measures"),
        tags.table(*rows, class_="measures"),
        widgets.hint("Each uses those of the settings that it has."),
    )


class ComparePage:
    def __init__(self, visit: Visit, data: Data, form: Form) -> None:
        self.visit, self.data, self.form = visit, data, form
        self.opened = visit.workspace.kept("opened", lambda: reactive.Value[_Opened | None](None))
        self.grids = {side: Grid(visit, side, partial(self._sheet, side)) for side in SIDES}
        self._chosen, self._scores = reactive.calc(self._choose), Work[Tag]()
        for side in SIDES:
            for action in ("row", "page", "step_back", "sort"):
                visit.on(f"{side}_{action}")(self._follow)
        visit.on("follow_settings")(self._follow)
        serve_mirror(visit, "pair_plot", self._pair)
        visit.flag("pair", self._pair)
        reactive.effect(self._score)
        reactive.effect(self._follow_changes)
        visit.shows("measures")(self._show_scores)
        visit.shows("compare_status")(self._status)
        visit.shows("compare_command")(self._command)

    def open(self, pair: Pair) -> None:
        """Show a hit, with its own spectra and its own method."""
        self.opened.set(_Opened(pair, self._settings()))
        for side, role, own in zip(SIDES, ROLES, (pair.upper, pair.lower), strict=True):
            ui.update_select(f"{side}_from", selected=role)
            if own.source is self._loaded(role):
                self.grids[side].choose(own.row)
        ui.update_navset("page", selected="compare")

    def _follow(self) -> None:
        self.opened.set(None)

    def _follow_changes(self) -> None:
        if (opened := self.opened()) and opened.controls != self._settings():
            self._follow()

    def _settings(self) -> object:
        """The settings and the files, or what is wrong with the settings."""
        try:
            layer: Layer | str = self.form.layer()
        except InputError as error:
            layer = str(error)
        return layer, *map(self._loaded, ROLES)

    def _loaded(self, role: str) -> Source | None:
        try:
            return self.data.source(role)
        except InputError:
            return None

    def _role(self, side: str) -> str:
        return "library" if self.visit.text(f"{side}_from") == "library" else "queries"

    def _sheet(self, side: str) -> Sheet:
        req(self.visit.is_on("compare"))
        source = widgets.needed(self._loaded(self._role(side)))
        names = (source.library.column(column.name).alias(column.name) for column in _COLUMNS)
        rows = pl.DataFrame([column for column in names if column.count()])
        return Sheet(source, rows.with_row_index(ROW), _COLUMNS)

    def _side(self, side: str) -> Side:
        role = self._role(side)
        source = self.data.source(role)
        if (row := self.grids[side].chosen()) is None:
            raise InputError("No spectrum has that id or name.")
        return Side(source, row[ROW], _ROLE_LABELS[role])

    def _choose(self) -> Pair | str:
        """The pair, or why there is none."""
        req(self.visit.is_on("compare"))
        if opened := self.opened():
            return opened.pair
        try:
            upper, lower = map(self._side, SIDES)
            method = resolve(Pairing(upper.spectrum, lower.source.library), self.form.layer())
        except InputError as error:
            return str(error)
        return Pair(upper, lower, method)

    def _pair(self) -> Pair | None:
        return chosen if isinstance(chosen := self._chosen(), Pair) else None

    def _score(self) -> None:
        self._scores.start(partial(_measures, widgets.needed(self._pair())))

    def _show_scores(self) -> TagChild:
        return self._scores.sound_result() or widgets.status(self._scores, "Scoring...")

    def _status(self) -> TagChild:
        if not any(map(self._loaded, ROLES)):
            return widgets.welcome(
                "Compare any two spectra",
                "Upload spectra, or load the example data. The plot and the scores follow the "
                "settings as you change them.",
            )
        if opened := self.opened():
            scored = f"This pair is shown as its result scored it: {opened.pair.caption}. "
            follow = widgets.link_button("Follow the settings and the lists", "follow_settings")
            return tags.div(scored, follow, class_="note")
        return widgets.problem(why) if isinstance(why := self._chosen(), str) else None

    def _command(self) -> TagChild:
        pair = widgets.needed(self._pair())
        req(pair.follows_method)
        places = ["--query-id", f"#{pair.upper.row + 1}", "--library-id", f"#{pair.lower.row + 1}"]
        asked = {name: value for name, value in pair.method.layer().items() if value != AUTO}
        settings = {k: v if k == "library_ids" else as_text(v) for k, v in asked.items()}
        words = ["plot", *file_words(pair.upper.source, pair.lower.source), *places]
        if (scale := self.visit.text("pair_plot_scale")) != "relative":
            settings["scale"] = scale
        return widgets.command_line([*words, *setting_words(settings)])
