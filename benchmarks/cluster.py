"""The cost of Prefect and Dask on split-full-scaffold, its scaling, and an estimate for more."""

import os
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from unittest.mock import patch

import psutil

from benchmarks.peers import split_spectra
from benchmarks.timing import DATA, Usage, command_usage, cpu_seconds, report
from benchmarks.workers import local_cluster
from spectile.api.benchmark import benchmark
from spectile.matching.candidates import Candidates
from spectile.matching.tiles import library_blocks
from spectile.runtime.session import session
from spectile.similarities.catalogue import similarity_named
from spectile.storage.blocks import put_blocks
from spectile.storage.results import Store
from spectile.tasks.searching import Search

SPECTRA = str(DATA / "massbank/ms2.tsv.gz")
FULL, SMALL = (str(DATA / f"massbank/split-{size}-scaffold.json") for size in ("full", "small"))
QUERIES, LIBRARY, CORES = 10**6, 10**7, 256


class PlainJobs:
    """`Jobs` with neither Prefect nor Dask: the same work and the same store, in one thread."""

    def __init__(self, store):
        self.store, self.states, self.titles = Store.open(store), Counter(), {}

    @classmethod
    @contextmanager
    def open(cls, store, *_):
        yield cls(store)

    def submit(self, _stage, job, after=()):
        if not self.store.holds(job.key):
            self.store.save(job.key, job.compute(self.store), job.title)
        return job.key

    def load(self, key):
        return self.store.load(key)

    def wait(self, _keys=()):
        pass

    wait_for_all = wait


def run_plainly(split, out):
    arguments = benchmark.arguments({"data": SPECTRA, "split": split, "out": out})
    benchmark.run_here(arguments, open_jobs=partial(PlainJobs.open, f"{out}/store.zarr"))


def all_cpu():
    """Of this process and all below it, the Prefect server among them."""
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(process.cpu_times()[:2]) for process in family)


def usage(work):
    cpu, wall = all_cpu(), time.perf_counter()
    with tempfile.TemporaryDirectory() as out:
        result = work(out)
    return Usage(all_cpu() - cpu, time.perf_counter() - wall), result


def run(opened, split, **places):
    """A benchmark from an empty store: its usage, and its tasks' records."""
    from spectile.flows import launching

    def work(out):
        given = {"data": [SPECTRA], "split": [split], "out": out, **places}
        saved = launching.saved_parameters("benchmark", given)
        launching.drive("benchmark", made := launching.create_run(opened, "benchmark", saved))
        return {"task_runs": {"flow_run_id": {"any_": [str(made.id)]}}}

    used, query = usage(work)
    return used, opened.client.request("POST", "/task_runs/filter", json=query).json()


def orchestration(opened, repeats=2):
    def plain(out):
        cpu_seconds(lambda: run_plainly(FULL, out))

    run(opened, SMALL, workers=1)  # start-up: imports, kernels and the server's first answers
    pairs = [(run(opened, FULL, workers=1), usage(plain)[0].cpu) for _ in range(repeats)]
    whole, alone = min(used.cpu for (used, _), _ in pairs), min(cpu for _, cpu in pairs)
    share, tasks = 1 - alone / whole, len(pairs[0][0][1])
    print(
        f"orchestration: {whole:.1f} CPU s with Prefect and Dask, {alone:.1f} without, {tasks} "
        f"tasks: {share:.1%}  (target under 15 %: {'met' if share < 0.15 else 'MISSED'})"
    )


def scaling(opened):
    walls = {}
    for workers in (1, 2):
        with local_cluster(workers) as cluster:
            with cluster.get_client() as client:
                client.run(warm_up)
            used, tasks = run(opened, FULL, scheduler=cluster.scheduler_address)
        # The fingerprints come first and alone, before the driver cuts the blocks.
        scored = [task for task in tasks if "structures" not in task["name"]]
        times = [
            datetime.fromisoformat(t[end]) for t in scored for end in ("start_time", "end_time")
        ]
        walls[workers] = ((max(times) - min(times)).total_seconds(), used.wall)
    report("two worker processes, scoring (wall)", walls[2][0], walls[1][0], "one", 1.7)
    report("the same, with reading and tables (wall)", walls[2][1], walls[1][1], "one", 1.7)


def warm_up():
    """A worker's start-up: it loads every kernel, and matchms."""
    with tempfile.TemporaryDirectory() as out:
        run_plainly(SMALL, out)


def cached_rerun(out):
    command = [
        sys.executable,
        "-m",
        "spectile",
        "benchmark",
        SPECTRA,
        "--split",
        FULL,
        "--out",
        out,
    ]
    command_usage(*command)
    used = command_usage(*command)
    print(
        f"cached rerun, with its own server: {used.wall:.1f} s, {used.cpu:.1f} CPU s"
        f"  (target under 10 s: {'met' if used.wall < 10 else 'MISSED'})"
    )


def estimate(folder):
    """Tiles as a worker does them, with loading, indexing and storing."""
    from spectile.plans.tiles import QUERY_BLOCK_ROWS

    queries, library = split_spectra("full-scaffold")
    jobs = PlainJobs(folder)
    (block,) = put_blocks(jobs.store, queries, [slice(0, QUERY_BLOCK_ROWS)], "queries")
    stored = tuple(put_blocks(jobs.store, library, library_blocks(library), "library"))
    for name in ("cosine", "modified_cosine"):
        similarity = similarity_named(name, tolerance=0.01)
        job = Search(
            title=name,
            queries=(block.key,),
            library=stored,
            similarity=similarity,
            candidates=Candidates(),
            k=10,
        )
        seconds = cpu_seconds(partial(jobs.submit, "", job))
        core_hours = seconds / (QUERY_BLOCK_ROWS * len(library)) * QUERIES * LIBRARY / 3600
        print(
            f"{name}, 0.01 Da: a tile of {QUERY_BLOCK_ROWS:,} x {len(library):,} takes "
            f"{seconds:.2f} CPU s. Estimate for {QUERIES:,} x {LIBRARY:,}: {core_hours:.1f} core "
            f"hours, or {core_hours * 60 / CORES:.1f} minutes on {CORES} cores"
        )


def main():
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ):
        os.environ["SPECTILE_HOME"] = f"{folder}/home"
        os.environ.pop("PREFECT_API_URL", None)
        cached_rerun(Path(folder, "results"))
        with session() as opened:
            orchestration(opened)
            scaling(opened)
        estimate(Path(folder, "store"))


if __name__ == "__main__":
    main()
