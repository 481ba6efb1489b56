"""Adducts, however they are spelt. What is in doubt is not read, so no ion becomes another."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from itertools import product

from spectile.chemistry.formulas import format_formula, mass_of, parse_formula
from spectile.errors import InputError

ELECTRON_MASS = 0.00054857990946
ISOTOPE_SPACING = 1.0033548  # carbon-13 less carbon-12
# Another element's isotope may be the heavy one: chlorine-37 lies 0.005 a step lower.
_ISOTOPE_DOUBT = 0.0065

_ABBREVIATIONS = {
    **dict.fromkeys(["ACN", "MeCN"], "C2H3N"),
    **dict.fromkeys(["Hac", "AcOH", "HOAc"], "C2H4O2"),
    **dict.fromkeys(["AcO", "OAc", "acetate"], "C2H3O2"),
    **dict.fromkeys(["IsoProp", "IPA"], "C3H8O"),
    "DMSO": "C2H6OS",
    "EtOH": "C2H6O",
    "FA": "CH2O2",
    "MeOH": "CH4O",
    "NaFA": "CHNaO2",
    "TFA": "C2HF3O2",
    "formate": "CHO2",
}
# Gained, each of these is the acid to some programs and its anion to others.
_ACIDS = {"FA": ("FA", "HCOO"), "Ac": ("Hac", "CH3COO"), "TFA": ("TFA", "CF3COO")}
# The charges that a part can bring, by its formula in Hill order.
_CARRIERS: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(["H", "D", "Li", "Na", "K", "Rb", "Cs", "Ag", "H4N", "H3O"], (1,)),
    **dict.fromkeys(["Mg", "Ca", "Sr", "Ba", "Mn", "Co", "Ni", "Zn"], (2,)),
    **dict.fromkeys(["F", "Cl", "Br", "I", "HO", "NO3", "CHO2", "C2H3O2", "C2F3O2"], (-1,)),
    "Al": (3,),
    "Cu": (2, 1),
    "Fe": (2, 3),
}
_NAMES = [*_ABBREVIATIONS, *_ACIDS, "H2O", "NH3", "NH4", "OH", "HCOO", "HCOOH", "CH3COO", "CH3OH"]
_NAMES += ["H", "Li", "Na", "K", "Cs", "Ag", "Mg", "Ca", "Fe", "Cl", "Br"]
_SPELLINGS = {name.lower(): name for name in _NAMES} | {"h20": "H2O"}
# An ion of the same composition and charge as one of these takes its name.
_USUAL = ("+H", "-H", "+NH4", "+FA-H", "+Hac-H", "+TFA-H", "+ACN+H", "+ACN+Na", "+CH3OH+H")
_USUAL_LOSSES = ("+H-H2O", "+H-2H2O", "-H-H2O")

_TERM = re.compile(r"([+-])(\d{0,2})([A-Za-z(][A-Za-z0-9()]*)")
# NIST writes Cat for a compound that is a cation already.
_BODY = rf"(?P<molecules>[1-9]?)(?P<symbol>[Mm]|Cat|Anion)(?P<terms>(?:{_TERM.pattern}){{0,8}})"
_CHARGE = r"(?P<charge>\d{0,2}[+-]+|[+-]\d{1,2}|)"
_WITH_CHARGE = [  # GNPS drops the opening bracket of some
    re.compile(rf"\[?{_BODY}[+-]?\]{_CHARGE}"),
    re.compile(rf"\({_BODY}[+-]?\){_CHARGE}"),
    re.compile(rf"{_BODY}[;,]{_CHARGE}"),
]
_BARE = re.compile(rf"{_BODY}(?P<charge>[+-]*)")
_SIGNS = str.maketrans("\u2212\u2013\u2010", "---", " \t*\u2022\u00b7")
# Isotope labels look like counts, and "C02" and "C6H1206" have a zero for an O.
_MISLEADING = re.compile(
    r"[+-](13C|15N|18O|34S|3[57]Cl|79Br|81Br)(?![A-Za-z])|[A-Za-z](0|[0-9]{3})"
)


@dataclass(frozen=True)
class Adduct:
    """An ion made of `molecules` copies of a compound, with atoms gained or lost."""

    name: str
    charge: int
    molecules: int = field(repr=False)
    change: tuple[tuple[str, int], ...] = field(repr=False)
    isotopes: int = field(default=0, repr=False)  # steps above the monoisotopic ion

    def ion_formula(self, neutral_counts: Mapping[str, int]) -> dict[str, int]:
        """The ion's atoms. InputError if the compound lacks atoms that the adduct loses."""
        counts = Counter({element: n * self.molecules for element, n in neutral_counts.items()})
        counts.update(dict(self.change))
        if lacking := -counts:
            raise InputError(f"{self.name} loses more {', '.join(lacking)} than the formula has.")
        return dict(+counts)

    @property
    def mass_shift(self) -> float:
        """What the ion weighs beyond its molecules, in Da, electrons included."""
        atoms = mass_of(dict(self.change))
        return atoms + self.isotopes * ISOTOPE_SPACING - self.charge * ELECTRON_MASS

    def mz(self, mass: float) -> float:
        """The ion's m/z, for a compound of this monoisotopic mass."""
        return (self.molecules * mass + self.mass_shift) / abs(self.charge)

    def explains(self, precursor_mz: float, mass: float, tolerance: float) -> bool:
        """Whether a compound of this mass gives this precursor, within a tolerance in Da."""
        return abs(self.mz(mass) - precursor_mz) <= tolerance + self.isotopes * _ISOTOPE_DOUBT


@lru_cache(maxsize=4096)
def parse_adduct(text: str, polarity: str | None = None) -> Adduct | None:
    """The adduct written as `M+H`, `[M + H]+`, `[2M-H2O+Na]1+` and so on; None if it is not one.

    Spellings of one ion get one name: gains come before losses. `polarity` decides only where the
    text leaves the sign open, as `M` does.
    """
    readings = readings_of(text)
    if len({adduct.charge > 0 for adduct in readings}) > 1:
        positive = {"positive": True, "negative": False}.get(polarity or "")
        readings = tuple(adduct for adduct in readings if (adduct.charge > 0) == positive)
    return readings[0] if readings else None


@lru_cache(maxsize=4096)
def readings_of(text: str) -> tuple[Adduct, ...]:
    """Every ion that the text may mean, the likeliest first."""
    return tuple(dict.fromkeys(map(_usual_name, _readings(text))))


def signed_charge(text: str) -> int:
    """The charge written as `2+`, `-1`, `1.0` or `++`; 0 if there is none."""
    match = re.fullmatch(r"([+-]*) ?(\d{0,3})(?:[.,]0*)? ?([+-]*)", text)
    if not match:
        return 0
    signs = match[1] + match[3]
    return int(match[2] or len(signs)) * (-1 if "-" in signs else 1)


def _readings(text: str) -> Iterator[Adduct]:
    text = _tidy(text)
    bracketed = next(filter(None, (pattern.fullmatch(text) for pattern in _WITH_CHARGE)), None)
    match = bracketed or _BARE.fullmatch(text)
    if not match or _MISLEADING.search(text):
        return
    written = signed_charge(match["charge"])
    ranked = []
    for parts, isotopes in _spelt_out(match["terms"]):
        carried = _carried_charges(parts)
        charges = _likely_charges(parts, carried)
        if written and (bracketed or abs(written) > 1):
            charges = [written]
        elif written:  # in M+2H+ the last sign is the proton's, and in M-H+ it may be
            charges = [z for z in charges if z * written > 0] or [written, *charges]
        for charge in charges:
            adduct = _adduct(match["molecules"], match["symbol"], parts, isotopes, charge)
            ranked.append(((charge not in carried, charge in carried and abs(charge)), adduct))
        if carried.intersection(charges):  # the acid balances the charge, so its anion is not meant
            break
    yield from (adduct for _, adduct in sorted(ranked, key=lambda item: item[0]))


def _tidy(text: str) -> str:
    """The text without blanks and radical dots, and with charges and losses in their places."""
    text = unicodedata.normalize("NFKC", text[:200]).translate(_SIGNS)
    text = re.sub(r"\.(?=[+\]-]*$)", "", text)
    text = re.sub(r"^(.*)\](\d?[+-])\[(-\w+)\]$", r"\1\3]\2", text)  # [M+H]+[-H2O]
    text = re.sub(r"(?<=[+-])(Mg|Ca|Mn|Fe|Cu|Zn|Al)[23]\+(?=[+\]-])", r"\1", text)  # M+Fe3+-2H
    text = re.sub(r"^(M\+(?:Mg|Ca|Mn|Fe|Cu|Zn|Al))([23]\+)$", r"\1;\2", text)
    return re.sub(r"^(\d?M([+-])(\d)(?:H|Na|K))(\3\2)$", r"\1;\4", text)  # M+2H2+


def _spelt_out(terms: str) -> Iterator[tuple[Counter[str], int]]:
    """Each way to read the terms: the copies of each part, and the steps of isotopes."""
    choices, isotopes = [], 0
    for sign, digits, written in _TERM.findall(terms):
        copies = int(sign + (digits or "1"))
        if written == "i" and copies > 0:
            isotopes += copies
        elif written != "e":  # the charge accounts for electrons
            part = _part(written)
            if part is None or (part == "Ac" and copies < 0):  # acetyl, ketene or acetic acid
                return
            meanings = _ACIDS.get(part, (part,)) if copies > 0 else (part,)
            choices.append([(meaning, copies) for meaning in meanings])
    for chosen in product(*choices):
        parts: Counter[str] = Counter()
        for part, copies in chosen:
            parts[part] += copies
        yield parts, isotopes


def _part(written: str) -> str | None:
    """A part's usual spelling. Letter case is mended only in what is no formula: CS is not Cs."""
    written = re.sub(r"^\((\w+)\)$", r"\1", written)
    if written != "H20":
        with suppress(InputError):
            _atoms(written)
            return written
    return _SPELLINGS.get(written.lower())


def _atoms(part: str) -> dict[str, int]:
    return parse_formula(_ABBREVIATIONS.get(part, part))


def _valences(part: str) -> tuple[int, ...]:
    return _CARRIERS.get(format_formula(_atoms(part)), ())


def _carried_charges(parts: Counter[str]) -> set[int]:
    """The charges, other than 0, that the parts can add up to."""
    carriers = [(_valences(part), n) for part, n in parts.items() if n and _valences(part)]
    # Beside another carrier, a lost Cl or OH left as a radical.
    carriers = [(each, n) for each, n in carriers if n > 0 or each[0] > 0] or carriers
    options = [[valence * n for valence in each] for each, n in carriers]
    return {sum(charges) for charges in product(*options)} - {0}


def _likely_charges(parts: Counter[str], carried: set[int]) -> list[int]:
    """The charges that an ion may have if none is written."""
    if carried:
        # A compound with a charge of its own, or a radical, makes M+2H singly charged.
        single = {1 if charge > 0 else -1 for charge in carried}
        return sorted(carried | single, reverse=True)
    # What is gained may be a carrier that is not known here, or several, as in M+Na2.
    gains_are_known = all(n <= 0 or _valences(part) for part, n in parts.items())
    return [1, -1] if gains_are_known else []


def _adduct(molecules: str, symbol: str, parts: Counter[str], isotopes: int, charge: int) -> Adduct:
    change: Counter[str] = Counter()
    for part, copies in parts.items():
        change.update({element: n * copies for element, n in _atoms(part).items()})
    order = sorted(parts, key=lambda p: (parts[p] < 0, bool(_valences(p)) == (parts[p] > 0), p))
    terms = "".join(
        f"{'+' if parts[p] > 0 else '-'}{_count(parts[p])}{p}" for p in order if parts[p]
    )
    if isotopes:
        terms += f"+{_count(isotopes)}i"
    count = int(molecules or 1)
    name = _name(count, symbol.capitalize() + terms, charge)
    atoms = tuple(sorted((element, n) for element, n in change.items() if n))
    return Adduct(name, charge, count, atoms, isotopes)


def _usual_name(adduct: Adduct) -> Adduct:
    terms = _usual_terms().get((adduct.change, adduct.charge))
    if terms is None or adduct.isotopes or adduct.name.lstrip("[123456789")[0] != "M":
        return adduct
    return replace(adduct, name=_name(adduct.molecules, f"M{terms}", adduct.charge))


@cache
def _usual_terms() -> dict[object, str]:
    adducts = {terms: next(_readings(f"M{terms}")) for terms in _USUAL + _USUAL_LOSSES}
    return {(adduct.change, adduct.charge): terms for terms, adduct in adducts.items()}


def _count(copies: int) -> str:
    return "" if abs(copies) == 1 else str(abs(copies))


def _name(molecules: int, body: str, charge: int) -> str:
    return f"[{_count(molecules)}{body}]{_count(charge)}{'+' if charge > 0 else '-'}"
