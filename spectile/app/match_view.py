"""A query beside a library spectrum: their mirror plot, the compound and the evidence."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from htmltools import Tag, TagChild, tags
from shiny import reactive, ui

from spectile.app import widgets
from spectile.app.form import Menu
from spectile.app.labels import label_of
from spectile.app.mirror_view import Pair, mirror_ui, serve_mirror
from spectile.app.visit import Visit
from spectile.app.work import Work
from spectile.matching.measures import model_opinion
from spectile.reports.sections import Picture
from spectile.reports.structures import pubchem_link, structure_svg
from spectile.similarities.catalogue import similarity_named
from spectile.spectra import Spectra

MODEL_TITLES = {"score": "Predicted similarity", "iqr": "IQR", "predicted_error": "Predicted error"}
LONGEST_FIELD = 2000


def match_ui(name: str) -> Tag:
    both = tags.div(mirror_ui(f"{name}_plot", "processed"), ui.output_ui(name), class_="split")
    return widgets.when(name, both)


def metadata_of(spectrum: Spectra) -> Tag:
    precursor, fields = spectrum.precursor_mz[0], spectrum.metadata.row(0, named=True)
    known: dict[str, Any] = {"id": fields.pop("id")}
    known |= {"precursor m/z": precursor if np.isfinite(precursor) else None}
    known |= {"peaks": len(spectrum.mz), **fields}
    return widgets.facts(
        (label_of(name)[:60], str(value)[:LONGEST_FIELD])
        for name, value in known.items()
        if value is not None
    )


def _opinion(settings: Mapping[str, str], pair: Pair) -> str:
    model = similarity_named("ms2deepscore", **settings)
    values = model_opinion(model, pair.upper.spectrum, pair.lower.spectrum)
    if isinstance(values, str):
        return f"No predicted similarity: {values}."
    return ", ".join(f"{MODEL_TITLES[name]} {value:.3f}" for name, value in values.items())


def serve_match(
    visit: Visit,
    name: str,
    menu: Menu,
    pair: Callable[[], Pair | None],
    compare: Callable[[Pair], None],
) -> None:
    """Serves `match_ui(name)`. The server's MS2DeepScore model judges what it did not find."""
    opinion = Work[str]()
    serve_mirror(visit, f"{name}_plot", pair)
    visit.flag(name, pair)
    visit.on(f"{name}_to_compare")(lambda: compare(widgets.needed(pair())))

    @reactive.effect
    def _ask_the_model() -> None:
        opinion.settle()
        shown = pair() if menu.learned == "ms2deepscore" else None
        if shown and not shown.similarity.needs_model:
            opinion.start(partial(_opinion, menu.server_settings, shown))

    @visit.shows(f"{name}_opinion")
    def _show_opinion() -> TagChild:
        return widgets.status(opinion, "Asking the model...") or widgets.hint(opinion.result())

    @visit.shows(name)
    def _compound() -> TagChild:
        shown = widgets.needed(pair())
        reference = shown.lower.spectrum
        title = next(filter(None, (reference.column(key)[0] for key in ("name", "formula", "id"))))
        drawing, link = structure_svg(reference), pubchem_link(reference)
        structure = drawing and widgets.image(Picture.svg(drawing, name="Structure"))
        return tags.div(
            tags.h6(title),
            ui.output_ui(f"{name}_opinion"),
            structure or widgets.hint("The library gives no structure."),
            tags.div(
                link and tags.a("PubChem", href=link, target="_blank", rel="noopener noreferrer"),
                widgets.link_button("Open in Compare", f"{name}_to_compare"),
                class_="links",
            ),
            tags.div(
                tags.b("Library spectrum"),
                metadata_of(reference),
                tags.b("Query"),
                metadata_of(shown.upper.spectrum),
                class_="metadata",
            ),
            class_="compound",
        )
