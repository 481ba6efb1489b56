"""From records as a file has them to usable spectra, with a reason for each that is left out."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from spectile.arrays import Mask, reduce_rows
from spectile.chemistry.compounds import STRUCTURE_COLUMNS
from spectile.formats.readers.records import MAX_PEAKS, NO_PEAKS, TOO_MANY_PEAKS, WITHDRAWN, Records
from spectile.metadata import harmonise
from spectile.remarks import SKIPPED
from spectile.spectra import Spectra
from spectile.spectra.profiles import centroided


@dataclass(frozen=True, eq=False)
class Screened:
    spectra: Spectra
    files: pl.Series  # of each spectrum
    skipped: pl.DataFrame
    notes: Counter[str]  # "have ...": how many records


def screen(records: Records, positions: pl.Series) -> Screened:
    """Harmonise, check, sort and centroid a run of records. `positions` are last-resort ids."""
    harmonised = harmonise(records.fields, positions)
    notes = harmonised.notes + Counter(records.notes)
    table = harmonised.metadata
    spectra = Spectra(
        records.mz, records.intensity, records.offsets, harmonised.precursor_mz, table
    )
    places = records.places.with_columns(
        id=pl.when(pl.col("record").is_not_null()).then(table["id"]),
        reason=_reasons(spectra, records.places["reason"]),
    )
    usable = places["reason"].is_null()
    if not usable.all():
        spectra = spectra[usable.to_numpy()]
    arrays = spectra.mz, spectra.intensity, spectra.offsets, spectra.precursor_mz
    spectra = Spectra.from_arrays(*arrays, spectra.metadata)
    spectra, profiles = centroided(spectra, suspects=_may_be_raw_traces(spectra))
    notes["were in profile mode, and were centroided"] += len(profiles)
    skipped = places.filter(~usable).select(list(SKIPPED))
    return Screened(spectra, places["file"].filter(usable), skipped, +notes)


def _may_be_raw_traces(spectra: Spectra) -> Mask:
    """Points at zero give away an instrument's trace. A library's spectra stay as published."""
    raw = reduce_rows(np.logical_or, spectra.intensity == 0, spectra.offsets)
    for name in ("formula", "inchikey", *STRUCTURE_COLUMNS):
        raw &= spectra.column(name).is_null().to_numpy()
    return raw


def _reasons(spectra: Spectra, given: pl.Series) -> pl.Expr:
    """Why each record is unusable, or null."""

    def any_peak(marked: Mask) -> pl.Series:
        return pl.Series(reduce_rows(np.logical_or, marked, spectra.offsets))

    deprecated = pl.lit(spectra.column("deprecated"))
    withdrawn = pl.when(~deprecated.str.to_lowercase().is_in(["false", "no", "0"])).then(
        pl.format(f"{WITHDRAWN} ({{}})", deprecated.str.head(100))
    )
    finite = np.isfinite(spectra.mz) & np.isfinite(spectra.intensity)
    faults = {
        NO_PEAKS: pl.Series(spectra.sizes == 0),
        TOO_MANY_PEAKS: pl.Series(spectra.sizes > MAX_PEAKS),
        "one of its peaks is not a number": any_peak(~finite),
        "one of its peaks is negative": any_peak((spectra.mz < 0) | (spectra.intensity < 0)),
    }
    found = (pl.when(rows).then(pl.lit(why)) for why, rows in faults.items())
    return pl.coalesce(withdrawn, given, *found)
