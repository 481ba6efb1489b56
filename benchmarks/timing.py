"""What every benchmark shares: the data folder, CPU timers and the result line."""

import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
from threadpoolctl import threadpool_limits

DATA = Path(__file__).parents[2] / "shared" / "data"


class Usage(NamedTuple):
    cpu: float
    wall: float


def cpu_seconds(work, repeats=1):
    """The least CPU time that `work()` takes, with BLAS and OpenMP held to one thread."""
    times = []
    with threadpool_limits(1):
        for _ in range(repeats):
            start = time.process_time()
            work()
            times.append(time.process_time() - start)
    return min(times)


def command_usage(*arguments):
    """CPU and wall seconds of a command, with all the processes that it waits for."""
    before = os.times()
    subprocess.run([str(argument) for argument in arguments], check=True, capture_output=True)
    after = os.times()
    cpu = after.children_user + after.children_system
    return Usage(cpu - before.children_user - before.children_system, after[4] - before[4])


def peak_gigabytes(*arguments):
    """The largest sum of resident memory over a command's processes."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process, peak = psutil.Popen([str(argument) for argument in arguments], **quiet), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.05)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, arguments)
    return peak / 1e9


def report(case, ours, theirs, peer, target):
    """Print one comparison, in seconds, beside the ratio that it should reach."""
    verdict = "met" if theirs / ours >= target else "MISSED"
    print(
        f"{case:<46} {ours:7.2f} s  {peer} {theirs:8.2f} s  {theirs / ours:6.1f}x"
        f"  (target {target:g}x: {verdict})",
        flush=True,
    )


def search_on_one_core(*arguments, workers=1, **keywords):
    """A search of all pairs, as the peers make it."""
    import spectile

    all_pairs = {"same_polarity": False, "same_kind": False}
    return spectile.search(*arguments, workers=workers, **(all_pairs | keywords))
