"""The mirror plot on a page: point at a peak to read it, and drag to zoom."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar

from htmltools import Tag, TagChild, tags
from shiny import reactive, ui

from spectile.app.sources import Source
from spectile.app.visit import Visit
from spectile.app.widgets import downloads, hint, image, needed, status
from spectile.app.work import Work
from spectile.matching.measures import refuse_unscorable
from spectile.matching.methods import Method
from spectile.reports.figures import figure_bytes
from spectile.reports.mirror import SCALES, STAGES, Mirror, Screen
from spectile.reports.sections import Picture
from spectile.similarities.similarity import Alignment, Similarity
from spectile.spectra import Spectra

FORMATS = ("png", "svg", "pdf")
_STAGES = {"processed": "As scored", "raw": "As read", "both": "Before and after"}
_SCALES = {"relative": "Linear", "sqrt": "Square root", "log10": "Logarithmic", "none": "Unscaled"}


@dataclass(frozen=True)
class Side:
    """One spectrum of a source."""

    source: Source
    row: int
    role: str  # "Query" or "Library"

    @cached_property
    def spectrum(self) -> Spectra:
        return self.source.spectrum(self.row)

    @classmethod
    def of_result(cls, source: Source, source_row: int, role: str) -> "Side":
        """From a row as results count them."""
        return cls(source, source.row_of(source_row), role)


@dataclass(frozen=True, eq=False)
class Pair:
    upper: Side
    lower: Side
    method: Method

    # False where a result has scored the pair in a way of its own.
    follows_method: ClassVar[bool] = True

    @property
    def caption(self) -> str:
        return self.similarity.describe()

    @cached_property
    def similarity(self) -> Similarity:
        return self.method.similarity_for(self.upper.spectrum, self.lower.spectrum)

    @cached_property
    def alignment(self) -> Alignment:
        refuse_unscorable(self.similarity, self.upper.spectrum, self.lower.spectrum)
        return self.similarity.align(self.upper.spectrum, self.lower.spectrum)


@dataclass(frozen=True)
class _Drawn:
    mirror: Mirror
    screen: Screen
    caption: str


def mirror_ui(name: str, stage: str) -> Tag:
    scales = {scale: _SCALES.get(scale, scale) for scale in SCALES}
    bar = tags.div(
        ui.input_select(f"{name}_stage", "Peaks", _STAGES, selected=stage, width="auto"),
        ui.input_select(f"{name}_scale", "Intensity", scales, width="auto"),
        downloads("Save plot", {f"{name}_{kind}": kind.upper() for kind in FORMATS}),
        class_="bar",
    )
    return tags.div(bar, ui.output_ui(name), class_="mirror-view")


def _draw(pair: Pair, stage: str, scale: str, span: tuple[float, float] | None) -> _Drawn:
    spectra = pair.upper.spectrum, pair.lower.spectrum
    stages = [stage] if stage in STAGES else STAGES
    mirror = Mirror(
        *spectra, pair.alignment, scale, stages, span, (pair.upper.role, pair.lower.role)
    )
    return _Drawn(mirror, mirror.screen(), pair.caption)


def serve_mirror(visit: Visit, name: str, pair: Callable[[], Pair | None]) -> None:
    work = Work[_Drawn]()
    # It holds for the same two spectra, however they are scored.
    zoom = reactive.Value[tuple[tuple[Side, Side], tuple[float, float]] | None](None)

    @visit.on(f"{name}_span")
    def _zoom() -> None:
        span, shown = sorted(map(float, visit.value(f"{name}_span"))), pair()
        if shown and len(span) == 2 and span[1] - span[0] > 1e-5:
            zoom.set(((shown.upper, shown.lower), (span[0], span[1])))
        else:
            zoom.set(None)

    @reactive.effect
    def _start() -> None:
        if (shown := pair()) is None:
            return work.settle()
        stage, scale, zoomed = visit.text(f"{name}_stage"), visit.text(f"{name}_scale"), zoom()
        span = zoomed[1] if zoomed and zoomed[0] == (shown.upper, shown.lower) else None
        return work.start(partial(_draw, shown, stage, scale, span))

    @visit.shows(name)
    def _view() -> TagChild:
        if (drawn := work.sound_result()) is None:
            return status(work, "Drawing...")
        sides = drawn.mirror.query, drawn.mirror.reference
        ids = " against ".join(side.metadata["id"][0] for side in sides)
        plot = tags.div(
            {"data-panels": json.dumps(drawn.screen.panels), "data-zoom": f"{name}_span"},
            image(Picture.svg(drawn.screen.svg, name=f"Mirror plot of {ids}")),
            tags.div(class_="band"),
            tags.div(class_="spot"),
            tags.div(class_="tip"),
            class_="mirror",
        )
        zooming = "Double-click to see all peaks." if drawn.mirror.span else "Drag to zoom."
        return [plot, hint(f"Point at a peak to read it. {zooming}")]

    def file(kind: str) -> Callable[[], bytes]:
        drawn = needed(work.result())
        return lambda: figure_bytes(drawn.mirror.figure(drawn.caption), kind)

    for kind in FORMATS:
        visit.offer(f"{name}_{kind}", f"mirror.{kind}", partial(file, kind))
