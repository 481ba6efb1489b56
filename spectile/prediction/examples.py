"""A library as a predictor learns from it, and queries as a predictor takes them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from spectile.arrays import Array, Ints, Mask
from spectile.chemistry.compounds import compounds_of, structures_of
from spectile.errors import InputError
from spectile.formats.reading import Reading
from spectile.prediction.compounds import COMPARED_PEAKS, MOST_SPECTRA
from spectile.prediction.confidence import FEWEST_COMPOUNDS, spread_over
from spectile.prediction.formulas.polarity import with_shared_polarity
from spectile.prediction.labels import (
    complete_chemistry,
    peak_faults,
    structure_faults,
    with_likely_adducts,
    with_plain_ions,
)
from spectile.prediction.tokens import distinct
from spectile.remarks import Remarks
from spectile.spectra import Spectra
from spectile.spectra.kinds import KIND_COLUMNS
from spectile.spectra.peaks import keep_highest

# What a predictor keeps of a library spectrum: for its tables, and for a learned model.
_KEPT = ("id", "name", "inchikey", "adduct", "instrument_type", "collision_energy", *KIND_COLUMNS)

# From distinct structures, what `describe_fully` gives.
Describe = Callable[[list[str]], Mapping[str, Array]]


class SmallLibraryError(InputError):
    """A library has too few usable compounds to fit a predictor on."""


def describe_fully(structures: list[str]) -> dict[str, Array]:
    """Each one's `formula` ("" if it is unusable), packed `fingerprints` and `paths`, `groups`."""
    from spectile.chemistry.groups import groups_in
    from spectile.chemistry.molecules import formulas_and_fingerprints, molecules
    from spectile.chemistry.tanimoto import path_fingerprints

    formulas, fingerprints = formulas_and_fingerprints(structures)
    return {
        "formula": np.array(formulas, np.dtypes.StringDType()),
        "fingerprints": fingerprints,
        "paths": path_fingerprints(structures)[0],
        "groups": np.array([groups_in(molecule) for molecule in molecules(structures)], bool),
    }


@dataclass(frozen=True, eq=False)
class Examples:
    """Spectra with complete formulas, a `compound`, and a `structure`: a row of the arrays."""

    spectra: Spectra
    fingerprints: Array  # Morgan's, packed
    paths: Array  # RDKit's path fingerprints, packed
    groups: Mask  # (structures, GROUPS)

    @property
    def structures(self) -> Ints:
        return self.spectra.metadata["structure"].to_numpy()

    def __getitem__(self, rows: Ints) -> Examples:
        return replace(self, spectra=self.spectra[rows])


def query_faults(spectra: Spectra) -> pl.Series:
    """Why nothing can be predicted from each spectrum, or null."""
    is_ei = spectra.column("spectrum_kind").eq_missing("EI")
    return peak_faults(spectra, True).set(is_ei, "it is an EI spectrum, and prediction needs MS/MS")


def examples_of(library: Reading, describe: Describe = describe_fully) -> tuple[Examples, Remarks]:
    """The usable spectra. Of a very large library, a sample that covers its compounds evenly."""
    spectra = library.spectra
    faults = query_faults(spectra)
    structures = structures_of(spectra)
    texts, structure_of = distinct(structures.set(faults.is_not_null(), None).fill_null(""))
    described = describe(texts)
    formulas = pl.Series("formula", described["formula"].tolist()).replace("", None)[structure_of]
    faults = faults.fill_null(structure_faults(spectra, formulas))
    usable = np.flatnonzero(faults.is_null())
    rows = usable[spread_over(structure_of[usable], MOST_SPECTRA)]

    chosen, formulas = spectra[rows], formulas[rows]
    chosen = with_likely_adducts(chosen, formulas)
    chemistry = with_plain_ions(complete_chemistry(chosen, formulas, annotated=True))
    faults.scatter(rows, chemistry["reason"])
    metadata = chosen.metadata.select(
        name for name in _KEPT if name in chosen.metadata
    ).with_columns(
        *chemistry.drop("reason"),
        compounds_of(chosen),
        smiles=structures[rows],
        structure=structure_of[rows],
    )
    chosen = keep_highest(replace(chosen, metadata=metadata), COMPARED_PEAKS)
    chosen = chosen[chemistry["reason"].is_null().to_numpy()]
    if chosen.metadata["compound"].n_unique() < FEWEST_COMPOUNDS:
        commonest = faults.drop_nulls().mode().sort()[:1]
        why = "".join(f" Skipped some because {reason}." for reason in commonest)
        raise SmallLibraryError(
            f"The library {library.name} needs spectra of at least {FEWEST_COMPOUNDS} compounds, "
            f"each with a SMILES or InChI and a precursor m/z.{why}"
        )
    unused = spectra.metadata["id"].filter(faults.is_not_null())
    remarks = library.remarks.about("Library")
    remarks += Remarks.skipping(library.name, unused, faults.drop_nulls())
    if len(rows) < len(usable):
        remarks += Remarks.noting(
            f"Library: used {len(rows):,} of the {len(usable):,} spectra, spread evenly over the "
            "compounds."
        )
    arrays = (described[name] for name in ("fingerprints", "paths", "groups"))
    return Examples(chosen, *arrays), remarks


def prepared_queries(queries: Reading, use_formula: bool) -> tuple[Spectra, Remarks]:
    """With a `formula` only where it can be used, and a `reason` where nothing can be predicted."""
    spectra = queries.spectra
    reasons = query_faults(spectra)
    if not reasons.null_count():
        raise InputError(
            f"No spectrum of {queries.name} can be predicted. The first: {reasons[0]}."
        )
    given = spectra.column("formula")
    if not use_formula:
        given = given.clear(len(given))
    spectra, notes = with_shared_polarity(with_likely_adducts(spectra, given))
    chemistry = complete_chemistry(spectra, given, annotated=True)
    unusable = given.is_not_null() & chemistry["reason"].is_not_null() & reasons.is_null()
    if count := unusable.sum():
        notes.append(
            f"Could not use the formula of {count:,} of the queries, and inferred one instead. "
            f"The first: {chemistry['reason'].filter(unusable)[0]}."
        )
    if count := reasons.count():
        notes.append(f"{count:,} of the queries have no prediction; predictions.csv says why.")
    formulas = pl.when(pl.col("reason").is_null()).then(pl.col("formula", "precursor_formula"))
    metadata = spectra.metadata.with_columns(chemistry.with_columns(formulas, reason=reasons))
    return replace(spectra, metadata=metadata), Remarks.noting(*notes)
