"""What a file holds, for `spectile inspect`."""

from typing import Any

import numpy as np
import polars as pl

from spectile.formats.reading import Reading
from spectile.spectra import Spectra
from spectile.spectra.digests import spectrum_digests


def summarise(reading: Reading) -> dict[str, Any]:
    """Counts, fields, duplicates and skipped records, ready for JSON."""
    spectra = reading.spectra
    levels = spectra.column("ms_level", pl.Int64).value_counts().sort("ms_level", nulls_last=True)
    present = {"precursor_mz": int(np.isfinite(spectra.precursor_mz).sum())}
    present |= {column.name: column.count() for column in spectra.metadata}
    ids = spectra.metadata.group_by("id", maintain_order=True).len()
    return {
        "format": ", ".join(reading.formats),
        "spectra": len(spectra),
        "peaks": len(spectra.mz),
        "mz_range": [float(spectra.mz.min()), float(spectra.mz.max())] if len(spectra.mz) else None,
        "ms_levels": {str(level or "unknown"): count for level, count in levels.iter_rows()},
        "metadata": {name: count for name, count in present.items() if count},
        "duplicates": duplicate_groups(spectra),
        "repeated_ids": dict(ids.filter(pl.col("len") > 1).iter_rows()),
        "skipped": reading.skipped.to_dicts(),
        "notes": reading.notes,
    }


def duplicate_groups(spectra: Spectra) -> list[list[str]]:
    """The ids of spectra with the same precursor and the same peaks."""
    table = spectra.metadata.select("id", digest=spectrum_digests(spectra))
    groups = table.group_by("digest", maintain_order=True).agg("id")["id"]
    return groups.filter(groups.list.len() > 1).to_list()
