"""The page that draws any two spectra, and scores them with every measure."""

from collections.abc import Callable
from functools import partial

import polars as pl
from htmltools import Tag, TagChild, tags
from shiny import Session, reactive, req, ui

from spectile.app import widgets
from spectile.app.data import ROLES, Data
from spectile.app.form import Form
from spectile.app.grid import ROW, containing
from spectile.app.mirror_view import Pair, mirror_ui, serve_mirror
from spectile.app.work import Work
from spectile.errors import InputError
from spectile.matching.measures import Measured, all_measures
from spectile.matching.methods import Pairing, resolve
from spectile.spectra import Spectra

SIDES = {"upper": "Above", "lower": "Below"}
LISTED = 200


def compare_ui() -> TagChild:
    pickers = [
        tags.div(
            ui.input_select(f"{side}_from", title, ROLES, selected=role, width="auto"),
            ui.input_text(f"{side}_find", None, placeholder="Find by name or id", width="190px"),
            ui.input_select(f"{side}_row", None, {}, width="auto").add_class("grow"),
            class_="bar picker",
        )
        for (side, title), role in zip(SIDES.items(), ROLES, strict=True)
    ]
    view = tags.div(mirror_ui("pair_plot", "both"), ui.output_ui("measures"), class_="split")
    return [
        *pickers,
        ui.output_ui("compare_status"),
        widgets.when("pair", view),
        ui.output_ui("compare_command"),
    ]


def _listing(spectra: Spectra, text: str) -> dict[str, str]:
    """The first spectra that the text finds, by row. `#5` lists those from the fifth on."""
    names = [spectra.column(name).alias(name) for name in ("id", "name", "formula", "feature_id")]
    table = pl.DataFrame(names).with_row_index(ROW)
    if text[:1] == "#" and text[1:12].isdecimal():
        table = table.filter(pl.col(ROW) >= int(text[1:12]) - 1)
    else:
        table = containing(table, text)
    return {
        str(row): f"#{row + 1}  " + ", ".join(dict.fromkeys(filter(None, words)))[:150]
        for row, *words in table.head(LISTED).iter_rows()
    }


def _measures(measured: list[Measured], chosen: str) -> Tag:
    rows = [
        tags.tr(
            tags.td(measure.name),
            tags.td("n/a" if measure.score is None else f"{measure.score:.4f}", class_="number"),
            tags.td(tags.div(style=f"width: {min(max(measure.score or 0, 0), 1):.1%}")),
            title=measure.reason or None,
            class_="best" if measure.name == chosen else None,
        )
        for measure in measured
    ]
    return tags.div(
        tags.h6("All measures"),
        tags.table(*rows, class_="measures"),
        widgets.hint("Each uses those of the settings that it has."),
    )


def serve_compare(session: Session, data: Data, form: Form) -> Callable[[int, int], None]:
    """Gives the function that opens a query and a library spectrum on this page."""
    inputs, work = session.input, Work[Tag]()

    def spectra(side: str) -> Spectra:
        return data.source(inputs[f"{side}_from"]()).reading.spectra

    def keep_listed(side: str) -> None:
        @reactive.effect
        def _list() -> None:
            try:
                choices = _listing(spectra(side), inputs[f"{side}_find"]().strip())
            except InputError:
                choices = {}
            ui.update_select(f"{side}_row", choices=choices, selected=next(iter(choices), None))

        @reactive.effect
        @reactive.event(*(source.result for source in data.sources.values()), ignore_none=False)
        def _forget_the_find() -> None:
            ui.update_text(f"{side}_find", value="")

    for side in SIDES:
        keep_listed(side)

    def row(side: str) -> int:
        count, chosen = len(spectra(side)), inputs[f"{side}_row"]()
        if not chosen or not 0 <= int(chosen) < count:
            raise InputError("No spectrum has that name or id.")
        return int(chosen)

    @reactive.calc
    def pairing() -> Pairing:
        return Pairing(spectra("upper"), data.source(inputs.lower_from()).library)

    @reactive.calc
    def chosen() -> Pair | str:
        """The pair, or why there is none."""
        req(inputs.page() == "Compare")
        try:
            both, rows = pairing(), tuple(map(row, SIDES))
            method = resolve(both, form.layer())
        except InputError as error:
            return str(error)
        return Pair(both.queries[rows[0]], both.library.spectra[rows[1]], method, (both, rows))

    def pair() -> Pair | None:
        return shown if isinstance(shown := chosen(), Pair) else None

    serve_mirror(session, "pair_plot", pair)
    widgets.flag(session, "pair", pair)

    def measure(both: Pairing, shown: Pair) -> Tag:
        similarity = shown.method.similarity
        return _measures(
            all_measures(both, similarity, shown.query, shown.reference), similarity.name
        )

    @reactive.effect
    def _measure() -> None:
        shown = widgets.needed(pair())
        work.start(partial(measure, pairing(), shown))

    widgets.shows(session, "measures")(lambda: work.result() or widgets.status(work, "Scoring..."))

    @widgets.shows(session, "compare_status")
    def _status() -> TagChild:
        if not any(source.result() for source in data.sources.values()):
            return widgets.welcome(
                "Compare any two spectra",
                "Upload spectra on the left, or load the example data. The plot and the scores "
                "follow the settings as you change them.",
            )
        return widgets.problem(why) if isinstance(why := chosen(), str) else None

    @widgets.shows(session, "compare_command")
    def _command() -> TagChild:
        files = ["QUERIES", "LIBRARY"]
        if pair():
            upper, lower = (data.source(inputs[f"{side}_from"]()) for side in SIDES)
            places = ["--query-id", f"#{row('upper') + 1}", "--library-id", f"#{row('lower') + 1}"]
            files = [upper.argument, *lower.files, *places]
        scale = (
            [] if inputs.pair_plot_scale() == "relative" else ["--scale", inputs.pair_plot_scale()]
        )
        return widgets.command_line(["plot", *files, *form.options(), *scale])

    def open_pair(*rows: int) -> None:
        for side, role, place in zip(SIDES, ROLES, rows, strict=True):
            ui.update_select(f"{side}_from", selected=role)
            ui.update_text(f"{side}_find", value=f"#{place + 1}")
            ui.update_select(f"{side}_row", selected=str(place))
        ui.update_navset("page", selected="Compare")

    return open_pair
