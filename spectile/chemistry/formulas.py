"""Molecular formulas as counts of elements."""

import re
from collections import Counter
from collections.abc import Mapping

from spectile.errors import InputError

_SYMBOLS = """
    H D He Li Be B C N O F Ne Na Mg Al Si P S Cl Ar K Ca Sc Ti V Cr Mn Fe Co Ni Cu Zn Ga Ge As Se
    Br Kr Rb Sr Y Zr Nb Mo Tc Ru Rh Pd Ag Cd In Sn Sb Te I Xe Cs Ba La Ce Pr Nd Pm Sm Eu Gd Tb Dy
    Ho Er Tm Yb Lu Hf Ta W Re Os Ir Pt Au Hg Tl Pb Bi Po At Rn Fr Ra Ac Th Pa U Np Pu Am Cm
"""
ELEMENTS = frozenset(_SYMBOLS.split())  # D, deuterium, counts as an element of its own

# The usual elements, so that most runs need not import RDKit.
_MASSES = {
    "H": 1.00782503207,
    "D": 2.0141017778,
    "B": 11.0093054,
    "C": 12.0,
    "N": 14.0030740048,
    "O": 15.99491461956,
    "F": 18.99840322,
    "Na": 22.9897692809,
    "Si": 27.9769265325,
    "P": 30.97376163,
    "S": 31.972071,
    "Cl": 34.96885268,
    "K": 38.96370668,
    "Br": 78.9183371,
    "I": 126.904473,
}

_CHARGE = re.compile(r"(?<=\])\d?[+-]+$|[+-]+\d?$")
_TOKEN = re.compile(r"([(\[])|([A-Z][a-z]?|[)\]])([0-9]{0,9})|.")
_SUBSCRIPTS = str.maketrans("₀₁₂₃₄₅₆₇₈₉", "0123456789")


def parse_formula(text: str) -> dict[str, int]:
    """Counts of each element in `C8H10N4O2`, `[C21H43N2O3]+` or `C2H4(OH)2`. Charge is ignored."""
    error = InputError(f"{text[:80]!r} is not a molecular formula such as C8H10N4O2.")
    groups: list[Counter[str]] = [Counter()]
    for token in _TOKEN.finditer(_CHARGE.sub("", "".join(text.translate(_SUBSCRIPTS).split()))):
        opening, symbol, digits = token.groups()
        if opening:
            groups.append(Counter())
        elif symbol in ELEMENTS:
            groups[-1][symbol] += int(digits or 1)
        elif symbol in (")", "]") and len(groups) > 1:
            for element, count in groups.pop().items():
                groups[-1][element] += count * int(digits or 1)
        else:
            raise error
    if len(groups) > 1 or not +groups[0]:
        raise error
    return dict(+groups[0])


def format_formula(counts: Mapping[str, int]) -> str:
    """The formula in Hill order: C, H, then by alphabet; without carbon, all by alphabet."""
    first = ("C", "H") if counts.get("C") else ()
    elements = sorted(counts, key=lambda element: (element not in first, element))
    return "".join(f"{e}{counts[e] if counts[e] != 1 else ''}" for e in elements if counts[e])


def monoisotopic_mass(element: str) -> float:
    """The mass in Da of the element's most abundant isotope."""
    if element in _MASSES:
        return _MASSES[element]
    if element not in ELEMENTS:
        raise InputError(f"{element!r} is not a chemical element.")
    from rdkit import Chem

    return float(Chem.GetPeriodicTable().GetMostCommonIsotopeMass(element))


def mass_of(counts: Mapping[str, int]) -> float:
    """The monoisotopic mass in Da of these atoms."""
    return sum(monoisotopic_mass(element) * count for element, count in counts.items())
