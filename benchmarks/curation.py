"""How often `convert --repair` is right: faults put into sound MassBank records, then mended.

Run `python -m benchmarks.curation`. It times nothing.
"""

import numpy as np
import polars as pl

import spectile
from benchmarks.timing import DATA
from spectile.chemistry.adducts import parse_adduct
from spectile.formats.curation import check, repair

SAMPLE = 3000
OTHER_ADDUCT = {"[M+H]+": "[M+Na]+", "[M-H]-": "[M+Cl]-"}


def faults(spectra):
    """Each fault's name, its field, and the wrong values."""
    adduct = pl.col("adduct")
    usual = pl.when(adduct.str.ends_with("+")).then(pl.lit("[M+H]+")).otherwise(pl.lit("[M-H]-"))
    yield "another adduct", "adduct", adduct.replace_strict(OTHER_ADDUCT, default=usual)
    shifts = pl.Series([parse_adduct(name).mass_shift for name in spectra.column("adduct")])
    yield "the neutral mass as precursor", "precursor_mz", pl.col("precursor_mz") - shifts
    yield "another record's formula", "formula", pl.col("formula").reverse()
    yield "another record's structure", "smiles", pl.col("smiles").reverse()


def main():
    source = spectile.read(DATA / "massbank" / "ms2.tsv.gz")
    sample = source[np.random.default_rng(0).choice(len(source), SAMPLE, replace=False)]
    found = check(sample)
    print(f"Of {SAMPLE:,} records as they are:", dict(found["fault"].value_counts().rows()))
    sound = sample[~np.isin(np.arange(SAMPLE), found["row"])]
    sound = sound.filter(~pl.col("adduct").is_in(["[M]+", "[M]-"]))  # their m/z is the mass
    truth = sound.table()
    print(f"Of the {len(sound):,} that are sound and have an adduct ion:")
    for fault, field, wrong in faults(sound):
        damaged = sound.with_columns(wrong.alias(field))
        mended, changes = repair(damaged)
        table = mended.table()
        right = (table["precursor_mz"] - truth["precursor_mz"]).abs() < 0.5
        for name in ("adduct", "formula", "smiles"):
            right &= table[name] == truth[name]
        right &= table["inchikey"].str.head(14) == truth["inchikey"]
        changed = np.isin(np.arange(len(sound)), changes["row"])
        named = check(damaged)["row"].n_unique()
        shares = np.array(
            [named, right.filter(changed).sum(), (~right).filter(changed).sum()]
        ) / len(sound)
        print(
            "{:<32} named {:6.1%}, restored {:6.1%}, changed wrongly {:6.1%}".format(fault, *shares)
        )


if __name__ == "__main__":
    main()
