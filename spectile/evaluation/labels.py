"""What the benchmark must know of each spectrum, and why it cannot use some."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from spectile.arrays import reduce_rows
from spectile.chemistry.adducts import parse_adduct
from spectile.chemistry.formulas import format_formula, parse_formula
from spectile.errors import InputError
from spectile.evaluation.settings import Setting
from spectile.similarities.tokens import MAX_ATOMS, MAX_HETEROATOM_CHOICES, too_large
from spectile.spectra import Spectra

_CHEMISTRY = dict.fromkeys(["formula", "precursor_formula", "polarity", "reason"], pl.String)


def structures_of(spectra: Spectra) -> pl.Series:
    """Each spectrum's SMILES, or else its InChI."""
    return spectra.column("smiles").fill_null(spectra.column("inchi")).alias("structure")


def complete_labels(
    spectra: Spectra, structure_formulas: pl.Series, settings: Sequence[Setting]
) -> pl.DataFrame:
    """`id, formula, precursor_formula, polarity`, and the `reason` to skip the spectrum or null.

    `structure_formulas` is the formula of each spectrum's structure; null if that is unusable.
    A spectrum is skipped only for the lack of something that one of `settings` needs.
    """
    given = pl.DataFrame(
        [spectra.column("formula").fill_null(structure_formulas)]
        + [spectra.column(name) for name in ("precursor_formula", "adduct", "polarity")]
    )
    cases = given.unique(maintain_order=True)
    annotated = any(setting.uses_rule for setting in settings)
    rows = [_chemistry(annotated, *case) for case in cases.iter_rows()]
    case_of = given.join(
        cases.with_row_index(), given.columns, nulls_equal=True, maintain_order="left"
    )["index"]
    chemistry = pl.DataFrame(rows, _CHEMISTRY, orient="row")[case_of]

    needs_precursor = any(setting.needs_precursor for setting in settings)
    highest = reduce_rows(np.maximum, spectra.intensity, spectra.offsets)
    faults = {
        "it has no SMILES or InChI": structures_of(spectra).is_null(),
        "RDKit cannot read its structure": structure_formulas.is_null(),
        "all its intensities are zero": pl.Series(highest == 0),
        "it has no precursor m/z": pl.Series(np.isnan(spectra.precursor_mz) & needs_precursor),
    }
    reasons = [pl.when(rows).then(pl.lit(why)) for why, rows in faults.items()]
    return chemistry.with_columns(spectra.metadata["id"], reason=pl.coalesce(*reasons, "reason"))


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
