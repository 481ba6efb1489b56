"""Library matching: entropy beside its peers, every measure's rate, tuning, and the command."""

import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import polars as pl

import spectile
from benchmarks.peers import MASSBANK, all_spectra, entropy_peer, split_spectra
from benchmarks.timing import command_usage, cpu_seconds, report, search_on_one_core
from spectile.formats.writing import write_spectra
from spectile.similarities.aligned import MEASURES

SPECTILE = sys.executable, "-m", "spectile"
FILES = {
    data: [MASSBANK / f"{data}-{side}.{kind}.gz" for side in ("queries", "library")]
    for data, kind in (("gcms", "msp"), ("lcms", "mgf"))
}
STEPS = {"mz_power": 1, "intensity_power": 0.5, "entropy_threshold": 3, "noise_threshold": 0.01}
# The best open searches that PyCompound's settings give, and a 100-point grid around each.
TUNING = {
    "gcms": (
        "--similarity aligned_cosine --mz-power 1.3 --intensity-power 0.53",
        "similarity=aligned_cosine,shannon mz_power=1,1.5,2,2.5,3 "
        "intensity_power=0.35,0.4,0.45,0.5,0.55,0.6,0.7,0.8,0.9,1",
    ),
    "lcms": (
        "--similarity aligned_cosine --order FCNWM --mz-power 1 --intensity-power 0.4",
        "similarity=aligned_cosine,shannon mz_power=0,0.5,1,1.5,2 "
        "intensity_power=0.2,0.3,0.4,0.5,0.7 tolerance=0.005,0.01",
    ),
}


def entropy_beside_peers():
    sides, peer, theirs = entropy_peer(*split_spectra("full-scaffold"), tolerance=0.02)
    for name in ("entropy", "shannon"):
        ours = cpu_seconds(partial(search_on_one_core, *sides, name, tolerance=0.02), 3)
        report(f"{name}, full-scaffold", ours, theirs, peer, 6)


def slowest(title, sides, cases, target):
    rates = {}
    for name, settings in cases:
        seconds = cpu_seconds(partial(search_on_one_core, *sides, name, **settings))
        rates[f"{name} {settings.get('order', '')}"] = len(sides[0]) * len(sides[1]) / seconds / 1e6
    worst = min(rates, key=rates.get)
    verdict = "met" if rates[worst] >= target else "MISSED"
    print(
        f"{title:<46} {rates[worst]:.0f} to {max(rates.values()):.0f} million pairs a second; "
        f"slowest {worst.strip()} (target {target}: {verdict})",
        flush=True,
    )


def rates():
    gcms, lcms = ([spectile.read(file) for file in files] for files in FILES.values())
    every = [(name, {}) for name in (*MEASURES, "mixture", "entropy")]
    few = ("aligned_cosine", "shannon", "mixture", "jaccard")

    def ordered(orders, **settings):
        return [(n, {**STEPS, "order": order, **settings}) for n in few for order in orders.split()]

    slowest("gcms, every measure and order", gcms, every + ordered("FNLW WLNF"), 20)
    slowest("lcms, every measure, steps before M", lcms, every + ordered("FCNWLM"), 20)
    slowest("lcms, steps after M", lcms, ordered("FCNMWL MLW CMNF"), 5)
    wide = {"tolerance": 0.5, "centroid_window": 0.5}
    slowest("lcms, steps after M, both windows 0.5 Da", lcms, ordered("FCNMWL", **wide), 5)
    slowest("lcms, steps after M, 0.5 Da with no C", lcms, ordered("MLW", **wide), 5)


def tuning(folder):
    for data, (fixed, grid) in TUNING.items():
        out = folder / data
        one = command_usage(
            *SPECTILE, "search", *FILES[data], *fixed.split(), "--out", out / "h.csv"
        )
        grid = [word for values in grid.split() for word in ("--grid", values)]
        all_points = command_usage(
            *SPECTILE, "tune", *FILES[data], *fixed.split(), *grid, "--out", out
        )
        tuned, untuned = pl.read_csv(out / "accuracy.csv")["top1"]
        print(
            f"{data}: 100 points cost {all_points.cpu / one.cpu:.0f} searches (at most 60); "
            f"held-out top-1 {tuned:.4f} tuned, {untuned:.4f} at the best published settings"
        )


def command(folder):
    write_spectra(all_spectra(), folder / "library.zarr")
    write_spectra(all_spectra()[::989], folder / "queries.mgf")
    files = folder / "queries.mgf", folder / "library.zarr", "--out", folder / "hits.csv"
    theirs = min(command_usage(sys.executable, "-c", "import matchms").wall for _ in range(3))
    for options in ("", "--open", "--similarity cosine", "--similarity modified_cosine"):
        ours = min(
            command_usage(*SPECTILE, "search", *files, *options.split()).wall for _ in range(3)
        )
        report(f"100 queries {options} (wall)", ours, theirs, "import matchms", 1)


def main():
    warnings.simplefilter("ignore")
    entropy_beside_peers()
    rates()
    with tempfile.TemporaryDirectory() as folder:
        command(Path(folder))
        tuning(Path(folder))


if __name__ == "__main__":
    main()
