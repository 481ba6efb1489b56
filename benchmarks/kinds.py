"""Top-1 accuracy with no options on spectra of several sorts, and the cost of judging them."""

import numpy as np
import polars as pl

import spectile
from benchmarks.timing import DATA, cpu_seconds
from spectile.spectra.judging import judged

MASSBANK = DATA / "massbank"
LAB = pl.col("id").str.split("-").list.get(1)
UNIT_LABS = ("RIKEN_ReSpect", "Keio_Univ", "RIKEN_NPDepo", "Waters")
ACCURATE_LABS = ("Athens_Univ", "BAFG", "Eawag", "LCSB", "RIKEN", "Washington_State_Univ")
QUERIES_A_LAB = 1500
# What a search that takes every spectrum as accurate would use.
AS_ACCURATE = {"tolerance": 0.01, "precursor_tolerance": 0.01}


def top1(queries, library, **settings):
    result = spectile.evaluate.quietly(queries, library, workers=1, **settings)
    return result.table().row(0, named=True)


def show(case, queries, library, target=""):
    row = top1(queries, library)
    floor = row["top1_precursor_alone"]
    figures = " ".join(f"{row[f'top{rank}']:.3f}" for rank in (1, 5, 10))
    alone = "" if floor is None else f"precursor alone {floor:.3f}"
    print(f"{case:<36} {row['n']:>6,}  {figures}  {alone:<22} {target}", flush=True)


def answerable(queries, library):
    """A sample of the queries whose compound the library has with the same adduct."""
    ion = pl.col("inchikey") + pl.col("adduct")
    found = queries.filter(ion.is_in(library.metadata.select(ion).to_series().implode()))
    return found[np.sort(np.random.default_rng(0).permutation(len(found))[:QUERIES_A_LAB])]


def mixed_libraries():
    files = {"lcms": "mgf", "gcms": "msp"}
    queries, libraries = (
        {name: MASSBANK / f"{name}-{side}.{suffix}.gz" for name, suffix in files.items()}
        for side in ("queries", "library")
    )
    both = spectile.Library(list(libraries.values()))
    for name in files:
        show(f"{name} in its own library", queries[name], libraries[name])
        show(f"{name} in both libraries", queries[name], both, "(target: the same)")


def other_laboratories(massbank):
    instrument = pl.col("instrument_type").str.contains("TOF|FT")
    accurate = massbank.filter(instrument & ~LAB.is_in([*UNIT_LABS, "Chubu_Univ"]))
    for lab in UNIT_LABS:
        queries = answerable(massbank.filter(lab == LAB), accurate)
        strict = top1(queries, accurate, **AS_ACCURATE)["top1"]
        target = ""
        if lab == "RIKEN_ReSpect":
            with_copies = top1(queries, accurate, keep_copies=True)["top1"]
            target = f"; with its copies {with_copies:.3f}, target 0.69"
        show(f"{lab} in accurate mass", queries, accurate, f"(as accurate {strict:.3f}{target})")
    for lab in ACCURATE_LABS:
        others = massbank.filter(lab != LAB)
        queries = answerable(massbank.filter((lab == LAB) & instrument), others)
        strict = top1(queries, others, **AS_ACCURATE)["top1"]
        show(f"{lab} in the rest", queries, others, f"(target: as accurate {strict:.3f})")


if __name__ == "__main__":
    everything = spectile.read(MASSBANK / "ms2.tsv.gz")
    seconds = cpu_seconds(lambda: judged(everything), 3)
    print(f"Judging {len(everything):,} spectra takes {seconds:.3f} s.")
    print(f"{'':<36} {'n':>6}  top 1, 5 and 10")
    mixed_libraries()
    other_laboratories(judged(everything))
