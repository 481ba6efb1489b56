"""What the benchmark must know of each spectrum, and why it cannot use some."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import numpy as np
import polars as pl

from spectile.arrays import reduce_rows
from spectile.chemistry.adducts import parse_adduct
from spectile.chemistry.compounds import structures_of
from spectile.chemistry.formulas import format_formula, monoisotopic_mass, parse_formula
from spectile.chemistry.molecules import MAX_STRUCTURE_LENGTH
from spectile.errors import InputError
from spectile.prediction.tokens import MAX_ATOMS, MAX_HETEROATOM_CHOICES, too_large
from spectile.spectra import Spectra

ADDUCT_TOLERANCE = 0.05  # Da; libraries often round the precursor m/z
_USUAL_ADDUCTS = (
    *("[M+H]+", "[M+Na]+", "[M+NH4]+", "[M+K]+", "[M+H-H2O]+", "[M]+"),
    *("[M-H]-", "[M+Cl]-", "[M+FA-H]-", "[M+Hac-H]-"),
)
_CHEMISTRY = dict.fromkeys(["formula", "precursor_formula", "polarity", "reason"], pl.String)


def complete_labels(
    spectra: Spectra, structure_formulas: pl.Series, annotated: bool, needs_precursor: bool
) -> pl.DataFrame:
    """`id, formula, precursor_formula, polarity`, and the `reason` to skip the spectrum or null.

    `structure_formulas` is the formula of each spectrum's structure; null if that is unusable.
    An ion formula is required only if the peaks are to be `annotated`.
    """
    formulas = spectra.column("formula").fill_null(structure_formulas)
    chemistry = complete_chemistry(spectra, formulas, annotated)
    faults = structure_faults(spectra, structure_formulas), peak_faults(spectra, needs_precursor)
    return chemistry.with_columns(spectra.metadata["id"], reason=pl.coalesce(*faults, "reason"))


def complete_chemistry(spectra: Spectra, formulas: pl.Series, annotated: bool) -> pl.DataFrame:
    """`formula, precursor_formula, polarity`, and the `reason` if they are of no use."""
    given = pl.DataFrame(
        [formulas] + [spectra.column(name) for name in ("precursor_formula", "adduct", "polarity")]
    )
    cases = given.unique(maintain_order=True)
    rows = [_chemistry(annotated, *case) for case in cases.iter_rows()]
    case_of = given.join(
        cases.with_row_index(), given.columns, nulls_equal=True, maintain_order="left"
    )["index"]
    return pl.DataFrame(rows, _CHEMISTRY, orient="row")[case_of]


def structure_faults(spectra: Spectra, structure_formulas: pl.Series) -> pl.Series:
    return _first_fault(
        {
            "it has no SMILES or InChI": structures_of(spectra).is_null(),
            f"its structure has over {MAX_STRUCTURE_LENGTH:,} characters": (
                structures_of(spectra).str.len_chars() > MAX_STRUCTURE_LENGTH
            ).fill_null(False),
            "RDKit cannot read its structure": structure_formulas.is_null(),
        }
    )


def peak_faults(spectra: Spectra, needs_precursor: bool) -> pl.Series:
    highest = reduce_rows(np.maximum, spectra.intensity, spectra.offsets)
    return _first_fault(
        {
            "all its intensities are zero": pl.Series(highest == 0),
            "it has no precursor m/z": pl.Series(np.isnan(spectra.precursor_mz) & needs_precursor),
        }
    )


def _first_fault(faults: dict[str, pl.Series]) -> pl.Series:
    reasons = [pl.when(rows).then(pl.lit(why)) for why, rows in faults.items()]
    return pl.select(reason=pl.coalesce(reasons)).to_series()


def _chemistry(
    annotated: bool,
    formula: str | None,
    ion_formula: str | None,
    adduct_name: str | None,
    polarity: str | None,
) -> tuple[str | None, str | None, str | None, str | None]:
    """The formulas in one spelling, the polarity, and a reason if they cannot be used."""
    adduct = parse_adduct(adduct_name) if adduct_name else None
    if polarity is None and adduct:
        polarity = "negative" if adduct.charge < 0 else "positive"
    neutral = ion = reason = None
    try:
        neutral = parse_formula(formula or "")
        if ion_formula:
            ion = parse_formula(ion_formula)
        elif adduct:
            ion = adduct.ion_formula(neutral)
        if not ion:
            lack = f"its adduct {adduct_name!r} is unknown" if adduct_name else "it has no adduct"
            reason = f"{lack}, and it has no precursor_formula"
        elif too_large(ion):
            reason = (
                f"its formula is too large to annotate: the limits are {MAX_ATOMS:,} atoms and "
                f"{MAX_HETEROATOM_CHOICES:,} choices of heteroatoms"
            )
    except InputError as error:
        reason = str(error).rstrip(".")
    return (
        format_formula(neutral) if neutral else None,
        format_formula(ion) if ion else None,
        polarity,
        reason if annotated or not neutral else None,
    )


def with_likely_adducts(spectra: Spectra, formulas: pl.Series) -> Spectra:
    """Where no adduct is given, the usual one that explains the precursor m/z, if any does."""
    adducts = spectra.column("adduct").clone()
    rows = (adducts.is_null() & formulas.is_not_null()).arg_true().to_numpy()
    cases = zip(
        formulas[rows], spectra.precursor_mz[rows], spectra.column("polarity")[rows], strict=True
    )
    adducts.scatter(rows, pl.Series([_likely_adduct(*case) for case in cases], dtype=pl.String))
    return replace(spectra, metadata=spectra.metadata.with_columns(adducts))


@lru_cache(maxsize=4096)
def _likely_adduct(formula: str, precursor_mz: float, polarity: str | None) -> str | None:
    for adduct in filter(None, map(parse_adduct, _USUAL_ADDUCTS)):
        with suppress(InputError):
            ion = adduct.ion_formula(parse_formula(formula))
            mass = sum(monoisotopic_mass(element) * count for element, count in ion.items())
            opposite = "positive" if adduct.charge < 0 else "negative"
            if abs(mass - precursor_mz) <= ADDUCT_TOLERANCE and polarity != opposite:
                return adduct.name
    return None


def with_plain_ions(chemistry: pl.DataFrame) -> pl.DataFrame:
    """`complete_chemistry`'s table, with [M+H]+ or [M-H]- where the ion is not known."""
    rows = chemistry["precursor_formula"].is_null() & chemistry["formula"].is_not_null()
    cases = chemistry.filter(rows).select("formula", "polarity").iter_rows()
    plain = pl.DataFrame([_plain_chemistry(*case) for case in cases], _CHEMISTRY, orient="row")
    return pl.DataFrame(
        [chemistry[name].clone().scatter(rows.arg_true(), plain[name]) for name in _CHEMISTRY]
    )


@lru_cache(maxsize=4096)
def _plain_chemistry(formula: str, polarity: str | None) -> tuple[str | None, ...]:
    adduct = "[M-H]-" if polarity == "negative" else "[M+H]+"
    return _chemistry(True, formula, None, adduct, polarity)
