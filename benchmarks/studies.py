"""What a study's tables, exports and report add to `identify`."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import spectile
from benchmarks.timing import DATA, cpu_seconds
from spectile.formats.studies.feature_tables import read_feature_table

SAMPLES = 200


def write_quant(spectra, path):
    random = np.random.default_rng(0)
    areas = random.lognormal(12, 2, (SAMPLES, len(spectra))).round(2)
    names = [f"{'blank' if n < 5 else 'sample'}_{n}.mzML Peak area" for n in range(SAMPLES)]
    about = {"row ID": spectra.column("feature_id"), "row m/z": spectra.precursor_mz}
    pl.DataFrame(about | dict(zip(names, areas, strict=True))).write_csv(path)


def main(features=10_000):
    massbank = spectile.read(DATA / "massbank/ms2.tsv.gz")
    order = np.random.default_rng(0).permutation(len(massbank))
    library = spectile.Library(massbank[np.sort(order[features:])])
    queries = massbank[order[:features]].with_columns(
        feature_id=pl.int_range(pl.len()).cast(pl.String)
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table = folder / "quant.csv"
        write_quant(queries, table)
        ours = cpu_seconds(lambda: read_feature_table(table), 2)
        theirs = cpu_seconds(lambda: pd.read_csv(table), 2)
        print(f"read {features:,} features in {SAMPLES} samples: {ours:.2f} CPU s")
        print(f"pandas.read_csv, which checks nothing: {theirs:.2f} CPU s")
        found = spectile.identify.quietly(queries, library, table=table, workers=1)
        accepted = found.verdicts["level"].count()
        files = cpu_seconds(lambda: found.write_files(folder))
        print(f"all tables and results.mztab: {files:.2f} CPU s")
        page = cpu_seconds(lambda: found.page().write(folder / "report.html"))
        megabytes = (folder / "report.html").stat().st_size / 1e6
        print(f"report.html, {accepted:,} accepted: {page:.2f} CPU s, {megabytes:.1f} MB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
