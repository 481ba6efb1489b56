"""Submit a flow's jobs as Prefect tasks on Dask, and collect what they store."""

from __future__ import annotations

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import Context, copy_context
from dataclasses import dataclass, replace
from functools import partial
from threading import Event, Lock, Thread
from typing import TYPE_CHECKING, Any

import httpx

from spectile.arrays import Array
from spectile.errors import SpectileError
from spectile.runtime.artifacts import run_context
from spectile.runtime.prefect_task import task_of
from spectile.runtime.progress import Stages
from spectile.storage.activity import running
from spectile.storage.keys import Key
from spectile.storage.results import Store
from spectile.tasks.job import Job

if TYPE_CHECKING:
    from spectile.runtime.cluster import Cluster

RECORDING_SECONDS = 30
TICK_SECONDS = 0.5


@dataclass(frozen=True)
class _Waiting:
    stage: str
    job: Job
    upstream: list[Key]
    context: Context  # Prefect's, for the thread that runs the task


class FlowJobs:
    """The jobs of one flow run. The cluster starts only when a result is missing.

    A job's task starts, in a thread of its own, when its inputs are done and a worker is free.
    """

    def __init__(self, store: Store, workers: int | None, scheduler: str | None) -> None:
        self.store, self._workers, self._scheduler = store, workers, scheduler
        self.states: Counter[str] = Counter()
        self.titles: dict[Key, str] = {}
        self._stages = Stages()
        self._cluster: Cluster | None = None
        self._cpu_seconds = 0.0

        self._lock = Lock()  # for all below
        self._changed = Event()
        self._slots = 0
        self._started = 0
        self._waiting: dict[Key, _Waiting] = {}
        self._running: dict[Key, Thread] = {}
        self._done: dict[Key, Any] = {}  # Prefect's states
        self._failure: BaseException | None = None

    @classmethod
    @contextmanager
    def open(cls, store: str, workers: int | None, scheduler: str | None) -> Iterator[FlowJobs]:
        """Use inside a flow. Leaving waits for every job, and for the server to record it."""
        opened = Store.open(store)
        with ExitStack() as stack:
            run = stack.enter_context(running(opened.files))
            jobs = cls(replace(opened, run=run), workers, scheduler)
            stack.callback(jobs._close)
            stack.enter_context(jobs._stages.bars)
            yield jobs
            jobs.wait_for_all()

    def submit(self, stage: str, job: Job, after: Iterable[Key] = ()) -> Key:
        """Start a job once its inputs, and the jobs `after`, are done. `stage` names its bar."""
        key = job.key
        if key in self.titles:
            return key
        upstream = [before for before in (*job.inputs, *after) if before in self.titles]
        self.titles[key] = job.title
        self._stages.add(stage)
        waiting = _Waiting(stage, job, upstream, copy_context())
        if self.store.holds(key):
            self._run(waiting, lambda _: None)
        else:
            if not self._cluster:
                from spectile.runtime.cluster import Cluster

                self._cluster = Cluster(self.store, self._workers, self._scheduler)
            with self._lock:
                self._waiting[key] = waiting
        self._schedule()
        return key

    def wait(self, keys: Iterable[Key]) -> None:
        """Wait for some jobs. The failure of any job raises its error at once."""
        wanted = [key for key in keys if key in self.titles]
        while wanted:
            if wanted[-1] in self._done:
                wanted.pop()
            else:
                self._schedule()
                self._changed.wait(TICK_SECONDS)
                self._changed.clear()

    def wait_for_all(self) -> None:
        self.wait(self.titles)

    def load(self, key: Key) -> dict[str, Array]:
        self.wait([key])
        return self.store.load(key)

    def _schedule(self) -> None:
        if self._failure:
            raise self._failure
        if self._cluster:
            self._slots = self._cluster.slots()
            with self._lock:
                self._start_ready()
        self._stages.show()

    def _start_ready(self) -> None:
        while self._cluster and not self._failure and len(self._running) < self._slots:
            ready = (w for w in self._waiting.values() if all(k in self._done for k in w.upstream))
            if not (waiting := next(ready, None)):
                return
            del self._waiting[waiting.job.key]
            arguments = (self._run, waiting, partial(self._cluster.compute, waiting.job))
            thread = Thread(target=waiting.context.run, args=arguments, daemon=True)
            self._running[waiting.job.key] = thread
            thread.start()

    def _run(self, waiting: _Waiting, work: Callable[[Any], Any]) -> None:
        job, state, failure = waiting.job, None, None
        with self._lock:
            self._started += 1
            upstream = [self._done[key] for key in waiting.upstream if key in self._done]
        try:
            state = task_of(waiting.stage)(job.title, work, wait_for=upstream, return_state=True)
            seconds = state.result()
        except Exception as error:
            failure = _explained(error, job)
        with self._lock:
            self._running.pop(job.key, None)
            if failure:
                self._failure = self._failure or failure
            elif state:
                self._cpu_seconds += seconds or 0
                self.states[state.name] += 1
                self._stages.advance(waiting.stage)
                self._done[job.key] = state
            self._start_ready()
        self._changed.set()

    def _close(self) -> None:
        with self._lock:
            self._waiting.clear()
            threads = list(self._running.values())
        if self._cluster:
            self._cluster.close()
        deadline = time.monotonic() + 5
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
        self._stages.show(last=True)
        logging.getLogger("spectile").info(
            "Tasks: %d computed in %.1f CPU seconds, %d Cached.",
            self.states["Completed"],
            self._cpu_seconds,
            self.states["Cached"],
        )
        with suppress(httpx.HTTPError):
            _wait_until_recorded(self._started - len(self._running))


def _explained(error: Exception, job: Job) -> Exception:
    if isinstance(error, SpectileError):
        return error
    explained = SpectileError(f"The task {job.title!r} failed: {type(error).__name__}: {error}")
    explained.__cause__ = error
    return explained


def _wait_until_recorded(tasks: int) -> None:
    """Task states reach the server's database late, and our server stops after the run."""
    context = run_context()
    ended = {
        "flow_run_id": {"any_": [str(context.flow_run.id)]},
        "state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED"]}},
    }
    recorded, deadline = 0, time.monotonic() + RECORDING_SECONDS
    while recorded < tasks and time.monotonic() < deadline:
        answer = context.client.request("POST", "/task_runs/count", json={"task_runs": ended})
        if (recorded := answer.json()) < tasks:
            time.sleep(0.1)
