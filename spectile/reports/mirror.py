"""Mirror plots of two spectra, before and after preprocessing."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from spectile.arrays import Floats, Mask
from spectile.reports.figures import BLACK, BLUE, VERMILION, new_figure
from spectile.similarities.similarity import Alignment
from spectile.spectra import Spectra

LABELLED_PEAKS = 5
UNMATCHED = "#AAAAAA"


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
    peaks: Floats  # (peaks, 2)
    matched: Mask | None  # None before matching
    label: str


def spectrum_label(spectrum: Spectra) -> str:
    name, own = spectrum.column("name")[0], spectrum.metadata["id"][0]
    return textwrap.shorten(
        f"{own}: {name}" if name and name != own else own, 90, placeholder="..."
    )


def _draw(axes: Axes, half: _Half, sign: int, colour: str, scale: str, spacing: float) -> None:
    present = half.peaks[:, 1] > 0
    mz, heights = half.peaks[present, 0], sign * SCALES[scale][1](half.peaks[present, 1])
    matched = np.ones(len(mz), bool) if half.matched is None else half.matched[present]
    axes.vlines(mz[~matched], 0, heights[~matched], color=UNMATCHED, linewidth=1)
    axes.vlines(mz[matched], 0, heights[matched], color=colour, linewidth=1.2)
    if half.matched is not None:
        axes.plot(mz[matched], heights[matched], "o", color=colour, markersize=3)
    labelled: list[float] = []
    for peak in np.argsort(-np.abs(heights))[:50]:
        if len(labelled) < LABELLED_PEAKS and all(abs(mz[peak] - m) > spacing for m in labelled):
            labelled.append(mz[peak])
            text, side = f"{mz[peak]:.4f}".removesuffix(".0000"), "bottom" if sign > 0 else "top"
            place = {"xytext": (0, 3 * sign), "textcoords": "offset points"}
            axes.annotate(text, (mz[peak], heights[peak]), ha="center", va=side, size=7, **place)  # type: ignore[arg-type]
    corner, side = (0.99, "top") if sign > 0 else (0.01, "bottom")
    axes.text(0.01, corner, half.label, transform=axes.transAxes, va=side, color=colour, size=8)


def plot_mirror(
    query: Spectra, reference: Spectra, alignment: Alignment, caption: str, scale: str = "relative"
) -> Figure:
    """The query above and the library spectrum below. Matched peaks are coloured and dotted."""
    figure, panels = new_figure(2, 1, (9, 7.5), sharex=True)
    labels = f"Query {spectrum_label(query)}", f"Library {spectrum_label(reference)}"
    raw = [
        _Half(s.peaks(0), None, label) for s, label in zip((query, reference), labels, strict=True)
    ]
    aligned = [
        _Half(peaks, np.isin(np.arange(len(peaks)), alignment.pairs[:, side]), labels[side])
        for side, peaks in enumerate((alignment.query, alignment.library))
    ]
    every_mz = np.concatenate([half.peaks[:, 0] for half in (*raw, *aligned)])
    spacing = 0.06 * np.ptp(every_mz) if len(every_mz) else 0
    titles = (
        "As read",
        f"After preprocessing: score {alignment.score:.4f}, "
        f"{len(alignment.pairs)} matched peaks (dotted)",
    )
    for axes, halves, title in zip(panels, (raw, aligned), titles, strict=True):
        for half, sign, colour in zip(halves, (1, -1), (BLUE, VERMILION), strict=True):
            _draw(axes, half, sign, colour, scale, spacing)
        axes.axhline(0, color=BLACK, linewidth=0.8)
        reach = 1.25 * max(map(abs, axes.get_ylim()))
        axes.set(ylim=(-reach, reach), ylabel=SCALES[scale][0])
        axes.set_title(title, size=10)
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{abs(value):g}"))
    panels[-1].set_xlabel("m/z")
    figure.supxlabel(textwrap.fill(caption, 130), size=8)
    return figure
