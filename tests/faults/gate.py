"""Lets a test see what workers compute, and stop them inside a job, after the work and before it is
stored. Dask workers preload it; `python -m tests.faults.gate` is `spectile` with it."""

import os
import time
import uuid
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import wraps
from pathlib import Path


@dataclass(frozen=True)
class Gate:
    folder: Path

    def hold_after(self, jobs):
        (self.folder / f"hold {jobs}").touch()

    def release(self):
        for path in [*self.folder.glob("hold *"), *self.folder.glob("held *")]:
            path.unlink()

    def fail_all(self):
        (self.folder / "fail").touch()

    def clear(self):
        for path in self.folder.iterdir():
            path.unlink()

    def marks(self, event):
        return Counter(path.name.split()[1] for path in self.folder.glob(f"{event} *"))

    def mark(self, event, subject):
        (self.folder / f"{event} {str(subject).replace('/', '.')} {uuid.uuid4().hex}").touch()

    def holds(self):
        return any(len(self.marks("stored")) >= int(jobs) for jobs in self.marks("hold"))


def dask_setup(_worker):
    from spectile.runtime import worker

    gate, compute = Gate(Path(os.environ["GATE"])), worker.compute

    @wraps(compute)
    def watched(store, job, *others):
        def gated(store):
            gate.mark("computed", job.key)
            if (gate.folder / "fail").exists():
                raise ZeroDivisionError("a fault that does not pass")
            arrays = type(job).compute(job, store)
            if gate.holds():
                gate.mark("held", os.getpid())
            while gate.holds():
                time.sleep(0.05)
            return arrays

        vars(job)["compute"] = gated
        if effort := compute(store, job, *others):
            with suppress(OSError):
                gate.mark("stored", job.key)
        return effort

    worker.compute = watched


if __name__ == "__main__":
    from spectile.cli import main

    dask_setup(None)
    main(prog_name="spectile")
