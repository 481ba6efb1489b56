"""Adducts, however they are spelt."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache

from spectile.chemistry.formulas import parse_formula
from spectile.errors import InputError

_ABBREVIATIONS = {
    "ACN": "C2H3N",
    "AcO": "C2H3O2",
    "AcOH": "C2H4O2",
    "Ac": "C2H3O2",
    "DMSO": "C2H6OS",
    "FA": "CH2O2",
    "Hac": "C2H4O2",
    "HOAc": "C2H4O2",
    "IsoProp": "C3H8O",
    "MeCN": "C2H3N",
    "MeOH": "CH4O",
    "OAc": "C2H3O2",
    "TFA": "C2HF3O2",
    "acetate": "C2H3O2",
    "formate": "CHO2",
}
# These give an adduct its charge when none is written.
_CARRIERS = {
    **dict.fromkeys(["H", "Li", "Na", "K", "Cs", "Ag", "NH4"], 1),
    **dict.fromkeys(["Ca", "Mg", "Fe"], 2),
    **dict.fromkeys(["F", "Cl", "Br", "I", "OH", "HCOO", "HCO2", "CHO2", "COOH", "formate"], -1),
    **dict.fromkeys(["CH3COO", "CH3CO2", "C2H3O2", "Ac", "AcO", "OAc", "acetate", "NO3"], -1),
}
_SPELLINGS = {name.lower(): name for name in (*_ABBREVIATIONS, *_CARRIERS, "H2O", "NH3", "HCOOH")}
# An ion of the same composition and charge as one of these takes its name.
_USUAL = ("+H", "-H", "+NH4", "+FA-H", "+Hac-H", "+TFA-H", "+ACN+H", "+ACN+Na", "+CH3OH+H")
_USUAL_LOSSES = ("+H-H2O", "+H-2H2O", "-H-H2O")

_TERM = r"([+-])(\d{0,2})([A-Za-z][A-Za-z0-9]*)"
_BODY = rf"(?P<molecules>[1-9]?)[Mm](?P<terms>(?:{_TERM})*)"
_BRACKETED = re.compile(rf"[\[(]{_BODY}[+-]?[\])](?P<charge>\d{{0,2}}[+-]+|[+-]\d{{1,2}}|)")
_BARE = re.compile(rf"{_BODY}(?P<charge>[+-]*)")
_SIGNS = str.maketrans("\u2212\u2013\u207b\u207a", "---+", " \t*.\u2022\u00b7")


@dataclass(frozen=True)
class Adduct:
    """An ion made of `molecules` copies of a compound, with atoms gained or lost."""

    name: str
    charge: int
    molecules: int = field(repr=False)
    change: tuple[tuple[str, int], ...] = field(repr=False)

    def ion_formula(self, neutral_counts: Mapping[str, int]) -> dict[str, int]:
        """The ion's atoms. InputError if the compound lacks atoms that the adduct loses."""
        counts = Counter({element: n * self.molecules for element, n in neutral_counts.items()})
        counts.update(dict(self.change))
        if lacking := -counts:
            raise InputError(f"{self.name} loses more {', '.join(lacking)} than the formula has.")
        return dict(+counts)


@lru_cache(maxsize=4096)
def parse_adduct(text: str) -> Adduct | None:
    """The adduct written as `M+H`, `[M + H]+`, `[2M-H2O+Na]1+` and so on; None if it is not one.

    Spellings of one ion get one name: gains come before losses.
    """
    adduct = _parse(text)
    if adduct and (terms := _usual_terms().get((adduct.change, adduct.charge))):
        return replace(adduct, name=_name(adduct.molecules, terms, adduct.charge))
    return adduct


@cache
def _usual_terms() -> dict[object, str]:
    adducts = {terms: _parse(f"M{terms}") for terms in _USUAL + _USUAL_LOSSES}
    return {(adduct.change, adduct.charge): terms for terms, adduct in adducts.items() if adduct}


def _parse(text: str) -> Adduct | None:
    text = text[:200].translate(_SIGNS)
    match = _BRACKETED.fullmatch(text) or _BARE.fullmatch(text)
    if not match:
        return None
    parts: Counter[str] = Counter()
    for sign, digits, part in re.findall(_TERM, match["terms"]):
        parts[_SPELLINGS.get(part.lower(), part)] += int(sign + (digits or "1"))
    change: Counter[str] = Counter()
    for part, copies in parts.items():
        try:
            atoms = parse_formula(_ABBREVIATIONS.get(part, part))
        except InputError:
            return None
        change.update({element: n * copies for element, n in atoms.items()})
    charge = signed_charge(match["charge"]) or sum(
        _CARRIERS.get(part, 0) * copies for part, copies in parts.items()
    )
    if not charge:
        return None
    order = sorted(parts, key=lambda p: (parts[p] < 0, (p in _CARRIERS) == (parts[p] > 0), p))
    terms = "".join(
        f"{'+' if parts[p] > 0 else '-'}{_count(parts[p])}{p}" for p in order if parts[p]
    )
    molecules = int(match["molecules"] or 1)
    atoms_changed = tuple(sorted((element, n) for element, n in change.items() if n))
    return Adduct(_name(molecules, terms, charge), charge, molecules, atoms_changed)


def signed_charge(text: str) -> int:
    """The charge written as `2+`, `-1`, `1.0` or `++`; 0 if there is none."""
    match = re.fullmatch(r"([+-]*) ?(\d{0,3})(?:[.,]0*)? ?([+-]*)", text)
    if not match:
        return 0
    signs = match[1] + match[3]
    return int(match[2] or len(signs)) * (-1 if "-" in signs else 1)


def _count(copies: int) -> str:
    return "" if abs(copies) == 1 else str(abs(copies))


def _name(molecules: int, terms: str, charge: int) -> str:
    return f"[{_count(molecules)}M{terms}]{_count(charge)}{'+' if charge > 0 else '-'}"
