"""The mirror plot on a page: point at a peak to read it, and drag to zoom."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

from htmltools import Tag, TagChild, tags
from shiny import Session, reactive, ui

from spectile.app.widgets import downloads, hint, offer, picture, shows, status
from spectile.app.work import Work
from spectile.matching.measures import refuse_unscorable
from spectile.matching.methods import Method
from spectile.reports.figures import figure_bytes
from spectile.reports.mirror import SCALES, STAGES, Mirror, Screen
from spectile.similarities.similarity import Alignment
from spectile.spectra import Spectra

FORMATS = ("png", "svg", "pdf")
_STAGES = {"processed": "As scored", "raw": "As read", "both": "Before and after"}
_SCALES = {"relative": "Linear", "sqrt": "Square root", "log10": "Logarithmic", "none": "Unscaled"}


@dataclass(frozen=True, eq=False)
class Pair:
    query: Spectra
    reference: Spectra
    method: Method
    key: object  # pairs with the same key keep the zoom

    @cached_property
    def alignment(self) -> Alignment:
        refuse_unscorable(self.method.similarity, self.query, self.reference)
        return self.method.similarity.align(self.query, self.reference)


def mirror_ui(name: str, stage: str) -> Tag:
    scales = {scale: _SCALES.get(scale, scale) for scale in SCALES}
    bar = tags.div(
        ui.input_select(f"{name}_stage", "Peaks", _STAGES, selected=stage, width="auto"),
        ui.input_select(f"{name}_scale", "Intensity", scales, width="auto"),
        downloads("Save plot", {f"{name}_{kind}": kind.upper() for kind in FORMATS}),
        class_="bar",
    )
    return tags.div(bar, ui.output_ui(name), class_="mirror-view")


def serve_mirror(session: Session, name: str, pair: Callable[[], Pair | None]) -> None:
    inputs, work = session.input, Work[tuple[Mirror, Screen, str]]()
    zoom = reactive.Value[tuple[object, tuple[float, float]] | None](None)

    @reactive.effect
    @reactive.event(inputs[f"{name}_span"])
    def _zoom() -> None:
        span, shown = sorted(map(float, inputs[f"{name}_span"]())), pair()
        is_range = len(span) == 2 and span[1] - span[0] > 1e-5
        zoom.set((shown.key, (span[0], span[1])) if shown and is_range else None)

    @reactive.effect
    def _draw() -> None:
        if (shown := pair()) is None:
            return work.settle()
        stage, scale, zoomed = inputs[f"{name}_stage"](), inputs[f"{name}_scale"](), zoom()
        span = zoomed[1] if zoomed and zoomed[0] == shown.key else None

        def draw() -> tuple[Mirror, Screen, str]:
            stages = [stage] if stage in STAGES else STAGES
            mirror = Mirror(shown.query, shown.reference, shown.alignment, scale, stages, span)
            return mirror, mirror.screen(), shown.method.similarity.describe()

        return work.start(draw)

    @shows(session, name)
    def _view() -> TagChild:
        if (drawn := work.result()) is None:
            return status(work, "Drawing...")
        mirror, screen, _ = drawn
        ids = " against ".join(side.metadata["id"][0] for side in (mirror.query, mirror.reference))
        plot = tags.div(
            {"data-panels": json.dumps(screen.panels), "data-zoom": f"{name}_span"},
            picture(screen.svg, "svg", f"Mirror plot of {ids}"),
            tags.div(class_="band"),
            tags.div(class_="spot"),
            tags.div(class_="tip"),
            class_="mirror",
        )
        zooming = "Double-click to see all peaks." if mirror.span else "Drag to zoom."
        return [plot, hint(f"Point at a peak to read it. {zooming}")]

    def file(kind: str) -> Callable[[], bytes]:
        if (drawn := work.result()) is None:
            return bytes
        return lambda: figure_bytes(drawn[0].figure(drawn[2]), kind)

    for kind in FORMATS:
        offer(session, f"{name}_{kind}", f"mirror.{kind}", partial(file, kind))
