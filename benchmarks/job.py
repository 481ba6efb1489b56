"""The whole `spectile benchmark` command, all its processes counted."""

import sys
import tempfile
from pathlib import Path

from benchmarks.peers import MASSBANK, matchms_flash, matchms_seconds, split_spectra
from benchmarks.timing import command_usage, peak_gigabytes, report


def benchmark(split, out):
    data = [MASSBANK / "ms2.tsv.gz", "--split", MASSBANK / f"split-{split}.json"]
    return [sys.executable, "-m", "spectile", "benchmark", *data, "--out", out]


def main():
    with tempfile.TemporaryDirectory() as folder:
        command_usage(*benchmark("small-scaffold", Path(folder, "warm")))  # compiles the kernels
        jobs = [benchmark("positive-scaffold", Path(folder, name)) for name in "abc"]
        first, again = (min(command_usage(*job) for job in jobs) for _ in range(2))
        peak = peak_gigabytes(*benchmark("full-scaffold", Path(folder, "full")))
    cosine = matchms_flash("cosine", tolerance=0.1)
    theirs = matchms_seconds(cosine, *split_spectra("positive-scaffold"), sample=1500)
    report("13 settings, positive-scaffold", first.cpu, theirs, "matchms's cosine", 10)
    print(f"  wall {first.wall:.1f} s; cached rerun {again.cpu:.1f} CPU s, {again.wall:.1f} s wall")
    print(f"  full-scaffold peaks at {peak:.2f} GB (target: below 2)")
    helping = min(command_usage(sys.executable, "-m", "spectile", "--help").wall for _ in range(3))
    print(f"  --help takes {helping:.2f} s (target: below 0.3)")


if __name__ == "__main__":
    main()
