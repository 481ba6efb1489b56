"""What a feature without a name may be: its formulas, substructures and analogues."""

from collections.abc import Callable
from functools import partial

from htmltools import TagChild, tags
from shiny import reactive

from spectile.api.predict import predict
from spectile.app import widgets
from spectile.app.mirror_view import Side
from spectile.app.sources import Source
from spectile.app.visit import Visit
from spectile.app.work import Work
from spectile.prediction.formulas.ranking import shipped_model
from spectile.reports.predictions import LISTED_FORMULAS, query_cards
from spectile.reports.sections import Section
from spectile.reports.tables import Column, Table

_FORMULA_COLUMNS = (
    Column("formula", "", "Formula"),
    Column("adduct", "", "Adduct"),
    Column(
        "probability", "That both are right. The rest is for none of these.", "Probability", ".2f"
    ),
    Column("ppm_error", "", "Error (ppm)", ".1f"),
)


def _card(query: Side, library: Source) -> TagChild:
    """The query's card, as in the report of `predict`."""
    result = predict.quietly(query.spectrum, predictor=library.predictor(), workers=1)
    if reason := result.table()["reason"][0]:
        return widgets.hint(f"Nothing can be said, because {reason}.")
    sections = [part for part in query_cards(result.tables) if isinstance(part, Section)]
    legend, card = sections[0].parts
    shown = [*card.parts, legend] if isinstance(card, Section) else [card, legend]
    return [*map(widgets.report_part, shown), widgets.warnings(result.cautions)]


def _formulas(query: Side) -> TagChild:
    """They need no library, and so no wait."""
    ranked = shipped_model().rank(query.spectrum).head(LISTED_FORMULAS)
    if ranked.is_empty():
        return widgets.hint("No formula: the precursor is not accurate, or none fits it.")
    return widgets.report_part(Table.of("", ranked, _FORMULA_COLUMNS))


def serve_unknown(visit: Visit, unnamed: Callable[[], tuple[Side, Source] | None]) -> None:
    """`unnamed` gives the chosen spectrum and its library, unless it is named.

    Fitting the predictor takes a while, so at first there are only formulas.
    """
    work = Work[TagChild]()
    asked_of = visit.workspace.kept("predicting", lambda: reactive.Value[Source | None](None))

    def is_wanted(library: Source) -> bool:
        return asked_of() is library or library.has_predictor

    visit.on("predict")(lambda: asked_of.set(widgets.needed(unnamed())[1]))

    @reactive.effect
    def _start() -> None:
        work.settle()
        if chosen := unnamed():
            query, library = chosen
            work.start(partial(_card, *chosen) if is_wanted(library) else partial(_formulas, query))

    @visit.shows("unknown")
    def _view() -> TagChild:
        _, library = widgets.needed(unnamed())
        doing, ask = "Predicting...", None
        if not is_wanted(library):
            ask = widgets.link_button("Find analogues and substructures", "predict")
        elif not library.has_predictor:
            doing = "Learning from the library, which takes a while and is done once..."
        return [tags.h6("What it may be"), widgets.status(work, doing) or work.result(), ask]
