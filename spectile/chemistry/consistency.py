"""Whether a record's structure, key, formula, adduct, precursor and polarity agree.

A field is mended only where the others, or the peaks, leave one answer.
"""

import math
import re
from collections import Counter
from collections.abc import Container, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from spectile.arrays import Floats
from spectile.chemistry.adducts import Adduct, parse_adduct
from spectile.chemistry.compounds import BLOCK_LETTERS, STRUCTURE_COLUMNS
from spectile.chemistry.formulas import format_formula, mass_of, parse_formula
from spectile.chemistry.structures import Structure, structure_of
from spectile.errors import InputError

# The fields that are checked or mended, and those that say how.
FIELDS = (
    *("smiles", "inchi", "inchikey", "formula", "precursor_formula", "adduct", "precursor_mz"),
    *("polarity", "stated_polarity", "charge", "ionization", "ms_level"),
)
_USUAL_ADDUCTS = """
    [M+H]+ [M+Na]+ [M+NH4]+ [M+K]+ [M+H-H2O]+ [M+H-2H2O]+ [M+H-NH3]+ [M+2H]2+ [2M+H]+ [2M+Na]+
    [M-H]- [M+FA-H]- [M+Hac-H]- [M+Cl]- [M-H-H2O]- [M-2H]2- [2M-H]-
"""
_ACCURATE = 0.01  # in Da, as the window of a search
_ROUNDED = 0.5  # for a precursor with two decimals at most


@dataclass(frozen=True)
class Finding:
    fault: str  # its kind, such as "wrong adduct"
    detail: str
    changes: dict[str, Any] = field(default_factory=dict)  # new values; none if it is ambiguous


def findings_of(fields: dict[str, Any], mz: Floats, attested: Container[str]) -> list[Finding]:
    """What is wrong with a record that has these FIELDS and peaks.

    `attested` are the compounds that other records give with both their structure and their key.
    Each finding assumes the changes of those before it.
    """
    record = _Record(dict(fields), mz)
    structure = _structure(record)
    if structure and "." in structure.smiles:
        structure = _without_salt(record, structure)
    mass = _mass(record, structure)
    if structure:
        _check_key(record, structure, attested)
    if mass is not None and record.has_one_precursor:
        _check_precursor(record, mass, structure.charge if structure else 0)
    _check_polarity(record, mass)
    return record.findings


def attested_compounds(structures: Iterable[tuple[str, str]]) -> set[str]:
    """Of structures that each come with a key's first block, the blocks that are right."""
    read = ((structure_of(text), block) for text, block in structures)
    return {block for structure, block in read if structure and structure.compound == block}


@dataclass
class _Record:
    fields: dict[str, Any]
    mz: Floats
    findings: list[Finding] = field(default_factory=list)

    def report(self, fault: str, detail: str, **changes: Any) -> None:
        changes = {name: new for name, new in changes.items() if new != self.fields[name]}
        self.findings.append(Finding(fault, detail, changes))
        self.fields |= changes

    @property
    def adduct(self) -> Adduct | None:
        text = self.fields["adduct"]
        return parse_adduct(text, self.fields["polarity"]) if text else None

    @property
    def has_one_precursor(self) -> bool:
        """Whether its precursor should be its adduct's ion: not so in EI, MS1 or MS3."""
        return self.fields["ionization"] != "EI" and self.fields["ms_level"] in (None, 2)

    @property
    def tolerance(self) -> float:
        precursor = self.fields["precursor_mz"]
        return _ROUNDED if abs(precursor - round(precursor, 2)) < 5e-5 else _ACCURATE

    def fits(self, adduct: Adduct | None, mass: float) -> bool:
        """Whether this ion of a compound of this mass is the precursor."""
        precursor = self.fields["precursor_mz"]
        if adduct is None or precursor is None:
            return False
        is_nominal_mass = precursor == math.floor(adduct.mz(mass))
        return is_nominal_mass or adduct.explains(precursor, mass, self.tolerance)

    def fitting_adducts(self, mass: float, charge: int = 0) -> list[Adduct]:
        """The usual ions that give the precursor; of the record's polarity if any of those do."""
        fitting = [adduct for adduct in _usual_adducts(charge) if self.fits(adduct, mass)]
        polarity = self.fields["stated_polarity"] or self.fields["polarity"]
        return [adduct for adduct in fitting if _polarity(adduct) == polarity] or fitting

    def confirms(self, mass: float, charge: int = 0) -> bool:
        """Whether the precursor is the stated ion, or a usual one, of a compound of this mass."""
        return self.fits(self.adduct, mass) or bool(self.fitting_adducts(mass, charge))

    def has_peak(self, mz: float) -> bool:
        return bool((abs(self.mz - mz) <= self.tolerance).any())


@lru_cache
def _usual_adducts(charge: int) -> list[Adduct]:
    """Of a neutral compound; one with a charge of its own flies as it is."""
    names = [f"[M]{charge:+d}"] if charge else _USUAL_ADDUCTS.split()
    return [adduct for name in names if (adduct := parse_adduct(name))]


def _polarity(adduct: Adduct) -> str:
    return "positive" if adduct.charge > 0 else "negative"


def _structure(record: _Record) -> Structure | None:
    """The structure that the SMILES and the InChI stand for, if there is one."""
    written = {name: text for name in STRUCTURE_COLUMNS if (text := record.fields[name])}
    read = {name: structure_of(text) for name, text in written.items()}
    sound = [structure for structure in read.values() if structure]
    if not sound and (misplaced := structure_of(written.get("inchi", "").removeprefix("InChI="))):
        sound = [misplaced]  # a SMILES in the InChI's place
    for name in (name for name, structure in read.items() if structure is None):
        changes = {name: getattr(sound[0], name)} if sound else {}
        record.report("bad structure", f"{written[name][:60]!r} is no molecule", **changes)
    if len(sound) < 2 or _compounds(sound[0]) & _compounds(sound[1]):
        return sound[0] if sound else None
    detail = f"the SMILES is {sound[0].compound}, and the InChI {sound[1].compound}"
    keyed = [structure for structure in sound if structure.compound == _key_block(record)]
    confirmed = [each for each in sound if record.confirms(each.mass, each.charge)]
    # A key is mostly copied along with the InChI, so it is a witness only for the SMILES.
    chosen = confirmed if len(confirmed) == 1 else [each for each in keyed if each is sound[0]]
    if not chosen:
        record.report("two structures", detail)
        return None
    other = "inchi" if chosen[0] is sound[0] else "smiles"
    record.report("two structures", detail, **{other: getattr(chosen[0], other)})
    return chosen[0]


def _compounds(structure: Structure) -> set[str]:
    return {each.compound for each in (structure, *structure.parts)}


def _key_block(record: _Record) -> str:
    return str(record.fields["inchikey"] or "").upper()[:BLOCK_LETTERS]


def _without_salt(record: _Record, salt: Structure) -> Structure:
    """The part of a salt that was measured, if that is clear; or else the salt."""
    detail = f"{salt.smiles[:60]} has several parts"
    parts = [part for part in salt.parts if record.confirms(part.mass, part.charge)]
    if record.fields["precursor_mz"] is None and not record.fields["adduct"]:
        parts = list(salt.parts)
    if len(parts) != 1:
        record.report("salt", detail)
        return salt
    (part,) = parts
    names = [name for name in ("smiles", "inchi", "inchikey", "formula") if record.fields[name]]
    changes = {name: getattr(part, name) for name in names}
    record.report("salt", f"{detail}; the spectrum is of {part.formula}", **changes)
    return part


def _atoms(formula: str) -> Counter[str]:
    """With deuterium as hydrogen, as many formulas have it. InputError if it is no formula."""
    atoms = Counter(parse_formula(formula))
    atoms["H"] += atoms.pop("D", 0)
    return +atoms


def _mass(record: _Record, structure: Structure | None) -> float | None:
    """Check the formula. Returns the compound's mass, unless that is unknown or in dispute."""
    formula = record.fields["formula"]
    if not formula:
        if structure and not structure.labelled:
            record.report(
                "missing formula", f"it is {structure.formula}", formula=structure.formula
            )
        return structure.mass if structure else None
    try:
        atoms, mass = _atoms(formula), mass_of(parse_formula(formula))
    except InputError:
        if not (structure and structure.labelled):
            changes = {"formula": structure.formula} if structure else {}
            record.report("wrong formula", f"{formula[:60]!r} is no formula", **changes)
        return structure.mass if structure else None
    if structure is None:
        return mass
    if atoms == _atoms(structure.formula):
        return structure.mass
    detail = f"the formula is {formula}, but the structure has {structure.formula}"
    refuted = record.has_one_precursor and not record.fits(record.adduct, mass)
    if refuted and record.confirms(structure.mass, structure.charge):
        record.report("wrong formula", detail, formula=structure.formula)
        return structure.mass
    record.report("formula against structure", detail)
    return None


def _check_key(record: _Record, structure: Structure, attested: Container[str]) -> None:
    written = record.fields["inchikey"]
    disputed = any(not finding.changes and finding.fault != "salt" for finding in record.findings)
    if not written:
        changes = {} if disputed else {"inchikey": structure.inchikey}
        record.report("missing key", f"the structure's is {structure.inchikey}", **changes)
    elif _key_block(record) not in _compounds(structure):
        # The key may be right, and the structure an isomer, a tautomer or a derivative for GC.
        # So the precursor is not enough: something else must vouch for the structure.
        vouched = structure.compound in attested or all(map(record.fields.get, STRUCTURE_COLUMNS))
        confirmed = record.has_one_precursor and record.confirms(structure.mass, structure.charge)
        confirmed = (confirmed and vouched) or not re.fullmatch("[A-Z]{14}", _key_block(record))
        changes = {"inchikey": structure.inchikey} if confirmed and not disputed else {}
        detail = f"the key is {written[:40]}, but the structure's is {structure.inchikey}"
        record.report("wrong key", detail, **changes)


def _check_precursor(record: _Record, mass: float, charge: int) -> None:
    adduct, precursor = record.adduct, record.fields["precursor_mz"]
    if precursor is None:
        # [M]+ without a precursor is how some libraries mark EI.
        if adduct and adduct.change:
            expected = round(adduct.mz(mass), 5)
            changes = {} if charge else {"precursor_mz": expected}
            record.report("missing precursor", f"{adduct.name} is at {expected:.4f}", **changes)
        elif record.fields["ms_level"] == 2:
            record.report("missing precursor", "no adduct says what it would be")
    elif adduct is None:
        _name_the_adduct(record, mass, charge)
    elif not record.fits(adduct, mass):
        _settle_mismatch(record, adduct, mass, charge)


def _name_the_adduct(record: _Record, mass: float, charge: int) -> None:
    written, precursor = record.fields["adduct"], record.fields["precursor_mz"]
    fitting = record.fitting_adducts(mass, charge)
    names = " or ".join(adduct.name for adduct in fitting) or "no usual ion of the compound"
    fault = "unknown adduct" if written else "missing adduct"
    detail = f"{written[:40]!r} cannot be read; " if written else ""
    record.report(fault, f"{detail}{precursor:.4f} is {names}", **_as_adduct(record, fitting))


def _settle_mismatch(record: _Record, adduct: Adduct, mass: float, charge: int) -> None:
    """Either the adduct or the precursor is wrong; a peak at one of their m/z shows which."""
    precursor, expected = record.fields["precursor_mz"], adduct.mz(mass)
    detail = f"the precursor is {precursor:.4f}, but {adduct.name} is at {expected:.4f}"
    if abs(precursor - expected) <= _ROUNDED:
        record.report("inexact precursor", detail)
        return
    fitting = record.fitting_adducts(mass, charge)
    ion_is_seen = record.has_peak(expected)
    if fitting and not (ion_is_seen and expected > precursor):
        names = " or ".join(each.name for each in fitting)
        record.report("wrong adduct", f"{detail}; {names} fits", **_as_adduct(record, fitting))
    elif not fitting and abs(precursor - mass) <= record.tolerance:
        certain = ion_is_seen and not record.has_peak(precursor)
        changes = {"precursor_mz": round(expected, 5)} if certain else {}
        record.report("neutral mass as precursor", detail, **changes)
    else:
        record.report("precursor against adduct", detail)


def _as_adduct(record: _Record, fitting: list[Adduct]) -> dict[str, Any]:
    """The changes that give the record its one fitting adduct, if its ion mode allows that."""
    stated = record.fields["stated_polarity"] or record.fields["polarity"]
    if len(fitting) != 1 or stated not in (None, _polarity(fitting[0])):
        return {}
    (adduct,) = fitting
    changes = {"adduct": adduct.name, **_as_polarity(record, adduct)}
    if record.fields["precursor_formula"]:
        changes["precursor_formula"] = None
        with suppress(InputError):
            ion = adduct.ion_formula(parse_formula(record.fields["formula"] or ""))
            changes["precursor_formula"] = format_formula(ion)
    return changes


def _as_polarity(record: _Record, adduct: Adduct) -> dict[str, Any]:
    charge = adduct.charge if record.fields["charge"] else None
    return {"polarity": _polarity(adduct), "stated_polarity": None, "charge": charge}


def _check_polarity(record: _Record, mass: float | None) -> None:
    adduct, stated = record.adduct, record.fields["stated_polarity"] or record.fields["polarity"]
    if adduct and stated and stated != _polarity(adduct):
        confirmed = mass is not None and record.fits(adduct, mass)
        # Only an electron's mass tells [M]+ from [M]-.
        changes = _as_polarity(record, adduct) if confirmed and adduct.change else {}
        detail = f"the ion mode is {stated}, but the adduct is {adduct.name}"
        record.report("mode against adduct", detail, **changes)
