"""Mirror plots of two spectra, before and after preprocessing, for a file or for a screen."""

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from spectile.arrays import Floats, Mask
from spectile.reports.figures import BLACK, BLUE, VERMILION, figure_bytes, new_figure
from spectile.similarities.similarity import Alignment
from spectile.spectra import Spectra

LABELLED_PEAKS = 5
JOINED_PEAKS = 30  # of the shifted matches, the highest
POINTABLE_PEAKS = 1000  # of each spectrum, the highest in view
LARGEST_PPM_ERROR = 0.05  # Da; a larger error is given in Da
UNMATCHED = "#AAAAAA"
STAGES = ("raw", "processed")


def _relative(values: Floats) -> Floats:
    return values / (values.max(initial=0) or 1)


SCALES: dict[str, tuple[str, Callable[[Floats], Floats]]] = {
    "relative": ("Relative intensity", _relative),
    "sqrt": ("Square root of relative intensity", lambda values: np.sqrt(_relative(values))),
    "log10": (
        "log10(1 + intensity in % of the highest)",
        lambda v: np.log10(1 + 100 * _relative(v)),
    ),
    "none": ("Intensity", lambda values: values),
}


@dataclass(frozen=True)
class _Half:
    """The peaks in view of one spectrum, the highest first."""

    mz: Floats
    heights: Floats  # negative for the lower spectrum
    shares: Floats  # of the highest peak
    partners: Floats  # the m/z of the matched peak, or NaN
    shifted: Mask  # whether it was matched at the same loss from the precursor


@dataclass(frozen=True)
class Screen:
    """A drawn plot, and what a page needs to point at its peaks and to zoom."""

    svg: bytes
    # Each has its m/z `span`, and in shares of the picture from the top left its `box` (left, top,
    # right, bottom) and `peaks` (x, y, description).
    panels: list[dict[str, Any]]


def spectrum_label(spectrum: Spectra) -> str:
    name, own = spectrum.column("name")[0], spectrum.metadata["id"][0]
    label = f"{own}: {name}" if name and name != own else own
    # An SVG file with a control character is not valid XML.
    printable = "".join(letter if letter.isprintable() else " " for letter in label)
    return textwrap.shorten(printable, 90, placeholder="...")


def _mz_text(mz: float) -> str:
    return f"{mz:.4f}".removesuffix(".0000")


def _difference(query_mz: float, library_mz: float, is_shifted: bool) -> str:
    """The query's m/z minus the library's: a shift in Da, or else an error. Empty if equal."""
    difference = query_mz - library_mz
    if is_shifted:
        return f"shift {difference:+.4f}".removesuffix(".0000")
    if abs(difference) > LARGEST_PPM_ERROR:
        return f"{difference:+.2f} Da"
    return f"{1e6 * difference / library_mz:+.1f} ppm" if difference else ""


def _stems(axes: Axes, mz: Floats, heights: Floats, colour: str, width: float) -> None:
    # One broken line draws far faster than a line for each peak.
    ends = np.column_stack([np.zeros(len(mz)), heights, np.full(len(mz), np.nan)])
    axes.plot(mz.repeat(3), ends.ravel(), color=colour, linewidth=width, solid_capstyle="butt")


@dataclass(frozen=True, eq=False)
class Mirror:
    """The query above and the library spectrum below, each at its own m/z.

    Matched peaks are coloured and dotted. Shifted matches have diamonds, joined by a dashed line.
    """

    query: Spectra
    reference: Spectra
    alignment: Alignment
    scale: str = "relative"
    stages: Sequence[str] = STAGES  # a panel each
    span: tuple[float, float] | None = None  # the m/z in view; by default, all
    roles: tuple[str, str] = ("Query", "Library")

    def figure(self, caption: str) -> Figure:
        figure, _ = self._plot((9, 3.75 * len(self.stages)))
        figure.supxlabel(textwrap.fill(caption, 130), size=8)
        return figure

    def screen(self) -> Screen:
        """The same plot with fixed margins, which halves the time to draw it."""
        height = 0.3 + 3.3 * len(self.stages)
        figure, panels = self._plot((7.2, height))
        figure.set_layout_engine(None)
        left = 0.15 if self.scale == "none" else 0.095
        figure.subplots_adjust(left, 0.5 / height, 0.985, 1 - 0.3 / height, hspace=0.16)
        places = [self._places(*both) for both in zip(panels, self.stages, strict=True)]
        return Screen(figure_bytes(figure, "svg"), places)

    def _half(self, stage: str, side: int) -> _Half:
        aligned, pairs = self.alignment[:2], self.alignment.pairs
        peaks = (self.query, self.reference)[side].peaks(0) if stage == "raw" else aligned[side]
        partners, shifted = np.full(len(peaks), np.nan), np.zeros(len(peaks), bool)
        if stage != "raw":
            partners[pairs[:, side]] = aligned[1 - side][pairs[:, 1 - side], 0]
            shifted[pairs[self._shifted, side]] = True
        mz, values = peaks.T
        low, high = self.span or (-np.inf, np.inf)
        rows = np.flatnonzero((values > 0) & (mz >= low) & (mz <= high))
        rows = rows[np.argsort(-values[rows], kind="stable")]
        heights = (1, -1)[side] * SCALES[self.scale][1](values)
        return _Half(
            mz[rows], heights[rows], _relative(values)[rows], partners[rows], shifted[rows]
        )

    @property
    def _shifted(self) -> Mask:
        """Which of the alignment's pairs are shifted."""
        shifted = self.alignment.shifted
        return np.zeros(len(self.alignment.pairs), bool) if shifted is None else shifted

    def _plot(self, size: tuple[float, float]) -> tuple[Figure, list[Axes]]:
        figure, panels = new_figure(len(self.stages), 1, size, sharex=True)
        every_mz = np.concatenate([self.query.mz, self.reference.mz])
        margin = max(0.05 * np.ptp(every_mz), 1)
        span = self.span or (every_mz.min() - margin, every_mz.max() + margin)
        matches = len(self.alignment.pairs)
        matched = f", {matches} matched peak{'s' * (matches > 1)} (dotted)" if matches else ""
        if shifts := int(self._shifted.sum()):
            matched = matched.replace("(dotted)", f"({shifts} shifted: diamonds)")
        titles = {
            "raw": "As read",
            "processed": f"After preprocessing: score {self.alignment.score:.4f}{matched}",
        }
        for axes, stage in zip(panels, self.stages, strict=True):
            halves = [self._half(stage, side) for side in (0, 1)]
            for side, half in enumerate(halves):
                self._draw(axes, half, side, stage, 0.09 * (span[1] - span[0]))
            self._join_shifted(axes, *halves)
            axes.axhline(0, color=BLACK, linewidth=0.8)
            reach = 1.5 * (max(abs(half.heights).max(initial=0) for half in halves) or 1)
            axes.set(xlim=span, ylim=(-reach, reach), ylabel=SCALES[self.scale][0])
            axes.set_title(titles[stage], size=10, y=1)
            axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.8g}"))
            axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{abs(value):g}"))
        panels[-1].set_xlabel("m/z")
        return figure, panels

    def _join_shifted(self, axes: Axes, upper: _Half, lower: _Half) -> None:
        heights = dict(zip(lower.mz[lower.shifted], lower.heights[lower.shifted], strict=True))
        for row in np.flatnonzero(upper.shifted)[:JOINED_PEAKS]:
            if (partner := upper.partners[row]) in heights:
                ends = [upper.mz[row], partner], [upper.heights[row], heights[partner]]
                axes.plot(*ends, "--", color=UNMATCHED, linewidth=0.6, zorder=1)

    def _draw(self, axes: Axes, half: _Half, side: int, stage: str, spacing: float) -> None:
        mz, heights, matched = half.mz, half.heights, np.isfinite(half.partners)
        colour, sign = (BLUE, VERMILION)[side], (1, -1)[side]
        coloured = matched | (stage == "raw")
        _stems(axes, mz[~coloured], heights[~coloured], UNMATCHED, 1)
        _stems(axes, mz[coloured], heights[coloured], colour, 1.2)
        direct, shifted = matched & ~half.shifted, half.shifted
        axes.plot(mz[direct], heights[direct], "o", color=colour, markersize=3)
        axes.plot(mz[shifted], heights[shifted], "D", color=colour, markersize=4, mfc="white")
        place: dict[str, Any] = {"xytext": (0, 3 * sign), "textcoords": "offset points"}
        labelled: list[float] = []
        for row, (at, height) in enumerate(zip(mz[:50], heights, strict=False)):
            # A label must clear the higher peaks beside it, and their labels.
            clear = (abs(mz[:row] - at) > spacing / 2).all()
            clear = clear and all(abs(at - other) > spacing for other in labelled)
            if clear and len(labelled) < LABELLED_PEAKS:
                labelled.append(at)
                edge = ("bottom", "top")[side]
                text = _mz_text(at)
                if side and matched[row]:
                    text = f"{text}\n{_difference(half.partners[row], at, shifted[row])}".strip()
                axes.annotate(text, (at, height), ha="center", va=edge, size=7.5, **place)
        spectrum, role = (self.query, self.reference)[side], self.roles[side]
        corner, edge = ((0.99, "top"), (0.01, "bottom"))[side]
        label = f"{role} {spectrum_label(spectrum)}"
        axes.text(0.01, corner, label, transform=axes.transAxes, va=edge, color=colour, size=8)

    def _places(self, axes: Axes, stage: str) -> dict[str, Any]:
        to_picture = axes.transData + axes.figure.transFigure.inverted()
        peaks = []
        for side in (0, 1):
            half = self._half(stage, side)
            tips = to_picture.transform(np.column_stack([half.mz, half.heights])).round(5)
            for row, (x, y) in enumerate(tips[:POINTABLE_PEAKS].tolist()):
                text = f"m/z {_mz_text(half.mz[row])}, {100 * half.shares[row]:.3g} %"
                if np.isfinite(partner := half.partners[row]):
                    text += f", matches {_mz_text(partner)}"
                    both = (partner, half.mz[row]) if side else (half.mz[row], partner)
                    if difference := _difference(*both, half.shifted[row]):
                        text += f" ({difference})"
                peaks.append((x, 1 - y, text))
        left, bottom, right, top = map(float, axes.get_position().extents)
        span = [float(end) for end in axes.get_xlim()]
        return {"span": span, "box": [left, 1 - top, right, 1 - bottom], "peaks": peaks}


def plot_mirror(
    query: Spectra, reference: Spectra, alignment: Alignment, caption: str, scale: str = "relative"
) -> Figure:
    """Both stages of a `Mirror`, over all its peaks."""
    return Mirror(query, reference, alignment, scale).figure(caption)
