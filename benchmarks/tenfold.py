"""Every flow with ten times the queries, and a search with ten times the library.

Whole commands, from an empty store. A network and a training run have no queries.
"""

import json
import os
import sys
import tempfile
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import polars as pl

import spectile
from benchmarks.peers import all_spectra, perturbed, split_spectra
from benchmarks.timing import command_usage, peak_gigabytes
from spectile.formats.writing import write_spectra

SPECTILE = sys.executable, "-m", "spectile"
COMMANDS = {
    "search, ten times the library": "search queries-1.zarr all-N.zarr --open --out OUT/hits.csv",
    "the same, as a flow": "search queries-1.zarr all-N.zarr --open --out OUT/h.csv --store OUT/s",
    "search": "search queries-N.zarr library.zarr --open --out OUT/hits.csv --store OUT/s",
    "benchmark": "benchmark table-N.zarr --split split-N.json --out OUT",
    "tune": "tune queries-N.zarr library.zarr --open --grid mz_power=0,1 --out OUT",
    "predict": "predict queries-N.zarr library.zarr --out OUT",
    "embed": "embed queries-N.zarr --model model/model.pt --out OUT/vectors.zarr",
    "uncertainty": "uncertainty queries-N.zarr few.zarr --model model/model.pt --out OUT",
}


def renamed(spectra):
    return replace(
        spectra, metadata=spectra.metadata.with_columns(id=pl.format("{}", pl.row_index()))
    )


def write_inputs(folder):
    queries, library = split_spectra("positive-scaffold")
    write_spectra(library, folder / "library.zarr")
    write_spectra(library[::150], folder / "few.zarr")
    for size in (1, 10):
        write_spectra(renamed(perturbed(queries, size)), folder / f"queries-{size}.zarr")
        write_spectra(renamed(perturbed(all_spectra(), size)), folder / f"all-{size}.zarr")
        table = renamed(spectile.Spectra.concatenate([library, perturbed(queries, size)]))
        write_spectra(table, folder / f"table-{size}.zarr")
        ids, ends = table.metadata["id"].to_list(), (len(library) - 5000, len(library))
        split = {"train": ids[: ends[0]], "val": ids[ends[0] : ends[1]], "test": ids[ends[1] :]}
        (folder / f"split-{size}.json").write_text(json.dumps(split))


def main():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_inputs(Path(folder))
        command_usage(*SPECTILE, "train", "library.zarr", "--epochs", 1, "--out", "model")
        for title, line in COMMANDS.items():
            if sys.argv[1:] and title.split()[0] not in sys.argv[1:]:
                continue
            seconds = []
            for size in (1, 10):
                with tempfile.TemporaryDirectory(dir=folder) as out:
                    words = line.replace("-N", f"-{size}").replace("OUT", out).split()
                    before = sum(os.times()[2:4])
                    peak = peak_gigabytes(*SPECTILE, *words)
                    seconds.append(sum(os.times()[2:4]) - before)
            print(
                f"{title:<32} {seconds[0]:5.1f} to {seconds[1]:5.1f} CPU s, "
                f"{seconds[1] / seconds[0]:.1f} times (at most 12), {peak:.1f} GB (below 4)",
                flush=True,
            )


if __name__ == "__main__":
    main()
