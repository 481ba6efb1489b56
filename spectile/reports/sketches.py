"""Small SVG drawings, written directly, since a report may hold thousands.

Each is a kilobyte or two and takes about a millisecond; matplotlib needs a hundred times both.
"""

import math
from collections import defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np
from rdkit import Chem
from rdkit.Chem import rdDepictor

from spectile.arrays import Floats
from spectile.chemistry.molecules import bonds_with_bits, molecules
from spectile.identification.accepted import MarkedPeaks

QUERY_COLOUR, LIBRARY_COLOUR, UNMATCHED_COLOUR = "#0072B2", "#D55E00", "#AAA"
SHADE_COLOUR = "#BFE6D2"
DRAWN_POINTS = 3000
DRAWN_PEAKS = 80  # of each spectrum: the matched ones first, then the highest
LABELLED_PEAKS = 5
MOST_ATOMS = 200

# Coordinates are whole numbers of half pixels.
_WIDTH, _HEIGHT, _MARGIN = 1120, 400, 50
_AXIS, _REACH = 186, 156  # the height of the middle line, and of the highest peak
_LABEL_WIDTH = 96
_BOND, _LONGEST_SIDE, _TALLEST = 44, 520, 360
_ELEMENT_COLOURS = {"N": "#22C", "O": "#C00", "S": "#970", "P": "#C60"}
_HALOGEN_COLOUR = "#070"


def mirror_sketch(query: MarkedPeaks, library: MarkedPeaks, precursor_mz: float) -> str:
    """The query above the library spectrum. Heights are square roots of relative intensities."""
    halves = [_drawn(query), _drawn(library)]
    in_view = np.concatenate([*(half.peaks[:, 0] for half in halves), [precursor_mz]])
    low, high = np.nanmin(in_view) - 2, np.nanmax(in_view) + 2
    scale = (_WIDTH - 2 * _MARGIN) / (high - low)

    def place(mz: Any) -> Any:
        return np.rint(_MARGIN + (mz - low) * scale).astype(int)

    ticks = _ticks(low + 0.02 * (high - low), high)  # the axis's name stands at its left end
    marks = "".join(f"M{x} {_HEIGHT - 30}v8" for x in place(ticks))
    lines = [f'<path stroke="#000" d="M0 {_AXIS}H{_WIDTH}{marks}"/>']
    texts = [_text(x, _HEIGHT - 2, f"{mz:g}") for x, mz in zip(place(ticks), ticks, strict=True)]
    texts.append(_text(18, _HEIGHT - 2, "m/z"))
    if math.isfinite(precursor_mz):
        dashes = (
            f'stroke="#777" stroke-dasharray="4 8" d="M{place(precursor_mz)} 28V{_HEIGHT - 30}"'
        )
        lines.append(f"<path {dashes}/>")
    for half, sign, colour in zip(halves, (-1, 1), (QUERY_COLOUR, LIBRARY_COLOUR), strict=True):
        mz, intensities = half.peaks.T
        xs = place(mz)
        heights = np.ceil(_REACH * np.sqrt(intensities / intensities.max(initial=0))).astype(int)
        for shown, stroke in ((~half.matched, UNMATCHED_COLOUR), (half.matched, colour)):
            stems = zip(xs[shown].tolist(), (sign * heights[shown]).tolist(), strict=True)
            if path := "".join(f"M{x} {_AXIS}v{height}" for x, height in stems):
                lines.append(f'<path stroke="{stroke}" stroke-width="3" d="{path}"/>')
        for row in _labelled(xs.tolist()):
            y = _AXIS + sign * heights[row] + (-6 if sign < 0 else 21)
            texts.append(_text(xs[row], y, f"{mz[row]:.4f}".removesuffix(".0000")))
    return _svg(_WIDTH, _HEIGHT, 21, "".join(lines + texts))


def scatter_sketch(xs: Floats, ys: Floats, x_name: str, y_name: str) -> str:
    """Points, with a line at 0 and a dashed one at the median of `ys`."""
    left, right, top, bottom = 110, _WIDTH - 30, 20, _HEIGHT + 20
    spans = [(values.min(), values.max()) for values in (xs, np.append(ys, 0))]
    x_span, y_span = (
        (a - max(0.04 * (b - a), 0.5), b + max(0.04 * (b - a), 0.5)) for a, b in spans
    )

    def across(values: Any) -> Any:
        return np.rint(np.interp(values, x_span, (left, right))).astype(int)

    def down(values: Any) -> Any:
        return np.rint(np.interp(values, y_span, (bottom, top))).astype(int)

    axes = f"M{left} {top}V{bottom}H{right}M{left} {down(0)}H{right}"
    texts = [_text((left + right) // 2, bottom + 66, x_name)]
    texts.append(f'<g transform="rotate(-90)">{_text(-(top + bottom) // 2, 26, y_name)}</g>')
    for tick in _ticks(*x_span):
        axes += f"M{across(tick)} {bottom}v8"
        texts.append(_text(across(tick), bottom + 32, f"{tick:g}"))
    for tick in _ticks(*y_span):
        axes += f"M{left} {down(tick)}h-8"
        texts.append(_text(left - 36, down(tick) + 8, f"{tick:g}"))
    step = math.ceil(len(xs) / DRAWN_POINTS)
    dots = "".join(f"M{x} {y}h0" for x, y in zip(across(xs[::step]), down(ys[::step]), strict=True))
    paths = [
        f'fill="none" stroke="#000" d="{axes}"',
        f'stroke="{QUERY_COLOUR}" stroke-width="10" stroke-linecap="round" opacity=".7" d="{dots}"',
        f'stroke="{LIBRARY_COLOUR}" stroke-width="3" stroke-dasharray="12 8" '
        f'd="M{left} {down(np.median(ys))}H{right}"',
    ]
    content = "".join([*(f"<path {path}/>" for path in paths), *texts])
    return _svg(_WIDTH, bottom + 80, 24, content)


def structure_sketch(structure: str | None, shaded_bits: Collection[int] = ()) -> str | None:
    """A SMILES or InChI as a skeletal formula, without the stereochemistry that no spectrum shows.

    The pieces that set one of the Morgan `shaded_bits` are shaded. None if it cannot be drawn.
    """
    [molecule] = molecules([structure])
    if molecule is None or not 0 < molecule.GetNumAtoms() <= MOST_ATOMS:
        return None
    shaded = bonds_with_bits(molecule, shaded_bits) if shaded_bits else []
    Chem.Kekulize(molecule, clearAromaticFlags=True)
    rdDepictor.Compute2DCoords(molecule, useRingTemplates=True)  # or bridged rings overlap
    positions = molecule.GetConformer().GetPositions()
    points = positions[:, 0] - 1j * positions[:, 1]
    points -= complex(points.real.min(), points.imag.min())
    extent = max(points.real.max() / _LONGEST_SIDE, points.imag.max() / _TALLEST)
    scale = 1 / max(extent, 1.5 / _BOND)  # RDKit's bonds are 1.5 long
    bond_length, margin = 1.5 * scale, complex(56, 36)
    places = (points * scale + margin).tolist()
    size = max(round(0.55 * bond_length), 12)
    labels, neighbours = {}, defaultdict(list)
    bonds = [molecule.GetBondWithIdx(i) for i in range(molecule.GetNumBonds())]
    ends = [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in bonds]
    for first, second in ends:
        neighbours[first].append(places[second])
        neighbours[second].append(places[first])
    for index, place in enumerate(places):
        if label := _atom_label(molecule.GetAtomWithIdx(index), place, neighbours[index], size):
            labels[index] = label
    rings = sorted(molecule.GetRingInfo().AtomRings(), key=lambda ring: abs(len(ring) - 6))
    path = ""
    for bond, (first, second) in zip(bonds, ends, strict=True):
        ring = next((ring for ring in rings if first in ring and second in ring), None)
        centre = sum(places[atom] for atom in ring) / len(ring) if ring else None
        gaps = [0.55 * size if atom in labels else 0 for atom in (first, second)]
        order = int(bond.GetBondTypeAsDouble())
        path += _bond_path(places[first], places[second], gaps, order, centre)
    corner = complex(points.real.max(), points.imag.max()) * scale + 2 * margin
    skeleton = f'<path stroke="#000" stroke-width="2.4" stroke-linecap="round" d="{path}"/>'
    if shaded:
        pairs = ((places[ends[bond][0]], places[ends[bond][1]]) for bond in shaded)
        lines = "".join(_bond_path(*pair, [0, 0], 1, None) for pair in pairs)
        style = f'stroke="{SHADE_COLOUR}" stroke-width="{0.55 * bond_length:.0f}"'
        skeleton = f'<path {style} stroke-linecap="round" d="{lines}"/>{skeleton}'
    width, height = (2 * math.ceil(side / 2) for side in (corner.real, corner.imag))
    return _svg(width, height, size, skeleton + "".join(labels.values()))


def _svg(width: int, height: int, font_size: int, content: str) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width // 2}" height="{height // 2}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="{font_size}" '
        f'text-anchor="middle">{content}</svg>'
    )


def _text(x: int, y: int, text: str) -> str:
    return f'<text x="{x}" y="{y}">{text}</text>'


def _drawn(half: MarkedPeaks) -> MarkedPeaks:
    """The peaks to draw, the highest first. The highest few are drawn, matched or not."""
    rows = np.flatnonzero(half.peaks[:, 1] > 0)
    rows = rows[np.argsort(-half.peaks[rows, 1], kind="stable")]
    comes_first = half.matched[rows] | (np.arange(len(rows)) < DRAWN_PEAKS // 2)
    rows = rows[np.sort(np.argsort(~comes_first, kind="stable")[:DRAWN_PEAKS])]
    return MarkedPeaks(half.peaks[rows], half.matched[rows])


def _labelled(xs: list[int]) -> list[int]:
    """Of peaks in falling order, those whose label clears all higher peaks and their labels."""
    rows: list[int] = []
    for row, x in enumerate(xs[: 4 * LABELLED_PEAKS]):
        clears_peaks = all(abs(x - other) > _LABEL_WIDTH / 2 for other in xs[:row])
        if clears_peaks and all(abs(x - xs[other]) > _LABEL_WIDTH for other in rows):
            rows.append(row)
    return rows[:LABELLED_PEAKS]


def _ticks(low: float, high: float) -> Floats:
    power = 10 ** math.floor(math.log10((high - low) / 7))
    step = next(power * n for n in (1, 2, 5, 10) if (high - low) / (power * n) <= 7)
    return np.arange(math.ceil(low / step), math.floor(high / step) + 1) * float(step)


def _atom_label(atom: Any, place: complex, neighbours: list[complex], size: int) -> str:
    """The symbol on the atom's place, with its hydrogens on the side away from its bonds."""
    symbol, charge, isotope = atom.GetSymbol(), atom.GetFormalCharge(), atom.GetIsotope()
    if symbol == "C" and neighbours and not charge and not isotope:
        return ""
    count = atom.GetTotalNumHs()
    hydrogens = {0: "", 1: "H"}.get(count, f"H{chr(0x2080 + min(count, 9))}")
    sign = ("\u207a" if charge > 0 else "\u207b") * abs(charge)
    if isotope:
        symbol = {"2H": "D"}.get(f"{isotope}{symbol}", f"{isotope}{symbol}")
    colour = _ELEMENT_COLOURS.get(
        symbol, _HALOGEN_COLOUR if symbol in ("F", "Cl", "Br") else "#000"
    )
    x, y, half_letter = round(place.real), round(place.imag + 0.36 * size), round(0.38 * size)
    pull = sum(other - place for other in neighbours)
    start = f'<text fill="{colour}" y="{y}"'
    if hydrogens and len(neighbours) > 1 and abs(pull.imag) > abs(pull.real):
        above_or_below = y - round(math.copysign(0.9 * size, pull.imag))
        stacked = f'<text fill="{colour}" y="{above_or_below}" x="{x}">{hydrogens}</text>'
        return f'{start} x="{x}">{symbol}{sign}</text>{stacked}'
    if hydrogens and pull.real > 1:
        return f'{start} x="{x + half_letter}" text-anchor="end">{sign}{hydrogens}{symbol}</text>'
    if hydrogens or sign:
        return f'{start} x="{x - half_letter}" text-anchor="start">{symbol}{hydrogens}{sign}</text>'
    return f'{start} x="{x}">{symbol}</text>'


def _bond_path(
    start: complex, end: complex, gaps: list[float], order: int, ring_centre: complex | None
) -> str:
    """A ring's second line lies inside it, and is shorter. `gaps` leave room for labels."""
    length = abs(end - start) or 1
    along = (end - start) / length
    aside = 0.17 * length * along * 1j
    lines = [(0j, 0.0)]  # each line's shift, and how much shorter it is at each end
    if order == 2 and ring_centre is not None:
        is_inward = ((ring_centre - start) * aside.conjugate()).real > 0
        lines.append((aside if is_inward else -aside, 0.13 * length))
    elif order == 2:
        lines = [(aside / 2, 0), (-aside / 2, 0)]
    elif order == 3:
        lines += [(aside, 0), (-aside, 0)]
    path = ""
    for shift, shortening in lines:
        first = start + shift + along * max(gaps[0], shortening)
        last = end + shift - along * max(gaps[1], shortening)
        path += f"M{first.real:.0f} {first.imag:.0f} {last.real:.0f} {last.imag:.0f}"
    return path
