"""A simulated GC-MS run with its ladder and a library. Isomers have one spectrum, but for noise."""

import zlib
from functools import cache

import numpy as np
import polars as pl
from rdkit import Chem
from rdkit.Chem import rdMolDescriptors

from spectile import Spectra
from spectile.formats.writing import write_spectra

# Name, SMILES and roughly the index on a 5 % phenyl column.
COMPOUNDS = [
    ("Hexanal", "CCCCCC=O", 801),
    ("p-Xylene", "Cc1ccc(C)cc1", 866),
    ("o-Xylene", "Cc1ccccc1C", 892),
    ("Benzaldehyde", "O=Cc1ccccc1", 962),
    ("Phenol", "Oc1ccccc1", 981),
    ("Acetophenone", "CC(=O)c1ccccc1", 1066),
    ("Nonanal", "CCCCCCCCC=O", 1104),
    ("Camphor", "CC1(C)C2CCC1(C)C(=O)C2", 1145),
    ("Naphthalene", "c1ccc2ccccc2c1", 1183),
    ("Benzothiazole", "c1ccc2scnc2c1", 1228),
    ("Indole", "c1ccc2[nH]ccc2c1", 1295),
    ("Biphenyl", "c1ccc(cc1)c1ccccc1", 1381),
    ("Coumarin", "O=c1ccc2ccccc2o1", 1440),
    ("Dibenzofuran", "c1ccc2c(c1)oc1ccccc12", 1516),
    ("Benzophenone", "O=C(c1ccccc1)c1ccccc1", 1635),
    ("Phenanthrene", "c1ccc2c(c1)ccc1ccccc12", 1778),
    ("Anthracene", "c1ccc2cc3ccccc3cc2c1", 1790),
    ("Caffeine", "Cn1cnc2c1c(=O)n(C)c(=O)n2C", 1840),
    ("Methyl palmitate", "CCCCCCCCCCCCCCCC(=O)OC", 1926),
    ("Fluoranthene", "c1ccc2c(c1)c1cccc3cccc2c13", 2058),
    ("Pyrene", "c1cc2ccc3cccc4ccc(c1)c2c34", 2112),
    ("Triphenyl phosphate", "O=P(Oc1ccccc1)(Oc1ccccc1)Oc1ccccc1", 2400),
    ("Benzo[k]fluoranthene", "c1ccc2cc3c(cc2c1)c1cccc2cccc3c12", 2776),
    ("Perylene", "c1cc2cccc3c4cccc5cccc(c(c1)c23)c45", 2886),
]
NOT_IN_RUN = ("p-Xylene", "Anthracene", "Fluoranthene", "Benzo[k]fluoranthene")
NOT_IN_LIBRARY = ("Nonanal", "Coumarin")
# The run's column retains a little more than the library's did.
SHIFT, STRETCH = 5.0, 1.01
CARBONS = np.arange(9, 33)
MINUTES = (4 + 1.9 * (CARBONS - 9) - 0.02 * (CARBONS - 9) ** 2).round(2)


def peaks_of(molecule, random, lowest):
    """The formula decides the peaks; `random` adds what differs between two measurements."""
    mass = round(rdMolDescriptors.CalcExactMolWt(molecule) - 0.1)
    own = np.random.default_rng(zlib.crc32(rdMolDescriptors.CalcMolFormula(molecule).encode()))
    centres = np.append(own.choice(np.arange(37, mass - 12), 9, replace=False), mass)
    heights = np.append(own.lognormal(0, 1.1, 9), 4)
    mz = (centres[:, None] + [-2, -1, 0, 1]).ravel()
    shapes = own.uniform(0.02, 0.25, (10, 4)) + np.array([0, 0, 1, 0])
    summed = np.bincount(mz, (heights[:, None] * shapes).ravel())
    summed *= random.lognormal(0, 0.12, len(summed))
    levels = np.round(999 * summed / summed.max())
    kept = np.flatnonzero((levels > 2) & (np.arange(len(levels)) >= lowest))
    return np.column_stack((kept, levels[kept]))


@cache
def library():
    listed, random = [c for c in COMPOUNDS if c[0] not in NOT_IN_LIBRARY], np.random.default_rng(1)
    molecules = [Chem.MolFromSmiles(smiles) for _, smiles, _ in listed]
    metadata = pl.DataFrame(listed, ["name", "smiles", "retention_index"], orient="row")
    metadata = metadata.with_columns(
        pl.col("retention_index").cast(float),
        formula=pl.Series(map(rdMolDescriptors.CalcMolFormula, molecules)),
        inchikey=pl.Series(map(Chem.MolToInchiKey, molecules)),
        ionization=pl.lit("EI"),
    )
    return Spectra.from_peaks([peaks_of(m, random, 35) for m in molecules], metadata=metadata)


def true_names():
    return [name for name, _, _ in COMPOUNDS if name not in NOT_IN_RUN]


@cache
def run():
    """As a deconvolution exports it: an id, a time and peaks, scanned from m/z 50."""
    present, random = [c for c in COMPOUNDS if c[0] not in NOT_IN_RUN], np.random.default_rng(2)
    indices = np.array([SHIFT + STRETCH * index for _, _, index in present])
    indices += random.normal(0, 1.5, len(present))
    minutes = np.interp(indices, [700, *100 * CARBONS], [0.5, *MINUTES])
    ids = [f"peak{number + 1}" for number in range(len(present))]
    metadata = pl.DataFrame({"id": ids, "retention_time": (60 * minutes).round(1)})
    peaks = [peaks_of(Chem.MolFromSmiles(smiles), random, 50) for _, smiles, _ in present]
    return Spectra.from_peaks(peaks, metadata=metadata)


def write_ladder(path):
    pl.DataFrame({"Carbons": CARBONS, "RT (min)": MINUTES}).write_csv(path)


WRITERS = {
    "gc-run.msp": lambda path: write_spectra(run(), path),
    "ei-library.msp": lambda path: write_spectra(library(), path),
    "alkanes.csv": write_ladder,
}
