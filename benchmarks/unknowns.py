"""The speed of formula inference and of a saved predictor, and memory with a million spectra.

    python -m benchmarks.unknowns [formulas] [saved] [saved-massbank] [million]

By default the first two. `saved-massbank` takes about two minutes, and `million` about six.
"""

import json
import sys
import tempfile
import warnings
from contextlib import chdir
from pathlib import Path

import polars as pl

import spectile
from benchmarks.peers import all_spectra, perturbed
from benchmarks.tenfold import SPECTILE, renamed
from benchmarks.timing import DATA, command_usage, cpu_seconds, peak_gigabytes
from spectile.formats.splits import read_split
from spectile.prediction.formulas.ions import as_unknowns, moved_precursors
from spectile.prediction.formulas.ranking import shipped_model

MASSBANK = DATA / "massbank"
FORMULAS_A_SECOND, TIMES_A_SEARCH, MOST_GB = 200, 2, 3


def verdict(target, is_met):
    return f"(target {target}: {'met' if is_met else 'MISSED'})"


def formulas():
    light = pl.col("precursor_mz") < 700
    massbank = spectile.read(MASSBANK / "lcms-queries.mgf.gz").filter(light)[::4]
    cases = {
        "MassBank, adduct known": moved_precursors(massbank, 0),
        "MassBank, polarity known": as_unknowns(massbank, 0),
        "a real sample, polarity known": spectile.read(DATA / "studies" / "dom.mgf.gz")[::4],
    }
    shipped_model().rank(massbank[:5])
    for case, spectra in cases.items():
        spectra = spectra.filter(light)
        rate = len(spectra) / cpu_seconds(lambda spectra=spectra: shipped_model().rank(spectra))
        met = verdict(FORMULAS_A_SECOND, rate >= FORMULAS_A_SECOND)
        print(f"formulas, {case:<32} {rate:6.0f} spectra a CPU second {met}", flush=True)


def saved(library=MASSBANK / "lcms-library.mgf.gz"):
    spectile.write(spectile.read(DATA / "studies" / "dom.mgf.gz")[::25][:100], "queries.mgf")
    fit = command_usage(*SPECTILE, "predict", "queries.mgf", library, "--save-predictor", "saved")
    commands = (
        ["predict", "queries.mgf", "--predictor", "saved"],
        ["search", "queries.mgf", library],
    )
    ours, search = (min(command_usage(*SPECTILE, *words) for _ in range(3)) for words in commands)
    print(
        f"{library.name}: fit {fit.cpu:.0f} CPU s, file {Path('saved').stat().st_size / 1e6:.0f} MB"
    )
    for kind, first, second in zip(("CPU", "wall"), ours, search, strict=True):
        met = verdict(f"{TIMES_A_SEARCH}x", first <= TIMES_A_SEARCH * second)
        print(
            f"  100 queries, saved predictor {first:.2f} {kind} s, search {second:.2f}: "
            f"{first / second:.1f}x {met}",
            flush=True,
        )


def million():
    """Ten perturbed copies of MassBank: a million spectra, though of only 7,923 compounds."""
    spectra, listed = all_spectra(), read_split(MASSBANK / "split-full-scaffold.json")
    folds = {fold: spectra.filter(pl.col("id").is_in(ids)) for fold, ids in listed.items()}
    parts = [perturbed(folds["train"], 13), folds["val"][::6], folds["test"][::16]]
    table = renamed(spectile.Spectra.concatenate(parts))
    ids, train, val = table.metadata["id"].to_list(), len(parts[0]), len(parts[1])
    split = {"train": ids[:train], "val": ids[train : train + val], "test": ids[train + val :]}
    Path("split.json").write_text(json.dumps(split))
    spectile.write(table, "table.zarr")
    spectile.write(folds["test"][::160], "queries.mgf")
    del spectra, folds, parts, table
    for line in ("predict queries.mgf table.zarr", "benchmark table.zarr --split split.json"):
        peak = peak_gigabytes(*SPECTILE, *line.split())
        met = verdict(MOST_GB, peak <= MOST_GB)
        print(f"{line.split()[0]} with {train:,} library spectra: {peak:.1f} GB {met}", flush=True)


PARTS = {
    "formulas": formulas,
    "saved": saved,
    "saved-massbank": lambda: saved(MASSBANK / "ms2.tsv.gz"),
    "million": million,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or ("formulas", "saved"):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            PARTS[part]()
