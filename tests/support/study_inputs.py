"""A simulated study as mzmine would export it, with a library that has most of its compounds."""

from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from spectile.evaluation.simulation import simulate_spectra
from spectile.formats.writing import write_spectra

COMPOUNDS = 40
IN_LIBRARY = 30  # the first features are these
SAMPLES = {
    **{f"control_{number}.mzML": "control" for number in (1, 2, 3)},
    **{f"treated_{number}.mzML": "treated" for number in (1, 2, 3)},
    "solvent.mzML": "blank",
}
CONTAMINANTS = ("4", "9")
WITHOUT_SPECTRUM = str(COMPOUNDS + 1)  # the sodium adduct of feature 1


@cache
def simulated():
    return simulate_spectra(COMPOUNDS)


def features():
    """The middle collision energy, measured 1.5 ppm high, with nothing that names the compound."""
    spectra, random = simulated()[1::3], np.random.default_rng(0)
    ids = [str(number + 1) for number in range(COMPOUNDS)]
    errors = 1 + random.normal(1.5e-6, 1e-6, COMPOUNDS)
    times = random.uniform(60, 900, COMPOUNDS).round(1)
    metadata = pl.DataFrame({"id": ids, "feature_id": ids, "scans": ids, "retention_time": times})
    metadata = metadata.with_columns(charge=1, polarity=pl.lit("positive"))
    precursors = (spectra.precursor_mz * errors).round(5)
    return spectra.from_arrays(spectra.mz, spectra.intensity, spectra.offsets, precursors, metadata)


def library():
    """The other two collision energies."""
    spectra = simulated().with_columns(
        name=pl.format("Compound {}", pl.int_range(pl.len()) // 3 + 1)
    )
    return spectra[[row for row in range(3 * IN_LIBRARY) if row % 3 != 1]]


def quant():
    spectra, random = features(), np.random.default_rng(1)
    table = pl.DataFrame(
        {
            "row ID": [*spectra.column("id"), WITHOUT_SPECTRUM],
            "row m/z": np.append(spectra.precursor_mz, spectra.precursor_mz[0] + 21.98194).round(5),
            "row retention time": (spectra.column("retention_time") / 60)[[*range(COMPOUNDS), 0]],
            "best ion": ["[M+H]+", *[None] * (COMPOUNDS - 1), "[M+Na]+"],
        }
    )
    usual, effects = (random.lognormal(mean, 1, table.height) for mean in (12, 0))
    in_solvent = table["row ID"].is_in(CONTAMINANTS).to_numpy()
    factors = {"control": 1, "treated": np.where(in_solvent, 1, effects), "blank": in_solvent}
    areas = {
        f"{name} Peak area": (usual * factors[group] * random.normal(1, 0.1, len(usual))).round()
        for name, group in SAMPLES.items()
    }
    return table.with_columns(pl.col("row retention time").round(4), **areas)


def write_samples(path):
    rows = [("filename", "ATTRIBUTE_group"), *SAMPLES.items()]
    path.write_text("".join(f"{name}\t{group}\n" for name, group in rows))


def write_edges(path):
    rows = [
        f"1,{WITHOUT_SPECTRUM},MS1 annotation,2,[M+H]+ [M+Na]+",
        "2,3,MS1 shape correlation,0.9,",
    ]
    path.write_text("\n".join(["ID1,ID2,EdgeType,Score,Annotation", *rows, ""]))


WRITERS = {
    "study.mgf": lambda path: write_spectra(features(), path),
    "study_quant.csv": lambda path: quant().write_csv(path),
    "study_edges.csv": write_edges,
    "samples.tsv": write_samples,
    "standards.msp": lambda path: write_spectra(library(), path),
}


def write_study(folder: Path):
    for name, write in WRITERS.items():
        write(folder / name)
