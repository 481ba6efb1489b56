"""What every plot shares. Nothing here touches pyplot or matplotlib's global settings."""

import re
from io import BytesIO
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import LogFormatter, ScalarFormatter

from spectile.errors import InputError

# Okabe and Ito's palette, which stays distinct under colour blindness.
BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
PURPLE, SKY, BLACK, YELLOW = "#CC79A7", "#56B4E9", "#000000", "#F0E442"
COLOURS = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, BLACK, YELLOW)
GREY = "#666666"  # baselines and guides
COLOUR_MAP = "viridis"

# Each format's metadata, less the date: a rerun should not look like a new result.
_FORMATS: dict[str, dict[str, Any]] = {
    "png": {},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}


class _LiteralFigure(Figure):
    """Draws text as written, so a `$` in a compound's name never starts a formula."""

    def draw(self, renderer: RendererBase) -> None:
        # matplotlib writes its own numbers, such as powers of ten, as formulas.
        numbers = {
            text
            for axes in self.axes
            for axis in (axes.xaxis, axes.yaxis)
            if isinstance(axis.get_major_formatter(), LogFormatter | ScalarFormatter)
            for text in axis.findobj(Text)
            if text is not axis.label
        }
        for text in set(self.findobj(Text)) - numbers:
            text.set_parse_math(False)
            text.set_usetex(False)
        super().draw(renderer)


def new_figure(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (6.4, 4.4), **grid: Any
) -> tuple[Figure, list[Axes]]:
    """A figure of `size` inches and its axes, row by row. `grid` goes to `Figure.subplots`."""
    figure = _LiteralFigure(figsize=size, layout="constrained", facecolor="white")
    panels = list(figure.subplots(rows, columns, squeeze=False, **grid).flat)
    for axes in panels:
        axes.set_prop_cycle(color=COLOURS)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#E6E6E6", linewidth=0.6)
        axes.set_axisbelow(True)
    return figure, panels


def figure_format(path: str | Path) -> str:
    """`png`, `svg` or `pdf`, from the suffix. Call it early to refuse a name before the work."""
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in _FORMATS:
        raise InputError(f"Cannot save a plot as {path}: end the name in .png, .svg or .pdf.")
    return suffix


def figure_bytes(figure: Figure, kind: str) -> bytes:
    """The figure as the contents of a `png`, `svg` or `pdf` file."""
    buffer = BytesIO()
    figure.savefig(buffer, format=kind, dpi=150, metadata=_FORMATS[kind])
    if kind == "svg":  # matplotlib copies each label into a comment, and XML forbids control codes
        return re.sub(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]", b" ", buffer.getvalue())
    return buffer.getvalue()


def save_figure(figure: Figure, path: str | Path) -> None:
    """Save in the format that the suffix names. If drawing fails, an older file stays."""
    contents = figure_bytes(figure, figure_format(path))
    Path(path).write_bytes(contents)
