"""The markers of retention-index ladders: n-alkanes, and fatty acid methyl esters (FAMEs)."""

import re
from typing import NamedTuple

import numpy as np

from spectile.arrays import Floats

ALKANE, FAME = "alkane", "FAME"
MOST_CARBONS = 120
METHYLENE = 14  # the nominal mass from one member of a series to the next

_UNITS = ("", "hen", "do", "tri", "tetra", "penta", "hexa", "hepta", "octa", "nona")
_TENS = ("dec", "cos", "triacont", "tetracont", "pentacont", "hexacont")
_STEMS = {
    **{
        f"{unit}{tens}": 10 * decade + ones
        for decade, tens in enumerate(_TENS, 1)
        for ones, unit in enumerate(_UNITS)
    },
    "but": 4,
    "pent": 5,
    "hex": 6,
    "hept": 7,
    "oct": 8,
    "non": 9,
    "undec": 11,
    "eicos": 20,
    "icos": 20,
    "heneicos": 21,
    "henicos": 21,
    "uncos": 21,
    "untriacont": 31,
}
_ACIDS = {
    "capro": 6, "enanth": 7, "capryl": 8, "pelargon": 9, "capr": 10, "laur": 12, "myrist": 14,
    "palmit": 16, "margar": 17, "stear": 18, "arachid": 20, "behen": 22, "lignocer": 24,
    "cerot": 26, "montan": 28, "meliss": 30,
}  # fmt: skip


class Marker(NamedTuple):
    series: str  # ALKANE or FAME; empty for a carbon number alone
    carbons: int  # of a FAME, those of its acid


def marker_named(name: str) -> Marker | None:
    """From `12`, `C12`, `n-Dodecane`, `Alkane C12`, `methyl laurate` or `FAME C12:0`."""
    name = name.strip().lower()
    if alkane := re.fullmatch(r"(?:n[- ])?([a-z]+)ane?", name):
        return Marker(ALKANE, _STEMS[alkane[1]]) if alkane[1] in _STEMS else None
    ester = re.fullmatch(r"methyl (?:n-)?([a-z]+?)(?:ano)?ate", name) or re.fullmatch(
        r"(?:n-)?([a-z]+?)(?:ano)?ic acid,? methyl ?ester", name
    )
    if ester and (carbons := (_STEMS | _ACIDS).get(ester[1])):
        return Marker(FAME, carbons)
    number = re.fullmatch(r"(\d{1,3})(?:[.,]0*)?", name) or re.search(
        r"(?<![a-z0-9])n?c[- ]?(\d{1,3})(?::0)?(?![0-9a-gi-z:])", name
    )
    if not number or not 0 < int(number[1]) <= MOST_CARBONS:
        return None
    if re.search("fame|methyl|:0", name):
        return Marker(FAME, int(number[1]))
    return Marker(ALKANE if re.search(r"an\b|ane", name) else "", int(number[1]))


def marker_of_formula(formula: str) -> Marker | None:
    if match := re.fullmatch(r"C(\d{1,3})H(\d{1,3})(O2)?", formula):
        carbons, hydrogens = int(match[1]), int(match[2])
        if match[3] and hydrogens == 2 * carbons:
            return Marker(FAME, carbons - 1)
        if not match[3] and hydrogens == 2 * carbons + 2:
            return Marker(ALKANE, carbons)
    return None


def marker_of_peaks(peaks: Floats) -> Marker | None:
    """From an EI spectrum, (peaks, 2), if it has the series' fragments and a molecular ion."""
    masses = np.floor(peaks[:, 0] + 0.35).clip(max=2 * METHYLENE * MOST_CARBONS).astype(int)
    heights = np.bincount(masses, peaks[:, 1], minlength=METHYLENE * MOST_CARBONS)
    highest, base = heights.max(), int(heights.argmax())
    if base in (43, 57, 71, 85) and min(heights[[57, 71, 85]]) > 0.1 * highest:
        series, rest = ALKANE, 2
    elif base in (74, 87) and min(heights[[74, 87]]) > 0.2 * highest:
        series, rest = FAME, 46
    else:
        return None
    # At the other masses of its series there are only isotope peaks, below their neighbours.
    carbons = np.arange(7, MOST_CARBONS - 4)
    ions = METHYLENE * carbons + rest
    own, fragments = heights[ions], np.maximum(heights[ions - 1], heights[ions - 2])
    own[(own <= 2 * fragments) | (own < 0.001 * highest)] = 0
    if not own.any():
        return None
    place = np.flatnonzero(own >= 0.3 * own.max())[-1]
    # Just above a molecular ion lies nothing as strong, and anywhere above it no fragment.
    just_above = heights[ions[place] + 3 :][: 4 * METHYLENE].max()
    if max(just_above / 2, fragments[place + 1 :].max(initial=0)) > 0.5 * own[place]:
        return None
    return Marker(series, int(carbons[place]))
