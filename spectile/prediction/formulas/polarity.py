"""The polarity of a file that does not state it, from the formulas that explain its spectra."""

from dataclasses import replace

import numpy as np
import polars as pl

from spectile.prediction.confidence import at_most
from spectile.prediction.formulas.ranking import shipped_model
from spectile.spectra import Spectra

FEWEST, SAMPLED = 20, 40  # spectra of one file
HIGHEST_MZ = 500.0  # above it, formulas are slow to rank and tell little
AGREEMENT = 0.8  # the share of the probability that one polarity must have


def _shared_polarity(spectra: Spectra) -> str | None:
    ranked = shipped_model().rank(spectra)
    chances, is_anion = ranked["probability"].to_numpy(), ranked["adduct"].str.ends_with("-")
    if chances.sum() < FEWEST / 2:
        return None
    negative = chances @ is_anion.to_numpy() / chances.sum()
    if negative >= AGREEMENT:
        return "negative"
    return "positive" if 1 - negative >= AGREEMENT else None


def with_shared_polarity(spectra: Spectra) -> tuple[Spectra, list[str]]:
    """Give a file's spectra of unknown polarity the one that most of them point to.

    Alone, a spectrum with few fragments can pass for an ion of the other sign. Also gives notes.
    """
    polarities, files = spectra.column("polarity").clone(), spectra.column("file").fill_null("")
    unknown = polarities.is_null() & spectra.column("adduct").is_null()
    table = pl.DataFrame({"file": files, "row": np.arange(len(spectra))}).filter(unknown)
    counts: dict[str, int] = {}
    for own in table.partition_by("file"):
        rows = own["row"].to_numpy()
        light = rows[spectra.precursor_mz[rows] < HIGHEST_MZ]
        if len(light) >= FEWEST and (found := _shared_polarity(spectra[at_most(light, SAMPLED)])):
            polarities.scatter(rows, found)
            counts[found] = counts.get(found, 0) + len(rows)
    notes = [
        f"{count:,} of the queries state no polarity. Their formulas point to {name} mode, which "
        "is assumed."
        for name, count in counts.items()
    ]
    return replace(spectra, metadata=spectra.metadata.with_columns(polarities)), notes
