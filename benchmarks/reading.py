"""Reading 100,000 spectra: against matchms, with peak memory and growth with size.

Run `python -m benchmarks.reading`. Every read has a fresh process and one thread.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.timing import DATA, report

SPECTRA = 100_000
MATCHMS_SPECTRA = 10_000  # its time is scaled up from this many
AIMS = {"mgf": 12, "msp": 8}  # times matchms
SMALL_TABLES = 1_000
TABLE = DATA / "massbank" / "ms2.tsv.gz"


def peak_resident_bytes():
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.split("VmHWM:")[1].split()[0])


def measure(reader, path):
    """In the child process: print the CPU time and memory of one read, after the imports."""
    if reader == "matchms":
        import matchms.importing

        matchms.set_matchms_logger_level("ERROR")
        load = getattr(matchms.importing, f"load_from_{Path(path).suffix[1:]}")
        start = time.process_time()
        list(load(path))
        print(json.dumps({"cpu": time.process_time() - start}))
        return
    from spectile import read

    before, start = peak_resident_bytes(), time.process_time()
    spectra = read(path)
    cpu, memory = time.process_time() - start, peak_resident_bytes() - before
    arrays = spectra.mz, spectra.intensity, spectra.offsets, spectra.precursor_mz
    size = sum(array.nbytes for array in arrays) + spectra.metadata.estimated_size()
    print(json.dumps({"cpu": cpu, "memory": memory, "size": size}))


def fastest(reader, path, repeats=3):
    command = [sys.executable, "-m", "benchmarks.reading", reader, str(path)]
    threads = {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    outputs = [subprocess.check_output(command, env=os.environ | threads) for _ in range(repeats)]
    return min((json.loads(out.splitlines()[-1]) for out in outputs), key=lambda run: run["cpu"])


def small_tables(spectra, folder):
    """A folder with a table of peaks for each spectrum, as exported one by one."""
    folder.mkdir()
    for row in range(SMALL_TABLES):
        lines = [f"s{row},{mz},{height}\n" for mz, height in spectra.peaks(row)]
        (folder / f"{row}.csv").write_text("id,mz,intensity\n" + "".join(lines))
    each = 1000 * fastest("spectile", folder)["cpu"] / SMALL_TABLES
    print(f"{f'read {SMALL_TABLES:,} small tables':<46} {each:7.2f} ms a file (target: at most 2)")


def main():
    from spectile import read
    from spectile.formats.writing import write_spectra

    source = read(TABLE)
    spectra = source[np.random.default_rng(0).integers(len(source), size=SPECTRA)]
    with tempfile.TemporaryDirectory() as folder:
        for suffix in ("mgf", "msp"):
            whole, tenth = Path(folder, f"whole.{suffix}"), Path(folder, f"tenth.{suffix}")
            write_spectra(spectra, whole)
            write_spectra(spectra[:MATCHMS_SPECTRA], tenth)
            # In turns, since the machine's speed drifts.
            turns = [
                (fastest("spectile", whole, 2), fastest("matchms", tenth, 1)) for _ in range(3)
            ]
            ours, theirs = (
                min(runs, key=lambda run: run["cpu"]) for runs in zip(*turns, strict=True)
            )
            theirs = theirs["cpu"] * SPECTRA / MATCHMS_SPECTRA
            report(
                f"read {SPECTRA:,} spectra of {suffix.upper()}",
                ours["cpu"],
                theirs,
                "matchms",
                AIMS[suffix],
            )
            growth = ours["cpu"] / fastest("spectile", tenth)["cpu"]
            print(
                f"  peak memory {ours['memory'] / 1e6:.0f} MB, "
                f"{ours['memory'] / ours['size']:.1f}x the Spectra (target: at most 3x); "
                f"ten times the file takes {growth:.1f}x as long (target: at most 12x)"
            )
        small_tables(source, Path(folder, "tables"))
        library = Path(folder, "library.zarr")
        write_spectra(source, library)
        for case, path in (("read ms2.tsv.gz", TABLE), ("open it as a library", library)):
            print(f"{case:<46} {fastest('spectile', path)['cpu']:7.2f} s")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        measure(*sys.argv[1:])
    else:
        main()
