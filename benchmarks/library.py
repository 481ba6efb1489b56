"""A standing library beside ms_entropy's Flash, on peaks as ms_entropy cleans them.

    python -m benchmarks.library            # 73,000 spectra
    python -m benchmarks.library million    # about 5 minutes, and 6 GB of memory for Flash
    python -m benchmarks.library ten-million  # about 20 minutes, and 25 GB of disk

The larger libraries are perturbed copies of the small one.
"""

import os
import shutil
import statistics
import subprocess
import sys
import time
import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import psutil

import spectile
from benchmarks.peers import split_spectra
from benchmarks.timing import command_usage, cpu_seconds, report
from benchmarks.workers import local_cluster
from spectile.arrays import reduce_rows
from spectile.formats.writing import write_batches
from spectile.spectra.judging import judged

TOLERANCE, WINDOW, K = 0.02, 0.01, 10
COPIES_IN_A_MILLION, CORES = 14, 256
ENTROPY = {"similarity": "entropy", "tolerance": TOLERANCE}
ENTROPY_FLAGS = ["--similarity", "entropy", "--tolerance", TOLERANCE]
SPECTILE = [sys.executable, "-m", "spectile"]


def cleaned(spectra):
    import ms_entropy

    spectra = spectra[np.isfinite(spectra.precursor_mz)]
    peaks = [
        ms_entropy.clean_spectrum(spectra.peaks(row), max_mz=limit, min_ms2_difference_in_da=0.05)
        for row, limit in enumerate(spectra.precursor_mz - 1.6)
    ]
    spectra = spectile.Spectra.from_peaks(peaks, spectra.precursor_mz, spectra.metadata[["id"]])
    return spectra[spectra.sizes > 0]


def copy_of(spectra, seed):
    """Its m/z move by a few ppm and its intensities by a fifth, in Flash's single precision."""
    if not seed:
        return spectra
    random, sizes = np.random.default_rng(seed), spectra.sizes
    stretch = random.normal(1, 5e-6, len(spectra))
    intensity = spectra.intensity * random.lognormal(0, 0.2, len(spectra.mz))
    intensity /= np.repeat(reduce_rows(np.add, intensity, spectra.offsets), sizes)
    return replace(
        spectra,
        mz=np.float32(spectra.mz * np.repeat(stretch, sizes)),
        intensity=np.float32(intensity),
        precursor_mz=spectra.precursor_mz * stretch,
        metadata=spectra.metadata.with_columns(id=pl.col("id") + f"-{seed}"),
    )


def bytes_in(folder):
    return sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file())


def forget_cached(folder):
    """Take a folder's files out of the page cache. It needs no privilege."""
    for file in filter(Path.is_file, Path(folder).rglob("*")):
        with file.open("rb") as opened:
            os.fsync(opened)
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def show(case, value, unit, most=None):
    verdict = "" if most is None else f"  (target {most:g}: {'met' if value <= most else 'MISSED'})"
    print(f"{case:<62} {value:9.2f} {unit}{verdict}", flush=True)


def median_milliseconds(search, queries):
    """The median CPU time of one call, once the library has answered as many."""
    for row in range(len(queries)):
        search(row, queries[row])
    times = []
    for row, query in [(row, queries[row]) for row in range(len(queries))]:
        start = time.process_time()
        search(row, query)
        times.append(time.process_time() - start)
    return 1000 * statistics.median(times)


def wall_seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def beside_flash(folder, queries, spectra, targets, build_target):
    import ms_entropy

    size, path = f"{len(spectra):,} spectra", folder / "library.zarr"
    records = [
        {"precursor_mz": mz, "peaks": spectra.peaks(row).astype(np.float32), "id": id}
        for row, (mz, id) in enumerate(zip(spectra.precursor_mz, spectra.column("id"), strict=True))
    ]
    flash = ms_entropy.FlashEntropySearch(path_data=str(folder / "flash"))

    def build_flash():
        flash.build_index(records, clean_spectra=False)
        flash.write(str(folder / "flash"))

    def build():
        spectile.write(spectra, path)
        spectile.index(path, **ENTROPY, workers=1)

    report(
        f"build and save, {size}",
        cpu_seconds(build),
        cpu_seconds(build_flash),
        "Flash",
        build_target,
    )
    records.clear()
    on_disk = bytes_in(path)
    show("on disk, with one index", on_disk / len(spectra.mz), "bytes a peak", 48)
    show("Flash on disk", bytes_in(folder / "flash") / len(spectra.mz), "bytes a peak")
    appends(path, queries, spectra, folder)
    spectile.index(path, "modified_cosine", tolerance=TOLERANCE)

    library, precursors = spectile.Library(path), queries.precursor_mz
    peaks = [queries.peaks(row).astype(np.float32) for row in range(len(queries))]
    cases = {
        "open entropy": (ENTROPY, lambda row: flash.open_search(peaks[row], TOLERANCE)),
        "entropy in a window": (
            ENTROPY | {"precursor_tolerance": WINDOW},
            lambda row: flash.identity_search(precursors[row], peaks[row], WINDOW, TOLERANCE),
        ),
        "modified cosine; Flash's hybrid": (
            ENTROPY | {"similarity": "modified_cosine"},
            lambda row: flash.hybrid_search(precursors[row], peaks[row], TOLERANCE),
        ),
    }
    for (case, (options, scores_of)), target in zip(cases.items(), targets, strict=True):

        def ours(_, query, options=options):
            return spectile.search(query, library, k=K, **options).rows

        def theirs(row, _, scores_of=scores_of):
            return np.argpartition(-scores_of(row), K)[:K]

        mine, peer = (median_milliseconds(search, queries) for search in (ours, theirs))
        verdict = "met" if peer / mine >= target else "MISSED"
        print(
            f"one query a call, {case:<32} {mine:7.3f} ms  Flash {peer:7.3f} ms  "
            f"{peer / mine:5.1f}x  (target {target}x: {verdict})"
        )
    with_table = median_milliseconds(
        lambda _, query: spectile.search(query, library, **ENTROPY).table(), queries[:30]
    )
    show("one open query with its table of hits", with_table, "ms")
    estimate(library, queries, on_disk / len(spectra))
    library = None  # mapped files stay in the cache
    first_queries(path, queries[0])


def estimate(library, queries, size):
    """For a billion spectra, which are so many copies of this search in other blocks."""
    seconds = cpu_seconds(lambda: spectile.search(queries, library, **ENTROPY, workers=1), 2)
    each = seconds / len(queries) * 1e9 / len(library)
    print(
        f"estimate for a billion spectra: {size / 1000:.2f} TB with one index; {each:.2f} CPU s "
        f"for each open entropy query of a batch, so {each * 1e4 / CORES:.0f} s for 10,000 on "
        f"{CORES} cores, once the workers have read the index"
    )


def first_queries(path, query):
    for case, options in (("in a window", {"precursor_tolerance": WINDOW}), ("open", {})):

        def first(options=options):
            spectile.search(query, spectile.Library(path), **ENTROPY, **options)

        if hasattr(os, "posix_fadvise"):
            forget_cached(path)
            show(
                f"opening and a first query, {case}, cold (wall)", 1000 * wall_seconds(first), "ms"
            )
        show(f"opening and a first query, {case}, warm (wall)", 1000 * wall_seconds(first), "ms")


def appends(path, queries, spectra, folder):
    """On a copy that shares the files, which never change."""
    copy = shutil.copytree(path, folder / "appended.zarr", copy_function=os.link)
    library, new = spectile.Library(copy), copy_of(spectra[:70_000], 999)
    size = len(library)

    def search(_, query):
        return spectile.search(query, library, **ENTROPY)

    before = median_milliseconds(search, queries[:50])
    times = [
        wall_seconds(lambda n=n: library.append(new[n : n + 1000])) for n in range(0, 70_000, 1000)
    ]
    show(f"append 1,000 to {size:,}, median of 70 (wall)", statistics.median(times), "s", 1)
    show("the slowest of them, which joins segments (wall)", max(times), "s", 1)
    show("an open query before those appends", before, "ms")
    show("an open query after them", median_milliseconds(search, queries[:50]), "ms")
    shutil.rmtree(copy)


def private_gigabytes(*arguments):
    """The most memory, without mapped files, that any one process of a command held."""
    process = psutil.Popen(list(map(str, arguments)), stdout=subprocess.DEVNULL)
    peak, start = 0, time.perf_counter()
    while process.poll() is None:
        with suppress(psutil.Error):
            for member in (process, *process.children(recursive=True)):
                memory = member.memory_info()
                peak = max(peak, memory.rss - getattr(memory, "shared", 0))
        time.sleep(0.05)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, arguments)
    return peak / 1e9, time.perf_counter() - start


def two_workers(folder, path, queries):
    """The same flow on one and on two worker processes, each with one thread."""
    spectile.write(queries, many := folder / "many.zarr")
    seconds = []
    for processes in (1, 2):
        with local_cluster(processes) as cluster:
            address = cluster.scheduler_address
            for run in ("warm-up", "timed"):
                out = folder / f"{run}-{processes}" / "hits.parquet"
                given = many if run == "timed" else folder / "ten.mgf"
                flags = [
                    "--scheduler",
                    address,
                    "--store",
                    out.with_name("store.zarr"),
                    "--out",
                    out,
                ]
                usage = command_usage(*SPECTILE, "search", given, path, *ENTROPY_FLAGS, *flags)
        seconds.append(usage.wall)
    report("two worker processes (wall)", seconds[1], seconds[0], "one", 1.7)


def outgrowing(folder, queries, spectra, copies):
    """Whole commands, on a library that no process holds."""
    source, large, small = folder / "large.mgf", folder / "large.zarr", folder / "small.zarr"
    count = write_batches((copy_of(spectra, seed) for seed in range(copies)), source)
    spectile.write(spectile.Spectra.concatenate([spectra, copy_of(spectra, 1)])[:100_000], small)
    spectile.write(queries[:10], ten := folder / "ten.mgf")
    spectile.write(queries, some := folder / "some.mgf")
    search = [*SPECTILE, "search", some, large, *ENTROPY_FLAGS, "--out", folder / "hits.csv"]
    commands = {
        "convert": [*SPECTILE, "convert", source, large],
        "open search, no index": search,
        "index": [*SPECTILE, "index", large, *ENTROPY_FLAGS],
        "open search": search,
        "open search as a flow": [*search, "--store", folder / "store.zarr"],
    }
    for case, command in commands.items():
        gigabytes, seconds = private_gigabytes(*command)
        show(f"{case}, {count:,} spectra, {seconds:.1f} s (wall)", gigabytes, "GB private", 1.5)
        source.unlink(missing_ok=True)

    def window(path):
        return command_usage(*SPECTILE, "search", ten, path, "--out", folder / "hits.csv").wall

    ours, base = (min(window(path) for _ in range(3)) for path in (large, small))
    show(f"10 queries in a window, {ours:.2f} s, against 100,000 (wall)", ours / base, "x", 1.5)
    if hasattr(os, "posix_fadvise"):
        forget_cached(large)
        show("the same, cold (wall)", window(large), "s")
    first_queries(large, queries[0])
    appends(large, queries, spectra, folder)
    return large


def main(size="small"):
    warnings.simplefilter("ignore")
    all_queries, spectra = (cleaned(side) for side in split_spectra("full-scaffold"))
    all_queries = judged(all_queries)
    queries = all_queries[np.random.default_rng(0).permutation(len(all_queries))[:200]]
    for name in ("entropy", "modified_cosine"):  # loads the kernels
        spectile.search(queries, spectra[:5000], name, workers=1)
    with TemporaryDirectory(prefix="spectile-") as name:
        folder = Path(name)
        if size == "small":
            beside_flash(folder, queries, spectra, (1, 1, 1), 1)
        elif size == "million":
            copies = [copy_of(spectra, seed) for seed in range(COPIES_IN_A_MILLION)]
            beside_flash(folder, queries, spectile.Spectra.concatenate(copies), (3, 4, 5), 10)
        else:
            copies = 10 * COPIES_IN_A_MILLION if size == "ten-million" else int(size)
            two_workers(folder, outgrowing(folder, queries, spectra, copies), all_queries)


if __name__ == "__main__":
    main(*sys.argv[1:])
